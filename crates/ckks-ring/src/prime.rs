//! Operations on rows modulo one prime.

use std::sync::OnceLock;

use crate::kernel::arithmetic::{Arithmetic, Factors, Field};
use crate::kernel::pointwise::{Multiples, Pair, Term};
use crate::kernel::{pointwise, transform, with_field, with_simd};
use crate::{BLOCK_WORDS, Kernel, Modulus, Row, bit_reverse, is_ntt_prime};

/// A CPU's prefetcher follows only so many rows, so a pass of products reads about this many pairs.
const PAIRS_A_PASS: usize = 4;

/// Evaluates `$work` with `$field` bound to the arithmetic of the prime's transforms.
macro_rules! with_transforms {
    ($prime:expr, |$field:ident| $work:expr) => {
        with_field!($prime.kernel, $prime.modulus.0, Float or Narrow up to crate::kernel::ifma::NARROW_BITS, |$field| $work)
    };
}

/// Evaluates `$work` with `$sums` bound to the arithmetic of the prime's multiples by constants.
macro_rules! with_multiples {
    ($prime:expr, |$sums:ident| $work:expr) => {
        with_field!($prime.kernel, $prime.modulus.0, FloatSums or Deferred up to crate::MAX_PRIME_BITS, |$sums| $work)
    };
}

/// Evaluates `$work` with `$sums` bound to the arithmetic of the prime's products of rows.
macro_rules! with_products {
    ($prime:expr, |$sums:ident| $work:expr) => {
        crate::kernel::with_field!($prime.kernel(), $prime.modulus().0, FloatSums or Deferred up to crate::kernel::ifma::PRODUCT_BITS, |$sums| $work)
    };
}
pub(crate) use with_products;

/// The ring `Z_q[X]/(X^N + 1)` for one prime `q`. Every word of an input or output row is in `[0, q)`.
///
/// NTT form is SEAL's: position `i` holds the value at `psi^(2 bit_reverse(i) + 1)`, where `psi` is
/// the smallest primitive `2N`-th root of unity.
#[derive(Debug)]
pub struct Prime {
    modulus: Modulus,
    degree: usize,
    kernel: Kernel,
    /// Built at first use, so that describing a file costs nothing.
    twiddles: OnceLock<[Factors; 2]>,
}

impl Prime {
    /// `None` unless `degree` is a power of two from 256 up and `q` has an NTT of that size.
    pub fn new(q: u64, degree: usize, kernel: Kernel) -> Option<Self> {
        let valid = degree.is_power_of_two() && degree >= transform::MIN_WORDS && is_ntt_prime(q, degree);
        valid.then(|| Self { modulus: Modulus(q), degree, kernel, twiddles: OnceLock::new() })
    }

    /// The prime, for arithmetic on constants.
    pub fn modulus(&self) -> Modulus {
        self.modulus
    }

