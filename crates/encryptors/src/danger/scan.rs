//! iCHEETAH's scanning-based cache.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ckks_core::Ciphertext;

use super::cache;
use super::lookup::Lookup;
use crate::encryptor::Sealed;
use crate::{Encryptor, Key, Result, Scheme};

/// Encrypts an integer that a scan of the data met as its cached ciphertext plus a reused zero. **It leaks.**
#[derive(Debug)]
pub struct Scan(Lookup);

impl Scan {
    /// Caches each integer of `domain` that occurs in `data`, and a pool of `zeros`. With no zeros there
    /// is no randomisation.
    pub fn new(key: &Key, data: &[f64], domain: RangeInclusive<i64>, zeros: usize) -> Result<Self> {
        let mut seen = BTreeSet::new();
        for &value in data {
            seen.insert(cache::integer(Scheme::Scan, value, &domain)?);
        }
        cache::require_room(Scheme::Scan, key, seen.len() as u128 + zeros as u128)?;
        Lookup::new(Scheme::Scan, key, seen.into_iter().collect(), domain, zeros).map(Self)
    }
}

impl Sealed for Scan {}

impl Encryptor for Scan {
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        self.0.encrypt(value, bound)
    }

    fn encrypt_batch(&self, values: &[f64], _: f64) -> Result<Ciphertext> {
        Err(cache::no_batches(Scheme::Scan, values))
    }
}
