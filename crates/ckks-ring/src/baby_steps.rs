//! The baby steps of a linear map at one prime, and their products with its diagonals.
//!
//! Both go a stretch at a time, so that the rotated ciphertexts never leave the cache. There they stay in the kernel's own
//! form, with the same block of every step side by side.

use std::array;

use crate::galois::Source;
use crate::kernel::arithmetic::Summation;
use crate::kernel::pointwise::Tile;
use crate::kernel::simd::{Order, Simd};
use crate::prime::with_products;
use crate::{Automorphism, BLOCK_WORDS, Prime, Row};

/// Shorter stretches read the keys in bursts that memory serves slowly.
const STRETCH_WORDS: usize = 1024;

/// A rotation, and the two rows of its switching key for each digit.
pub type BabyStep<'a> = (&'a Automorphism, Vec<[&'a [u64]; 2]>);

/// Eight positions of both rows of a step.
type Block = [u64; 16];

/// How a block of a diagonal is held: as eight words, as two or four, or as one.
const WHOLE: u8 = 0;
const SHUFFLED: u8 = 1;
const UNIFORM: u8 = 2;

impl Prime {
    /// For each list in `sums`, the sum of its diagonals, each times the one of the `steps` whose number it comes with.
    /// There must be a step.
    ///
    /// `digits` are those of the second row of `input`, and a step of `None` is `input` itself. The diagonals are of one
    /// length, which may be short as in [`Prime::forward`].
    pub fn baby_sums(
        &self,
        input: [&[u64]; 2],
        digits: &[&[u64]],
        steps: &[Option<BabyStep<'_>>],
        sums: &[Vec<(usize, &[u64])>],
    ) -> Vec<[Row; 2]> {
        let mut results = Vec::from_iter(sums.iter().map(|_| [0, 1].map(|_| Row::scratch(self.degree()))));
        let work = Work { degree: self.degree(), input, digits, steps, sums };
        with_products!(self, |m| work.run(m, &mut results));
        results
    }
}

struct Work<'a> {
    degree: usize,
    input: [&'a [u64]; 2],
    digits: &'a [&'a [u64]],
    steps: &'a [Option<BabyStep<'a>>],
    sums: &'a [Vec<(usize, &'a [u64])>],
}

