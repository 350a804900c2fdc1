//! Errors, and the wording that messages share.

use std::io;

/// Why a table or one of its columns cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The file cannot be opened or read.
    #[error("cannot read {table}: {cause}")]
    Io {
        /// The table's name.
        table: String,
        /// What the system reported.
        cause: io::Error,
    },
    /// The contents are not a table, are ambiguous or are past a limit.
    #[error("{table}{}: {cause}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    Invalid {
        /// The table's name.
        table: String,
        /// The line or sheet row, from 1, if one is at fault.
        line: Option<usize>,
        /// The cause and the remedy.
        cause: String,
    },
    /// No column has the name.
    #[error("{table} has no column {}; {hint}", quote(column))]
    UnknownColumn {
        /// The table's name.
        table: String,
        /// The name that was asked for.
        column: String,
        /// The nearest name, or the names that there are.
        hint: String,
    },
    /// The column has a cell that is neither a number nor missing.
    #[error("{table}: column {} is not numeric: {reason}", quote(column))]
    NotNumeric {
        /// The table's name.
        table: String,
        /// The column's name.
        column: String,
        /// The cell and its row.
        reason: String,
    },
}

/// An error that has yet to be given its table's name.
#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    Invalid(Option<usize>, String),
}

impl Fault {
    pub fn file(cause: impl Into<String>) -> Self {
        Self::Invalid(None, cause.into())
    }

    pub fn at(line: usize, cause: impl Into<String>) -> Self {
        Self::Invalid(Some(line), cause.into())
    }

    pub fn in_table(self, name: &str) -> TableError {
        let table = name.to_owned();
        match self {
            Self::Io(cause) => TableError::Io { table, cause },
            Self::Invalid(line, cause) => TableError::Invalid { table, line, cause },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Text from a file, made short and safe for a terminal.
pub(crate) fn quote(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few items, quoted.
pub(crate) fn list(items: &[impl AsRef<str>]) -> String {
    const MOST: usize = 10;
    let shown = items.iter().take(MOST).map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(", ");
    if items.len() > MOST { format!("{shown} and {} more", items.len() - MOST) } else { shown }
}

/// Offers the name nearest to `wanted`, or lists the names if none is near.
pub(super) fn suggest(wanted: &str, names: &[&str]) -> String {
    let fold = |name: &str| name.chars().take(100).collect::<String>().to_lowercase();
    let wanted = fold(wanted);
    let scored =
        names.iter().rev().map(|name| (strsim::normalized_damerau_levenshtein(&wanted, &fold(name)), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness >= 0.6 => format!("did you mean {}?", quote(name)),
        _ => format!("it has {}", list(names)),
    }
}
