//! Turns the rows of a text file or a sheet into a table.

use messages::{Message, Remedy, Setting, counted};

use crate::draft::Draft;
use crate::error::Fault;
use crate::layout::{self, Origin};
use crate::notes::{Headers, Notes};
use crate::record::{Batch, Record, RecordReader, before_notes, lines_are, usual_len};
use crate::summary::Summaries;
use crate::{ReadOptions, Table};

const MAX_TEXT_CELLS: usize = 1_000_000_000;
/// Lower, since a few bytes can place a cell at a sheet's far corner.
pub(crate) const MAX_SHEET_CELLS: usize = 20_000_000;
/// So many cells are read of all columns, wanted or not, since any may prove a summary or show the decimal mark.
const WHOLE_CELLS: usize = 5_000_000;
/// The columns are shared among threads in this many parts.
const PARTS: usize = 4;

pub(crate) fn table(
    source: &mut impl RecordReader,
    origin: Origin,
    options: &ReadOptions,
) -> Result<Table, Fault> {
    let mut warnings = Vec::new();
    let mut head = source.head()?;
    let layout = layout::find(&mut head, origin, options, &mut warnings)?;
    let header = layout.header.map(|at| &head[at]);
    let data = &head[layout.data..];
    if data.is_empty() {
        let cause = Message::new(
            "there are column names but no data; if this row is data, say that there is no header",
            &[Remedy::Set(Setting::Header)],
        );
        return Err(Fault::at(header.map_or(1, |row| row.line), cause));
    }
    let usual = usual_len(before_notes(data).iter().rev());
    let width = header.map_or(usual, Record::len);
    let row_len = usual.max(header.map_or(0, Record::extent));
    let mut builder = Builder {
        origin,
        row_len,
        width,
        headers: Headers::new(
            &head[layout.header.unwrap_or(layout.data)..layout.data],
            data,
            layout.row_names,
        ),
        notes: Notes::new(header, data, (origin != Origin::Sheet).then_some(row_len)),
        held: Vec::new(),
        repeats: Vec::new(),
        summaries: Summaries::new(data),
        draft: Draft::new(layout.names, options)?,
    };
    builder.draft.warnings = warnings;
    builder.draft.widen(width);
    builder.offer(data)?;
    // On one of the pool's threads, each batch need not wait for a thread to wake.
    fan_out::join(|| builder.offer_rest(source), || ()).0?;
    builder.draft.warnings.extend(source.warnings());
    builder.finish()
}

struct Builder<'a> {
    origin: Origin,
    /// The cells in a row of text, and how many of them may be filled. A trailing delimiter parts the two.
    row_len: usize,
    width: usize,
    headers: Headers<'a>,
    notes: Notes,
    /// Rows that are notes if no data follows them.
    held: Vec<Record>,
    /// The lines in which the header comes again.
    repeats: Vec<usize>,
    summaries: Summaries,
    draft: Draft<'a>,
}

