//! One lane, on any CPU.

use std::hint::select_unpredictable;

use super::simd::{Simd, WideMul};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar;

macro_rules! methods {
    ($(fn $name:ident($($argument:ident),*) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: u64),*) -> $output {
            $body
        }
    )*};
}

#[inline(always)]
fn real(word: u64) -> f64 {
    f64::from_bits(word)
}

impl Simd for Scalar {
    const LANES: usize = 1;
    type V = u64;

    #[inline(always)]
    fn load(self, words: &[u64]) -> u64 {
        words[0]
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], v: u64) {
        words[0] = v;
    }

    #[inline(always)]
    fn load_repeated(self, words: &[u64], _: usize) -> u64 {
        words[0]
    }

    methods! {
        fn splat(word) -> u64 = word;
        fn zip(a, b) -> (u64, u64) = (a, b);
        fn unzip(a, b) -> (u64, u64) = (a, b);
        fn add(a, b) -> u64 = a.wrapping_add(b);
        fn sub(a, b) -> u64 = a.wrapping_sub(b);
        fn and(a, b) -> u64 = a & b;
        fn high_half(a) -> u64 = a >> 32;
        // The hint keeps the compiler from turning the conditional move into a branch.
        fn fold(x, m) -> u64 = select_unpredictable(x < m, x, x.wrapping_sub(m));
        fn fadd(a, b) -> u64 = (real(a) + real(b)).to_bits();
        fn fsub(a, b) -> u64 = (real(a) - real(b)).to_bits();
        fn fmul(a, b) -> u64 = (real(a) * real(b)).to_bits();
        fn fmadd(a, b, c) -> u64 = (real(a) * real(b) + real(c)).to_bits();
        fn fnmadd(a, b, c) -> u64 = (real(c) - real(a) * real(b)).to_bits();
    }
}

impl WideMul for Scalar {
    methods! {
        fn mul_low(a, b) -> u64 = a.wrapping_mul(b);
        fn mul_high(a, b) -> u64 = (u128::from(a).wrapping_mul(u128::from(b)) >> 64) as u64;
        fn shift_left(a, bits) -> u64 = a.wrapping_shl(bits as u32);
    }
}
