//! A formula's design matrix, one row at a time.

use std::collections::HashSet;

use messages::{Message, counted, list, quote};

use super::{Factor, Form, ModelFormula, Outcome};
use crate::variable::{Scope, Variable};

/// The most columns. An interaction multiplies its variables' numbers of levels.
const MOST_COLUMNS: usize = 1_000;

/// A formula, bound to its variables. It holds no matrix, and at most a byte a row.
pub struct Design<'a> {
    names: Vec<String>,
    /// Each column is a product.
    columns: Vec<Vec<Part<'a>>>,
    outcome: Option<Part<'a>>,
    /// An outcome that is a condition.
    truth: Option<Vec<Option<bool>>>,
    offsets: Vec<Part<'a>>,
    /// What a row must have.
    variables: Vec<Variable<'a>>,
    /// The variables whose logarithm is taken.
    logged: Vec<(String, &'a [f64])>,
    rows: usize,
}

/// What a complete row has beside its columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Response {
    /// The outcome, or 0 if the formula has none.
    pub outcome: f64,
    /// The sum of the offsets.
    pub offset: f64,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Value(&'a [f64]),
    Log(&'a [f64]),
    /// 1 where the code is this one.
    Level(&'a [u32], u32),
}

impl Part<'_> {
    fn at(self, row: usize) -> f64 {
        match self {
            Self::Value(values) => values[row],
            Self::Log(values) => values[row].ln(),
            Self::Level(codes, code) => f64::from(codes[row] == code),
        }
    }
}

impl<'a> Design<'a> {
    /// Binds a formula to its variables. Categories get a column for each level but the first, as in R.
    ///
    /// # Errors
    /// If a variable is not found or does not suit its place, or there are over 1,000 columns.
    /// No error depends on the rows, so variables without any check a formula and name its columns.
    pub fn new(formula: &ModelFormula, find: impl Fn(&str) -> Option<Variable<'a>>) -> Result<Self, Message> {
        let mut scope = Scope::new(&find);
        let mut design = Design {
            names: Vec::new(),
            columns: Vec::new(),
            outcome: None,
            truth: None,
            offsets: Vec::new(),
            variables: Vec::new(),
            logged: Vec::new(),
            rows: 0,
        };
        let mut needed = formula.predictors();
        match &formula.outcome {
            None => {}
            Some(Outcome::Condition(condition)) => design.truth = Some(condition.evaluate_in(&mut scope)?),
            Some(outcome @ (Outcome::Variable(name) | Outcome::Log(name))) => {
                let form = if matches!(outcome, Outcome::Log(_)) { Form::Log } else { Form::Plain };
                let factor = Factor { name: name.clone(), form };
                design.outcome = Some(factor.as_outcome(scope.get(name)?)?);
                needed.terms.push(vec![factor]);
            }
        }
        for at in 0..formula.terms.len() {
            for (names, parts) in formula.columns_of(at, MOST_COLUMNS - design.columns.len(), &mut scope)? {
                design.names.push(names.join(":"));
                design.columns.push(parts);
            }
        }
        for offset in &formula.offsets {
            design.offsets.push(offset.as_number(scope.get(&offset.name)?)?);
        }
        for name in needed.names() {
            let variable = scope.get(name)?;
            design.variables.push(variable);
            let is_logged = needed.factors().any(|factor| factor.name == name && factor.form == Form::Log);
            design
                .logged
                .extend(variable.numbers().filter(|_| is_logged).map(|values| (name.to_owned(), values)));
        }
        let mut seen = HashSet::new();
        if let Some(name) = design.names.iter().find(|name| !seen.insert(*name)) {
            return Err(format!("two terms are called {}; rename a variable or a level", quote(name)).into());
        }
        Ok(Design { rows: scope.rows(), ..design })
    }
}

impl ModelFormula {
    /// The columns of term number `at`, each with its factors' names, if there is `room` for them.
    fn columns_of<'a>(
        &self,
        at: usize,
        room: usize,
        scope: &mut Scope<'_, 'a>,
    ) -> Result<Vec<Product<'a>>, Message> {
        let term = &self.terms[at];
        let mut columns = vec![Product::default()];
        for factor in term {
            let choices = match scope.get(&factor.name)? {
                Variable::Categories { levels, codes } if factor.form != Form::Log => {
                    // R's rule: the first level is left out only if an earlier term, or the intercept, stands for it.
                    let covers =
                        |earlier: &Vec<Factor>| term.iter().all(|f| f == factor || earlier.contains(f));
                    let first = usize::from(term.len() == 1 || self.terms[..at].iter().any(covers));
                    let choice =
                        |(code, level)| (format!("{}={level}", factor.name), Part::Level(codes, code));
                    (0..).zip(levels).skip(first).take(room + 1).map(choice).collect()
                }
                variable if factor.form == Form::Log => {
                    vec![(format!("log({})", factor.name), factor.as_number(variable)?)]
                }
                variable => vec![(factor.name.clone(), factor.as_number(variable)?)],
            };
            if columns.len() * choices.len() > room {
                let name = quote(&factor.name);
                let cause = format!(
                    "{name} takes the model past {MOST_COLUMNS} columns; merge levels, or leave it out"
                );
                return Err(cause.into());
            }
            let times = |(name, part): &(String, Part<'a>), (names, parts): &Product<'a>| {
                ([&names[..], std::slice::from_ref(name)].concat(), [&parts[..], &[*part]].concat())
            };
            columns = choices.iter().flat_map(|new| columns.iter().map(move |old| times(new, old))).collect();
        }
        Ok(columns)
    }
}

