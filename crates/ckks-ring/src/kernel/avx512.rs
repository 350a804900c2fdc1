//! Eight lanes, on AVX-512 F and DQ, with or without IFMA.
#![allow(unsafe_code)]

use std::arch::x86_64::{_mm512_castpd_si512 as bits, _mm512_castsi512_pd as real, *};

use super::simd::{Fused, Mul52, Order, Simd, WideMul, lanewise};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512<const IFMA: bool>(());

impl Avx512<false> {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")).then_some(Self(()))
    }

    /// Runs `work`, which must be inlined, with the instructions enabled.
    #[inline]
    pub fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512dq")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(work) }
    }
}

impl Avx512<true> {
    pub fn detect() -> Option<Self> {
        Avx512::<false>::detect().and(is_x86_feature_detected!("avx512ifma").then_some(Self(())))
    }

    /// Runs `work`, which must be inlined, with the instructions enabled.
    #[inline]
    pub fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512dq,avx512ifma")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(work) }
    }
}

impl<const IFMA: bool> Simd for Avx512<IFMA> {
    const LANES: usize = 8;
    type V = __m512i;

    #[inline(always)]
    fn splat(self, word: u64) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe { _mm512_set1_epi64(word as i64) }
    }

    #[inline(always)]
    fn load(self, words: &[u64]) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512, and the slice has the eight words read.
        unsafe { _mm512_loadu_si512(words[..8].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], v: __m512i) {
        // SAFETY: `self` proves that the CPU has AVX-512, and the slice has the eight words written.
        unsafe { _mm512_storeu_si512(words[..8].as_mut_ptr().cast(), v) }
    }

    #[inline(always)]
    fn load_repeated(self, words: &[u64], count: usize) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512, and each slice has the words read from it.
        unsafe {
            match count {
                1 => self.splat(words[0]),
                2 => _mm512_broadcast_i64x2(_mm_loadu_si128(words[..2].as_ptr().cast())),
                4 => _mm512_broadcast_i64x4(_mm256_loadu_si256(words[..4].as_ptr().cast())),
                _ => self.load(words),
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, words: &[u64], index: usize) {
        // SAFETY: a prefetch reads nothing that the program sees, and cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(words.as_ptr().wrapping_add(index).cast()) }
    }

    #[inline(always)]
    fn load_shuffled(self, words: &[u64; 8], order: &Order, _: usize) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe { _mm512_permutexvar_epi32(self.load(&order.0), self.load(words)) }
    }

    lanewise! {
        fn zip(a, b) -> (__m512i, __m512i) = (
            _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b),
            _mm512_permutex2var_epi64(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b),
        );
        fn unzip(a, b) -> (__m512i, __m512i) = (
            _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b),
            _mm512_permutex2var_epi64(a, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), b),
        );
        fn add(a, b) -> __m512i = _mm512_add_epi64(a, b);
        fn sub(a, b) -> __m512i = _mm512_sub_epi64(a, b);
        fn and(a, b) -> __m512i = _mm512_and_si512(a, b);
        fn high_half(a) -> __m512i = _mm512_srli_epi64::<32>(a);
        fn fold(x, m) -> __m512i = _mm512_min_epu64(x, _mm512_sub_epi64(x, m));
        fn fadd(a, b) -> __m512i = bits(_mm512_add_pd(real(a), real(b)));
        fn fsub(a, b) -> __m512i = bits(_mm512_sub_pd(real(a), real(b)));
        fn fmul(a, b) -> __m512i = bits(_mm512_mul_pd(real(a), real(b)));
        fn fmadd(a, b, c) -> __m512i = bits(_mm512_fmadd_pd(real(a), real(b), real(c)));
        fn fnmadd(a, b, c) -> __m512i = bits(_mm512_fnmadd_pd(real(a), real(b), real(c)));
    }
}

impl Fused for Avx512<false> {}

impl<const IFMA: bool> WideMul for Avx512<IFMA> {
    lanewise! {
        fn mul_low(a, b) -> __m512i = _mm512_mullo_epi64(a, b);
        // Three of the four partial products. What is dropped carries at most 2 into the high word.
        fn mul_high(a, b) -> __m512i = if IFMA {
            // `a` is cut into 12 and 52 bits, and `b` into 52 and 12.
            let (a_high, b_high) = (_mm512_srli_epi64::<52>(a), _mm512_srli_epi64::<12>(b));
            let sum = _mm512_madd52hi_epu64(_mm512_mullo_epi64(a_high, b_high), a, b_high);
            _mm512_madd52hi_epu64(sum, a_high, _mm512_slli_epi64::<40>(b))
        } else {
            let (a_high, b_high) = (_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
            let left = _mm512_srli_epi64::<32>(_mm512_mul_epu32(a_high, b));
            let right = _mm512_srli_epi64::<32>(_mm512_mul_epu32(a, b_high));
            _mm512_add_epi64(_mm512_mul_epu32(a_high, b_high), _mm512_add_epi64(left, right))
        };
        fn shift_left(a, count) -> __m512i = _mm512_sllv_epi64(a, count);
    }
}

impl Mul52 for Avx512<true> {
    lanewise! {
        fn add_low(sum, a, b) -> __m512i = _mm512_madd52lo_epu64(sum, a, b);
        fn add_high(sum, a, b) -> __m512i = _mm512_madd52hi_epu64(sum, a, b);
        fn top_bits(a) -> __m512i = _mm512_srli_epi64::<12>(a);
    }
}
