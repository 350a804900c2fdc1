//! Fits a logistic model in plaintext.

mod examples;
mod newton;

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use messages::Message;
use ndarray::{Array1, Array2};
use serde::Serialize;
use tables::Outcome;

use crate::classes::positive_class;
use crate::{Error, Labels, Model, ModelFormula, Result, Run, Skipped, Table};
pub(crate) use examples::Examples;

/// The usual weight of the L2 penalty, as scikit-learn's `C = 1`. It keeps the weights of separable data finite.
const PENALTY: f64 = 1.0;
const MAX_ITERATIONS: u64 = 1000;

/// What to predict, and from what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The column to predict.
    pub label: String,
    /// The value whose probability the model gives, against all others.
    /// It can be left out for 0 and 1, true and false, or yes and no.
    pub positive: Option<String>,
    /// Columns that are not features, such as an id.
    pub ignore: Vec<String>,
    /// Columns that give a feature for each level but the first.
    pub categorical: Vec<String>,
    /// The features, in place of every numeric column. If it has an outcome, that must be the label.
    pub formula: Option<ModelFormula>,
    /// The weight of the L2 penalty, which is scikit-learn's `1 / C`: 1 unless set, and 0 for the maximum likelihood.
    /// Encrypted training takes none.
    pub penalty: Option<f64>,
}

impl TrainOptions {
    /// Predicts `label` from every other numeric column.
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            positive: None,
            ignore: Vec::new(),
            categorical: Vec::new(),
            formula: None,
            penalty: None,
        }
    }

    /// Predicts a formula's outcome from its terms.
    ///
    /// # Errors
    /// If it has no outcome.
    pub fn from_formula(formula: ModelFormula) -> Result<Self> {
        let absent =
            || Error::Argument("the formula has no outcome; write one before a ~, or name the label".into());
        let label = formula.outcome().map(label_of).ok_or_else(absent)?;
        Ok(Self { formula: Some(formula), ..Self::new(label) })
    }
}

/// The value that [`train`] predicts unless it is told: such as `1` of 0 and 1, or `case` of case and control.
pub fn usual_positive(labels: &Labels) -> Option<String> {
    positive_class(labels, "", None).ok().map(|(value, _)| value)
}

fn label_of(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Variable(name) => name.clone(),
        other => other.to_string(),
    }
}

/// A fitted model, and what went into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The model, with the mean and standard deviation of the rows used.
    pub model: Model,
    /// The value whose probability the model gives.
    pub positive: String,
    /// How many rows it was fitted on.
    pub rows_used: usize,
    /// How many rows were left out for lack of the label or a feature.
    pub rows_dropped: usize,
    /// The columns whose missing cells left those rows out, the costliest first.
    pub gaps: Vec<Gap>,
    /// The columns left out as constant or not numeric.
    pub skipped: Vec<Skipped>,
    /// What may not be as the user meant it. Show these.
    pub warnings: Vec<Message>,
    /// The share of the rows used that it gets right. New rows will usually fare worse.
    pub accuracy: f64,
    /// How the job ran, if a server trained it.
    pub run: Option<Run>,
}

/// A column whose missing cells kept rows out of a fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The column's name. It may be the label.
    pub name: String,
    /// How many rows lack it. A row counts for each column that it lacks or, with no label, for the label alone.
    pub rows: usize,
}

/// Fits a logistic regression with an L2 penalty on standardised features.
///
/// ```
/// let table = analytics::sample::breast_cancer()?;
/// let mut options = analytics::TrainOptions::new("diagnosis");
/// options.positive = Some("M".into());
/// assert!(analytics::train(&table, &options)?.accuracy > 0.98);
/// # Ok::<(), analytics::Error>(())
/// ```
///
/// # Errors
/// If the options do not suit the table. With no penalty, also if a term is collinear or separates the classes.
pub fn train(table: &Table, options: &TrainOptions) -> Result<Trained> {
    let penalty = options.penalty.unwrap_or(PENALTY);
    if !(penalty >= 0.0 && penalty.is_finite()) {
        return Err(Error::Argument(format!("the penalty is {penalty}; give 0 or a positive number")));
    }
    let examples = Examples::new(table, options)?;
    let (rows, features) = (examples.targets.len(), examples.features.len());
    // Under a weak penalty the loss is nearly flat in some directions, where linfa's L-BFGS stops short.
    if penalty == 0.0 || penalty < PENALTY && features <= newton::MOST_FEATURES {
        let weights = newton::fit(&examples, penalty).map_err(|reason| examples.unfit(reason))?;
        return examples.trained(weights[1..].to_vec(), weights[0]);
    }
    let records = Array2::from_shape_fn((rows, features), |(row, at)| examples.standardised(row, at));
    // The loss is a sum over rows, so a fixed tolerance would be out of reach on a long table.
    let solver = LogisticRegression::default()
        .alpha(penalty)
        .max_iterations(MAX_ITERATIONS)
        .gradient_tolerance(1e-7 * rows as f64);
    let fitted = solver.fit(&Dataset::new(records, Array1::from(examples.targets.clone())));
    let fitted = fitted.map_err(|error| examples.unfit(format!("the solver failed: {error}")))?;
    // linfa takes the more frequent class as its positive one.
    let sign = if fitted.labels().pos.class { 1.0 } else { -1.0 };
    examples.trained(fitted.params().iter().map(|weight| sign * weight).collect(), sign * fitted.intercept())
}
