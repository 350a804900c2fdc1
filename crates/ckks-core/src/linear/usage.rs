//! Real maps that are quicker for what their caller knows of their use.

use std::collections::BTreeSet;

use super::steps::{Balance, FEW_KEYS};
use super::{Diagonals, Entries, LinearMap, Steps};
use crate::Complex64;

/// Pairing takes a rotation, so it must save at least this many diagonals.
const LEAST_SAVING: usize = 8;
/// At the last level, keys are small.
const TRIMMED_KEYS: Balance = (4, 32);

/// How a map is used.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// One that is not reused takes far less memory.
    pub is_reused: bool,
    /// Whether it takes real values at the last level, and only the real parts of its result are bootstrapped.
    pub precedes_bootstrap: bool,
}

/// The map of these real entries. The shorter their period, the quicker it is to encode.
pub fn repeating_map(entries: Entries, usage: Usage) -> LinearMap {
    let slots = entries.slots;
    let (mut diagonals, rows) = entries.finish();
    let (paired, steps) = plan(&diagonals.keys().copied().collect(), slots, usage.precedes_bootstrap);
    if let Some(step) = paired {
        pair(&mut diagonals, step);
    }
    LinearMap { paired, is_reused: usage.is_reused, ..LinearMap::assemble(slots, rows, diagonals, steps) }
}

/// The rotations that a map makes, if these are the offsets of its diagonals.
pub fn map_rotations(offsets: &BTreeSet<usize>, slots: usize, precedes_bootstrap: bool) -> Vec<i64> {
    let (paired, steps) = plan(offsets, slots, precedes_bootstrap);
    steps.rotations().chain(paired.map(|step| step as i64)).collect()
}

/// The power of two that pairs the most offsets, if any is worth it, and the steps for those that are left.
fn plan(offsets: &BTreeSet<usize>, slots: usize, precedes_bootstrap: bool) -> (Option<usize>, Steps) {
    if !precedes_bootstrap {
        return (None, Steps::new(offsets, slots, FEW_KEYS));
    }
    let left = |step: usize| (step, BTreeSet::from_iter(offsets.iter().map(|offset| offset & !step)));
    let best = (0..slots.ilog2()).rev().map(|power| left(1 << power)).min_by_key(|(_, left)| left.len());
    match best.filter(|(_, left)| left.len() + LEAST_SAVING <= offsets.len()) {
        Some((step, left)) => (Some(step), Steps::new(&left, slots, TRIMMED_KEYS)),
        None => (None, Steps::new(offsets, slots, TRIMMED_KEYS)),
    }
}

/// Makes each diagonal that is `step` past another its imaginary part. The real part of `(u - i v)(x + i y)` is `u x + v y`.
fn pair(diagonals: &mut Diagonals, step: usize) {
    for (offset, upper) in Vec::from_iter(diagonals.extract_if(.., |offset, _| offset & step != 0)) {
        let lower = diagonals.entry(offset - step).or_insert_with(|| vec![Complex64::ZERO; upper.len()]);
        for ((lower, upper), column) in lower.iter_mut().zip(&upper).zip(offset - step..) {
            // The input's imaginary parts have the other sign in odd slots.
            lower.im = if column % 2 == 0 { -upper.re } else { upper.re };
        }
    }
}
