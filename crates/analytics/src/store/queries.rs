//! Computing on a stored set, a block at a time.

use std::io::{Read, Write};

use ckks_core::wire::{Reader, Writer};
use ckks_core::{EvaluationKeys, Evaluator};

use super::datasets::{Snapshot, part_file};
use super::{Store, stored};
use crate::dataset::blocks::{self, Block, Running};
use crate::dataset::protocol::{
    EncryptedScoreReply, Part, ScoreQuery, ScoreReply, StatisticsQuery, StatisticsReply,
};
use crate::{Error, Result};

/// A reply is held whole, and this many blocks make up to 350 MB.
const MAX_SCORE_BLOCKS: usize = 1024;

impl Snapshot {
    fn evaluator(&self) -> Result<Evaluator> {
        let mut reader = self.open("keys")?;
        let keys: EvaluationKeys = reader.read().map_err(stored)?;
        reader.finish().map(|()| Evaluator::new(keys)).map_err(stored)
    }

    /// What `visit` makes of each block in turn.
    fn map_blocks<T>(&self, mut visit: impl FnMut(Block<'_>) -> ckks_core::Result<T>) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for (id, rows) in &self.index.parts {
            let mut reader = self.open(&part_file(id)?)?;
            let (part, charter): (Part, _) = (reader.read_note().map_err(stored)?, &self.index.charter);
            if (&part.dataset, &part.id, part.rows, part.gaps.len())
                != (&charter.id, id, *rows, charter.columns)
            {
                return Err(stored(reader.damaged("it is another upload than the index lists")));
            }
            part.for_each_block(reader, stored, |block| visit(block).map(|result| results.push(result)))?;
        }
        Ok(results)
    }
}

impl Store {
    /// Replies with the totals of every column.
    pub fn statistics(
        &self,
        name: &str,
        mut request: Reader<&mut dyn Read>,
        reply: &mut Writer<&mut dyn Write>,
    ) -> Result<()> {
        let (set, StatisticsQuery { dataset }) = (self.snapshot(name)?, request.read_note()?);
        set.require_meant(&request, &dataset)?;
        request.finish()?;
        let (evaluator, columns, rows) = (set.evaluator()?, set.index.charter.columns, set.rows());
        let mut running = Running::new(&evaluator, columns);
        set.map_blocks(|block| running.add(block))?;
        reply.write_note(&StatisticsReply { rows, whole_rows: running.whole_rows.clone() })?;
        Ok(reply.write(&blocks::totals(&evaluator, &running.finish()?, rows)?)?)
    }

    /// Replies with each row's weighted sum, if the set was created to allow that.
    pub fn score(
        &self,
        name: &str,
        mut request: Reader<&mut dyn Read>,
        reply: &mut Writer<&mut dyn Write>,
    ) -> Result<()> {
        let (set, ScoreQuery { dataset, weights }) = (self.snapshot(name)?, request.read_note()?);
        set.require_meant(&request, &dataset)?;
        let (slots, columns) = (request.context().parameters().slots(), set.index.charter.columns);
        let encrypted = request.read_ciphertexts(if weights.is_none() { 2 * columns } else { 0 })?;
        request.finish()?;
        if !set.index.charter.allows_score {
            return Err(Error::Forbidden(format!(
                "the data set {name} gives only totals, since scores can reveal its rows; only a set created with --allow-score gives them"
            )));
        }
        if let Some(count) = weights.as_ref().map(Vec::len).filter(|&count| count != columns) {
            return Err(Error::Argument(format!("there are {count} weights; give one for each column")));
        }
        if set.index.parts.iter().map(|(_, rows)| rows.div_ceil(slots)).sum::<usize>() > MAX_SCORE_BLOCKS {
            return Err(Error::Argument(format!(
                "the data set {name} is past the limit for scoring, {MAX_SCORE_BLOCKS} blocks of {slots} rows; score the tables themselves"
            )));
        }
        let (evaluator, mut results) = (set.evaluator()?, Vec::new());
        if let Some(weights) = weights {
            let masks = set.map_blocks(|block| blocks::score(&evaluator, block, &weights, &mut results))?;
            reply.write_note(&ScoreReply { masks })?;
        } else {
            let weights = encrypted.as_chunks().0;
            let masked =
                set.map_blocks(|block| blocks::score_encrypted(&evaluator, block, weights, &mut results))?;
            reply.write_note(&EncryptedScoreReply { masked })?;
        }
        Ok(results.into_iter().try_for_each(|result| reply.write(&result))?)
    }
}
