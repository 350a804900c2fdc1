//! Calls that give up a safeguard. For tests and research.

pub(crate) mod leaky;

use crate::plaintext::require_bound;
use crate::{Ciphertext, Complex64, ParameterSpec, Parameters, Result, SecretKey};

/// Builds parameters without consulting the security table. What they encrypt may be readable without
/// the key, and [`Reader::new`](crate::wire::Reader::new) refuses it.
pub fn insecure_parameters(spec: &ParameterSpec) -> Result<Parameters> {
    spec.build_unchecked()
}

/// Decrypts without rounding the noise away. Anyone who sees both the ciphertext and these values can
/// compute the secret key (Li and Micciancio, 2021).
pub fn decrypt_unrounded(secret: &SecretKey, ciphertext: &Ciphertext) -> Result<Vec<Complex64>> {
    Ok(secret.decrypt_unrounded(ciphertext)?.0.clone())
}

/// Replaces the tracked error of `a` by a smaller one that the caller can argue, as for an iteration that
/// contracts, where the tracked worst case grows with every step.
pub fn assume_error(mut a: Ciphertext, error: f64) -> Result<Ciphertext> {
    require_bound(error)?;
    let error = error.max(a.context.parameters().rounding_noise() / a.position.scale);
    (a.estimate.noise, a.estimate.error) = (a.estimate.noise.min(error), a.estimate.error.min(error));
    Ok(a)
}
