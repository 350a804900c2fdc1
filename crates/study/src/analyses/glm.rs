//! Linear, logistic and Poisson regression.

use std::fmt;
use std::str::FromStr;

use analytics::internal::dot;
use messages::quote;
use serde::{Deserialize, Serialize};
use tables::{ModelFormula, Outcome, Response};

use super::model::{Model, Standard, Term, largest};
use super::newton::{self, Totals};
use super::{Analysis, Answer, canonical};
use crate::error::invalid;
use crate::source::Source;
use crate::{Error, Plan, Result, Rows};

/// The distribution of the outcome, with its canonical link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    /// Linear regression.
    #[default]
    Gaussian,
    /// Logistic regression.
    Binomial,
    /// Poisson regression.
    Poisson,
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown =
            |_| invalid(format!("there is no family {}; use gaussian, binomial or poisson", quote(name)));
        serde_json::from_value(name.into()).map_err(unknown)
    }
}

impl Family {
    /// A row's loss, its residual and its weight, at the linear predictor `eta`.
    #[inline]
    fn row(self, y: f64, eta: f64) -> [f64; 3] {
        match self {
            Self::Gaussian => [(y - eta).powi(2) / 2.0, y - eta, 1.0],
            Self::Binomial => {
                // In terms of the less likely outcome, so that nothing cancels far out.
                let odds = (-eta.abs()).exp();
                let unlikely = odds / (1.0 + odds);
                let surprise = y - f64::from(eta >= 0.0);
                [
                    odds.ln_1p() - surprise * eta,
                    surprise + unlikely.copysign(eta + 0.0),
                    unlikely * (1.0 - unlikely),
                ]
            }
            Self::Poisson => {
                let mean = eta.exp();
                // Half the deviance, which stays small where the likelihood's own terms would cancel.
                [mean - y + if y > 0.0 { y * (y.ln() - eta) } else { 0.0 }, y - mean, mean]
            }
        }
    }
}

/// Asks for a regression on the rows that have all its variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Glm {
    /// As in R: `y ~ a + b + a:b + offset(log(t))`.
    pub formula: String,
    /// The kind of regression.
    pub family: Family,
    /// The subgroup.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

/// A fitted regression.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Regression {
    /// The formula, as it was understood.
    pub formula: String,
    /// The kind of regression.
    pub family: Family,
    /// The complete rows.
    pub rows: u64,
    /// Of those, the ones whose outcome is 1 in a logistic model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<u64>,
    /// The residual deviance. In a linear model that is the sum of squared residuals.
    pub deviance: f64,
    /// The intercept, and then the formula's.
    pub terms: Vec<Term>,
    /// What a reader should know.
    pub notes: Vec<String>,
}

impl Glm {
    /// Whether the outcome is one of two. It refuses one that does not suit the family.
    fn is_binary(&self, formula: &ModelFormula, plan: &Plan) -> Result<bool> {
        let (is_binary, is_count) = match formula.outcome() {
            None => return Err(invalid("the formula has no outcome; write it as y ~ a + b")),
            Some(Outcome::Condition(_)) => (true, true),
            Some(Outcome::Log(_)) => (false, false),
            Some(Outcome::Variable(name)) => match plan.variable(name)?.scale() {
                Some(scale) => ([scale.low, scale.high, scale.step] == [0.0, 1.0, 1.0], scale.low >= 0.0),
                None => (true, true),
            },
        };
        match self.family {
            Family::Binomial if !is_binary => Err(invalid(
                "a logistic model's outcome has two levels; name such a variable, or a condition in brackets, as in (y > 0) ~ a",
            )),
            Family::Poisson if !is_count => Err(invalid(
                "a Poisson model's outcome is a count; name a variable whose range starts at 0 or above",
            )),
            _ => Ok(is_binary),
        }
    }

    /// The intercept of the model without terms, near enough to start from.
    fn start(&self, mean: f64, offset: f64) -> Result<f64> {
        let start = match self.family {
            Family::Gaussian => 0.0,
            Family::Binomial => libm::log(mean / (1.0 - mean)) - offset,
            Family::Poisson => libm::log(mean) - offset,
        };
        if start.is_finite() { Ok(start) } else { Err(constant()) }
    }
}

