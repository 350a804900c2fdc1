//! Sums of products modulo a prime below 2^50, on doubles, reduced only once.
//!
//! A sum is `high - base + low`. `high` starts at the power of two `base`, and takes each product by a
//! fused multiply-add. What that rounds away is an integer, which a second one recovers exactly for `low`.
//!
//! Bounds. For a `b`-bit prime a sum takes `2^m` terms, with `b + 2m <= 54` and `m >= 2`. Each is below
//! `2^(50 + b)`, and `base` is `2^(50 + b + m)`, so `high` at most doubles in a step and its steps are exact.
//! A rounding is within `2^(b + m - 3)`, or twice that for the last, so `low` stays within `2^51 + 2^49` and a
//! residue. The quotient of `high - base` is at most `2^(51 + m)`. It is rounded to a multiple of `2^m`, and
//! `1/q` costs it `2^(m - 2)`, which leaves a remainder within `3 * 2^50`. With `low`, that is below 2^53.
//! A settled operand is centred, so its products may be negative. They are half as large, and leave `high` above `base / 2`.
//! A negative quotient is rounded to a multiple of `2^(m - 1)`, which is as exact.

use super::arithmetic::{Arithmetic, Summation};
use super::float::{Float, MAX_BITS};
use super::simd::Fused;
use crate::Modulus;

#[derive(Clone, Copy)]
pub struct FloatSums<S: Fused> {
    field: Float<S>,
    terms: usize,
    base: S::V,
    /// Adding this rounds a quotient to a multiple of `terms`.
    rounder: S::V,
}

impl<S: Fused> FloatSums<S> {
    #[inline(always)]
    pub fn new(simd: S, modulus: u64) -> Self {
        let bits = Modulus(modulus).bits();
        let m = ((54 - bits) / 2).min(5);
        let [base, rounder] =
            [MAX_BITS + bits + m, 52 + m].map(|power| f64::from_bits(u64::from(1023 + power) << 52));
        Self {
            field: Float::new(simd, modulus),
            terms: 1 << m,
            base: simd.fsplat(base),
            rounder: simd.fsplat(rounder),
        }
    }

    /// One exact integer that is congruent to the sum.
    #[inline(always)]
    fn merged(self, (high, low): (S::V, S::V)) -> S::V {
        let Float { simd: s, q, reciprocal, .. } = self.field;
        let high = s.fsub(high, self.base);
        let quotient = s.fsub(s.fmadd(high, reciprocal, self.rounder), self.rounder);
        s.fadd(s.fnmadd(quotient, q, high), low)
    }
}

impl<S: Fused> Summation for FloatSums<S> {
    type Simd = S;
    type Sum = (S::V, S::V);
    const WORD_BITS: u32 = MAX_BITS;

    #[inline(always)]
    fn simd(self) -> S {
        self.field.simd
    }

    #[inline(always)]
    fn lazy_terms(self) -> usize {
        self.terms
    }

    #[inline(always)]
    fn multiplier(self, constant: u64) -> [u64; 2] {
        [(constant as f64).to_bits(), 0]
    }

    #[inline(always)]
    fn start(self, residue: S::V) -> Self::Sum {
        (self.base, self.field.enter(residue))
    }

    #[inline(always)]
    fn add_multiple(self, sum: Self::Sum, word: S::V, [factor, _]: [S::V; 2]) -> Self::Sum {
        self.add_product(sum, self.operand(word), factor)
    }

    #[inline(always)]
    fn add_product(self, (high, low): Self::Sum, x: S::V, y: S::V) -> Self::Sum {
        let s = self.simd();
        let rounded = s.fmadd(x, y, high);
        (rounded, s.fadd(low, s.fmadd(x, y, s.fsub(high, rounded))))
    }

    #[inline(always)]
    fn shrink(self, sum: Self::Sum) -> Self::Sum {
        (self.base, self.settle(sum))
    }

    #[inline(always)]
    fn finish(self, sum: Self::Sum) -> S::V {
        self.field.leave(self.merged(sum))
    }

    #[inline(always)]
    fn operand(self, residue: S::V) -> S::V {
        self.field.enter(residue)
    }

    #[inline(always)]
    fn settle(self, sum: Self::Sum) -> S::V {
        self.field.reduce(self.merged(sum))
    }
}
