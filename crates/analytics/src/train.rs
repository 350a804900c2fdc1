//! Chooses what a logistic model is fitted on, and fits it in plaintext.

use std::cmp::Reverse;

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2};
use serde::Serialize;

use messages::{Message, Remedy, Setting, list, quote};

use crate::{Column, Error, Labels, Model, Result, Run, Skipped, Table};

/// Negative and positive values that need no `--positive`.
const USUAL_CLASSES: [(&str, &str); 9] = [
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("control", "case"),
    ("unaffected", "affected"),
];
/// The weight of the L2 penalty, as scikit-learn's `C = 1`. It keeps the weights of separable data finite.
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
}

impl TrainOptions {
    /// Predicts `label` from every other numeric column.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), positive: None, ignore: Vec::new() }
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
pub fn train(table: &Table, options: &TrainOptions) -> Result<Trained> {
    let examples = Examples::new(table, options)?;
    let (rows, features) = (examples.rows.len(), examples.features.len());
    let records = Array2::from_shape_fn((rows, features), |(row, at)| examples.standardised(row, at));
    // The loss is a sum over rows, so a fixed tolerance would be out of reach on a long table.
    let solver = LogisticRegression::default()
        .alpha(PENALTY)
        .max_iterations(MAX_ITERATIONS)
        .gradient_tolerance(1e-7 * rows as f64);
    let fitted = solver.fit(&Dataset::new(records, Array1::from(examples.targets.clone())));
    let fitted = fitted.map_err(|error| examples.unfit(format!("the solver failed: {error}")))?;
    // linfa takes the more frequent class as its positive one.
    let sign = if fitted.labels().pos.class { 1.0 } else { -1.0 };
    examples.trained(fitted.params().iter().map(|weight| sign * weight).collect(), sign * fitted.intercept())
}

/// The rows and features of a table that a model is fitted on.
pub(crate) struct Examples<'a> {
    table: &'a Table,
    pub features: Vec<Column<'a>>,
    rows: Vec<usize>,
    /// For each of `rows`, whether it is positive.
    pub targets: Vec<bool>,
    mean: Vec<f64>,
    scale: Vec<f64>,
    positive: String,
    gaps: Vec<Gap>,
    skipped: Vec<Skipped>,
}

impl<'a> Examples<'a> {
    pub fn new(table: &'a Table, options: &TrainOptions) -> Result<Self> {
        let unfit = |reason: String| Error::in_training(table.name(), reason);
        let fix =
            |reason, setting| Error::in_training(table.name(), Message::new(reason, &[Remedy::Set(setting)]));
        let label = table.0.resolve(&options.label)?;
        let mut excluded =
            options.ignore.iter().map(|name| Ok(table.0.resolve(name)?)).collect::<Result<Vec<_>>>()?;
        excluded.push(label);
        let labels = table.labels(label)?;
        if labels.values.len() < 2 {
            let reason = format!("column {} has fewer than two values; choose another label", quote(label));
            return Err(fix(reason, Setting::Label));
        }
        let (positive, is_positive) = positive_class(&labels, label, options.positive.as_deref())
            .map_err(|reason| fix(reason, Setting::Positive))?;

        let (mut features, mut skipped) = table.numeric();
        features.retain(|column| !excluded.contains(&column.name));
        skipped.retain(|column| !excluded.contains(&column.name.as_str()));
        let mut rows: Vec<usize> = (0..table.rows()).filter(|&row| labels.rows[row].is_some()).collect();
        // Constant columns go first, so that their gaps cost no rows.
        drop_constant(&mut features, &rows, &mut skipped, "it is constant");
        let gaps = gaps(&features, &rows, Gap { name: label.to_owned(), rows: table.rows() - rows.len() });
        rows.retain(|&row| features.iter().all(|column| !column.values[row].is_nan()));
        let targets: Vec<bool> =
            rows.iter().map(|&row| labels.rows[row].is_some_and(|at| is_positive[at])).collect();
        if targets.iter().all(|&target| target == targets[0]) {
            let costliest = gaps.iter().filter(|gap| gap.name != label).take(3);
            let costliest = costliest.map(|gap| format!("{} (missing in {})", quote(&gap.name), gap.rows));
            let reason = format!(
                "the {} rows without a missing cell do not hold both classes; leave out columns with many gaps, \
                 such as {}",
                rows.len(),
                costliest.collect::<Vec<_>>().join(", ")
            );
            return Err(fix(reason, Setting::Ignore));
        }
        drop_constant(
            &mut features,
            &rows,
            &mut skipped,
            "it is constant in the rows without a missing cell",
        );
        if features.is_empty() {
            let example =
                skipped.first().map(|column| format!(" (column {}: {})", quote(&column.name), column.reason));
            return Err(unfit(format!(
                "no numeric column that varies is left{}",
                example.unwrap_or_default()
            )));
        }

        let (mean, scale) =
            features.iter().map(|column| moments(column, &rows)).collect::<Result<_, _>>().map_err(unfit)?;
        Ok(Self { table, features, rows, targets, mean, scale, positive, gaps, skipped })
    }

