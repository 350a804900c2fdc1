//! Rache, and iCHEETAH's radix cache.

use ckks_core::Ciphertext;

use super::cache;
use super::powers::Powers;
use crate::encryptor::Sealed;
use crate::{Encryptor, Key, Result, Scheme};

/// Encrypts an integer as the sum of cached powers of a radix that its digits select. **It leaks.**
#[derive(Debug)]
pub struct Radix {
    powers: Powers,
    largest: i64,
}

impl Radix {
    /// Caches the powers of `radix` for integers from 0 to `largest`.
    pub fn new(key: &Key, radix: u32, largest: u64) -> Result<Self> {
        Ok(Self { powers: Powers::new(Scheme::Radix, key, radix, largest, 0)?, largest: largest as i64 })
    }

    /// Whether a coin for each power adds it once and subtracts the one below `radix` times. On at first.
    #[must_use]
    pub fn randomised(mut self, on: bool) -> Self {
        self.powers.randomised = on;
        self
    }
}

impl Sealed for Radix {}

impl Encryptor for Radix {
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        cache::integer(Scheme::Radix, value, &(0..=self.largest))?;
        cache::require_within(Scheme::Radix, value, bound)?;
        self.powers.encrypt(value, bound)
    }

    fn encrypt_batch(&self, values: &[f64], _: f64) -> Result<Ciphertext> {
        Err(cache::no_batches(Scheme::Radix, values))
    }
}
