//! Primes below 2^60, on unsigned words. A unit is `4q`, so four units fit a word.
//!
//! Bounds. `mul` is Shoup's product, for any word `x`: its quotient falls short of `x w / q` by less
//! than 1 for the stored `floor(w 2^64 / q)` and less than 3 for `mul_high`, leaving `[0, 4q)`.
//! `add_product` is Barrett's, for a `b`-bit prime: `mul_high` gives `x y / 2^(b - 4)` short by less than 3,
//! which costs the quotient 3/8; the reciprocal costs 1 and the second `mul_high` 3, leaving `[0, 5q)`
//! before one fold.

use super::arithmetic::{Arithmetic, Factors, Field, Summation, one_vector_a_value};
use super::simd::WideMul;
use crate::Modulus;

#[derive(Clone, Copy)]
pub struct Integer<S: WideMul> {
    simd: S,
    modulus: u64,
    q: S::V,
    /// `floor(2^(b + 60) / q)`.
    reciprocal: S::V,
    /// `64 - b`.
    spare_bits: S::V,
}

impl<S: WideMul> Integer<S> {
    #[inline(always)]
    pub fn new(simd: S, modulus: u64) -> Self {
        let bits = Modulus(modulus).bits();
        Self {
            simd,
            modulus,
            q: simd.splat(modulus),
            reciprocal: simd.splat(((1u128 << (bits + 60)) / u128::from(modulus)) as u64),
            spare_bits: simd.splat(u64::from(64 - bits)),
        }
    }

    #[inline(always)]
    fn multiple(self, k: u64) -> S::V {
        self.simd.splat(self.modulus.wrapping_mul(k))
    }
}

impl<S: WideMul> Arithmetic for Integer<S> {
    one_vector_a_value!(S);
    type Factor = (S::V, S::V);

    #[inline(always)]
    fn enter(self, word: S::V) -> S::V {
        word
    }

    #[inline(always)]
    fn leave(self, value: S::V) -> S::V {
        self.simd.fold(self.simd.fold(self.reduce(value), self.multiple(2)), self.q)
    }

    #[inline(always)]
    fn factors(self, table: &Factors, index: usize, count: usize) -> Self::Factor {
        let (s, end) = (self.simd, index + count);
        (s.load_repeated(&table.first[index..end], count), s.load_repeated(&table.second[index..end], count))
    }

    #[inline(always)]
    fn add(self, a: S::V, b: S::V) -> S::V {
        self.simd.add(a, b)
    }

    #[inline(always)]
    fn sub<const UNITS: u64>(self, a: S::V, b: S::V) -> S::V {
        self.simd.sub(self.simd.add(a, self.multiple(4 * UNITS)), b)
    }

    #[inline(always)]
    fn mul(self, a: S::V, (factor, quotient): Self::Factor) -> S::V {
        let s = self.simd;
        s.sub(s.mul_low(a, factor), s.mul_low(s.mul_high(a, quotient), self.q))
    }

    #[inline(always)]
    fn reduce(self, a: S::V) -> S::V {
        self.simd.fold(self.simd.fold(a, self.multiple(8)), self.multiple(4))
    }
}

impl<S: WideMul> Field for Integer<S> {
    #[inline(always)]
    fn prepare(self, constant: u64) -> (u64, Option<u64>) {
        let [factor, quotient] = self.multiplier(constant);
        (factor, Some(quotient))
    }

    #[inline(always)]
    fn splat(self, residue: u64) -> S::V {
        self.simd.splat(residue)
    }
}

impl<S: WideMul> Summation for Integer<S> {
    type Simd = S;
    type Sum = S::V;
    const WORD_BITS: u32 = 64;

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn lazy_terms(self) -> usize {
        3
    }

    #[inline(always)]
    fn multiplier(self, constant: u64) -> [u64; 2] {
        [constant, ((u128::from(constant) << 64) / u128::from(self.modulus)) as u64]
    }

    #[inline(always)]
    fn start(self, residue: S::V) -> S::V {
        residue
    }

    #[inline(always)]
    fn shrink(self, sum: S::V) -> S::V {
        self.reduce(sum)
    }

    #[inline(always)]
    fn finish(self, sum: S::V) -> S::V {
        self.leave(sum)
    }

    #[inline(always)]
    fn add_multiple(self, sum: S::V, word: S::V, [factor, quotient]: [S::V; 2]) -> S::V {
        self.add(sum, self.mul(word, (factor, quotient)))
    }

    #[inline(always)]
    fn add_product(self, sum: S::V, a: S::V, b: S::V) -> S::V {
        let s = self.simd;
        let top = s.mul_high(s.shift_left(a, self.spare_bits), s.shift_left(b, s.splat(4)));
        let remainder = s.sub(s.mul_low(a, b), s.mul_low(s.mul_high(top, self.reciprocal), self.q));
        s.add(sum, s.fold(remainder, self.multiple(4)))
    }
}
