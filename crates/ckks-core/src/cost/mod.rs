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

pub(crate) mod calibration;
mod fit;
pub(crate) mod grid;
mod layout;
mod probe;
pub(crate) mod sample;
pub(crate) mod store;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;

use calibration::{Calibration, Share};
use fit::Fit;
use layout::Layout;
use sample::Sample;
use store::Machine;
pub use store::Source;

pub use crate::dry_run::memory::Memory;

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
