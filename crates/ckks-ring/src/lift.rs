//! Polynomials over the integers, for base conversion and for conversion between residues and floats.

use std::ops::{Add, Neg};

use crate::kernel::float;
use crate::kernel::pointwise::MIN_WORDS;
use crate::{Kernel, Modulus, Prime, Row, Term, blocks};

const DIGIT_BITS: u32 = 48;
/// Adding this rounds a float of magnitude up to 2^51 to an integer, which its low bits then hold.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Stands for `(row - bias) * weight`, with every word of `row` in `[0, 2 bias]`.
#[derive(Clone, Debug)]
struct Digit {
    row: Row,
    bias: u64,
    /// The factors of the weight's magnitude, which may be far larger than a word.
    weight: Vec<u64>,
    negative: bool,
}

impl Digit {
    fn new(row: Row, bias: u64, weight: Vec<u64>) -> Self {
        Self { row, bias, weight, negative: false }
    }

    #[inline(always)]
    fn value(word: u64, bias: u64) -> f64 {
        word.wrapping_sub(bias) as i64 as f64
    }
}

/// One prime's part in [`Lift::from_residues`], for a caller that spreads the primes over threads.
#[derive(Debug)]
pub struct Share<'a> {
    prime: &'a Prime,
    digit: Digit,
}

impl<'a> Share<'a> {
    /// From a row in NTT form, times the inverses of `divisors`. `moduli` lists all the primes of the lift, this one too.
    pub fn new(prime: &'a Prime, mut row: Row, moduli: &[u64], divisors: &[u64]) -> Self {
        let q = prime.modulus();
        let others: Vec<u64> = moduli.iter().copied().filter(|&other| other != q.0).collect();
        let product = q.product(others.iter().chain(divisors).copied());
        let factor = if product == 1 { 1 } else { q.inv(product) };
        prime.inverse_affine(&mut row, factor, q.0 / 2);
        Self { prime, digit: Digit::new(row, q.0 / 2, others) }
    }
}

/// An integer polynomial, held as a weighted sum of word-sized ones so that any prime can reduce it.
#[derive(Clone, Debug, Default)]
pub struct Lift {
    digits: Vec<Digit>,
}

impl Lift {
    /// The polynomial with coefficients `word - bias`, for words in `[0, 2 bias]`.
    pub fn from_biased(row: Row, bias: u64) -> Self {
        Self { digits: vec![Digit::new(row, bias, Vec::new())] }
    }

