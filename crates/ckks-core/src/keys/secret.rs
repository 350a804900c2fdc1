//! The key that decrypts.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::encrypt_with;
use crate::backend::native::Native;
use crate::backend::{Handle, Primitives, Purpose, Role};
use crate::memory::require_memory;
use crate::noise::{Estimate, rounding};
use crate::{Approximate, Ciphertext, Complex64, Context, Error, EvaluationKeys, KeyId, KeySet, PublicKey};
use crate::{Engine, Result, Totals, Values};

/// Decrypts, and makes the other keys. It is wiped when dropped, and never printed.
pub struct SecretKey {
    pub(crate) context: Context,
    pub(crate) id: KeyId,
    pub(crate) handle: Handle,
}

impl SecretKey {
    /// A new key, uniform over the ternary polynomials.
    pub fn generate(context: &Context) -> Result<Self> {
        let backend = context.backend();
        let handle = backend.secret_key()?;
        // Only the native engine makes the same public key each time.
        let id = match backend.name() == Engine::Native.name() {
            true => KeyId::of(context, &backend.public_key(&handle)?)?,
            false => KeyId::random()?,
        };
        Ok(Self { context: context.clone(), id, handle })
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its public name.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Makes the public key.
    pub fn public_key(&self) -> Result<PublicKey> {
        let backend = self.context.backend();
        let handle = if self.id.is_hash() && backend.name() != Engine::Native.name() {
            // The id is the hash of the native engine's public key, so that engine must make it.
            let native = Native::new(self.context.parameters().clone(), self.context.kernel())?;
            let secret = Arc::unwrap_or_clone(backend.export(&self.handle, Role::SecretKey)?);
            let key = native.public_key(&native.import(secret, Role::SecretKey)?)?;
            backend.import(Arc::unwrap_or_clone(key.into_shared()?), Role::PublicKey)?
        } else {
            backend.public_key(&self.handle)?
        };
        Ok(PublicKey { context: self.context.clone(), id: self.id, handle, is_unseeded: false })
    }

    /// Makes the keys that an [`Evaluator`](crate::Evaluator) needs for `set`, unless they would not fit in
    /// the memory that is free.
    pub fn evaluation_keys(&self, set: &KeySet) -> Result<EvaluationKeys> {
        let keys = self.switching_keys(set, usize::MAX)?;
        require_memory(set.memory_bytes(self.context.parameters()))?;
        let switching = keys.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(EvaluationKeys { public: self.public_key()?, switching: Arc::new(switching) })
    }

    /// The switching keys of `set`, made up to `count` at a time as they are asked for.
    pub(crate) fn switching_keys(
        &self,
        set: &KeySet,
        count: usize,
    ) -> Result<impl Iterator<Item = Result<Vec<(Purpose, Handle)>>>> {
        let (parameters, backend) = (self.context.parameters(), self.context.backend());
        let purposes = Vec::from_iter(set.purposes(parameters));
        ensure!(
            purposes.is_empty() || !parameters.special().is_empty(),
            Error::Parameters,
            "products and rotations need a special prime; add one"
        );
        let draw = || parameters.require_bootstrapping().and_then(|_| backend.raising()?.passing_secrets());
        let passing = purposes.iter().any(|purpose| purpose.is_passing()).then(draw).transpose()?;
        let make = move |purpose: Purpose| match passing.as_ref().filter(|_| purpose.is_passing()) {
            Some(passing) => backend.raising()?.passing_key(&self.handle, passing, purpose),
            None => backend.switching_key(&self.handle, purpose),
        };
        let groups = Vec::from_iter(purposes.chunks(count).map(<[_]>::to_vec));
        Ok(groups
            .into_iter()
            .map(move |group| fan_out::try_map(group, |purpose| Ok((purpose, make(purpose)?)))))
    }

    /// Encrypts up to `N/2` values. Next to [`PublicKey::encrypt`] it is quicker and less noisy, and
    /// the result takes half the bytes.
    pub fn encrypt(&self, values: &Values<'_>) -> Result<Ciphertext> {
        let noise = self.context.parameters().secret_encryption_noise();
        encrypt_with(&self.context, self.id, values, noise, |message| {
            self.context.backend().encrypt_secret(&self.handle, message)
        })
    }

    /// The real parts of the values, rounded to multiples of [`Ciphertext::step`].
    ///
    /// # Errors
    /// [`Error::Erased`] if rounding has left no digit: the step is at least 1 or twice the bound, and no value is
    /// past one step. Where such a result may rightly be zero, use [`SecretKey::decrypt_within`].
    pub fn decrypt(&self, ciphertext: &Ciphertext) -> Result<Vec<f64>> {
        let values = self.decrypt_rounded(ciphertext)?;
        require_digits(ciphertext, values.iter().copied()).map(|()| values)
    }

    /// As [`SecretKey::decrypt`], for a caller who knows what error it can bear, however small the values are.
    ///
    /// # Errors
    /// If [`Ciphertext::error_bound`] is past `tolerance`.
    pub fn decrypt_within(&self, ciphertext: &Ciphertext, tolerance: f64) -> Result<Vec<f64>> {
        let error = ciphertext.error_bound();
        ensure!(
            error <= tolerance,
            "the result may be off by {error:.1e}, and {tolerance:.1e} is allowed; use a larger scale"
        );
        self.decrypt_rounded(ciphertext)
    }

    fn decrypt_rounded(&self, ciphertext: &Ciphertext) -> Result<Vec<f64>> {
        let values = self.decrypt_unrounded(ciphertext)?;
        ciphertext.estimate.require_signal()?;
        let round = rounding(ciphertext.step());
        Ok(self.context.kernel().vectorise(
            #[inline(always)]
            || {
                let mut reals = vec![0.0; values.0.len()];
                reals.iter_mut().zip(&values.0).for_each(|(real, value)| *real = round(value.re));
                reals
            },
        ))
    }

    /// The values, with both parts rounded to multiples of [`Ciphertext::step`].
    ///
    /// # Errors
    /// As [`SecretKey::decrypt`].
    pub fn decrypt_complex(&self, ciphertext: &Ciphertext) -> Result<Vec<Complex64>> {
        let values = self.decrypt_unrounded(ciphertext)?;
        ciphertext.estimate.require_signal()?;
        let round = rounding(ciphertext.step());
        let values = Vec::from_iter(values.0.iter().map(|z| Complex64::new(round(z.re), round(z.im))));
        require_digits(ciphertext, values.iter().flat_map(|z| [z.re, z.im])).map(|()| values)
    }

    /// The totals in order, each rounded to a power of two that is past twice its noise's reach.
    pub fn decrypt_totals(&self, totals: &Totals) -> Result<Vec<Approximate>> {
        self.id.require_owns(totals.key)?;
        self.context.require_same(&totals.context)?;
        let coefficients =
            Zeroizing::new(self.context.backend().decrypt_coefficients(&self.handle, &totals.handle)?);
        let spaced =
            coefficients.iter().step_by(coefficients.len() / totals.entries.len().next_power_of_two());
        let read = |(position, (coefficient, &(scale, estimate))): (usize, (&f64, &(f64, Estimate)))| {
            let value = coefficient / scale;
            let step = estimate.total_step();
            estimate.require_signal()?;
            match value.abs() <= estimate.bound + estimate.decrypted_error() {
                true => Ok(Approximate::new(rounding(step)(value), estimate.noise.hypot(step / 3.0))),
                false => Err(Error::Implausible { position, bound: estimate.bound }),
            }
        };
        spaced.zip(&totals.entries).enumerate().map(read).collect()
    }

    pub(crate) fn decrypt_unrounded(&self, ciphertext: &Ciphertext) -> Result<Unrounded> {
        ciphertext.require_under(&self.context, self.id)?;
        let Ciphertext { handle, position, shape, .. } = ciphertext;
        let limit = ciphertext.bound() + ciphertext.error_bound();
        let backend = self.context.backend();
        let values = Unrounded(backend.decrypt(&self.handle, handle, position.scale, limit, shape.len)?);
        match values.0.iter().position(|value| !(value.re.abs() <= limit && value.im.abs() <= limit)) {
            Some(position) => Err(Error::Implausible { position, bound: ciphertext.bound() }),
            None => Ok(values),
        }
    }
}

/// Values with their noise. Together with their ciphertext they reveal the key, so they are wiped on drop.
pub(crate) struct Unrounded(pub Vec<Complex64>);

impl Drop for Unrounded {
    fn drop(&mut self) {
        self.0.fill(Complex64::ZERO);
        zeroize::optimization_barrier(self.0.as_slice());
    }
}

/// Refuses the rounded `values` of `a` if none can be told from zero. A step below 1 tells that well enough, unless
/// it is so far past the bound that any value would round to zero.
fn require_digits(a: &Ciphertext, mut values: impl Iterator<Item = f64>) -> Result<()> {
    let step = a.step();
    let bound = a.bound();
    let is_coarse = !a.is_empty() && bound > 0.0 && step >= (2.0 * bound).min(1.0);
    match is_coarse && values.all(|value| value.abs() <= step) {
        true => Err(Error::Erased { step, bound }),
        false => Ok(()),
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SecretKey({})", self.id)
    }
}

/// The values of all `chunks`, end to end. They are one result, so small ones are not erased beside large ones.
///
/// # Errors
/// As [`SecretKey::decrypt`].
pub fn decrypt_chunks(secret: &SecretKey, chunks: &[Ciphertext]) -> Result<Vec<f64>> {
    let values = fan_out::try_map(chunks, |chunk| secret.decrypt_rounded(chunk))?.concat();
    let coarsest = chunks.iter().max_by(|a, b| a.step().total_cmp(&b.step()));
    coarsest.map_or(Ok(()), |chunk| require_digits(chunk, values.iter().copied())).map(|()| values)
}
