//! Chebyshev series at the least depth, by the baby-step giant-step (Paterson-Stockmeyer) method.
//!
//! A series splits at a power of two `k` into `q T_k + r`, until the parts are short enough to be weighted
//! sums of the baby steps. That sum takes a level, so the parts with none to spare go on splitting
//! (Bossuat et al., 2021). A degree below `2^d` then takes exactly `d` levels.
//!
//! Each quotient is computed at just the scale that gives its product the scale of the whole. So no power is rescaled
//! to meet another, and `q T_k` shares one relinearisation with the products in `r`.

use std::collections::HashMap;

use super::Evaluator;
use crate::backend::Purpose;
use crate::ciphertext::Position;
use crate::keys::Need;
use crate::noise::Estimate;
use crate::{Approximation, Chebyshev, Ciphertext, Result};

/// How far a power's scale may pass the prime of a product.
const FACTOR_MARGIN: f64 = 2.0;
/// The same for a weighted sum. Rounding a weight adds at least 2^8 times less than rescaling a quotient, on any ring.
const TERM_MARGIN: f64 = 256.0;

impl Evaluator {
    /// `series` of each value, which must be real and inside its interval. It takes `log2(degree + 1)`
    /// levels, rounded up, and one more to map an interval other than -1..1. The error bound of the
    /// result counts the series' distance from its function.
    pub fn polynomial(&self, a: &Ciphertext, series: &Chebyshev) -> Result<Ciphertext> {
        if self.manual {
            return self.automatic().polynomial(a, series);
        }
        let (low, high) = series.interval().into_inner();
        let degree = series.degree();
        let bound = a.bound();
        ensure!(
            bound <= low.abs().max(high.abs()) * (1.0 + 1e-9),
            "the values can reach ±{bound}, outside the series' interval {low}..{high}; widen it"
        );
        let stretches = degree > 0 && high - low != 2.0;
        let a = self.with_levels(a, series_depth(degree) + usize::from(stretches))?;
        let t = if stretches { self.mul_scalar(&a, 2.0 / (high - low))? } else { a };
        let mut t = self.rescale(&self.shifted(t, (low + high) / (low - high))?)?;
        // The argument's error is bounded by the derivative, which is far tighter than tracking it through each step.
        let argument = std::mem::replace(&mut t.estimate, Estimate { bound: 1.0, ..Estimate::default() });
        let mut basis = Basis::new(self, t, series);
        let mut result = match basis.series(series.coefficients())? {
            Part::Encrypted(result) => result,
            Part::Constant(constant) => self.shifted(self.mul_scalar(&basis.power(1)?, 0.0)?, constant)?,
        };
        // Just outside -1..1, a polynomial grows no faster than T_degree.
        let slope = series.slope * (degree as f64 * (2.0 * argument.error).sqrt()).min(200.0).cosh();
        let error = slope * argument.error + series.error();
        let estimate = result.estimate.plus(Estimate { bound: 0.0, noise: slope * argument.noise, error });
        result.estimate = Estimate { bound: series.peak.min(result.bound()) + series.error(), ..estimate };
        result.in_range()
    }

    /// A ready-made function of each value, which must be real and inside the interval that it was made for.
    pub fn function(&self, a: &Ciphertext, approximation: &Approximation) -> Result<Ciphertext> {
        let mut result = self.polynomial(a, &approximation.stages[0])?;
        for stage in &approximation.stages[1..] {
            result = self.polynomial(&result.assume_bound(1.0)?, stage)?;
        }
        if approximation.times_argument { self.automatic().mul(&result, a) } else { Ok(result) }
    }

    /// The products of one or more pairs, and the weighted `terms`, rescaled from `target`. Each product must have its scale.
    fn sum_of_products(
        &self,
        pairs: &[[Ciphertext; 2]],
        terms: &[(Ciphertext, f64)],
        target: Position,
    ) -> Result<Ciphertext> {
        let key = self.switching_key(Need::Products, Purpose::Relinearise)?;
        let addend = (!terms.is_empty()).then(|| self.scaled_sum(terms, target)).transpose()?;
        let product = |[a, b]: &[Ciphertext; 2]| {
            let drift = (a.position.scale * b.position.scale / target.scale - 1.0).abs();
            a.estimate.times(b.estimate).with_drift(drift)
        };
        let estimates = pairs.iter().map(product).chain(addend.as_ref().map(|a| a.estimate));
        let estimate = estimates.fold(Estimate::default(), Estimate::plus);
        let sum = Ciphertext { position: target, estimate, ..pairs[0][0].clone() }.in_range()?;
        let pairs = Vec::from_iter(pairs.iter().map(|pair| pair.each_ref().map(|a| &a.handle)));
        let addend = addend.as_ref().map(|a| &a.handle);
        let handle = self.backend().sum_of_products(&pairs, addend, sum.primes(), &key)?;
        self.finalise(self.after_rescale(self.after_switch(sum, handle)))
    }

