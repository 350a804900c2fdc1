//! A table's columns, by name.

use std::borrow::Cow;
use std::collections::HashMap;

use messages::{Message, Remedy, quote};
use serde::Serialize;

use crate::column::{Kind, Stored, retain};
use crate::error::{self, Error, Fault, Result};
use crate::growing::{Growing, Value};
use crate::labels::Labels;
use crate::{kinds, missing};

/// Named columns of equal length.
#[derive(Clone)]
pub struct Table {
    name: String,
    columns: Vec<(String, Stored)>,
    positions: HashMap<String, usize>,
    lines: Vec<usize>,
    pub(crate) warnings: Vec<Message>,
}

/// A numeric column.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Column<'a> {
    /// The name, unique in its table.
    pub name: &'a str,
    /// One value a row: NaN where the cell is missing, and finite elsewhere.
    pub values: &'a [f64],
}

impl<'a> Column<'a> {
    /// A column of values that are in no table.
    pub fn new(name: &'a str, values: &'a [f64]) -> Self {
        Self { name, values }
    }

    /// Whether any cell is missing.
    pub fn has_gaps(self) -> bool {
        self.values.iter().any(|value| value.is_nan())
    }
}

/// A column that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The column's name.
    pub name: String,
    /// Why it was left out.
    pub reason: String,
    /// The changes that the reason suggests.
    #[serde(skip)]
    pub remedies: Vec<Remedy>,
}

impl Skipped {
    /// The column `name`, left out for `reason`.
    pub fn new(name: impl Into<String>, reason: impl Into<Message>) -> Self {
        let Message { text, remedies, .. } = reason.into();
        Self { name: name.into(), reason: text, remedies }
    }
}

impl Table {
    pub(crate) fn new(columns: Vec<(String, Stored)>, lines: Vec<usize>, warnings: Vec<Message>) -> Self {
        let positions = columns.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect();
        Self { name: String::new(), columns, positions, lines, warnings }
    }

    pub(crate) fn named(name: &str, table: Result<Self, Fault>) -> Result<Self> {
        table.map(|table| Self { name: name.to_owned(), ..table }).map_err(|fault| fault.in_table(name))
    }

    /// Adds a column of text, in which `None` is a missing cell.
    pub fn with_text(self, name: &str, cells: &[Option<&str>]) -> Result<Self> {
        self.with(name, cells, Growing::put_text)
    }

    /// As [`Table::with_text`], but a number is a number, and keeps its leading zeros.
    pub fn with_codes(self, name: &str, cells: &[Option<&str>]) -> Result<Self> {
        self.with(name, cells, |column, row, text| column.put_value(row, Value::Text(text.as_bytes())))
    }

    fn with(
        mut self,
        name: &str,
        cells: &[Option<&str>],
        put: fn(&mut Growing, usize, &str),
    ) -> Result<Self> {
        if cells.len() != self.rows() || self.positions.insert(name.to_owned(), self.columns.len()).is_some()
        {
            let cause = format!("column {} needs a name of its own, and {} cells", quote(name), self.rows());
            return Err(Fault::file(cause).in_table(&self.name));
        }
        let mut column = Growing::default();
        for (row, text) in cells.iter().enumerate().filter_map(|(row, &cell)| Some((row, cell?))) {
            put(&mut column, row, text);
        }
        let mut column = column.into_stored();
        kinds::settle(&mut column, &self.lines, None, &mut Vec::new());
        self.warnings.extend(missing::warnings(name, &column));
        self.columns.push((name.to_owned(), column));
        Ok(self)
    }

    /// The path or name that the table was read under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of data rows, which is at least one.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// What the reader left out or had to infer. Show these to the user.
    pub fn warnings(&self) -> &[Message] {
        &self.warnings
    }

    /// The names of all columns, in file order.
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The file's line or the sheet's row, from 1, on which data row `row`, from 0, starts.
    /// It is 0 for a row that the table does not have.
    pub fn line(&self, row: usize) -> usize {
        self.lines.get(row).copied().unwrap_or(0)
    }

    /// Keeps the rows whose place in `keep` is true. They keep their lines, and columns their kinds.
    ///
    /// # Errors
    /// If that is none of them.
    pub fn keep_rows(mut self, keep: &[bool]) -> Result<Self> {
        retain(&mut self.lines, keep);
        if self.lines.is_empty() {
            return Err(Fault::file("no row is left").in_table(&self.name));
        }
        self.columns.iter_mut().for_each(|(_, column)| column.keep_rows(keep));
        Ok(self)
    }

