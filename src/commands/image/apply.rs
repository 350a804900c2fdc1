//! `tacit image apply`.

use std::path::PathBuf;
use std::time::Instant;

use analytics::Run;
use anyhow::Result;
use imaging::remote::{Filter, Filtered};
use imaging::{ImageFile, Layout, Series};

use super::batch::{Batch, Kind};
use super::{Ops, open_keys};
use crate::options::{Common, Compute, Encrypting};
use crate::passphrases::unlocked;

#[derive(clap::Args)]
pub struct Apply {
    /// A PNG, BMP, TIFF, JPEG or DICOM file, or a folder of them
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The result, in the format that its name ends with; or a folder
    #[arg(value_name = "OUT")]
    out: PathBuf,
    #[command(flatten)]
    ops: Ops,
    /// packed, or pixel for one ciphertext a sample
    #[arg(long, value_name = "LAYOUT", default_value = "packed")]
    layout: Layout,
    /// A folder from `tacit keygen --for image` [default: keys made for this run]
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    compute: Compute,
    #[command(flatten)]
    encrypting: Encrypting,
}

impl Apply {
    pub fn run(self, common: &Common) -> Result<()> {
        let (chain, choice) = (self.ops.chain()?, self.encrypting.choice()?);
        let batch = Batch::new((&self.input, Kind::Plain), (&self.out, Kind::Plain))?;
        let (layout, engine) = (self.layout, self.compute.backend);
        let folder = self.keys.as_deref().map(|path| unlocked(open_keys(path, engine)?)).transpose()?;
        let mut series = Series::default();
        self.compute.with_client(|client| {
            let filter = Filter {
                connection: &client.0,
                chain: &chain,
                choice,
                layout,
                engine,
                folder: folder.as_ref(),
            };
            batch.run(common, "processing", |input, out, progress| -> Result<Run> {
                let start = Instant::now();
                let (file, reading) = (ImageFile::read(input)?, start.elapsed());
                let Filtered { image: result, is_exact, mut run } = filter.apply(
                    file.raster(),
                    |format| imaging::internal::require_writable(out, format),
                    progress,
                )?;
                if !is_exact {
                    self.compute.caution("the images", None);
                }
                run.add_time("read", reading);
                run.time("write", || series.write(out, &result, Some(&file)))?;
                Ok(run)
            })
        })
    }
}
