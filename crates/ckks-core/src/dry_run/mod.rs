//! Running a circuit on plain floats, to learn what it needs.

pub(crate) mod memory;

use std::sync::{Arc, Mutex, PoisonError};

use self::memory::Memory;
use crate::backend::simulated::Simulated;
use crate::operation::Counts;
use crate::{Context, Evaluator, KeySet, Parameters, Result, SecretKey};

/// A stand-in for encryption: the same levels, scales, ranges, noise estimates and errors, on plain
/// floats. Nothing of it can be written or sent.
///
/// ```
/// use ckks_core::{DryRun, KeySet, Parameters, Values};
///
/// let run = DryRun::new(Parameters::fitting(1, 40, 100.0)?)?;
/// let x = run.key().encrypt(&Values::new(&[1.0, 2.0], 10.0))?;
/// let y = run.evaluator().rotate(&run.evaluator().square(&x)?, 1)?;
/// assert_eq!(run.key().decrypt(&y)?[0], 4.0);
/// assert_eq!(run.keys_used(), KeySet::new().products().rotations([1]));
/// # Ok::<(), ckks_core::Error>(())
/// ```
#[derive(Debug)]
pub struct DryRun {
    backend: Arc<Simulated>,
    key: SecretKey,
    evaluator: Evaluator,
    keys_used: Arc<Mutex<KeySet>>,
}

impl DryRun {
    /// A dry run of `parameters`.
    pub fn new(parameters: Parameters) -> Result<Self> {
        Self::on(Simulated::new(parameters))
    }

    /// A quicker one for the planner, in which all values are zero, and which bootstraps if it can.
    pub(crate) fn without_values(parameters: Parameters, as_seal: bool) -> Result<Self> {
        let run = Self::on(Simulated::without_values(parameters, as_seal, false))?;
        Ok(match run.context().parameters().can_bootstrap() {
            true => Self { evaluator: run.evaluator.bootstrapping_when_needed(), ..run },
            false => run,
        })
    }

    /// One without values that reads and writes outlines, with the least or the most noise that an engine adds.
    pub(crate) fn of_outlines(parameters: Parameters, is_noisiest: bool) -> Result<Self> {
        Self::on(Simulated::without_values(parameters, is_noisiest, true))
    }

    fn on(backend: Simulated) -> Result<Self> {
        let backend = Arc::new(backend);
        let key = SecretKey::generate(&Context::with_backend(backend.parameters.clone(), backend.clone())?)?;
        let keys_used = Arc::default();
        let evaluator = Evaluator::recording(key.evaluation_keys(&KeySet::new())?, Arc::clone(&keys_used));
        Ok(Self { backend, key, evaluator, keys_used })
    }

    /// The context, in which nothing is really encrypted.
    pub fn context(&self) -> &Context {
        self.key.context()
    }

    /// A make-believe key, to put values in and take them out.
    pub fn key(&self) -> &SecretKey {
        &self.key
    }

    /// An evaluator that has every key, and notes which it uses.
    pub fn evaluator(&self) -> &Evaluator {
        &self.evaluator
    }

    /// Exactly the keys that the circuit has needed so far.
    pub fn keys_used(&self) -> KeySet {
        self.keys_used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// How often each operation has run, by the number of primes in its operands.
    #[doc(hidden)]
    pub fn counts(&self) -> Counts {
        self.backend.counts()
    }

    /// How many bootstraps have run.
    pub fn bootstraps(&self) -> u64 {
        crate::operation::bootstraps(&self.counts())
    }

    /// The most memory that the circuit would have taken so far on the native backend.
    pub fn memory(&self) -> Memory {
        let parameters = self.context().parameters();
        Memory::with_rows(parameters, self.keys_used().purposes(parameters), self.backend.peak_rows())
    }
}
