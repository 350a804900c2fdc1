//! The backend of a dry run: scaled slot values as plain floats, and a count of what was done.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ckks_ring::{Embedding, Kernel};

use super::{Backend, Handle, Message, Purpose, Residues, Role, Schedule, sealed::Sealed};
use crate::{Complex64, Error, Operation, Parameters, Result};

#[derive(Debug)]
pub(crate) struct Simulated {
    parameters: Parameters,
    counts: Mutex<BTreeMap<(Operation, usize), u64>>,
    /// Without values, every slot is zero, and an operation takes no time.
    pub has_values: bool,
    pub centres_digits: bool,
}

/// One period of the slots.
struct Pattern {
    values: Vec<Complex64>,
    primes: usize,
}

impl Pattern {
    fn slot(&self, index: usize) -> Complex64 {
        self.values[index & (self.values.len() - 1)]
    }
}

impl Simulated {
    pub fn new(parameters: Parameters) -> Self {
        Self { parameters, counts: Mutex::default(), has_values: true, centres_digits: true }
    }

    pub fn counts(&self) -> BTreeMap<(Operation, usize), u64> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn count(&self, operation: Operation, primes: usize) {
        self.count_many(operation, primes, 1);
    }

    fn count_many(&self, operation: Operation, primes: usize, times: usize) {
        if times == 0 {
            return;
        }
        *self
            .counts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry((operation, primes))
            .or_default() += times as u64;
    }

    fn open<'a>(&self, operation: Operation, a: &'a Handle) -> Result<&'a Pattern> {
        let a: &Pattern = a.get()?;
        self.count(operation, a.primes);
        Ok(a)
    }

    fn scaled(&self, operation: Operation, message: &Message<'_>) -> Result<Handle> {
        self.count(operation, message.primes);
        if !self.has_values {
            return pattern([Complex64::ZERO].into_iter(), message.primes);
        }
        pattern((0..message.slots).map(|j| message.slot(j) * message.scale), message.primes)
    }

    fn map(&self, operation: Operation, a: &Handle, f: impl Fn(Complex64) -> Complex64) -> Result<Handle> {
        let a = self.open(operation, a)?;
        pattern(a.values.iter().copied().map(f), a.primes)
    }

    fn zip(
        &self,
        operation: Operation,
        a: &Handle,
        b: &Handle,
        f: fn(Complex64, Complex64) -> Complex64,
    ) -> Result<Handle> {
        let (a, b) = (self.open(operation, a)?, b.get::<Pattern>()?);
        pattern((0..a.values.len().max(b.values.len())).map(|j| f(a.slot(j), b.slot(j))), a.primes)
    }
}

fn pattern(values: impl Iterator<Item = Complex64>, primes: usize) -> Result<Handle> {
    Ok(Handle::new(Pattern { values: values.collect(), primes }))
}

fn no_wire_format() -> Error {
    Error::Backend { backend: "dry run", reason: "encrypts nothing, so it cannot be stored or sent".into() }
}

impl Sealed for Simulated {}

