//! Tests, and the tails of their distributions.

pub(super) use analytics::internal::f_tail;
use statrs::function::gamma::checked_gamma_ur;

use super::moments::Moments;

/// The normal quantile of a 95% interval.
pub(super) const Z_95: f64 = 1.959_963_984_540_054;

/// The chance that a chi-square variable is past `statistic`.
pub(super) fn chi2_tail(statistic: f64, df: usize) -> Option<f64> {
    if statistic <= 0.0 { Some(1.0) } else { checked_gamma_ur(df as f64 / 2.0, statistic / 2.0).ok() }
}

/// Welch's ANOVA of the groups that have values, which for two is his t-test.
pub(super) fn welch(groups: &[&Moments]) -> Option<f64> {
    let groups = Vec::from_iter(groups.iter().filter(|group| group.count > 0));
    let squared_error = |group: &&&Moments| Some(group.std()?.powi(2) / group.count as f64);
    let errors: Vec<f64> = groups.iter().map(squared_error).collect::<Option<_>>()?;
    let df = |at: usize| groups[at].count as f64 - 1.0;
    if let [first, second] = errors[..] {
        // This form also holds if one group is constant.
        let error = Some(first + second).filter(|&error| error > 0.0)?;
        let df = ((first / error).powi(2) / df(0) + (second / error).powi(2) / df(1)).recip();
        return f_tail(groups[0].mean_over(groups[1]).powi(2) / error, 1.0, df);
    }
    if groups.len() < 2 || errors.contains(&0.0) {
        return None;
    }
    let k = groups.len() as f64;
    let precision: f64 = errors.iter().map(|error| error.recip()).sum();
    let mean = |at: usize| groups[at].mean_over(groups[0]);
    let sum = |term: &dyn Fn(usize) -> f64| (0..groups.len()).map(term).sum::<f64>();
    let centre = sum(&|at| mean(at) / errors[at]) / precision;
    let between = sum(&|at| (mean(at) - centre).powi(2) / errors[at]) / (k - 1.0);
    let lambda = sum(&|at| (1.0 - errors[at].recip() / precision).powi(2) / df(at)) / (k * k - 1.0);
    f_tail(between / (1.0 + 2.0 * (k - 2.0) * lambda), k - 1.0, (3.0 * lambda).recip())
}

/// Pearson's test of independence, with no continuity correction.
pub(super) struct Pearson {
    pub chi2: f64,
    pub df: usize,
    pub p: f64,
    /// Whether an expected count is below 5.
    pub is_rough: bool,
}

pub(super) const ROUGH: &str = "an expected count is below 5, so Pearson's p is only approximate";

/// Rows and columns without any count are left out.
pub(super) fn pearson(table: &[Vec<u64>]) -> Option<Pearson> {
    let totals =
        |sums: &mut dyn Iterator<Item = u64>| Vec::from_iter(sums.enumerate().filter(|&(_, sum)| sum > 0));
    let rows = totals(&mut table.iter().map(|row| row.iter().sum()));
    let columns =
        totals(&mut (0..table.first()?.len()).map(|column| table.iter().map(|row| row[column]).sum()));
    let df = Some(rows.len().checked_sub(1)? * columns.len().checked_sub(1)?).filter(|&df| df > 0)?;
    let total = rows.iter().map(|&(_, sum)| sum as f64).sum::<f64>();
    let mut chi2 = 0.0;
    let mut is_rough = false;
    for (&(row, across), &(column, down)) in
        rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)))
    {
        let expected = across as f64 * down as f64 / total;
        chi2 += (table[row][column] as f64 - expected).powi(2) / expected;
        is_rough |= expected < 5.0;
    }
    Some(Pearson { chi2, df, p: chi2_tail(chi2, df)?, is_rough })
}
