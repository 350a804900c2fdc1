//! The backend of a dry run: scaled slot values as plain floats, and a count of what was done.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use ckks_ring::{Embedding, Kernel};

use super::{Backend, Handle, Message, Primitives, Purpose, Raising, Residues, Role, Schedule};
use crate::operation::{Counts, Operation};
use crate::parameters::bootstrap::ratio;
use crate::{Complex64, Error, Parameters, Result};

#[derive(Debug)]
pub(crate) struct Simulated {
    pub parameters: Parameters,
    counts: Mutex<Counts>,
    rows: Arc<Rows>,
    /// Without values, every slot is zero, and an operation takes no time.
    has_values: bool,
    centres_digits: bool,
    /// Whether it stands in for a server, on streams without residues.
    is_outline: bool,
    outer: Option<Arc<Self>>,
}

/// The rows that the native engine would hold, apart from keys and tables.
#[derive(Debug, Default)]
struct Rows {
    live: AtomicUsize,
    peak: AtomicUsize,
}

/// Counts a number of rows as live until it is dropped.
struct Held(Arc<Rows>, usize);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.live.fetch_sub(self.1, Relaxed);
    }
}

/// One period of the slots.
struct Pattern {
    values: Vec<Complex64>,
    primes: usize,
    form: Form,
    _held: Held,
}

/// What a pattern stands for.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plaintext,
    Ciphertext,
    Tensor,
    /// Its rows are shorter by a factor of `repeats`.
    Diagonal {
        kept: bool,
        repeats: usize,
    },
}

impl Pattern {
    fn slot(&self, index: usize) -> Complex64 {
        self.values[index & (self.values.len() - 1)]
    }
}

impl Simulated {
    pub fn new(parameters: Parameters) -> Self {
        Self::with(parameters, true, true, false)
    }

    /// One in which all values are zero. If it `is_noisy`, key switching adds as much noise as in SEAL.
    pub fn without_values(parameters: Parameters, is_noisy: bool, is_outline: bool) -> Self {
        Self::with(parameters, false, !is_noisy, is_outline)
    }

    fn with(parameters: Parameters, has_values: bool, centres_digits: bool, is_outline: bool) -> Self {
        let counts = Mutex::new([((Operation::Tables, parameters.data_primes()), 1)].into());
        let outer = parameters
            .outer
            .as_deref()
            .map(|outer| Arc::new(Self::with(outer.clone(), has_values, true, false)));
        Self { parameters, counts, rows: Arc::default(), has_values, centres_digits, is_outline, outer }
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for ((operation, primes), count) in self.outer.iter().flat_map(|outer| outer.counts()) {
            counts.insert((operation, self.parameters.data_primes() + primes), count);
        }
        counts
    }

    pub fn peak_rows(&self) -> usize {
        self.rows.peak.load(Relaxed) + 2 * self.outer.as_ref().map_or(0, |outer| outer.peak_rows())
    }

    /// The rows of a polynomial on `primes` while its key is switched.
    fn basis(&self, primes: usize) -> usize {
        primes + self.parameters.special_in_use(primes, false)
    }

    fn hold(&self, rows: usize) -> Held {
        self.rows.peak.fetch_max(self.rows.live.fetch_add(rows, Relaxed) + rows, Relaxed);
        Held(Arc::clone(&self.rows), rows)
    }

    fn count(&self, operation: Operation, primes: usize) {
        self.count_many(operation, primes, 1);
    }

    fn count_many(&self, operation: Operation, primes: usize, times: usize) {
        if times > 0 {
            let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
            *counts.entry((operation, primes)).or_default() += times as u64;
        }
    }

