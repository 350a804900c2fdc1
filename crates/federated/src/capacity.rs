//! What a key can hold, and the parameters that follow from it.

use ckks_core::{Outcome, Parameters};
use serde::{Deserialize, Serialize};

use encryptors::{Result, Scheme, bad_input, portable_planner};

/// With this scale, even a site of one sample affords a grid that holds the noise of 26,000 updates.
const SCALE_BITS: u32 = 46;
/// The error of one encryption, so that the mean of even one sample is precise.
const TOLERANCE: f64 = 5e-8;
/// An encryptor that multiplies errs in proportion to the range: by this much for each unit of it.
const SPARE_LEVEL_TOLERANCE: f64 = 5e-11;
/// Integers need fewer bits after the point than weights, and give them to their range.
const INTEGER_SCALE: f64 = 1.0 / 256.0;

/// Past these two ranges, the doubles of the encoder would err by more than is promised.
const MAX_WEIGHT_RANGE: f64 = 1e8;
const MAX_INTEGER_RANGE: u64 = 1_000_000_000_000;
const MAX_SAMPLES: u64 = 1_000_000_000_000_000;

/// The most that one key's sums can hold. It is public, and nothing past it is accepted.
///
/// Start from the default, and set the fields that differ.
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
        let largest = self.largest_sum()?.ceil();
        let (scheme, tolerance) = if self.spare_level {
            (Scheme::Nemesis, SPARE_LEVEL_TOLERANCE)
        } else {
            (Scheme::Fresh, TOLERANCE)
        };
        let mut planner = portable_planner(4096);
        planner.scale_bits = (!self.spare_level).then_some(SCALE_BITS);
        let plan = planner.plan(tolerance, |run| {
            let (key, slots) = (run.key().public_key()?, run.context().parameters().slots());
            let unit = scheme.rehearse(run, (slots, slots), 1.0, |values| key.encrypt(values))?;
            // Sites weight before they encrypt, so the sum's range grows and the mean's error does not.
            let mut outcome = Outcome::from(run.evaluator().rescale(&unit)?);
            outcome.bound = largest;
            Ok(outcome)
        })?;
        Ok(plan.parameters)
    }

    fn largest_sum(&self) -> Result<f64> {
        require_within("range of weights", self.weight_range, MAX_WEIGHT_RANGE)?;
        require_within("range of integers", self.integer_range as f64, MAX_INTEGER_RANGE as f64)?;
        require_within("total of samples", self.samples as f64, MAX_SAMPLES as f64)?;
        Ok(self.weight_range.max(self.integer_range as f64 * INTEGER_SCALE) * self.samples as f64)
    }

    /// Asks for room and not for the planner's very choice, so that keys outlive a change in the planner.
    pub(crate) fn fits(&self, parameters: &Parameters) -> bool {
        parameters.depth() == usize::from(self.spare_level)
            && self.largest_sum().is_ok_and(|largest| largest < parameters.capacity())
    }

    pub(crate) fn range(&self, kind: Kind) -> f64 {
        match kind {
            Kind::Float => self.weight_range,
            Kind::Integer => self.integer_range as f64,
        }
    }
}

/// Floats and integers go in separate ciphertexts, each with its own range and scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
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
        false => Err(bad_input("the capacity", format!("the {what} is {value}; give from 1 to {limit:e}"))),
    }
}
