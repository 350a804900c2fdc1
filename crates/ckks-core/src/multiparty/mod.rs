//! A key that nobody holds. Its secret is the sum of the parties' shares, and never exists in one place.
//!
//! The protocols are those of Mouchet, Troncoso-Pastoriza, Bossuat and Hubaux (2021). Each has one shape: every party
//! makes a [`Share`], the shares are added, and the [`Committee`] finishes the sum.
//!
//! | To get | Each party calls | And then |
//! |---|---|---|
//! | the public key | [`Committee::secret_share`] | [`Committee::public_key`] |
//! | the key for products | [`SecretShare::relinearisation_share`], [`SecretShare::second_relinearisation_share`] | [`Committee::evaluation_keys`] |
//! | a result, under its recipient's key | [`SecretShare::switching_share`] | [`Committee::switch`] |
//!
//! The example `8_multiparty` goes through all three. Every party is needed to read anything. Carrying the shares
//! is up to the caller, and so are two rules:
//!
//! - **Commit before you reveal.** A party that picks its share of a key after seeing the others can hold the whole key.
//! - **Give a switching share only for a ciphertext that you computed**, from inputs that you checked. Otherwise it may
//!   be one party's input, or claim less noise than it has.

mod gaussian;
mod keys;
pub(crate) mod masks;
pub(crate) mod ring;
mod share;
pub(crate) mod sums;
mod switching;
#[cfg(test)]
mod tests;
pub(crate) mod zero_test;

use std::sync::Arc;

pub use keys::SecretShare;
pub use share::Share;
pub use switching::Smudging;

use self::ring::Ring;
use crate::{Context, Engine, Error, Parameters, Result};

const MAX_PARTIES: usize = 64;

/// The parties to one collective key, and what they have in common. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Committee {
    context: Context,
    ring: Arc<Ring>,
    /// What the common uniform polynomials are expanded from.
    seed: [u8; 32],
}

impl Committee {
    /// A committee of up to 64 `parties`, on the native engine. All must give the same arguments. The `seed` is public,
    /// and is best a hash of something fresh from each party.
    ///
    /// # Errors
    /// If there are too many parties or none, or the parameters are for bootstrapping.
    pub fn new(parameters: Parameters, parties: usize, seed: [u8; 32]) -> Result<Self> {
        ensure!((1..=MAX_PARTIES).contains(&parties), "there are {parties} parties; use 1 to {MAX_PARTIES}");
        ensure!(
            !parameters.can_bootstrap(),
            Error::Parameters,
            "a collective key cannot bootstrap; use parameters with enough levels"
        );
        let context = Context::new(parameters.shared_by(parties), Engine::Native)?;
        let ring = Arc::new(Ring::new(context.parameters().primes(), &context)?);
        Ok(Self { context, ring, seed })
    }

    /// The context of the collective key. Encrypt, compute and read streams only in this one, since its estimates of
    /// noise allow for the number of parties.
    pub fn context(&self) -> &Context {
        &self.context
    }

    fn parameters(&self) -> &Parameters {
        self.context.parameters()
    }
}
