//! Computing on a stored set, a block at a time.

use std::io::{Read, Write};

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, EvaluationKeys, Evaluator};

use super::datasets::{Snapshot, part_file};
use super::{Store, stored};
use crate::dataset::protocol::{Part, ScoreQuery, ScoreReply, StatisticsQuery, StatisticsReply};
use crate::jobs::Moments;
use crate::{Error, Result};

/// A reply is held whole, and this many blocks make up to 350 MB.
const MAX_SCORE_BLOCKS: usize = 1024;

impl Snapshot {
    fn evaluator(&self) -> Result<Evaluator> {
        let mut reader = self.open("keys")?;
        let keys: EvaluationKeys = reader.read().map_err(stored)?;
        reader.finish().map(|()| Evaluator::new(keys)).map_err(stored)
    }

    /// Gives `visit` each block in turn: for each column its values, and its mask if it has one.
    fn for_each_block(&self, mut visit: impl FnMut(Vec<&[Ciphertext]>) -> Result<()>) -> Result<()> {
        for (id, rows) in &self.index.parts {
            let mut reader = self.open(&part_file(id)?)?;
            let (part, charter): (Part, _) = (reader.read_note().map_err(stored)?, &self.index.charter);
            if (&part.dataset, &part.id, part.rows, part.gaps.len())
                != (&charter.id, id, *rows, charter.columns)
            {
                return Err(stored(reader.damaged("it is another upload than the index lists")));
            }
            for _ in 0..rows.div_ceil(reader.context().parameters().slots()) {
                let block = reader.read_ciphertexts(part.ciphertexts_a_block()).map_err(stored)?;
                let mut rest = &block[..];
                visit(part.gaps.iter().flat_map(|&gaps| rest.split_off(..1 + usize::from(gaps))).collect())?;
            }
            reader.finish().map_err(stored)?;
        }
        Ok(())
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
        let (mut moments, mut whole_rows): (Vec<_>, _) =
            ((0..columns).map(|_| Moments::new(&evaluator)).collect(), vec![0; columns]);
        set.for_each_block(|block| {
            whole_rows
                .iter_mut()
                .zip(&block)
                .filter(|(_, inputs)| inputs.len() == 1)
                .for_each(|(whole, inputs)| *whole += inputs[0].len());
            Ok(fan_out::try_map(moments.iter_mut().zip(block), |(moments, inputs)| moments.add(inputs))
                .map(drop)?)
        })?;
        // Short blocks leave most slots empty, so the rows bound a total better than the slots do. The average
        // over the slots stands in for each one's bound, which is all that `totals` relies on.
        let tighten = |sum: &Ciphertext| sum.clone().assume_bound(rows as f64 / sum.len() as f64);
        let sums = fan_out::try_map(moments, Moments::finish)?
            .iter()
            .flatten()
            .map(tighten)
            .collect::<Result<Vec<_>, _>>()?;
        reply.write_note(&StatisticsReply { rows, whole_rows })?;
        Ok(reply.write(&evaluator.totals(&sums)?)?)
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
        let slots = request.context().parameters().slots();
        request.finish()?;
        if !set.index.charter.allows_score {
            return Err(Error::Forbidden(format!(
                "the data set {name} gives only totals, since scores can reveal its rows; only a set created with --allow-score gives them"
            )));
        }
        if weights.len() != set.index.charter.columns {
            return Err(Error::Argument(format!(
                "there are {} weights; give one for each column",
                weights.len()
            )));
        }
        if set.index.parts.iter().map(|(_, rows)| rows.div_ceil(slots)).sum::<usize>() > MAX_SCORE_BLOCKS {
            return Err(Error::Argument(format!(
                "the data set {name} is past the limit for scoring, {MAX_SCORE_BLOCKS} blocks of {slots} rows; score the tables themselves"
            )));
        }
        let (evaluator, mut masks, mut results) = (set.evaluator()?, Vec::new(), Vec::new());
        set.for_each_block(|block| {
            let features: Vec<_> = block
                .into_iter()
                .zip(&weights)
                .filter_map(|(inputs, &weight)| Some((inputs, weight?)))
                .collect();
            let terms: Vec<_> = features.iter().map(|&(inputs, weight)| (&inputs[0], weight)).collect();
            let present: Vec<_> =
                features.iter().filter_map(|(inputs, _)| Some((inputs.get(1)?, 1.0))).collect();
            masks.push(present.len());
            for terms in [terms].into_iter().chain((!present.is_empty()).then_some(present)) {
                results.push(evaluator.compact(&evaluator.weighted_sum(&terms)?)?);
            }
            Ok(())
        })?;
        reply.write_note(&ScoreReply { masks })?;
        Ok(results.into_iter().try_for_each(|result| reply.write(&result))?)
    }
}
