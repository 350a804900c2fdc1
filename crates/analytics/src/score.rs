//! Logistic scores: the trusted side. The server sees the weights, as they apply to the scaled columns. The centring
//! and the intercept stay here or travel encrypted, and so does the sigmoid unless the server is asked for it.

use std::ops::Range;

use ckks_core::internal::Integers;
use ckks_core::{Approximate, Ciphertext, DryRun, KeySet, Outcome, Parameters, Plan};
use encryptors::portable_planner;
use messages::{Message, Remedy, Setting};
use serde::Serialize;

use compute::BATCH;
use compute::score::{MAX_BLOCKS, Score};
use compute::sigmoid::{LEAST_LOGIT_BOUND, MAX_LOGIT_BOUND, Sigmoid, sigmoid};

use crate::fixed_score::FixedScore;
use crate::model::Feature;
use crate::scaling::Scaling;
use crate::session::{blocks, send_each};
use crate::{Column, Error, Model, Result, Run, Session, Table};

/// The error in a logit that moves a probability by 1e-5.
pub(crate) const MAX_LOGIT_ERROR: f64 = 4e-5;
/// The widest scale, 2^60, holds that for this much weight.
const MAX_TOTAL_WEIGHT: f64 = (1 << 29) as f64;
/// What the server's sigmoid may err by. Rounding adds up to 5e-7.
const SIGMOID_ERROR: f64 = 8e-6;
/// Past this logit, a probability is within 2e-7 of 0 or 1.
const SATURATED: f64 = 16.0;
/// A column is scaled as if it could move the logit this far, so that a narrower one's range does not show.
const LEAST_WEIGHT: f64 = 16.0;

/// The score of each row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// Within 1e-5, and rounded to their precision; `None` for a row that lacks a feature.
    pub probabilities: Vec<Option<f64>>,
    /// How the job ran.
    pub run: Run,
}

impl Model {
    /// The weight of feature number `at` once it is scaled, and what that adds to the intercept.
    pub(crate) fn on_scaled(&self, at: usize, scaling: Scaling) -> (f64, f64) {
        let slope = self.weights()[at] / self.scale()[at];
        (slope * scaling.radius, slope * (scaling.centre - self.mean()[at]))
    }
}

/// The sigmoid of a noisy logit, rounded to its precision.
pub(crate) fn probability(logit: f64, noise: f64) -> f64 {
    let p = sigmoid(logit);
    Approximate::new(p, p * (1.0 - p) * noise).rounded()
}

struct Scaled<'a> {
    column: Column<'a>,
    scaling: Scaling,
}

/// A model as it applies to scaled columns.
struct Linear<'a> {
    features: Vec<Scaled<'a>>,
    weights: Vec<f64>,
    intercept: f64,
    /// Each weight on its column's own values.
    slopes: Vec<f64>,
}

impl<'a> Linear<'a> {
    fn new(model: &Model, features: &'a [Feature]) -> Result<Self> {
        let columns =
            Vec::from_iter(features.iter().map(|feature| Column::new(&feature.name, &feature.values)));
        let features = fan_out::try_map(columns, |column| {
            Scaling::of(column).map(|scaling| Scaled { column, scaling })
        })?;
        let (mut weights, mut intercept, mut total) = (Vec::new(), model.intercept(), 0.0);
        for (at, Scaled { column, scaling }) in features.iter().enumerate() {
            let (weight, offset) = model.on_scaled(at, *scaling);
            weights.push(weight);
            intercept += offset;
            total += weights[at].abs();
            if !(total <= MAX_TOTAL_WEIGHT && intercept.is_finite()) {
                let reason = format!(
                    "takes the logit's range past ±{MAX_TOTAL_WEIGHT:.1e}, too wide to score to 1e-5; look for a \
                     wild value or a wrong unit in it"
                );
                return Err(Error::in_column(column.name, reason));
            }
        }
        let slopes =
            model.weights().iter().zip(model.scale()).map(|(weight, scale)| weight / scale).collect();
        Ok(Self { features, weights, intercept, slopes })
    }

    /// An error about the column that does most to widen the logit.
    fn blame(&self, reason: impl Into<Message>) -> Error {
        let heaviest = self.features.iter().zip(&self.weights).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        Error::in_column(heaviest.map_or("", |(feature, _)| feature.column.name), reason)
    }

    /// Widens each column's scaling until its weight is over half of `least`, a power of two, and gives those weights.
    /// Up to `least`, they then follow from the model alone.
    fn widen(&mut self, least: f64) -> Vec<f64> {
        let widen = |(feature, &slope): (&mut Scaled<'_>, &f64)| {
            let radius = (least / slope.abs()).log2().floor().min(1000.0).exp2();
            feature.scaling.radius = feature.scaling.radius.max(radius);
            slope * feature.scaling.radius
        };
        self.features.iter_mut().zip(&self.slopes).map(widen).collect()
    }

