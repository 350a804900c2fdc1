//! From a column's count, sum and sum of squares to its mean and variance.

use ckks_core::Approximate;
use compute::query::Term;
use serde::Serialize;

use crate::cohort::{Totals, Variable};
use crate::scaling::Scaling;
use crate::{Error, Result};

/// A statistic is within this many times its noise, but for its rounding to decimals. Most of a total's noise is its
/// own rounding, which has no tail.
const MAX_DEVIATIONS: f64 = 6.5;
/// The relative error past which a stored column gets a warning.
const PRECISION: f64 = 1e-5;

/// One column's statistics, rounded to their precision. Means are within 1e-6 of a standard deviation,
/// and variances within 1e-6 of themselves; in a group or a stored set, within 1e-5.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// The column's name.
    pub name: String,
    /// How many cells are not missing.
    pub count: usize,
    /// `None` with no values.
    pub mean: Option<f64>,
    /// Divided by `count - 1`; `None` below two values.
    pub variance: Option<f64>,
    /// The square root of the variance.
    pub std: Option<f64>,
}

/// The totals of one column's scaled values, in all rows or in one group.
pub(super) struct Moments<'a> {
    totals: &'a Totals,
    column: &'a Variable,
    group: Option<&'a Variable>,
    pub scaling: Scaling,
    pub count: usize,
    /// Of the scaled values.
    pub mean: Approximate,
    /// Of the scaled values; `None` below two.
    pub variance: Option<Approximate>,
}

impl<'a> Moments<'a> {
    pub fn of(totals: &'a Totals, column: &'a Variable, group: Option<&'a Variable>) -> Self {
        let within = group.map(|group| group.at);
        let [sum, squares, count] = Term::moments(column.at, within);
        let (sum, count) = (totals.of(sum), totals.count(count));
        let mean = Approximate::new(sum.value / count as f64, sum.noise / count as f64);
        let variance = variance(count, sum, totals.of(squares));
        Self { totals, column, group, scaling: totals.scaling(column.at, within), count, mean, variance }
    }

    /// In the column's own units. Stored rows whose bounds blur the result add to `warnings`.
    pub fn describe(&self, warnings: &mut Vec<String>) -> Result<ColumnStatistics> {
        let &Self {
            totals, column: Variable { name, .. }, scaling: Scaling { centre, radius }, count, ..
        } = self;
        self.scaling.require_normal(name)?;
        let mut found = ColumnStatistics { name: name.clone(), count, mean: None, variance: None, std: None };
        let mut warn = |blurs: bool, cause: &str, statistic: &str, noise: f64| {
            let group = self.group.map(|group| format!(" in group {:?}", group.name)).unwrap_or_default();
            let resolution = MAX_DEVIATIONS * noise;
            warnings.extend((totals.is_stored && blurs).then(|| {
                format!(
                    "column {name:?}{group} {cause} that its {statistic} is known only to ±{resolution:.0e}"
                )
            }));
        };
        if let Some(scaled) = self.variance {
            let variance = Approximate::new(scaled.value * radius * radius, scaled.noise * radius * radius);
            let blurs = radius > 0.0 && MAX_DEVIATIONS * scaled.noise > PRECISION * scaled.value;
            warn(blurs, "varies so little within its bounds", "variance", variance.noise);
            let std = Approximate::new(
                scaled.value.sqrt() * radius,
                scaled.noise / (2.0 * scaled.value.sqrt()) * radius,
            );
            if scaled.value > 0.0 && !(variance.noise.is_normal() && variance.value.is_normal()) {
                return Err(Error::in_column(
                    name,
                    "has a variance past the range of a double; change its unit",
                ));
            }
            let round =
                |x: Approximate| if scaled.value > 0.0 { totals.round(x, x.value, x.value) } else { 0.0 };
            (found.variance, found.std) = (Some(round(variance)), Some(round(std)));
        }
        if count > 0 {
            let mean = Approximate::new(centre + radius * self.mean.value, radius * self.mean.noise);
            let (size, spread) = (mean.value.abs(), found.std.unwrap_or(0.0));
            let blurs = MAX_DEVIATIONS * mean.noise > PRECISION * size.max(1.0);
            warn(blurs, "has bounds so wide", "mean", mean.noise);
            found.mean = Some(totals.round(mean, size.max(spread).max(1.0), size.min(spread)));
        }
        Ok(found)
    }
}

/// The variance of two or more values. It is zero if noise could be all of it.
pub(super) fn variance(count: usize, sum: Approximate, squares: Approximate) -> Option<Approximate> {
    let n = count as f64;
    let deviations = squares.value - sum.value * sum.value / n;
    let noise = squares.noise.hypot(2.0 * sum.value / n * sum.noise);
    let deviations = if deviations > 4.0 * noise { deviations } else { 0.0 };
    (count >= 2).then(|| Approximate::new(deviations / (n - 1.0), noise / (n - 1.0)))
}
