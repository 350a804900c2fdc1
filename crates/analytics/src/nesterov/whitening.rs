//! The change of coordinates that gives any table the two bounds that the [schedule](compute::train::Schedule) needs.
//!
//! It is linear and does not look at the labels, so the regression is the same one in other units.

use compute::train::dot;

use crate::cholesky::Cholesky;

const MAX_ROUNDS: usize = 40;
/// Aiming a little inside the limit ends the rounds sooner.
const OVERSHOOT: f64 = 1.2;
/// On the scale of a sum over rows: the curvature bound of plain training's penalty. It keeps repeated
/// columns harmless.
const RIDGE: f64 = 4.0;

/// `work` of each row, in parallel. One row alone is too little to hand to a thread.
pub(super) fn map_rows<T: Send>(rows: &[Vec<f64>], work: impl Fn(&[f64]) -> T + Sync) -> Vec<T> {
    let runs = fan_out::map(rows.chunks(1024), |run| run.iter().map(|row| work(row)).collect::<Vec<_>>());
    runs.into_iter().flatten().collect()
}

/// A lower triangular `L`. A row `x` becomes `L^-1 x`.
pub(super) struct Whitening {
    factor: Cholesky,
}

impl Whitening {
    /// One that leaves `mean(x x') <= I`, and no row longer than `limit`. A row that is too long counts
    /// for more in the next round's covariance, which shrinks its direction and spares the others.
    pub fn new(rows: &[Vec<f64>], limit: f64) -> Option<Self> {
        let (size, count) = (rows[0].len(), rows.len() as f64);
        let mut moments: Vec<Vec<f64>> = (0..size).map(|i| vec![0.0; i + 1]).collect();
        moments.iter_mut().enumerate().for_each(|(i, line)| line[i] = RIDGE / count);
        let (mut counted, mut wanted, mut round) = (vec![0.0; rows.len()], vec![1.0; rows.len()], 0);
        loop {
            for ((row, counted), &wanted) in rows.iter().zip(&mut counted).zip(&wanted) {
                let more = (wanted - std::mem::replace(counted, wanted)) / count;
                for (line, x) in moments.iter_mut().zip(row).filter(|_| more > 0.0) {
                    line.iter_mut().zip(row).for_each(|(moment, y)| *moment += more * x * y);
                }
            }
            let mut whitening = Self { factor: Cholesky::new(&moments, 0.0, 0.0).ok()? };
            let excess = |row: &[f64]| whitening.apply(row).iter().map(|x| (x / limit).powi(2)).sum();
            let excesses: Vec<f64> = map_rows(rows, excess);
            let worst = excesses.iter().copied().fold(1.0, f64::max);
            round += 1;
            if worst == 1.0 || round == MAX_ROUNDS {
                // The bounds hold whether or not the rounds have settled, and whatever floats have lost.
                whitening.factor.0.iter_mut().flatten().for_each(|x| *x *= worst.sqrt() * (1.0 + 1e-6));
                return Some(whitening);
            }
            wanted
                .iter_mut()
                .zip(excesses)
                .for_each(|(weight, excess)| *weight *= (OVERSHOOT * excess).max(1.0));
        }
    }

    /// A row in the new coordinates.
    pub fn apply(&self, row: &[f64]) -> Vec<f64> {
        self.factor.forward(row)
    }

    /// The weights that give each original row the logit that `weights` give its new one.
    pub fn restore(&self, weights: Vec<f64>) -> Vec<f64> {
        self.factor.backward(weights)
    }

    /// How many times its own variance a standardised column is taken to have, for the sake of far rows.
    pub fn damping(&self, column: usize) -> f64 {
        dot(&self.factor.0[column], &self.factor.0[column])
    }
}
