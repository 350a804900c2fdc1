//! The measured times of the primitives, and predictions from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Coverage, Fit, Layout, Machine, Prediction, Sample};
use crate::operation::{Counts, Operation};
use crate::{Error, Parameters, Result};

/// The times of the primitives, on one backend and number of threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// What it was measured on.
    pub machine: Machine,
    pub(super) samples: Vec<Sample>,
    /// Empty unless [`Calibration::measure_power`] could read it.
    pub(super) watts: BTreeMap<Operation, f64>,
}

/// One primitive's part in a [`Prediction`], over all levels.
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

impl Calibration {
    /// The cost of running `counts` one after another under `parameters`.
    pub fn predict(&self, parameters: &Parameters, counts: &Counts) -> Result<Prediction> {
        let (layout, outer) = (Layout::of(parameters), parameters.outer.as_deref().map(Layout::of));
        let counts = Vec::from_iter(counts);
        let mut breakdown = Vec::new();
        for levels in counts.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let operation = levels[0].0.0;
            let fit = Fit::new(operation, &self.samples).ok_or_else(|| {
                let backend = &self.machine.backend;
                Error::Argument(format!(
                    "the calibration has no time for {operation} on the {backend} backend; calibrate \
                     a backend that has that operation"
                ))
            })?;
            let (mut count, mut seconds) = (0u64, 0.0);
            for &(&(_, primes), &times) in levels {
                let (layout, primes) = match &outer {
                    Some(outer) if primes > layout.data => (outer, primes - layout.data),
                    _ => (&layout, primes),
                };
                ensure!(
                    (1..=layout.data).contains(&primes),
                    "{operation} is counted on {primes} primes; these parameters allow 1 to {}",
                    layout.data
                );
                count = count.saturating_add(times);
                seconds += times as f64 * fit.seconds(layout, primes);
            }
            let joules = self.watts.get(&operation).map(|watts| watts * seconds);
            breakdown.push(Share { operation, count, seconds, joules });
        }
        breakdown.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let joules: Option<f64> = breakdown.iter().map(|share| share.joules).sum();
        Ok(Prediction {
            seconds: breakdown.iter().fold(0.0, |sum, share| sum + share.seconds),
            joules: joules.filter(|_| !self.watts.is_empty()),
            coverage: self.coverage(outer.as_ref().unwrap_or(&layout)),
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
