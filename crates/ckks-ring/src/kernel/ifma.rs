//! Arithmetic on AVX-512's 52-bit multipliers, which read only the low 52 bits of their operands and add
//! the low or the high half of the product to a third.

use super::arithmetic::{Arithmetic, Factors, Field, Summation, one_vector_a_value};
use super::simd::Mul52;
use crate::Modulus;

/// The widest prime for [`Narrow`].
pub const NARROW_BITS: u32 = 49;
/// The widest prime for the products of [`Deferred`].
pub const PRODUCT_BITS: u32 = 50;
const LOW_BITS: u64 = (1 << 52) - 1;

/// Transforms modulo primes below 2^49. A unit is `2q`, so four units fit 52 bits. A value is the low 52
/// bits of its lane: the bits above them are never cleared until `leave`, since no product reads them.
///
/// Bounds. `mul` is Shoup's product with `w' = ceil(w 2^52 / q)`. For `x < 2^52`, `floor(x w' / 2^52)` is
/// less than 1 from `x w / q` on either side, so `x w` less that multiple of `q`, plus `q`, is in `(0, 2q)`.
/// Tables hold only `w'`, which gives back `w = floor(w' q / 2^52)`. The quotient of `reduce` is short by
/// less than 2.
#[derive(Clone, Copy)]
pub struct Narrow<S: Mul52> {
    simd: S,
    modulus: u64,
    q: S::V,
    minus_q: S::V,
    /// `floor(2^52 / q)`.
    reciprocal: S::V,
}

impl<S: Mul52> Narrow<S> {
    #[inline(always)]
    pub fn new(simd: S, modulus: u64) -> Self {
        let (q, minus_q) = (simd.splat(modulus), simd.splat(modulus.wrapping_neg()));
        Self { simd, modulus, q, minus_q, reciprocal: simd.splat((1 << 52) / modulus) }
    }
}

impl<S: Mul52> Arithmetic for Narrow<S> {
    one_vector_a_value!(S);
    type Factor = (S::V, S::V);

    #[inline(always)]
    fn enter(self, word: S::V) -> S::V {
        word
    }

    #[inline(always)]
    fn leave(self, value: S::V) -> S::V {
        self.simd.fold(self.simd.and(self.reduce(value), self.simd.splat(LOW_BITS)), self.q)
    }

    #[inline(always)]
    fn factors(self, table: &Factors, index: usize, count: usize) -> Self::Factor {
        let quotient = self.simd.load_repeated(&table.first[index..index + count], count);
        (self.simd.add_high(self.simd.splat(0), quotient, self.q), quotient)
    }

    #[inline(always)]
    fn add(self, a: S::V, b: S::V) -> S::V {
        self.simd.add(a, b)
    }

    #[inline(always)]
    fn sub<const UNITS: u64>(self, a: S::V, b: S::V) -> S::V {
        self.simd.sub(self.simd.add(a, self.simd.splat(2 * UNITS * self.modulus)), b)
    }

    #[inline(always)]
    fn mul(self, a: S::V, (factor, quotient): Self::Factor) -> S::V {
        let s = self.simd;
        s.add_low(s.add_low(self.q, a, factor), s.add_high(s.splat(0), a, quotient), self.minus_q)
    }

    #[inline(always)]
    fn reduce(self, a: S::V) -> S::V {
        let s = self.simd;
        s.add_low(a, s.add_high(s.splat(0), a, self.reciprocal), self.minus_q)
    }
}

impl<S: Mul52> Field for Narrow<S> {
    #[inline(always)]
    fn prepare(self, constant: u64) -> (u64, Option<u64>) {
        ((u128::from(constant) << 52).div_ceil(u128::from(self.modulus)) as u64, None)
    }

    #[inline(always)]
    fn splat(self, residue: u64) -> S::V {
        self.simd.splat(residue)
    }
}

/// Sums of Shoup's products that subtract their multiple of `q` only once: a sum is its value modulo 2^64
/// and an estimate of its quotient. Multiples work for any prime, and products for primes below 2^50.
///
/// Bounds. For a word `x < 2^50` and `w' = floor(w 2^52 / q)`, `floor(x w' / 2^52)` is short of `x w / q` by
/// less than 5/4. So a residue and 12 multiples leave less than `16 q`, which fits a word. A product
/// computes its `w'` short by less than 2, and 12 of them leave less than `19 q`, below 2^55.
/// `finish` divides a word by `q`: the shift, the reciprocal and the rounding each cost less than 1, as
/// every NTT prime is above 2^12.
#[derive(Clone, Copy)]
pub struct Deferred<S: Mul52> {
    simd: S,
    modulus: u64,
    q: S::V,
    /// `floor(2^64 / q)`.
    reciprocal: S::V,
    /// For a `b`-bit prime, `52 - b` and `floor(2^(52 + b) / q)`, whose low 52 bits are the fraction of `2^b / q`.
    spare_bits: S::V,
    fraction: S::V,
}

impl<S: Mul52> Deferred<S> {
    #[inline(always)]
    pub fn new(simd: S, modulus: u64) -> Self {
        let bits = Modulus(modulus).bits();
        Self {
            simd,
            modulus,
            q: simd.splat(modulus),
            reciprocal: simd.splat(u64::MAX / modulus),
            spare_bits: simd.splat(52u64.saturating_sub(bits.into())),
            fraction: simd.splat(((1u128 << (52 + bits)) / u128::from(modulus)) as u64),
        }
    }
}

