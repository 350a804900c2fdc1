//! What a key can hold, and the parameters that follow from it.

use ckks_core::internal::compact::{self, Widths};
use ckks_core::{Outcome, Parameters};
use serde::{Deserialize, Serialize};

use encryptors::{Result, Scheme, bad_input, portable_planner};

/// The most updates in one sum; their ids have to fit its note.
pub(crate) const MAX_UPDATES: usize = 100_000;
/// An encryptor that multiplies errs in proportion to the range: by this much for each unit of it.
const SPARE_LEVEL_TOLERANCE: f64 = 5e-11;
/// In slots, integers need fewer bits after the point than weights, and give them to their range.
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
    /// Whether there is a level for an encryptor to spend, as Nemesis does. Updates are then far larger.
    pub spare_level: bool,
    /// A sum of fewer named sites is not decrypted. With 0 or 1, sites need no names.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub min_sites: usize,
}

/// Release 0.1 refuses a field that it does not know.
pub(crate) fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            weight_range: 1e5,
            integer_range: 1_000_000_000,
            samples: 1_000_000_000,
            spare_level: false,
            min_sites: 0,
        }
    }
}

impl Capacity {
    /// The smallest parameters under which no sum within this capacity can wrap.
    pub fn parameters(&self) -> Result<Parameters> {
        let largest = self.largest_sum()?.ceil();
        if !self.spare_level {
            let [floats, integers] = Kind::ALL.map(|kind| self.largest_total(kind, self.samples));
            return Ok(compact::parameters(floats.max(integers), self.updates())?);
        }
        let plan = portable_planner(4096).plan(SPARE_LEVEL_TOLERANCE, |run| {
            let (key, slots) = (run.key().public_key()?, run.context().parameters().slots());
            let unit = Scheme::Nemesis.rehearse(run, (slots, slots), 1.0, |values| key.encrypt(values))?;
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
        require_within("least number of sites", self.min_sites.max(1) as f64, self.updates() as f64)?;
        Ok(self.weight_range.max(self.integer_range as f64 * INTEGER_SCALE) * self.samples as f64)
    }

    /// Asks for room and not for the planner's very choice, so that keys outlive a change in the planner.
    pub(crate) fn fits(&self, parameters: &Parameters) -> bool {
        let has_room = |largest| match compact::is_compact(parameters) {
            true => Kind::ALL.iter().all(|&kind| self.widths(parameters, kind).is_some()),
            false => largest < parameters.capacity(),
        };
        parameters.depth() == usize::from(self.spare_level) && self.largest_sum().is_ok_and(has_room)
    }

    /// The widths of compact ciphertexts. Keys of release 0.1, and those with a spare level, use slots instead.
    pub(crate) fn widths(&self, parameters: &Parameters, kind: Kind) -> Option<Widths> {
        let widths = Widths::of(parameters, self.largest_total(kind, self.samples), self.updates());
        widths.filter(|_| compact::is_compact(parameters))
    }

    /// The largest integer in a compact sum of this many samples.
    pub(crate) fn largest_total(&self, kind: Kind, samples: u64) -> u128 {
        ((self.range(kind) * kind.scale()).ceil() as u128).saturating_mul(samples.into())
    }

    /// The most updates in one sum, since each has a sample.
    fn updates(&self) -> usize {
        self.samples.min(MAX_UPDATES as u64) as usize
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

    /// What a value is multiplied by for each sample, in a compact ciphertext.
    pub fn scale(self) -> f64 {
        if self == Self::Integer { 1.0 } else { f64::from(1 << compact::SCALE_BITS) }
    }

    /// What a value is multiplied by in a sum of this many samples, in slots.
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
        false => Err(bad_input("the capacity", format!("the {what} is {value}; give from 1 to {limit}"))),
    }
}
