//! `tacit image apply`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use analytics::{Client, Run};
use anyhow::Result;
use caching::Choice;
use ckks_core::{Context, EvaluationKeys, SecretKey};
use imaging::{Chain, Encrypted, Format, ImageFile, Layout, Plan, Raster};

use super::batch::{Batch, Kind};
use super::remote::Remote;
use super::{Ops, open_keys};
use crate::options::{Common, Compute, Encrypting};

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
        self.compute.with_client(|client| {
            batch.run(common, "processing", |input, out, progress| {
                self.one(&client, (&chain, choice), input, out, progress)
            })
        })
    }

    fn one(
        &self,
        client: &Client,
        (chain, choice): (&Chain, Choice),
        input: &Path,
        out: &Path,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Run> {
        let start = Instant::now();
        let (file, reading) = (ImageFile::read(input)?, start.elapsed());
        let image = file.raster();
        let (secret, keys) = self.keys(chain, image.format(), choice)?;
        let (secret, mut run) = (Arc::new(secret), Run::new(keys.public_key().context()));
        run.add_time("read", reading);
        run.add_time("keys", start.elapsed() - reading);

        let before = Encrypted::new(image.format(), self.layout, chain.reach(), secret.context())?;
        let after = chain.describe(&before)?;
        ImageFile::require_writable(out, after.format())?;
        let encryptor =
            run.time("encrypt", || before.encryptor(choice, Arc::clone(&secret).into(), image))?;
        let mut result = Raster::blank(after.format())?;
        Remote { client, keys: &keys, chain, finished: true }.process(
            &before,
            &mut run,
            |tile, run| Ok(run.time("encrypt", || before.encrypt_tile(image, tile, &*encryptor))?),
            |tile, ciphertexts, run| {
                progress(tile + 1, after.tiles());
                Ok(run.time("decrypt", || after.decrypt_tile(ciphertexts, tile, &secret, &mut result))?)
            },
        )?;
        run.time("write", || ImageFile::write(out, &result, Some(&file)))?;
        Ok(run)
    }

    fn keys(&self, chain: &Chain, format: Format, choice: Choice) -> Result<(SecretKey, EvaluationKeys)> {
        if let Some(path) = &self.keys {
            let folder = open_keys(path, self.compute.backend)?;
            return Ok((folder.secret()?, folder.keys().clone()));
        }
        let plan = Plan::new(chain, format, self.layout, choice.scheme())?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, self.compute.backend)?)?;
        let keys = secret.evaluation_keys(&plan.keys)?;
        Ok((secret, keys))
    }
}
