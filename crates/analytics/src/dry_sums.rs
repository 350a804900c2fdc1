//! Long sums in a dry run, for planning parameters and for checking replies.

use ckks_core::{Ciphertext, Evaluator, Outcome, Result};

/// The outcome of totalling the values and the squares of this many `blocks`, judged by its typical error.
pub(crate) fn moments_outcome(evaluator: &Evaluator, block: &Ciphertext, blocks: usize) -> Result<Outcome> {
    let sums = [repeated(evaluator, block, false, blocks)?, repeated(evaluator, block, true, blocks)?];
    let mut outcome = Outcome::from(sums[1].clone()).totalled(&evaluator.totals(&sums)?);
    // The rows' errors are independent, so their worst case is far too wide a measure.
    outcome.error = outcome.noise;
    Ok(outcome)
}

/// The sum of `count` blocks like this one, or of their squares. Doubling reaches a billion rows in a
/// few steps.
pub(crate) fn repeated(
    evaluator: &Evaluator,
    block: &Ciphertext,
    squared: bool,
    count: usize,
) -> Result<Ciphertext> {
    let mut one = evaluator.accumulator();
    if squared { one.add_product(block, block) } else { one.add(block) }?;
    let one = one.finish()?;
    (0..count.ilog2()).rev().try_fold(one.clone(), |sum, bit| {
        let doubled = evaluator.add(&sum, &sum)?;
        if count >> bit & 1 == 1 { evaluator.add(&doubled, &one) } else { Ok(doubled) }
    })
}
