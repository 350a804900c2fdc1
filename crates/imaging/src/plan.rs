//! Parameters and keys for a chain, from dry runs of it.

use caching::Scheme;
use ckks_core::{DryRun, KeySet, ParameterSpec, Parameters, Values, danger};

use crate::chain::{gain_of, run};
use crate::encrypted::BLOCKS_ACROSS;
use crate::plane::Plane;
use crate::{Chain, Error, Format, Layout, Result};

/// The error bound to aim for. It leaves room for a server on SEAL, whose rotations are 30 times noisier.
const TARGET_ERROR: f64 = 1.0 / 1024.0;

/// What it takes to run a chain.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The smallest parameters that keep every sample exact after rounding.
    pub parameters: Parameters,
    /// The rotation keys.
    pub keys: KeySet,
}

/// What a dry run found.
struct Outcome {
    levels: usize,
    /// The largest bound along the way.
    largest: f64,
    error: f64,
    keys: KeySet,
}

impl Plan {
    /// Plans `chain` for images with the channels and range of `format`, of any size, encrypted by `scheme`.
    pub fn new(chain: &Chain, format: Format, layout: Layout, scheme: Scheme) -> Result<Self> {
        let format = format.validate()?;
        // Only ever run dry: more levels and range than the chain can use.
        let mut ample = ParameterSpec::new(1024, &[50, 50], 50);
        (ample.base, ample.levels) = (vec![50; 16], vec![50; chain.steps(format).count()]);
        let Outcome { levels, largest, keys, .. } =
            dry_run(chain, format, layout, danger::insecure_parameters(&ample)?)?;
        // The caching schemes add up, or multiply, the noise of what they cache.
        let spare_bits = if scheme.leaks() { 4 } else { 0 };
        for scale_bits in (24..=56).step_by(2) {
            let fitting = |levels, scale_bits| Parameters::fitting(levels, scale_bits, largest);
            if dry_run(chain, format, layout, fitting(levels, scale_bits)?)
                .is_ok_and(|run| run.error <= TARGET_ERROR)
            {
                return Ok(Self {
                    parameters: fitting(levels + scheme.levels(), scale_bits + spare_bits)?,
                    keys,
                });
            }
        }
        Err(Error::Invalid(
            "the chain magnifies values too much to keep them exact; use smaller factors".into(),
        ))
    }

    /// For keys that are made before the chain is known: 16-bit images, 3 levels, and gains up to 4096.
    pub fn general() -> Result<Self> {
        let keys = KeySet::new().rotations([1, BLOCKS_ACROSS as i64]);
        Ok(Self { parameters: Parameters::fitting(3, 36, 2f64.powi(28))?, keys })
    }
}

/// Runs the chain on one ciphertext a channel. That is the noisiest case, since every neighbour takes a rotation.
fn dry_run(chain: &Chain, format: Format, layout: Layout, parameters: Parameters) -> Result<Outcome> {
    let (depth, dry) = (parameters.depth(), DryRun::new(parameters)?);
    let slots = if layout == Layout::Packed { 2 * BLOCKS_ACROSS } else { 1 };
    let sample =
        dry.key().public_key()?.encrypt(&Values::new(&vec![0.0; slots], format.bound()).with_slots(slots))?;
    let mut planes: Vec<_> = (0..format.colours()).map(|_| Plane(vec![vec![sample.clone()]])).collect();
    let (mut gain, mut largest) = (1.0, format.bound());
    for step in chain.steps(format) {
        let step_gain = gain_of(&step, planes.len());
        // Rotating a single slot is free, so the packed code stands in for the pixel layout too.
        planes = run(dry.evaluator(), &step, planes, gain, Layout::Packed, None)?;
        (gain, largest) = (gain * step_gain, largest.max(planes[0].0[0][0].bound()));
    }
    let result = dry.evaluator().rescale(&planes[0].0[0][0])?;
    Ok(Outcome {
        levels: depth - result.level(),
        largest,
        error: result.error_bound() / gain,
        keys: dry.keys_used(),
    })
}
