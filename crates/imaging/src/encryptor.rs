//! Encrypting an image.

use std::io::Write;

use encryptors::{Choice, Key};

use crate::tiling::Tiling;
use crate::{Capacity, Layout, Raster, Result};

/// Encrypts images, with either key, into what [`EncryptedImage`](crate::EncryptedImage) reads.
#[derive(Clone, Debug)]
pub struct ImageEncryptor {
    key: Key,
    capacity: Capacity,
    layout: Layout,
    encryptor: Choice,
}

impl ImageEncryptor {
    /// `key` and `capacity` come from one [`Plan`](crate::Plan).
    pub fn new(key: Key, capacity: Capacity) -> Self {
        Self { key, capacity, layout: Layout::default(), encryptor: Choice::default() }
    }

    /// Uses this layout, and not the packed one.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Uses this encryptor, and not the fresh one.
    #[must_use]
    pub fn with_encryptor(self, encryptor: Choice) -> Self {
        Self { encryptor, ..self }
    }

    /// Writes `image` encrypted; its format is not. `name` is what errors call `sink`.
    pub fn encrypt(&self, image: &Raster, sink: impl Write, name: &str) -> Result<()> {
        self.encrypt_with_progress(image, sink, name, &|_, _| {})
    }

    /// Tells `progress` how many tiles are done, and how many there are.
    pub fn encrypt_with_progress(
        &self,
        image: &Raster,
        sink: impl Write,
        name: &str,
        progress: &dyn Fn(usize, usize),
    ) -> Result<()> {
        let (how, room) =
            ((self.layout, self.encryptor.scheme()), (self.capacity.reach, self.capacity.precision));
        let tiling = Tiling::exact_if_possible(image.format(), how, room, self.key.context())?;
        let encryptor = tiling.encryptor(self.encryptor, self.key.clone(), image)?;
        let mut writer = tiling.writer(sink, name, self.key.context(), self.key.id())?;
        for tile in 0..tiling.tiles() {
            writer.write_ciphertexts(&tiling.encrypt_tile(image, tile, &*encryptor)?)?;
            progress(tile + 1, tiling.tiles());
        }
        Ok(writer.finish().map(drop)?)
    }
}
