//! Statistics and scores of a stored set.

use std::io::Read;

use ckks_core::wire::Reader;
use ckks_core::{Approximate, Ciphertext, SecretKey, Totals};

use super::Dataset;
use super::protocol::{ScoreQuery, ScoreReply, StatisticsQuery, StatisticsReply};
use super::schema::Field;
use crate::score::{MAX_LOGIT_ERROR, probability};
use crate::statistics::scaled_variance;
use crate::{ColumnStatistics, Error, Model, Result, Run, Scores, Session, Statistics};

/// A variance is within 1e-5 after rounding if its noise is below this share of it.
const MAX_RELATIVE_NOISE: f64 = 1e-5 / 35.0;

impl Session {
    /// The statistics of every column of a stored set, within 1e-5. A column that varies too little
    /// for its bounds to hold that gets one of [`Statistics::warnings`].
    pub fn stored_statistics(&self, dataset: &Dataset) -> Result<Statistics> {
        let (secret, (_, schema)) = (dataset.folder.secret()?, dataset.find(&self.client)?);
        let mut run = Run::new(secret.context());
        let (reply, totals): (StatisticsReply, Totals) = self.client.exchange::<_, Error>(
            &dataset.route("/statistics"),
            (secret.context(), secret.id()),
            &mut run,
            |writer, _| Ok(writer.write_note(&StatisticsQuery { dataset: schema.id.clone() })?),
            |reader, _| Ok((reader.read_note()?, reader.read()?)),
        )?;
        let totals = run.time("decrypt", || secret.decrypt_totals(&totals))?;
        let (columns, warnings) = summarise(&schema.columns, &reply, totals)?;
        Ok(Statistics { rows: reply.rows, columns, warnings, run })
    }

    /// The score of every row of a stored set that allows it, in the order of upload.
    pub fn stored_score(&self, dataset: &Dataset, model: &Model) -> Result<Scores> {
        let (secret, (_, schema)) = (dataset.folder.secret()?, dataset.find(&self.client)?);
        let (weights, intercept) =
            weights(&schema.columns, model, &format!("the data set {}", dataset.name))?;
        let mut run = Run::new(secret.context());
        let probabilities = self.client.exchange(
            &dataset.route("/score"),
            (secret.context(), secret.id()),
            &mut run,
            |writer, _| Ok(writer.write_note(&ScoreQuery { dataset: schema.id.clone(), weights })?),
            |reader, run| read_scores(reader, &secret, intercept, run),
        )?;
        Ok(Scores { probabilities, run })
    }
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
            let resolution = 30.0 * variance.noise * field.scaling.radius.powi(2);
            warnings.push(format!("column {:?} varies so little within its bounds that its variance is known only to ±{resolution:.0e}", field.name));
        }
        let column = ColumnStatistics::from_sums(&field.name, field.scaling, count, sum, squares)?;
        let resolution = 30.0 * sum.noise * field.scaling.radius / count as f64;
        if column.mean.is_some_and(|mean| resolution > 1e-5 * mean.abs().max(1.0)) {
            warnings.push(format!(
                "column {:?} has bounds so wide that its mean is known only to ±{resolution:.0e}",
                field.name
            ));
        }
        columns.push(column);
    }
    Ok((columns, warnings))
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

/// Reads and decrypts a [`ScoreReply`] and its blocks.
pub(super) fn read_scores(
    reader: &mut Reader<impl Read>,
    secret: &SecretKey,
    intercept: f64,
    run: &mut Run,
) -> Result<Vec<Option<f64>>> {
    let mut probabilities = Vec::new();
    for masks in reader.read_note::<ScoreReply>()?.masks {
        let sums: Ciphertext = reader.read()?;
        if sums.error_bound() > MAX_LOGIT_ERROR {
            return Err(too_wide());
        }
        let present = (masks > 0).then(|| secret.decrypt(&reader.read()?)).transpose()?;
        let is_whole = |row: usize| {
            present.as_ref().is_none_or(|present| present.get(row).is_some_and(|&n| n > masks as f64 - 0.5))
        };
        let logits = run.time("decrypt", || secret.decrypt(&sums))?.into_iter().enumerate();
        probabilities.extend(
            logits.map(|(row, sum)| is_whole(row).then(|| probability(intercept + sum, sums.noise()))),
        );
    }
    Ok(probabilities)
}

fn too_wide() -> Error {
    Error::Argument("within the set's bounds, this model's logit has too wide a range to score to 1e-5; check its weights and units".into())
}
