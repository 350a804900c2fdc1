//! What a plan will cost, from its counts.

use std::time::Instant;

use ckks_ring::{Kernel, Modulus, Prime, Row};

use super::Plan;
use crate::Operation;
use crate::backend::Role;
use crate::wire::extent;

/// A pass over one row, next to an NTT of it.
const PASS: f64 = 0.25;

impl Plan {
    /// The bytes of a ciphertext that the secret key encrypts; the public key's take twice that.
    pub fn ciphertext_bytes(&self) -> usize {
        self.polynomial_bytes(extent(&self.parameters, Role::Ciphertext).1)
    }

    /// The bytes of the evaluation keys, as they are sent.
    pub fn key_bytes(&self) -> usize {
        let keys = self.keys.purposes(self.parameters.ring()).into_iter().map(Role::SwitchingKey);
        let extents = keys.chain([Role::PublicKey]).map(|role| extent(&self.parameters, role));
        // Every second polynomial is sent as a seed.
        extents.map(|(polys, primes)| polys / 2 * self.polynomial_bytes(primes)).sum()
    }

    /// A rough time for one thread of this machine's native backend to make the keys and run the counted
    /// operations: each is reckoned in NTTs, and one NTT is timed.
    pub fn seconds(&self) -> f64 {
        let (parameters, all) = (&self.parameters, self.parameters.primes().len() as f64);
        let operations: f64 = self
            .counts
            .iter()
            .map(|(&(operation, primes), &count)| count as f64 * self.ntts(operation, primes))
            .sum();
        let keys = (self.switching_keys() * parameters.digits() + 1) as f64 * all * (2.0 + 8.0 * PASS);
        // Building a prime's tables takes about as long as 30 transforms with them.
        (operations + keys + 30.0 * all) * self.ntt_seconds()
    }

    fn ntts(&self, operation: Operation, primes: usize) -> f64 {
        let (width, special) = (self.parameters.digit_primes as f64, self.parameters.special_primes as f64);
        let (digits, primes) = (primes.div_ceil(self.parameters.digit_primes) as f64, primes as f64);
        let switching = digits * (primes + special) * (1.0 + (2.0 + width / 2.0) * PASS)
            + 2.0 * (primes + special) * (1.0 + (2.0 + special / 2.0) * PASS);
        match operation {
            Operation::Encode => 1.0 + primes * (1.0 + PASS),
            Operation::EncryptSecret => 2.0 + primes * (2.0 + 4.0 * PASS),
            Operation::EncryptPublic => 8.0 + primes * (3.0 + 10.0 * PASS),
            Operation::Decrypt => 2.0 + primes * (1.0 + 4.0 * PASS),
            Operation::Tensor => primes * 4.0 * PASS,
            Operation::Relinearise => switching,
            Operation::Automorphism => switching + primes * 4.0 * PASS,
            Operation::Rescale => primes * 2.0 * (1.0 + 2.0 * PASS),
            _ => primes * 2.0 * PASS,
        }
    }

    fn ntt_seconds(&self) -> f64 {
        let (ring, primes) = (self.parameters.ring(), self.parameters.primes());
        let kernel = Kernel::from_environment().unwrap_or_else(|_| Kernel::available()[0]);
        let (prime, mut row) = (Prime::new(primes[primes.len() / 2], ring, kernel), Row::zeroed(ring));
        let time = |_| {
            let start = Instant::now();
            prime.iter().for_each(|prime| prime.forward(&mut row));
            start.elapsed().as_secs_f64()
        };
        (0..8).map(time).fold(f64::INFINITY, f64::min)
    }

    fn switching_keys(&self) -> usize {
        self.keys.purposes(self.parameters.ring()).len()
    }

    fn polynomial_bytes(&self, primes: usize) -> usize {
        self.parameters.primes()[..primes].iter().map(|&q| Modulus(q).bits() as usize).sum::<usize>()
            * self.parameters.ring()
            / 8
    }
}
