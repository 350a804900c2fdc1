//! The ring's Galois automorphisms, which rotate or conjugate the slots.

use std::array;

use crate::kernel::simd::Simd;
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
    orders: [[u64; 8]; 8],
}

impl Automorphism {
    /// The automorphism of an odd `element` below `2 * degree`.
    pub fn new(element: usize, degree: usize, kernel: Kernel) -> Self {
        let source = |position| {
            let exponent = (2 * bit_reverse(position, degree) + 1).wrapping_mul(element) % (2 * degree);
            bit_reverse(exponent / 2, degree) as u32
        };
        let order = |first| {
            array::from_fn(|i| {
                bit_reverse((bit_reverse(first, 8) + bit_reverse(i, 8) * element) % 8, 8) as u64
            })
        };
        Self { kernel, sources: (0..degree).step_by(8).map(source).collect(), orders: array::from_fn(order) }
    }

    /// The image of a row in NTT form.
    pub fn apply(&self, row: &[u64]) -> Row {
        let mut image = Row::scratch(8 * self.sources.len());
        self.write(row, 0, &mut image);
        image
    }

    /// Fills `out` with the image's positions from `start` on.
    pub(crate) fn write(&self, row: &[u64], start: usize, out: &mut [u64]) {
        let (blocks, last) = (row.as_chunks().0, self.sources.len() - 1);
        with_simd!(self.kernel, |s| {
            for (block, number) in out.as_chunks_mut().0.iter_mut().zip(start / 8..) {
                // The sources jump about, which no hardware prefetcher follows.
                s.prefetch(row, self.sources[(number + PREFETCHED_BLOCKS) & last] as usize);
                let source = self.sources[number & last] as usize;
                s.shuffle_eight(block, &blocks[source / 8], &self.orders[source % 8]);
            }
        });
    }
}
