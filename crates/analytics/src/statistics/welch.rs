//! Welch's t-test, from decrypted totals.

use ckks_core::Approximate;
use serde::Serialize;
use statrs::function::beta::checked_beta_reg;

use super::moments::Moments;
use crate::cohort::Variable;

/// Whether a column's mean differs between two groups. The numbers are `None` if a group has under two
/// values, or if both are constant.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Welch {
    /// The column's name.
    pub name: String,
    /// Positive if the first group's mean is the greater.
    pub t: Option<f64>,
    /// The degrees of freedom, by Welch and Satterthwaite.
    pub df: Option<f64>,
    /// Two-sided.
    pub p: Option<f64>,
}

/// One group. Its mean is `centre + offset`, kept apart so that close means lose no digits.
struct Sample {
    count: f64,
    centre: f64,
    offset: Approximate,
    standard_error: f64,
}

impl Sample {
    fn of(Moments { scaling, count, mean, variance, .. }: Moments<'_>) -> Option<Self> {
        let count = count as f64;
        let offset = Approximate::new(scaling.radius * mean.value, scaling.radius * mean.noise);
        let standard_error = scaling.radius * (variance?.value / count).sqrt();
        Some(Self { count, centre: scaling.centre, offset, standard_error })
    }
}

impl Welch {
    pub(super) fn of(Variable { name, .. }: &Variable, [first, second]: [Moments<'_>; 2]) -> Self {
        let test = Sample::of(first).zip(Sample::of(second)).and_then(|(a, b)| {
            let error = a.standard_error.hypot(b.standard_error);
            let t = ((a.centre - b.centre) + (a.offset.value - b.offset.value)) / error;
            let share = |sample: &Sample| (sample.standard_error / error).powi(4) / (sample.count - 1.0);
            let (df, noise) = ((share(&a) + share(&b)).recip(), a.offset.noise.hypot(b.offset.noise) / error);
            let p = f_tail(t * t, 1.0, df).filter(|_| t.is_finite())?;
            Some((rounded(t, noise), rounded(df, 0.0), rounded(p, 0.0)))
        });
        Self { name: name.to_owned(), t: test.map(|x| x.0), df: test.map(|x| x.1), p: test.map(|x| x.2) }
    }
}

/// To seven digits or so, which is what the variances have, or fewer if `noise` reaches them.
fn rounded(value: f64, noise: f64) -> f64 {
    Approximate::new(value, noise.max(3e-8 * value.abs())).rounded()
}

/// The chance that Fisher's F is past `statistic`. With 1 as the `first` degrees of freedom, it is the two tails of Student's t at the root.
pub fn f_tail(statistic: f64, first: f64, second: f64) -> Option<f64> {
    let spread = first * statistic;
    // For a small statistic, the second form's argument rounds to 1.
    match statistic < 1.0 {
        true => checked_beta_reg(first / 2.0, second / 2.0, spread / (second + spread))
            .ok()
            .map(|within| 1.0 - within),
        false => checked_beta_reg(second / 2.0, first / 2.0, second / (second + spread)).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_scipy() {
        for (t, df, p) in [
            (0.0, 5.0, 1.0),
            (0.0001, 10000000.0, 0.9999202115460474),
            (2.0, 1.0, 0.2951672353008665),
            (-0.3, 2.5, 0.7873423714951973),
            (1.7, 1000000.0, 0.08913123649034883),
            (1.75, 1000000.0, 0.08011862041654791),
            (25.0, 300.5, 2.21458391497036e-75),
            (1e+200, 4.0, 0.0),
        ] {
            let found = f_tail(t * t, 1.0, df).unwrap();
            assert!((found - p).abs() <= 1e-7 * p, "{t} {df}: {found}");
        }
    }
}
