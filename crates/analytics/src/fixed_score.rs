//! Weighted sums in whole numbers, which decrypt to the same logits under any noise.
//!
//! The values and the weights are each rounded to a fixed point. Its bits follow from the weights, which the server
//! sees anyway.

use ckks_core::Parameters;
use ckks_core::internal::Extent;

use crate::Result;

/// What rounding the values may cost a logit, and rounding the weights too. It includes 30 times the typical error,
/// which rounding a probability to decimals may add.
const ROUNDING_ERROR: f64 = 1e-5;

/// A model's weights on values from -1 to 1.
pub(crate) struct FixedScore {
    pub parameters: Parameters,
    /// The weights, as whole numbers.
    pub weights: Vec<f64>,
    /// What the values are multiplied by, before they are rounded.
    pub value_scale: f64,
    /// What a sum is divided by, to give the logit.
    pub sum_scale: f64,
    /// The largest magnitude of a sum.
    pub bound: f64,
    pub unit_bits: u32,
    /// The typical error of a logit.
    pub noise: f64,
}

impl FixedScore {
    pub fn new(weights: &[f64]) -> Result<Self> {
        let norms = |factors: &[f64]| {
            (factors.iter().map(|x| x.abs()).sum::<f64>(), factors.iter().copied().fold(0.0, f64::hypot))
        };
        // The scale for numbers that meet these factors, and the typical error that rounding them leaves.
        let scale_for = |(total, length): (f64, f64)| {
            let typical = length / 12f64.sqrt();
            let scale = ((total / 2.0 + 30.0 * typical) / ROUNDING_ERROR).max(1.0).log2().ceil().exp2();
            (scale, typical / scale)
        };
        let (value_scale, of_values) = scale_for(norms(weights));
        let (weight_scale, of_weights) = scale_for(norms(&vec![1.0; weights.len()]));
        let weights = Vec::from_iter(weights.iter().map(|weight| (weight * weight_scale).round()));
        // The features' noises are independent. Weights that are all zero give a new encryption.
        let (total, length) = norms(&weights);
        let extent = Extent { bound: total.max(1.0) * value_scale, growth: length + weights.len() as f64 };
        let parameters = extent.parameters()?;
        Ok(Self {
            unit_bits: extent.unit_bits(&parameters),
            parameters,
            weights,
            value_scale,
            sum_scale: value_scale * weight_scale,
            bound: extent.bound,
            noise: of_values.hypot(of_weights),
        })
    }
}
