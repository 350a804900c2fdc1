//! The keys, one type for each role.

mod blank;
mod evaluation;
mod public;
mod secret;

use std::fmt;

pub use blank::Blank;
pub use evaluation::{EvaluationKeys, KeySet};
pub(crate) use evaluation::{Need, rotation_element};
pub use public::PublicKey;
pub use secret::SecretKey;

use crate::backend::{Handle, Message};
use crate::ciphertext::Position;
use crate::noise::Estimate;
use crate::{Ciphertext, Context, Error, Result, Values};

/// A random name that a secret key shares with all that is made from it. It says nothing of the key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(pub(crate) [u8; 16]);

impl KeyId {
    pub(crate) fn require_owns(self, made_under: Self) -> Result<()> {
        if self == made_under { Ok(()) } else { Err(Error::WrongKey { made_under, given: self }) }
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What every way of encrypting shares; `noise` is that way's, before dividing by the scale.
fn encrypt_with(
    context: &Context,
    key: KeyId,
    values: &Values<'_>,
    noise: f64,
    encrypt: impl FnOnce(&Message<'_>) -> Result<Handle>,
) -> Result<Ciphertext> {
    let parameters = context.parameters();
    let (shape, level) = values.validate(context)?;
    let position = Position::fresh(parameters, level);
    let handle = encrypt(&values.message(shape, parameters.primes_at(position.level), position.scale))?;
    let estimate =
        Estimate::encoded(parameters, values.bound, position.scale).with_noise(noise / position.scale);
    Ciphertext { context: context.clone(), key, handle, position, shape, estimate }.in_range()
}