    /// A bound on the logit that does not depend on where the columns lie, and an intercept that keeps to it.
    fn logit_bound(&self) -> Result<(f64, f64)> {
        let reach: f64 = self.weights.iter().map(|weight| weight.abs()).sum();
        let bound = (2.0 * reach + SATURATED).log2().ceil().exp2().max(LEAST_LOGIT_BOUND);
        if bound > MAX_LOGIT_BOUND {
            let reason = format!(
                "does most to let the logit run from {:.0} to {:.0}, too wide for the server's sigmoid to hold 1e-5; \
                 look for a wild value in it, or take the sigmoid on this side",
                self.intercept - reach,
                self.intercept + reach
            );
            return Err(self.blame(Message::new(reason, &[Remedy::Unset(Setting::ServerSigmoid)])));
        }
        // Further out, every row is saturated either way.
        Ok((bound, self.intercept.clamp(-reach - SATURATED, reach + SATURATED)))
    }

    /// Whether each of these rows has every feature.
    fn are_whole(&self, rows: &Range<usize>) -> Vec<bool> {
        let mut are_whole = vec![true; rows.len()];
        for feature in &self.features {
            let values = &feature.column.values[rows.clone()];
            are_whole.iter_mut().zip(values).for_each(|(is_whole, value)| *is_whole &= !value.is_nan());
        }
        are_whole
    }
}

impl Session {
    /// Has the server score every row of `table`, whose columns are matched to the features by name.
    pub fn score(&self, table: &Table, model: &Model) -> Result<Scores> {
        let features = model.values(table)?;
        let mut linear = Linear::new(model, &features)?;
        let request =
            Score { blocks: 0, weights: linear.widen(LEAST_WEIGHT), sigmoid: None, logit_bound: None };
        if !self.choice.scheme().leaks() {
            let fixed = FixedScore::new(&request.weights)?;
            let request = Score { weights: fixed.weights.clone(), ..request };
            return self.send_scores(
                table,
                &linear,
                request,
                (fixed.parameters.clone(), &KeySet::new()),
                Some(&fixed),
            );
        }
        let plan = portable_planner(4096).plan(MAX_LOGIT_ERROR, |run| {
            let mut outcome = Outcome::from(self.rehearse_scores(run, &request, None)?);
            // Rounding to decimals may add 30 times the noise.
            outcome.error += 30.0 * outcome.noise;
            Ok(outcome)
        });
        let plan = plan.map_err(|error| match error {
            ckks_core::Error::Imprecise { .. } => linear.blame(
                "makes the logit's range too wide to score to 1e-5; look for a wild value or a wrong unit in it",
            ),
            other => other.into(),
        })?;
        self.send_scores(table, &linear, request, (plan.parameters, &plan.keys), None)
    }

    /// As [`Session::score`], but the server applies the sigmoid too, as a polynomial over every logit that the columns'
    /// ranges allow. That takes far longer. The intercept is encrypted, and the server learns a power of two, from 64 to
    /// 1024, that bounds how far apart the logits can be.
    pub fn score_with_server_sigmoid(&self, table: &Table, model: &Model) -> Result<Scores> {
        let features = model.values(table)?;
        let mut linear = Linear::new(model, &features)?;
        let (bound, intercept) = linear.logit_bound()?;
        linear.intercept = intercept;
        // The intercept is one more column, of weight 1.
        let weights = linear.widen(bound).into_iter().map(|weight| weight / bound).chain([1.0]).collect();
        let request = Score { blocks: 0, weights, sigmoid: None, logit_bound: Some(bound) };
        let plan = self.plan_sigmoid(&request)?;
        self.send_scores(table, &linear, request, (plan.parameters, &plan.keys), None)
    }

    fn plan_sigmoid(&self, request: &Score) -> ckks_core::Result<Plan> {
        let sigmoid = request.sigmoid_for_bound()?;
        portable_planner(8192).plan(SIGMOID_ERROR, |run| self.rehearse_scores(run, request, sigmoid.as_ref()))
    }

    /// One block of the reply, in a dry run.
    fn rehearse_scores(
        &self,
        run: &DryRun,
        request: &Score,
        sigmoid: Option<&Sigmoid>,
    ) -> ckks_core::Result<Ciphertext> {
        // A short block is the noisier, since its constants have to be encoded.
        let block = self.rehearse(run, run.context().parameters().slots() - 1)?;
        let scores = request.block(run.evaluator(), sigmoid, |count| Ok(vec![block.clone(); count]))?;
        run.evaluator().rescale(&scores)
    }

