//! Logistic regression by Newton's method. It reaches the maximum of the likelihood, or says why there is none.

use compute::sigmoid::sigmoid;
use compute::train::dot;
use messages::{Message, Remedy, Setting, list, quote};

use super::Examples;
use crate::cholesky::Cholesky;

/// A step takes time in the square of this.
pub(super) const MOST_FEATURES: usize = 1_000;
const MOST_STEPS: usize = 100;
/// A step that moves no logit further is the last. It leaves an error of about its square.
const SETTLED: f64 = 1e-6;
/// A feature is collinear if those before it explain all but this share of it.
const LEAST_PIVOT: f64 = 1e-10;

/// The intercept, and then the weights of the standardised features.
pub(super) fn fit(examples: &Examples, penalty: f64) -> Result<Vec<f64>, Message> {
    let features = examples.features.len();
    let refuse = |cause: String| {
        Message::new(format!("{cause}, or use a larger penalty"), &[Remedy::Raise(Setting::Penalty)])
    };
    if features > MOST_FEATURES {
        return Err(refuse(format!(
            "a fit with no penalty takes up to {MOST_FEATURES} features; leave some out"
        )));
    }
    let name = |at: usize| examples.features[at].name.as_str();
    if let Some(at) = (0..features).find(|&at| penalty == 0.0 && separates(examples, at)) {
        let name = quote(name(at));
        return Err(refuse(format!(
            "{name} separates the classes, so its weight would be infinite; leave it out"
        )));
    }
    let rows = Vec::from_iter((0..examples.targets.len()).flat_map(|row| {
        std::iter::once(1.0).chain((0..features).map(move |at| examples.standardised(row, at)))
    }));
    let problem = Problem { rows, targets: &examples.targets, size: features + 1, penalty };
    let mut weights = vec![0.0; problem.size];
    let mut step = problem.step(&weights).map_err(|at| {
        let name = quote(name(at.saturating_sub(1)));
        refuse(format!("{name} is collinear with the terms before it; leave it out"))
    })?;
    for _ in 0..MOST_STEPS {
        let moved =
            |share: f64| Vec::from_iter(weights.iter().zip(&step).map(|(weight, by)| weight + share * by));
        if problem.rows().all(|(row, _)| dot(row, &step).abs() < SETTLED) {
            return Ok(moved(1.0));
        }
        // Far from the maximum a whole step may overshoot. Near it, rounding hides the gain.
        let limit = problem.loss(&weights) * (1.0 + 1e-9);
        let Some(better) =
            (0..30).map(|halvings| moved(0.5f64.powi(halvings))).find(|new| problem.loss(new) <= limit)
        else {
            break;
        };
        weights = better;
        let Ok(next) = problem.step(&weights) else { break };
        step = next;
    }
    // The weights that have a finite best value have settled, so the last step points along the others.
    let mut growing = Vec::from_iter(0..features);
    growing.sort_by(|a, b| step[b + 1].abs().total_cmp(&step[a + 1].abs()));
    let largest = step[growing[0] + 1].abs();
    let names =
        Vec::from_iter(growing.into_iter().filter(|at| step[at + 1].abs() >= largest / 100.0).map(name));
    Err(refuse(format!(
        "the fit does not converge, since {} together separate the classes, or nearly; leave some out, merge rare \
         levels, correct wild values",
        list(&names)
    )))
}

/// Whether some value of one feature has no positive row on one side, and no negative row on the other.
fn separates(examples: &Examples, feature: usize) -> bool {
    let mut ranges = [(f64::INFINITY, f64::NEG_INFINITY); 2];
    for (row, &target) in examples.targets.iter().enumerate() {
        let (low, high) = &mut ranges[usize::from(target)];
        let x = examples.standardised(row, feature);
        (*low, *high) = (low.min(x), high.max(x));
    }
    ranges[0].1 <= ranges[1].0 || ranges[1].1 <= ranges[0].0
}

struct Problem<'a> {
    /// Row after row, each with the intercept's 1 first.
    rows: Vec<f64>,
    targets: &'a [bool],
    size: usize,
    penalty: f64,
}

impl Problem<'_> {
    /// Each row, with 1 if it is positive and -1 if not.
    fn rows(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.rows.chunks(self.size).zip(self.targets.iter().map(|&target| if target { 1.0 } else { -1.0 }))
    }

    fn loss(&self, weights: &[f64]) -> f64 {
        let margins = self.rows().map(|(row, sign)| sign * dot(row, weights));
        let loss: f64 = margins.map(|margin| (-margin).max(0.0) + (-margin.abs()).exp().ln_1p()).sum();
        loss + self.penalty / 2.0 * dot(&weights[1..], &weights[1..])
    }

    /// Newton's step, or the first column that leaves the Hessian singular.
    fn step(&self, weights: &[f64]) -> Result<Vec<f64>, usize> {
        let mut descent = vec![0.0; self.size];
        let mut hessian = Vec::from_iter((1..=self.size).map(|length| vec![0.0; length]));
        for at in 1..self.size {
            descent[at] = -self.penalty * weights[at];
            hessian[at][at] = self.penalty;
        }
        for (row, sign) in self.rows() {
            let margin = sign * dot(row, weights);
            let miss = sigmoid(-margin);
            let curvature = miss * sigmoid(margin);
            for ((descent, line), x) in descent.iter_mut().zip(&mut hessian).zip(row) {
                *descent += sign * miss * x;
                line.iter_mut().zip(row).for_each(|(sum, y)| *sum += curvature * x * y);
            }
        }
        let factor = Cholesky::new(&hessian, LEAST_PIVOT, 0.0)?;
        Ok(factor.backward(factor.forward(&descent)))
    }
}
