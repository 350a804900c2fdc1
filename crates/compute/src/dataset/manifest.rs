//! A table in shards, as a worker sees it.

use std::io::Read;

use protocol::scheme::{self, Context, EncryptedVector, Evaluator, KeyId, PublicKey, Reader, Writer};
use protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{MAX_COLUMNS, MAX_GROUPS, MAX_ROWS, Part, ScoreReply, is_default, score};
use crate::aggregate::Block;

/// What anyone may know of a sharded table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShardList {
    /// Random, and in every shard.
    pub id: String,
    /// How many columns it has.
    pub columns: usize,
    /// The rows of each shard.
    pub shards: Vec<usize>,
    /// How many groups it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: usize,
}

/// The list of a table's shards, and its layout under encryption.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub(super) list: ShardList,
    sealed: EncryptedVector,
}

impl Manifest {
    /// Reads a manifest, which must be under `key`. `name` is what errors call it.
    pub fn read(bytes: &[u8], name: &str, key: &PublicKey) -> Result<Self> {
        let mut reader = Reader::under_key(bytes, name, key.context(), key.id())?;
        let list: ShardList = reader.read_note()?;
        let rows = list.shards.iter().fold(0, |sum: usize, &rows| sum.saturating_add(rows));
        if !(1..=MAX_COLUMNS).contains(&list.columns)
            || !(1..=MAX_ROWS).contains(&rows)
            || list.groups > MAX_GROUPS
        {
            return Err(reader.damaged("its size is impossible").into());
        }
        let sealed = reader.read()?;
        reader.finish()?;
        Ok(Self { list, sealed })
    }

    /// The rows of each shard.
    pub fn shards(&self) -> &[usize] {
        &self.list.shards
    }

    /// How many columns the table has.
    pub fn columns(&self) -> usize {
        self.list.columns
    }

    /// The columns' names and ranges, which only the secret key reads.
    pub fn sealed(&self) -> &EncryptedVector {
        &self.sealed
    }

    /// The encrypted weighted sums of one shard's rows.
    pub fn score(
        &self,
        evaluator: &Evaluator,
        (shard, source, name): (usize, impl Read, &str),
        weights: &[Option<f64>],
    ) -> Result<Vec<u8>> {
        if weights.len() != self.list.columns {
            return Err(Error::Argument(format!(
                "there are {} weights; give one for each column",
                weights.len()
            )));
        }
        let (mut masks, mut results) = (Vec::new(), Vec::new());
        self.for_each_block((shard, source, name), |block| {
            masks.push(score(evaluator, block, weights, &mut results)?);
            Ok(())
        })?;
        let mut writer = self.writer()?;
        writer.write_note(&(&self.list.id, shard))?;
        writer.write_note(&ScoreReply { masks })?;
        writer.write_ciphertexts(&results)?;
        Ok(writer.finish()?)
    }

    /// Reads `source`, which must be shard number `shard` of this table, whole.
    pub(super) fn for_each_block(
        &self,
        (shard, source, name): (usize, impl Read, &str),
        visit: impl FnMut(&Block) -> scheme::Result<()>,
    ) -> Result<()> {
        let mut reader = self.reader(source, name)?;
        let (part, ShardList { id, columns, shards, groups }): (Part, _) = (reader.read_note()?, &self.list);
        let refuse = |fault: String| Err(Error::Argument(format!("{name}: {fault}; put back shard {shard}")));
        if part.dataset != *id {
            return refuse("is a shard of another table than the manifest lists".into());
        }
        if part.id != shard.to_string() {
            return refuse(format!("is a copy of shard {}", part.id.escape_debug()));
        }
        if (Some(&part.rows), part.gaps.len(), part.groups) != (shards.get(shard), *columns, *groups) {
            return refuse("has other rows or columns than the manifest lists".into());
        }
        part.for_each_block(reader, Error::from, visit)
    }

    fn owner(&self) -> (&Context, KeyId) {
        let chunk = &self.sealed.chunks()[0];
        (chunk.context(), chunk.key_id())
    }

    pub(super) fn reader<R: Read>(&self, source: R, name: &str) -> Result<Reader<R>> {
        let (context, key) = self.owner();
        Ok(Reader::under_key(source, name, context, key)?)
    }

    pub(super) fn writer(&self) -> Result<Writer<Vec<u8>>> {
        let (context, key) = self.owner();
        Ok(Writer::new(Vec::new(), "the result", context, key)?)
    }
}
