//! Work whose set-up is done, so that it can be measured alone.

use std::sync::Arc;

use analytics::Run;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The measured region of a case, and the check of what it gives.
pub struct Task(Box<dyn Fn() -> Result<Unchecked> + Send + Sync>);

/// The result of one call. Checking it is no part of the measured region.
pub struct Unchecked(Box<dyn FnOnce() -> Result<Checked> + Send>);

/// A result that was right, and the parameters that it was really computed under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// The largest distance from the plaintext result.
    pub error: f64,
    /// The vector kernel.
    pub kernel: String,
    /// The ring degree.
    pub ring: usize,
    /// The bits of all primes together.
    pub log_qp: u32,
    /// The bits of security that these reach; 0 if outside the table.
    pub security: u32,
}

impl Task {
    /// Only `work` is measured. It may be called many times.
    pub fn new<T: Send + 'static, E: Into<anyhow::Error>>(
        work: impl Fn() -> Result<T, E> + Send + Sync + 'static,
        check: impl Fn(T) -> Result<Checked> + Send + Sync + 'static,
    ) -> Self {
        let check = Arc::new(check);
        Self(Box::new(move || {
            let (result, check) = (work().map_err(Into::into)?, Arc::clone(&check));
            Ok(Unchecked(Box::new(move || check(result))))
        }))
    }

    /// Does the work once.
    pub fn call(&self) -> Result<Unchecked> {
        (self.0)()
    }

    /// Does the work `calls` times, and at least once. Only the last result is kept.
    pub fn repeat(&self, calls: u64) -> Result<Unchecked> {
        (1..calls).try_for_each(|_| self.call().map(drop))?;
        self.call()
    }
}

impl Unchecked {
    /// Decrypts the result, and fails if it is wrong.
    pub fn check(self) -> Result<Checked> {
        (self.0)()
    }
}

impl Checked {
    /// Fails unless each value is within `tolerance` of the one that plaintext gives.
    pub fn compare(got: &[f64], want: &[f64], tolerance: f64, run: &Run) -> Result<Self> {
        ensure!(got.len() == want.len(), "wrong result: {} values, and not {}", got.len(), want.len());
        let mut error = 0f64;
        for (position, (got, want)) in got.iter().zip(want).enumerate() {
            let distance = (got - want).abs();
            ensure!(
                distance <= tolerance,
                "wrong result: value {position} is {got}, and should be within {tolerance:e} of {want}"
            );
            error = error.max(distance);
        }
        let &Run { kernel, ring, log_qp, security, .. } = run;
        Ok(Self { error, kernel: kernel.into(), ring, log_qp, security })
    }
}
