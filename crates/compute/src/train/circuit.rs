//! Nesterov's steps on ciphertexts.
//!
//! Each slot is a row, and the weights repeat along the slots every `width`. A block of rows is `width`
//! ciphertexts, its diagonals: the `k`th has, for row `i`, column `i + k`. So the logits are a sum of
//! diagonals times rotated weights, with no mask and no slot spent twice on the sigmoid, and the only
//! rotation that they need is by one. Rows are divided by their longest norm and weights by their radius.

use protocol::scheme::{
    Accumulator, Ciphertext, DryRun, Error, Evaluator, KeySet, Parameters, Result, Values, assume_error,
};
use serde::{Deserialize, Serialize};

use super::schedule::{STEP_SIZE, Schedule};

/// The most features, which with the intercept fill a width of 128.
pub const MAX_FEATURES: usize = 127;
/// The most ciphertexts in a table. All are held through every step.
const MAX_DIAGONALS: usize = 256;
const SCALE_BITS: u32 = 40;
/// The model is rounded as if noise had reached this share of its radius.
const PRECISION: f64 = 1e-5;

/// All that the server learns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Size {
    pub rows: usize,
    pub features: usize,
    pub steps: usize,
}

impl Size {
    /// Its steps, if it is within the limits.
    pub fn schedule(self) -> Result<Schedule> {
        let Self { rows, features, steps } = self;
        if rows == 0 || !(1..=MAX_FEATURES).contains(&features) {
            return Err(Error::Argument(format!(
                "encrypted training takes 1 to {MAX_FEATURES} features and at least a row, not {features} and \
                 {rows}; ignore some columns"
            )));
        }
        Schedule::new(steps, features + 1)
    }

    /// The 128-bit parameters that it runs on. Any that can bootstrap and are as deep will do.
    pub fn parameters(self, schedule: &Schedule) -> Result<Parameters> {
        match self.steps {
            // Bootstrapping comes between steps. Without its special primes, rotations need a wider scale; and
            // with few rows, the update's bound counts the padding too.
            1 => Parameters::fitting(schedule.depth(), SCALE_BITS + 8, self.rows.max(1 << 13) as f64),
            _ => Parameters::bootstrappable(schedule.depth(), SCALE_BITS),
        }
    }
}

/// A training of some size, laid out on some parameters.
pub struct Circuit {
    size: Size,
    schedule: Schedule,
    width: usize,
    blocks: usize,
    slots: usize,
}

impl Circuit {
    /// Refuses a table that is too large to hold.
    pub fn new(size: Size, parameters: &Parameters) -> Result<Self> {
        let (schedule, Size { rows, features, .. }) = (size.schedule()?, size);
        let width = (features + 1).next_power_of_two();
        let slots = rows.max(width).min(parameters.slots()).next_power_of_two();
        let most = MAX_DIAGONALS / width * slots;
        if rows > most {
            return Err(Error::Argument(format!(
                "encrypted training takes up to {most} rows of {features} features, not {rows}; train on a \
                 sample, or ignore some columns"
            )));
        }
        Ok(Self { size, schedule, width, blocks: rows.div_ceil(slots), slots })
    }

    /// The keys that it needs. Two steps on one block are run dry, so all that could go wrong does so now.
    pub fn keys(&self, parameters: &Parameters) -> Result<KeySet> {
        let run = DryRun::new(parameters.clone())?;
        let zero = self.start(|values| run.key().encrypt(values))?;
        let momenta = &self.schedule.momenta[self.size.steps.saturating_sub(2)..];
        self.descend(run.evaluator(), &vec![zero.clone(); self.width], zero, momenta, |_| Ok(()))?;
        Ok(run.keys_used())
    }

    /// How many ciphertexts the table takes.
    pub fn diagonals(&self) -> usize {
        self.blocks * self.width
    }

