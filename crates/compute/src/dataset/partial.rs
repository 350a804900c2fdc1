//! Adding shards up. Every sum lists its shards, so none is counted twice or left out.

use std::collections::BTreeSet;
use std::io::Read;

use protocol::scheme::Evaluator;
use protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Manifest, MomentsReply};
use crate::aggregate::{Aggregate, Answer, SlotSums};
use crate::query::Term;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ledger {
    table: String,
    terms: Vec<Term>,
    shards: BTreeSet<usize>,
}

impl Ledger {
    fn enter(&mut self, shard: usize) -> Result<()> {
        match self.shards.insert(shard) {
            true => Ok(()),
            false => Err(Error::Argument(format!("shard {shard} would be counted twice; give each once"))),
        }
    }
}

/// The sums of some shards, slot by slot. The secret key reads much of the rows from it, until it is finished.
#[derive(Debug)]
pub struct Partial {
    ledger: Ledger,
    sums: SlotSums,
}

impl Partial {
    /// Adds up `terms` over shards, a block at a time. Each comes as its number, its bytes and what errors call it.
    pub fn of<R: Read>(
        manifest: &Manifest,
        evaluator: &Evaluator,
        terms: Vec<Term>,
        shards: impl IntoIterator<Item = (usize, R, String)>,
    ) -> Result<Self> {
        let mut aggregate = Aggregate::new(evaluator, &terms);
        let mut ledger = Ledger { table: manifest.list.id.clone(), terms, shards: BTreeSet::new() };
        for (shard, source, name) in shards {
            ledger.enter(shard)?;
            manifest.for_each_block((shard, source, &name), |block| aggregate.add(block))?;
        }
        Ok(Self { ledger, sums: aggregate.finish()? })
    }

    /// Adds the same sums of other shards of the same table.
    pub fn merge(mut self, other: Self, evaluator: &Evaluator) -> Result<Self> {
        if (&self.ledger.table, &self.ledger.terms) != (&other.ledger.table, &other.ledger.terms) {
            return Err(another_table());
        }
        other.ledger.shards.iter().try_for_each(|&shard| self.ledger.enter(shard))?;
        self.sums.merge(other.sums, evaluator)?;
        Ok(self)
    }

    /// The bytes of the totals, after a note of the table and the terms, if every shard is in it.
    pub fn finish(&self, manifest: &Manifest, evaluator: &Evaluator) -> Result<Vec<u8>> {
        let answer = self.total(manifest, evaluator)?;
        let mut writer = manifest.writer()?;
        writer.write_note(&(&self.ledger.table, &self.ledger.terms))?;
        answer.write(&answer.coverage, &mut writer)?;
        Ok(writer.finish()?)
    }

    /// As [`Partial::finish`], for [`Query::moments`](crate::query::Query::moments). The encrypted layout follows,
    /// so that the secret key alone reads the result.
    pub fn finish_moments(&self, manifest: &Manifest, evaluator: &Evaluator) -> Result<Vec<u8>> {
        let answer = self.total(manifest, evaluator)?;
        let mut writer = manifest.writer()?;
        answer.write(&MomentsReply::of(&answer.coverage), &mut writer)?;
        writer.write(manifest.sealed())?;
        Ok(writer.finish()?)
    }

    fn total(&self, manifest: &Manifest, evaluator: &Evaluator) -> Result<Answer> {
        if self.ledger.table != manifest.list.id {
            return Err(another_table());
        }
        if let Some(shard) = (0..manifest.shards().len()).find(|shard| !self.ledger.shards.contains(shard)) {
            return Err(Error::Argument(format!("shard {shard} is missing from the sum; add every shard")));
        }
        Ok(self.sums.total(evaluator)?)
    }

    /// Its bytes, for another worker.
    pub fn to_bytes(&self, manifest: &Manifest) -> Result<Vec<u8>> {
        let mut writer = manifest.writer()?;
        writer.write_note(&self.ledger)?;
        self.sums.write(&mut writer)?;
        Ok(writer.finish()?)
    }

    /// Reads what [`Partial::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8], manifest: &Manifest) -> Result<Self> {
        let mut reader = manifest.reader(bytes, "a partial sum")?;
        let ledger: Ledger = reader.read_note()?;
        let rows: Option<usize> = ledger.shards.iter().map(|&shard| manifest.shards().get(shard)).sum();
        let rows = rows.filter(|_| ledger.table == manifest.list.id).ok_or_else(another_table)?;
        let sums = SlotSums::read(&mut reader, ledger.terms.len(), rows)?;
        reader.finish()?;
        Ok(Self { ledger, sums })
    }
}

fn another_table() -> Error {
    Error::Argument("a partial sum is of another table or query; add up one at a time".into())
}
