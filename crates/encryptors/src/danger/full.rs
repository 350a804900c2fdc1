//! iCHEETAH's full cache.

use std::ops::RangeInclusive;

use ckks_core::Ciphertext;

use super::cache;
use super::lookup::Lookup;
use crate::encryptor::Sealed;
use crate::{Encryptor, Key, Result, Scheme};

/// Encrypts any integer of a small domain as its cached ciphertext plus a reused zero. **It leaks.**
#[derive(Debug)]
pub struct Full(Lookup);

impl Full {
    /// Caches every integer of `domain`, and a pool of `zeros`. With no zeros there is no randomisation.
    /// A 16-bit domain is too large to cache.
    pub fn new(key: &Key, domain: RangeInclusive<i64>, zeros: usize) -> Result<Self> {
        let count =
            if domain.is_empty() { 0 } else { u128::from(domain.end().abs_diff(*domain.start())) + 1 };
        cache::require_room(Scheme::Full, key, count + zeros as u128)?;
        Lookup::new(Scheme::Full, key, domain.clone().collect(), domain, zeros).map(Self)
    }
}

impl Sealed for Full {}

impl Encryptor for Full {
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        self.0.encrypt(value, bound)
    }

    fn encrypt_batch(&self, values: &[f64], _: f64) -> Result<Ciphertext> {
        Err(cache::no_batches(Scheme::Full, values))
    }
}