    fn open<'a>(&self, operation: Operation, a: &'a Handle) -> Result<&'a Pattern> {
        let a: &Pattern = a.get()?;
        self.count(operation, a.primes);
        Ok(a)
    }

    fn key(&self, operation: Operation) -> Result<Handle> {
        self.count(operation, self.parameters.data_primes());
        Ok(Handle::new(()))
    }

    fn pattern(&self, values: impl Iterator<Item = Complex64>, primes: usize, form: Form) -> Result<Handle> {
        let rows = match form {
            Form::Plaintext => primes,
            Form::Ciphertext => 2 * primes,
            Form::Tensor => 3 * primes,
            Form::Diagonal { kept: true, repeats } => self.basis(primes).div_ceil(repeats),
            Form::Diagonal { kept: false, .. } => 1,
        };
        Ok(Handle::new(Pattern { values: values.collect(), primes, form, _held: self.hold(rows) }))
    }

    fn scaled(&self, operation: Operation, message: &Message<'_>, form: Form) -> Result<Handle> {
        self.count(operation, message.primes);
        if !self.has_values {
            return self.pattern([Complex64::ZERO].into_iter(), message.primes, form);
        }
        self.pattern((0..message.slots).map(|j| message.slot(j) * message.scale), message.primes, form)
    }

    fn map(&self, operation: Operation, a: &Handle, f: impl Fn(Complex64) -> Complex64) -> Result<Handle> {
        let a = self.open(operation, a)?;
        self.pattern(a.values.iter().copied().map(f), a.primes, a.form)
    }

    fn zip(
        &self,
        operation: Operation,
        a: &Handle,
        b: &Handle,
        f: impl Fn(Complex64, Complex64) -> Complex64,
    ) -> Result<Handle> {
        let (a, b) = (self.open(operation, a)?, b.get::<Pattern>()?);
        let form = if operation == Operation::Tensor { Form::Tensor } else { a.form };
        self.pattern((0..a.values.len().max(b.values.len())).map(|j| f(a.slot(j), b.slot(j))), a.primes, form)
    }

    /// `sum + a * b`.
    fn add_product(&self, operation: Operation, sum: Handle, a: &Handle, b: &Handle) -> Result<Handle> {
        let (old, a, b) = (self.open(operation, &sum)?, a.get::<Pattern>()?, b.get::<Pattern>()?);
        let slots = old.values.len().max(a.values.len()).max(b.values.len());
        let values = Vec::from_iter((0..slots).map(|j| old.slot(j) + a.slot(j) * b.slot(j)));
        let (primes, form) = (old.primes, old.form);
        drop(sum);
        self.pattern(values.into_iter(), primes, form)
    }

    fn rescaled(&self, a: &Pattern) -> Result<Handle> {
        let divisor = self.parameters.primes()[a.primes - 1] as f64;
        self.pattern(a.values.iter().map(|x| x / divisor), a.primes - 1, Form::Ciphertext)
    }

    fn moved(&self, a: &Pattern, element: usize) -> Result<Handle> {
        if !self.has_values {
            return self.pattern(a.values.iter().copied(), a.primes, a.form);
        }
        // Every odd element is a power of 3, which is 1 or 3 modulo 8, or the negative of one.
        let order = 2 * self.parameters.ring();
        let conjugates = element % 8 > 4;
        let power = if conjugates { order - element } else { element };
        let powers = std::iter::successors(Some(1), |x| Some((x * 3) & (order - 1)));
        let step = powers.take(order).position(|x| x == power).unwrap_or(0);
        let moved = (0..a.values.len()).map(|j| a.slot(j + step));
        self.pattern(moved.map(|x| if conjugates { x.conj() } else { x }), a.primes, a.form)
    }

    /// A linear map, whose parts are not counted.
    fn mapped(&self, parts: &[(&Handle, &Schedule)]) -> Result<Handle> {
        let result =
            Schedule::by_parts(&Self::with(self.parameters.clone(), self.has_values, true, false), parts)?;
        let result: &Pattern = result.get()?;
        self.pattern(result.values.iter().copied(), result.primes, Form::Ciphertext)
    }

    /// A ciphertext of `source`, scaled as its modulus is when that becomes our first `primes`.
    fn switched(&self, a: &Handle, source: &Parameters, primes: usize) -> Result<Handle> {
        let a: &Pattern = a.get()?;
        let factor = ratio(&self.parameters.primes()[..primes], &source.primes()[..a.primes]);
        self.pattern(a.values.iter().map(|x| x * factor), primes, Form::Ciphertext)
    }

    /// Counts a key switch, and the scratch rows that it takes while it runs.
    fn switching<'a>(&self, operation: Operation, a: &'a Handle) -> Result<(&'a Pattern, Held)> {
        let a = self.open(operation, a)?;
        Ok((a, self.hold(2 * self.basis(a.primes))))
    }
}

fn no_wire_format() -> Error {
    Error::Backend { backend: "dry run", reason: "encrypts nothing, so it cannot be stored or sent".into() }
}

impl Backend for Simulated {
    fn name(&self) -> &'static str {
        "dry run"
    }
}

