//! Computing on ciphertexts.

mod accumulator;
mod align;
pub(crate) mod bootstrap;
mod linear;
pub(crate) mod polynomial;
mod rotate;
mod totals;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use accumulator::Accumulator;

use crate::backend::{Backend, Handle, Primitives, Purpose};
use crate::ciphertext::Position;
use crate::fourier::Fourier;
use crate::keys::{Need, key_for};
use crate::noise::Estimate;
use crate::{
    Ciphertext, Context, Error, EvaluationKeys, KeyId, KeySet, Parameters, Plaintext, PublicKey, Result,
    Scaling, Values,
};

/// Computes on ciphertexts. It cannot hold or make a secret key. Clones are cheap.
///
/// Operands may be at any levels: it aligns them by multiplying and rescaling, and counts the
/// error. Each product uses one level, except by an integer. A product with a plaintext or a scalar
/// puts off its rescaling until the next product, so sums and rotations in between lose no precision.
/// With [`Scaling::FixedManual`] every product waits for [`Evaluator::rescale`].
///
/// A shorter operand counts as padded with zeros, and one with fewer slots repeats. A result that could
/// be read without the key, such as `x - x`, is encrypted again.
#[derive(Clone, Debug)]
pub struct Evaluator {
    context: Context,
    key: KeyId,
    pub(crate) public: Option<PublicKey>,
    pub(crate) switching: Arc<BTreeMap<Purpose, Handle>>,
    /// In a dry run every key exists, and is noted here when used.
    keys_used: Option<Arc<Mutex<KeySet>>>,
    /// Whether products leave rescaling to the caller.
    manual: bool,
    /// Whether an operand with too few levels is bootstrapped.
    bootstraps: bool,
    /// The matrices of bootstrapping, by their slots.
    fourier: Arc<Mutex<BTreeMap<usize, Arc<Fourier>>>>,
}

impl Evaluator {
    /// An evaluator with [`EvaluationKeys`], or with only a [`PublicKey`].
    pub fn new(keys: impl Into<EvaluationKeys>) -> Self {
        let EvaluationKeys { public, switching } = keys.into();
        let keyless = Self::keyless(&public.context, public.id);
        Self { public: Some(public), switching, ..keyless }
    }

    /// An evaluator with no key at all, for sums and scalings of what is under key `id`.
    pub fn keyless(context: &Context, id: KeyId) -> Self {
        let manual = context.parameters().scaling() == Scaling::FixedManual;
        Self {
            context: context.clone(),
            key: id,
            public: None,
            switching: Arc::default(),
            keys_used: None,
            manual,
            bootstraps: false,
            fourier: Arc::default(),
        }
    }

    pub(crate) fn recording(keys: EvaluationKeys, keys_used: Arc<Mutex<KeySet>>) -> Self {
        Self { keys_used: Some(keys_used), ..Self::new(keys) }
    }

    /// The context that it computes in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// `a + b`.
    pub fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Result<Ciphertext> {
        self.add_or_sub(a, b, Primitives::add)
    }

    /// `a - b`.
    pub fn sub(&self, a: &Ciphertext, b: &Ciphertext) -> Result<Ciphertext> {
        self.add_or_sub(a, b, Primitives::sub)
    }

