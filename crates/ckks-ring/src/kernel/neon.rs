//! Two lanes, on AArch64.
#![allow(unsafe_code)]

use std::arch::aarch64::{vreinterpretq_f64_u64 as real, vreinterpretq_u64_f64 as bits, *};

use super::simd::{Fused, Simd, lanewise};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    const LANES: usize = 2;
    type V = uint64x2_t;

    #[inline(always)]
    fn splat(self, word: u64) -> uint64x2_t {
        // SAFETY: `self` proves that the CPU has NEON.
        unsafe { vdupq_n_u64(word) }
    }

    #[inline(always)]
    fn load(self, words: &[u64]) -> uint64x2_t {
        // SAFETY: `self` proves that the CPU has NEON, and the slice has the two words read.
        unsafe { vld1q_u64(words[..2].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], v: uint64x2_t) {
        // SAFETY: `self` proves that the CPU has NEON, and the slice has the two words written.
        unsafe { vst1q_u64(words[..2].as_mut_ptr(), v) }
    }

    #[inline(always)]
    fn load_repeated(self, words: &[u64], count: usize) -> uint64x2_t {
        if count == 1 { self.splat(words[0]) } else { self.load(words) }
    }

    lanewise! {
        fn zip(a, b) -> (uint64x2_t, uint64x2_t) = (vzip1q_u64(a, b), vzip2q_u64(a, b));
        fn unzip(a, b) -> (uint64x2_t, uint64x2_t) = (vuzp1q_u64(a, b), vuzp2q_u64(a, b));
        fn add(a, b) -> uint64x2_t = vaddq_u64(a, b);
        fn sub(a, b) -> uint64x2_t = vsubq_u64(a, b);
        fn and(a, b) -> uint64x2_t = vandq_u64(a, b);
        fn high_half(a) -> uint64x2_t = vshrq_n_u64::<32>(a);
        fn fold(x, m) -> uint64x2_t = vsubq_u64(x, vandq_u64(m, vcgeq_u64(x, m)));
        fn fadd(a, b) -> uint64x2_t = bits(vaddq_f64(real(a), real(b)));
        fn fsub(a, b) -> uint64x2_t = bits(vsubq_f64(real(a), real(b)));
        fn fmul(a, b) -> uint64x2_t = bits(vmulq_f64(real(a), real(b)));
        fn fmadd(a, b, c) -> uint64x2_t = bits(vfmaq_f64(real(c), real(a), real(b)));
        fn fnmadd(a, b, c) -> uint64x2_t = bits(vfmsq_f64(real(c), real(a), real(b)));
    }
}

impl Fused for Neon {}