impl Work<'_> {
    #[inline(always)]
    fn run<M: Summation>(&self, m: M, results: &mut [[Row; 2]]) {
        match M::Simd::LANES {
            8 => self.by_tiles::<M, 2>(m, results),
            4 => self.by_tiles::<M, 4>(m, results),
            2 => self.by_tiles::<M, 8>(m, results),
            _ => self.by_tiles::<M, 16>(m, results),
        }
    }

    /// A block is `TILE` vectors.
    #[inline(always)]
    fn by_tiles<M: Summation, const TILE: usize>(&self, m: M, results: &mut [[Row; 2]]) {
        let (count, words) = (self.steps.len(), STRETCH_WORDS.min(self.degree));
        let mut scratch = Row::scratch((2 * count * words).next_power_of_two());
        let blocks: &mut [Block] = scratch[..2 * count * words].as_chunks_mut().0;
        for start in (0..self.degree).step_by(words) {
            for (number, step) in self.steps.iter().enumerate() {
                for (blocks, at) in blocks.chunks_exact_mut(count).zip((start..).step_by(8)) {
                    match step {
                        Some(step) => self.rotate::<M, TILE>(m, step, at, &mut blocks[number]),
                        None => self.copy(m, at, &mut blocks[number]),
                    }
                }
            }
            for (result, terms) in results.iter_mut().zip(self.sums) {
                match terms.first().map_or(1, |(_, diagonal)| self.degree / diagonal.len()).ilog2() {
                    0 => self.weigh::<M, TILE, WHOLE>(m, blocks, terms, 0, result, start),
                    bits @ ..3 => self.weigh::<M, TILE, SHUFFLED>(m, blocks, terms, bits, result, start),
                    bits => self.weigh::<M, TILE, UNIFORM>(m, blocks, terms, bits, result, start),
                }
            }
        }
    }

    /// The input's block at position `at`.
    #[inline(always)]
    fn copy<M: Summation>(&self, m: M, at: usize, out: &mut Block) {
        let s = m.simd();
        for k in (0..16).step_by(M::Simd::LANES) {
            s.store(&mut out[k..], m.operand(s.load(&self.input[k / 8][at + k % 8..])));
        }
    }

    /// That of a rotation: the permuted first row, plus the permuted digits times the key.
    #[inline(always)]
    fn rotate<M: Summation, const TILE: usize>(
        &self,
        m: M,
        (permutation, key): &BabyStep<'_>,
        at: usize,
        out: &mut Block,
    ) {
        let (s, lanes, source) = (m.simd(), M::Simd::LANES, permutation.source(at / 8));
        let (mut tile, first) = (Tile::<M, TILE>::new(m, 0), source.block_of(s, self.input[0]));
        for k in 0..TILE / 2 {
            tile.sums[k] = m.start(s.load_shuffled(first, source.order, k * lanes));
        }
        for (digit, rows) in self.digits.iter().zip(key) {
            let (digit, sums) = (source.block_of(s, digit), tile.with_room_for(1));
            let rows: [&[u64; 8]; 2] = [&rows[0].as_chunks().0[at / 8], &rows[1].as_chunks().0[at / 8]];
            s.prefetch(rows[0], BLOCK_WORDS);
            s.prefetch(rows[1], BLOCK_WORDS);
            for k in 0..TILE / 2 {
                let digit = m.operand(s.load_shuffled(digit, source.order, k * lanes));
                for (row, sum) in [(rows[0], k), (rows[1], TILE / 2 + k)] {
                    sums[sum] = m.add_product(sums[sum], digit, m.operand(s.load(&row[k * lanes..])));
                }
            }
        }
        for k in 0..TILE {
            s.store(&mut out[k * lanes..], m.settle(tile.sums[k]));
        }
    }

    /// Writes the stretch from `start` of one sum. Each word of its diagonals stands for `2^repeat_bits`.
    #[inline(always)]
    fn weigh<M: Summation, const TILE: usize, const FORM: u8>(
        &self,
        m: M,
        blocks: &[Block],
        terms: &[(usize, &[u64])],
        repeat_bits: u32,
        result: &mut [Row; 2],
        start: usize,
    ) {
        let (s, lanes) = (m.simd(), M::Simd::LANES);
        let orders = array::from_fn(|first| Order::new(|at| first + (at >> repeat_bits)));
        for (steps, at) in blocks.chunks_exact(self.steps.len()).zip((start..).step_by(8)) {
            let (mut tile, first) = (Tile::<M, TILE>::new(m, 0), at >> repeat_bits);
            let source = Source::new(first, first + BLOCK_WORDS / 4, &orders);
            for &(step, diagonal) in terms {
                let (step, words, sums) = (&steps[step], source.block_of(s, diagonal), tile.with_room_for(1));
                for k in 0..TILE / 2 {
                    let weight = m.operand(match FORM {
                        WHOLE => s.load(&words[k * lanes..]),
                        SHUFFLED => s.load_shuffled(words, source.order, k * lanes),
                        _ => s.splat(words[first % 8]),
                    });
                    for sum in [k, TILE / 2 + k] {
                        sums[sum] = m.add_product(sums[sum], s.load(&step[sum * lanes..]), weight);
                    }
                }
            }
            for (row, sums) in result.iter_mut().zip(tile.sums.chunks_exact(TILE / 2)) {
                let out = &mut row[at..][..8];
                s.prefetch(out, BLOCK_WORDS);
                for (k, &sum) in sums.iter().enumerate() {
                    s.store(&mut out[k * lanes..], m.finish(sum));
                }
            }
        }
    }
}
