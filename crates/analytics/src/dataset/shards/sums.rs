//! Adding shards up. Every sum lists its shards, so none is counted twice or left out.

use std::collections::BTreeSet;
use std::io::Read;

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, EncryptedVector, Engine, Evaluator, SecretKey, Totals};
use serde::{Deserialize, Serialize};

use super::{Layout, Manifest};
use crate::dataset::blocks::{self, Running};
use crate::dataset::protocol::StatisticsReply;
use crate::dataset::query::summarise;
use crate::dataset::replies::read_totals;
use crate::{ColumnStatistics, Error, Result};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ledger {
    table: String,
    shards: BTreeSet<usize>,
    rows: usize,
    /// For each column, the rows of the shards in which it had no gaps.
    whole_rows: Vec<usize>,
}

impl Ledger {
    fn enter(&mut self, shard: usize) -> Result<()> {
        match self.shards.insert(shard) {
            true => Ok(()),
            false => Err(Error::Argument(format!("shard {shard} would be counted twice; give each once"))),
        }
    }
}

/// The sums of some shards, slot by slot. The secret key reads much of the rows from it, unlike from [`Sums`].
#[derive(Debug)]
pub struct Partial {
    ledger: Ledger,
    /// As [`Running::finish`] gives them. With no rows, each column has none.
    sums: Vec<Vec<Ciphertext>>,
}

impl Partial {
    /// Adds up shards, a block at a time. Each comes as its number, its bytes and what errors call it.
    pub fn of<R: Read>(
        manifest: &Manifest,
        evaluator: &Evaluator,
        shards: impl IntoIterator<Item = Result<(usize, R, String)>>,
    ) -> Result<Self> {
        let (table, columns) = (manifest.listing.id.clone(), manifest.listing.columns);
        let mut ledger = Ledger { table, shards: BTreeSet::new(), rows: 0, whole_rows: Vec::new() };
        let mut running = Running::new(evaluator, columns);
        for shard in shards {
            let (shard, source, name) = shard?;
            ledger.enter(shard)?;
            manifest.for_each_block((shard, source, &name), |block| running.add(block))?;
            ledger.rows += manifest.shards()[shard];
        }
        ledger.whole_rows.clone_from(&running.whole_rows);
        let sums = if ledger.rows == 0 { vec![Vec::new(); columns] } else { running.finish()? };
        Ok(Self { ledger, sums })
    }

    /// Adds the sums of other shards of the same table.
    pub fn merge(mut self, other: Self, evaluator: &Evaluator) -> Result<Self> {
        if self.ledger.table != other.ledger.table {
            return Err(another_table());
        }
        other.ledger.shards.iter().try_for_each(|&shard| self.ledger.enter(shard))?;
        self.ledger.rows += other.ledger.rows;
        self.ledger.whole_rows.iter_mut().zip(other.ledger.whole_rows).for_each(|(ours, more)| *ours += more);
        for (ours, theirs) in self.sums.iter_mut().zip(other.sums) {
            for (at, term) in theirs.into_iter().enumerate() {
                match ours.get_mut(at) {
                    Some(sum) => *sum = evaluator.add(sum, &term)?,
                    None => ours.push(term),
                }
            }
        }
        Ok(self)
    }

    /// The totals, if every shard of the manifest is in it.
    pub fn finish(self, manifest: &Manifest, evaluator: &Evaluator) -> Result<Sums> {
        let Ledger { table, shards, rows, whole_rows } = self.ledger;
        if table != manifest.listing.id {
            return Err(another_table());
        }
        if let Some(shard) = (0..manifest.shards().len()).find(|shard| !shards.contains(shard)) {
            return Err(Error::Argument(format!("shard {shard} is missing from the sum; add every shard")));
        }
        let totals = blocks::totals(evaluator, &self.sums, rows)?;
        Ok(Sums { counts: StatisticsReply { rows, whole_rows }, totals, sealed: manifest.sealed.clone() })
    }

    /// Its bytes, for another worker.
    pub fn to_bytes(&self, manifest: &Manifest) -> Result<Vec<u8>> {
        let mut writer = manifest.writer()?;
        writer.write_note(&self.ledger)?;
        self.sums.iter().try_for_each(|sums| writer.write_ciphertexts(sums))?;
        Ok(writer.finish()?)
    }

    /// Reads what [`Partial::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8], manifest: &Manifest) -> Result<Self> {
        let mut reader = manifest.reader(bytes, "a partial sum")?;
        let ledger: Ledger = reader.read_note()?;
        if ledger.table != manifest.listing.id {
            return Err(another_table());
        }
        let rows: Option<usize> = ledger.shards.iter().map(|&shard| manifest.shards().get(shard)).sum();
        if rows != Some(ledger.rows)
            || ledger.whole_rows.len() != manifest.listing.columns
            || ledger.whole_rows.iter().any(|&whole| whole > ledger.rows)
        {
            return Err(reader.damaged("its counts do not match the manifest").into());
        }
        let width = |whole: usize| if ledger.rows == 0 { 0 } else { 2 + usize::from(whole < ledger.rows) };
        let sums = ledger.whole_rows.iter().map(|&whole| reader.read_ciphertexts(width(whole)));
        let sums = sums.collect::<Result<_, _>>()?;
        reader.finish()?;
        Ok(Self { ledger, sums })
    }
}

fn another_table() -> Error {
    Error::Argument("a partial sum is of another table; add up one table at a time".into())
}

/// A whole table's encrypted totals, with its encrypted layout.
pub struct Sums {
    counts: StatisticsReply,
    totals: Totals,
    sealed: EncryptedVector,
}

impl Sums {
    /// Its bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let chunk = &self.sealed.chunks()[0];
        let mut writer = Writer::new(Vec::new(), "the sums", chunk.context(), chunk.key_id())?;
        writer.write_note(&self.counts)?;
        writer.write(&self.totals)?;
        writer.write(&self.sealed)?;
        Ok(writer.finish()?)
    }

    /// Reads what [`Sums::to_bytes`] gave. `name` is what errors call it.
    pub fn from_bytes(bytes: &[u8], name: &str, engine: Engine) -> Result<Self> {
        let mut reader = Reader::new(bytes, name, engine)?;
        let (counts, totals) = read_totals(&mut reader)?;
        let sums = Self { counts, totals, sealed: reader.read()? };
        Ok(reader.finish().map(|()| sums)?)
    }

    /// Every column's statistics, and warnings, as from
    /// [`Session::stored_statistics`](crate::Session::stored_statistics).
    pub fn decrypt(&self, secret: &SecretKey) -> Result<(Vec<ColumnStatistics>, Vec<String>)> {
        let layout = Layout::unseal(&self.sealed, secret)?;
        let (summed, rows) = (self.counts.rows, layout.rows());
        if summed != rows {
            return Err(Error::Argument(format!(
                "the sums are of {summed} rows, and the table has {rows}; add the shards up again"
            )));
        }
        summarise(&layout.fields, &self.counts, secret.decrypt_totals(&self.totals)?)
    }
}
