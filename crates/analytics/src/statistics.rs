//! Counts, means and variances: the trusted side.

use std::io::Read;

use caching::portable_planner;
use ckks_core::wire::Reader;
use ckks_core::{Approximate, Ciphertext, Evaluator, KeySet, Outcome, Parameters, SecretKey, Totals};
use serde::Serialize;

use crate::jobs::{self, GROUP, Moments, STATISTICS_ROUTE, StatisticsRequest};
use crate::scaling::{Scaled, Scaling};
use crate::session::{blocks, send_block};
use crate::{Column, Error, Result, Run, Session};

/// The noise that a total may have. The hardest column is constant but for one outlier: its squared
/// deviations sum to about 0.4 however long it is, and rounding the total can add 13 times the noise.
const TOTAL_NOISE: f64 = 2.2e-9;
/// Rounding to decimals keeps one more digit where it would move a statistic by more than this share of it.
const MAX_ROUNDING: f64 = 7e-7;
/// A statistic is within this many times its noise, or within [`MAX_ROUNDING`] and half of that. Most of a
/// total's noise is its rounding, which has no tail.
pub(crate) const MAX_DEVIATIONS: f64 = 6.5;

/// The statistics of some columns.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many rows there are, missing cells included.
    pub rows: usize,
    /// In the order asked for.
    pub columns: Vec<ColumnStatistics>,
    /// Each column of a stored set whose bounds blur its mean or its variance. Show these to the user.
    pub warnings: Vec<String>,
    /// How the job ran.
    pub run: Run,
}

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

