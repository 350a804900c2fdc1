//! The sigmoid as a server applies it: a polynomial that follows from one public number.

use protocol::scheme::{Chebyshev, Ciphertext, Error, Evaluator, Result};

/// The least bound on a logit's magnitude. Each is a power of two.
pub const LEAST_LOGIT_BOUND: f64 = 64.0;
/// The greatest.
pub const MAX_LOGIT_BOUND: f64 = 1024.0;
/// Past this, one series would pass the highest degree.
const ONE_SERIES_BOUND: f64 = 256.0;
const SERIES_ERROR: f64 = 4e-6;

/// The logistic function.
pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Series that are applied in turn, each to values in -1..1.
pub struct Sigmoid(Vec<Chebyshev>);

impl Sigmoid {
    /// From a logit divided by `bound`, to its probability.
    pub fn within(bound: f64) -> Result<Self> {
        if !(1.0..=MAX_LOGIT_BOUND).contains(&bound) {
            return Err(Error::Argument(format!(
                "a logit's bound of {bound} is out of range; use 1 to {MAX_LOGIT_BOUND}"
            )));
        }
        if bound <= ONE_SERIES_BOUND {
            return Ok(Self(vec![Chebyshev::approximate(|t| sigmoid(bound * t), -1.0..=1.0, SERIES_ERROR)?]));
        }
        // With s = tanh(z / 8), which is four times gentler, the odds exp(z) are ((1 + s) / (1 - s))^4.
        let probability = |s: f64| (1.0 + s).powi(4) / ((1.0 + s).powi(4) + (1.0 - s).powi(4));
        Ok(Self(vec![
            Chebyshev::approximate(|t| (bound * t / 8.0).tanh(), -1.0..=1.0, SERIES_ERROR / 4.0)?,
            Chebyshev::approximate(probability, -1.0..=1.0, SERIES_ERROR / 4.0)?,
        ]))
    }

    /// The probabilities. The client vouches that the logits keep to their bound.
    pub fn apply(&self, evaluator: &Evaluator, logits: Ciphertext) -> Result<Ciphertext> {
        self.0.iter().try_fold(logits, |x, series| evaluator.polynomial(&x.assume_bound(1.0)?, series))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bound_holds_its_error() {
        for bound in [LEAST_LOGIT_BOUND, ONE_SERIES_BOUND, 512.0, MAX_LOGIT_BOUND] {
            let Sigmoid(stages) = Sigmoid::within(bound).unwrap();
            for logit in [-bound, -20.0, -3.3, -0.1, 0.0, 1.7, 9.0, bound] {
                let got = stages.iter().fold(logit / bound, |x, series| series.at(x));
                assert!((got - sigmoid(logit)).abs() <= SERIES_ERROR, "{logit} within {bound}: {got}");
            }
        }
    }
}
