//! Values as the integers of compact ciphertexts, and back.

use crate::capacity::Kind;
use crate::header::Header;

/// Each value times the samples and the scale. Weighting first keeps the rounding from growing with the samples.
pub(crate) fn weighted(values: &[f64], kind: Kind, header: &Header) -> Vec<i128> {
    let samples = header.samples;
    if kind == Kind::Integer {
        return values.iter().map(|&value| i128::from(value as i64) * i128::from(samples)).collect();
    }
    let (factor, largest) = (samples as f64 * kind.scale(), largest_total(kind, header));
    // The wide conversion is a slow call, which few capacities need.
    let is_narrow = largest <= i64::MAX.into();
    let weigh = |value: &f64| {
        let nudged = value * factor + 0.5_f64.copysign(*value);
        let nearest = if is_narrow { i128::from(nudged as i64) } else { nudged as i128 };
        // A product of doubles can round up past the range.
        nearest.clamp(-largest, largest)
    };
    values.iter().map(weigh).collect()
}

/// The means that `totals` stand for. Those of integers go to the nearest, and halves to even.
pub(crate) fn means(totals: &[i128], kind: Kind, header: &Header) -> ckks_core::Result<Vec<f64>> {
    let largest = largest_total(kind, header);
    if totals.iter().any(|total| total.abs() > largest) {
        let reason = "decrypts outside its key's range, so it was altered; add the updates up again";
        return Err(ckks_core::Error::Argument(reason.into()));
    }
    let mean = |&total: &i128| match kind {
        Kind::Float => total as f64 / (header.samples as f64 * kind.scale()),
        Kind::Integer => nearest_quotient(total, header.samples.into()) as f64,
    };
    Ok(totals.iter().map(mean).collect())
}

fn largest_total(kind: Kind, header: &Header) -> i128 {
    header.capacity.largest_total(kind, header.samples) as i128
}

fn nearest_quotient(dividend: i128, divisor: i128) -> i128 {
    let (floor, rest) = (dividend.div_euclid(divisor), dividend.rem_euclid(divisor));
    floor + i128::from(2 * rest + (floor & 1) > divisor)
}