    pub(crate) fn shifted(&self, a: Ciphertext, constant: f64) -> Result<Ciphertext> {
        if constant == 0.0 { Ok(a) } else { self.add_scalar(&a, constant) }
    }
}

/// `factor` times `series` of `a`, in the levels of the series alone if `factor` has more than `a`. Both must be
/// within 1, which is the series' interval. No error is tracked.
pub fn times_series(
    e: &Evaluator,
    factor: &Ciphertext,
    a: &Ciphertext,
    series: &Chebyshev,
) -> Result<Ciphertext> {
    let mut basis = Basis::new(e, e.rescale(a)?, series);
    basis.times(
        &e.lower(factor, factor.level().min(a.level() + 1))?,
        series.coefficients(),
        series_depth(series.degree()),
    )
}

enum Part {
    Constant(f64),
    Encrypted(Ciphertext),
}

/// The Chebyshev polynomials of one argument, each made when it is first needed.
struct Basis<'a> {
    evaluator: &'a Evaluator,
    babies: usize,
    powers: HashMap<usize, Ciphertext>,
}

impl<'a> Basis<'a> {
    fn new(evaluator: &'a Evaluator, argument: Ciphertext, series: &Chebyshev) -> Self {
        // An even or odd series uses only every other baby step, so it affords twice as many.
        let lacks = |first: usize| series.coefficients().iter().skip(first).step_by(2).all(|&c| c == 0.0);
        let babies = 1 << ((series_depth(series.degree()) + usize::from(lacks(2) || lacks(3))) / 2).max(1);
        Self { evaluator, babies, powers: HashMap::from([(1, argument)]) }
    }

    /// The argument's level.
    fn top(&self) -> usize {
        self.powers[&1].level()
    }

    /// `T_(a + b) = 2 T_a T_b - T_(a - b)`, at a depth of `log2(degree)` rounded up.
    fn power(&mut self, degree: usize) -> Result<Ciphertext> {
        if let Some(known) = self.powers.get(&degree) {
            return Ok(known.clone());
        }
        let e = self.evaluator;
        let half = degree.next_power_of_two() / 2;
        let (a, b) = (e.factor(&self.power(half)?)?, e.factor(&self.power(degree - half)?)?);
        let difference =
            (degree < 2 * half).then(|| e.factor(&self.power(2 * half - degree)?)).transpose()?;
        let level = difference.iter().fold(a.level().min(b.level()), |level, c| level.min(c.level()));
        let target = Position::product(e.parameters(), level)?;
        let (a, b) = (self.at_level(a, level, FACTOR_MARGIN)?, self.at_level(b, level, FACTOR_MARGIN)?);
        let terms = Vec::from_iter(
            difference.map(|c| self.at_level(c, level, FACTOR_MARGIN)).transpose()?.map(|c| (c, -1.0)),
        );
        // Doubling the product instead would double the noise of its rescaling too.
        let twice = e.scaled_sum(&[(b.clone(), 2.0)], Position { level, ..b.position })?;
        let target = Position { scale: a.position.scale * b.position.scale, ..target };
        let power = e.sum_of_products(&[[a, twice]], &terms, target)?;
        let power = e.shifted(power, if terms.is_empty() { -1.0 } else { 0.0 })?.assume_bound(1.0)?;
        self.powers.insert(degree, power.clone());
        Ok(power)
    }

    /// A power for use at `level`. It keeps its own scale, unless that is past `margin` times the prime there.
    fn at_level(&self, a: Ciphertext, level: usize, margin: f64) -> Result<Ciphertext> {
        let e = self.evaluator;
        if a.position.scale <= margin * e.parameters().last_prime(level) { Ok(a) } else { e.lower(&a, level) }
    }

