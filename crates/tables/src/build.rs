//! Turns rows into a table.

use std::collections::{HashMap, HashSet};

use crate::cell::{self, Cell, Mark, Notation};
use crate::column::{Growing, Stored};
use crate::error::Fault;
use crate::layout::{self, Origin};
use crate::record::{Batch, Record, RecordReader, usual_len};
use crate::table::tidy;
use crate::{ReadOptions, Table};
use messages::{Message, Remedy, Setting, quote};

const MAX_TEXT_CELLS: usize = 1_000_000_000;
/// Lower, since a few bytes can place a cell at a sheet's far corner.
const MAX_SHEET_CELLS: usize = 20_000_000;
/// The columns are shared among threads in this many parts.
const PARTS: usize = 4;
const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"];

pub(crate) fn table(
    source: &mut impl RecordReader,
    origin: Origin,
    options: &ReadOptions,
) -> Result<Table, Fault> {
    let mut warnings = Vec::new();
    let head = source.head()?;
    let layout = layout::find(&head, origin, options, &mut warnings)?;
    let (header, data) = (layout.header.map(|at| &head[at]), &head[layout.data..]);
    if data.is_empty() {
        let cause = Message::new(
            "there are column names but no data; if this row is data, say that there is no header",
            &[Remedy::Set(Setting::Header)],
        );
        return Err(Fault::at(header.map_or(1, |row| row.line), cause));
    }
    let usual = usual_len(data.iter().rev());
    let mut builder = Builder {
        origin,
        mark: options.mark(),
        row_len: usual.max(header.map_or(0, Record::extent)),
        width: header.map_or(usual, Record::len),
        columns: Vec::new(),
        lines: Vec::new(),
        total: None,
        warnings,
    };
    builder.widen(builder.width);
    builder.offer(data)?;
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    let mut more = batch.fill(source);
    while let Ok(true) = more {
        let offered;
        (offered, more) = fan_out::join(|| builder.offer(batch.records()), || next.fill(source));
        offered?;
        std::mem::swap(&mut batch, &mut next);
    }
    // The first fault in the file is the one to report.
    builder.offer(batch.records()).and(more)?;
    builder.warnings.extend(source.warnings());
    builder.finish(header)
}

struct Builder {
    origin: Origin,
    /// The decimal mark that the user gave.
    mark: Option<Mark>,
    /// The cells in a row of text, and how many of them may be filled. A trailing delimiter parts the two.
    row_len: usize,
    width: usize,
    columns: Vec<Growing>,
    lines: Vec<usize>,
    /// A row that calls itself a total, held back in case it is the last.
    total: Option<Record>,
    warnings: Vec<Message>,
}

