//! Rache+, the baseline of the Nemesis paper.

use ckks_core::Ciphertext;

use super::cache;
use super::powers::Powers;
use crate::encryptor::Sealed;
use crate::{Encryptor, Key, Result, Scheme};

const SCHEME: Scheme = Scheme::RadixFloat;

/// [`Radix`](super::Radix) with negative powers for the fractional part, and subtraction for negative
/// numbers. **It leaks.**
#[derive(Debug)]
pub struct RadixFloat {
    powers: Powers,
    largest: i64,
}

impl RadixFloat {
    /// Caches the powers of `radix` for numbers from `-largest` to `largest`. They are rounded to
    /// `fraction_digits` digits after the point, and a ciphertext's error bound counts that.
    pub fn new(key: &Key, radix: u32, largest: u64, fraction_digits: u32) -> Result<Self> {
        if fraction_digits == 0 {
            return Err(SCHEME.unfit("was given 0 digits after the point; use 1 or more, or use radix"));
        }
        Ok(Self {
            powers: Powers::new(SCHEME, key, radix, largest, fraction_digits)?,
            largest: largest as i64,
        })
    }

    /// As [`Radix::randomised`](super::Radix::randomised).
    #[must_use]
    pub fn randomised(mut self, on: bool) -> Self {
        self.powers.randomised = on;
        self
    }
}

impl Sealed for RadixFloat {}

impl Encryptor for RadixFloat {
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        if value.abs() > self.largest as f64 {
            return Err(cache::outside(SCHEME, value, &(-self.largest..=self.largest)));
        }
        cache::require_within(SCHEME, value, bound)?;
        self.powers.encrypt(value, bound)
    }

    fn encrypt_batch(&self, values: &[f64], _: f64) -> Result<Ciphertext> {
        Err(cache::no_batches(SCHEME, values))
    }
}