    /// A series in its least depth.
    fn series(&mut self, coefficients: &[f64]) -> Result<Part> {
        let e = self.evaluator;
        let coefficients = trimmed(coefficients);
        let degree = coefficients.len() - 1;
        if degree == 0 {
            return Ok(Part::Constant(coefficients[0]));
        }
        // A last coefficient that is an integer takes no level, and a series that is too deep may be bootstrapped.
        let may_save_level = degree.is_power_of_two() && (degree == 1 || coefficients[degree].fract() == 0.0);
        if let Some(level) = self.top().checked_sub(series_depth(degree)).filter(|_| !may_save_level) {
            return self.at(coefficients, Position::settled(e.parameters(), level)).map(Part::Encrypted);
        }
        let (k, quotient, remainder) = divide(coefficients);
        let high = match self.series(&quotient)? {
            Part::Constant(constant) => e.mul_scalar(&self.power(k)?, constant)?,
            Part::Encrypted(quotient) => e.mul(&quotient, &self.power(k)?)?,
        };
        match self.series(&remainder)? {
            Part::Constant(constant) => e.shifted(high, constant),
            Part::Encrypted(low) => e.add(&high, &low),
        }
        .map(Part::Encrypted)
    }

    /// A series that is not constant, at a level that leaves room for its depth and at any scale.
    fn at(&mut self, coefficients: &[f64], Position { level, scale, .. }: Position) -> Result<Ciphertext> {
        let e = self.evaluator;
        let level = level + 1;
        let target = Position { level, pending: true, scale: scale * e.parameters().last_prime(level) };
        let (mut pairs, mut terms, mut rest) = (Vec::new(), Vec::new(), coefficients.to_vec());
        while rest.len() > 2
            && (rest.len() > self.babies || level + series_depth(rest.len() - 2) > self.top())
        {
            let (k, quotient, remainder) = divide(&rest);
            let power = self.power(k).and_then(|power| self.at_level(power, level, FACTOR_MARGIN))?;
            if let [constant] = quotient[..] {
                terms.push((power, constant));
            } else {
                let position = Position { level, pending: false, scale: target.scale / power.position.scale };
                pairs.push([self.at(&quotient, position)?, power]);
            }
            rest = trimmed(&remainder).to_vec();
        }
        for k in (1..rest.len()).filter(|&k| rest[k] != 0.0) {
            terms.push((self.power(k).and_then(|power| self.at_level(power, level, TERM_MARGIN))?, rest[k]));
        }
        let sum = match pairs.is_empty() {
            true => e.rescale(&e.scaled_sum(&terms, target)?)?,
            false => e.sum_of_products(&pairs, &terms, target)?,
        };
        e.shifted(sum, rest[0])
    }

    /// `factor` times a series of degree below `2^levels`. It joins the first part that has a level to spare, and at last the top coefficient.
    fn times(&mut self, factor: &Ciphertext, coefficients: &[f64], levels: usize) -> Result<Ciphertext> {
        let e = self.evaluator;
        let coefficients = trimmed(coefficients);
        if coefficients.len() == 1 || series_depth(coefficients.len() - 1) < levels {
            return match self.series(coefficients)? {
                Part::Constant(constant) => e.mul_scalar(factor, constant),
                Part::Encrypted(part) => e.mul(&part, factor),
            };
        }
        let (k, quotient, remainder) = divide(coefficients);
        let high = e.mul(&self.times(factor, &quotient, levels - 1)?, &self.power(k)?)?;
        match remainder.iter().all(|&c| c == 0.0) {
            true => Ok(high),
            false => e.add(&high, &self.times(factor, &remainder, levels)?),
        }
    }
}

/// The levels that a series of this degree takes.
pub fn series_depth(degree: usize) -> usize {
    (degree + 1).next_power_of_two().ilog2() as usize
}

/// Without its last zeros, but never empty.
fn trimmed(coefficients: &[f64]) -> &[f64] {
    &coefficients[..=coefficients.iter().rposition(|&c| c != 0.0).unwrap_or(0)]
}

/// A series as `quotient T_k + remainder`, for the largest power of two `k` within its degree.
fn divide(coefficients: &[f64]) -> (usize, Vec<f64>, Vec<f64>) {
    let k = 1 << (coefficients.len() - 1).ilog2();
    let (mut remainder, mut quotient) = (coefficients[..k].to_vec(), coefficients[k..].to_vec());
    // T_(k + j) = 2 T_j T_k - T_(k - j).
    for j in 1..quotient.len() {
        remainder[k - j] -= quotient[j];
        quotient[j] *= 2.0;
    }
    (k, quotient, remainder)
}
