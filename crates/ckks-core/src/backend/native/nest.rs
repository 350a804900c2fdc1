//! Switching between a ring and its outer one, which is twice as large (Gentry, Halevi, Peikert and Smart, 2012).
//!
//! Our `Y` is the outer ring's `X^2`. There, the even half of `c0 + c1 s` is `c0_even + c1_even s_even + c1_odd Y s_odd`,
//! so two ordinary key switches here bring a ciphertext back. Their ciphertexts share no prime, so either way switches the modulus too.

use std::borrow::Cow;

use ckks_ring::{Lift, Prime};

use super::{Native, polys};
use crate::Result;
use crate::backend::{Handle, Poly, Purpose};

impl Native {
    /// A polynomial modulo our first prime, in the outer ring and modulo its first.
    pub(super) fn spread(&self, poly: &Poly) -> Poly {
        let outer = self.upper();
        let remainder = self.remainder(poly, &outer.primes[..1]);
        outer.quotient(&remainder.spread(), 1, &self.primes[..1])
    }

    /// The even half of an outer ciphertext, modulo our data primes and under our secret.
    pub(super) fn halved(&self, a: &[Poly], [even_key, odd_key]: [&[Poly]; 2]) -> Result<Handle> {
        let (outer, data) = (self.upper(), self.parameters.data_primes());
        let remainders = [0, 1].map(|k| outer.remainder(&a[k], &self.primes[..data]));
        let [body, even, odd] = [(0, 0), (1, 0), (1, 1)]
            .map(|(k, parity)| self.quotient(&remainders[k].half(parity), data, &outer.primes[..a[0].len()]));
        let partial = self.key_switch(&even, even_key, &[body], false);
        Ok(self.key_switch(&odd, odd_key, polys(&partial)?, false))
    }

    /// From `s_even`, or from `Y s_odd`.
    pub(super) fn key_from_outer(&self, secret: &Poly, outer: &Lift, parity: usize) -> Result<Handle> {
        let half = outer.half(parity);
        self.hybrid_key(secret, Purpose::FromOuter(parity), |i| {
            let prime = &self.primes[i];
            prime.dot(&[(&half.residues(prime).secret(), &prime.monomial(parity))])
        })
    }

    /// `x T` modulo the polynomial's own `Q`, where `T` is the product of `target`.
    fn remainder(&self, x: &Poly, target: &[Prime]) -> Lift {
        let rows = self.each(x.len(), |i| {
            let prime = &self.primes[i];
            (prime, Cow::Owned(prime.combine(&[prime.term(&x[i], product(target, prime))], 0)))
        });
        self.crt_lift(rows, &[])
    }

    /// The rounded `x T / Q`, which is `(x T - remainder) / Q`, modulo the `primes` of `T`. `Q` is the product of `source`.
    fn quotient(&self, remainder: &Lift, primes: usize, source: &[Prime]) -> Poly {
        self.each(primes, |i| {
            let (prime, q) = (&self.primes[i], self.primes[i].modulus());
            remainder.residues_times(prime, q.neg(q.inv(product(source, prime))))
        })
    }
}

fn product(primes: &[Prime], modulo: &Prime) -> u64 {
    modulo.modulus().product(primes.iter().map(|prime| prime.modulus().0))
}
