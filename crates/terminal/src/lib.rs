//! What `tacit` and `bench` share in printing. Internal to Tacit: it makes no promise of stability.

use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// Prints `json` if it was asked for, and otherwise what `text` gives.
pub fn print(as_json: bool, json: &impl Serialize, text: impl FnOnce() -> String) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match as_json {
        true => serde_json::to_writer(&mut out, json).map_err(io::Error::from),
        false => out.write_all(text().as_bytes()),
    };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line to standard error, unless that is closed.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// A [`note`] that is marked as a warning.
pub fn warn(warning: &str) {
    note(&format!("warning: {warning}"));
}

/// `text` with nothing that a terminal would act on, but for line ends.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// A table whose first column is text, and whose others are numbers.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = filled(header, rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// A table of text.
pub fn listing(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    filled(header, rows).trim_fmt()
}

fn filled(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table
}
