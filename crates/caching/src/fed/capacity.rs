//! What a key can hold, and the parameters that follow from it.

use ckks_core::Parameters;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// One encryption errs by less than 1e-7 at this scale, so the mean of even one sample is precise.
const SCALE_BITS: u32 = 40;
/// An encryptor that multiplies has an error in proportion to the range, and needs more.
const SPARE_LEVEL_SCALE_BITS: u32 = 50;
/// Integers need fewer bits after the point than weights, and give them to their range.
const INTEGER_SCALE: f64 = 1.0 / 256.0;

/// Past these two ranges, the doubles of the encoder would err by more than is promised.
const MAX_WEIGHT_RANGE: f64 = 1e8;
const MAX_INTEGER_RANGE: u64 = 1_000_000_000_000;
const MAX_SAMPLES: u64 = 1_000_000_000_000_000;

/// The most that one key's sums can hold. It is public, and nothing past it is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Capacity {
    /// The largest magnitude in a tensor of floats.
    pub weight_range: f64,
    /// The largest magnitude in a tensor of integers.
    pub integer_range: u64,
    /// The most samples in one sum, over all its sites.
    pub samples: u64,
    /// Whether there is a level for an encryptor to spend, as Nemesis does.
    pub spare_level: bool,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { weight_range: 1e5, integer_range: 1_000_000_000, samples: 1_000_000_000, spare_level: false }
    }
}

impl Capacity {
    /// The smallest parameters under which no sum within this capacity can wrap.
    pub fn parameters(&self) -> Result<Parameters> {
        require_within("range of weights", self.weight_range, MAX_WEIGHT_RANGE)?;
        require_within("range of integers", self.integer_range as f64, MAX_INTEGER_RANGE as f64)?;
        require_within("total of samples", self.samples as f64, MAX_SAMPLES as f64)?;
        let largest = self.weight_range.max(self.integer_range as f64 * INTEGER_SCALE) * self.samples as f64;
        let scale_bits = if self.spare_level { SPARE_LEVEL_SCALE_BITS } else { SCALE_BITS };
        Ok(Parameters::fitting(usize::from(self.spare_level), scale_bits, largest)?)
    }

    pub(super) fn fits(&self, parameters: &Parameters) -> bool {
        self.parameters().is_ok_and(|own| own == *parameters)
    }

    pub(super) fn range(&self, kind: Kind) -> f64 {
        match kind {
            Kind::Float => self.weight_range,
            Kind::Integer => self.integer_range as f64,
        }
    }
}

/// Floats and integers go in separate ciphertexts, each with its own range and scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Integer,
}

impl Kind {
    /// In the order that they are written.
    pub const ALL: [Self; 2] = [Self::Float, Self::Integer];

    /// What a value is multiplied by in a sum of this many samples.
    pub fn factor(self, samples: u64) -> f64 {
        samples as f64 * if self == Self::Integer { INTEGER_SCALE } else { 1.0 }
    }

    /// How far a mean may be off before it is rounded to its dtype.
    pub fn tolerance(self) -> f64 {
        if self == Self::Integer { 0.1 } else { 1e-5 }
    }
}

fn require_within(what: &str, value: f64, limit: f64) -> Result<()> {
    match (1.0..=limit).contains(&value) {
        true => Ok(()),
        false => Err(Error::at("the capacity", format!("the {what} is {value}; give from 1 to {limit:e}"))),
    }
}
