//! The interface between the scheme and the backends that compute it.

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

pub(crate) use data::{
    Handle, Message, Poly, Purpose, Residues, Role, Slots, extent, memory_bytes, packed_bytes, subring,
};
pub(crate) use schedule::{GiantStep, Move, Schedule};

use crate::{Complex64, Error, Result};

/// One implementation of RNS-CKKS for one set of parameters. Sealed, so that it can grow.
///
/// A program picks one with an [`Engine`](crate::Engine), and may ask its name. It computes through the
/// [`Evaluator`](crate::Evaluator) and the keys, which check their arguments.
#[expect(private_bounds, reason = "only this crate may implement or call the primitives")]
pub trait Backend: Primitives + Send + Sync {
    /// `native`, `seal` or `dry run`.
    fn name(&self) -> &'static str;
    /// The vector kernel in use: `avx512`, `avx2`, `neon` or `portable`.
    fn kernel(&self) -> &'static str {
        "portable"
    }
}

/// What a backend computes. No method checks its arguments.
///
/// A backend knows nothing of scales or levels. It computes on integer polynomials, each modulo a
/// prefix of the primes, and the operands of one call have the same primes. Constants are integers
/// held in floats. Fused operations have defaults, which a backend may replace for speed.
pub(crate) trait Primitives {
    /// Whether key switching takes its digits from `-q/2..q/2`. Digits from `0..q` leave more noise.
    fn centres_digits(&self) -> bool {
        true
    }

    /// Whether its streams leave the residues out, as those of a rehearsal do.
    fn is_outline(&self) -> bool {
        false
    }

    /// A uniform ternary secret.
    fn secret_key(&self) -> Result<Handle>;
    /// An encryption of zero, over the data primes and the first special one.
    fn public_key(&self, secret: &Handle) -> Result<Handle>;
    /// A relinearisation key or a Galois key.
    fn switching_key(&self, secret: &Handle, purpose: Purpose) -> Result<Handle>;