impl<S: Mul52> Summation for Deferred<S> {
    type Simd = S;
    type Sum = (S::V, S::V);
    const WORD_BITS: u32 = 50;

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn lazy_terms(self) -> usize {
        12
    }

    #[inline(always)]
    fn multiplier(self, constant: u64) -> [u64; 2] {
        [constant, ((u128::from(constant) << 52) / u128::from(self.modulus)) as u64]
    }

    #[inline(always)]
    fn start(self, residue: S::V) -> Self::Sum {
        (residue, self.simd.splat(0))
    }

    #[inline(always)]
    fn add_multiple(self, sum: Self::Sum, word: S::V, [factor, quotient]: [S::V; 2]) -> Self::Sum {
        let s = self.simd;
        (s.add(sum.0, s.mul_low(word, factor)), s.add_high(sum.1, word, quotient))
    }

    #[inline(always)]
    fn add_product(self, sum: Self::Sum, x: S::V, y: S::V) -> Self::Sum {
        let shifted = self.simd.shift_left(y, self.spare_bits);
        self.add_multiple(sum, x, [y, self.simd.add_high(shifted, shifted, self.fraction)])
    }

    #[inline(always)]
    fn shrink(self, sum: Self::Sum) -> Self::Sum {
        self.start(self.finish(sum))
    }

    #[inline(always)]
    fn finish(self, (value, quotient): Self::Sum) -> S::V {
        let s = self.simd;
        let word = s.sub(value, s.mul_low(quotient, self.q));
        let quotient = s.add_high(s.splat(0), s.top_bits(word), self.reciprocal);
        let word = s.sub(word, s.mul_low(quotient, self.q));
        s.fold(s.fold(word, s.splat(2 * self.modulus)), self.q)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::scalar::Scalar;
    use crate::ntt_primes;

    /// The instructions in plain arithmetic, so that the bounds are tested on any CPU.
    impl Mul52 for Scalar {
        fn add_low(self, sum: u64, a: u64, b: u64) -> u64 {
            sum.wrapping_add(a.wrapping_mul(b) & LOW_BITS)
        }

        fn add_high(self, sum: u64, a: u64, b: u64) -> u64 {
            sum.wrapping_add(((u128::from(a & LOW_BITS) * u128::from(b & LOW_BITS)) >> 52) as u64)
        }

        fn top_bits(self, a: u64) -> u64 {
            a >> 12
        }
    }

    /// The smallest NTT prime, and the smallest and largest of `bits` bits.
    fn extreme_primes(bits: u32) -> [Modulus; 3] {
        let least = ((1 << (bits - 1)) + 1..).step_by(512).find(|&q| crate::is_ntt_prime(q, 256)).unwrap();
        [7681, least, ntt_primes(bits, 256).next().unwrap()].map(Modulus)
    }

    /// The ends of `0..limit`, and values spread between.
    fn samples(limit: u64) -> impl Iterator<Item = u64> {
        let spread = (0..300u64).map(move |i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) % limit);
        (1..20).flat_map(move |i| [i, limit - i]).chain(spread)
    }

    #[test]
    fn four_units_come_back_to_one_whatever_the_top_bits_hold() {
        for q in extreme_primes(NARROW_BITS) {
            assert!(8 * q.0 <= LOW_BITS);
            let field = Narrow::new(Scalar, q.0);
            for (x, w) in samples(1 << 52).flat_map(|x| samples(q.0).map(move |w| (x, w))) {
                let (lane, factor) = (x | !LOW_BITS, field.factors(&field.table([w].into_iter()), 0, 1));
                let [product, reduced] = [field.mul(lane, factor), field.reduce(lane)].map(|v| v & LOW_BITS);
                assert!(product < 2 * q.0 && reduced < 2 * q.0);
                assert_eq!(
                    [product % q.0, reduced % q.0, field.leave(lane)],
                    [q.mul(x, w), x % q.0, x % q.0]
                );
            }
        }
    }

    #[test]
    fn a_full_sum_of_equal_terms_is_exact() {
        for q in [50, 60].into_iter().flat_map(extreme_primes) {
            let m = Deferred::new(Scalar, q.0);
            let terms = m.lazy_terms();
            let words = samples(1 << Deferred::<Scalar>::WORD_BITS);
            for (x, w) in words.flat_map(|x| samples(q.0).map(move |w| (x, w))) {
                let want = q.add(q.0 - 1, q.product([x, w, terms as u64]));
                let multiples =
                    (0..terms).fold(m.start(q.0 - 1), |sum, _| m.add_multiple(sum, x, m.multiplier(w)));
                assert_eq!(m.finish(multiples), want);
                if q.bits() <= PRODUCT_BITS {
                    let products = (0..terms).fold(m.start(q.0 - 1), |sum, _| m.add_product(sum, x % q.0, w));
                    assert_eq!(m.finish(products), want);
                }
            }
            assert!(samples(u64::MAX).all(|word| m.finish((word, 0)) == word % q.0));
        }
    }
}
