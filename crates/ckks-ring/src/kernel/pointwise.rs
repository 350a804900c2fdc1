//! Loops that treat each position of a row alone. Results are canonical.

use super::arithmetic::Summation;
use super::simd::Simd;
use crate::{BLOCK_WORDS, Modulus};

/// A row of words below `2^bits`, which need not be reduced, and a reduced factor.
#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    /// The words.
    pub row: &'a [u64],
    /// A bound on the words' bit length.
    pub bits: u32,
    /// What they are multiplied by.
    pub factor: u64,
}

/// Two rows to multiply.
pub type Pair<'a> = (&'a [u64], &'a [u64]);

/// The shortest run of words that every kernel takes.
pub const MIN_WORDS: usize = 64;

/// A tile is the vectors that a sum keeps in registers while it walks its terms: eight with AVX-512's 32
/// registers, and else four.
#[inline(always)]
fn has_many_registers<M: Summation>() -> bool {
    M::Simd::LANES == 8
}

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

/// `out = x + offset`, for words below twice the modulus.
#[inline(always)]
fn shift<S: Simd>(s: S, modulus: u64, out: &mut [u64], x: &[u64], offset: u64) {
    let (q, twice, offset, x) = (s.splat(modulus), s.splat(2 * modulus), s.splat(offset), &x[..out.len()]);
    for (out, x) in out.chunks_exact_mut(S::LANES).zip(x.chunks_exact(S::LANES)) {
        s.store(out, s.fold(s.fold(s.add(s.load(x), offset), twice), q));
    }
}

/// `out = sum of x * y` over the positions from `start` on, on top of what `out` holds if `accumulate`.
#[inline(always)]
pub fn dot<M: Summation>(m: M, pairs: &[Pair<'_>], start: usize, out: &mut [u64], accumulate: bool) {
    match has_many_registers::<M>() {
        true => dot_by_tiles::<M, 8>(m, pairs, start, out, accumulate),
        false => dot_by_tiles::<M, 4>(m, pairs, start, out, accumulate),
    }
}

#[inline(always)]
fn dot_by_tiles<M: Summation, const TILE: usize>(
    m: M,
    pairs: &[Pair<'_>],
    start: usize,
    out: &mut [u64],
    accumulate: bool,
) {
    let (s, lanes) = (m.simd(), M::Simd::LANES);
    for (index, out) in out.chunks_exact_mut(TILE * lanes).enumerate() {
        let (at, mut tile) = (start + index * out.len(), Tile::<M, TILE>::new(m, 0));
        if accumulate {
            for (sum, words) in tile.sums.iter_mut().zip(out.chunks_exact(lanes)) {
                *sum = m.start(s.load(words));
            }
        }
        for (x, y) in pairs {
            let (x, y) = (&x[at..][..out.len()], &y[at..][..out.len()]);
            for (k, sum) in tile.with_room_for(1).iter_mut().enumerate() {
                if (k * lanes).is_multiple_of(8) {
                    s.prefetch(y, k * lanes + 4 * BLOCK_WORDS);
                }
                let (x, y) = (s.load(&x[k * lanes..]), s.load(&y[k * lanes..]));
                *sum = m.add_product(*sum, m.operand(x), m.operand(y));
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
    /// The only term, and the prime, if the term needs no product and is at most as wide as the prime.
    shifted: Option<(&'a [u64], u64)>,
}

impl<'a> Multiples<'a> {
    #[inline(always)]
    pub fn new<M: Summation>(m: M, q: Modulus, terms: &[Term<'a>]) -> Self {
        let mut multiples = Self::default();
        if let &[Term { row, bits, factor: 1 }] = terms
            && bits <= q.bits()
        {
            return Self { shifted: Some((row, q.0)), ..multiples };
        }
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
        match (self.shifted, has_many_registers::<M>()) {
            (Some((row, q)), _) => shift(m.simd(), q, out, &row[start..], offset),
            (None, true) => self.sum_by_tiles::<M, 8>(m, offset, start, out),
            (None, false) => self.sum_by_tiles::<M, 4>(m, offset, start, out),
        }
    }

    #[inline(always)]
    fn sum_by_tiles<M: Summation, const TILE: usize>(
        &self,
        m: M,
        offset: u64,
        start: usize,
        out: &mut [u64],
    ) {
        let (s, lanes) = (m.simd(), M::Simd::LANES);
        for (index, out) in out.chunks_exact_mut(TILE * lanes).enumerate() {
            let (at, mut tile) = (start + index * out.len(), Tile::<M, TILE>::new(m, offset));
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
pub struct Tile<M: Summation, const TILE: usize> {
    m: M,
    pub sums: [M::Sum; TILE],
    room: usize,
}

impl<M: Summation, const TILE: usize> Tile<M, TILE> {
    #[inline(always)]
    pub fn new(m: M, residue: u64) -> Self {
        Self { m, sums: [m.start(m.simd().splat(residue)); TILE], room: m.lazy_terms() }
    }

    #[inline(always)]
    pub fn with_room_for(&mut self, terms: usize) -> &mut [M::Sum; TILE] {
        if self.room < terms {
            for sum in &mut self.sums {
                *sum = self.m.shrink(*sum);
            }
            self.room = self.m.lazy_terms();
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
