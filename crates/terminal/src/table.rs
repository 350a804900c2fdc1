//! Text in columns.

use std::fmt;
use std::iter::once;

use unicode_width::UnicodeWidthStr;

use crate::printable;

/// A table that holds no rows, however long it is: it goes through them once to measure, and again to print.
pub struct Table<'a, R> {
    header: &'a [&'a str],
    rows: R,
    /// Columns from this one on are aligned to the right.
    first_number: usize,
}

impl<'a, R> Table<'a, R> {
    /// A table whose first column is text, and whose others are numbers.
    pub fn new(header: &'a [&'a str], rows: R) -> Self {
        Self { header, rows, first_number: 1 }
    }
}

impl<R: Iterator<Item: AsRef<[String]>> + Clone> fmt::Display for Table<'_, R> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = || {
            let header: Vec<_> = self.header.iter().map(|name| printable(name)).collect();
            let cells = |row: R::Item| row.as_ref().iter().map(|cell| printable(cell)).collect();
            once(header).chain(self.rows.clone().map(cells))
        };
        let mut widths: Vec<usize> = Vec::new();
        for cells in lines() {
            widths.resize(widths.len().max(cells.len()), 1);
            widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        let mut line = String::new();
        for cells in lines() {
            for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                // `format!` pads by characters, and a terminal by their widths.
                let gap = " ".repeat(width.saturating_sub(cell.width()));
                let [left, right] = if column < self.first_number { [cell, &gap] } else { [&gap, cell] };
                line.extend([" ", left, right, " "]);
            }
            out.write_str(line.trim_end_matches(' '))?;
            line.replace_range(.., "\n");
        }
        Ok(())
    }
}

/// The text of a [`Table`].
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    Table::new(header, Vec::from_iter(rows).iter()).to_string()
}

/// A table of text.
pub fn listing(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    Table { header, rows: Vec::from_iter(rows).iter(), first_number: usize::MAX }.to_string()
}
