//! Sending an image's tiles through a server.

use std::sync::Arc;
use std::time::Instant;

use ckks_core::wire::KeyFolder;
use ckks_core::{Ciphertext, Context, Engine, EvaluationKeys, SecretKey};
use encryptors::Choice;
use protocol::{Connection, Run};

use crate::jobs::ProcessRequest;
use crate::tiling::Tiling;
use crate::{Capacity, Chain, Format, Layout, Plan, Raster, Result};

/// A chain that a server runs on encrypted tiles.
#[allow(missing_docs, reason = "the types say it")]
pub struct Remote<'a> {
    pub connection: &'a Connection,
    pub keys: &'a EvaluationKeys,
    pub chain: &'a Chain,
    /// Whether the results will only be decrypted.
    pub finished: bool,
}

impl Remote<'_> {
    /// Takes each tile from `source` and gives its result to `sink`, both in order.
    pub fn process(
        &self,
        image: &Tiling,
        run: &mut Run,
        mut source: impl FnMut(usize, &mut Run) -> Result<Vec<Ciphertext>> + Send,
        mut sink: impl FnMut(usize, &[Ciphertext], &mut Run) -> Result<()>,
    ) -> Result<()> {
        let (public, result_len) = (self.keys.public_key(), image.after(self.chain)?.tile_len());
        ProcessRequest::covering(image, self.chain, self.finished, public.context()).try_for_each(|request| {
            self.connection.run(
                &request,
                self.keys,
                run,
                |writer, run| {
                    request.tiles().try_for_each(|tile| Ok(writer.write_ciphertexts(&source(tile, run)?)?))
                },
                |reader, run| {
                    request
                        .tiles()
                        .try_for_each(|tile| sink(tile, &reader.read_ciphertexts(result_len)?, run))
                },
            )
        })
    }
}

/// Encrypts an image, has the server run a chain on it, and decrypts.
#[allow(missing_docs, reason = "the types say it")]
pub struct Filter<'a> {
    pub connection: &'a Connection,
    pub chain: &'a Chain,
    pub choice: Choice,
    pub layout: Layout,
    pub engine: Engine,
    /// Without a key folder, each image gets new keys.
    pub folder: Option<&'a KeyFolder<Capacity>>,
}

impl Filter<'_> {
    /// `accept` may refuse the result's format before anything is sent.
    pub fn apply(
        &self,
        image: &Raster,
        accept: impl FnOnce(Format) -> Result<()>,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(Raster, Run)> {
        let (&Self { connection, chain, choice, .. }, start) = (self, Instant::now());
        let (secret, keys) = self.keys(chain, image.format(), choice)?;
        let (secret, mut run) = (Arc::new(secret), Run::new(keys.public_key().context()));
        run.add_time("keys", start.elapsed());

        let before = Tiling::new(image.format(), self.layout, chain.reach(), secret.context())?;
        let after = before.after(chain)?;
        accept(after.format())?;
        let encryptor =
            run.time("encrypt", || before.encryptor(choice, Arc::clone(&secret).into(), image))?;
        let mut result = after.blank_raster()?;
        Remote { connection, keys: &keys, chain, finished: true }.process(
            &before,
            &mut run,
            |tile, run| run.time("encrypt", || before.encrypt_tile(image, tile, &*encryptor)),
            |tile, ciphertexts, run| {
                progress(tile + 1, after.tiles());
                run.time("decrypt", || after.decrypt_tile(ciphertexts, tile, &secret, &mut result))
            },
        )?;
        Ok((result, run))
    }

    fn keys(&self, chain: &Chain, format: Format, choice: Choice) -> Result<(SecretKey, EvaluationKeys)> {
        if let Some(folder) = self.folder {
            return Ok((folder.secret()?, folder.keys().clone()));
        }
        let plan = Plan::new(chain, format, self.layout, choice.scheme())?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, self.engine)?)?;
        let keys = secret.evaluation_keys(&plan.keys)?;
        Ok((secret, keys))
    }
}
