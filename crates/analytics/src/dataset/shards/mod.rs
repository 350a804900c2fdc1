//! A table in shards, which many machines add up or score. Whoever calls this schedules the work.
//!
//! The trusted side makes a [`Layout`], encrypts each shard by it, and writes the [`Manifest`] last. Workers need
//! only the manifest, shards and evaluation keys: they make a [`Partial`] of some shards, merge partials in any
//! order, and finish the last one into [`Sums`].
//!
//! ```
//! use analytics::dataset::shards::{Layout, Manifest, Partial};
//! use analytics::dataset::{Bound, Capacity};
//! use ckks_core::{Context, Engine, Evaluator, SecretKey};
//!
//! let capacity = Capacity::default();
//! let secret = SecretKey::generate(&Context::new(capacity.parameters()?, Engine::Native)?)?;
//! let keys = secret.evaluation_keys(&capacity.keys())?;
//! let (key, mut shard) = (keys.public_key(), Vec::new());
//!
//! let layout = Layout::new(&["age=31..62".parse::<Bound>()?], vec![4], capacity)?;
//! layout.encrypt(0, &[vec![31.0, 45.0, f64::NAN, 62.0]], key, &mut shard, "shard")?;
//! let manifest = Manifest::read(&layout.manifest(key)?, "manifest", key)?;
//!
//! let evaluator = Evaluator::new(keys.clone());
//! let partial = Partial::of(&manifest, &evaluator, [Ok((0, &shard[..], "shard".to_owned()))])?;
//! let (columns, _warnings) = partial.finish(&manifest, &evaluator)?.decrypt(&secret)?;
//! assert_eq!((columns[0].count, columns[0].mean), (3, Some(46.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod index;
mod layout;
mod sums;

use std::io::Read;

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Context, EncryptedVector, Evaluator, KeyId, PublicKey, SecretKey};
use serde::{Deserialize, Serialize};

pub use layout::Layout;
pub use sums::{Partial, Sums};

use super::blocks::{self, Block};
use super::protocol::{MAX_COLUMNS, Part, ScoreReply};
use crate::{Error, Result};

/// What anyone may know of a sharded table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    /// Random, and in every shard.
    id: String,
    columns: usize,
    /// The rows of each shard.
    shards: Vec<usize>,
}

/// The list of a table's shards, and its [`Layout`] under encryption.
#[derive(Clone, Debug)]
pub struct Manifest {
    listing: Listing,
    sealed: EncryptedVector,
}

impl Manifest {
    /// Reads what [`Layout::manifest`] gave, which must be under `key`. `name` is what errors call it.
    pub fn read(bytes: &[u8], name: &str, key: &PublicKey) -> Result<Self> {
        let mut reader = Reader::under_key(bytes, name, key.context(), key.id())?;
        let listing: Listing = reader.read_note()?;
        let rows = listing.shards.iter().fold(0, |sum: usize, &rows| sum.saturating_add(rows));
        if !(1..=MAX_COLUMNS).contains(&listing.columns) || !(1..=super::MAX_ROWS).contains(&rows) {
            return Err(reader.damaged("its size is impossible").into());
        }
        let sealed = reader.read()?;
        reader.finish()?;
        Ok(Self { listing, sealed })
    }

    /// The rows of each shard.
    pub fn shards(&self) -> &[usize] {
        &self.listing.shards
    }

    /// Decrypts the layout.
    pub fn layout(&self, secret: &SecretKey) -> Result<Layout> {
        Layout::unseal(&self.sealed, secret)
    }

    /// The encrypted weighted sums of one shard's rows, for [`Layout::decrypt_scores`].
    pub fn score(
        &self,
        evaluator: &Evaluator,
        (shard, source, name): (usize, impl Read, &str),
        weights: &[Option<f64>],
    ) -> Result<Vec<u8>> {
        if weights.len() != self.listing.columns {
            return Err(Error::Argument(format!(
                "there are {} weights; give one for each column",
                weights.len()
            )));
        }
        let (mut masks, mut results) = (Vec::new(), Vec::new());
        self.for_each_block((shard, source, name), |block| {
            masks.push(blocks::score(evaluator, block, weights, &mut results)?);
            Ok(())
        })?;
        let mut writer = self.writer()?;
        writer.write_note(&(&self.listing.id, shard))?;
        writer.write_note(&ScoreReply { masks })?;
        writer.write_ciphertexts(&results)?;
        Ok(writer.finish()?)
    }

    /// Reads `source`, which must be shard number `shard` of this table, whole.
    fn for_each_block(
        &self,
        (shard, source, name): (usize, impl Read, &str),
        visit: impl FnMut(Block<'_>) -> ckks_core::Result<()>,
    ) -> Result<()> {
        let mut reader = self.reader(source, name)?;
        let (part, Listing { id, columns, shards }): (Part, _) = (reader.read_note()?, &self.listing);
        let refuse = |fault: String| Err(Error::Argument(format!("{name}: {fault}; put back shard {shard}")));
        if part.dataset != *id {
            return refuse("is a shard of another table than the manifest lists".into());
        }
        if part.id != shard.to_string() {
            return refuse(format!("is a copy of shard {}", part.id.escape_debug()));
        }
        if (Some(&part.rows), part.gaps.len()) != (shards.get(shard), *columns) {
            return refuse("has other rows or columns than the manifest lists".into());
        }
        part.for_each_block(reader, Error::from, visit)
    }

    fn owner(&self) -> (&Context, KeyId) {
        let chunk = &self.sealed.chunks()[0];
        (chunk.context(), chunk.key_id())
    }

    fn reader<R: Read>(&self, source: R, name: &str) -> Result<Reader<R>> {
        let (context, key) = self.owner();
        Ok(Reader::under_key(source, name, context, key)?)
    }

    fn writer(&self) -> Result<Writer<Vec<u8>>> {
        let (context, key) = self.owner();
        Ok(Writer::new(Vec::new(), "the result", context, key)?)
    }
}
