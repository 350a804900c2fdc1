//! Samples as whole numbers in coefficients, so that a result is the same under any noise.
//!
//! A weight that is not whole is multiplied by a power of two and rounded, and the image's gain takes that power. What
//! the rounding may cost is public, and is tracked with the sizes of the numbers and of their noise.

use ckks_core::Parameters;
use ckks_core::internal::Extent;
use serde::{Deserialize, Serialize};

use crate::Format;
use crate::op::{GRAY_WEIGHTS, Step};

/// A double has no more digits to give.
pub(crate) const MAX_FRACTION_BITS: u32 = 60;

/// How finely a chain's numbers are kept, and how far above the noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Precision {
    /// The bits after the point of a weight that is not whole.
    pub weight_bits: u32,
    /// The bits after the point of a fresh sample, and so of what is added to it.
    pub sample_bits: u32,
    /// The bits below the point, in which the noise lies.
    pub unit_bits: u32,
}

/// What is known of the numbers in an image's colour channels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixedPoint {
    pub precision: Precision,
    /// Their largest magnitude.
    pub bound: f64,
    /// Their noise, as a multiple of a fresh encryption's.
    pub growth: f64,
    /// The most that rounded weights and offsets have moved a sample, in grey levels.
    pub error: f64,
}

impl Precision {
    /// The gain of a fresh image.
    pub fn gain(self) -> f64 {
        f64::from(self.sample_bits).exp2()
    }

    /// What `weights` are multiplied by before they are rounded.
    pub fn factor(self, weights: &[f64]) -> f64 {
        let are_whole = weights.iter().all(|weight| weight.fract() == 0.0);
        if are_whole { 1.0 } else { f64::from(self.weight_bits).exp2() }
    }
}

impl FixedPoint {
    pub fn fresh(precision: Precision, format: Format) -> Self {
        Self { precision, bound: format.bound() * precision.gain(), growth: 1.0, error: 0.0 }
    }

    /// The numbers of a fresh image after all `steps`, and the largest extent on the way.
    pub fn through<'a>(
        steps: impl Iterator<Item = Step<'a>>,
        format: Format,
        precision: Precision,
    ) -> (Self, Extent) {
        let (mut numbers, mut gain) = (Self::fresh(precision, format), precision.gain());
        let (mut colours, mut most) = (format.colours(), numbers.extent());
        for step in steps {
            numbers.advance(&step, &mut gain, colours);
            colours = if matches!(step, Step::Gray) { 1 } else { colours };
            (most.bound, most.growth) = (most.bound.max(numbers.bound), most.growth.max(numbers.growth));
        }
        (numbers, most)
    }

    /// Follows one step on an image with this many colour channels.
    pub fn advance(&mut self, step: &Step<'_>, gain: &mut f64, colours: usize) {
        match *step {
            Step::Filter { ref weights, divisor } => self.weigh(weights.values(), divisor, gain),
            Step::Gray if colours > 1 => self.weigh(&GRAY_WEIGHTS, GRAY_WEIGHTS.iter().sum(), gain),
            Step::Gray => {}
            Step::Affine { factor, offset } => {
                self.weigh(&[factor], 1.0, gain);
                self.offset(&[offset], *gain);
            }
            Step::Mark { pattern, .. } => self.offset(pattern.values(), *gain),
        }
    }

    fn weigh(&mut self, weights: &[f64], divisor: f64, gain: &mut f64) {
        let factor = self.precision.factor(weights);
        let total =
            |of: &dyn Fn(f64) -> f64| weights.iter().map(|&weight| of(weight * factor).abs()).sum::<f64>();
        let (whole, off) = (total(&f64::round), total(&|weight| weight - weight.round()));
        self.error = (self.error * total(&|weight| weight) + self.bound / *gain * off) / (factor * divisor);
        // Weights that are all zero give a new encryption.
        (self.bound, self.growth) = (self.bound * whole, (self.growth * whole).max(1.0));
        *gain *= factor * divisor;
    }

    fn offset(&mut self, offsets: &[f64], gain: f64) {
        let most =
            |of: fn(f64) -> f64| offsets.iter().map(|&offset| of(offset * gain).abs()).fold(0.0, f64::max);
        self.bound += most(f64::round_ties_even);
        self.error += most(|offset| offset - offset.round_ties_even()) / gain;
    }

    fn extent(self) -> Extent {
        Extent { bound: self.bound, growth: self.growth }
    }

    /// Whether they decrypt exactly under these parameters.
    pub fn fits(self, parameters: &Parameters) -> bool {
        let (extent, unit_bits) = (self.extent(), self.precision.unit_bits);
        extent.unit_bits(parameters) <= unit_bits && extent.spare_bits(parameters, unit_bits) >= 0.0
    }
}
