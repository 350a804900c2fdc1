//! Bringing a column into [-1, 1], by a bound too coarse to be a statistic.

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Result};

/// The least double above zero.
const LEAST: f64 = f64::from_bits(1);

/// The map `x -> (x - centre) / radius`. It stays on the trusted side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scaling {
    /// The middle of the range, rounded to an eighth of its half-width or so.
    pub centre: f64,
    /// A power of two, or zero for a constant column, whose mean is then free of noise.
    pub radius: f64,
}

impl Scaling {
    /// The scaled values span at least 8/9, which bounds their variance from below.
    pub fn of(column: Column<'_>) -> Result<Self> {
        let (low, high) = range(column.values);
        if low >= high {
            return Ok(Self { centre: if low.is_finite() { low } else { 0.0 }, radius: 0.0 });
        }
        let grid = (power_of_two_from(high / 2.0 - low / 2.0) / 8.0).max(LEAST);
        let centre = ((low / 2.0 + high / 2.0) / grid).round() * grid;
        let radius = power_of_two_from((high - centre).max(centre - low));
        match centre.is_finite() && radius.is_finite() {
            true => Ok(Self { centre, radius }),
            false => Err(Error::in_column(
                column.name,
                format!("runs from {low:e} to {high:e}; use a larger unit"),
            )),
        }
    }

    /// A power of one scaled value, or zero for a missing one.
    pub fn power(self, x: f64, power: u8) -> f64 {
        let scaled = (x - self.centre) / self.radius.max(LEAST);
        match power {
            _ if x.is_nan() => 0.0,
            1 => scaled,
            _ => scaled.powi(power.into()),
        }
    }

    /// That power of each value.
    pub fn powers(self, values: &[f64], power: u8) -> Vec<f64> {
        // With a power that is known, the loop has no branch.
        match power {
            1 => values.iter().map(|&x| self.power(x, 1)).collect(),
            _ => values.iter().map(|&x| self.power(x, power)).collect(),
        }
    }

    /// Refuses a column whose statistics would be lost among the subnormal doubles, which have too few digits.
    pub fn require_normal(self, column: &str) -> Result<()> {
        // A mean's noise is some 1e-9 of the radius over up to 1e9 rows, and must be a normal double itself.
        if self.radius == 0.0 || self.radius > 1e-280 {
            return Ok(());
        }
        Err(Error::in_column(column, "varies by too little for the range of a double; use a smaller unit"))
    }
}

/// The least and the greatest value that is not missing; with none, they are infinite and crossed.
pub(crate) fn range(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| {
        (if x < low { x } else { low }, if x > high { x } else { high })
    })
}

/// The least power of two that is not below `magnitude`.
fn power_of_two_from(magnitude: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    let bits = magnitude.max(LEAST).to_bits();
    // A subnormal double is its bits times the least one.
    f64::from_bits(if bits <= FRACTION { bits.next_power_of_two() } else { (bits + FRACTION) & !FRACTION })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_fills_most_of_the_unit_interval() {
        let usual = [
            (143.5, 2501.0),
            (1e9, 1e9 + 2.0),
            (-3e-200, 1e-201),
            (1.0, 1.0 + f64::EPSILON),
            (-1e307, 5e307),
        ];
        let tiny = [(1e-316, 3e-316), (-1e-308, 3e-308), (1e-300, 1e-300f64.next_up())];
        let least = (-9..9).flat_map(|low| (low + 1..40).map(move |high| (low, high)));
        let least = least.map(|(low, high)| (f64::from(low) * LEAST, f64::from(high) * LEAST));
        for (low, high) in usual.into_iter().chain(tiny).chain(least) {
            let values = [high, f64::NAN, low];
            let scaled = Scaling::of(Column::new("x", &values)).unwrap().powers(&values, 1);
            assert!(
                scaled[0] <= 1.0 && scaled[2] >= -1.0 && scaled[0] - scaled[2] >= 8.0 / 9.0,
                "{scaled:?}"
            );
            assert_eq!(scaled[1], 0.0);
        }
        assert!(Scaling::of(Column::new("x", &[f64::MIN, f64::MAX])).is_err());
    }
}
