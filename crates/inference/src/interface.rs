//! All that a client is told of a model: how to encrypt its inputs, and how to read the results.

use ckks_core::internal::flood::{decrypt_with_flood, flood_factor};
use ckks_core::internal::{bootstrappable_nested, rotations_up_to};
use ckks_core::{Ciphertext, KeySet, ParameterSpec, Parameters, SecretKey, Values};
use serde::{Deserialize, Serialize};

use crate::inputs::Domain;
use crate::link::Link;
use crate::network::MAX_VALUES;
use crate::{Error, Result};

/// An input is trusted while its alarm is below this.
const ALARM_LIMIT: f64 = 0.5;

/// A flood's deviation over the noise that it hides: 30 bits of statistical security, for 2^16 outputs under one key.
pub(crate) fn flood_ratio() -> f64 {
    flood_factor(30, 65_536.0)
}

/// A model without its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// Random, so that a model that was replaced is told from the one before.
    pub(crate) id: String,
    pub(crate) domain: Domain,
    pub(crate) sizes: Sizes,
    pub(crate) keys: Keys,
    /// The places of a ciphertext, and the inputs that share each.
    pub(crate) width: usize,
    pub(crate) batch: usize,
    /// The level that inputs are encrypted at.
    pub(crate) level: usize,
    /// The input value that goes at each place.
    pub(crate) placement: Vec<Option<u32>>,
    pub(crate) outputs: usize,
    /// Scores arrive divided by `unit`, and are then within `bound`.
    pub(crate) unit: f64,
    pub(crate) bound: f64,
    pub(crate) has_alarm: bool,
    /// The deviation that the client adds to each score, if the parameters leave room to flood.
    pub(crate) flood: Option<f64>,
    pub(crate) tolerance: f64,
    pub(crate) link: Link,
    pub(crate) labels: Vec<String>,
}

/// Parameters by the sizes of their primes. Whoever builds them checks their security.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sizes {
    pub ring: usize,
    pub scale_bits: u32,
    pub depth: u8,
    pub chain: Chain,
}

/// The primes beside those of the levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(crate) enum Chain {
    Levelled { base: Vec<u32>, special: Vec<u32>, digit_primes: usize },
    PreciseBootstrapping,
    FastBootstrapping,
    NestedBootstrapping,
}

impl Sizes {
    pub fn spec(&self) -> ParameterSpec {
        let (ring, depth, scale_bits) = (self.ring, self.depth.into(), self.scale_bits);
        match &self.chain {
            Chain::PreciseBootstrapping => ParameterSpec::bootstrappable(ring, depth, scale_bits),
            Chain::FastBootstrapping => ParameterSpec::bootstrappable_fast(ring, depth, scale_bits),
            Chain::NestedBootstrapping => bootstrappable_nested(ring, depth, scale_bits),
            Chain::Levelled { base, special, digit_primes } => {
                let mut spec = ParameterSpec::new(ring, &[], scale_bits);
                (spec.base, spec.special) = (base.clone(), special.clone());
                (spec.levels, spec.digit_primes) = (vec![scale_bits; depth], *digit_primes);
                spec
            }
        }
    }
}

/// The evaluation keys that a model needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    pub products: bool,
    /// Each step, and the highest level that it is taken at.
    pub rotations: Vec<(i64, usize)>,
    /// The slots that are bootstrapped.
    pub bootstrapping: Option<usize>,
}

impl Keys {
    pub fn set(&self) -> KeySet {
        let keys = rotations_up_to(self.rotations.iter().copied());
        let keys = if self.products { keys.products() } else { keys };
        self.bootstrapping.into_iter().fold(keys, KeySet::bootstrapping)
    }
}

impl Interface {
    /// The columns that it takes, if it was calibrated on a table.
    pub fn features(&self) -> Option<&[String]> {
        self.domain.features.as_deref()
    }

    /// The name of each output: a classifier's classes, or else `output_1` and so on.
    pub fn output_names(&self) -> Vec<String> {
        match self.labels.len() == self.outputs {
            true => self.labels.clone(),
            false => (1..=self.outputs).map(|number| format!("output_{number}")).collect(),
        }
    }

