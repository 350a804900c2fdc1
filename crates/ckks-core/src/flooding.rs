//! Noise that hides a ciphertext's own, so that a decrypted result can be shown to whoever has seen it encrypted.
//!
//! The rule is that of Li, Micciancio, Schultz and Sorrell (2022): a deviation of `sqrt(12 q) 2^(s/2)` times
//! a bound on the length of the error. Decoding is orthogonal up to a factor, so independent Gaussians on the
//! coefficients are independent Gaussians on the slots. They are drawn there, for the values that are released.

use crate::backend::random::gaussians;
use crate::noise::{Estimate, flood_factor, rounding};
use crate::{Ciphertext, Error, Outcome, Result, SecretKey};

/// Gaussians made of doubles are too coarse to claim more.
const MAX_STATISTICAL_BITS: u32 = 40;

/// A Gaussian passes 6.4 deviations with probability under 2^-32, and rounding adds at most a half.
pub const TAIL: f64 = 7.0;

/// How much noise [`SecretKey::decrypt_flooded`] adds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flooding {
    /// The deviation, over the length of the error.
    factor: f64,
}

impl Flooding {
    /// For `statistical_bits` of security, 30 or more in practice, while at most `decryptions` ciphertexts
    /// are decrypted under one key. Keeping to that number is up to the caller.
    pub fn new(statistical_bits: u32, decryptions: u64) -> Result<Self> {
        if !(1..=MAX_STATISTICAL_BITS).contains(&statistical_bits) || decryptions == 0 {
            return Err(Error::Argument(format!(
                "cannot flood to {statistical_bits} bits for {decryptions} decryptions; use 1 to {MAX_STATISTICAL_BITS} bits, and at least 1 decryption"
            )));
        }
        Ok(Self { factor: flood_factor(statistical_bits, decryptions as f64) })
    }

    /// For results that are each made of this many ciphertexts.
    pub(crate) fn for_each_of(self, ciphertexts: usize) -> Self {
        Self { factor: self.factor * (ciphertexts as f64).sqrt() }
    }

    /// The standard deviation of what is added to each value of `a`.
    pub fn deviation(self, a: &Ciphertext) -> f64 {
        self.factor * (a.len().max(1) as f64).sqrt() * a.estimate.decoded_error()
    }

    /// The errors of `a` once flooded. A circuit returns this to have the [`Planner`](crate::Planner) leave room.
    pub fn outcome(self, a: &Ciphertext) -> Outcome {
        let deviation = self.deviation(a);
        let error = a.estimate.decoded_error() + TAIL * deviation;
        Outcome { level: a.level(), bound: a.bound(), error, noise: deviation.hypot(a.noise()) }
    }
}

impl SecretKey {
    /// The real parts of the values, each with fresh Gaussian noise. [`Flooding::outcome`] bounds their error.
    ///
    /// The noise is sized from the error bound that `ciphertext` carries, so it protects the key only if the
    /// declared bounds were true and the evaluator was honest.
    pub fn decrypt_flooded(&self, ciphertext: &Ciphertext, flooding: Flooding) -> Result<Vec<f64>> {
        decrypt_with_flood(self, ciphertext, flooding.deviation(ciphertext))
    }
}

/// As [`SecretKey::decrypt_flooded`], for a caller that knows the noise better than `ciphertext` does.
pub fn decrypt_with_flood(secret: &SecretKey, ciphertext: &Ciphertext, deviation: f64) -> Result<Vec<f64>> {
    let values = secret.decrypt_unrounded(ciphertext)?;
    Estimate { noise: deviation, ..ciphertext.estimate }.require_signal()?;
    // The last bits of a floating-point sum can give its terms away, so they are rounded off.
    let step = deviation.max(f64::MIN_POSITIVE).log2().floor().exp2();
    let flood = gaussians(values.0.len())?;
    let flooded = values.0.iter().zip(flood.iter()).map(|(value, noise)| value.re + deviation * noise);
    Ok(flooded.map(rounding(step)).collect())
}