impl Primitives for Simulated {
    fn centres_digits(&self) -> bool {
        self.centres_digits
    }

    fn is_outline(&self) -> bool {
        self.is_outline
    }

    fn secret_key(&self) -> Result<Handle> {
        self.key(Operation::SecretKey)
    }

    fn public_key(&self, _: &Handle) -> Result<Handle> {
        self.key(Operation::PublicKey)
    }

    fn switching_key(&self, _: &Handle, _: Purpose) -> Result<Handle> {
        self.key(Operation::SwitchingKey)
    }

    fn encode(&self, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::Encode, message, Form::Plaintext)
    }

    fn encrypt_secret(&self, _: &Handle, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::EncryptSecret, message, Form::Ciphertext)
    }

    fn encrypt_public(&self, _: &Handle, message: &Message<'_>) -> Result<Handle> {
        self.scaled(Operation::EncryptPublic, message, Form::Ciphertext)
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
        let (a, _scratch) = self.switching(Operation::Relinearise, a)?;
        self.pattern(a.values.iter().copied(), a.primes, Form::Ciphertext)
    }

    fn rescale(&self, a: &Handle) -> Result<Handle> {
        self.rescaled(self.open(Operation::Rescale, a)?)
    }

    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle> {
        let whole: &Pattern = a.get()?;
        if whole.primes == primes {
            return Ok(a.clone());
        }
        // Only the rows that stay are copied.
        self.count(Operation::Truncate, primes);
        self.pattern(whole.values.iter().copied(), primes, whole.form)
    }

    fn automorphism(&self, a: &Handle, element: usize, _: &Handle) -> Result<Handle> {
        let (a, _scratch) = self.switching(Operation::Automorphism, a)?;
        self.moved(a, element)
    }

    fn add_into(&self, sum: Handle, a: &Handle) -> Result<Handle> {
        self.zip(Operation::AddInto, &sum, a, |x, y| x + y)
    }

    fn add_tensor(&self, sum: Handle, a: &Handle, b: &Handle) -> Result<Handle> {
        self.add_product(Operation::AddTensor, sum, a, b)
    }

    fn add_plain_product(&self, sum: Handle, a: &Handle, plain: &Handle) -> Result<Handle> {
        self.add_product(Operation::AddPlainProduct, sum, a, plain)
    }

    fn weighted_sum(&self, terms: &[(&Handle, f64)], primes: usize) -> Result<Handle> {
        self.count(Operation::MulConstant, primes);
        self.count_many(Operation::WeightedTerm, primes, terms.len().saturating_sub(1));
        let terms = terms.iter().map(|&(a, constant)| Ok((a.get::<Pattern>()?, constant)));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let slots = terms.iter().map(|(a, _)| a.values.len()).max().unwrap_or(1);
        let slot = |j| terms.iter().map(|(a, constant)| a.slot(j) * constant).sum();
        self.pattern((0..slots).map(slot), primes, Form::Ciphertext)
    }

    fn relinearise_rescale(&self, a: &Handle, _: &Handle) -> Result<Handle> {
        let (a, _scratch) = self.switching(Operation::RelineariseRescale, a)?;
        self.rescaled(a)
    }

    fn sum_of_products(
        &self,
        pairs: &[[&Handle; 2]],
        addend: Option<&Handle>,
        primes: usize,
        key: &Handle,
    ) -> Result<Handle> {
        self.count(Operation::Tensor, primes);
        self.count_many(Operation::AddTensor, primes, pairs.len() - 1);
        self.count_many(Operation::AddInto, primes, addend.iter().len());
        let pairs =
            pairs.iter().map(|[a, b]| Ok([a.get::<Pattern>()?, b.get()?])).collect::<Result<Vec<_>>>()?;
        let addend = addend.map(Handle::get::<Pattern>).transpose()?;
        let slots = pairs.as_flattened().iter().chain(&addend).map(|a| a.values.len()).max().unwrap_or(1);
        let slot =
            |j| pairs.iter().map(|[a, b]| a.slot(j) * b.slot(j)).chain(addend.map(|a| a.slot(j))).sum();
        self.relinearise_rescale(&self.pattern((0..slots).map(slot), primes, Form::Tensor)?, key)
    }

    fn automorphisms(&self, a: &Handle, keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        let (a, _scratch) = self.switching(Operation::Hoist, a)?;
        let digits = a.primes.div_ceil(self.parameters.digit_primes);
        let _extended = self.hold(digits * self.basis(a.primes));
        self.count_many(Operation::HoistedAutomorphism, a.primes, keys.len());
        keys.iter().map(|&(element, _)| self.moved(a, element)).collect()
    }

    fn encode_diagonal(&self, message: &Message<'_>, keep: bool) -> Result<Handle> {
        self.count_many(Operation::ExpandDiagonal, message.primes, usize::from(keep));
        let repeats = self.parameters.ring() / super::subring(message.slots, self.parameters.ring());
        self.scaled(Operation::EncodeDiagonal, message, Form::Diagonal { kept: keep, repeats })
    }

    fn linear_map(&self, parts: &[(&Handle, &Schedule)]) -> Result<Handle> {
        let (&Pattern { primes, .. }, _scratch) = self.switching(Operation::LinearMap, parts[0].0)?;
        for (_, schedule) in parts {
            let babies = schedule.babies.iter().flatten().count();
            let diagonals =
                schedule.giants.iter().flat_map(|giant| &giant.terms).map(|(_, d)| d.get::<Pattern>());
            let diagonals = diagonals.collect::<Result<Vec<_>>>()?;
            let unkept = diagonals.iter().map(|diagonal| match diagonal.form {
                Form::Diagonal { kept: false, repeats } => 1.0 / repeats as f64,
                _ => 0.0,
            });
            self.count_many(Operation::Hoist, primes, babies.min(1));
            self.count_many(Operation::BabyStep, primes, babies);
            self.count_many(Operation::MulDiagonal, primes, diagonals.len());
            self.count_many(Operation::ExpandDiagonal, primes, unkept.sum::<f64>().ceil() as usize);
        }
        let giants = &parts[0].1.giants;
        self.count_many(Operation::GiantStep, primes, giants.iter().flat_map(|giant| &giant.then).count());
        let _sums = self.hold(2 * parts.len() * giants.len() * self.basis(primes));
        self.mapped(parts)
    }

    fn raising(&self) -> Result<&dyn Raising> {
        Ok(self)
    }

    /// The noisiest honest server finds every result transparent, and so adds an encryption of zero to each.
    fn is_transparent(&self, _: &Handle) -> Result<bool> {
        Ok(self.is_outline && !self.centres_digits)
    }

    fn export(&self, _: &Handle, _: Role) -> Result<Arc<Residues>> {
        Err(no_wire_format())
    }

    fn import(&self, _: Residues, _: Role) -> Result<Handle> {
        Err(no_wire_format())
    }
}

