//! The seam between the scheme and the engines that compute it.

mod data;
pub(crate) mod native;
pub(crate) mod random;
mod schedule;
#[cfg(feature = "seal")]
pub(crate) mod seal;
pub(crate) mod simulated;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use data::{Handle, Message, Poly, Purpose, Residues, Role, Slots};
pub(crate) use schedule::{GiantStep, Move, Schedule};

use crate::{Complex64, Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// One implementation of RNS-CKKS for one set of parameters. Sealed, so that it can grow.
///
/// A backend knows nothing of scales or levels. It computes on integer polynomials, each modulo the
/// first so many primes, and the operands of one call have the same primes. Constants are integers
/// held in floats.
///
/// | It does | For |
/// |---|---|
/// | key generation, encoding, encryption and decryption | the keys |
/// | sums, products, rescaling, relinearisation and automorphisms | the [`Evaluator`](crate::Evaluator) |
/// | running sums, hoisted rotations and linear maps, by default from the simple operations | speed |
/// | raising the modulus, if it can | bootstrapping |
/// | giving and taking residues in the form that all engines share | the [`wire`](crate::wire) |
///
/// A program picks one with an [`Engine`](crate::Engine), and may ask its name. The operations check no
/// argument and change with the engines, so they are hidden here: call the evaluator and the keys.
pub trait Backend: sealed::Sealed + Send + Sync {
    /// `native`, `seal` or `dry run`.
    fn name(&self) -> &'static str;
    /// The vector kernel in use: `avx512`, `avx2`, `neon` or `portable`.
    fn kernel(&self) -> &'static str;
    /// Whether key switching takes its digits from `-q/2..q/2`. Digits from `0..q` leave more noise.
    #[doc(hidden)]
    fn centres_digits(&self) -> bool {
        true
    }

    /// Whether its streams leave the residues out, as those of a rehearsal do.
    #[doc(hidden)]
    fn is_outline(&self) -> bool {
        false
    }

    /// A uniform ternary secret.
    #[doc(hidden)]
    fn secret_key(&self) -> Result<Handle>;
    /// An encryption of zero, over the data primes and the first special one.
    #[doc(hidden)]
    fn public_key(&self, secret: &Handle) -> Result<Handle>;
    /// The key that brings a polynomial of the secret back under the secret.
    #[doc(hidden)]
    fn switching_key(&self, secret: &Handle, purpose: Purpose) -> Result<Handle>;

    /// The plaintext whose slots are the scaled values.
    #[doc(hidden)]
    fn encode(&self, message: &Message<'_>) -> Result<Handle>;
    /// Encodes, and encrypts with the secret key.
    #[doc(hidden)]
    fn encrypt_secret(&self, secret: &Handle, message: &Message<'_>) -> Result<Handle>;
    /// Encodes, and encrypts with the public key.
    #[doc(hidden)]
    fn encrypt_public(&self, public: &Handle, message: &Message<'_>) -> Result<Handle>;
    /// The first `count` slots, divided by `scale`. They should be within `reach`, which an engine may use to
    /// save time, but which never changes the result.
    #[doc(hidden)]
    fn decrypt(
        &self,
        secret: &Handle,
        a: &Handle,
        scale: f64,
        reach: f64,
        count: usize,
    ) -> Result<Vec<Complex64>>;
    /// All `N` coefficients.
    #[doc(hidden)]
    fn decrypt_coefficients(&self, secret: &Handle, a: &Handle) -> Result<Vec<f64>>;

    /// `a + b`, where both have two polynomials or both have three.
    #[doc(hidden)]
    fn add(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// `a - b`.
    #[doc(hidden)]
    fn sub(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// `-a`.
    #[doc(hidden)]
    fn negate(&self, a: &Handle) -> Result<Handle>;
    /// `a + plain`.
    #[doc(hidden)]
    fn add_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle>;
    /// `a + constant`.
    #[doc(hidden)]
    fn add_constant(&self, a: &Handle, constant: f64) -> Result<Handle>;
    /// `a * plain`.
    #[doc(hidden)]
    fn mul_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle>;
    /// `a * constant`.
    #[doc(hidden)]
    fn mul_constant(&self, a: &Handle, constant: f64) -> Result<Handle>;
    /// `a * b`, as three polynomials.
    #[doc(hidden)]
    fn tensor(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// From three polynomials back to two.
    #[doc(hidden)]
    fn relinearise(&self, a: &Handle, key: &Handle) -> Result<Handle>;
    /// Divides by the last prime, rounds, and drops that prime.
    #[doc(hidden)]
    fn rescale(&self, a: &Handle) -> Result<Handle>;
    /// Keeps only the first `primes` primes.
    #[doc(hidden)]
    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle>;
    /// `a(X^element)`, under the same secret.
    #[doc(hidden)]
    fn automorphism(&self, a: &Handle, element: usize, key: &Handle) -> Result<Handle>;
    /// Whether the mask is gone modulo some prime, so that no key is needed to read `a`.
    #[doc(hidden)]
    fn is_transparent(&self, a: &Handle) -> Result<bool>;

    /// The form that all engines share, and that the wire carries.
    #[doc(hidden)]
    fn export(&self, object: &Handle, role: Role) -> Result<Arc<Residues>>;
    /// The inverse of `export`, for residues whose sizes and ranges have been checked.
    #[doc(hidden)]
    fn import(&self, residues: Residues, role: Role) -> Result<Handle>;

    /// Encodes, and adds to an exported ciphertext.
    #[doc(hidden)]
    fn add_message(&self, a: Residues, message: &Message<'_>) -> Result<Handle> {
        self.add_plain(&self.import(a, Role::Ciphertext)?, &self.encode(message)?)
    }

    /// `sum + a`, in place if `sum` is not shared.
    #[doc(hidden)]
    fn add_into(&self, sum: Handle, a: &Handle) -> Result<Handle> {
        self.add(&sum, a)
    }

    /// `sum + a * b`, as three polynomials.
    #[doc(hidden)]
    fn add_tensor(&self, sum: Handle, a: &Handle, b: &Handle) -> Result<Handle> {
        self.add_into(sum, &self.tensor(a, b)?)
    }

    /// `sum + a * plain`.
    #[doc(hidden)]
    fn add_plain_product(&self, sum: Handle, a: &Handle, plain: &Handle) -> Result<Handle> {
        self.add_into(sum, &self.mul_plain(a, plain)?)
    }

    /// The sum of one or more ciphertexts times constants, over their first `primes` primes.
    #[doc(hidden)]
    fn weighted_sum(&self, terms: &[(&Handle, f64)], primes: usize) -> Result<Handle> {
        let term = |&(a, constant): &(&Handle, f64)| self.mul_constant(&self.truncate(a, primes)?, constant);
        terms[1..].iter().try_fold(term(&terms[0])?, |sum, next| self.add_into(sum, &term(next)?))
    }

    /// `relinearise`, then `rescale`.
    #[doc(hidden)]
    fn relinearise_rescale(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        self.rescale(&self.relinearise(a, key)?)
    }

    /// Many automorphisms of one ciphertext.
    #[doc(hidden)]
    fn automorphisms(&self, a: &Handle, keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        keys.iter().map(|(element, key)| self.automorphism(a, *element, key)).collect()
    }

    /// A plaintext for `linear_map`. Unless it is to `keep`, it may trade time at each use for memory.
    #[doc(hidden)]
    fn encode_diagonal(&self, message: &Message<'_>, _keep: bool) -> Result<Handle> {
        self.encode(message)
    }

    /// A sum of automorphisms of `a` times diagonals, rescaled.
    #[doc(hidden)]
    fn linear_map(&self, a: &Handle, schedule: &Schedule) -> Result<Handle> {
        schedule.by_parts(self, a)
    }

    /// The keys to a new sparse secret and back from it.
    #[doc(hidden)]
    fn raising_keys(&self, _secret: &Handle) -> Result<[Handle; 2]> {
        Err(cannot_bootstrap(self.name()))
    }

    /// From the first prime to all data primes. Each coefficient gains a small multiple of the first prime.
    #[doc(hidden)]
    fn raise(&self, _a: &Handle, _to_sparse: &Handle, _from_sparse: &Handle) -> Result<Handle> {
        Err(cannot_bootstrap(self.name()))
    }
}

pub(crate) fn cannot_bootstrap(backend: &'static str) -> Error {
    Error::Backend { backend, reason: "cannot bootstrap; use the native backend".into() }
}