    /// Rounds a row of floats, whose magnitudes are at most `bound`. The work depends on `bound` alone.
    pub fn from_reals(mut reals: Row, bound: f64, kernel: Kernel) -> Self {
        const BIAS: u64 = (2 << DIGIT_BITS) - 1;
        let biased = |rounded: f64| rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).wrapping_add(BIAS);
        let places = (bound.max(2.0).log2() / f64::from(DIGIT_BITS)).ceil() as usize;
        let mut digits = Vec::with_capacity(places);
        for place in (1..places).rev() {
            let weight = 2f64.powi((DIGIT_BITS as usize * place) as i32);
            let mut row = Row::scratch(reals.len()).secret();
            kernel.vectorise(
                #[inline(always)]
                || {
                    for (word, real) in row.iter_mut().zip(reals.reals_mut()) {
                        let rounded = *real * weight.recip() + ROUNDER;
                        *real -= (rounded - ROUNDER) * weight;
                        *word = biased(rounded);
                    }
                },
            );
            digits.push(Digit::new(row, BIAS, vec![1 << DIGIT_BITS; place]));
        }
        kernel.vectorise(
            #[inline(always)]
            || reals.iter_mut().for_each(|word| *word = biased(f64::from_bits(*word) + ROUNDER)),
        );
        digits.push(Digit::new(reals, BIAS, Vec::new()));
        Self { digits }
    }

    /// The polynomial of least magnitude that has these rows in NTT form: the first half of a base
    /// conversion (Halevi, Polyakov and Shoup). With several primes, a coefficient within 2^-45 Q of
    /// `Q/2` may come out with either sign.
    pub fn from_residues(residues: Vec<(&Prime, Row)>) -> Self {
        let moduli: Vec<u64> = residues.iter().map(|(prime, _)| prime.modulus().0).collect();
        Self::from_shares(
            residues.into_iter().map(|(prime, row)| Share::new(prime, row, &moduli, &[])).collect(),
        )
    }

    /// Finishes [`Lift::from_residues`].
    pub fn from_shares(shares: Vec<Share<'_>>) -> Self {
        let Some(first) = shares.first().map(|share| share.prime) else { return Self::default() };
        let (moduli, mut digits): (Vec<u64>, Vec<Digit>) =
            shares.into_iter().map(|share| (share.prime.modulus().0, share.digit)).unzip();
        if digits.len() > 1 {
            digits.push(excess_multiples(&digits, moduli, first.kernel()));
        }
        Self { digits }
    }

    /// The coefficients of least magnitude that have these rows in NTT form, as floats.
    pub fn reals_from_residues(residues: Vec<(&Prime, Row)>) -> Option<Row> {
        Some(Self::with_reals(residues)?.1)
    }

    /// The polynomial of least magnitude that has these rows in NTT form, and its coefficients as floats.
    /// Garner's mixed radix, with signed digits so that nothing cancels in the final sum.
    pub fn with_reals(residues: Vec<(&Prime, Row)>) -> Option<(Self, Row)> {
        let &(first, _) = residues.first()?;
        let (mut lift, mut radices) = (Self::default(), Vec::new());
        for (prime, mut row) in residues {
            let q = prime.modulus();
            let over_weight = q.inv(q.product(radices.iter().copied()));
            prime.inverse_affine(&mut row, over_weight, q.0 / 2);
            if !radices.is_empty() {
                let (mut terms, offset) = lift.terms(q, q.neg(over_weight));
                terms.push(prime.term(&row, 1));
                row = prime.combine(&terms, offset).secret();
            }
            lift.digits.push(Digit::new(row, q.0 / 2, radices.clone()));
            radices.push(q.0);
        }
        let mut reals = Row::zeroed(first.degree()).secret();
        for (digit, &radix) in lift.digits.iter().zip(&radices).rev() {
            first.kernel().vectorise(
                #[inline(always)]
                || {
                    for (real, &word) in reals.reals_mut().iter_mut().zip(digit.row.iter()) {
                        *real = *real * radix as f64 + Digit::value(word, digit.bias);
                    }
                },
            );
        }
        Some((lift, reals))
    }

    /// This polynomial times `factor`.
    #[must_use]
    pub fn times(mut self, factor: u64) -> Self {
        self.digits.iter_mut().for_each(|digit| digit.weight.push(factor));
        self
    }

    /// The same polynomial in `X^2`, on a ring twice as large.
    #[must_use]
    pub fn spread(&self) -> Self {
        self.rearranged(|Digit { row, bias, .. }| {
            let mut spread = Row::scratch(2 * row.len());
            spread
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(row.iter())
                .for_each(|(pair, &word)| *pair = [word, *bias]);
            spread
        })
    }

    /// Every second coefficient, from number 0 or 1, on a ring half as large.
    #[must_use]
    pub fn half(&self, parity: usize) -> Self {
        self.rearranged(|Digit { row, .. }| {
            let mut half = Row::scratch(row.len() / 2);
            half.iter_mut().zip(row.as_chunks::<2>().0).for_each(|(word, pair)| *word = pair[parity & 1]);
            half
        })
    }

    fn rearranged(&self, row: impl Fn(&Digit) -> Row) -> Self {
        let digit =
            |digit: &Digit| Digit { row: row(digit).secret(), weight: digit.weight.clone(), ..*digit };
        Self { digits: self.digits.iter().map(digit).collect() }
    }

    /// How many rows it is held in.
    pub fn rows(&self) -> usize {
        self.digits.len()
    }

    /// The coefficients modulo each of `primes`, in a pass over the lift for the wide ones and one for the rest.
    pub fn coefficients(&self, primes: &[&Prime]) -> Vec<Row> {
        let is_narrow = |prime: &Prime| prime.modulus().bits() <= float::MAX_BITS;
        let [mut wide, mut narrow] = [false, true].map(|narrow| {
            self.alike(&Vec::from_iter(primes.iter().copied().filter(|prime| is_narrow(prime) == narrow)))
                .into_iter()
        });
        primes.iter().flat_map(|prime| if is_narrow(prime) { narrow.next() } else { wide.next() }).collect()
    }

    /// The same for primes that take one kind of arithmetic.
    fn alike(&self, primes: &[&Prime]) -> Vec<Row> {
        let Some(first) = primes.first() else { return Vec::new() };
        let wanted = Vec::from_iter(primes.iter().map(|prime| {
            let (terms, offset) = self.terms(prime.modulus(), 1);
            (prime.modulus(), terms, offset)
        }));
        // Doubles pay for their conversion only if several sums of several terms share it.
        let is_shared = primes.len() > 1 && self.digits.len() > 1;
        if let Some(rows) = is_shared.then(|| first.kernel().convert(&wanted, first.degree())).flatten() {
            return rows;
        }
        let combinations =
            primes.iter().zip(&wanted).map(|(prime, (_, terms, offset))| prime.combination(terms, *offset));
        let combinations = Vec::from_iter(combinations);
        let mut rows = Vec::from_iter(primes.iter().map(|prime| Row::scratch(prime.degree())));
        for block in blocks(first.degree()) {
            for (combination, row) in combinations.iter().zip(&mut rows) {
                combination.write(block.start, &mut row[block.clone()]);
            }
        }
        rows
    }

    /// The row modulo `prime`, in NTT form.
    pub fn residues(&self, prime: &Prime) -> Row {
        self.residues_times(prime, 1)
    }

    /// The row of this polynomial times `factor` modulo `prime`, in NTT form.
    pub fn residues_times(&self, prime: &Prime, factor: u64) -> Row {
        let (terms, offset) = self.terms(prime.modulus(), factor);
        let mut row = prime.combine(&terms, offset);
        prime.forward(&mut row);
        row
    }

    /// The residue of one float of magnitude up to `bound`. Unlike [`Modulus::residue_of`], the work does
    /// not depend on its value.
    pub fn residue_of_secret(value: f64, bound: f64, prime: &Prime) -> u64 {
        let lift =
            Self::from_reals(Row::copy_of(&[value.to_bits(); MIN_WORDS]).secret(), bound, prime.kernel());
        let (terms, offset) = lift.terms(prime.modulus(), 1);
        prime.combine(&terms, offset).secret()[0]
    }

    /// The terms and offset whose sum modulo `q` is this polynomial times `factor`.
    fn terms(&self, q: Modulus, factor: u64) -> (Vec<Term<'_>>, u64) {
        let (mut terms, mut offset) = (Vec::with_capacity(self.digits.len() + 1), 0);
        for digit in &self.digits {
            let magnitude = q.mul(factor, q.product(digit.weight.iter().copied()));
            let factor = if digit.negative { q.neg(magnitude) } else { magnitude };
            offset = q.add(offset, q.neg(q.mul(factor, digit.bias)));
            terms.push(Term { row: &digit.row, bits: Modulus(2 * digit.bias).bits(), factor });
        }
        (terms, offset)
    }
}