impl Backend for Simulated {
    fn name(&self) -> &'static str {
        "dry run"
    }

    fn kernel(&self) -> &'static str {
        "portable"
    }

    fn centres_digits(&self) -> bool {
        self.centres_digits
    }

    fn secret_key(&self) -> Result<Handle> {
        Ok(Handle::new(()))
    }

    fn public_key(&self, secret: &Handle) -> Result<Handle> {
        Ok(secret.clone())
    }

    fn switching_key(&self, secret: &Handle, _: Purpose) -> Result<Handle> {
        Ok(secret.clone())
    }

    fn encode(&self, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::Encode, message)
    }

    fn encrypt_secret(&self, _: &Handle, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::EncryptSecret, message)
    }

    fn encrypt_public(&self, _: &Handle, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::EncryptPublic, message)
    }

    fn decrypt(&self, _: &Handle, a: &Handle, scale: f64, _: f64, count: usize) -> Result<Vec<Complex64>> {
        let a = self.open(Operation::Decrypt, a)?;
        Ok((0..count).map(|j| a.slot(j) / scale).collect())
    }

    fn decrypt_coefficients(&self, _: &Handle, a: &Handle) -> Result<Vec<f64>> {
        let a = self.open(Operation::Decrypt, a)?;
        let embedding = Embedding::new(self.parameters.ring(), Kernel::available()[0]);
        Ok(embedding.coefficients(|j| a.slot(j), 1.0).reals().to_vec())
    }

    fn add(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        self.zip(Operation::Add, a, b, |x, y| x + y)
    }

    fn sub(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        self.zip(Operation::Add, a, b, |x, y| x - y)
    }

    fn negate(&self, a: &Handle) -> Result<Handle> {
        self.map(Operation::Negate, a, |x| -x)
    }

    fn add_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        self.zip(Operation::AddPlain, a, plain, |x, y| x + y)
    }

    fn add_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        self.map(Operation::AddConstant, a, |x| x + constant)
    }

    fn mul_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        self.zip(Operation::MulPlain, a, plain, |x, y| x * y)
    }

    fn mul_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        self.map(Operation::MulConstant, a, |x| x * constant)
    }

    fn tensor(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        self.zip(Operation::Tensor, a, b, |x, y| x * y)
    }

    fn relinearise(&self, a: &Handle, _: &Handle) -> Result<Handle> {
        self.open(Operation::Relinearise, a).map(|_| a.clone())
    }

    fn rescale(&self, a: &Handle) -> Result<Handle> {
        let a = self.open(Operation::Rescale, a)?;
        let divisor = self.parameters.primes()[a.primes - 1] as f64;
        pattern(a.values.iter().map(|x| x / divisor), a.primes - 1)
    }

    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle> {
        if a.get::<Pattern>()?.primes == primes {
            return Ok(a.clone());
        }
        pattern(self.open(Operation::Truncate, a)?.values.iter().copied(), primes)
    }

    fn automorphism(&self, a: &Handle, element: usize, _: &Handle) -> Result<Handle> {
        let (a, order) = (self.open(Operation::Automorphism, a)?, 2 * self.parameters.ring());
        if !self.has_values {
            return pattern(a.values.iter().copied(), a.primes);
        }
        // Every odd element is a power of 3, which is 1 or 3 modulo 8, or the negative of one.
        let conjugates = element % 8 > 4;
        let power = if conjugates { order - element } else { element };
        let step =
            std::iter::successors(Some(1), |x| Some(x * 3 % order)).take(order).position(|x| x == power);
        let moved = (0..a.values.len()).map(|j| a.slot(j + step.unwrap_or(0)));
        pattern(moved.map(|x| if conjugates { x.conj() } else { x }), a.primes)
    }

    fn encode_diagonal(&self, message: &Message<'_>, _: bool) -> Result<Handle> {
        self.scaled(Operation::EncodeDiagonal, message)
    }

    fn linear_map(&self, a: &Handle, schedule: &Schedule) -> Result<Handle> {
        let (primes, giants) = (self.open(Operation::LinearMap, a)?.primes, schedule.giants.iter());
        self.count_many(Operation::BabyStep, primes, schedule.babies.iter().flatten().count());
        self.count_many(Operation::GiantStep, primes, giants.clone().flat_map(|giant| &giant.then).count());
        self.count_many(Operation::MulDiagonal, primes, giants.map(|giant| giant.terms.len()).sum());
        let uncounted = Self { has_values: self.has_values, ..Self::new(self.parameters.clone()) };
        schedule.by_parts(&uncounted, a)
    }

    fn raising_keys(&self, secret: &Handle) -> Result<[Handle; 2]> {
        Ok([secret.clone(), secret.clone()])
    }

    /// There is no mask, so no multiple of the prime is added.
    fn raise(&self, a: &Handle, _: &Handle, _: &Handle) -> Result<Handle> {
        self.count(Operation::Raise, self.parameters.data_primes());
        pattern(a.get::<Pattern>()?.values.iter().copied(), self.parameters.data_primes())
    }

    fn is_transparent(&self, _: &Handle) -> Result<bool> {
        Ok(false)
    }

    fn export(&self, _: &Handle, _: Role) -> Result<Arc<Residues>> {
        Err(no_wire_format())
    }

    fn import(&self, _: Residues, _: Role) -> Result<Handle> {
        Err(no_wire_format())
    }
}
