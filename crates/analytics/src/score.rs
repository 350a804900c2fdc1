//! Logistic scores: the trusted side. The server sees the weights, as they apply to the scaled
//! columns; the centring, the intercept and the sigmoid stay here.

use ckks_core::{Approximate, Ciphertext, KeySet, Parameters};
use rayon::prelude::*;
use serde::Serialize;

use crate::jobs::{GROUP, MAX_SCORE_BLOCKS, SCORE_ROUTE, ScoreRequest};
use crate::model::sigmoid;
use crate::scaling::Scaling;
use crate::session::send_encrypted;
use crate::{Column, Error, Model, Result, Run, Session, Table};

/// The bits of scale that keep a logit within 2^-19 for each unit of weight.
const SCALE_BITS_FOR_UNIT_WEIGHT: u32 = 31;
/// With the widest scale, 2^60, that allows this much weight.
const MAX_TOTAL_WEIGHT: f64 = (1 << 29) as f64;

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
    features: Vec<(Column<'a>, Scaling)>,
    weights: Vec<f64>,
    intercept: f64,
}

impl<'a> Linear<'a> {
    fn new(model: &Model, table: &'a Table) -> Result<Self> {
        let columns =
            model.features().iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
        let features: Vec<_> =
            columns.into_par_iter().map(|c| Ok((c, Scaling::of(c)?))).collect::<Result<_>>()?;
        let (mut weights, mut intercept, mut total) = (Vec::new(), model.intercept(), 0.0);
        for (at, (column, scaling)) in features.iter().enumerate() {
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

    fn parameters(&self, session: &Session) -> Result<Parameters> {
        // Rescaling adds as much noise as 16 units of weight would.
        let total = self.weights.iter().map(|weight| weight.abs()).sum::<f64>().max(16.0);
        session.parameters(SCALE_BITS_FOR_UNIT_WEIGHT + total.log2().ceil() as u32, total)
    }

    fn probability(&self, row: usize, sum: f64, noise: f64) -> Option<f64> {
        let is_whole = self.features.iter().all(|(column, _)| !column.values[row].is_nan());
        is_whole.then(|| probability(self.intercept + sum, noise))
    }
}

impl Session {
    /// Has the server score every row of `table`, whose columns are matched to the features by name.
    pub fn score(&self, table: &Table, model: &Model) -> Result<Scores> {
        let linear = Linear::new(model, table)?;
        let (secret, keys, mut run) = self.keys(linear.parameters(self)?, &KeySet::new())?;
        let (rows, slots) = (table.rows(), secret.context().parameters().slots());
        let encryptor = self.encryptor(&secret, rows, linear.features.len())?;
        let blocks: Vec<_> = (0..rows).step_by(slots).map(|start| start..rows.min(start + slots)).collect();
        let mut probabilities = Vec::with_capacity(rows);
        for batch in blocks.chunks(MAX_SCORE_BLOCKS) {
            self.client.exchange::<_, Error>(
                SCORE_ROUTE,
                (secret.context(), secret.id()),
                &mut run,
                |writer, run| {
                    writer
                        .write_note(&ScoreRequest { blocks: batch.len(), weights: linear.weights.clone() })?;
                    writer.write(&keys)?;
                    for block in batch {
                        for group in linear.features.chunks(GROUP) {
                            send_encrypted(writer, &*encryptor, run, group, |(column, scaling)| {
                                scaling.apply(&column.values[block.clone()])
                            })?;
                        }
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
                        let scored = block
                            .clone()
                            .zip(values)
                            .map(|(row, sum)| linear.probability(row, sum, sums.noise()));
                        probabilities.extend(scored);
                    }
                    Ok(())
                },
            )?;
        }
        Ok(Scores { probabilities, run })
    }
}