    /// The plaintext whose slots are the scaled values.
    fn encode(&self, message: &Message<'_>) -> Result<Handle>;
    /// Encodes, and encrypts with the secret key.
    fn encrypt_secret(&self, secret: &Handle, message: &Message<'_>) -> Result<Handle>;
    /// Encodes, and encrypts with the public key.
    fn encrypt_public(&self, public: &Handle, message: &Message<'_>) -> Result<Handle>;
    /// The first `count` slots, divided by `scale`. They should be within `reach`, which an engine may use to
    /// save time, but which never changes the result.
    fn decrypt(
        &self,
        secret: &Handle,
        a: &Handle,
        scale: f64,
        reach: f64,
        count: usize,
    ) -> Result<Vec<Complex64>>;
    /// All `N` coefficients.
    fn decrypt_coefficients(&self, secret: &Handle, a: &Handle) -> Result<Vec<f64>>;

    /// `a + b`, where both have two polynomials or both have three.
    fn add(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// `a - b`.
    fn sub(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// `-a`.
    fn negate(&self, a: &Handle) -> Result<Handle>;
    /// `a + plain`.
    fn add_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle>;
    /// `a + constant`.
    fn add_constant(&self, a: &Handle, constant: f64) -> Result<Handle>;
    /// `a * plain`.
    fn mul_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle>;
    /// `a * constant`.
    fn mul_constant(&self, a: &Handle, constant: f64) -> Result<Handle>;
    /// `a * b`, as three polynomials.
    fn tensor(&self, a: &Handle, b: &Handle) -> Result<Handle>;
    /// From three polynomials back to two.
    fn relinearise(&self, a: &Handle, key: &Handle) -> Result<Handle>;
    /// Divides by the last prime, rounds, and drops that prime.
    fn rescale(&self, a: &Handle) -> Result<Handle>;
    /// Keeps only the first `primes` primes.
    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle>;
    /// `a(X^element)`, under the same secret.
    fn automorphism(&self, a: &Handle, element: usize, key: &Handle) -> Result<Handle>;
    /// Whether `c1` is zero modulo some prime, so that no key is needed to read `a`.
    fn is_transparent(&self, a: &Handle) -> Result<bool>;

    /// Converts an object to the form that all backends share and that streams carry.
    fn export(&self, object: &Handle, role: Role) -> Result<Arc<Residues>>;
    /// The inverse of `export`, for residues whose sizes and ranges have been checked.
    fn import(&self, residues: Residues, role: Role) -> Result<Handle>;

    /// Encodes, and adds to an exported ciphertext.
    fn add_message(&self, a: Residues, message: &Message<'_>) -> Result<Handle> {
        self.add_plain(&self.import(a, Role::Ciphertext)?, &self.encode(message)?)
    }

    /// `sum + a`, in place if `sum` is not shared.
    fn add_into(&self, sum: Handle, a: &Handle) -> Result<Handle> {
        self.add(&sum, a)
    }

    /// `sum + a * b`, as three polynomials.
    fn add_tensor(&self, sum: Handle, a: &Handle, b: &Handle) -> Result<Handle> {
        self.add_into(sum, &self.tensor(a, b)?)
    }

    /// `sum + a * plain`.
    fn add_plain_product(&self, sum: Handle, a: &Handle, plain: &Handle) -> Result<Handle> {
        self.add_into(sum, &self.mul_plain(a, plain)?)
    }

    /// The sum of one or more ciphertexts times constants, over their first `primes` primes.
    fn weighted_sum(&self, terms: &[(&Handle, f64)], primes: usize) -> Result<Handle> {
        let term = |&(a, constant): &(&Handle, f64)| self.mul_constant(&self.truncate(a, primes)?, constant);
        terms[1..].iter().try_fold(term(&terms[0])?, |sum, next| self.add_into(sum, &term(next)?))
    }

    /// `relinearise`, then `rescale`.
    fn relinearise_rescale(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        self.rescale(&self.relinearise(a, key)?)
    }

    /// The products of one or more pairs and `addend`, summed over their first `primes` primes, and then
    /// relinearised and rescaled once.
    fn sum_of_products(
        &self,
        pairs: &[[&Handle; 2]],
        addend: Option<&Handle>,
        primes: usize,
        key: &Handle,
    ) -> Result<Handle> {
        let cut = |a| self.truncate(a, primes);
        let first = self.tensor(&cut(pairs[0][0])?, &cut(pairs[0][1])?)?;
        let sum =
            pairs[1..].iter().try_fold(first, |sum, &[a, b]| self.add_tensor(sum, &cut(a)?, &cut(b)?))?;
        self.rescale(
            &addend.into_iter().try_fold(self.relinearise(&sum, key)?, |sum, a| self.add_into(sum, a))?,
        )
    }

    /// Many automorphisms of one ciphertext, which a backend may hoist.
    fn automorphisms(&self, a: &Handle, keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        keys.iter().map(|(element, key)| self.automorphism(a, *element, key)).collect()
    }

    /// A plaintext for `linear_map`. Without `keep`, a backend may save memory and redo its NTTs at each use.
    fn encode_diagonal(&self, message: &Message<'_>, _keep: bool) -> Result<Handle> {
        self.encode(message)
    }

    /// A sum of automorphisms times diagonals, over one or more inputs. Their schedules have the same giant steps.
    fn linear_map(&self, parts: &[(&Handle, &Schedule)]) -> Result<Handle> {
        Schedule::by_parts(self, parts)
    }

    /// What only bootstrapping needs.
    fn raising(&self) -> Result<&dyn Raising>;
}

/// ModRaise, with sparse-secret encapsulation, and the ways into and out of the outer ring of nested parameters.
pub(crate) trait Raising: Sync {
    /// A new sparse secret, and one for any outer ring. They serve only to make keys.
    fn passing_secrets(&self) -> Result<Handle>;
    /// A key to or from one of those.
    fn passing_key(&self, secret: &Handle, passing: &Handle, purpose: Purpose) -> Result<Handle>;

    /// Puts a ciphertext of the first prime under the sparse secret.
    fn to_sparse(&self, a: &Handle, key: &Handle) -> Result<Handle>;
    /// From there to all data primes. Each coefficient gains a small multiple of the first prime.
    fn raise(&self, a: &Handle, from_sparse: &Handle) -> Result<Handle>;
    /// The same, and then a linear map of baby steps alone, each of which has a key back from the sparse secret.
    fn raise_and_map(&self, a: &Handle, schedule: &Schedule) -> Result<Handle>;

    /// The backend of the outer ring, if there is one.
    fn outer(&self) -> Option<Arc<dyn Backend>>;
    /// From our first prime to that ring's. The slots repeat there, and are scaled as the modulus is.
    fn enter_outer(&self, a: &Handle) -> Result<Handle>;
    /// From its base primes and its secret to our data primes and ours, scaled likewise.
    fn leave_outer(&self, a: &Handle, keys: &[Handle; 2]) -> Result<Handle>;
}

pub(crate) fn cannot_bootstrap(backend: &'static str) -> Error {
    Error::Backend { backend, reason: "cannot bootstrap; use the native backend".into() }
}
