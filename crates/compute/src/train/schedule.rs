//! The steps of a training, and the proof that no logit leaves the sigmoid's interval.
//!
//! The rows `z` are signed by their label, are no longer than `row_norm`, and have `mean(z z') <= I`. So the
//! loss `f(w) = mean(log(1 + exp(-z.w)))` is convex with a curvature of at most 1/4, and a sigmoid that errs
//! by `e` in each row moves its gradient by at most `e`. Nesterov's method keeps a third point `m`, of which
//! the others are averages. With weights `a` that sum to `A`, its usual potential, taken about zero, gives
//!
//! `A (f(w) - f(0)) + |m|^2 / 2 <= e sum(a |m|)`.
//!
//! As `f >= 0` and `f(0) = ln 2`, that bounds `|m|` step by step, and with it the weights and each logit.

use std::f64::consts::LN_2;

use protocol::scheme::{Chebyshev, Error, Result};

use crate::sigmoid::sigmoid;

/// The most steps in one training.
pub const MAX_STEPS: usize = 50;
/// One over the curvature.
pub(super) const STEP_SIZE: f64 = 4.0;
/// How far the polynomial is from the sigmoid.
pub const SERIES_ERROR: f64 = 3e-3;
/// What the proof allows for all the noise of encryption in one gradient.
const NOISE: f64 = 2e-3;
/// Keeps that noise from carrying a logit over the interval's end.
const MARGIN: f64 = 1.01;

/// All that follows from the numbers of steps and of weights. Nothing in it depends on the data.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// For each step, how far it overshoots. The last does not, and so ends on the model.
    pub momenta: Vec<f64>,
    /// No row is longer.
    pub row_norm: f64,
    /// No point that the steps visit is further from zero.
    pub radius: f64,
    /// The loss at the end is at most this.
    pub worst_loss: f64,
    /// `sigmoid(-logit)`, of the logit over [`Schedule::reach`].
    pub series: Chebyshev,
}

impl Schedule {
    /// Refuses so many steps that no polynomial holds the sigmoid as far as their logits reach.
    pub fn new(steps: usize, weights: usize) -> Result<Self> {
        if !(1..=MAX_STEPS).contains(&steps) {
            return Err(Error::Argument(format!("{steps} steps cannot be taken; use 1 to {MAX_STEPS}")));
        }
        let (mut total, mut slack, mut point) = (0.0_f64, 0.0, 0.0);
        let mut shares = Vec::new();
        for _ in 0..steps {
            // The root of a^2 = STEP_SIZE (A + a).
            let weight = STEP_SIZE / 2.0 + (STEP_SIZE * (STEP_SIZE / 4.0 + total)).sqrt();
            total += weight;
            let (share, error) = (weight / total, weight * (SERIES_ERROR + NOISE));
            let far = error + (error * error + 2.0 * (total * LN_2 + slack)).sqrt();
            slack += error * far;
            // The gradient is taken at the same average with the last `far`, which is smaller.
            point += share * (far - point);
            shares.push(share);
        }
        let momenta = shares.windows(2).map(|pair| pair[1] * (1.0 / pair[0] - 1.0)).chain([0.0]).collect();
        // Three times the root mean square, so that few rows are longer.
        let (row_norm, radius) = (3.0 * (weights as f64).sqrt(), MARGIN * point);
        let series = Chebyshev::approximate(|t| sigmoid(-row_norm * radius * t), -1.0..=1.0, SERIES_ERROR);
        let series = series.map_err(|_| {
            Error::Argument(format!(
                "{steps} steps on {} features could take a logit to ±{:.0}, too far for a polynomial sigmoid; use \
                 fewer steps",
                weights - 1,
                row_norm * radius
            ))
        })?;
        Ok(Self { momenta, row_norm, radius, worst_loss: LN_2 + slack / total, series })
    }

    /// No logit is larger.
    pub fn reach(&self) -> f64 {
        self.row_norm * self.radius
    }

    /// The levels of one step: the logits, their sigmoid, the gradient and the update.
    pub fn depth(&self) -> usize {
        3 + protocol::scheme::series_depth(self.series.degree())
    }

    /// The steps on plain floats. `watch` sees each logit.
    pub fn descend(&self, rows: &[Vec<f64>], mut watch: impl FnMut(f64)) -> Vec<f64> {
        let zeros = vec![0.0; rows.first().map_or(0, Vec::len)];
        let (mut weights, mut ahead) = (zeros.clone(), zeros);
        for momentum in &self.momenta {
            let mut next = ahead.clone();
            for row in rows {
                let logit = dot(row, &ahead);
                watch(logit);
                let pull = STEP_SIZE * self.series.at(logit / self.reach()) / rows.len() as f64;
                next.iter_mut().zip(row).for_each(|(weight, z)| *weight += pull * z);
            }
            ahead = next.iter().zip(&weights).map(|(new, old)| new + momentum * (new - old)).collect();
            weights = next;
        }
        weights
    }
}

/// The inner product.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
