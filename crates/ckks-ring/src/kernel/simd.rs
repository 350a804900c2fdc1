//! The vector operations that the kernels need from an instruction set.

/// Vectors of 64-bit lanes, read as integers or as floats. A value of the implementing type is
/// proof that the CPU has the instructions.
pub trait Simd: Copy {
    const LANES: usize;
    type V: Copy;

    fn splat(self, word: u64) -> Self::V;
    fn load(self, words: &[u64]) -> Self::V;
    fn store(self, words: &mut [u64], v: Self::V);
    /// The first `count` words, repeated across the lanes; `count` is a power of two up to `LANES`.
    fn load_repeated(self, words: &[u64], count: usize) -> Self::V;
    /// `a0 b0 a1 b1 ...`, as two vectors.
    fn zip(self, a: Self::V, b: Self::V) -> (Self::V, Self::V);
    /// The inverse of `zip`.
    fn unzip(self, a: Self::V, b: Self::V) -> (Self::V, Self::V);

    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn high_half(self, a: Self::V) -> Self::V;
    /// `x mod m` without a branch, for `x < 2m` and `m <= 2^63`.
    fn fold(self, x: Self::V, m: Self::V) -> Self::V;

    fn fadd(self, a: Self::V, b: Self::V) -> Self::V;
    fn fsub(self, a: Self::V, b: Self::V) -> Self::V;
    fn fmul(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`.
    fn fmadd(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// `c - a * b`.
    fn fnmadd(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;

    #[inline(always)]
    fn fsplat(self, value: f64) -> Self::V {
        self.splat(value.to_bits())
    }

    /// A hint that the word at `index`, which may be past the end, will be wanted.
    #[inline(always)]
    fn prefetch(self, _words: &[u64], _index: usize) {}

    /// The words of a shuffled block from number `at` on.
    #[inline(always)]
    fn load_shuffled(self, words: &[u64; 8], order: &Order, at: usize) -> Self::V {
        self.load(&order.0.map(|halves| words[halves as usize / 2 % 8])[at..])
    }
}

/// Where each word of a block comes from, as the numbers of its two halves, which is how x86 shuffles.
#[derive(Debug)]
pub struct Order(pub(super) [u64; 8]);

impl Order {
    /// The first four words must have their sources in one half of the block, and so must the last four.
    pub fn new(source: impl Fn(usize) -> usize) -> Self {
        Self(std::array::from_fn(|at| 2 * source(at) as u64).map(|low| (low + 1) << 32 | low))
    }
}

/// Instruction sets whose `fmadd` and `fnmadd` round only once.
pub trait Fused: Simd {}

/// Instruction sets whose 64-bit products are fast enough for wide primes.
pub trait WideMul: Simd {
    fn mul_low(self, a: Self::V, b: Self::V) -> Self::V;
    /// The high word of `a * b`, or up to 2 less.
    fn mul_high(self, a: Self::V, b: Self::V) -> Self::V;
    fn shift_left(self, a: Self::V, bits: Self::V) -> Self::V;
}

/// Instruction sets that multiply the low 52 bits of their lanes.
pub trait Mul52: WideMul {
    /// `sum` plus the low 52 bits of the product.
    fn add_low(self, sum: Self::V, a: Self::V, b: Self::V) -> Self::V;
    /// `sum` plus the high 52 bits of the product.
    fn add_high(self, sum: Self::V, a: Self::V, b: Self::V) -> Self::V;
    /// The top 52 bits of a word.
    fn top_bits(self, a: Self::V) -> Self::V;
}

/// Implements `Simd` methods that are one expression of intrinsics on registers.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! lanewise {
    ($(fn $name:ident($($argument:ident),*) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::V),*) -> $output {
            // SAFETY: `self` proves that the CPU has these instructions, and they touch no memory.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use lanewise;

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::kernel::{avx2::Avx2, avx512::Avx512};

    fn check_high_words(s: impl WideMul) {
        let edges = [0, 1, 12, 32, 52, 63].map(|bits| u64::MAX >> bits).into_iter().flat_map(|x| [x, !x]);
        for (a, b) in edges.clone().flat_map(|a| edges.clone().map(move |b| (a, b))) {
            let mut high = [0; 8];
            s.store(&mut high, s.mul_high(s.splat(a), s.splat(b)));
            let exact = ((u128::from(a) * u128::from(b)) >> 64) as u64;
            assert!(exact.wrapping_sub(high[0]) <= 2, "{a:x} * {b:x}");
        }
    }

    #[test]
    fn a_high_word_is_short_by_at_most_two() {
        Avx2::detect().into_iter().for_each(check_high_words);
        Avx512::<false>::detect().into_iter().for_each(check_high_words);
        Avx512::<true>::detect().into_iter().for_each(check_high_words);
    }
}
