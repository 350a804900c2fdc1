//! What the user can say about a file.

use crate::cell::Mark;
use crate::error::Fault;

/// How to read a table. Whatever is `None` is worked out from the file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// What separates cells (`--delimiter`): a tab, a space or ASCII punctuation.
    pub delimiter: Option<char>,
    /// The decimal mark (`--decimal`): `.` or `,`.
    pub decimal: Option<char>,
    /// Whether the table starts with column names (`--header`, `--no-header`).
    pub header: Option<bool>,
    /// How many lines or sheet rows lie above the table, empty ones included (`--skip-rows`).
    pub skip_rows: Option<usize>,
    /// The text encoding (`--encoding`), by its web label, such as `windows-1250` or `shift_jis`.
    pub encoding: Option<String>,
    /// A workbook's sheet (`--sheet`), by name or by position from 1.
    pub sheet: Option<String>,
}

impl ReadOptions {
    pub(crate) fn check(&self) -> Result<(), Fault> {
        if let Some(delimiter) = self.delimiter.filter(|&c| !can_delimit(c)) {
            return Err(Fault::file(format!(
                "--delimiter cannot be {delimiter:?}; use a tab, a space or punctuation such as ';'"
            )));
        }
        match self.decimal {
            None | Some('.' | ',') => Ok(()),
            Some(other) => Err(Fault::file(format!("--decimal cannot be {other:?}; use '.' or ','"))),
        }
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        self.decimal.map(|mark| if mark == ',' { Mark::Comma } else { Mark::Point })
    }
}

pub(crate) fn can_delimit(c: char) -> bool {
    matches!(c, '\t' | ' ') || c.is_ascii_punctuation() && c != '"'
}
