//! A logistic model and its JSON file.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::table::quote;
use crate::{Error, Result, Table};

const MAX_BYTES: u64 = 64 << 20;

/// A logistic model, whose logit is `intercept + sum(weight * (x - mean) / scale)`.
///
/// Every number in it is finite, no scale is zero, and it has at least one feature.
///
/// ```
/// use analytics::{Model, Table};
///
/// let model = Model::from_json("risk.json", br#"{"features": ["age"], "weights": [0.5], "intercept": -25}"#)?;
/// let table = Table::from_columns("patients", vec![("age".into(), vec![50.0, f64::NAN])])?;
/// assert_eq!(model.probabilities(&table)?, [Some(0.5), None]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Model {
    features: Vec<String>,
    weights: Vec<f64>,
    intercept: f64,
    mean: Vec<f64>,
    scale: Vec<f64>,
}

/// Unknown keys are refused: ignoring a misspelt `mean` would change every score.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with features, weights and intercept")]
struct ModelFile {
    features: Vec<String>,
    weights: Vec<f64>,
    intercept: f64,
    mean: Option<Vec<f64>>,
    scale: Option<Vec<f64>>,
}

impl Model {
    /// A model of features as they are, with means of 0 and scales of 1.
    pub fn new(features: Vec<String>, weights: Vec<f64>, intercept: f64) -> Result<Self> {
        Self::checked(ModelFile { features, weights, intercept, mean: None, scale: None })
            .map_err(invalid("this"))
    }

    /// The same weights, applied to `(x - mean) / scale`.
    pub fn standardised(self, mean: Vec<f64>, scale: Vec<f64>) -> Result<Self> {
        let Self { features, weights, intercept, .. } = self;
        Self::checked(ModelFile { features, weights, intercept, mean: Some(mean), scale: Some(scale) })
            .map_err(invalid("this"))
    }

    /// Reads a JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let file = path.as_ref().display().to_string();
        let mut bytes = Vec::new();
        match File::open(path).and_then(|input| input.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(_) => Self::from_json(&file, &bytes),
            Err(cause) => Err(Error::Io { file, cause }),
        }
    }

    /// Reads JSON in UTF-8 or UTF-16. Messages call it `name`.
    pub fn from_json(name: &str, bytes: &[u8]) -> Result<Self> {
        parse(bytes).and_then(Self::checked).map_err(invalid(name))
    }

    /// The model as JSON, from which [`Model::from_json`] gets the same numbers back.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("strings and numbers always serialise") + "\n"
    }

    fn checked(file: ModelFile) -> Result<Self, String> {
        let ModelFile { features, weights, intercept, mean, scale } = file;
        let count = features.len();
        let mean = mean.unwrap_or_else(|| vec![0.0; count]);
        let scale = scale.unwrap_or_else(|| vec![1.0; count]);
        if count == 0 {
            return Err("\"features\" is empty; name at least one column".into());
        }
        let mut seen = HashSet::new();
        if let Some(name) = features.iter().find(|name| !seen.insert(name.trim())) {
            return Err(format!("feature {} comes twice; keep one", quote(name)));
        }
        for (key, values) in [("weights", &weights), ("mean", &mean), ("scale", &scale)] {
            if values.len() != count {
                return Err(format!(
                    "{key:?} has {} values for {count} features; give one each",
                    values.len()
                ));
            }
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                return Err(format!("{key:?} is not finite for feature {}", quote(&features[at])));
            }
        }
        if let Some(at) = (0..count).find(|&at| !(weights[at] / scale[at]).is_finite()) {
            let name = quote(&features[at]);
            return Err(format!(
                "\"scale\" is zero or too small for feature {name}; use 1 for a constant feature"
            ));
        }
        if !intercept.is_finite() {
            return Err("\"intercept\" is not finite".into());
        }
        Ok(Self { features, weights, intercept, mean, scale })
    }

    /// The names of the columns that the model reads.
    pub fn features(&self) -> &[String] {
        &self.features
    }

    /// One weight a feature.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The logit when every feature is at its mean.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// What is subtracted from each feature.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// What each feature is then divided by.
    pub fn scale(&self) -> &[f64] {
        &self.scale
    }

    /// Scores each row in plaintext. A row that lacks a feature has no score, even at a weight of zero.
    pub fn probabilities(&self, table: &Table) -> Result<Vec<Option<f64>>> {
        let mut logits = vec![Some(self.intercept); table.rows()];
        for (at, feature) in self.features.iter().enumerate() {
            let (factor, mean) = (self.weights[at] / self.scale[at], self.mean[at]);
            for (logit, x) in logits.iter_mut().zip(table.column(feature)?.values) {
                *logit = logit.filter(|_| !x.is_nan()).map(|logit| logit + factor * (x - mean));
            }
        }
        if let Some(row) = logits.iter().position(|logit| logit.is_some_and(f64::is_nan)) {
            let reason = "the logit overflows; rescale the features or the weights".into();
            return Err(Error::Table { table: table.name().into(), line: Some(table.line(row)), reason });
        }
        Ok(logits.into_iter().map(|logit| logit.map(sigmoid)).collect())
    }
}

fn invalid(name: &str) -> impl Fn(String) -> Error {
    move |reason| Error::Model { name: name.to_owned(), reason }
}

fn parse(bytes: &[u8]) -> Result<ModelFile, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is past the limit of {} MiB", MAX_BYTES >> 20));
    }
    let unmarked = match bytes {
        [0, _, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    };
    // A byte-order mark overrides the guess.
    let (text, _, malformed) = unmarked.decode(bytes);
    if malformed {
        return Err("it is not UTF-8 or UTF-16 text; save it as UTF-8".into());
    }
    if !text.trim_start().starts_with('{') {
        return Err("expected a JSON object with \"features\", \"weights\" and \"intercept\"".into());
    }
    serde_json::from_str(&text).map_err(|error| error.to_string().replace(char::is_control, " "))
}

/// The logistic function.
pub(crate) fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
