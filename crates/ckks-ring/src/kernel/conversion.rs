//! Base conversion on doubles: many sums of multiples of the same rows.
//!
//! A block of the rows is centred once, for all the sums. Terms are grouped by the sizes of their public factors, so that a
//! group has at most thirteen, whose products add up to at most `2^51 q`.
//!
//! For a prime of `b <= 50` bits, a sum is `high - base + low`, as in [`float_sums`](super::float_sums), with a `base` of
//! `3 * 2^(51 + b)`. So `high` keeps its exponent, and each rounding is within `2^(b - 1)`. Thirteen of those, a reduced value,
//! and what the quotient leaves, which is within `3q / 4`, stay below 2^53.
//!
//! For a wider prime, words hold the sum modulo 2^64, and doubles its quotient. Each term costs that a quarter in rounding
//! and a tenth in its factor, so the remainder is within `6q`.

use super::arithmetic::Arithmetic;
use super::float::{Float, MAX_BITS, ROUNDER};
use super::integer::Integer;
use super::simd::{Fused, WideMul};
use crate::{BLOCK_WORDS, Modulus, Row, Term, blocks};

const GROUP_TERMS: usize = 13;
const GROUP_QUOTIENT: f64 = 0.999 * (1u64 << 51) as f64;

/// A prime, its terms and its offset.
pub type Wanted<'a> = (Modulus, Vec<Term<'a>>, u64);

/// Which part of a row's words one term takes.
#[derive(Clone, Copy)]
enum Part {
    /// The word less this.
    Centred(u64),
    Low,
    High,
}

fn parts<'a>(terms: &'a [Term<'a>]) -> impl Iterator<Item = (&'a Term<'a>, Part)> {
    terms.iter().flat_map(|term| {
        let is_whole = term.bits <= MAX_BITS;
        let parts =
            if is_whole { vec![Part::Centred(1 << term.bits >> 1)] } else { vec![Part::Low, Part::High] };
        parts.into_iter().map(move |part| (term, part))
    })
}

/// The centred factors of each group, and the residue that the sum starts from. A factor comes as a word, and as the
/// double that its kind of sum multiplies by.
pub struct Sum {
    q: Modulus,
    groups: Vec<Vec<(u64, f64)>>,
    offset: u64,
}

impl Sum {
    fn new(&(q, ref terms, mut offset): &Wanted<'_>) -> Self {
        let (mut groups, mut quotient) = (Vec::<Vec<_>>::new(), f64::INFINITY);
        for (term, part) in parts(terms) {
            let (factor, largest) = match part {
                Part::Centred(centre) => {
                    offset = q.add(offset, q.mul(term.factor, centre));
                    (term.factor, centre)
                }
                Part::Low => (term.factor, 1 << 32),
                Part::High => (q.mul(term.factor, 1 << 32), 1 << 32),
            };
            let factor = factor as i64 - if factor > q.0 / 2 { q.0 as i64 } else { 0 };
            let fraction = factor as f64 / q.0 as f64;
            let factor = (factor as u64, if q.bits() <= MAX_BITS { factor as f64 } else { fraction });
            let share = fraction.abs() * largest as f64;
            quotient += share;
            match groups.last_mut() {
                Some(group) if group.len() < GROUP_TERMS && quotient <= GROUP_QUOTIENT => group.push(factor),
                _ => {
                    groups.push(vec![factor]);
                    quotient = share;
                }
            }
        }
        Self { q, groups, offset }
    }
}

/// A way to add up a block. `staged` has the terms of each tile of vectors together: as doubles, and if `WORDS` then as words too.
pub trait Adder<S: Fused> {
    const WORDS: bool;

    fn add_up<const TILE: usize>(s: S, sum: &Sum, staged: &[u64], terms: usize, out: &mut [u64]);
}

pub struct Narrow;

impl<S: Fused> Adder<S> for Narrow {
    const WORDS: bool = false;

    #[inline(always)]
    fn add_up<const TILE: usize>(s: S, sum: &Sum, staged: &[u64], terms: usize, out: &mut [u64]) {
        let (field, words) = (Float::new(s, sum.q.0), TILE * S::LANES);
        let base = s.fsplat(3.0 * f64::from_bits(u64::from(1023 + 51 + sum.q.bits()) << 52));
        let start = field.reduce(field.enter(s.splat(sum.offset)));
        for (out, tile) in out.chunks_exact_mut(words).zip(staged.chunks_exact(terms * words)) {
            let (mut terms, mut lows) = (tile.chunks_exact(words), [start; TILE]);
            for (number, group) in sum.groups.iter().enumerate() {
                let mut highs = [base; TILE];
                if number > 0 {
                    for low in &mut lows {
                        *low = field.reduce(*low);
                    }
                }
                for (&(_, factor), term) in group.iter().zip(&mut terms) {
                    for k in 0..TILE {
                        let (x, factor) = (s.load(&term[k * S::LANES..]), s.fsplat(factor));
                        let rounded = s.fmadd(x, factor, highs[k]);
                        lows[k] = s.fadd(lows[k], s.fmadd(x, factor, s.fsub(highs[k], rounded)));
                        highs[k] = rounded;
                    }
                }
                for k in 0..TILE {
                    lows[k] = s.fadd(lows[k], field.reduce(s.fsub(highs[k], base)));
                }
            }
            for (k, low) in lows.into_iter().enumerate() {
                s.store(&mut out[k * S::LANES..], field.leave(low));
            }
        }
    }
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Wide;

impl<S: Fused + WideMul> Adder<S> for Wide {
    const WORDS: bool = true;