    /// The ring degree `N`.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The kernel in use.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    fn twiddles(&self) -> &[Factors; 2] {
        self.twiddles.get_or_init(|| {
            let (q, n) = (self.modulus, self.degree);
            let root = q.smallest_root(2 * n as u64);
            let powers: Vec<u64> =
                std::iter::successors(Some(1), |&x| Some(q.mul(x, root))).take(n + 1).collect();
            let forward = (0..n).map(|i| powers[bit_reverse(i, n)]);
            let inverse = (0..n).map(|i| q.0 - powers[n - bit_reverse(i, n)]);
            with_transforms!(self, |f| [f.table(forward), f.table(inverse)])
        })
    }

    /// From coefficients to NTT form. A row of `N / k` words is a polynomial in `X^k`, and each word of its result
    /// stands for `k` equal ones in a row.
    pub fn forward(&self, row: &mut [u64]) {
        let words = row.len().min(self.degree);
        let (row, twiddles) = (&mut row[..words], &self.twiddles()[0]);
        with_transforms!(self, |f| transform::forward(f, row, twiddles));
    }

    /// `X^power` in NTT form. The power `N` is -1.
    pub fn monomial(&self, power: usize) -> Row {
        let mut row = Row::zeroed(self.degree);
        row[power % self.degree] = if power & self.degree == 0 { 1 } else { self.modulus.neg(1) };
        self.forward(&mut row);
        row
    }

    /// From NTT form to coefficients.
    pub fn inverse(&self, row: &mut [u64]) {
        self.inverse_affine(row, 1, 0);
    }

    /// From NTT form to `factor * coefficient + offset`, at no extra cost.
    pub(crate) fn inverse_affine(&self, row: &mut [u64], factor: u64, offset: u64) {
        let (q, row, twiddles) = (self.modulus, &mut row[..self.degree], &self.twiddles()[1]);
        let over_degree = q.0 - (q.0 - 1) / self.degree as u64;
        let scale = q.mul(factor, over_degree);
        with_transforms!(self, |f| {
            let scale = f.factors(&f.table(std::iter::once(scale)), 0, 1);
            transform::inverse(f, row, twiddles, scale, f.enter(f.splat(offset)));
        });
    }

    /// `x + y`.
    pub fn add(&self, x: &[u64], y: &[u64]) -> Row {
        let mut out = Row::scratch(self.degree);
        with_simd!(self.kernel, |s| pointwise::add::<_, false>(s, self.modulus.0, &mut out, x, y));
        out
    }

    /// `x - y`.
    pub fn sub(&self, x: &[u64], y: &[u64]) -> Row {
        let mut out = Row::scratch(self.degree);
        with_simd!(self.kernel, |s| pointwise::add::<_, true>(s, self.modulus.0, &mut out, x, y));
        out
    }

    /// `x += y`.
    pub fn add_assign(&self, x: &mut [u64], y: &[u64]) {
        with_simd!(self.kernel, |s| pointwise::add_assign(s, self.modulus.0, x, y));
    }

    /// The sum of the pointwise products.
    pub fn dot(&self, pairs: &[Pair<'_>]) -> Row {
        let [row] = self.dots([pairs.to_vec()]);
        row
    }

    /// [`Prime::dot`] of each list, which is quicker if the lists share rows.
    pub fn dots<const N: usize>(&self, lists: [Vec<Pair<'_>>; N]) -> [Row; N] {
        let mut rows = lists.each_ref().map(|_| Row::scratch(self.degree));
        let sums = rows.iter_mut().zip(&lists).map(|(row, pairs)| (&mut row[..], &pairs[..]));
        self.dots_into(&mut sums.collect::<Vec<_>>(), false);
        rows
    }

    /// Adds the pointwise products to `sum`.
    pub fn add_dot(&self, sum: &mut [u64], pairs: &[Pair<'_>]) {
        self.dots_into(&mut [(sum, pairs)], true);
    }

    fn dots_into(&self, sums: &mut [(&mut [u64], &[Pair<'_>])], accumulate: bool) {
        // Short sums are interleaved, so that shared rows are fetched once. A long one takes several passes.
        let pairs: usize = sums.iter().map(|(_, pairs)| pairs.len()).sum();
        let len = sums.first().map_or(0, |(out, _)| out.len());
        let step = if sums.len() > 1 && pairs <= PAIRS_A_PASS { BLOCK_WORDS } else { len };
        with_products!(self, |m| {
            for start in (0..len).step_by(step) {
                for (out, pairs) in sums.iter_mut() {
                    let passes = ((pairs.len() + PAIRS_A_PASS / 2) / PAIRS_A_PASS).max(1);
                    for pass in 0..passes {
                        let pairs = &pairs[pass * pairs.len() / passes..(pass + 1) * pairs.len() / passes];
                        pointwise::dot(
                            m,
                            pairs,
                            start,
                            &mut out[start..start + step],
                            accumulate || pass > 0,
                        );
                    }
                }
            }
        });
    }

    /// A row of this prime's own residues, times `factor`.
    pub fn term<'a>(&self, row: &'a [u64], factor: u64) -> Term<'a> {
        Term { row, bits: self.modulus.bits(), factor }
    }

    /// The sum of the terms, plus a reduced `offset` in every position.
    pub fn combine(&self, terms: &[Term<'_>], offset: u64) -> Row {
        let mut out = Row::scratch(terms.first().map_or(self.degree, |term| term.row.len()));
        self.combination(terms, offset).write(0, &mut out);
        out
    }

    pub(crate) fn combination<'a>(&'a self, terms: &[Term<'a>], offset: u64) -> Combination<'a> {
        let multiples = with_multiples!(self, |m| Multiples::new(m, self.modulus, terms));
        Combination { prime: self, multiples, offset }
    }
}

/// What [`Prime::combine`] computes, ready to be taken a few positions at a time.
pub(crate) struct Combination<'a> {
    prime: &'a Prime,
    multiples: Multiples<'a>,
    offset: u64,
}

impl Combination<'_> {
    /// Fills `out` with the positions from `start` on.
    pub fn write(&self, start: usize, out: &mut [u64]) {
        with_multiples!(self.prime, |m| self.multiples.sum(m, self.offset, start, out));
    }
}