impl Builder {
    fn offer(&mut self, records: &[Record]) -> Result<(), Fault> {
        let Some((last, others)) = records.split_last() else { return Ok(()) };
        let earlier = self.total.take();
        self.push(earlier.as_slice())?;
        let first = last.filled().next().map_or(&[][..], |at| last.raw(at));
        let first = first.strip_suffix(b":").unwrap_or(first);
        if TOTALS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(first)) {
            self.total = Some(last.clone());
            return self.push(others);
        }
        self.push(records)
    }

    fn push(&mut self, records: &[Record]) -> Result<(), Fault> {
        for (record, rows) in records.iter().zip(self.lines.len() + 1..) {
            self.make_room(record, rows)?;
        }
        let part = self.columns.len().div_ceil(PARTS).max(1);
        fan_out::map(self.columns.chunks_mut(part).zip((0..).step_by(part)), |(columns, first)| {
            for record in records {
                columns.iter_mut().zip(first..).for_each(|(column, at)| column.push(record, at));
            }
        });
        self.lines.extend(records.iter().map(|record| record.line));
        Ok(())
    }

    /// Checks that `record` can be the last of so many `rows`, and adds any column that it brings.
    fn make_room(&mut self, record: &Record, rows: usize) -> Result<(), Fault> {
        let limit = if self.origin == Origin::Sheet { MAX_SHEET_CELLS } else { MAX_TEXT_CELLS };
        if rows.saturating_mul(self.columns.len().max(record.len())) > limit {
            let cause = format!(
                "the table spans more than the limit of {limit} cells; split it, or clear stray cells"
            );
            return Err(Fault::at(record.line, cause));
        }
        match self.origin {
            Origin::Sheet => self.widen(record.len()),
            Origin::Text { delimiter } => self.check_len(record, delimiter.into())?,
        }
        Ok(())
    }

    fn widen(&mut self, width: usize) {
        self.columns.resize_with(width.max(self.columns.len()), || Growing::new(self.lines.len(), self.mark));
    }

    fn check_len(&self, record: &Record, delimiter: char) -> Result<(), Fault> {
        let len = record.len();
        let expected =
            if len > self.width && record.extent() > self.width { self.width } else { self.row_len };
        if len == expected {
            return Ok(());
        }
        let mut remedies = vec![Remedy::Set(Setting::Delimiter), Remedy::Set(Setting::SkipRows)];
        let advice = if len < expected {
            "complete the row or remove it"
        } else if expected == 1 && delimiter == ',' {
            remedies.insert(0, Remedy::Set(Setting::Decimal));
            "name the comma as the decimal mark if it is one"
        } else {
            "name every column, and put quotes around a cell that holds the delimiter"
        };
        let cause = format!(
            "expected {expected} cells separated by {delimiter:?}, found {len}; {advice}, or if the table is \
             misread, name its delimiter or the lines to skip"
        );
        Err(Fault::at(record.line, Message::new(cause, &remedies)))
    }

    fn finish(mut self, header: Option<&Record>) -> Result<Table, Fault> {
        if let Some(total) = self.total.take() {
            self.settle_total(&total)?;
        }
        let given: Vec<String> = (0..self.columns.len())
            .map(|at| header.map_or_else(String::new, |row| tidy(cell::unwrap(&row.text(at)))))
            .collect();
        let names = unique_names(&given, &mut self.warnings);
        if self.mark.is_none() {
            self.infer_marks(&names)?;
        }
        let mut columns = Vec::new();
        for ((mut column, name), given) in self.columns.into_iter().zip(names).zip(given) {
            if let Some(mark) = column.mark {
                column.group_thousands(mark.other());
            }
            let stored = column.finish(&name, &mut self.warnings);
            if !(given.is_empty() && stored.is_empty()) {
                columns.push((name, stored));
            }
        }
        if columns.is_empty() {
            return Err(Fault::file("every cell is missing"));
        }
        Ok(Table::new(columns, self.lines, self.warnings))
    }

    /// Leaves out a last row that calls itself a total, if it does hold a column's sum.
    fn settle_total(&mut self, total: &Record) -> Result<(), Fault> {
        let is_sum = |(at, column): (usize, &Growing)| {
            let Cell::Number(number, notation) = total.cell(at) else { return false };
            let sum = column.sum();
            let near = |number: f64| number != 0.0 && (number - sum).abs() <= 1e-4 * number.abs();
            near(number) || matches!(notation, Notation::Either(_)) && near(number * 1000.0)
        };
        if self.lines.len() > 1 && self.columns.iter().enumerate().any(is_sum) {
            self.warnings.push(format!("line {} is left out as a row of totals", total.line).into());
            return Ok(());
        }
        self.warnings
            .push(format!("line {} is read as data; remove it if it holds totals", total.line).into());
        self.push(std::slice::from_ref(total))
    }

    /// Settles what `1,234` and `1.234` mean in each column, from the other numbers.
    fn infer_marks(&mut self, names: &[String]) -> Result<(), Fault> {
        let used = |mark| self.columns.iter().any(|column| column.mark == Some(mark) && column.is_numeric());
        let (points, commas) = (used(Mark::Point), used(Mark::Comma));
        let shared = (points != commas).then_some(if points { Mark::Point } else { Mark::Comma });
        // Where commas separate cells, and in a sheet's text, a decimal comma is the exception.
        let points_usual = matches!(self.origin, Origin::Sheet | Origin::Text { delimiter: b',' });
        let semicolons = self.origin == Origin::Text { delimiter: b';' };
        let about_mark = |text| Message::new(text, &[Remedy::Set(Setting::Decimal)]);

        for (column, name) in self.columns.iter_mut().zip(names) {
            if !column.is_numeric() {
                column.mark = None;
                continue;
            }
            if column.mark == Some(Mark::Comma) && (points || points_usual) {
                self.warnings.push(about_mark(format!(
                    "column {}: commas are read as decimal marks; if they are not, name '.' as the mark",
                    quote(name)
                )));
            }
            for mark in [Mark::Point, Mark::Comma] {
                let Some((row, number)) = column.first_doubt(mark) else { continue };
                let (line, name, symbol) = (self.lines[row], quote(name), mark.symbol());
                let by_custom = mark == Mark::Point && (points_usual || !semicolons && !commas);
                let decimal = column.mark.or(by_custom.then_some(Mark::Point)).or(shared);
                if decimal == Some(mark) {
                    continue;
                }
                if decimal.is_none() || decimal != shared || by_custom {
                    let cause = format!(
                        "in {number:?} of column {name}, {symbol:?} may be a decimal mark or group thousands; \
                         name '.' or ',' as the decimal mark"
                    );
                    return Err(Fault::at(line, about_mark(cause)));
                }
                column.mark = decimal;
                self.warnings.push(about_mark(format!(
                    "column {name}: {number:?} in line {line} is read as {}; if that is wrong, name {symbol:?} as \
                     the decimal mark",
                    number.replace(symbol, "")
                )));
            }
        }
        Ok(())
    }
}

