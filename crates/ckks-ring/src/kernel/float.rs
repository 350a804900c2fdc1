//! Primes below 2^50, on doubles that hold signed integers exactly.
//!
//! A product `x w` is split exactly into `high + low` by a fused multiply-add. With
//! `k` the rounded `x w / q`, both `high - k q` and `low` are integers below 2^53, so their sum is exact.
//!
//! Bounds. Rounding by addition needs `|x w / q| <= 2^51`, which holds for `|x| <= 4q` and a centred
//! `|w| <= q/2`. `1/q` errs by at most 2^-53, and so does `high` or `w / q`, so the result is within
//! `q/2 + |x w| / 2^52`, which is at most `q`.

use super::arithmetic::{Arithmetic, Factors, Field, one_vector_a_value};
use super::simd::Fused;

pub const MAX_BITS: u32 = 50;

/// Adding this rounds a float of magnitude up to 2^51 to an integer, which its low bits then hold.
pub(super) const ROUNDER: f64 = (3u64 << 51) as f64;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

#[derive(Clone, Copy)]
pub struct Float<S: Fused> {
    pub(super) simd: S,
    modulus: u64,
    pub(super) q: S::V,
    pub(super) reciprocal: S::V,
}

impl<S: Fused> Float<S> {
    #[inline(always)]
    pub fn new(simd: S, modulus: u64) -> Self {
        let q = modulus as f64;
        Self { simd, modulus, q: simd.fsplat(q), reciprocal: simd.fsplat(1.0 / q) }
    }
}

impl<S: Fused> Arithmetic for Float<S> {
    one_vector_a_value!(S);
    /// A factor that serves many vectors comes with `w / q`, so that the quotient need not wait for the product.
    type Factor = (S::V, Option<S::V>);

    #[inline(always)]
    fn enter(self, word: S::V) -> S::V {
        let (s, shift) = (self.simd, self.simd.fsplat(TWO_TO_52));
        s.fsub(s.add(word, shift), shift)
    }

    #[inline(always)]
    fn leave(self, value: S::V) -> S::V {
        let s = self.simd;
        // The reduced value is within q/2 + 1, so adding q gives a word in (0, 2q).
        let shifted = s.fadd(self.reduce(value), s.fsplat(TWO_TO_52 + self.modulus as f64));
        s.fold(s.sub(shifted, s.fsplat(TWO_TO_52)), s.splat(self.modulus))
    }

    #[inline(always)]
    fn factors(self, table: &Factors, index: usize, count: usize) -> Self::Factor {
        let factor = self.simd.load_repeated(&table.first[index..index + count], count);
        (factor, if count == 1 { Some(self.simd.fmul(factor, self.reciprocal)) } else { None })
    }

    #[inline(always)]
    fn add(self, a: S::V, b: S::V) -> S::V {
        self.simd.fadd(a, b)
    }

    #[inline(always)]
    fn sub<const UNITS: u64>(self, a: S::V, b: S::V) -> S::V {
        self.simd.fsub(a, b)
    }

    #[inline(always)]
    fn mul(self, a: S::V, (factor, fraction): Self::Factor) -> S::V {
        let (s, rounder) = (self.simd, self.simd.fsplat(ROUNDER));
        let high = s.fmul(a, factor);
        let biased = match fraction {
            Some(fraction) => s.fmadd(a, fraction, rounder),
            None => s.fmadd(high, self.reciprocal, rounder),
        };
        s.fsub(s.fnmadd(s.fsub(biased, rounder), self.q, high), s.fnmadd(a, factor, high))
    }

    #[inline(always)]
    fn reduce(self, a: S::V) -> S::V {
        let (s, rounder) = (self.simd, self.simd.fsplat(ROUNDER));
        let quotient = s.fsub(s.fmadd(a, self.reciprocal, rounder), rounder);
        s.fnmadd(quotient, self.q, a)
    }
}

impl<S: Fused> Field for Float<S> {
    #[inline(always)]
    fn prepare(self, constant: u64) -> (u64, Option<u64>) {
        let centred = constant as i64 - if constant > self.modulus / 2 { self.modulus as i64 } else { 0 };
        ((centred as f64).to_bits(), None)
    }

    #[inline(always)]
    fn splat(self, residue: u64) -> S::V {
        self.simd.splat(residue)
    }
}