    /// What the column of that name holds.
    ///
    /// # Errors
    /// If there is none.
    pub fn kind(&self, name: &str) -> Result<Kind> {
        Ok(self.find(name)?.1.kind)
    }

    /// Whether a column has codes such as 042 and 0042, which only its [labels](Self::labels) tell apart.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn has_twin_codes(&self, name: &str) -> Result<bool> {
        Ok(self.find(name)?.1.has_twin_codes())
    }

    /// As [`Table::labels`], for a caller that reads numbers from them.
    ///
    /// # Errors
    /// Also if a point or a comma in some number may group thousands.
    pub fn numbers_as_labels(&self, name: &str) -> Result<Labels> {
        match &self.find(name)?.1.doubt {
            Some((line, doubt)) => Err(Fault::at(*line, doubt.clone()).in_table(&self.name)),
            None => self.labels(name),
        }
    }

    /// The names that the file gives to a column's numbers. They stand for those in [`Table::labels`].
    ///
    /// # Errors
    /// If there is no such column.
    pub fn value_labels(&self, name: &str) -> Result<&[(f64, String)]> {
        Ok(&self.find(name)?.1.value_labels)
    }

    /// The numbers, booleans or dates of that name. All of its cells may be missing.
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let (name, stored) = self.find(name)?;
        match stored.why_text.clone() {
            None => Ok(Column { name, values: &stored.numbers }),
            Some(reason) => Err(Error::NotNumeric { table: self.name.clone(), column: name.clone(), reason }),
        }
    }

    /// The numeric columns and the others, each in file order. Booleans are numeric. Dates are skipped,
    /// and so is a column without any value.
    pub fn numeric(&self) -> (Vec<Column<'_>>, Vec<Skipped>) {
        let (mut numeric, mut skipped) = (Vec::new(), Vec::new());
        for (name, stored) in &self.columns {
            let empty = || stored.is_empty().then(|| "it has no values".into());
            let dates = || {
                (stored.kind == Kind::Date)
                    .then(|| "it holds dates, which count as days only where the column is named".into())
            };
            match stored.why_text.clone().or_else(empty).or_else(dates) {
                None => numeric.push(Column { name, values: &stored.numbers }),
                Some(reason) => skipped.push(Skipped::new(name, reason)),
            }
        }
        (numeric, skipped)
    }

    /// Any column, as categories.
    pub fn labels(&self, name: &str) -> Result<Labels> {
        let (name, stored) = self.find(name)?;
        Labels::of(name, stored, self.rows()).map_err(|row| {
            let cause = format!(
                "column {} has a number too long to tell from its neighbours; put a letter before such codes",
                quote(name)
            );
            Fault::at(self.line(row), cause).in_table(&self.name)
        })
    }

    /// Frees a column's memory, for a caller that has copied it. Its cells are missing from then on.
    pub fn free(&mut self, name: &str) {
        let place = self.resolve(name).ok().and_then(|name| self.positions.get(name)).copied();
        if let Some(place) = place {
            self.columns[place].1 = Stored { why_text: Some("it was freed".into()), ..Stored::default() };
        }
    }

    /// The table's own spelling of a column's name.
    pub fn resolve(&self, name: &str) -> Result<&str> {
        Ok(&self.find(name)?.0)
    }

    fn find(&self, name: &str) -> Result<&(String, Stored)> {
        let position = self.positions.get(name).or_else(|| self.positions.get(&tidy(name)));
        position.map(|&at| &self.columns[at]).ok_or_else(|| Error::UnknownColumn {
            table: self.name.clone(),
            column: name.to_owned(),
            hint: error::suggest(name, &self.names()),
        })
    }
}

/// A name on one line, without spaces around it or control characters in it.
pub(crate) fn tidy(name: &str) -> String {
    let parts = name.split(char::is_control).map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

/// Shows the shape only, so that no patient's values reach a log.
impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut table = f.debug_struct("Table");
        table.field("name", &self.name).field("rows", &self.rows()).field("columns", &self.names());
        table.finish_non_exhaustive()
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
///
/// A plain number such as `-1.5` is left alone. The result still needs CSV quoting.
pub fn spreadsheet_safe(text: &str) -> Cow<'_, str> {
    let formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}").into() } else { text.into() }
}