impl Raising for Simulated {
    fn passing_secrets(&self) -> Result<Handle> {
        Ok(Handle::new(()))
    }

    fn passing_key(&self, _: &Handle, passing: &Handle, _: Purpose) -> Result<Handle> {
        Ok(passing.clone())
    }

    fn to_sparse(&self, a: &Handle, _: &Handle) -> Result<Handle> {
        Ok(a.clone())
    }

    /// Nothing is encrypted here, so ModRaise adds no multiple of the first prime.
    fn raise(&self, a: &Handle, _: &Handle) -> Result<Handle> {
        let primes = self.parameters.data_primes();
        self.count(Operation::Raise, primes);
        self.pattern(a.get::<Pattern>()?.values.iter().copied(), primes, Form::Ciphertext)
    }

    fn raise_and_map(&self, a: &Handle, schedule: &Schedule) -> Result<Handle> {
        // With one digit, a baby step costs about as much as its diagonal.
        self.count_many(Operation::MulDiagonal, self.parameters.data_primes(), 2 * schedule.babies.len());
        self.mapped(&[(&self.raise(a, &Handle::new(()))?, schedule)])
    }

    fn outer(&self) -> Option<Arc<dyn Backend>> {
        Some(self.outer.clone()?)
    }

    fn enter_outer(&self, a: &Handle) -> Result<Handle> {
        self.outer.as_ref().ok_or(Error::WrongContext)?.switched(a, &self.parameters, 1)
    }

    fn leave_outer(&self, a: &Handle, keys: &[Handle; 2]) -> Result<Handle> {
        self.count_many(Operation::Relinearise, self.parameters.data_primes(), keys.len());
        self.switched(a, self.parameters.upper(), self.parameters.data_primes())
    }
}