    /// The first weights, which are zero.
    pub fn start(&self, encrypt: impl FnOnce(&Values<'_>) -> Result<Ciphertext>) -> Result<Ciphertext> {
        self.diagonal(&[], 0, encrypt)
    }

    /// The table's ciphertext number `at`: a block's diagonals, and then the next block's.
    pub fn diagonal(
        &self,
        rows: &[Vec<f64>],
        at: usize,
        encrypt: impl FnOnce(&Values<'_>) -> Result<Ciphertext>,
    ) -> Result<Ciphertext> {
        let cell = |i: usize| rows.get(at / self.width * self.slots + i)?.get((i + at) % self.width);
        let values: Vec<_> =
            (0..self.slots).map(|i| cell(i).unwrap_or(&0.0) / self.schedule.row_norm).collect();
        encrypt(&Values::new(&values, 1.0).with_slots(self.slots))
    }

    /// The weights in the result's decrypted `slots`.
    pub fn weights(&self, slots: Vec<f64>) -> Vec<f64> {
        slots.into_iter().take(self.size.features + 1).map(|weight| weight * self.schedule.radius).collect()
    }

    /// The weights after all steps. `progress` hears of each, and may stop the rest.
    pub fn run(
        &self,
        evaluator: &Evaluator,
        diagonals: &[Ciphertext],
        start: Ciphertext,
        progress: impl FnMut(usize) -> Result<()>,
    ) -> Result<Ciphertext> {
        self.descend(evaluator, diagonals, start, &self.schedule.momenta, progress)
    }

    /// Only the points ahead are bootstrapped. The weights are a known mixture of those points, so they need
    /// no ciphertext of their own.
    fn descend(
        &self,
        evaluator: &Evaluator,
        diagonals: &[Ciphertext],
        start: Ciphertext,
        momenta: &[f64],
        mut progress: impl FnMut(usize) -> Result<()>,
    ) -> Result<Ciphertext> {
        let gain = STEP_SIZE * self.schedule.row_norm / self.schedule.radius / self.size.rows as f64;
        let (mut points, mut mixture) = (vec![start], vec![1.0]);
        for (step, &momentum) in momenta.iter().enumerate() {
            let pull = self.pull(evaluator, diagonals, &points[step])?;
            let mut terms: Vec<_> =
                points.iter().zip(mixture.iter().map(|share| -momentum * share)).collect();
            terms[step].1 += 1.0 + momentum;
            terms.push((&pull, (1.0 + momentum) * gain));
            let next = evaluator.rescale(&evaluator.weighted_sum(&terms)?)?.assume_bound(1.0)?;
            // The schedule's bound holds for the point as it is, errors and all, so they do not pile up.
            points.push(match step + 1 < momenta.len() {
                true => evaluator.bootstrap_real(&assume_error(next, 0.0)?)?,
                false => assume_error(next, PRECISION)?,
            });
            mixture.iter_mut().for_each(|share| *share *= momentum / (1.0 + momentum));
            mixture.push(1.0 / (1.0 + momentum));
            progress(step + 1)?;
        }
        Ok(points.swap_remove(momenta.len()))
    }

    /// The sum of the rows, each times the chance that `weights` give its wrong label.
    fn pull(
        &self,
        evaluator: &Evaluator,
        diagonals: &[Ciphertext],
        weights: &Ciphertext,
    ) -> Result<Ciphertext> {
        let sums = |count| (0..count).map(|_| evaluator.accumulator()).collect::<Vec<_>>();
        let (mut logits, mut turned) = (sums(diagonals.len() / self.width), weights.clone());
        for k in 0..self.width {
            turned = evaluator.rotate(&turned, i64::from(k > 0))?;
            let blocks = logits.iter_mut().zip(diagonals.chunks(self.width));
            fan_out::try_map(blocks, |(logits, block)| logits.add_product(&block[k], &turned))?;
        }
        let mut pulls = sums(self.width);
        for (logits, block) in logits.into_iter().zip(diagonals.chunks(self.width)) {
            let chances =
                evaluator.polynomial(&logits.finish()?.assume_bound(1.0)?, &self.schedule.series)?;
            let chances = evaluator.rescale(&chances)?;
            fan_out::try_map(pulls.iter_mut().zip(block), |(pull, diagonal)| {
                pull.add_product(diagonal, &chances)
            })?;
        }
        // Diagonal k is turned by width - k, which brings each product to its own column's place.
        let pulls = fan_out::try_map(pulls, Accumulator::finish)?;
        let turn = |sum: Ciphertext, pull| evaluator.rotate(&evaluator.add(&sum, pull)?, 1);
        let mut sum = pulls[1..].iter().try_fold(evaluator.rotate(&pulls[0], 1)?, turn)?;
        // Four repeats at a time: a key costs far more than a rotation at this level.
        for step in (self.width.ilog2()..self.slots.ilog2()).step_by(2).map(|power| 1 << power) {
            let add = |rest: Ciphertext, _| evaluator.add(&sum, &evaluator.rotate(&rest, step as i64)?);
            sum = (1..4.min(self.slots / step)).try_fold(sum.clone(), add)?;
        }
        Ok(sum)
    }
}