    /// What the error of an output may come to, for inputs like those of the calibration.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// Whether the outputs are flooded. If not, their last digits show the noise of encryption.
    pub fn is_flooded(&self) -> bool {
        self.flood.is_some()
    }

    /// Its parameters, unless it is unsound or they are not secure.
    pub(crate) fn parameters(&self) -> Result<Parameters> {
        let parameters = self.sizes.spec().build()?;
        let is_value = |&value: &u32| (value as usize) < self.domain.len();
        let is_sound = self.domain.is_sound()
            && self.width.is_power_of_two()
            && self.batch.is_power_of_two()
            && self.width.saturating_mul(self.batch) <= parameters.slots()
            && !self.placement.is_empty()
            && self.placement.len().is_multiple_of(self.width)
            && self.placement.iter().flatten().all(is_value)
            && (1..=MAX_VALUES).contains(&self.outputs)
            && self.link.fits(self.outputs)
            && self.unit.is_normal()
            && self.tolerance.is_normal()
            && self.flood.is_none_or(|flood| (f64::MIN_POSITIVE..ALARM_LIMIT).contains(&flood))
            && self.bound >= 1.0;
        match is_sound {
            true => Ok(parameters),
            false => Err(Error::Model("the model's description is damaged; compile it again".into())),
        }
    }

    pub(crate) fn slots(&self) -> usize {
        self.width * self.batch
    }

    pub(crate) fn input_ciphertexts(&self) -> usize {
        self.placement.len() / self.width
    }

    pub(crate) fn result_ciphertexts(&self) -> usize {
        self.outputs.div_ceil(self.width) + usize::from(self.has_alarm)
    }

    /// Up to a batch of inputs, each between -1 and 1. Spare slots repeat them, since zeros could leave an interval.
    pub(crate) fn encrypt(
        &self,
        secret: &SecretKey,
        inputs: &[Vec<f64>],
    ) -> ckks_core::Result<Vec<Ciphertext>> {
        fan_out::try_map(self.placement.chunks(self.width), |places| {
            let value = |slot: usize| {
                let input = &inputs[slot % self.batch % inputs.len()];
                places[slot / self.batch].map_or(0.0, |value| input[value as usize])
            };
            let values: Vec<f64> = (0..self.slots()).map(value).collect();
            secret.encrypt(&Values::new(&values, 1.0).with_slots(self.slots()).at_level(self.level))
        })
    }

    /// The outputs of `count` inputs; `None` for one that set off the alarm. All is `None` if one of them went so far
    /// that the ciphertexts overflowed.
    pub(crate) fn decrypt(
        &self,
        secret: &SecretKey,
        results: &[Ciphertext],
        count: usize,
    ) -> ckks_core::Result<Option<Vec<Option<Vec<f64>>>>> {
        let decrypt = |result| match self.flood {
            Some(deviation) => decrypt_with_flood(secret, result, deviation),
            None => secret.decrypt_within(result, 1.0),
        };
        let slots = match fan_out::try_map(results, decrypt) {
            Err(ckks_core::Error::Implausible { .. }) => return Ok(None),
            slots => slots?.concat(),
        };
        let outputs = |input: usize| {
            let alarm = if self.has_alarm { slots[slots.len() - self.slots() + input] } else { 0.0 };
            let scores = slots[input..].iter().step_by(self.batch).take(self.outputs).copied();
            self.finish(scores.collect(), alarm)
        };
        Ok(Some((0..count).map(outputs).collect()))
    }

    /// An input's outputs from its scores, if they can be trusted.
    pub(crate) fn finish(&self, scores: Vec<f64>, alarm: f64) -> Option<Vec<f64>> {
        let is_trusted = alarm.abs() < ALARM_LIMIT && scores.iter().all(|score| score.abs() <= self.bound);
        is_trusted.then(|| self.link.apply(&Vec::from_iter(scores.iter().map(|score| score * self.unit))))
    }
}