type Product<'a> = (Vec<String>, Vec<Part<'a>>);

impl Factor {
    fn as_number<'a>(&self, variable: Variable<'a>) -> Result<Part<'a>, Message> {
        let name = quote(&self.name);
        match (variable.numbers(), self.form) {
            (None, _) => {
                Err(format!("{name} holds categories; a logarithm or an offset needs numbers").into())
            }
            (Some(_), Form::Categorical) => {
                Err(format!("{name} has no levels; give it some, or leave out factor()").into())
            }
            (Some(values), Form::Log) => Ok(Part::Log(values)),
            (Some(values), Form::Plain) => Ok(Part::Value(values)),
        }
    }

    fn as_outcome<'a>(&self, variable: Variable<'a>) -> Result<Part<'a>, Message> {
        match variable {
            Variable::Categories { levels: [_, _], codes } if self.form == Form::Plain => {
                Ok(Part::Level(codes, 1))
            }
            Variable::Categories { levels, .. } if self.form == Form::Plain => Err(format!(
                "the outcome {} has {}, not two ({}); write a condition in brackets that says which count",
                quote(&self.name),
                counted(levels.len(), "level"),
                list(levels)
            )
            .into()),
            variable => self.as_number(variable),
        }
    }
}

impl Design<'_> {
    /// The columns' names, such as `age`, `cp=2`, `log(chol)` and `age:sex=1`. The intercept is not among them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// How many rows the variables have, complete or not.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Writes a row's value for each of the [`names`](Self::names) into `values`.
    /// Gives `None`, and writes nothing, if the row lacks a value or there is no such row.
    ///
    /// # Errors
    /// If a complete row has no logarithm, or a product overflows. The message holds no value.
    pub fn row(&self, row: usize, values: &mut [f64]) -> Result<Option<Response>, Message> {
        self.is_complete(row).then(|| self.complete_row(row, values)).transpose()
    }

    /// Whether there is such a row, and it has every value.
    pub fn is_complete(&self, row: usize) -> bool {
        row < self.rows
            && self.variables.iter().all(|variable| variable.has(row))
            && self.outcome(row).is_some()
    }

    /// The variables whose logarithm is taken.
    pub fn logged(&self) -> impl Iterator<Item = &str> {
        self.logged.iter().map(|(name, _)| name.as_str())
    }

    /// Whether those are all positive in one of the rows.
    pub fn has_logarithms(&self, row: usize) -> bool {
        self.logged.iter().all(|(_, values)| values[row] > 0.0)
    }

    /// The outcome in one of the rows, unless it is a condition that is unknown there.
    pub fn outcome(&self, row: usize) -> Option<f64> {
        match &self.truth {
            Some(truth) => truth[row].map(f64::from),
            None => Some(self.outcome.map_or(0.0, |outcome| outcome.at(row))),
        }
    }

    /// As [`Design::row`], for a row that is known to be complete.
    ///
    /// # Errors
    /// As there.
    pub fn complete_row(&self, row: usize, values: &mut [f64]) -> Result<Response, Message> {
        let outcome = self.outcome(row).unwrap_or(f64::NAN);
        if let Some((name, _)) = self.logged.iter().find(|(_, values)| values[row] <= 0.0) {
            let name = quote(name);
            return Err(format!("{name} is zero or less, and has no logarithm; leave out such rows").into());
        }
        for ((value, parts), name) in values.iter_mut().zip(&self.columns).zip(&self.names) {
            *value = match parts[..] {
                // Most terms are a plain column, and a fit reads each at every step.
                [Part::Value(column)] => column[row],
                _ => parts.iter().map(|part| part.at(row)).product(),
            };
            if !value.is_finite() {
                return Err(format!("the term {} overflows; use larger units", quote(name)).into());
            }
        }
        Ok(Response { outcome, offset: self.offsets.iter().map(|offset| offset.at(row)).sum() })
    }

    /// A bound on each column's magnitude, and then on the outcome's and the offset's, for any values between those
    /// that the rows have.
    pub fn largest(&self) -> Vec<f64> {
        let largest = |part: &Part<'_>| match part {
            Part::Value(values) => values.iter().fold(0.0, |most, value| value.abs().max(most)),
            // No double has a larger logarithm.
            Part::Log(_) => 745.0,
            Part::Level(..) => 1.0,
        };
        let columns = self.columns.iter().map(|parts| parts.iter().map(largest).product());
        columns
            .chain([self.outcome.as_ref().map_or(1.0, largest), self.offsets.iter().map(largest).sum()])
            .collect()
    }
}
