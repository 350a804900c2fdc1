//! Loops that treat each position of a row alone. Results are canonical.

use super::arithmetic::Summation;
use super::simd::Simd;
use crate::{BLOCK_WORDS, Modulus, Pair, Term};

/// Vectors that a sum keeps in registers while it walks its terms.
const TILE: usize = 8;

/// The shortest run of words that every kernel takes.
pub const MIN_WORDS: usize = 8 * TILE;

/// `out = x + y`, or `x - y`.
#[inline(always)]
pub fn add<S: Simd, const SUBTRACT: bool>(s: S, modulus: u64, out: &mut [u64], x: &[u64], y: &[u64]) {
    let q = s.splat(modulus);
    let operands = x[..out.len()].chunks_exact(S::LANES).zip(y[..out.len()].chunks_exact(S::LANES));
    for (out, (x, y)) in out.chunks_exact_mut(S::LANES).zip(operands) {
        let y = if SUBTRACT { s.sub(q, s.load(y)) } else { s.load(y) };
        s.store(out, s.fold(s.add(s.load(x), y), q));
    }
}

/// `out += y`.
#[inline(always)]
pub fn add_assign<S: Simd>(s: S, modulus: u64, out: &mut [u64], y: &[u64]) {
    let (q, y) = (s.splat(modulus), &y[..out.len()]);
    for (out, y) in out.chunks_exact_mut(S::LANES).zip(y.chunks_exact(S::LANES)) {
        s.store(out, s.fold(s.add(s.load(out), s.load(y)), q));
    }
}

/// `out = sum of x * y` over the positions from `start` on, on top of what `out` holds if `accumulate`.
#[inline(always)]
pub fn dot<M: Summation>(m: M, pairs: &[Pair<'_>], start: usize, out: &mut [u64], accumulate: bool) {
    let (s, lanes) = (m.simd(), M::Simd::LANES);
    for (index, out) in out.chunks_exact_mut(TILE * lanes).enumerate() {
        let (at, mut tile) = (start + index * out.len(), Tile::new(m, 0));
        if accumulate {
            for (sum, words) in tile.sums.iter_mut().zip(out.chunks_exact(lanes)) {
                *sum = m.start(s.load(words));
            }
        }
        for (x, y) in pairs {
            let (x, y) = (&x[at..][..out.len()], &y[at..][..out.len()]);
            for (k, sum) in tile.with_room_for(1).iter_mut().enumerate() {
                *sum = m.add_product(*sum, s.load(&x[k * lanes..]), s.load(&y[k * lanes..]));
            }
        }
        tile.store(out);
    }
}

/// Terms with their factors in one kernel's form.
#[derive(Debug, Default)]
pub struct Multiples<'a> {
    whole: Vec<(&'a [u64], [u64; 2])>,
    /// Words too wide for the kernel, with the factors of their low and high halves.
    halved: Vec<(&'a [u64], [[u64; 2]; 2])>,
}

impl<'a> Multiples<'a> {
    #[inline(always)]
    pub fn new<M: Summation>(m: M, q: Modulus, terms: &[Term<'a>]) -> Self {
        let mut multiples = Self::default();
        for &Term { row, bits, factor } in terms {
            if bits <= M::WORD_BITS {
                multiples.whole.push((row, m.multiplier(factor)));
            } else {
                multiples.halved.push((row, [m.multiplier(factor), m.multiplier(q.mul(factor, 1 << 32))]));
            }
        }
        multiples
    }

    /// `out = offset + sum of row * factor`, over the positions from `start` on.
    #[inline(always)]
    pub fn sum<M: Summation>(&self, m: M, offset: u64, start: usize, out: &mut [u64]) {
        let (s, lanes) = (m.simd(), M::Simd::LANES);
        for (index, out) in out.chunks_exact_mut(TILE * lanes).enumerate() {
            let (at, mut tile) = (start + index * out.len(), Tile::new(m, offset));
            for &(row, factor) in &self.whole {
                let (row, factor) = (&row[at..][..out.len()], splat_pair(s, factor));
                for (k, sum) in tile.with_room_for(1).iter_mut().enumerate() {
                    s.prefetch(row, k * lanes + BLOCK_WORDS);
                    *sum = m.add_multiple(*sum, s.load(&row[k * lanes..]), factor);
                }
            }
            for &(row, [low, high]) in &self.halved {
                let (row, low, high) = (&row[at..][..out.len()], splat_pair(s, low), splat_pair(s, high));
                for (k, sum) in tile.with_room_for(2).iter_mut().enumerate() {
                    s.prefetch(row, k * lanes + BLOCK_WORDS);
                    let word = s.load(&row[k * lanes..]);
                    *sum = m.add_multiple(*sum, s.and(word, s.splat(u32::MAX.into())), low);
                    *sum = m.add_multiple(*sum, s.high_half(word), high);
                }
            }
            tile.store(out);
        }
    }
}

#[inline(always)]
fn splat_pair<S: Simd>(s: S, [first, second]: [u64; 2]) -> [S::V; 2] {
    [s.splat(first), s.splat(second)]
}

/// Lazy sums, and how many more terms they can take.
struct Tile<M: Summation> {
    m: M,
    sums: [M::Sum; TILE],
    room: usize,
}

impl<M: Summation> Tile<M> {
    #[inline(always)]
    fn new(m: M, residue: u64) -> Self {
        Self { m, sums: [m.start(m.simd().splat(residue)); TILE], room: M::LAZY_TERMS }
    }

    #[inline(always)]
    fn with_room_for(&mut self, terms: usize) -> &mut [M::Sum; TILE] {
        if self.room < terms {
            for sum in &mut self.sums {
                *sum = self.m.shrink(*sum);
            }
            self.room = M::LAZY_TERMS;
        }
        self.room -= terms;
        &mut self.sums
    }

    #[inline(always)]
    fn store(&self, out: &mut [u64]) {
        for (k, &sum) in self.sums.iter().enumerate() {
            self.m.simd().prefetch(out, k * M::Simd::LANES + BLOCK_WORDS);
            self.m.simd().store(&mut out[k * M::Simd::LANES..], self.m.finish(sum));
        }
    }
}
