//! A logistic model and its JSON file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use compute::model::{MAX_BYTES, ModelFile};
use compute::sigmoid::sigmoid;
use serde::Serialize;

use crate::{Error, Result, Table};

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
#[serde(transparent)]
pub struct Model(ModelFile);

impl Model {
    /// A model of features as they are, with means of 0 and scales of 1.
    pub fn new(features: Vec<String>, weights: Vec<f64>, intercept: f64) -> Result<Self> {
        Self::named("this", ModelFile { features, weights, intercept, mean: None, scale: None }.checked())
    }

    /// The same weights, applied to `(x - mean) / scale`.
    pub fn standardised(self, mean: Vec<f64>, scale: Vec<f64>) -> Result<Self> {
        Self::named("this", ModelFile { mean: Some(mean), scale: Some(scale), ..self.0 }.checked())
    }

    fn named(name: &str, file: Result<ModelFile, String>) -> Result<Self> {
        file.map(Self).map_err(|reason| Error::Model { name: name.to_owned(), reason })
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
        Self::named(name, ModelFile::parse(bytes))
    }

    /// The model as JSON, from which [`Model::from_json`] gets the same numbers back.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The names of the columns that the model reads.
    pub fn features(&self) -> &[String] {
        &self.0.features
    }

    /// One weight a feature.
    pub fn weights(&self) -> &[f64] {
        &self.0.weights
    }

    /// The logit when every feature is at its mean.
    pub fn intercept(&self) -> f64 {
        self.0.intercept
    }

    /// What is subtracted from each feature.
    pub fn mean(&self) -> &[f64] {
        self.0.mean.as_deref().unwrap_or_default()
    }

    /// What each feature is then divided by.
    pub fn scale(&self) -> &[f64] {
        self.0.scale.as_deref().unwrap_or_default()
    }

    /// Scores each row in plaintext. A row that lacks a feature has no score, even at a weight of zero.
    pub fn probabilities(&self, table: &Table) -> Result<Vec<Option<f64>>> {
        let mut logits = vec![Some(self.intercept()); table.rows()];
        for (at, feature) in self.features().iter().enumerate() {
            let (factor, mean) = (self.weights()[at] / self.scale()[at], self.mean()[at]);
            for (logit, x) in logits.iter_mut().zip(table.column(feature)?.values) {
                *logit = logit.filter(|_| !x.is_nan()).map(|logit| logit + factor * (x - mean));
            }
        }
        if let Some(row) = logits.iter().position(|logit| logit.is_some_and(f64::is_nan)) {
            let reason = "the logit overflows; rescale the features or the weights".into();
            let line = Some(table.line(row));
            return Err(Error::Table { table: table.name().into(), line, reason, remedies: Vec::new() });
        }
        Ok(logits.into_iter().map(|logit| logit.map(sigmoid)).collect())
    }
}
