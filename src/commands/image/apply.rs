//! `tacit image apply`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use analytics::{Client, Run};
use anyhow::Result;
use caching::Choice;
use ckks_core::{Context, Engine, EvaluationKeys, SecretKey};
use imaging::{Chain, Format, ImageFile, Layout, Plan, Raster, Tiling};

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
        let (layout, engine, folder) = (self.layout, self.compute.backend, self.keys.as_deref());
        let filter = Filter { client, chain, choice, layout, engine, folder };
        let (result, mut run) =
            filter.apply(file.raster(), |format| ImageFile::require_writable(out, format), progress)?;
        run.add_time("read", reading);
        run.time("write", || ImageFile::write(out, &result, Some(&file)))?;
        Ok(run)
    }
}

/// Encrypts an image, has the server run a chain on it, and decrypts.
pub struct Filter<'a> {
    pub client: &'a Client,
    pub chain: &'a Chain,
    pub choice: Choice,
    pub layout: Layout,
    pub engine: Engine,
    /// Without a key folder, each image gets new keys.
    pub folder: Option<&'a Path>,
}

impl Filter<'_> {
    /// `accept` may refuse the result's format before anything is sent.
    pub fn apply(
        &self,
        image: &Raster,
        accept: impl FnOnce(Format) -> imaging::Result<()>,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(Raster, Run)> {
        let (&Self { client, chain, choice, .. }, start) = (self, Instant::now());
        let (secret, keys) = self.keys(chain, image.format(), choice)?;
        let (secret, mut run) = (Arc::new(secret), Run::new(keys.public_key().context()));
        run.add_time("keys", start.elapsed());

        let before = Tiling::new(image.format(), self.layout, chain.reach(), secret.context())?;
        let after = chain.describe(&before)?;
        accept(after.format())?;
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
        Ok((result, run))
    }

    fn keys(&self, chain: &Chain, format: Format, choice: Choice) -> Result<(SecretKey, EvaluationKeys)> {
        if let Some(path) = self.folder {
            let folder = open_keys(path, self.engine)?;
            return Ok((folder.secret()?, folder.keys().clone()));
        }
        let plan = Plan::new(chain, format, self.layout, choice.scheme())?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, self.engine)?)?;
        let keys = secret.evaluation_keys(&plan.keys)?;
        Ok((secret, keys))
    }
}
