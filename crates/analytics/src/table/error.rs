//! Errors, and the wording that messages share.

use std::io;

use crate::Error;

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

    pub fn in_table(self, name: &str) -> Error {
        match self {
            Self::Io(cause) => Error::Io { file: name.to_owned(), cause },
            Self::Invalid(line, reason) => Error::Table { table: name.to_owned(), line, reason },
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
