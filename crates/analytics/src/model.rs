//! A logistic model and its JSON file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use compute::model::{MAX_BYTES, ModelFile};
use compute::sigmoid::sigmoid;
use messages::quote;
use serde::Serialize;
use tables::Variable;

use crate::{Column, Error, ModelFormula, Result, Table};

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

/// A column or a formula's term, with NaN where a row has no value.
pub(crate) struct Feature<'a> {
    pub name: String,
    pub values: Cow<'a, [f64]>,
}

impl<'a> From<Column<'a>> for Feature<'a> {
    fn from(column: Column<'a>) -> Self {
        Self { name: column.name.to_owned(), values: column.values.into() }
    }
}

impl Feature<'_> {
    /// A column of categories, as each row's place among them.
    pub fn of_codes(table: &Table, name: &str) -> Result<Self> {
        let codes = table.0.categories(name)?.rows.into_iter().map(|at| at.map_or(f64::NAN, |at| at as f64));
        Ok(Self { name: table.0.resolve(name)?.to_owned(), values: codes.collect() })
    }
}

/// A model's formula, and the names of the terms that it makes.
struct Terms {
    formula: ModelFormula,
    names: Vec<String>,
}

impl Terms {
    fn of(file: &ModelFile) -> Result<Self, String> {
        let formula = file.formula.as_deref().unwrap_or("1").parse::<ModelFormula>();
        let formula = formula.map_err(|error| error.text)?.predictors();
        if formula.has_offset() {
            return Err("the formula has an offset; make that a term with a weight of 1".into());
        }
        for (name, levels) in &file.levels {
            if !formula.names().contains(&name.as_str()) {
                return Err(format!("{} has levels, but is not in \"formula\"; add it there", quote(name)));
            }
            if levels.is_empty() || HashSet::<_>::from_iter(levels).len() < levels.len() {
                return Err(format!(
                    "the levels of {} are none, or one comes twice; give each once",
                    quote(name)
                ));
            }
        }
        let design = tables::Design::new(&formula, |name| {
            let categories = |levels| Variable::Categories { levels, codes: &[] };
            Some(file.levels.get(name).map(Vec::as_slice).map_or(Variable::Numbers(&[]), categories))
        });
        let names = design.map_err(|error| error.text)?.names().to_vec();
        Ok(Self { formula, names })
    }
}

impl Model {
    /// A model of features as they are, with means of 0 and scales of 1.
    pub fn new(features: Vec<String>, weights: Vec<f64>, intercept: f64) -> Result<Self> {
        Self::named("this", ModelFile { features, weights, intercept, ..ModelFile::default() }.checked())
    }

    /// The same weights, applied to `(x - mean) / scale`.
    pub fn standardised(self, mean: Vec<f64>, scale: Vec<f64>) -> Result<Self> {
        Self::named("this", ModelFile { mean: Some(mean), scale: Some(scale), ..self.0 }.checked())
    }

    /// The same weights, where a feature that is named as a term of `formula`, such as `sex=M` or `log(dose)`, is that
    /// term. `levels` has the values of each categorical variable, with the reference first.
    ///
    /// # Errors
    /// If the levels do not suit the formula, or it has an offset.
    pub fn with_formula(self, formula: &ModelFormula, levels: BTreeMap<String, Vec<String>>) -> Result<Self> {
        Self::named(
            "this",
            Ok(ModelFile { formula: Some(formula.predictors().to_string()), levels, ..self.0 }),
        )
    }

    fn named(name: &str, file: Result<ModelFile, String>) -> Result<Self> {
        let file = file.and_then(|file| Terms::of(&file).map(|_| file));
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
    pub fn columns(&self) -> Vec<String> {
        let Terms { formula, names } = self.terms();
        let variables = formula.names();
        let others = self
            .features()
            .iter()
            .filter(|name| !names.contains(name) && !variables.contains(&name.as_str()));
        others.map(String::as_str).chain(variables.iter().copied()).map(String::from).collect()
    }

    fn terms(&self) -> Terms {
        Terms::of(&self.0).expect("the formula was checked when the model was made")
    }

    /// The values of each feature. A row that lacks any column has no term of the formula.
    pub(crate) fn values<'a>(&self, table: &'a Table) -> Result<Vec<Feature<'a>>> {
        let mut terms = HashMap::new();
        if self.0.formula.is_some() {
            // A row that gets no score anyway may have a level that the model does not know.
            let mut rows = Vec::from_iter(0..table.rows());
            for name in self.columns() {
                let column = match self.0.levels.contains_key(&name) {
                    true => Feature::of_codes(table, &name)?,
                    false => table.column(&name)?.into(),
                };
                rows.retain(|&row| !column.values[row].is_nan());
            }
            terms.extend(table.0.expand(&self.terms().formula, &self.0.levels, &rows)?);
        }
        let feature = |name: &String| match terms.remove(name) {
            Some(values) => Ok(Feature { name: name.clone(), values: values.into() }),
            None => table.column(name).map(Feature::from),
        };
        self.features().iter().map(feature).collect()
    }

    /// Refuses a formula for rows that were encrypted before, in `place`.
    pub(crate) fn require_plain(&self, place: &str) -> Result<()> {
        let Some(formula) = &self.0.formula else { return Ok(()) };
        Err(Error::Argument(format!(
            "the model's formula {} has categories, interactions or logarithms, which are worked out before \
             encryption and cannot be had from {place}; score the table itself, or encrypt such terms as columns and \
             fit a model to those",
            quote(formula)
        )))
    }

    /// The features' names. Each is a column, or a term of the model's [formula](Self::with_formula).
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
        for (at, feature) in self.values(table)?.iter().enumerate() {
            let (factor, mean) = (self.weights()[at] / self.scale()[at], self.mean()[at]);
            for (logit, x) in logits.iter_mut().zip(feature.values.iter()) {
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
