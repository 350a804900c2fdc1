//! Loops that treat each position of a row alone. Results are canonical.

use super::arithmetic::Field;
use super::simd::Simd;
use crate::Term;

/// Vectors that a sum keeps in registers while it walks its terms.
const TILE: usize = 4;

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

/// `out = sum of x * y`, on top of what `out` holds if `accumulate`.
#[inline(always)]
pub fn dot<F: Field>(f: F, out: &mut [u64], pairs: &[(&[u64], &[u64])], accumulate: bool) {
    let width = TILE * F::LANES;
    for (index, out) in out.chunks_exact_mut(width).enumerate() {
        let at = index * width;
        let mut sums = [f.simd().splat(0); TILE];
        if accumulate {
            for (sum, words) in sums.iter_mut().zip(out.chunks_exact(F::LANES)) {
                *sum = f.enter(f.load(words));
            }
        }
        for (count, (x, y)) in pairs.iter().enumerate() {
            make_room(f, &mut sums, count);
            let (x, y) = (&x[at..at + width], &y[at..at + width]);
            for (k, sum) in sums.iter_mut().enumerate() {
                let (x, y) = (f.load(&x[k * F::LANES..]), f.load(&y[k * F::LANES..]));
                *sum = f.add(*sum, f.product(f.enter(x), f.enter(y)));
            }
        }
        store_tile(f, out, sums);
    }
}

/// Which bits of each word a piece of a term stands for.
#[derive(Clone, Copy)]
enum Part {
    Whole,
    LowHalf,
    HighHalf,
}

/// `out = offset + sum of row * factor`. Words too wide for the field are taken in halves.
#[inline(always)]
pub fn combine<F: Field>(f: F, modulus: crate::Modulus, out: &mut [u64], terms: &[Term<'_>], offset: u64) {
    let (mut pieces, mut constants) = (Vec::new(), Vec::new());
    for term in terms {
        if term.bits <= F::WORD_BITS {
            pieces.push((term.row, Part::Whole));
            constants.push(term.factor);
        } else {
            pieces.extend([(term.row, Part::LowHalf), (term.row, Part::HighHalf)]);
            constants.extend([term.factor, modulus.mul(term.factor, 1 << 32)]);
        }
    }
    let (s, factors, width) = (f.simd(), f.table(constants.into_iter()), TILE * F::LANES);
    let start = f.enter(s.splat(offset));
    for (index, out) in out.chunks_exact_mut(width).enumerate() {
        let at = index * width;
        let mut sums = [start; TILE];
        for (count, &(row, part)) in pieces.iter().enumerate() {
            make_room(f, &mut sums, count);
            let (row, factor) = (&row[at..at + width], f.factors(&factors, count, 1));
            for (k, sum) in sums.iter_mut().enumerate() {
                let word = f.load(&row[k * F::LANES..]);
                let word = match part {
                    Part::Whole => word,
                    Part::LowHalf => s.and(word, s.splat(u64::from(u32::MAX))),
                    Part::HighHalf => s.high_half(word),
                };
                *sum = f.add(*sum, f.mul(f.enter(word), factor));
            }
        }
        store_tile(f, out, sums);
    }
}

/// Reduces sums that hold `count` terms, if they could not take another.
#[inline(always)]
fn make_room<F: Field>(f: F, sums: &mut [F::Value; TILE], count: usize) {
    if count > 0 && count.is_multiple_of(F::LAZY_TERMS) {
        for sum in sums {
            *sum = f.reduce(*sum);
        }
    }
}

#[inline(always)]
fn store_tile<F: Field>(f: F, out: &mut [u64], sums: [F::Value; TILE]) {
    for (words, sum) in out.chunks_exact_mut(F::LANES).zip(sums) {
        f.store(words, f.leave(sum));
    }
}
