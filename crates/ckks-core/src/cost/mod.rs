//! What a circuit will cost, without running it.
//!
//! `bench calibrate` times every primitive on a grid of rings, depths and digits. A prediction multiplies
//! the operations that a [`DryRun`](crate::DryRun) counted by costs that are fitted to those times.
//!
//! ```
//! use ckks_core::{DryRun, Engine, Parameters, Values};
//!
//! let run = DryRun::new(Parameters::fitting(1, 40, 100.0)?)?;
//! run.evaluator().square(&run.key().encrypt(&Values::new(&[1.0, 2.0], 10.0))?)?;
//!
//! let (prediction, source) = run.predict(Engine::Native)?;
//! println!("{:.3} s, {source}; {} bytes", prediction.seconds, run.memory().total());
//! # Ok::<(), ckks_core::Error>(())
//! ```

mod fit;
mod grid;
mod layout;
mod memory;
mod probe;
mod sample;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Counts, Error, Operation, Parameters, Result};
use fit::Fit;
#[doc(hidden)]
pub use grid::Grid;
use layout::Layout;
pub use memory::Memory;
use sample::Sample;
#[doc(hidden)]
pub use sample::timed;
pub use store::Source;
#[doc(hidden)]
pub use store::{Machine, Store};

/// The times of the primitives, on one backend and number of threads.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// What it was measured on.
    pub machine: Machine,
    samples: Vec<Sample>,
    /// Empty unless [`Calibration::measure_power`] could read it.
    watts: BTreeMap<Operation, f64>,
}

/// What a circuit is expected to take.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The time.
    pub seconds: f64,
    /// The energy; `None` unless the calibration measured power.
    pub joules: Option<f64>,
    /// How near the calibration came to these parameters.
    pub coverage: Coverage,
    /// Each primitive's part, from the largest.
    #[doc(hidden)]
    pub breakdown: Vec<Share>,
}

/// One primitive's part in a [`Prediction`], over all levels.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The primitive.
    pub operation: Operation,
    /// How often it runs.
    pub count: u64,
    /// The time of all those runs.
    pub seconds: f64,
    /// Their energy, if power was measured.
    pub joules: Option<f64>,
}

/// How near a calibration came to a set of parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Coverage {
    /// It has this ring at this depth, with these digits and widths of primes.
    Measured,
    /// It has this ring at other depths, one of them as great.
    Interpolated,
    /// It does not have this ring, or not as deep.
    Extrapolated,
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Calibration {
    /// The cost of running `counts` one after another under `parameters`.
    pub fn predict(&self, parameters: &Parameters, counts: &Counts) -> Result<Prediction> {
        let (layout, counts) = (Layout::of(parameters), Vec::from_iter(counts));
        let mut breakdown = Vec::new();
        for levels in counts.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let operation = levels[0].0.0;
            let fit = Fit::new(operation, &self.samples).ok_or_else(|| {
                let backend = &self.machine.backend;
                Error::Argument(format!(
                    "the calibration has no time for {operation} on the {backend} backend; run `bench \
                     calibrate`, on a backend that has that operation"
                ))
            })?;
            let (mut count, mut seconds) = (0u64, 0.0);
            for &(&(_, primes), &times) in levels {
                if !(1..=layout.data).contains(&primes) {
                    return Err(Error::Argument(format!(
                        "{operation} is counted on {primes} primes; these parameters allow 1 to {}",
                        layout.data
                    )));
                }
                count = count.saturating_add(times);
                seconds += times as f64 * fit.seconds(&layout, primes);
            }
            let joules = self.watts.get(&operation).map(|watts| watts * seconds);
            breakdown.push(Share { operation, count, seconds, joules });
        }
        breakdown.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let joules: Option<f64> = breakdown.iter().map(|share| share.joules).sum();
        Ok(Prediction {
            seconds: breakdown.iter().fold(0.0, |sum, share| sum + share.seconds),
            joules: joules.filter(|_| !self.watts.is_empty()),
            coverage: self.coverage(&layout),
            breakdown,
        })
    }

    /// The rings that were measured, each with its greatest number of data primes.
    pub fn rings(&self) -> BTreeMap<usize, usize> {
        let mut rings = BTreeMap::new();
        for Sample { layout, .. } in &self.samples {
            let most = rings.entry(layout.ring).or_default();
            *most = layout.data.max(*most);
        }
        rings
    }

    fn coverage(&self, layout: &Layout) -> Coverage {
        if self.samples.iter().any(|sample| sample.layout == *layout) {
            Coverage::Measured
        } else if self.rings().get(&layout.ring).is_some_and(|&most| most >= layout.data) {
            Coverage::Interpolated
        } else {
            Coverage::Extrapolated
        }
    }
}
