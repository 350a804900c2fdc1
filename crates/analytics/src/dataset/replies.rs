//! Reading results about stored rows, whose uploads the client has not seen.
//!
//! A result's scale follows from the keys. Its bound and noise must lie between those of the fewest blocks under the
//! secret key, and those of the most blocks under the public key.

use std::io::Read;

use ckks_core::wire::{Reader, Rehearsal};
use ckks_core::{Ciphertext, Evaluator, SecretKey, Totals, Values};

use super::blocks::{self, Block};
use super::protocol::{MAX_COLUMNS, StatisticsReply};
use crate::jobs::Moments;
use crate::score::{MAX_LOGIT_ERROR, probability};
use crate::{Error, Result, Run};

/// A set's key lives long, so a logit is rounded as if its noise were at least this.
const LEAST_LOGIT_NOISE: f64 = 1e-7;

/// Reads a [`StatisticsReply`] and its totals.
pub(super) fn read_totals(reader: &mut Reader<impl Read>) -> Result<(StatisticsReply, Totals)> {
    let counts: StatisticsReply = reader.read_note()?;
    let StatisticsReply { rows, ref whole_rows } = counts;
    if rows == 0 || whole_rows.len() > MAX_COLUMNS || whole_rows.iter().any(|&whole| whole > rows) {
        return Err(reader.damaged("its counts are impossible").into());
    }
    reader.expect(|rehearsal, reply| {
        let unmasked = moments(rehearsal, rows)?;
        let column = |&whole: &usize| {
            let masks = (whole < rows).then(|| moments(rehearsal, rows - whole)).transpose()?;
            Ok(unmasked.iter().cloned().chain(masks.map(|mut masks| masks.swap_remove(0))).collect())
        };
        let sums = whole_rows.iter().map(column).collect::<ckks_core::Result<Vec<_>>>()?;
        reply.write(&blocks::totals(rehearsal.evaluator(), &sums, rows)?)
    })?;
    Ok((counts, reader.read()?))
}

/// The slot-wise sum and sum of squares of this many rows.
fn moments(rehearsal: &Rehearsal, rows: usize) -> ckks_core::Result<Vec<Ciphertext>> {
    let evaluator = rehearsal.evaluator();
    let slots = evaluator.context().parameters().slots();
    let blocks = rehearsal.between(rows.div_ceil(slots), rows);
    let mut moments = Moments::new(evaluator);
    moments.add(&[fresh(rehearsal, rehearsal.between(rows / blocks, slots))?])?;
    moments.finish()?.iter().map(|block| repeated(evaluator, block, blocks)).collect()
}

/// The sum of `count` blocks like this one, by doubling.
fn repeated(evaluator: &Evaluator, block: &Ciphertext, count: usize) -> ckks_core::Result<Ciphertext> {
    (0..count.ilog2()).rev().try_fold(block.clone(), |sum, bit| {
        let doubled = evaluator.add(&sum, &sum)?;
        if count >> bit & 1 == 1 { evaluator.add(&doubled, block) } else { Ok(doubled) }
    })
}

fn fresh(rehearsal: &Rehearsal, rows: usize) -> ckks_core::Result<Ciphertext> {
    rehearsal.encrypt(&Values::new(&vec![0.0; rows], 1.0))
}

/// Expects what `score` pushes for a block, whose columns have a mask where `gaps` says so.
pub(super) fn expect_scores(
    reader: &mut Reader<impl Read>,
    gaps: &[bool],
    score: impl Fn(&Rehearsal, Block<'_>, &mut Vec<Ciphertext>) -> ckks_core::Result<()>,
) -> ckks_core::Result<()> {
    let slots = reader.context().parameters().slots();
    reader.expect(|rehearsal, reply| {
        let inputs = vec![fresh(rehearsal, rehearsal.between(1, slots))?; 2];
        let mut results = Vec::new();
        score(rehearsal, gaps.iter().map(|&gaps| &inputs[..1 + usize::from(gaps)]).collect(), &mut results)?;
        reply.write_ciphertexts(&results)
    })
}

/// From a weighted sum to a logit.
#[derive(Clone, Copy)]
pub(super) struct Logit {
    pub unit: f64,
    pub intercept: f64,
}

/// Reads and decrypts one block's scores. If `masks` is given, a count follows, and a whole row reaches that number.
pub(super) fn read_scores(
    reader: &mut Reader<impl Read>,
    secret: &SecretKey,
    Logit { unit, intercept }: Logit,
    masks: Option<usize>,
    run: &mut Run,
) -> Result<Vec<Option<f64>>> {
    let sums: Ciphertext = reader.read()?;
    if unit * sums.error_bound() > MAX_LOGIT_ERROR {
        return Err(too_wide());
    }
    let decrypted = run.time("decrypt", || secret.decrypt_within(&sums, MAX_LOGIT_ERROR / unit))?;
    let noise = (unit * sums.noise()).max(LEAST_LOGIT_NOISE);
    let mut scores: Vec<_> =
        decrypted.into_iter().map(|sum| Some(probability(intercept + unit * sum, noise))).collect();
    if let Some(masks) = masks {
        let present = secret.decrypt(&reader.read()?)?;
        for (row, score) in scores.iter_mut().enumerate() {
            *score = score.filter(|_| present.get(row).is_some_and(|&count| count > masks as f64 - 0.5));
        }
    }
    Ok(scores)
}

pub(super) fn too_wide() -> Error {
    Error::Argument(
        "within the set's bounds, this model's logit has too wide a range to score to 1e-5; check its weights and units"
            .into(),
    )
}
