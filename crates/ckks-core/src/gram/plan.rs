//! The scale at which totals are exact, or are flooded at no cost in digits.
//!
//! A total's noise is linear in that of fresh encryptions, but for a far smaller square. So its variance is known
//! for the worst values, and nothing about it is taken from the server.

use super::{Gram, Total};
use crate::integers::linear_parameters;
use crate::noise::{NOISE_VARIANCE, TOTAL_STATISTICAL_BITS, TOTAL_TAIL, flood_factor};
use crate::{Parameters, Result};

/// Subgaussian noise passes this many deviations with probability under 2^-64.
const EXACT_TAIL: f64 = 9.6;
/// A scale has this many significant bits, so that it multiplies a short value exactly.
const SCALE_DIGITS: f64 = 8.0;

/// Parameters and a scale for some totals of values from -1 to 1.
#[derive(Clone, Debug)]
pub struct GramPlan {
    /// The parameters.
    pub parameters: Parameters,
    /// How many rows each input has.
    pub rows: usize,
    pub(super) scale: f64,
    /// The deviation of the flood, or zero.
    pub(super) flood: f64,
    /// Totals are rounded to multiples of this power of two.
    pub(super) step: f64,
}

impl GramPlan {
    /// For any values. `totals` are all that will be asked of them, under one key or several. Each is flooded, and then
    /// rounded to a multiple of `step`, a power of two. So one that is such a multiple comes back as it is, but for 2^-32.
    ///
    /// # Errors
    /// If no ring has room for that.
    pub fn flooded(rows: usize, totals: &[Total], step: f64) -> Result<Self> {
        let flood = step / (2.0 * TOTAL_TAIL);
        Self::new(rows, totals, flood, step, |ring| {
            let length = totals.iter().map(|&total| variance(total, rows, ring)).sum::<f64>().sqrt();
            let least = flood_factor(TOTAL_STATISTICAL_BITS, 1.0) * length.max(1.0) / flood;
            let last_digit = (least.log2().ceil() - SCALE_DIGITS).exp2();
            (least / last_digit).ceil() * last_digit
        })
    }

    /// For values that are -1, 0 or 1. Each total is exact, but for a chance of 2^-64.
    ///
    /// # Errors
    /// If no ring has room for that.
    pub fn exact(rows: usize, totals: &[Total]) -> Result<Self> {
        Self::new(rows, totals, 0.0, 1.0, |ring| {
            let worst = totals.iter().map(|&total| variance(total, rows, ring)).fold(0.0, f64::max);
            // The square of the noise adds at most its mean, which the scale's square makes smaller than this.
            let square = (2.0 * NOISE_VARIANCE * rows.next_multiple_of(ring) as f64).sqrt();
            (2.0 * (EXACT_TAIL * worst.sqrt() + square)).ceil()
        })
    }

    fn new(
        rows: usize,
        totals: &[Total],
        flood: f64,
        step: f64,
        scale: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let largest = totals.iter().map(|&total| bound(total, rows)).fold(0.0, f64::max) + step;
        let bits = |ring| Ok((2.0 * largest).log2() + 2.0 * scale(ring).log2());
        let parameters = linear_parameters(Gram::MAX_TOTALS, bits)?;
        Ok(Self { scale: scale(parameters.ring()), parameters, rows, flood, step })
    }

    /// How many blocks the rows fill.
    pub fn blocks(&self) -> usize {
        self.rows.div_ceil(self.parameters.ring())
    }
}

/// The largest magnitude of a total.
pub(super) fn bound(total: Total, rows: usize) -> f64 {
    rows as f64 * if matches!(total, Total::Distance(..)) { 4.0 } else { 1.0 }
}

/// The largest variance of a total's noise, times the scale's square.
pub(super) fn variance(total: Total, rows: usize, ring: usize) -> f64 {
    let weights = match total {
        // The padding has noise too.
        Total::Sum(_) => rows.next_multiple_of(ring) as f64,
        Total::Product(i, j) => rows as f64 * if i == j { 4.0 } else { 2.0 },
        Total::Distance(..) => rows as f64 * 32.0,
    };
    NOISE_VARIANCE * weights
}
