//! The keys, one type for each role.

mod evaluation;
mod id;
mod public;
pub(crate) mod secret;
mod vetting;
pub(crate) mod zero;

pub use evaluation::{EvaluationKeys, KeySet, rotations_up_to};
pub(crate) use evaluation::{Need, key_for, rotation_element, totals_elements};
pub use public::PublicKey;
pub use secret::SecretKey;
pub(crate) use secret::Unrounded;

use crate::backend::{Handle, Message};
use crate::ciphertext::Position;
use crate::noise::Estimate;
use crate::{Ciphertext, Context, KeyId, Result, Values};

/// Validates `values`, calls `encrypt`, and adds the metadata. `noise` is not yet divided by the scale.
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

/// Whether `a` has the level, scale, bound and noise that encrypting values within `bound` gives, under either key.
pub fn is_fresh(a: &Ciphertext, bound: f64) -> bool {
    const SLACK: f64 = 1e-6;
    let parameters = a.context.parameters();
    let position = Position::fresh(parameters, parameters.depth());
    let [secret, public] = [parameters.secret_encryption_noise(), parameters.public_encryption_noise()]
        .map(|noise| Estimate::encoded(parameters, bound, position.scale).with_noise(noise / position.scale));
    let is_near = |claimed: f64, ours: f64| (claimed - ours).abs() <= SLACK * ours;
    let is_claimed =
        |ours: Estimate| is_near(a.estimate.noise, ours.noise) && is_near(a.estimate.error, ours.error);
    a.position.matches(position) && a.estimate.bound == bound && (is_claimed(secret) || is_claimed(public))
}
