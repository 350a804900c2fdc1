//! The traits through which the generic loops use a number system.
//!
//! Modular values are lazy, and their size is counted in units: a unit is `q` in magnitude for
//! floats, `2q` for 52-bit lanes and `4q` for words. Canonical values, products and reduced values take
//! one unit, and sizes add under `add` and `sub`. No transform lets an operand of `mul` or `reduce`
//! pass four units.

use super::simd::Simd;

/// A table of twiddle factors in a kernel's own form. Each has one word, or two, as with Shoup's quotient.
#[derive(Debug, Default)]
pub struct Factors {
    pub first: Vec<u64>,
    pub second: Vec<u64>,
}

/// The operations that an NTT or an FFT needs.
pub trait Arithmetic: Copy {
    const LANES: usize;
    /// The words that one value takes in memory.
    const WORDS: usize;
    type Value: Copy;
    type Factor: Copy;

    fn load(self, words: &[u64]) -> Self::Value;
    fn store(self, words: &mut [u64], value: Self::Value);
    /// Converts from the canonical form that rows hold.
    fn enter(self, value: Self::Value) -> Self::Value;
    /// Reduces fully, and converts to the canonical form.
    fn leave(self, value: Self::Value) -> Self::Value;
    /// `count` factors from `index` on, repeated across the lanes.
    fn factors(self, table: &Factors, index: usize, count: usize) -> Self::Factor;
    fn zip(self, a: Self::Value, b: Self::Value) -> (Self::Value, Self::Value);
    fn unzip(self, a: Self::Value, b: Self::Value) -> (Self::Value, Self::Value);

    fn add(self, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `a - b`, where `b` takes at most `UNITS` units.
    fn sub<const UNITS: u64>(self, a: Self::Value, b: Self::Value) -> Self::Value;
    fn mul(self, a: Self::Value, factor: Self::Factor) -> Self::Value;
    fn reduce(self, a: Self::Value) -> Self::Value;
}

/// Arithmetic modulo a prime.
pub trait Field: Arithmetic {
    /// A reduced constant as one entry of [`Factors`].
    fn prepare(self, constant: u64) -> (u64, Option<u64>);
    /// A reduced constant in every lane, in canonical form.
    fn splat(self, residue: u64) -> Self::Value;

    #[inline(always)]
    fn table(self, constants: impl Iterator<Item = u64>) -> Factors {
        let mut table = Factors::default();
        for constant in constants {
            let (first, second) = self.prepare(constant);
            table.first.push(first);
            table.second.extend(second);
        }
        table
    }
}

pub type Vector<M> = <<M as Summation>::Simd as Simd>::V;

/// Lazy sums of products modulo a prime.
pub trait Summation: Copy {
    type Simd: Simd;
    type Sum: Copy;
    /// The widest word that `add_multiple` takes.
    const WORD_BITS: u32;

    fn simd(self) -> Self::Simd;
    /// How many terms a sum takes after `start` or `shrink`.
    fn lazy_terms(self) -> usize;
    /// A reduced constant in the form that `add_multiple` takes.
    fn multiplier(self, constant: u64) -> [u64; 2];
    fn start(self, residue: Vector<Self>) -> Self::Sum;
    fn add_multiple(self, sum: Self::Sum, word: Vector<Self>, multiplier: [Vector<Self>; 2]) -> Self::Sum;
    /// Adds the product of two operands, of which at most one came from `settle`.
    fn add_product(self, sum: Self::Sum, x: Vector<Self>, y: Vector<Self>) -> Self::Sum;
    fn shrink(self, sum: Self::Sum) -> Self::Sum;
    /// The canonical residue.
    fn finish(self, sum: Self::Sum) -> Vector<Self>;

    /// A canonical residue as an operand of `add_product`.
    #[inline(always)]
    fn operand(self, residue: Vector<Self>) -> Vector<Self> {
        residue
    }

    /// The sum as such an operand.
    #[inline(always)]
    fn settle(self, sum: Self::Sum) -> Vector<Self> {
        self.finish(sum)
    }
}

/// The `Arithmetic` items of a field whose value is one vector. They forward to its `simd`.
macro_rules! one_vector_a_value {
    ($simd:ident) => {
        const LANES: usize = $simd::LANES;
        const WORDS: usize = $simd::LANES;
        type Value = $simd::V;

        #[inline(always)]
        fn load(self, words: &[u64]) -> $simd::V {
            self.simd.load(words)
        }

        #[inline(always)]
        fn store(self, words: &mut [u64], value: $simd::V) {
            self.simd.store(words, value);
        }

        #[inline(always)]
        fn zip(self, a: $simd::V, b: $simd::V) -> ($simd::V, $simd::V) {
            self.simd.zip(a, b)
        }

        #[inline(always)]
        fn unzip(self, a: $simd::V, b: $simd::V) -> ($simd::V, $simd::V) {
            self.simd.unzip(a, b)
        }
    };
}
pub(super) use one_vector_a_value;
