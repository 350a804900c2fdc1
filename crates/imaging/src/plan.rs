//! Parameters and keys for a chain, from dry runs of it.

use ckks_core::internal::Extent;
use ckks_core::{DryRun, KeySet, Outcome, Parameters};
use encryptors::{Scheme, portable_planner};
use serde::{Deserialize, Serialize};

use crate::chain::{gain_of, run};
use crate::fixed::{FixedPoint, MAX_FRACTION_BITS, Precision};
use crate::plane::{Arithmetic, Plane};
use crate::tiling::BLOCKS_ACROSS;
use crate::{Chain, Error, Format, Layout, Op, Result};

/// The error bound to aim for, in grey levels.
const TARGET_ERROR: f64 = 1.5e-3;
/// A chain that rotates may err this many times more. Its bound is that of the worst slot on SEAL, whose
/// rotations are 30 times noisier than the native ones.
const ROTATION_ALLOWANCE: f64 = 16.0;
/// How many times its range a sample may grow under general keys. Integer filters grow it and use no level.
const GENERAL_GAIN: f64 = 4096.0;
/// Keys that are kept may serve other chains than their own, so they have at least this precision,
const KEPT_PRECISION: Precision = Precision { weight_bits: 32, sample_bits: 20, unit_bits: 0 };
/// and room for this much more noise, which an 8-bit image can use under keys for 16 bits.
const KEPT_GROWTH: f64 = 256.0;
/// A scaled number must be a finite double, so a chain that needs more bits than this stays in slots.
const MAX_EXACT_BITS: u32 = 800;

/// What a [`KeyFolder`](ckks_core::wire::KeyFolder) whose note is a [`Capacity`] is for.
pub const PURPOSE: &str = "image";

/// The room that an image is encrypted with. It is public, and comes from a [`Plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Capacity {
    /// How many pixels down and across all later filters may [reach](Chain::reach) together.
    pub reach: [usize; 2],
    /// Keys without one hold samples in slots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) precision: Option<Precision>,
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
        let exact = least_precision(chain, format, KEPT_PRECISION).filter(|_| !scheme.leaks());
        match Self::kept(chain, tolerance, exact, |dry| dry_run(dry, chain, format, layout, scheme)) {
            Ok(plan) => Ok(plan),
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
        let grown =
            |Extent { bound, growth }| Extent { bound: bound * GENERAL_GAIN, growth: growth * GENERAL_GAIN };
        let exact =
            least_precision(&chain, format, KEPT_PRECISION).map(|(bits, extent)| (bits, grown(extent)));
        Ok(Self::kept(&chain, TARGET_ERROR, exact, |dry| {
            let mut outcome = dry_run(dry, &chain, format, Layout::Packed, Scheme::Fresh)?;
            outcome.bound = GENERAL_GAIN * format.bound();
            Ok(outcome)
        })?)
    }

    /// For keys that serve one image and are dropped: no more than that takes.
    pub(crate) fn once(chain: &Chain, format: Format, layout: Layout, scheme: Scheme) -> Result<Self> {
        let coarsest = Precision { weight_bits: 0, sample_bits: 0, unit_bits: 0 };
        let exact = least_precision(chain, format.validate()?, coarsest).filter(|_| !scheme.leaks());
        let Some(((precision, extent), Ok(parameters))) = exact.map(|exact| (exact, exact.1.parameters()))
        else {
            return Self::new(chain, format, layout, scheme);
        };
        let precision = Some(Precision { unit_bits: extent.unit_bits(&parameters), ..precision });
        Ok(Self { parameters, keys: KeySet::new(), capacity: Capacity { reach: chain.reach(), precision } })
    }

    /// Keys that run `circuit` on slots, as the leaky schemes need, and whose modulus is widened
    /// until it holds the `exact` numbers too.
    fn kept(
        chain: &Chain,
        tolerance: f64,
        exact: Option<(Precision, Extent)>,
        circuit: impl Fn(&DryRun) -> ckks_core::Result<Outcome>,
    ) -> ckks_core::Result<Self> {
        let widened = |bits: f64| {
            portable_planner(4096).plan(tolerance, |dry| {
                let mut outcome = circuit(dry)?;
                outcome.bound = outcome.bound.max(1.0) * bits.exp2();
                Ok(outcome)
            })
        };
        let in_slots = Self::of(widened(0.0)?, chain.reach());
        let Some((precision, mut extent)) = exact else { return Ok(in_slots) };
        extent.growth *= KEPT_GROWTH;
        let (mut plan, mut bits) = (in_slots.clone(), 0.0);
        // A wider modulus may take a larger ring, whose noise is larger.
        for _ in 0..4 {
            let unit_bits = extent.unit_bits(&plan.parameters);
            let spare = extent.spare_bits(&plan.parameters, unit_bits);
            if spare >= 0.0 {
                plan.capacity.precision =
                    Some(Precision { unit_bits: unit_bits + spare as u32 / 2, ..precision });
                return Ok(plan);
            }
            bits += (-spare).ceil();
            let Ok(wider) = widened(bits) else { break };
            plan = Self::of(wider, chain.reach());
        }
        Ok(in_slots)
    }

    pub(crate) fn of(plan: ckks_core::Plan, reach: [usize; 2]) -> Self {
        Self { parameters: plan.parameters, keys: plan.keys, capacity: Capacity { reach, precision: None } }
    }
}

/// The least precision, from `coarsest` on, that keeps `chain` within its error, and the room that it then needs.
fn least_precision(chain: &Chain, format: Format, coarsest: Precision) -> Option<(Precision, Extent)> {
    let finer = (coarsest.weight_bits..=MAX_FRACTION_BITS).flat_map(|weight_bits| {
        [coarsest.sample_bits, weight_bits].map(|sample_bits| Precision {
            weight_bits,
            sample_bits,
            ..coarsest
        })
    });
    let mut tried =
        finer.map(|precision| (precision, FixedPoint::through(chain.steps(format), format, precision)));
    let (precision, (_, extent)) = tried.find(|(_, (numbers, _))| numbers.error <= TARGET_ERROR)?;
    ((extent.bound * extent.growth).log2() <= MAX_EXACT_BITS.into()).then_some((precision, extent))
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
        gain *= gain_of(&step, planes.len());
        // Rotating a single slot is free, so the packed code stands in for the pixel layout too.
        planes = run(
            Arithmetic { evaluator: dry.evaluator(), integers: None },
            &step,
            planes,
            gain,
            Layout::Packed,
            None,
        )?;
        largest = largest.max(planes[0].0[0][0].bound());
    }
    let mut outcome = Outcome::from(dry.evaluator().rescale(&planes[0].0[0][0])?);
    let allowance = if dry.keys_used() == KeySet::new() { 1.0 } else { ROTATION_ALLOWANCE };
    (outcome.bound, outcome.error) = (largest, outcome.error / gain / allowance);
    Ok(outcome)
}
