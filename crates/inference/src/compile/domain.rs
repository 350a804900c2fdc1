//! The range of inputs that a model is compiled for.

use super::Options;
use crate::Result;
use crate::affine::{Interval, hull};
use crate::inputs::{Inputs, Kind, Pixels};

/// A list of up to this many values is taken for a patient's features. Anything else is a picture or a signal, whose
/// values share one range.
const MAX_FEATURES: usize = 512;

pub fn are_features(shape: &[usize]) -> bool {
    shape.iter().filter(|&&len| len > 1).count() <= 1 && shape.iter().product::<usize>() <= MAX_FEATURES
}

/// The range of each value, or of all: that of `rows`, with more on either side. A linear model can afford much more.
pub fn ranges(shape: &[usize], rows: &[&[f64]], is_linear: bool) -> Vec<Interval> {
    let widen = |[low, high]: Interval| {
        let width = if high > low { high - low } else { high.abs().max(1.0) };
        let room = if is_linear { 4.0 * width } else { width / 2.0 };
        let floor = if low >= 0.0 && !is_linear { 0.0 } else { f64::NEG_INFINITY };
        // Clients see these, so no end gives away a patient's value.
        let digits = 1 - width.log10().floor() as i32;
        let rounded = |end: f64, outward: fn(f64) -> f64| {
            let units = outward(end * 10f64.powi(digits) / 5.0) * 5.0;
            if digits < 0 { units * 10f64.powi(-digits) } else { units / 10f64.powi(digits) }
        };
        [rounded(low - room, f64::floor).max(floor), rounded(high + room, f64::ceil)]
    };
    match are_features(shape) {
        true => (0..rows[0].len()).map(|index| widen(hull(rows.iter().map(|row| row[index])))).collect(),
        false => vec![widen(hull(rows.iter().copied().flatten().copied()))],
    }
}

/// How pictures are to be scaled: as `options` say, or else as an array of plain pixels shows.
pub fn pixels(calibration: &Inputs, options: &Options) -> Result<Option<Pixels>> {
    let or = |given: &[f64], default| if given.is_empty() { vec![default] } else { given.to_vec() };
    let values = || calibration.rows().flatten();
    let are_levels = |white: f64| {
        let is_level = |value: &f64| {
            (0.0..=white).contains(value) && ((value / white * 255.0 + 0.5).fract() - 0.5).abs() < 1e-3
        };
        values().all(is_level) && values().any(|&value| value > white / 2.0)
    };
    let std = match calibration.kind {
        _ if !(options.mean.is_empty() && options.std.is_empty()) => 1.0,
        Kind::Pictures => 1.0,
        Kind::Table(_) => return Ok(None),
        _ if are_levels(1.0) => 1.0,
        _ if are_levels(255.0) => 1.0 / 255.0,
        _ => return Ok(None),
    };
    let pixels = Pixels { mean: or(&options.mean, 0.0), std: or(&options.std, std) };
    let ends = |channel| [-0.1, 1.1].map(|sample| pixels.scaled(sample, channel));
    let [low, high] = hull((0..pixels.mean.len().max(pixels.std.len())).flat_map(ends));
    match values().find(|&&value| calibration.kind != Kind::Pictures && (value < low || value > high)) {
        Some(value) => {
            let reason = format!(
                "holds {value}, which no pixel becomes with this mean and deviation; scale it as the model takes it"
            );
            Err(calibration.refusal(reason, &[]))
        }
        None => Ok(Some(pixels)),
    }
}
