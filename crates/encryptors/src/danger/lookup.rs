//! The cache behind `scan` and `full`: an encryption of each value, and a pool of zeros that is reused.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use ckks_core::Ciphertext;
use ckks_core::internal::leaky::{Declared, combine};
use rand::seq::IndexedRandom;

use super::cache;
use crate::{Key, Result, Scheme};

#[derive(Debug)]
pub(super) struct Lookup {
    scheme: Scheme,
    domain: RangeInclusive<i64>,
    cached: HashMap<i64, Ciphertext>,
    zeros: Vec<Ciphertext>,
}

impl Lookup {
    /// Caches `values`, which are distinct and in `domain`. The caller has checked that there is room.
    pub fn new(
        scheme: Scheme,
        key: &Key,
        values: Vec<i64>,
        domain: RangeInclusive<i64>,
        zeros: usize,
    ) -> Result<Self> {
        let floats: Vec<f64> = values.iter().map(|&value| value as f64).collect();
        let cached =
            values.into_iter().zip(cache::fill(scheme, key, &floats, cache::magnitude(&domain))?).collect();
        Ok(Self { scheme, domain, cached, zeros: cache::fill(scheme, key, &vec![0.0; zeros], 0)? })
    }

    pub fn encrypt(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        let integer = cache::integer(self.scheme, value, &self.domain)?;
        cache::require_within(self.scheme, value, bound)?;
        let cached = self.cached.get(&integer).ok_or_else(|| {
            self.scheme
                .unfit(format!("did not meet {value} in its scan; scan all the data, or use full or pool"))
        })?;
        let terms: Vec<_> =
            [cached].into_iter().chain(self.zeros.choose(&mut rand::rng())).map(|a| (a, 1)).collect();
        Ok(combine(&terms, Declared { bound, weight: 1.0, rounding: 0.0 })?)
    }
}
