//! Hybrid key switching (Han and Ki), and the rounded divisions that it shares with rescaling.
//!
//! A polynomial is cut into digits of a few primes. Each digit is extended to the other primes and
//! multiplied by its part of the key, and the sum is divided by `P`, the product of the special primes.
//! The work goes prime by prime, so that a row is finished while it is still in cache.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError};

use ckks_ring::{Automorphism, Lift, Prime, Row, Term};

use super::{Native, polys};
use crate::Result;
use crate::backend::{Handle, Poly};

/// What is left over when a polynomial is divided by some of its primes.
pub(super) struct Remainder {
    lift: Lift,
    divisors: Vec<u64>,
}

impl Remainder {
    pub fn of(dropped: Vec<(&Prime, Row)>) -> Self {
        let divisors = dropped.iter().map(|(prime, _)| prime.modulus().0).collect();
        Self { lift: Lift::from_residues(dropped), divisors }
    }

    /// The rounded quotient of `row + extra`, at a prime that stays.
    pub fn quotient(&self, prime: &Prime, row: &[u64], extra: Option<Term<'_>>) -> Row {
        let q = prime.modulus();
        let (remainder, inverse) =
            (self.lift.residues(prime), q.inv(q.product(self.divisors.iter().copied())));
        let mut terms = vec![prime.term(row, inverse), prime.term(&remainder, q.neg(inverse))];
        terms.extend(extra.map(|term| Term { factor: q.mul(term.factor, inverse), ..term }));
        prime.combine(&terms, 0)
    }
}

impl Native {
    pub(super) fn permutation(&self, element: usize) -> Arc<Automorphism> {
        let mut known = self.permutations.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry(element)
            .or_insert_with(|| Arc::new(Automorphism::new(element, self.parameters.ring())))
            .clone()
    }

    pub(super) fn divide_by_last_prime(&self, a: &[Poly]) -> Handle {
        let last = a[0].len() - 1;
        let remainders = [0, 1].map(|k| Remainder::of(vec![(&self.primes[last], a[k][last].clone())]));
        self.build(last, |prime, i| [0, 1].map(|k| remainders[k].quotient(prime, &a[k][i], None)))
    }

    /// `rest` plus an encryption of `poly` times the key's source secret; then rescaled, if asked.
    pub(super) fn switch(&self, poly: &Poly, key: &[Poly], rest: &[Poly], rescale: bool) -> Handle {
        let digits = self.digits(poly);
        let products = |i| self.key_products(&self.extended(poly, &digits, i), key, i);
        self.divide_by_special(products, rest, rescale)
    }

    /// Extends the digits once for all the automorphisms, which only permute them (Halevi and Shoup).
    pub(super) fn hoisted_automorphisms(&self, a: &[Poly], keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        let (digits, primes) = (self.digits(&a[1]), a[1].len());
        let is_used = |i| i < primes || i >= self.parameters.data_primes();
        let extended = self
            .each(self.primes.len(), |i| if is_used(i) { self.extended(&a[1], &digits, i) } else { vec![] });
        let image = |(element, key): &(usize, Handle)| {
            let (permutation, key) = (self.permutation(*element), polys(key)?);
            let products = |i: usize| {
                let permuted: Vec<_> =
                    extended[i].iter().map(|row| Cow::Owned(permutation.apply(row))).collect();
                self.key_products(&permuted, key, i)
            };
            Ok(self.divide_by_special(products, &[self.each(primes, |i| permutation.apply(&a[0][i]))], false))
        };
        keys.iter().map(image).collect()
    }

    pub(super) fn digits(&self, poly: &Poly) -> Vec<Lift> {
        let width = self.parameters.digit_primes;
        self.each(poly.len().div_ceil(width), |digit| {
            let rows = self.primes.iter().zip(poly).skip(digit * width).take(width);
            Lift::from_residues(rows.map(|(prime, row)| (prime, row.clone())).collect())
        })
    }

    /// Every digit at prime number `i`. The digit that the prime belongs to is there already.
    pub(super) fn extended<'a>(&self, poly: &'a Poly, digits: &[Lift], i: usize) -> Vec<Cow<'a, Row>> {
        let row = |(digit, lift): (usize, &Lift)| match poly.get(i) {
            Some(own) if i / self.parameters.digit_primes == digit => Cow::Borrowed(own),
            _ => Cow::Owned(lift.residues(&self.primes[i])),
        };
        digits.iter().enumerate().map(row).collect()
    }

    pub(super) fn key_products(&self, digits: &[Cow<'_, Row>], key: &[Poly], i: usize) -> [Row; 2] {
        [0, 1].map(|k| {
            let pairs = digits.iter().zip(key.chunks(2)).map(|(digit, pair)| (&digit[..], &pair[k][i][..]));
            self.primes[i].dot(&pairs.collect::<Vec<_>>())
        })
    }

    /// `products / P + rest`, rounded. With `rescale`, one division takes the last prime too.
    fn divide_by_special(
        &self,
        products: impl Fn(usize) -> [Row; 2] + Sync,
        rest: &[Poly],
        rescale: bool,
    ) -> Handle {
        let (primes, kept) = (rest[0].len(), rest[0].len() - usize::from(rescale));
        let dropped: Vec<usize> =
            (kept..primes).chain(self.parameters.data_primes()..self.primes.len()).collect();
        let rest_times_special = |k: usize, i: usize| {
            let prime = &self.primes[i];
            Some(prime.term(
                rest.get(k)?.get(i)?,
                prime.modulus().product(self.parameters.special().iter().copied()),
            ))
        };
        let rows = super::transposed(self.each(dropped.len(), |index| products(dropped[index])));
        let remainder = |(k, rows): (usize, Poly)| {
            let with_rest = |(&i, row): (&usize, Row)| {
                let prime = &self.primes[i];
                let sum = rest_times_special(k, i).map(|term| prime.combine(&[prime.term(&row, 1), term], 0));
                (prime, sum.unwrap_or(row))
            };
            Remainder::of(dropped.iter().zip(rows).map(with_rest).collect())
        };
        let remainders: Vec<_> = rows.into_iter().enumerate().map(remainder).collect();
        self.build(kept, |prime, i| {
            let products = products(i);
            [0, 1].map(|k| remainders[k].quotient(prime, &products[k], rest_times_special(k, i)))
        })
    }
}
