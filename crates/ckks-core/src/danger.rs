//! Calls that give up a safeguard. For tests and research.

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
