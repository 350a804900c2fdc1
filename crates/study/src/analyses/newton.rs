//! Newton's method on pooled totals. Every party takes the same steps, with arithmetic that rounds alike everywhere.

use analytics::internal::Cholesky;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2};

use crate::source::Source;
use crate::{Error, Result};

const MAX_STEPS: usize = 50;
/// A step whose square, in standard errors, is below this is the last.
const CONVERGED: f64 = 1e-12;
/// A column is taken for a combination of the others if no more than this share of it is its own.
const COLLINEAR: f64 = 1e-10;

/// Minus the log-likelihood at some coefficients, the score, and the information.
pub(super) struct Totals {
    pub loss: f64,
    pub score: Vec<f64>,
    pub information: Gram,
}

/// A sum of outer products, which are added a block at a time.
pub(super) struct Gram {
    sum: Array2<f64>,
    /// The rows that are still to be added, as they are and times their weights.
    pending: [Vec<f64>; 2],
}

impl Gram {
    const BLOCK: usize = 256;

    /// Adds `weight x x'`.
    pub fn add(&mut self, weight: f64, x: &[f64]) {
        self.pending[0].extend_from_slice(x);
        self.pending[1].extend(x.iter().map(|x| weight * x));
        if self.pending[0].len() == Self::BLOCK * x.len() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let shape = (self.pending[0].len() / self.sum.ncols(), self.sum.ncols());
        if let [Ok(plain), Ok(weighted)] =
            self.pending.each_ref().map(|rows| ArrayView2::from_shape(shape, rows))
        {
            general_mat_mul(1.0, &plain.t(), &weighted, 1.0, &mut self.sum);
        }
        self.pending.iter_mut().for_each(Vec::clear);
    }
}

impl Totals {
    pub fn new(width: usize) -> Self {
        let information = Gram { sum: Array2::zeros((width, width)), pending: Default::default() };
        Self { loss: 0.0, score: vec![0.0; width], information }
    }

    pub fn add_score(&mut self, weight: f64, x: &[f64]) {
        self.score.iter_mut().zip(x).for_each(|(score, x)| *score += weight * x);
    }

    /// The loss, the score, and the information's lower triangle by rows.
    fn flat(mut self) -> Vec<f64> {
        self.information.flush();
        let triangle = self.information.sum.indexed_iter().filter(|((row, column), _)| column <= row);
        [self.loss].into_iter().chain(self.score).chain(triangle.map(|(_, &sum)| sum)).collect()
    }
}

/// The factor of a lower triangle that is given by rows. It fails with the first column that depends on those before,
/// or is nothing beside `scale`.
pub(super) fn factor(mut triangle: &[f64], scale: f64) -> Result<Cholesky, usize> {
    let rows = (1..).map_while(|length| triangle.split_off(..length));
    Cholesky::new(&Vec::from_iter(rows), COLLINEAR, scale)
}

/// The coefficients of greatest likelihood.
pub(super) struct Fit {
    pub coefficients: Vec<f64>,
    pub loss: f64,
    pub information: Cholesky,
}

/// Fits from `start`. `own` gives a site's totals, and `scale` is about the information of a column that varies.
/// `names` has the last columns: all but an intercept.
pub(super) fn fit(
    names: &[String],
    start: Vec<f64>,
    scale: f64,
    source: &mut dyn Source,
    mut own: impl FnMut(&[f64]) -> Result<Totals>,
) -> Result<Fit> {
    let width = start.len();
    let name =
        |column: usize| (column + names.len()).checked_sub(width).map_or("(Intercept)", |at| &names[at]);
    let mut coefficients = start;
    let mut step = vec![0.0; width];
    // The loss and the squared step at the last coefficients that were accepted.
    let mut last: Option<(f64, f64)> = None;
    let fastest = |step: &[f64]| {
        name(
            (width - names.len()..width)
                .max_by(|&a, &b| step[a].abs().total_cmp(&step[b].abs()))
                .unwrap_or(0),
        )
    };
    for _ in 0..MAX_STEPS {
        let pooled =
            source.shared_reals("a fit's likelihood, score and information", &own(&coefficients)?.flat())?;
        let loss = pooled[0];
        let (score, triangle) = pooled[1..].split_at(width);
        // After a short step, a rise of the loss is only rounding.
        if last.is_some_and(|(before, decrement)| loss > before && decrement > 1e-3) {
            step.iter_mut().for_each(|step| *step /= 2.0);
            coefficients.iter_mut().zip(&step).for_each(|(coefficient, step)| *coefficient -= step);
            continue;
        }
        let information =
            factor(triangle, if last.is_none() { scale } else { 0.0 }).map_err(|column| match last {
                None => collinear(name(column)),
                Some(_) => separated(fastest(&step)),
            })?;
        let decrement = information.quadratic(score);
        step = information.backward(information.forward(score));
        coefficients.iter_mut().zip(&step).for_each(|(coefficient, step)| *coefficient += step);
        // Near a maximum the steps shrink quadratically. Towards infinity they shrink by a steady factor.
        let shrinkage = last.map_or(0.0, |(_, before)| decrement / before);
        if decrement < CONVERGED && shrinkage < 0.01 {
            return Ok(Fit { coefficients, loss: loss - decrement / 2.0, information });
        }
        if decrement < 1e-8 && (0.2..1.0).contains(&shrinkage) {
            return Err(separated(fastest(&step)));
        }
        last = Some((loss, decrement));
    }
    Err(Error::Unanswerable(format!(
        "the fit did not converge in {MAX_STEPS} steps, and the term {} still moves most; leave it out, or check for wild values",
        fastest(&step)
    )))
}

pub(super) fn collinear(name: &str) -> Error {
    Error::Unanswerable(format!(
        "the term {name} is collinear: in the rows used it is constant, or follows from the terms before it; leave it out"
    ))
}

fn separated(name: &str) -> Error {
    Error::Unanswerable(format!(
        "the term {name} separates the outcomes, alone or with others, or has a wild value, so it has no estimate; leave it out, merge levels, or check its values"
    ))
}