    /// The values go in coefficients if they are `fixed`, and otherwise in slots.
    fn send_scores(
        &self,
        table: &Table,
        linear: &Linear<'_>,
        mut request: Score,
        (parameters, keys): (Parameters, &KeySet),
        fixed: Option<&FixedScore>,
    ) -> Result<Scores> {
        let (rows, places) =
            (table.rows(), if fixed.is_some() { parameters.ring() } else { parameters.slots() });
        let (secret, keys, mut run) = self.keys(parameters, keys)?;
        let encryptor = self.encryptor(&secret, rows, request.weights.len())?;
        let integers = Integers::new(secret.context());
        let encrypt = |mut values: Vec<f64>| -> Result<Ciphertext> {
            let Some(&FixedScore { value_scale, unit_bits, .. }) = fixed else {
                return Ok(encryptor.encrypt_batch(&values, 1.0)?);
            };
            values.iter_mut().for_each(|value| *value *= value_scale);
            Ok(integers.fill(encryptor.encrypt_batch(&[], 0.0)?, &values, value_scale, unit_bits)?)
        };
        // The sums, and their typical error.
        let decrypt = |sums: &Ciphertext| -> Result<(Vec<f64>, f64)> {
            let Some(&FixedScore { bound, unit_bits, sum_scale, noise, .. }) = fixed else {
                return Ok((secret.decrypt_within(sums, MAX_LOGIT_ERROR)?, sums.noise()));
            };
            let sums = integers.decrypt(&secret, sums, bound, unit_bits)?;
            Ok((sums.into_iter().map(|sum| sum / sum_scale).collect(), noise))
        };
        let blocks: Vec<_> = blocks(rows, places).collect();
        let mut probabilities = Vec::with_capacity(rows);
        for batch in blocks.chunks(MAX_BLOCKS) {
            request.blocks = batch.len();
            self.client.0.run::<_, _, Error>(
                &request,
                &keys,
                &mut run,
                |writer, run| {
                    for block in batch {
                        send_each(writer, run, &linear.features, |feature| {
                            encrypt(feature.scaling.powers(&feature.column.values[block.clone()], 1))
                        })?;
                        if let Some(bound) = request.logit_bound {
                            let column = |intercept: &f64| encrypt(vec![intercept / bound; block.len()]);
                            send_each(writer, run, &[linear.intercept], column)?;
                        }
                        (self.progress)(block.end, rows);
                    }
                    Ok(())
                },
                |reader, run| {
                    for batch in batch.chunks(BATCH) {
                        let sums = reader.read_ciphertexts(batch.len())?;
                        let score = |(block, sums): (&Range<usize>, &Ciphertext)| -> Result<Vec<_>> {
                            let (values, noise) = decrypt(sums)?;
                            let finish = |value: f64| match request.logit_bound {
                                Some(_) => (value.clamp(0.0, 1.0) * 1e6).round() / 1e6 + 0.0,
                                None => probability(linear.intercept + value, noise),
                            };
                            let scored = linear.are_whole(block).into_iter().zip(values);
                            Ok(scored.map(|(is_whole, value)| is_whole.then(|| finish(value))).collect())
                        };
                        let scores =
                            run.time("decrypt", || fan_out::try_map(batch.iter().zip(&sums), score))?;
                        probabilities.extend(scores.into_iter().flatten());
                    }
                    Ok(())
                },
            )?;
        }
        Ok(Scores { probabilities, run })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;
    use compute::score::{MAX_SIGMOID_KEY_BYTES, MAX_SIGMOID_RESIDUES};

    #[test]
    fn a_server_has_room_for_the_sigmoid_of_every_bound() {
        let session = Session::new(Client::new("http://127.0.0.1:1", None).unwrap());
        for bound in [LEAST_LOGIT_BOUND, 128.0, 256.0, 512.0, MAX_LOGIT_BOUND] {
            for features in [2, 1000] {
                let weights = vec![0.75; features];
                let request = Score { blocks: 1, weights, sigmoid: None, logit_bound: Some(bound) };
                let Plan { parameters, keys, .. } = session.plan_sigmoid(&request).unwrap();
                assert!(parameters.ring() * parameters.primes().len() <= MAX_SIGMOID_RESIDUES, "{bound}");
                assert!(keys.memory_bytes(&parameters) <= MAX_SIGMOID_KEY_BYTES, "{bound}");
            }
        }
    }
}
