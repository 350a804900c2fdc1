//! Parameters and keys for a chain, from dry runs of it.

use ckks_core::{DryRun, KeySet, Outcome, Parameters};
use encryptors::{Scheme, portable_planner};
use serde::{Deserialize, Serialize};

use crate::chain::{gain_of, run};
use crate::plane::Plane;
use crate::tiling::BLOCKS_ACROSS;
use crate::{Chain, Error, Format, Layout, Op, Result};

/// The error bound to aim for, in grey levels.
const TARGET_ERROR: f64 = 1.5e-3;
/// A chain that rotates may err this many times more. Its bound is that of the worst slot on SEAL, whose
/// rotations are 30 times noisier than the native ones.
const ROTATION_ALLOWANCE: f64 = 16.0;
/// How many times its range a sample may grow under general keys. Integer filters grow it and use no level.
const GENERAL_GAIN: f64 = 4096.0;

/// What a [`KeyFolder`](ckks_core::wire::KeyFolder) whose note is a [`Capacity`] is for.
pub const PURPOSE: &str = "image";

/// The room that an image is encrypted with. It is public, and comes from a [`Plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Capacity {
    /// How many pixels down and across all later filters may [reach](Chain::reach) together.
    pub reach: [usize; 2],
}

/// What it takes to run a chain.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The smallest parameters that keep every sample exact after rounding.
    pub parameters: Parameters,
    /// The rotation keys.
    pub keys: KeySet,
    /// What images are to be encrypted with.
    pub capacity: Capacity,
}

impl Plan {
    /// Plans `chain` for images with the channels and range of `format`, of any size, encrypted by `scheme`.
    pub fn new(chain: &Chain, format: Format, layout: Layout, scheme: Scheme) -> Result<Self> {
        let format = format.validate()?;
        // The caching schemes add up the noise of what they cache.
        let tolerance = if scheme.leaks() { TARGET_ERROR / 16.0 } else { TARGET_ERROR };
        let plan = portable_planner(4096).plan(tolerance, |dry| dry_run(dry, chain, format, layout, scheme));
        match plan {
            Ok(plan) => Ok(Self::of(plan, chain.reach())),
            Err(ckks_core::Error::Imprecise { .. }) => Err(Error::Argument(
                "the chain magnifies values too much to keep them exact; use smaller factors".into(),
            )),
            Err(other) => Err(other.into()),
        }
    }

    /// For keys that are made before the chain is known: 16-bit images, 3 levels, a reach of 16, and
    /// gains up to 4096.
    pub fn general() -> Result<Self> {
        // The widest blur within a reach of 16 rotates most, and takes two levels; a contrast takes the third.
        let chain = Chain::new(vec![Op::Gaussian(4.0), Op::Contrast(1.5)])?;
        let format = Format::grey(1, 1, -32768..=65535);
        let plan = portable_planner(4096).plan(TARGET_ERROR, |dry| {
            let mut outcome = dry_run(dry, &chain, format, Layout::Packed, Scheme::Fresh)?;
            outcome.bound = GENERAL_GAIN * format.bound();
            Ok(outcome)
        })?;
        Ok(Self::of(plan, chain.reach()))
    }

    pub(crate) fn of(plan: ckks_core::Plan, reach: [usize; 2]) -> Self {
        Self { parameters: plan.parameters, keys: plan.keys, capacity: Capacity { reach } }
    }
}

/// Runs the chain on one ciphertext a channel. That is the noisiest case, since every neighbour takes a rotation.
fn dry_run(
    dry: &DryRun,
    chain: &Chain,
    format: Format,
    layout: Layout,
    scheme: Scheme,
) -> ckks_core::Result<Outcome> {
    let (key, slots) =
        (dry.key().public_key()?, if layout == Layout::Packed { 2 * BLOCKS_ACROSS } else { 1 });
    let sample = scheme.rehearse(dry, (slots, slots), format.bound(), |values| key.encrypt(values))?;
    let mut planes: Vec<_> = (0..format.colours()).map(|_| Plane(vec![vec![sample.clone()]])).collect();
    let (mut gain, mut largest) = (1.0, format.bound());
    for step in chain.steps(format) {
        let step_gain = gain_of(&step, planes.len());
        // Rotating a single slot is free, so the packed code stands in for the pixel layout too.
        planes = run(dry.evaluator(), &step, planes, gain, Layout::Packed, None)?;
        (gain, largest) = (gain * step_gain, largest.max(planes[0].0[0][0].bound()));
    }
    let mut outcome = Outcome::from(dry.evaluator().rescale(&planes[0].0[0][0])?);
    let allowance = if dry.keys_used() == KeySet::new() { 1.0 } else { ROTATION_ALLOWANCE };
    (outcome.bound, outcome.error) = (largest, outcome.error / gain / allowance);
    Ok(outcome)
}
