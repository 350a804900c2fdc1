//! Statistics and scores of a stored set.

use ckks_core::{Approximate, Ciphertext, Values};

use super::protocol::{EncryptedScoreReply, ScoreQuery, StatisticsQuery, StatisticsReply};
use super::replies::{Logit, expect_scores, read_scores, read_totals, too_wide};
use super::schema::Field;
use super::{Dataset, blocks};
use crate::statistics::{MAX_DEVIATIONS, scaled_variance};
use crate::{ColumnStatistics, Error, Model, Result, Run, Scores, Session, Statistics};

/// A variance is within 1e-5 after rounding if its noise is below this share of it.
const MAX_RELATIVE_NOISE: f64 = 1e-5 / MAX_DEVIATIONS;
/// A set's key lives long, so its results are rounded as if their noise were at least this share of them. Then the
/// real noise seldom decides a digit.
const LEAST_NOISE: f64 = 1e-8;

impl Session {
    /// The statistics of every column of a stored set, within 1e-5. A column that varies too little
    /// for its bounds to hold that gets one of [`Statistics::warnings`].
    pub fn stored_statistics(&self, dataset: &Dataset) -> Result<Statistics> {
        let (secret, (_, schema)) = (dataset.folder.secret()?, dataset.find(&self.client)?);
        let mut run = Run::new(secret.context());
        let (reply, totals) = self.client.exchange::<_, Error>(
            &dataset.route("/statistics"),
            (secret.context(), secret.id()),
            &mut run,
            |writer, _| Ok(writer.write_note(&StatisticsQuery { dataset: schema.id.clone() })?),
            |reader, _| read_totals(reader),
        )?;
        let totals = run.time("decrypt", || secret.decrypt_totals(&totals))?;
        let (columns, warnings) = summarise(&schema.columns, &reply, totals)?;
        Ok(Statistics { rows: reply.rows, columns, warnings, run })
    }

    /// The score of every row of a stored set that allows it, in the order of upload. The weights are encrypted: a
    /// server that holds the model would learn the columns' names and bounds from them.
    pub fn stored_score(&self, dataset: &Dataset, model: &Model) -> Result<Scores> {
        let (secret, (_, schema)) = (dataset.folder.secret()?, dataset.find(&self.client)?);
        let (weights, intercept) =
            weights(&schema.columns, model, &format!("the data set {}", dataset.name))?;
        let unit = weights.iter().flatten().fold(1.0, |most: f64, weight| most.max(weight.abs()));
        let mut run = Run::new(secret.context());
        let probabilities = self.client.exchange::<_, Error>(
            &dataset.route("/score"),
            (secret.context(), secret.id()),
            &mut run,
            |writer, run| {
                writer.write_note(&ScoreQuery { dataset: schema.id.clone(), weights: None })?;
                let constants = weights
                    .iter()
                    .flat_map(|weight| [weight.unwrap_or(0.0) / unit, f64::from(weight.is_some())]);
                let encrypt = |value: f64| constant(value, |values| secret.encrypt(values));
                Ok(writer
                    .write_ciphertexts(&run.time("encrypt", || fan_out::try_map(constants, encrypt))?)?)
            },
            |reader, run| {
                let mut probabilities = Vec::new();
                for masked in reader.read_note::<EncryptedScoreReply>()?.masked {
                    let gaps: Vec<_> = (0..weights.len()).map(|column| masked.contains(&column)).collect();
                    expect_scores(reader, &gaps, |rehearsal, block, results| {
                        let weight = constant(0.0, |values| rehearsal.encrypt(values))?;
                        let weights = vec![[weight.clone(), weight]; block.len()];
                        blocks::score_encrypted(rehearsal.evaluator(), block, &weights, results).map(drop)
                    })?;
                    let features =
                        gaps.iter().zip(&weights).filter(|&(&gaps, weight)| gaps && weight.is_some());
                    let masks = gaps.contains(&true).then(|| features.count());
                    probabilities.extend(read_scores(
                        reader,
                        &secret,
                        Logit { unit, intercept },
                        masks,
                        run,
                    )?);
                }
                Ok(probabilities)
            },
        )?;
        Ok(Scores { probabilities, run })
    }
}

/// One value from -1 to 1, in every slot.
fn constant(
    value: f64,
    encrypt: impl FnOnce(&Values<'_>) -> ckks_core::Result<Ciphertext>,
) -> ckks_core::Result<Ciphertext> {
    encrypt(&Values::new(&[value], 1.0).with_slots(1))
}

/// Each column's statistics, and a warning for any that its bounds blur.
pub(super) fn summarise(
    fields: &[Field],
    reply: &StatisticsReply,
    totals: Vec<Approximate>,
) -> Result<(Vec<ColumnStatistics>, Vec<String>)> {
    let mut totals = totals.into_iter();
    let (mut columns, mut warnings) = (Vec::new(), Vec::new());
    for (at, field) in fields.iter().enumerate() {
        let missing = || {
            Error::in_column(&field.name, "is missing from the server's reply; check the server's version")
        };
        let (whole, mut next) =
            (*reply.whole_rows.get(at).ok_or_else(missing)?, || totals.next().ok_or_else(missing));
        let (sum, squares) = (next()?, next()?);
        let count = whole.saturating_add(if whole < reply.rows { next()?.value.round() as usize } else { 0 });
        let variance = scaled_variance(count, sum, squares);
        if count > 1 && field.scaling.radius > 0.0 && variance.noise > MAX_RELATIVE_NOISE * variance.value {
            let resolution = MAX_DEVIATIONS * variance.noise * field.scaling.radius.powi(2);
            warnings.push(format!("column {:?} varies so little within its bounds that its variance is known only to ±{resolution:.0e}", field.name));
        }
        let column = ColumnStatistics::from_sums(&field.name, field.scaling, count, sum, squares)?;
        let resolution = MAX_DEVIATIONS * sum.noise * field.scaling.radius / count as f64;
        if column.mean.is_some_and(|mean| resolution > 1e-5 * mean.abs().max(1.0)) {
            warnings.push(format!(
                "column {:?} has bounds so wide that its mean is known only to ±{resolution:.0e}",
                field.name
            ));
        }
        columns.push(coarsened(column));
    }
    Ok((columns, warnings))
}

fn coarsened(column: ColumnStatistics) -> ColumnStatistics {
    let round = |value: f64, size: f64| Approximate::new(value, LEAST_NOISE * size).rounded();
    ColumnStatistics {
        mean: column.mean.map(|mean| round(mean, mean.abs().min(column.std.unwrap_or(0.0)))),
        variance: column.variance.map(|variance| round(variance, variance)),
        std: column.std.map(|std| round(std, std)),
        ..column
    }
}

/// Each column's weight if it is a feature, and the intercept, as they apply to the scaled values.
pub(super) fn weights(fields: &[Field], model: &Model, place: &str) -> Result<(Vec<Option<f64>>, f64)> {
    let (mut weights, mut intercept) = (vec![None; fields.len()], model.intercept());
    for (feature, name) in model.features().iter().enumerate() {
        let absent = || {
            Error::in_column(
                name,
                format!("is not in {place}; use a model of the columns that were encrypted"),
            )
        };
        let at = fields.iter().position(|field| field.name == *name).ok_or_else(absent)?;
        let (weight, offset) = model.on_scaled(feature, fields[at].scaling);
        (weights[at], intercept) = (Some(weight), intercept + offset);
        if !(weight.is_finite() && intercept.is_finite()) {
            return Err(too_wide());
        }
    }
    Ok((weights, intercept))
}
