//! Reads CSV, TSV and xlsx tables as people save them.

mod build;
mod cell;
mod column;
mod delimited;
mod encoding;
mod error;
mod labels;
mod layout;
mod options;
mod record;
mod workbook;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;

use column::Stored;
use error::Fault;
pub(crate) use error::{list, quote};
pub use labels::Labels;
pub use options::ReadOptions;

use crate::{Error, Result};

/// How much of a file is looked at to tell its format, encoding and delimiter.
const PREFIX_BYTES: u64 = 1 << 20;

/// Named columns of equal length, from a CSV, TSV or xlsx file as people save them.
///
/// ```
/// use analytics::{ReadOptions, Table};
///
/// let table = Table::parse("visits.csv", b"ward;weight\nA;71,5\nB;NA\n", &ReadOptions::default())?;
/// let weight = table.column("weight")?.values;
/// assert!(weight[0] == 71.5 && weight[1].is_nan());
/// assert_eq!(table.labels("ward")?.values, ["A", "B"]);
/// # Ok::<(), analytics::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    name: String,
    columns: Vec<(String, Stored)>,
    positions: HashMap<String, usize>,
    lines: Vec<usize>,
    warnings: Vec<String>,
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

    pub(crate) fn has_gaps(self) -> bool {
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
}

impl Table {
    /// Reads a file or a pipe. Text is streamed: only the values stay in memory.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let load = || {
            if path.is_dir() {
                return Err(Fault::file("this is a folder; name a CSV, TSV or xlsx file"));
            }
            Self::load(File::open(path)?, options)
        };
        Self::named(&path.display().to_string(), load())
    }

    /// Reads a file's bytes. Messages call it `name`.
    pub fn parse(name: &str, bytes: &[u8], options: &ReadOptions) -> Result<Self> {
        Self::named(name, Self::load(bytes, options))
    }

    /// Makes a table of numbers, in which NaN is a missing cell.
    ///
    /// Refuses infinities, unequal lengths, repeated names and a table without cells.
    pub fn from_columns(name: &str, columns: Vec<(String, Vec<f64>)>) -> Result<Self> {
        Self::named(name, build::from_columns(columns))
    }

    fn load(mut input: impl Read + Send, options: &ReadOptions) -> Result<Self, Fault> {
        options.check()?;
        let mut prefix = Vec::new();
        input.by_ref().take(PREFIX_BYTES).read_to_end(&mut prefix)?;
        let input = prefix.as_slice().chain(input);
        if prefix.starts_with(b"PK\x03\x04") {
            return workbook::read(input, options);
        }
        delimited::read(encoding::decode(&prefix, input, options.encoding.as_deref())?, options)
    }

    fn new(columns: Vec<(String, Stored)>, lines: Vec<usize>, warnings: Vec<String>) -> Self {
        let positions = columns.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect();
        Self { name: String::new(), columns, positions, lines, warnings }
    }

    fn named(name: &str, table: Result<Self, Fault>) -> Result<Self> {
        table.map(|table| Self { name: name.to_owned(), ..table }).map_err(|fault| fault.in_table(name))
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
    pub fn warnings(&self) -> &[String] {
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

    /// The numeric column of that name. All of its cells may be missing.
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let (name, stored) = self.find(name)?;
        match stored.why_not_numeric(&self.lines) {
            None => Ok(Column { name, values: &stored.numbers }),
            Some(reason) => Err(Error::NotNumeric { table: self.name.clone(), column: name.clone(), reason }),
        }
    }

    /// The numeric columns and the others, each in file order. A column without any value is skipped.
    pub fn numeric(&self) -> (Vec<Column<'_>>, Vec<Skipped>) {
        let (mut numeric, mut skipped) = (Vec::new(), Vec::new());
        for (name, stored) in &self.columns {
            let empty = || stored.is_empty().then(|| "it has no values".to_owned());
            match stored.why_not_numeric(&self.lines).or_else(empty) {
                None => numeric.push(Column { name, values: &stored.numbers }),
                Some(reason) => skipped.push(Skipped { name: name.clone(), reason }),
            }
        }
        (numeric, skipped)
    }

    /// Any column, as categories.
    pub fn labels(&self, name: &str) -> Result<Labels> {
        let (name, stored) = self.find(name)?;
        Labels::of(stored).map_err(|row| {
            let cause = format!(
                "column {} has a number too long to tell from its neighbours; put a letter before such codes",
                quote(name)
            );
            Fault::at(self.line(row), cause).in_table(&self.name)
        })
    }

    /// The table's own spelling of a column's name.
    pub(crate) fn resolve(&self, name: &str) -> Result<&str> {
        Ok(&self.find(name)?.0)
    }

    fn find(&self, name: &str) -> Result<&(String, Stored)> {
        let position = self.positions.get(name).or_else(|| self.positions.get(&build::tidy(name)));
        position.map(|&at| &self.columns[at]).ok_or_else(|| Error::UnknownColumn {
            table: self.name.clone(),
            column: name.to_owned(),
            hint: error::suggest(name, &self.names()),
        })
    }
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