/// Names a nameless column by its position, and numbers a repeated name, without taking any given name.
fn unique_names(given: &[String], warnings: &mut Vec<Message>) -> Vec<String> {
    let mut taken: HashSet<String> = given.iter().cloned().collect();
    let mut last_number = HashMap::new();
    let mut name = |(at, given): (usize, &String)| {
        let base = if given.is_empty() { format!("column_{}", at + 1) } else { given.clone() };
        let free =
            if given.is_empty() { taken.insert(base.clone()) } else { !last_number.contains_key(given) };
        if free {
            last_number.insert(base.clone(), 1);
            return base;
        }
        let mut spare = 1;
        let number = last_number.get_mut(&base).unwrap_or(&mut spare);
        loop {
            *number += 1;
            let name = format!("{base}_{number}");
            if taken.insert(name.clone()) {
                let (old, new) = (quote(&base), quote(&name));
                warnings
                    .push(format!("{old} names several columns; column {} is called {new}", at + 1).into());
                return name;
            }
        }
    };
    given.iter().enumerate().map(&mut name).collect()
}

pub(crate) fn from_columns(columns: Vec<(String, Vec<f64>)>) -> Result<Table, Fault> {
    let rows = columns.first().map_or(0, |(_, values)| values.len());
    let mut names = HashSet::new();
    for (name, values) in &columns {
        let cause = if !names.insert(name) {
            "comes twice; rename one".to_owned()
        } else if values.len() != rows {
            format!("has {} values, but the first has {rows}; fill gaps with NaN", values.len())
        } else if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            format!("is infinite in row {}; use NaN for a missing value", row + 1)
        } else {
            continue;
        };
        return Err(Fault::file(format!("column {} {cause}", quote(name))));
    }
    if rows == 0 {
        return Err(Fault::file("the table is empty"));
    }
    let stored = columns.into_iter().map(|(name, numbers)| (name, Stored { numbers, ..Stored::default() }));
    Ok(Table::new(stored.collect(), (1..=rows).collect(), Vec::new()))
}
