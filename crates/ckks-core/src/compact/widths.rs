//! How many bits a sum needs. Stored ciphertexts depend on these rules, so they never change.

use crate::parameters::split_bits;
use crate::{ParameterSpec, Parameters, Result, Security};

/// The scale of compact keys. It is below the noise in a slot, so no key for slots has it.
pub const SCALE_BITS: u32 = 18;
/// A word this wide can be read from any bit of a byte on, in 128 bits.
const MAX_BITS: u32 = 120;
const LEAST_RING: usize = 4096;
/// Two primes of half this are plentiful, and SEAL takes no fewer than two.
const LEAST_MODULUS_BITS: u32 = 60;
/// The modulus is this much wider than the mask, which puts the noise of encryption far below that of rounding.
const NOISE_BITS: u32 = 6;

/// The bits that are kept of each coefficient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    pub(super) ring: usize,
    /// The signed integer.
    pub(super) message: u32,
    /// The first polynomial: the message, and the guard below it.
    pub(super) body: u32,
    /// The second polynomial, whose rounding is multiplied by the secret.
    pub(super) mask: u32,
}

impl Widths {
    /// For sums of up to `terms` ciphertexts and up to `largest` in magnitude, if `parameters` have room for those.
    pub fn of(parameters: &Parameters, largest: u128, terms: usize) -> Option<Self> {
        let widths = Self::on(parameters.ring(), largest, terms);
        let primes = &parameters.primes()[..parameters.public_key_primes()];
        let modulus_bits: f64 = primes.iter().map(|&q| (q as f64).log2()).sum();
        (widths.mask <= MAX_BITS && f64::from(widths.mask + NOISE_BITS) <= modulus_bits).then_some(widths)
    }

    /// In units of the body's last bit, one term's noise is subgaussian with a variance below 0.106: 1/12 from
    /// rounding the body, at most 1/48 from rounding the mask, and 0.0013 from encryption. So a sum's noise passes
    /// `sqrt(10 terms)`, which is over 9.5 deviations, with a chance below 2^-64.
    fn on(ring: usize, largest: u128, terms: usize) -> Self {
        let message = u128::BITS - largest.leading_zeros() + 1;
        let guard = (10 * terms as u128).next_power_of_two().ilog2().div_ceil(2) + 1;
        let body = message + guard;
        Self { ring, message, body, mask: body + ring.ilog2().div_ceil(2) + 1 }
    }

    /// The most bytes that one ciphertext takes.
    pub fn bytes(self) -> usize {
        self.ring * (self.body + self.mask) as usize / 8
    }
}

/// The smallest parameters that have [`Widths`] for these sums.
///
/// # Errors
/// If no secure ring has that much room.
pub fn parameters(largest: u128, terms: usize) -> Result<Parameters> {
    // One more bit, because primes fall short of their power of two.
    let bits = |ring| (Widths::on(ring, largest, terms).mask + NOISE_BITS + 1).max(LEAST_MODULUS_BITS);
    let is_enough = bits(LEAST_RING) <= Security::default().max_log_qp(LEAST_RING);
    let ring = if is_enough { LEAST_RING } else { 2 * LEAST_RING };
    // No key is switched here, so the special prime is used like the others.
    let mut base = split_bits(bits(ring));
    let special = base.split_off(base.len() - 1);
    ParameterSpec { base, special, ..ParameterSpec::new(ring, &[], SCALE_BITS) }.build()
}

/// Whether they are of the kind that [`parameters`] makes.
pub fn is_compact(parameters: &Parameters) -> bool {
    parameters.scale_bits == SCALE_BITS
}
