//! Four lanes, on AVX2 with FMA.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{_mm256_castpd_si256 as bits, _mm256_castsi256_pd as real, *};

use super::simd::{Fused, Order, Simd, WideMul, lanewise};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    /// Runs `work`, which must be inlined, with the instructions enabled.
    #[inline]
    pub fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(work) }
    }
}

impl Simd for Avx2 {
    const LANES: usize = 4;
    type V = __m256i;

    #[inline(always)]
    fn splat(self, word: u64) -> __m256i {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { _mm256_set1_epi64x(word as i64) }
    }

    #[inline(always)]
    fn load(self, words: &[u64]) -> __m256i {
        // SAFETY: `self` proves that the CPU has AVX2, and the slice has the four words read.
        unsafe { _mm256_loadu_si256(words[..4].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], v: __m256i) {
        // SAFETY: `self` proves that the CPU has AVX2, and the slice has the four words written.
        unsafe { _mm256_storeu_si256(words[..4].as_mut_ptr().cast(), v) }
    }

    #[inline(always)]
    fn load_repeated(self, words: &[u64], count: usize) -> __m256i {
        match count {
            1 => self.splat(words[0]),
            // SAFETY: `self` proves that the CPU has AVX2, and the slice has the two words read.
            2 => unsafe { _mm256_broadcastsi128_si256(_mm_loadu_si128(words[..2].as_ptr().cast())) },
            _ => self.load(words),
        }
    }

    #[inline(always)]
    fn prefetch(self, words: &[u64], index: usize) {
        // SAFETY: a prefetch reads nothing that the program sees, and cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(words.as_ptr().wrapping_add(index).cast()) }
    }

    #[inline(always)]
    fn load_shuffled(self, words: &[u64; 8], order: &Order, at: usize) -> __m256i {
        let half = self.load(&words[(order.0[at] as usize / 2) & 4..]);
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { _mm256_permutevar8x32_epi32(half, self.load(&order.0[at..])) }
    }

    lanewise! {
        fn zip(a, b) -> (__m256i, __m256i) = {
            let (even, odd) = (opaque(_mm256_unpacklo_epi64(a, b)), opaque(_mm256_unpackhi_epi64(a, b)));
            (_mm256_permute2x128_si256::<0x20>(even, odd), _mm256_permute2x128_si256::<0x31>(even, odd))
        };
        fn unzip(a, b) -> (__m256i, __m256i) = {
            let (low, high) = (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b));
            let (low, high) = (opaque(low), opaque(high));
            (_mm256_unpacklo_epi64(low, high), _mm256_unpackhi_epi64(low, high))
        };
        fn add(a, b) -> __m256i = _mm256_add_epi64(a, b);
        fn sub(a, b) -> __m256i = _mm256_sub_epi64(a, b);
        fn and(a, b) -> __m256i = _mm256_and_si256(a, b);
        fn high_half(a) -> __m256i = _mm256_srli_epi64::<32>(a);
        fn fold(x, m) -> __m256i = {
            let difference = real(_mm256_sub_epi64(x, m));
            bits(_mm256_blendv_pd(difference, real(x), difference))
        };
        fn fadd(a, b) -> __m256i = bits(_mm256_add_pd(real(a), real(b)));
        fn fsub(a, b) -> __m256i = bits(_mm256_sub_pd(real(a), real(b)));
        fn fmul(a, b) -> __m256i = bits(_mm256_mul_pd(real(a), real(b)));
        fn fmadd(a, b, c) -> __m256i = bits(_mm256_fmadd_pd(real(a), real(b), real(c)));
        fn fnmadd(a, b, c) -> __m256i = bits(_mm256_fnmadd_pd(real(a), real(b), real(c)));
    }
}

impl Fused for Avx2 {}

/// Products of words, from those of their halves.
impl WideMul for Avx2 {
    lanewise! {
        fn mul_low(a, b) -> __m256i = {
            let crossed = _mm256_add_epi64(_mm256_mul_epu32(swapped(a), b), _mm256_mul_epu32(a, swapped(b)));
            _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(crossed))
        };
        // Three of the four partial products. What is dropped carries at most 2 into the high word.
        fn mul_high(a, b) -> __m256i = {
            let left = _mm256_srli_epi64::<32>(_mm256_mul_epu32(swapped(a), b));
            let right = _mm256_srli_epi64::<32>(_mm256_mul_epu32(a, swapped(b)));
            _mm256_add_epi64(_mm256_mul_epu32(swapped(a), swapped(b)), _mm256_add_epi64(left, right))
        };
        fn shift_left(a, count) -> __m256i = _mm256_sllv_epi64(a, count);
    }
}

/// Each word with its halves exchanged.
#[inline]
#[target_feature(enable = "avx2")]
fn swapped(v: __m256i) -> __m256i {
    _mm256_shuffle_epi32::<0xb1>(v)
}

/// `v`, hidden from the compiler, which would merge two quick shuffles into several slow ones.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut v: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(ymm_reg) v, options(pure, nomem, nostack, preserves_flags)) };
    v
}