impl Session {
    /// Has the server compute the statistics of `columns`, which must be equally long.
    pub fn statistics(&self, columns: &[Column<'_>]) -> Result<Statistics> {
        let rows = common_rows(columns)?;
        let columns = fan_out::try_map(columns, |&column| {
            Scaling::of(column).map(|scaling| Scaled { column, scaling, masked: column.has_gaps() })
        })?;

        let (secret, keys, mut run) =
            self.keys(parameters(self, rows)?, &KeySet::new().products().totals())?;
        let (slots, encryptor) =
            (secret.context().parameters().slots(), self.encryptor(&secret, rows, columns.len())?);
        let request = StatisticsRequest {
            blocks: rows.div_ceil(slots),
            gaps: columns.iter().map(|c| c.masked).collect(),
        };
        let columns = self.client.compute::<_, Error, _>(
            (STATISTICS_ROUTE, jobs::statistics),
            (secret.context(), secret.id()),
            &mut run,
            |writer, run| {
                writer.write_note(&request)?;
                writer.write(&keys)?;
                let (mut done, steps) = (0, columns.len().div_ceil(GROUP) * request.blocks);
                for group in columns.chunks(GROUP) {
                    for block in blocks(rows, slots) {
                        send_block(writer, &*encryptor, run, group, block)?;
                        done += 1;
                        (self.progress)(done, steps);
                    }
                }
                Ok(())
            },
            |reader, run| {
                let groups = columns.chunks(GROUP).map(|group| receive_group(reader, &secret, run, group));
                Ok(groups.collect::<Result<Vec<_>>>()?.concat())
            },
        )?;
        Ok(Statistics { rows, columns, warnings: Vec::new(), run })
    }
}

/// The length of every column.
pub(crate) fn common_rows(columns: &[Column<'_>]) -> Result<usize> {
    let rows = columns.first().map_or(0, |column| column.values.len());
    if rows == 0 || columns.iter().any(|column| column.values.len() != rows) {
        return Err(Error::Argument("statistics need columns of equal length, with at least one row".into()));
    }
    Ok(rows)
}

/// Plans one column's totals, which are as large and as noisy as those of any product of two.
pub(crate) fn parameters(session: &Session, rows: usize) -> Result<Parameters> {
    let plan = portable_planner(8192).plan(TOTAL_NOISE, |run| {
        let slots = run.context().parameters().slots();
        let (block, mut moments) = ([session.rehearse(run, slots)?], Moments::new(run.evaluator()));
        (0..rows.div_ceil(slots)).try_for_each(|_| moments.add(&block))?;
        totals_outcome(run.evaluator(), moments.finish()?.into_iter().map(Ok))
    })?;
    Ok(plan.parameters)
}

/// The outcome of totalling a column's sum and its sum of squares, judged by its typical error.
pub(crate) fn totals_outcome(
    evaluator: &Evaluator,
    sums: impl Iterator<Item = ckks_core::Result<Ciphertext>>,
) -> ckks_core::Result<Outcome> {
    let sums = sums.collect::<ckks_core::Result<Vec<_>>>()?;
    let mut outcome = Outcome::from(sums[1].clone()).totalled(&evaluator.totals(&sums)?);
    // The rows' errors are independent, so their worst case is far too wide a measure.
    outcome.error = outcome.noise;
    Ok(outcome)
}

fn receive_group(
    reader: &mut Reader<impl Read>,
    secret: &SecretKey,
    run: &mut Run,
    group: &[Scaled<'_>],
) -> Result<Vec<ColumnStatistics>> {
    let totals: Totals = reader.read()?;
    let mut totals = run.time("decrypt", || secret.decrypt_totals(&totals))?.into_iter();
    let mut next = || totals.next().ok_or_else(|| reader.damaged("totals are missing"));
    let summarise = |scaled: &Scaled<'_>| {
        let (sum, squares) = (next()?, next()?);
        let count = if scaled.masked { next()?.value.round() as usize } else { scaled.column.values.len() };
        ColumnStatistics::from_sums(scaled.column.name, scaled.scaling, count, sum, squares)
    };
    group.iter().map(summarise).collect()
}

/// From the sum and the sum of squares of two or more scaled values.
pub(crate) fn scaled_variance(count: usize, sum: Approximate, squares: Approximate) -> Approximate {
    let n = count as f64;
    let (value, noise) =
        (squares.value - sum.value * sum.value / n, squares.noise.hypot(2.0 * sum.value / n * sum.noise));
    Approximate::new(value / (n - 1.0), noise / (n - 1.0))
}

/// The digits of `x` that noise has not reached, and one more if a statistic of this `size` needs it.
fn decimal(x: Approximate, size: f64) -> f64 {
    match x.rounded() {
        rounded if (rounded - x.value).abs() <= MAX_ROUNDING * size => rounded,
        _ => Approximate::new(x.value, x.noise / 10.0).rounded(),
    }
}

impl ColumnStatistics {
    /// From the sum and the sum of squares of the scaled values.
    pub(crate) fn from_sums(
        name: &str,
        scaling: Scaling,
        count: usize,
        sum: Approximate,
        squares: Approximate,
    ) -> Result<Self> {
        scaling.require_normal(name)?;
        let (n, Scaling { centre, radius }) = (count as f64, scaling);
        let mean = Approximate::new(centre + radius * (sum.value / n), radius * (sum.noise / n));
        let spread = if count < 2 { 0.0 } else { scaled_variance(count, sum, squares).value.max(0.0).sqrt() };
        let mean = (count > 0).then(|| decimal(mean, mean.value.abs().max(spread * radius).max(1.0)));
        let mut statistics = Self { name: name.to_owned(), count, mean, variance: None, std: None };
        if count < 2 {
            return Ok(statistics);
        }
        let Approximate { value: scaled, noise, .. } = scaled_variance(count, sum, squares);
        let (variance, std) = if scaled <= 4.0 * noise {
            (0.0, 0.0)
        } else {
            let variance = Approximate::new(scaled * radius * radius, noise * radius * radius);
            if !variance.noise.is_normal() || !variance.value.is_normal() {
                return Err(Error::in_column(
                    name,
                    "has a variance past the range of a double; change its unit",
                ));
            }
            let std = Approximate::new(scaled.sqrt() * radius, noise / (2.0 * scaled.sqrt()) * radius);
            (decimal(variance, variance.value), decimal(std, std.value))
        };
        (statistics.variance, statistics.std) = (Some(variance), Some(std));
        Ok(statistics)
    }
}