    fn add_or_sub<'a>(
        &'a self,
        a: &Ciphertext,
        b: &Ciphertext,
        operation: fn(&(dyn Backend + 'a), &Handle, &Handle) -> Result<Handle>,
    ) -> Result<Ciphertext> {
        let shape = self.check(a)?.shape.join(self.check(b)?.shape)?;
        let (a, b) = self.align(self.zero_padding(a, shape)?, self.zero_padding(b, shape)?)?;
        let handle = operation(self.backend(), &a.handle, &b.handle)?;
        self.finalise(Ciphertext { handle, shape, estimate: a.estimate.plus(b.estimate), ..a })
    }

    /// `-a`.
    pub fn negate(&self, a: &Ciphertext) -> Result<Ciphertext> {
        Ok(Ciphertext { handle: self.backend().negate(&self.check(a)?.handle)?, ..a.clone() })
    }

    /// `a + plain`.
    pub fn add_plain(&self, a: &Ciphertext, plain: &Plaintext) -> Result<Ciphertext> {
        self.context.require_same(&plain.context)?;
        let shape = self.check(a)?.shape.join(plain.shape)?;
        let a = self.zero_padding(a, shape)?;
        let (encoded, estimate) = plain.encoded(shape, a.position.level, a.position.scale)?;
        let handle = self.backend().add_plain(&a.handle, &encoded)?;
        self.finalise(Ciphertext { handle, shape, estimate: a.estimate.plus(estimate), ..a })
    }

    /// `a - plain`.
    pub fn sub_plain(&self, a: &Ciphertext, plain: &Plaintext) -> Result<Ciphertext> {
        self.negate(&self.add_plain(&self.negate(a)?, plain)?)
    }

    /// `a + scalar` in every value, and not in the padding.
    pub fn add_scalar(&self, a: &Ciphertext, scalar: f64) -> Result<Ciphertext> {
        require_finite(0, scalar)?;
        if self.check(a)?.shape.is_padded() {
            return self.add_plain(a, &Plaintext::filled(&self.context, a.shape, scalar)?);
        }
        let estimate = a.estimate.plus(Estimate::constant(scalar, a.position.scale));
        let sum = Ciphertext { estimate, ..a.clone() }.in_range()?;
        let handle = self.backend().add_constant(&a.handle, (scalar * a.position.scale).round())?;
        Ok(Ciphertext { handle, ..sum })
    }

    /// `a * b`, relinearised, and rescaled unless the scaling is manual.
    pub fn mul(&self, a: &Ciphertext, b: &Ciphertext) -> Result<Ciphertext> {
        let key = self.switching_key(Need::Products, Purpose::Relinearise)?;
        let (product, b) = self.factors(a, b)?;
        let tensor = self.backend().tensor(&product.handle, &b)?;
        if self.manual {
            return self.finalise(self.after_switch(product, self.backend().relinearise(&tensor, &key)?));
        }
        let handle = self.backend().relinearise_rescale(&tensor, &key)?;
        self.finalise(self.after_rescale(self.after_switch(product, handle)))
    }

    /// `a * a`.
    pub fn square(&self, a: &Ciphertext) -> Result<Ciphertext> {
        let a = self.factor(a)?;
        self.mul(&a, &a)
    }

    /// `a * plain`.
    pub fn mul_plain(&self, a: &Ciphertext, plain: &Plaintext) -> Result<Ciphertext> {
        let (product, plain) = self.plain_factors(a, plain)?;
        self.finalise(Ciphertext { handle: self.backend().mul_plain(&product.handle, &plain)?, ..product })
    }

    /// `a * scalar`.
    pub fn mul_scalar(&self, a: &Ciphertext, scalar: f64) -> Result<Ciphertext> {
        self.weighted_sum(&[(a, scalar)])
    }

    /// The sum of ciphertexts times scalars, in one pass and one level.
    pub fn weighted_sum(&self, terms: &[(&Ciphertext, f64)]) -> Result<Ciphertext> {
        let &(first, _) = terms.first().ok_or_else(empty_sum)?;
        let mut shape = first.shape;
        for (position, &(a, weight)) in terms.iter().enumerate() {
            require_finite(position, weight)?;
            shape = shape.join(self.check(a)?.shape)?;
        }
        let confined = terms.iter().map(|&(a, weight)| Ok((self.zero_padding(a, shape)?, weight)));
        let mut terms = confined.collect::<Result<Vec<_>>>()?;
        let mut target = terms[0].0.position;
        if !terms.iter().all(|(a, weight)| weight.fract() == 0.0 && a.position == target) {
            terms = terms.iter().map(|(a, weight)| Ok((self.factor(a)?, *weight))).collect::<Result<_>>()?;
            let level = terms.iter().map(|(a, _)| a.position.level).min().unwrap_or(0);
            target = Position::product(self.parameters(), level)?;
        }
        self.finalise(Ciphertext { shape, ..self.scaled_sum(&terms, target)? })
    }

    /// Aligns the factors of `a * b`. Returns the product's metadata with the handle of `a`, and the handle of `b`.
    fn factors(&self, a: &Ciphertext, b: &Ciphertext) -> Result<(Ciphertext, Handle)> {
        let (a, b) = (self.factor(a)?, self.factor(b)?);
        let level = a.level().min(b.level());
        let target = Position::product(self.parameters(), level)?;
        let (a, b) = (self.lower(&a, level)?, self.lower(&b, level)?);
        let position = Position { scale: a.position.scale * b.position.scale, ..target };
        let shape = a.shape.join(b.shape)?;
        let estimate = a.estimate.times(b.estimate);
        Ok((Ciphertext { position, shape, estimate, ..a }.in_range()?, b.handle))
    }

    /// As `factors`, with the plaintext encoded so that the product gets its level's usual scale.
    fn plain_factors(&self, a: &Ciphertext, plain: &Plaintext) -> Result<(Ciphertext, Handle)> {
        self.context.require_same(&plain.context)?;
        let a = self.factor(a)?;
        let position = Position::product(self.parameters(), a.level())?;
        let usual = self.parameters().scale(position.level);
        let (encoded, estimate) =
            plain.encoded(plain.shape, position.level, usual * (usual / a.position.scale))?;
        let shape = a.shape.join(plain.shape)?;
        let estimate = a.estimate.times(estimate);
        Ok((Ciphertext { position, shape, estimate, ..a }.in_range()?, encoded))
    }

    /// Gives `a` the result of a key switch, and adds the noise of that to its estimate.
    fn after_switch(&self, a: Ciphertext, handle: Handle) -> Ciphertext {
        let noise = self.context.switching_noise(a.position.level) / a.position.scale;
        Ciphertext { handle, estimate: a.estimate.with_noise(noise), ..a }
    }

    /// Refuses an operand that is under another key or context.
    fn check<'a>(&self, a: &'a Ciphertext) -> Result<&'a Ciphertext> {
        a.require_under(&self.context, self.key).map(|()| a)
    }

    /// The last step of an operation: checks the range, and rerandomises a transparent result.
    fn finalise(&self, result: Ciphertext) -> Result<Ciphertext> {
        if self.backend().is_transparent(&result.handle)? {
            self.rerandomise(result)
        } else {
            result.in_range()
        }
    }

    /// Adds a fresh encryption of zero.
    fn rerandomise(&self, mut result: Ciphertext) -> Result<Ciphertext> {
        let public = self.public.as_ref().ok_or_else(|| Error::MissingKey {
            purpose: "hiding a result that anyone could read, such as x - x".into(),
            remedy: "`SecretKey::public_key`".into(),
        })?;
        let level = result.position.level.min(self.parameters().depth());
        let mut zero = public.encrypt(&Values::new(&[], 0.0).at_level(level))?;
        if zero.primes() > result.primes() {
            zero.handle = self.backend().truncate(&zero.handle, result.primes())?;
        }
        result.handle = self.backend().add(&result.handle, &zero.handle)?;
        let noise = self.parameters().public_encryption_noise() / result.position.scale;
        result.estimate = result.estimate.with_noise(noise);
        result.in_range()
    }

    fn switching_key(&self, need: Need, purpose: Purpose) -> Result<Handle> {
        if let Some(used) = &self.keys_used {
            used.lock().unwrap_or_else(PoisonError::into_inner).0.insert(need);
            return Ok(Handle::new(()));
        }
        key_for(&self.switching, purpose).cloned().ok_or_else(|| need.missing())
    }

    fn backend(&self) -> &dyn Backend {
        self.context.backend()
    }

    fn parameters(&self) -> &Parameters {
        self.context.parameters()
    }
}

fn require_finite(position: usize, value: f64) -> Result<()> {
    if value.is_finite() { Ok(()) } else { Err(Error::NotFinite { position, value }) }
}

fn empty_sum() -> Error {
    Error::Argument("there is nothing to add up; give at least one ciphertext".into())
}
