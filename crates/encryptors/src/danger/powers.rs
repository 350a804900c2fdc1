//! The cache behind both radix schemes: an encryption of each power of the radix.

use std::iter::successors;

use ckks_core::Ciphertext;
use ckks_core::internal::leaky::{Declared, combine};
use rand::Rng;

use super::cache;
use crate::{Key, Result, Scheme};

#[derive(Debug)]
pub(super) struct Powers {
    radix: i64,
    /// How many of the smallest power make one.
    per_unit: u64,
    /// The powers from the smallest up, and last a zero.
    cached: Vec<Ciphertext>,
    pub randomised: bool,
}

impl Powers {
    pub fn new(scheme: Scheme, key: &Key, radix: u32, largest: u64, fraction_digits: u32) -> Result<Self> {
        if radix < 2 {
            return Err(scheme.unfit(format!("was given a radix of {radix}; use 2 or more")));
        }
        let sizes = i64::from(radix).checked_pow(fraction_digits).and_then(|per_unit| {
            Some((per_unit, i64::try_from(largest.max(1)).ok()?.checked_mul(per_unit)?))
        });
        let Some((per_unit, most)) = sizes.filter(|&(_, most)| most <= 1 << 53) else {
            return Err(scheme.unfit(format!(
                "needs over 53 bits for values up to {largest} with {fraction_digits} digits after the point; \
                 use a smaller domain or fewer digits"
            )));
        };
        let powers = successors(Some(1i64), |power| power.checked_mul(radix.into()));
        let powers = powers.take_while(|&power| power <= most).map(|power| power as f64 / per_unit as f64);
        let values: Vec<f64> = powers.chain([0.0]).collect();
        cache::require_room(scheme, key, values.len() as u128)?;
        let cached = cache::fill(scheme, key, &values, largest.max(1))?;
        let powers = Self { radix: radix.into(), per_unit: per_unit as u64, cached, randomised: true };
        // Digits multiply the noise, so a huge radix could make one integer into another.
        match powers.encrypt(0.0, 0.0)?.error_bound() {
            ..0.5 => Ok(powers),
            error => Err(scheme.unfit(format!(
                "could be off by {error:.1} with a radix of {radix}; use a smaller radix or a larger scale"
            ))),
        }
    }

    /// Encrypts a `value` that the cache covers, rounded to the smallest power.
    ///
    /// The papers add and subtract one ciphertext at a time. Here each power's additions are counted
    /// first and made in one pass, which gives the same residues.
    pub fn encrypt(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        let mut weights = vec![0; self.cached.len()];
        let zero = weights.len() - 1;
        let mut rest = (value * self.per_unit as f64).round() as i64;
        for weight in &mut weights[..zero] {
            // Division truncates, so a negative value has negative digits.
            (*weight, rest) = (rest % self.radix, rest / self.radix);
        }
        let mut coins = rand::rng();
        for power in (1..zero).filter(|_| self.randomised && coins.random()) {
            weights[power] += 1;
            weights[power - 1] -= self.radix;
        }
        // An empty sum would be a pair of zero polynomials, which needs no key.
        weights[zero] = weights.iter().all(|&weight| weight == 0).into();
        let rounding = if self.per_unit == 1 { 0.0 } else { 0.5 / self.per_unit as f64 };
        let terms: Vec<_> = self.cached.iter().zip(weights).collect();
        Ok(combine(&terms, Declared { bound, weight: 2.0 * self.radix as f64, rounding })?)
    }
}
