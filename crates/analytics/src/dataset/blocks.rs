//! A part's blocks of rows: how they are written, read, added up and scored.

use std::io::{Read, Write};

use caching::Encryptor;
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Evaluator, Result, Totals};

use super::protocol::Part;
use super::schema::Field;
use crate::jobs::Moments;
use crate::scaling::Scaled;
use crate::session::{blocks, send_block};
use crate::{Column, Run};

/// For each column its values, and its mask if it has one.
pub(crate) type Block<'a> = Vec<&'a [Ciphertext]>;

impl Part {
    pub(super) fn of(dataset: &str, id: String, columns: &[Column<'_>]) -> Self {
        let gaps = columns.iter().map(|column| column.has_gaps()).collect();
        Self { dataset: dataset.to_owned(), id, rows: columns[0].values.len(), gaps }
    }

    /// Writes this note and its blocks. `progress` gets the rows that are done.
    pub(super) fn write(
        &self,
        writer: &mut Writer<impl Write>,
        (encryptor, slots): (&dyn Encryptor, usize),
        (fields, columns): (&[Field], &[Column<'_>]),
        run: &mut Run,
        progress: impl Fn(usize),
    ) -> crate::Result<()> {
        let scaled =
            |at: usize| Scaled { column: columns[at], scaling: fields[at].scaling, masked: self.gaps[at] };
        let columns: Vec<_> = (0..columns.len()).map(scaled).collect();
        writer.write_note(self)?;
        for block in blocks(self.rows, slots) {
            send_block(writer, encryptor, run, &columns, block.clone())?;
            progress(block.end);
        }
        Ok(())
    }

    /// Gives `visit` each block that follows this note, and checks that the stream ends with them.
    pub(crate) fn for_each_block(
        &self,
        mut reader: Reader<impl Read>,
        unreadable: impl Fn(ckks_core::Error) -> crate::Error,
        mut visit: impl FnMut(Block<'_>) -> Result<()>,
    ) -> crate::Result<()> {
        for _ in 0..self.rows.div_ceil(reader.context().parameters().slots()) {
            let block = reader.read_ciphertexts(self.ciphertexts_a_block()).map_err(&unreadable)?;
            let mut rest = &block[..];
            visit(self.gaps.iter().flat_map(|&gaps| rest.split_off(..1 + usize::from(gaps))).collect())?;
        }
        reader.finish().map_err(unreadable)
    }
}

/// Every column's running sums.
pub(crate) struct Running {
    moments: Vec<Moments>,
    /// For each column, the rows of the blocks in which it had no mask.
    pub whole_rows: Vec<usize>,
}

impl Running {
    pub fn new(evaluator: &Evaluator, columns: usize) -> Self {
        Self {
            moments: (0..columns).map(|_| Moments::new(evaluator)).collect(),
            whole_rows: vec![0; columns],
        }
    }

    pub fn add(&mut self, block: Block<'_>) -> Result<()> {
        for (whole, inputs) in self.whole_rows.iter_mut().zip(&block).filter(|(_, inputs)| inputs.len() == 1)
        {
            *whole += inputs[0].len();
        }
        fan_out::try_map(self.moments.iter_mut().zip(block), |(moments, inputs)| moments.add(inputs))
            .map(drop)
    }

    /// For each column, slot by slot: its sum, its sum of squares and, if it had masks, their sum.
    pub fn finish(self) -> Result<Vec<Vec<Ciphertext>>> {
        fan_out::try_map(self.moments, Moments::finish)
    }
}

/// The totals of the slot-wise `sums` of this many rows.
pub(crate) fn totals(evaluator: &Evaluator, sums: &[Vec<Ciphertext>], rows: usize) -> Result<Totals> {
    // Short blocks leave most slots empty, so the rows bound a total better than the slots do. The average
    // over the slots stands in for each one's bound, which is all that `totals` relies on.
    let tighten = |sum: &Ciphertext| sum.clone().assume_bound(rows as f64 / sum.len() as f64);
    evaluator.totals(&sums.iter().flatten().map(tighten).collect::<Result<Vec<_>>>()?)
}

/// Pushes the block's weighted sums, and then the sum of its features' masks if it has any. Gives their number.
pub(crate) fn score(
    evaluator: &Evaluator,
    block: Block<'_>,
    weights: &[Option<f64>],
    results: &mut Vec<Ciphertext>,
) -> Result<usize> {
    let features: Vec<_> =
        block.into_iter().zip(weights).filter_map(|(inputs, &weight)| Some((inputs, weight?))).collect();
    let terms: Vec<_> = features.iter().map(|&(inputs, weight)| (&inputs[0], weight)).collect();
    let present: Vec<_> = features.iter().filter_map(|(inputs, _)| Some((inputs.get(1)?, 1.0))).collect();
    let masks = present.len();
    for terms in [terms].into_iter().chain((masks > 0).then_some(present)) {
        results.push(evaluator.compact(&evaluator.weighted_sum(&terms)?)?);
    }
    Ok(masks)
}

/// As [`score`], with each column's encrypted weight, and an encrypted 1 if it is a feature. Gives the masked columns.
pub(crate) fn score_encrypted(
    evaluator: &Evaluator,
    block: Block<'_>,
    weights: &[[Ciphertext; 2]],
    results: &mut Vec<Ciphertext>,
) -> Result<Vec<usize>> {
    let (mut sums, mut present) = (evaluator.accumulator(), evaluator.accumulator());
    let mut masked = Vec::new();
    for (column, (inputs, [weight, is_feature])) in block.into_iter().zip(weights).enumerate() {
        sums.add_product(&inputs[0], weight)?;
        if let Some(mask) = inputs.get(1) {
            present.add_product(mask, is_feature)?;
            masked.push(column);
        }
    }
    for sum in [sums].into_iter().chain((!masked.is_empty()).then_some(present)) {
        results.push(evaluator.compact(&sum.finish()?)?);
    }
    Ok(masked)
}