fn constant() -> Error {
    Error::Unanswerable("the outcome is the same in all the rows used, or the terms give it exactly; there is nothing to estimate".into())
}

impl fmt::Display for Glm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = ["linear", "logistic", "Poisson"][self.family as usize];
        write!(f, "a {kind} regression of {}", canonical::<ModelFormula>(&self.formula))
    }
}

impl Analysis for Glm {
    fn name(&self) -> &'static str {
        "glm"
    }

    fn condition(&self) -> Option<&str> {
        self.condition.as_deref()
    }

    fn check(&self, rows: &Rows) -> Result<()> {
        let formula = self.formula.parse()?;
        Model::new(rows, &formula, &[])?;
        largest(rows.plan(), &formula)?;
        self.is_binary(&formula, rows.plan()).map(drop)
    }

    fn run(&self, rows: &Rows, selected: &[bool], source: &mut dyn Source) -> Result<Option<Answer>> {
        let formula = self.formula.parse()?;
        let model = Model::new(rows, &formula, selected)?;
        let width = model.names().len();
        let is_event = self.is_binary(&formula, rows.plan())?.then(|| model.events());
        model.guard(is_event.as_deref(), source)?;
        let standard = model.standardise(width + 1, source)?;
        let Standard { rows: count, means, deviations } = &standard;
        let count = *count as f64;

        // A linear model's outcome is standardised too.
        let is_linear = self.family == Family::Gaussian;
        let (centre, spread) = if is_linear {
            (means[width] - means[width + 1], deviations[width] + deviations[width + 1])
        } else {
            (0.0, 1.0)
        };
        if !spread.is_normal() {
            return Err(constant());
        }
        let mut start = vec![0.0; width + 1];
        start[0] = self.start(means[width], means[width + 1])?;
        let scale = standard.scaler();
        let fit = newton::fit(model.names(), start, 0.0, source, |coefficients| {
            let mut totals = Totals::new(width + 1);
            let mut x = vec![1.0; width + 1];
            for &row in &model.used {
                let Response { outcome, offset } = model.row(row, &mut x[1..])?;
                scale(&mut x[1..]);
                let eta = dot(coefficients, &x);
                let [loss, residual, weight] = match is_linear {
                    true => self.family.row((outcome - offset - centre) / spread, eta),
                    false => self.family.row(outcome, eta + offset),
                };
                totals.loss += loss;
                totals.add_score(residual, &x);
                totals.information.add(weight, &x);
            }
            Ok(totals)
        })?;

        let df = count - (width + 1) as f64;
        if is_linear && fit.loss < 1e-14 * count {
            return Err(constant());
        }
        let error_scale = if is_linear { spread * (2.0 * fit.loss / df).sqrt() } else { 1.0 };
        // Each term in its own units is a combination of the standardised ones.
        let term = |at: usize| {
            let mut combination = vec![0.0; width + 1];
            match at.checked_sub(1) {
                Some(column) => combination[at] = deviations[column].recip(),
                None => {
                    combination = [1.0]
                        .into_iter()
                        .chain((0..width).map(|column| -means[column] / deviations[column]))
                        .collect()
                }
            }
            let estimate = spread * dot(&combination, &fit.coefficients) + if at == 0 { centre } else { 0.0 };
            let name = at.checked_sub(1).map_or("(Intercept)", |column| &model.names()[column]);
            Term::new(
                name,
                estimate,
                error_scale * fit.information.quadratic(&combination).sqrt(),
                is_linear.then_some(df),
            )
        };
        Ok(Some(Answer::Regression(Regression {
            formula: formula.to_string(),
            family: self.family,
            rows: standard.rows,
            events: (self.family == Family::Binomial).then(|| (means[width] * count).round() as u64),
            deviance: 2.0 * fit.loss * spread * spread,
            terms: (0..=width).map(term).collect(),
            notes: model.notes(),
        })))
    }
}
