//! Conditions and model formulas, applied to a table.

use std::collections::BTreeMap;

use messages::{Message, Remedy, Setting, counted, list, quote};

use crate::column::Kind;
use crate::error::{Error, Fault, Result};
use crate::{Condition, Labels, ModelFormula, Table, Variable};

/// The most values in a design matrix that is kept whole, which is 2 GB.
const MOST_CELLS: usize = 250_000_000;

/// The levels of each categorical variable, with the reference first.
pub type Levels = BTreeMap<String, Vec<String>>;

/// A table's column, with whatever its [`Variable`] cannot borrow from the table.
enum View<'a> {
    Borrowed(Variable<'a>),
    Categories(Vec<String>, Vec<u32>),
}

impl View<'_> {
    fn variable(&self) -> Variable<'_> {
        match self {
            Self::Borrowed(variable) => *variable,
            Self::Categories(levels, codes) => Variable::Categories { levels, codes },
        }
    }
}

impl Table {
    /// For each row whether `condition` holds, or `None` where missing cells leave that unknown.
    ///
    /// # Errors
    /// If the condition does not suit the columns.
    pub fn truth(&self, condition: &Condition) -> Result<Vec<Option<bool>>> {
        let view = |name| {
            let view = self.view(name).map_err(|mut error| {
                if let Error::UnknownColumn { hint, .. } = &mut error {
                    hint.insert_str(0, "text in a condition needs quotes; ");
                }
                error
            });
            Ok((name, view?))
        };
        let views = condition.names().into_iter().map(view).collect::<Result<BTreeMap<_, _>>>()?;
        crate::truths(condition, |name| views.get(name).map(View::variable))
            .map_err(|cause| self.refusal(None, cause))
    }

    /// Keeps the rows for which `condition` holds, and warns of those for which that is unknown.
    ///
    /// # Errors
    /// If the condition does not suit the columns, or no row meets it.
    pub fn filter(mut self, condition: &Condition) -> Result<Self> {
        let truth = self.truth(condition)?;
        if !truth.contains(&Some(true)) {
            return Err(self.refusal(None, format!("no row meets {condition}; widen the condition")));
        }
        if let unknown @ 1.. = truth.iter().filter(|holds| holds.is_none()).count() {
            let rows = counted(unknown, "row");
            self.warnings
                .push(format!("left out {rows} for which missing cells leave {condition} unknown").into());
        }
        self.keep_rows(&Vec::from_iter(truth.iter().map(|&holds| holds == Some(true))))
    }

    /// A column as a model's categories. These are its [labels](Self::labels), but 0 and 1 for booleans, whose
    /// spelling differs from file to file.
    ///
    /// # Errors
    /// As [`Table::labels`].
    pub fn categories(&self, name: &str) -> Result<Labels> {
        if self.kind(name)? != Kind::Boolean {
            return self.labels(name);
        }
        let rows = self.column(name)?.values.iter().map(|x| (!x.is_nan()).then_some(*x as usize)).collect();
        Ok(Labels { column: name.to_owned(), values: vec!["0".into(), "1".into()], rows, codes: Vec::new() })
    }

    /// The named columns of a formula's design matrix, with NaN outside `rows` and in a row that is not complete.
    /// The variables in `levels` are categories, and all others numbers.
    ///
    /// # Errors
    /// If the formula does not suit the columns, or one of `rows` has another level or no logarithm.
    pub fn expand(
        &self,
        formula: &ModelFormula,
        levels: &Levels,
        rows: &[usize],
    ) -> Result<Vec<(String, Vec<f64>)>> {
        let view = |name| match levels.get(name) {
            Some(levels) => Ok((name, View::Categories(levels.clone(), self.codes(name, levels, rows)?))),
            None => Ok((name, View::Borrowed(Variable::Numbers(self.column(name)?.values)))),
        };
        let views = formula.names().into_iter().map(view).collect::<Result<BTreeMap<_, _>>>()?;
        let design = crate::Design::new(formula, |name| views.get(name).map(View::variable));
        let design = design.map_err(|cause| self.refusal(None, cause))?;
        let width = design.names().len();
        if width.saturating_mul(self.rows()) > MOST_CELLS {
            let cause =
                format!("the model's {width} columns take over {MOST_CELLS} cells; use fewer levels or rows");
            return Err(self.refusal(None, cause));
        }
        let mut columns = vec![vec![f64::NAN; self.rows()]; width];
        let mut values = vec![0.0; width];
        for &row in rows {
            let at_row = |cause: Message| {
                self.refusal(Some(row), Message::new(cause.text, &[Remedy::Set(Setting::Where)]))
            };
            if design.row(row, &mut values).map_err(at_row)?.is_some() {
                columns.iter_mut().zip(&values).for_each(|(column, &value)| column[row] = value);
            }
        }
        Ok(design.names().iter().cloned().zip(columns).collect())
    }

    fn view(&self, name: &str) -> Result<View<'_>> {
        let (Ok(column), false) = (self.column(name), self.has_twin_codes(name)?) else {
            let Labels { values, rows, .. } = self.labels(name)?;
            let codes = rows.iter().map(|at| at.map_or(Variable::MISSING, |at| at as u32)).collect();
            return Ok(View::Categories(values, codes));
        };
        Ok(View::Borrowed(match self.value_labels(name)? {
            _ if self.kind(name)? == Kind::Date => Variable::Dates(column.values),
            [] => Variable::Numbers(column.values),
            labels => Variable::Labelled { numbers: column.values, labels },
        }))
    }

    /// The place among `levels` of a column's value in each of `rows`.
    fn codes(&self, name: &str, levels: &[String], rows: &[usize]) -> Result<Vec<u32>> {
        let found = self.categories(name)?;
        let known: BTreeMap<_, u32> = levels.iter().zip(0..).collect();
        let places = Vec::from_iter(found.values.iter().map(|value| known.get(value)));
        let mut codes = vec![Variable::MISSING; self.rows()];
        for (row, at) in rows.iter().filter_map(|&row| Some((row, (*found.rows.get(row)?)?))) {
            codes[row] = *places[at].ok_or_else(|| {
                let cause = format!(
                    "column {} has {}, and the model knows only {}; correct the cell, or leave out such rows",
                    quote(name),
                    quote(&found.values[at]),
                    list(levels)
                );
                self.refusal(
                    Some(row),
                    Message::new(cause, &[Remedy::CorrectCell, Remedy::Set(Setting::Where)]),
                )
            })?;
        }
        Ok(codes)
    }

    fn refusal(&self, row: Option<usize>, cause: impl Into<Message>) -> Error {
        Fault::Invalid(row.map(|row| self.line(row)), cause.into()).in_table(self.name())
    }
}