impl Builder<'_> {
    /// Takes the rows of one batch while the next is read.
    fn offer_rest(&mut self, source: &mut impl RecordReader) -> Result<(), Fault> {
        let (mut batch, mut next) = (Batch::default(), Batch::default());
        let mut more = batch.fill(source);
        while let Ok(true) = more {
            let offered;
            (offered, more) = fan_out::join(|| self.offer(batch.records()), || next.fill(source));
            offered?;
            std::mem::swap(&mut batch, &mut next);
        }
        // The first fault in the file is the one to report.
        self.offer(batch.records()).and(more).map(drop)
    }

    fn offer(&mut self, mut records: &[Record]) -> Result<(), Fault> {
        while let Some(at) = records.iter().position(|record| self.headers.resembles(record)) {
            self.offer_data(&records[..at])?;
            self.headers.check_repeat(&records[at])?;
            self.leave_out_notes()?;
            self.repeats.push(records[at].line);
            records = &records[at + 1..];
        }
        self.offer_data(records)
    }

    fn offer_data(&mut self, records: &[Record]) -> Result<(), Fault> {
        let (data, tail) = records.split_at(self.notes.possible_start(records));
        if !data.is_empty() || self.held.len() > Notes::MOST {
            let held = std::mem::take(&mut self.held);
            self.push(&held)?;
            self.push(data)?;
        }
        self.held.extend_from_slice(tail);
        Ok(())
    }

    /// Settles the rows that are held, now that their part of the file ends.
    fn leave_out_notes(&mut self) -> Result<(), Fault> {
        let held = std::mem::take(&mut self.held);
        let (data, notes) = held.split_at(self.notes.start(&held, self.draft.lines.last().copied()));
        self.push(data)?;
        if let Some(first) = notes.first() {
            let lines = lines_are(&Vec::from_iter(notes.iter().map(|note| note.line)));
            self.draft.warnings.push(format!("{lines} left out as notes: {}", first.excerpt()).into());
        }
        Ok(())
    }

    fn push(&mut self, records: &[Record]) -> Result<(), Fault> {
        let first_row = self.draft.lines.len();
        for (record, row) in records.iter().zip(first_row..) {
            self.make_room(record, row + 1)?;
            self.summaries.watch(record, row);
        }
        let columns = &mut self.draft.columns;
        let whole_rows = WHOLE_CELLS / columns.len().max(1);
        let part = columns.len().div_ceil(PARTS).max(1);
        fan_out::map(columns.chunks_mut(part).zip((0..).step_by(part)), |(columns, first)| {
            for (record, row) in records.iter().zip(first_row..) {
                let wanted = columns
                    .iter_mut()
                    .zip(first..)
                    .filter(|(column, _)| !column.unwanted || row < whole_rows);
                wanted.for_each(|(column, at)| column.put_cell(row, record, at));
            }
        });
        self.draft.lines.extend(records.iter().map(|record| record.line));
        Ok(())
    }

    /// Checks that `record` can be the last of so many `rows`, and adds any column that it brings.
    fn make_room(&mut self, record: &Record, rows: usize) -> Result<(), Fault> {
        let limit = if self.origin == Origin::Sheet { MAX_SHEET_CELLS } else { MAX_TEXT_CELLS };
        if rows.saturating_mul(self.draft.columns.len().max(record.len())) > limit {
            let cause = format!(
                "the table spans more than the limit of {limit} cells; split it, or clear stray cells"
            );
            return Err(Fault::at(record.line, cause));
        }
        match self.origin {
            Origin::Text { delimiter } => self.check_len(record, delimiter.into())?,
            _ => self.draft.widen(record.len()),
        }
        Ok(())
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
            "name every column, row names too, and put quotes around a cell that holds the delimiter"
        };
        let cause = format!(
            "expected {} separated by {delimiter:?}, found {len}; {advice}, or if the table is misread, name its \
             delimiter or the lines to skip",
            counted(expected, "cell")
        );
        Err(Fault::at(record.line, Message::new(cause, &remedies)))
    }

    fn finish(mut self) -> Result<Table, Fault> {
        self.leave_out_notes()?;
        let mut draft = self.draft;
        if !self.repeats.is_empty() {
            draft.warnings.push(format!("{} left out as the header, again", lines_are(&self.repeats)).into());
        }
        let found = self.summaries.find(&draft);
        let lines = |rows: &[usize]| lines_are(&Vec::from_iter(rows.iter().map(|&row| draft.lines[row])));
        if !found.doubtful.is_empty() {
            let text = format!("{} read as data; remove any row of totals or means", lines(&found.doubtful));
            draft.warnings.push(text.into());
        }
        if !found.proven.is_empty() {
            let text =
                format!("{} left out as a summary of other rows, such as a total", lines(&found.proven));
            draft.warnings.push(text.into());
            let mut keep = vec![true; draft.lines.len()];
            found.proven.iter().for_each(|&row| keep[row] = false);
            draft.keep_rows(&keep);
        }
        draft.finish(self.origin)
    }
}
