//! Reads tables as people and programs save them. It knows nothing of encryption. Internal: programs use
//! `analytics::Table`.

mod build;
mod cell;
mod column;
mod condition;
mod date;
mod delimited;
mod draft;
mod encoding;
mod error;
mod formats;
mod formula;
mod growing;
mod guard;
mod kinds;
mod labels;
mod layout;
mod marks;
mod missing;
mod notes;
mod options;
mod read;
mod record;
mod summary;
mod syntax;
mod table;
mod texts;
mod variable;
mod views;
mod workbook;

pub use cell::reads_as_missing;
pub use column::Kind;
pub use condition::{Condition, truths};
pub use error::{Error, Result};
pub use formula::{Design, ModelFormula, Outcome, Response};
pub use labels::Labels;
pub use options::ReadOptions;
pub use table::{Column, Skipped, Table, spreadsheet_safe};
pub use variable::Variable;
pub use views::Levels;

/// How much of a file is looked at to tell its format, encoding and delimiter.
const PREFIX_BYTES: u64 = 1 << 20;