    #[inline(always)]
    fn add_up<const TILE: usize>(s: S, sum: &Sum, staged: &[u64], terms: usize, out: &mut [u64]) {
        let (field, words, rounder) = (Integer::new(s, sum.q.0), TILE * S::LANES, s.fsplat(ROUNDER));
        for (out, tile) in out.chunks_exact_mut(words).zip(staged.chunks_exact(2 * terms * words)) {
            let (mut terms, mut values) = (tile.chunks_exact(2 * words), [s.splat(sum.offset); TILE]);
            for group in &sum.groups {
                // Starting at -8 leaves the remainder above zero.
                let mut quotients = [s.fsplat(-8.0); TILE];
                for (&(factor, fraction), term) in group.iter().zip(&mut terms) {
                    for k in 0..TILE {
                        quotients[k] =
                            s.fmadd(s.load(&term[k * S::LANES..]), s.fsplat(fraction), quotients[k]);
                        values[k] = s.add(
                            values[k],
                            s.mul_low(s.load(&term[words + k * S::LANES..]), s.splat(factor)),
                        );
                    }
                }
                for k in 0..TILE {
                    let quotient = s.sub(s.fadd(quotients[k], rounder), rounder);
                    values[k] = field.leave(s.sub(values[k], s.mul_low(quotient, s.splat(sum.q.0))));
                }
            }
            for (k, value) in values.into_iter().enumerate() {
                s.store(&mut out[k * S::LANES..], value);
            }
        }
    }
}

/// For each prime, its offset plus its terms. All have the same rows, in the same order.
#[inline(always)]
pub fn convert<S: Fused, A: Adder<S>, const TILE: usize>(
    s: S,
    wanted: &[Wanted<'_>],
    len: usize,
) -> Vec<Row> {
    let sources = Vec::from_iter(wanted.iter().take(1).flat_map(|(_, terms, _)| parts(terms)));
    let sums = Vec::from_iter(wanted.iter().map(Sum::new));
    let mut rows = Vec::from_iter(sums.iter().map(|_| Row::scratch(len)));
    let (words, copies, rounder) = (TILE * S::LANES, 1 + usize::from(A::WORDS), s.fsplat(ROUNDER));
    let mut staged = Row::scratch((copies * sources.len() * BLOCK_WORDS).next_power_of_two()).secret();
    for block in blocks(len) {
        for (number, &(term, part)) in sources.iter().enumerate() {
            let tiles = staged.chunks_exact_mut(copies * sources.len() * words);
            for (out, tile) in tiles.zip(term.row[block.clone()].chunks_exact(words)) {
                let out = &mut out[copies * number * words..][..copies * words];
                for at in (0..TILE).map(|k| k * S::LANES) {
                    if at.is_multiple_of(8) {
                        s.prefetch(tile, at + BLOCK_WORDS);
                    }
                    let word = match part {
                        Part::Centred(centre) => s.sub(s.load(&tile[at..]), s.splat(centre)),
                        Part::Low => s.and(s.load(&tile[at..]), s.splat(u32::MAX.into())),
                        Part::High => s.high_half(s.load(&tile[at..])),
                    };
                    s.store(&mut out[at..], s.fsub(s.add(word, rounder), rounder));
                    if A::WORDS {
                        s.store(&mut out[words + at..], word);
                    }
                }
            }
        }
        for (sum, row) in sums.iter().zip(&mut rows) {
            for at in block.clone().step_by(8) {
                s.prefetch(row, at + BLOCK_WORDS);
            }
            A::add_up::<TILE>(s, sum, &staged, sources.len(), &mut row[block.clone()]);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use crate::{Kernel, Modulus, Term, ntt_primes};

    /// Equal terms of one sign strain the bounds most.
    #[test]
    fn full_groups_of_the_largest_terms_are_exact() {
        let primes = [60, 51, 50, 49, 30].map(|bits| Modulus(ntt_primes(bits, 256).next().unwrap()));
        for (kernel, q) in Kernel::available().into_iter().flat_map(|kernel| primes.map(|q| (kernel, q))) {
            for (bits, count) in
                [50, 60, 33].into_iter().flat_map(|bits| [1, 8, 13, 40].map(|count| (bits, count)))
            {
                let row = Vec::from_iter((0..256).map(|at| if at % 2 == 0 { at } else { (1 << bits) - at }));
                for factor in [q.0 / 2, q.0 / 2 + 1, q.0 / 13 * 4 - (q.0 >> 10), q.0 - 1] {
                    let sums = [(q, vec![Term { row: &row, bits, factor }; count], q.0 / 2)];
                    let want =
                        row.iter().map(|&word| q.add(q.0 / 2, q.product([word, factor, count as u64])));
                    let got = kernel.convert(&sums, 256);
                    assert!(
                        got.is_none_or(|got| got[0].iter().copied().eq(want.clone())),
                        "{kernel:?}, {q:?}"
                    );
                }
            }
        }
    }
}