    pub fn standardised(&self, example: usize, feature: usize) -> f64 {
        (self.features[feature].values[self.rows[example]] - self.mean[feature]) / self.scale[feature]
    }

    pub fn unfit(&self, reason: String) -> Error {
        Error::in_training(self.table.name(), reason)
    }

    /// The model with these weights of the standardised features.
    pub fn trained(&self, weights: Vec<f64>, intercept: f64) -> Result<Trained> {
        let names = self.features.iter().map(|column| column.name.to_owned()).collect();
        let model = Model::new(names, weights, intercept)
            .and_then(|model| model.standardised(self.mean.clone(), self.scale.clone()))
            .map_err(|error| self.unfit(error.to_string()))?;
        let (scores, rows) = (model.probabilities(self.table)?, &self.rows);
        let right = rows
            .iter()
            .zip(&self.targets)
            .filter(|&(&row, &target)| (scores[row] > Some(0.5)) == target)
            .count();
        Ok(Trained {
            model,
            positive: self.positive.clone(),
            rows_used: rows.len(),
            rows_dropped: self.table.rows() - rows.len(),
            gaps: self.gaps.clone(),
            skipped: self.skipped.clone(),
            accuracy: right as f64 / rows.len() as f64,
            run: None,
        })
    }
}

impl TrainOptions {
    /// The value that [`train`] predicts unless it is told: such as `1` of 0 and 1, or `case` of case and control.
    pub fn usual_positive(labels: &Labels) -> Option<String> {
        positive_class(labels, "", None).ok().map(|(value, _)| value)
    }
}

/// The positive value, and which of the label's values count as it: `Yes` and `yes` are one class.
pub(crate) fn positive_class(
    labels: &Labels,
    label: &str,
    positive: Option<&str>,
) -> Result<(String, Vec<bool>), String> {
    let folded: Vec<String> = labels.values.iter().map(|value| value.to_lowercase()).collect();
    let place = |value: &str| folded.iter().position(|known| known == value);
    let (label, remedy) = (quote(label), format!("name one as positive: {}", list(&labels.values)));
    let at = match positive {
        Some(value) => (labels.position(value).or_else(|| place(&value.trim().to_lowercase())))
            .ok_or_else(|| format!("column {label} has no value {}; {remedy}", quote(value)))?,
        None => (USUAL_CLASSES
            .iter()
            .filter(|(no, yes)| folded.iter().all(|value| value == no || value == yes)))
        .find_map(|(_, yes)| place(yes))
        .ok_or_else(|| format!("it is not clear which value of column {label} to predict; {remedy}"))?,
    };
    let mut is_positive: Vec<bool> = folded.iter().map(|value| *value == folded[at]).collect();
    if is_positive.iter().all(|&positive| positive) {
        // Case is all that tells the classes apart, as with the alleles A and a.
        is_positive = (0..folded.len()).map(|other| other == at).collect();
    }
    Ok((labels.values[at].clone(), is_positive))
}

fn gaps(features: &[Column], labelled: &[usize], of_label: Gap) -> Vec<Gap> {
    let of_feature = |column: &Column| Gap {
        name: column.name.to_owned(),
        rows: labelled.iter().filter(|&&row| column.values[row].is_nan()).count(),
    };
    let mut gaps: Vec<_> =
        features.iter().map(of_feature).chain([of_label]).filter(|gap| gap.rows > 0).collect();
    gaps.sort_by_key(|gap| Reverse(gap.rows));
    gaps
}

fn drop_constant(features: &mut Vec<Column>, rows: &[usize], skipped: &mut Vec<Skipped>, reason: &str) {
    features.retain(|column| {
        let mut values = rows.iter().map(|&row| column.values[row]).filter(|value| !value.is_nan());
        let varies = values.next().is_some_and(|first| values.any(|value| value != first));
        if !varies {
            skipped.push(Skipped::new(column.name, reason));
        }
        varies
    });
}

/// The mean and population standard deviation, with no square that could overflow or vanish.
fn moments(column: &Column, rows: &[usize]) -> Result<(f64, f64), String> {
    let (count, origin) = (rows.len() as f64, column.values[rows[0]]);
    let values = || rows.iter().map(|&row| column.values[row]);
    let mean = origin + values().map(|x| (x - origin) / count).sum::<f64>();
    let reach = values().map(|x| (x - mean).abs()).fold(0.0, f64::max);
    let deviation = reach * (values().map(|x| ((x - mean) / reach).powi(2)).sum::<f64>() / count).sqrt();
    if !deviation.is_normal() {
        return Err(format!(
            "column {} is too large or too small to standardise; rescale it",
            quote(column.name)
        ));
    }
    Ok((mean, deviation))
}
