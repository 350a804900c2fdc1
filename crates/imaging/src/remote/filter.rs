//! Sending an image's tiles through a server.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Instant;

use ckks_core::wire::KeyFolder;
use ckks_core::{Ciphertext, Context, Engine, EvaluationKeys, SecretKey};
use encryptors::Choice;
use protocol::{Connection, Incoming, Job, Outgoing, Run};

use crate::jobs::{Process, most_tiles};
use crate::tiling::Tiling;
use crate::{Capacity, Chain, EncryptedImage, Format, Layout, Plan, Raster, Result};

/// A chain that a server runs on encrypted tiles.
#[allow(missing_docs, reason = "the types say it")]
pub struct Remote<'a> {
    pub connection: &'a Connection,
    pub keys: &'a EvaluationKeys,
    pub chain: &'a Chain,
}

impl Remote<'_> {
    /// As [`EncryptedImage::process`]. `progress` gets the tiles done, and all tiles.
    ///
    /// # Errors
    /// If the image is damaged or under other keys, the chain does not fit it, or the server fails.
    pub fn process(
        &self,
        image: EncryptedImage<impl Read + Send>,
        sink: impl Write,
        name: &str,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Run> {
        let key = self.keys.public_key();
        let (image, mut reader) = image.into_tiles(key.id())?;
        let mut writer = image.after(self.chain)?.writer(sink, name, key.context(), key.id())?;
        let mut run = Run::new(key.context());
        let read = |_, run: &mut Run| Ok(run.time("read", || reader.read_ciphertexts(image.tile_len()))?);
        self.send(&image, false, &mut run, read, |tile, ciphertexts, run| {
            progress(tile + 1, image.tiles());
            Ok(run.time("write", || writer.write_ciphertexts(ciphertexts))?)
        })?;
        reader.finish()?;
        writer.finish()?;
        Ok(run)
    }

    /// Takes each tile from `source` and gives its result to `sink`, both in order. A `finished` result is smaller,
    /// and can only be decrypted.
    fn send(
        &self,
        image: &Tiling,
        finished: bool,
        run: &mut Run,
        mut source: impl FnMut(usize, &mut Run) -> Result<Vec<Ciphertext>> + Send,
        mut sink: impl FnMut(usize, &[Ciphertext], &mut Run) -> Result<()>,
    ) -> Result<()> {
        let result_len = image.after(self.chain)?.tile_len();
        let most = most_tiles(image, self.keys.public_key().context());
        // Whole numbers take no rotation.
        let keys: EvaluationKeys =
            if image.is_exact() { self.keys.public_key().clone().into() } else { self.keys.clone() };
        for first in (0..image.tiles()).step_by(most) {
            let tiles = || first..image.tiles().min(first + most);
            let job = Process { image: image.clone(), ops: self.chain.ops.clone(), tiles: tiles(), finished };
            let mut send = |request: &mut Outgoing<'_>, run: &mut Run| -> Result<()> {
                tiles().try_for_each(|tile| Ok(request.write_ciphertexts(&source(tile, run)?)?))
            };
            let receive = |reply: &mut Incoming<'_>, run: &mut Run| {
                tiles().try_for_each(|tile| sink(tile, &reply.read_ciphertexts(result_len)?, run))
            };
            if !(finished && image.is_exact()) {
                self.connection.run(&job, &keys, run, send, receive)?;
                continue;
            }
            // Decrypting whole numbers uses no figure that a reply states, so there is nothing to rehearse.
            let send = |request: &mut Outgoing<'_>, run: &mut Run| {
                request.write_note(&job)?;
                request.write(&keys)?;
                send(request, run)
            };
            let key = keys.public_key();
            self.connection.ask(Process::ROUTE, (key.context(), key.id()), run, send, receive)?;
        }
        Ok(())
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

/// An image after its chain.
#[allow(missing_docs, reason = "the types say it")]
pub struct Filtered {
    pub image: Raster,
    /// As [`EncryptedImage::is_exact`].
    pub is_exact: bool,
    pub run: Run,
}

impl Filter<'_> {
    /// `accept` may refuse the result's format before anything is sent.
    pub fn apply(
        &self,
        image: &Raster,
        accept: impl FnOnce(Format) -> Result<()>,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Filtered> {
        let (&Self { connection, chain, choice, .. }, start) = (self, Instant::now());
        let (secret, keys, capacity) = self.keys(image.format())?;
        let (secret, mut run) = (Arc::new(secret), Run::new(keys.public_key().context()));
        run.add_time("keys", start.elapsed());

        let (how, room) = ((self.layout, choice.scheme()), (chain.reach(), capacity.precision));
        let before = Tiling::exact_if_possible(image.format(), how, room, secret.context())?;
        let after = before.after(chain)?;
        accept(after.format())?;
        let encryptor =
            run.time("encrypt", || before.encryptor(choice, Arc::clone(&secret).into(), image))?;
        let mut result = after.blank_raster()?;
        let encrypt =
            |tile, run: &mut Run| run.time("encrypt", || before.encrypt_tile(image, tile, &*encryptor));
        let remote = Remote { connection, keys: &keys, chain };
        remote.send(&before, true, &mut run, encrypt, |tile, ciphertexts, run| {
            progress(tile + 1, after.tiles());
            run.time("decrypt", || after.decrypt_tile(ciphertexts, tile, &secret, &mut result))
        })?;
        Ok(Filtered { image: result, is_exact: after.is_exact(), run })
    }

    fn keys(&self, format: Format) -> Result<(SecretKey, EvaluationKeys, Capacity)> {
        if let Some(folder) = self.folder {
            return Ok((folder.secret()?, folder.keys().clone(), *folder.note()));
        }
        let plan = Plan::once(self.chain, format, self.layout, self.choice.scheme())?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, self.engine)?)?;
        let keys = secret.evaluation_keys(&plan.keys)?;
        Ok((secret, keys, plan.capacity))
    }
}