/// The digit that cancels the multiple of `Q` in a sum of CRT digits: `-round(sum of y_i / q_i)`.
fn excess_multiples(digits: &[Digit], moduli: Vec<u64>, kernel: Kernel) -> Digit {
    let bias = digits.len() as u64;
    // A word's top 50 bits are plenty, and convert to a float without a scalar instruction.
    let unit = |&q: &u64| {
        let shift = Modulus(q).bits().saturating_sub(50);
        (shift, (1u64 << shift) as f64 / q as f64)
    };
    let (mut row, units) = (Row::scratch(digits[0].row.len()), Vec::from_iter(moduli.iter().map(unit)));
    kernel.vectorise(
        #[inline(always)]
        || {
            for block in blocks(row.len()) {
                let sums = &mut row.reals_mut()[block.clone()];
                sums.fill(0.0);
                for (digit, &(shift, unit)) in digits.iter().zip(&units) {
                    let centre = ROUNDER + (digit.bias >> shift) as f64;
                    for (sum, &word) in sums.iter_mut().zip(&digit.row[block.clone()]) {
                        *sum -=
                            (f64::from_bits(ROUNDER.to_bits().wrapping_add(word >> shift)) - centre) * unit;
                    }
                }
                let zero = ROUNDER.to_bits() - bias;
                for word in &mut row[block] {
                    *word = (f64::from_bits(*word) + ROUNDER).to_bits().wrapping_sub(zero);
                }
            }
        },
    );
    Digit::new(row, bias, moduli)
}

impl Add for Lift {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.digits.extend(other.digits);
        self
    }
}

impl Neg for Lift {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.digits.iter_mut().for_each(|digit| digit.negative = !digit.negative);
        self
    }
}
