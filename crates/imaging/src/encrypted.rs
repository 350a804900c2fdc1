//! Reading an encrypted image: a note, and then its tiles.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use ckks_core::wire::Reader;
use ckks_core::{Engine, EvaluationKeys, Evaluator, KeyId, SecretKey};
use serde_json::{Value, json};

use crate::tiling::Tiling;
use crate::{Chain, Error, Format, Layout, Raster, Result};

/// An encrypted image, as `tacit image encrypt` stores it, of which only the start has been read.
pub struct EncryptedImage<R> {
    name: String,
    tiling: Tiling,
    reader: Reader<R>,
}

impl EncryptedImage<File> {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        Self::start(Reader::open(&path, engine)?, &path.as_ref().display().to_string())
    }
}

impl<R: Read> EncryptedImage<R> {
    /// Starts to read `source`. `name` is what errors call it.
    pub fn new(source: R, name: &str, engine: Engine) -> Result<Self> {
        Self::start(Reader::new(source, name, engine)?, name)
    }

    fn start(mut reader: Reader<R>, name: &str) -> Result<Self> {
        let tiling: Tiling = reader.read_note()?;
        tiling.validate(reader.context()).map_err(|error| Error::at(name, error))?;
        Ok(Self { name: name.to_owned(), tiling, reader })
    }

    /// The format that it decrypts to.
    pub fn format(&self) -> Format {
        self.tiling.format
    }

    /// How its pixels are put in ciphertexts.
    pub fn layout(&self) -> Layout {
        self.tiling.layout
    }

    /// The key that it is under.
    pub fn key_id(&self) -> KeyId {
        self.reader.key_id()
    }

    /// Whether it decrypts to the same samples under any noise, but for a chance of 2^-64 each.
    ///
    /// If not, noise may decide how a sample rounds, so keep the result from whoever has seen it encrypted. That is so
    /// under keys of release 0.1, under an encryptor that leaks, and for a chain that needs a modulus of over 800 bits.
    pub fn is_exact(&self) -> bool {
        self.tiling.is_exact()
    }

    /// Runs `chain` in this process, and writes another encrypted image. `name` is what errors call `sink`,
    /// which after an error holds no whole image.
    pub fn process(self, chain: &Chain, keys: &EvaluationKeys, sink: impl Write, name: &str) -> Result<()> {
        let (public, evaluator) = (keys.public_key(), Evaluator::new(keys.clone()));
        let (tiling, mut reader) = self.into_tiles(public.id())?;
        let mut writer = tiling.after(chain)?.writer(sink, name, public.context(), public.id())?;
        for tile in 0..tiling.tiles() {
            let ciphertexts = reader.read_ciphertexts(tiling.tile_len())?;
            writer.write_ciphertexts(&tiling.apply(chain, &evaluator, tile, ciphertexts)?)?;
        }
        reader.finish()?;
        Ok(writer.finish().map(drop)?)
    }

    /// The image, with each sample rounded and clamped to its format's range.
    pub fn decrypt(self, secret: &SecretKey) -> Result<Raster> {
        self.decrypt_with_progress(secret, &|_, _| {})
    }

    /// Tells `progress` how many tiles are done, and how many there are.
    pub fn decrypt_with_progress(
        self,
        secret: &SecretKey,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Raster> {
        let (tiling, mut reader) = self.into_tiles(secret.id())?;
        let mut image = tiling.blank_raster()?;
        for tile in 0..tiling.tiles() {
            tiling.decrypt_tile(&reader.read_ciphertexts(tiling.tile_len())?, tile, secret, &mut image)?;
            progress(tile + 1, tiling.tiles());
        }
        reader.finish()?;
        Ok(image)
    }

    /// Its tiling and a reader at its first tile, if it is under the key `given`.
    pub(crate) fn into_tiles(self, given: KeyId) -> Result<(Tiling, Reader<R>)> {
        let own = self.key_id();
        if own != given {
            let cause = format!("was made under key {own}, and this is key {given}");
            return Err(Error::at(&self.name, cause + "; use the keys that it was made with"));
        }
        Ok((self.tiling, self.reader))
    }
}

impl<R> fmt::Debug for EncryptedImage<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EncryptedImage({})", self.tiling.format)
    }
}

/// What an encrypted image holds, if it starts with `note` and is one.
pub fn describe(note: &str) -> Option<(&'static str, Value)> {
    let Tiling { format, layout, margin, .. } = serde_json::from_str(note).ok()?;
    Some(("encrypted image", json!({ "format": format, "layout": layout, "margin": margin })))
}
