//! Encrypting and decrypting. The arithmetic and the noise are the native engine's, whichever engine holds the key.

use std::sync::Arc;

use ckks_ring::Row;
use zeroize::Zeroizing;

use super::torus::{Torus, round};
use super::{Compact, Widths};
use crate::backend::random::random_bytes;
use crate::backend::{Poly, Residues, Role};
use crate::{Error, PublicKey, Result, SecretKey};

/// Encrypts one numbered series of ciphertexts.
pub struct Encryptor {
    torus: Torus,
    key: Arc<Residues>,
    seed: Option<u128>,
}

impl Encryptor {
    /// One whose ciphertexts carry their masks.
    ///
    /// # Errors
    /// If the engine cannot give up the key.
    pub fn under_public_key(key: &PublicKey) -> Result<Self> {
        let exported = key.context.backend().export(&key.handle, Role::PublicKey)?;
        Ok(Self { torus: Torus::new(&key.context)?, key: exported, seed: None })
    }

    /// One whose masks come from a new [seed](Self::seed).
    ///
    /// # Errors
    /// If the system has no randomness.
    pub fn under_secret_key(key: &SecretKey) -> Result<Self> {
        let Decryptor { torus, key } = Decryptor::new(key)?;
        Ok(Self { torus, key, seed: Some(u128::from_le_bytes(random_bytes()?)) })
    }

    /// It is public, and decryption needs it.
    pub fn seed(&self) -> Option<u128> {
        self.seed
    }

    /// Encrypts up to `N` integers, modulo the message's width. **Each `number` may be used only once**: two
    /// ciphertexts with one mask give away their difference.
    ///
    /// # Errors
    /// If there are too many integers, or the system has no randomness.
    pub fn encrypt(&self, number: u32, integers: &[i128], widths: Widths) -> Result<Compact> {
        let Self { torus, key, seed } = self;
        let (ring, len) = (&torus.ring, integers.len());
        require_ring(torus, widths)?;
        ensure!(len <= widths.ring, "{len} integers are past the ring of {}; split them", widths.ring);
        let mut sampler = ring.sampler()?;
        let (body, mask) = match *seed {
            Some(seed) => (torus.product(&expand(torus, seed, number), &key.polys[0]), None),
            None => {
                let ephemeral = ring.reduce(&sampler.ternary(), ring.primes.len());
                (torus.product(&ephemeral, &key.polys[0]), Some(torus.product(&ephemeral, &key.polys[1])))
            }
        };
        // The message is added modulo `Q`, where the body is uniform. After rounding it is only nearly so.
        let body =
            ring.add(body, &torus.scaled(integers.iter().map(|&integer| integer as u128), widths.message));
        let mut finish =
            |poly, count| torus.fractions(&ring.add(poly, &torus.coefficients(&sampler.noise())), count);
        let (body, mask) = (finish(body, len), mask.map(|mask| finish(mask, widths.ring)));
        let mask = mask.as_ref().map(|mask| rounded(mask, widths.mask));
        Ok(Compact::new(widths, len, rounded(&body, widths.body), mask))
    }
}

fn rounded(fractions: &[u128], bits: u32) -> impl Iterator<Item = u128> {
    fractions.iter().map(move |&fraction| round(fraction, bits) as u128)
}

/// Decrypts sums.
pub struct Decryptor {
    torus: Torus,
    key: Arc<Residues>,
}

impl Decryptor {
    /// Builds its tables.
    ///
    /// # Errors
    /// If the engine cannot give up the key.
    pub fn new(key: &SecretKey) -> Result<Self> {
        let exported = key.context.backend().export(&key.handle, Role::SecretKey)?;
        Ok(Self { torus: Torus::new(&key.context)?, key: exported })
    }

    /// The integers in a sum of ciphertexts with this `number`, given the seeds of those that have one.
    ///
    /// # Errors
    /// If the sum is on another ring.
    pub fn decrypt(&self, number: u32, sum: &Compact, seeds: &[u128]) -> Result<Vec<i128>> {
        require_ring(&self.torus, sum.widths)?;
        Ok(self.phases(number, sum, seeds).iter().map(|&phase| round(phase, sum.widths.message)).collect())
    }

    /// The body plus the whole mask times the secret, which is the message and the noise.
    pub(super) fn phases(&self, number: u32, sum: &Compact, seeds: &[u128]) -> Zeroizing<Box<[u128]>> {
        let Self { torus, key } = self;
        let ring = &torus.ring;
        let mut mask: Poly = ring.primes.iter().map(|_| Row::zeroed(sum.widths.ring)).collect();
        if sum.has_mask() {
            mask = torus.scaled(sum.mask(), sum.widths.mask);
            mask.iter_mut().zip(&ring.primes).for_each(|(row, prime)| prime.forward(row));
        }
        let mask = seeds.iter().fold(mask, |mask, &seed| ring.sub(&mask, &expand(torus, seed, number)));
        let mut phases = torus.fractions(&torus.product(&mask, &key.polys[0]), sum.len);
        let spare = u128::BITS - sum.widths.body;
        phases
            .iter_mut()
            .zip(sum.body())
            .for_each(|(phase, word)| *phase = phase.wrapping_add(word << spare));
        phases
    }
}

/// The uniform polynomial `a` of `(m + e + a s, -a)`.
fn expand(torus: &Torus, seed: u128, number: u32) -> Poly {
    let mut key = [0; 32];
    key[..16].copy_from_slice(&seed.to_le_bytes());
    torus.ring.uniform(&key, number as usize, torus.ring.primes.len())
}

fn require_ring(torus: &Torus, widths: Widths) -> Result<()> {
    if torus.ring.primes[0].degree() == widths.ring { Ok(()) } else { Err(Error::WrongContext) }
}
