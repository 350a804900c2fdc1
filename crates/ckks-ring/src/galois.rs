//! The ring's Galois automorphisms, which rotate or conjugate the slots.

use std::array;

use crate::kernel::simd::{Order, Simd};
use crate::kernel::with_simd;
use crate::{Kernel, Row, bit_reverse};

const PREFETCHED_BLOCKS: usize = 32;

/// The map `a(X) -> a(X^element)`. On NTT form it is a permutation, the same for every prime.
///
/// The eight positions of an aligned block have exponents that differ by multiples of `N/4`, and an odd
/// factor keeps that so. So blocks move whole, and where a block's first word comes from fixes its order.
#[derive(Debug)]
pub struct Automorphism {
    kernel: Kernel,
    /// For each block, the source of its first word.
    sources: Vec<u32>,
    /// The sources within a block, by that of its first word.
    orders: [Order; 8],
}

impl Automorphism {
    /// The automorphism of an odd `element` below `2 * degree`.
    pub fn new(element: usize, degree: usize, kernel: Kernel) -> Self {
        let source = |position| {
            let exponent = (2 * bit_reverse(position, degree) + 1).wrapping_mul(element) % (2 * degree);
            bit_reverse(exponent / 2, degree) as u32
        };
        let order =
            |first| Order::new(|i| bit_reverse((bit_reverse(first, 8) + bit_reverse(i, 8) * element) % 8, 8));
        Self { kernel, sources: (0..degree).step_by(8).map(source).collect(), orders: array::from_fn(order) }
    }

    /// The image of a row in NTT form.
    pub fn apply(&self, row: &[u64]) -> Row {
        let mut image = Row::scratch(8 * self.sources.len());
        with_simd!(self.kernel, |s| self.write(s, row, &mut image));
        image
    }

    #[inline(always)]
    fn write<S: Simd>(&self, s: S, row: &[u64], image: &mut [u64]) {
        for (number, block) in image.chunks_exact_mut(8).enumerate() {
            let source = self.source(number);
            let words = source.block_of(s, row);
            for at in (0..8).step_by(S::LANES) {
                s.store(&mut block[at..], s.load_shuffled(words, source.order, at));
            }
        }
    }

    /// Where block `number` of an image comes from.
    #[inline(always)]
    pub(crate) fn source(&self, number: usize) -> Source<'_> {
        let first = |number: usize| self.sources[number & (self.sources.len() - 1)] as usize;
        Source::new(first(number), first(number + PREFETCHED_BLOCKS), &self.orders)
    }
}

/// Which words of a row make up one block of eight.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    block: usize,
    pub order: &'a Order,
    /// A position that will be wanted soon. No hardware prefetcher follows sources that jump about, or many rows.
    later: usize,
}

impl<'a> Source<'a> {
    /// From the position of the block's first word, which picks one of `orders`.
    #[inline(always)]
    pub fn new(first: usize, later: usize, orders: &'a [Order; 8]) -> Self {
        Self { block: first / 8, order: &orders[first % 8], later }
    }

    #[inline(always)]
    pub fn block_of<S: Simd>(self, s: S, row: &[u64]) -> &[u64; 8] {
        s.prefetch(row, self.later);
        &row.as_chunks().0[self.block]
    }
}
