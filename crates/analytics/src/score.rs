//! Logistic scores: the trusted side. The server sees the weights, as they apply to the scaled
//! columns; the centring, the intercept and the sigmoid stay here, unless the server is asked for the sigmoid.

use caching::portable_planner;
use ckks_core::{Approximate, Chebyshev, Ciphertext, DryRun, Outcome, Plan};
use serde::Serialize;

use crate::jobs::{MAX_SCORE_BLOCKS, SCORE_ROUTE, ScoreRequest};
use crate::model::sigmoid;
use crate::scaling::{Scaled, Scaling};
use crate::session::{blocks, send_block};
use crate::{Error, Model, Result, Run, Session, Table};

/// The error in a logit that moves a probability by 1e-5.
pub(crate) const MAX_LOGIT_ERROR: f64 = 4e-5;
/// The widest scale, 2^60, holds that for this much weight.
const MAX_TOTAL_WEIGHT: f64 = (1 << 29) as f64;
/// What the server's sigmoid may err by: its series alone, and with the noise. Rounding adds up to 5e-7.
const SERIES_ERROR: f64 = 4e-6;
const SIGMOID_ERROR: f64 = 8e-6;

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

/// A model as it applies to scaled columns.
struct Linear<'a> {
    features: Vec<Scaled<'a>>,
    weights: Vec<f64>,
    intercept: f64,
}

impl<'a> Linear<'a> {
    fn new(model: &Model, table: &'a Table) -> Result<Self> {
        let columns =
            model.features().iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
        let features = fan_out::try_map(columns, |column| {
            Scaling::of(column).map(|scaling| Scaled { column, scaling, masked: false })
        })?;
        let (mut weights, mut intercept, mut total) = (Vec::new(), model.intercept(), 0.0);
        for (at, Scaled { column, scaling, .. }) in features.iter().enumerate() {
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
        Ok(Self { features, weights, intercept })
    }

    /// An error about the column that does most to widen the logit.
    fn blame(&self, reason: impl Into<String>) -> Error {
        let heaviest = self.features.iter().zip(&self.weights).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        Error::in_column(heaviest.map_or("", |(feature, _)| feature.column.name), reason)
    }

    /// The request whose sums fill -1..1 at most, and whose series takes them to probabilities.
    fn with_sigmoid(&self) -> Result<ScoreRequest> {
        let reach = self.weights.iter().map(|weight| weight.abs()).sum::<f64>().max(1.0);
        let series =
            Chebyshev::approximate(|t| sigmoid(self.intercept + reach * t), -1.0..=1.0, SERIES_ERROR);
        let series = series.map_err(|_| {
            self.blame(format!(
                "does most to let the logit run from {:.0} to {:.0}, too wide for the server's sigmoid to hold 1e-5; \
                 look for a wild value in it, or leave out --server-sigmoid",
                self.intercept - reach,
                self.intercept + reach
            ))
        })?;
        let weights = self.weights.iter().map(|weight| weight / reach).collect();
        Ok(ScoreRequest { blocks: 0, weights, sigmoid: Some(series) })
    }

    fn is_whole(&self, row: usize) -> bool {
        self.features.iter().all(|feature| !feature.column.values[row].is_nan())
    }
}

impl Session {
    /// Has the server score every row of `table`, whose columns are matched to the features by name.
    pub fn score(&self, table: &Table, model: &Model) -> Result<Scores> {
        let linear = Linear::new(model, table)?;
        let request = ScoreRequest { blocks: 0, weights: linear.weights.clone(), sigmoid: None };
        let plan = portable_planner(4096).plan(MAX_LOGIT_ERROR, |run| {
            let mut outcome = Outcome::from(self.rehearse_scores(run, &request)?);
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
        self.send_scores(table, &linear, request, plan)
    }

    /// As [`Session::score`], but the server applies the sigmoid too, as a polynomial over every logit that
    /// the columns' ranges allow. That takes far longer, and shows the server the logit's interval.
    pub fn score_with_server_sigmoid(&self, table: &Table, model: &Model) -> Result<Scores> {
        let linear = Linear::new(model, table)?;
        let request = linear.with_sigmoid()?;
        let plan = portable_planner(8192).plan(SIGMOID_ERROR, |run| self.rehearse_scores(run, &request))?;
        self.send_scores(table, &linear, request, plan)
    }

    /// One block of the reply, in a dry run.
    fn rehearse_scores(&self, run: &DryRun, request: &ScoreRequest) -> ckks_core::Result<Ciphertext> {
        // A short block is the noisier, since its constants have to be encoded.
        let block = self.rehearse(run, run.context().parameters().slots() - 1)?;
        run.evaluator().rescale(&request.block(run.evaluator(), |count| Ok(vec![block.clone(); count]))?)
    }

    fn send_scores(
        &self,
        table: &Table,
        linear: &Linear<'_>,
        mut request: ScoreRequest,
        plan: Plan,
    ) -> Result<Scores> {
        let (secret, keys, mut run) = self.keys(plan.parameters, &plan.keys)?;
        let (rows, slots) = (table.rows(), secret.context().parameters().slots());
        let encryptor = self.encryptor(&secret, rows, linear.features.len())?;
        let blocks: Vec<_> = blocks(rows, slots).collect();
        let mut probabilities = Vec::with_capacity(rows);
        for batch in blocks.chunks(MAX_SCORE_BLOCKS) {
            request.blocks = batch.len();
            self.client.exchange::<_, Error>(
                SCORE_ROUTE,
                (secret.context(), secret.id()),
                &mut run,
                |writer, run| {
                    writer.write_note(&request)?;
                    writer.write(&keys)?;
                    for block in batch {
                        send_block(writer, &*encryptor, run, &linear.features, block.clone())?;
                        (self.progress)(block.end, rows);
                    }
                    Ok(())
                },
                |reader, run| {
                    for block in batch {
                        let sums: Ciphertext = reader.read()?;
                        if sums.len() != block.len() {
                            return Err(reader.damaged("a block has the wrong number of rows").into());
                        }
                        let values = run.time("decrypt", || secret.decrypt(&sums))?;
                        let finish = |value: f64| match request.sigmoid {
                            Some(_) => (value.clamp(0.0, 1.0) * 1e6).round() / 1e6 + 0.0,
                            None => probability(linear.intercept + value, sums.noise()),
                        };
                        let scored = block
                            .clone()
                            .zip(values)
                            .map(|(row, value)| linear.is_whole(row).then(|| finish(value)));
                        probabilities.extend(scored);
                    }
                    Ok(())
                },
            )?;
        }
        Ok(Scores { probabilities, run })
    }
}
