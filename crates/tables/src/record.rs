//! One row, as a text file or a sheet gives it, and the limits on size.

use std::borrow::Cow;
use std::ops::Range;

use messages::Message;

use crate::cell::{self, Cell, Notation};
use crate::encoding;
use crate::error::Fault;

pub(crate) const MAX_COLUMNS: usize = 100_000;
const MAX_CELL_BYTES: usize = 1 << 20;
pub(crate) const MAX_ROW_BYTES: usize = 16 << 20;

/// How many rows are looked at to tell the delimiter, the sheet and the header.
pub(crate) const HEAD_ROWS: usize = 200;

/// The bytes of a batch. Two of them should stay in one core's cache.
const BATCH_SIZE: usize = 192 << 10;

/// Rows in file order.
pub(crate) trait RecordReader: Send {
    /// Reads the next row that is not blank. Returns false at the end.
    fn next(&mut self, record: &mut Record) -> Result<bool, Fault>;

    /// The rows from which the layout is told.
    fn head(&mut self) -> Result<Vec<Record>, Fault> {
        let (mut head, mut record, mut bytes) = (Vec::new(), Record::default(), 0);
        while head.len() < HEAD_ROWS && bytes < 4 * MAX_ROW_BYTES && self.next(&mut record)? {
            bytes += record.bytes.len();
            head.push(std::mem::take(&mut record));
        }
        Ok(head)
    }

    /// What the user should know about the rows read so far.
    fn warnings(&self) -> Vec<Message>;
}

/// Rows that are parsed while the next ones are read. Its records are reused from batch to batch.
#[derive(Default)]
pub(crate) struct Batch {
    records: Vec<Record>,
    len: usize,
}

impl Batch {
    /// Replaces its rows with the next ones, and says whether more may follow. After a fault it has those before.
    pub fn fill(&mut self, source: &mut impl RecordReader) -> Result<bool, Fault> {
        let mut size = 0;
        self.len = 0;
        while size < BATCH_SIZE {
            if self.len == self.records.len() {
                self.records.push(Record::default());
            }
            let record = &mut self.records[self.len];
            if !source.next(record)? {
                return Ok(false);
            }
            size += size_of::<Record>() + record.bytes.len() + size_of_val(&record.cells[..]);
            self.len += 1;
        }
        Ok(true)
    }

    pub fn records(&self) -> &[Record] {
        &self.records[..self.len]
    }
}

/// A row's cells. Its buffers are reused from row to row.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub line: usize,
    pub bytes: Vec<u8>,
    pub cells: Vec<Range<usize>>,
    /// The cells that a sheet stores as numbers, whose decimal mark is in no doubt. Empty for text files.
    pub typed: Vec<Option<f64>>,
    /// Whether the first cell is in quotes, and whether any that is filled is not.
    pub first_quoted: bool,
    pub any_bare: bool,
}

impl Record {
    pub fn reset(&mut self, line: usize) {
        self.line = line;
        self.bytes.clear();
        self.cells.clear();
        self.typed.clear();
        self.first_quoted = false;
        self.any_bare = false;
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell without the spaces around it; empty past the row's end.
    #[inline]
    pub fn raw(&self, at: usize) -> &[u8] {
        self.cells.get(at).map_or(&[], |range| self.bytes[range.clone()].trim_ascii())
    }

    pub fn text(&self, at: usize) -> Cow<'_, str> {
        encoding::text(self.raw(at))
    }

    #[inline]
    pub fn cell(&self, at: usize) -> Cell {
        self.stored_number(at).unwrap_or_else(|| cell::classify(self.raw(at)))
    }

    #[inline]
    pub fn stored_number(&self, at: usize) -> Option<Cell> {
        Some(Cell::Number((*self.typed.get(at)?)?, Notation::Plain))
    }

    pub fn has_number(&self) -> bool {
        self.filled().any(|at| matches!(self.cell(at), Cell::Number(..)))
    }

    /// Whether it has one text and nothing else, as a title or a note does.
    pub fn is_lone_text(&self) -> bool {
        let mut filled = self.filled();
        filled.next().is_some_and(|at| self.cell(at) == Cell::Text) && filled.next().is_none()
    }

    /// The positions of the cells that are not blank.
    pub fn filled(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.len()).filter(|&at| !self.raw(at).is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }

    /// The length without trailing blank cells.
    pub fn extent(&self) -> usize {
        self.filled().next_back().map_or(0, |last| last + 1)
    }

    /// The start of the row, quoted for a message.
    pub fn excerpt(&self) -> String {
        messages::quote(&self.filled().take(30).map(|at| self.text(at)).collect::<Vec<_>>().join(", "))
    }

    pub fn check_limits(&self) -> Result<(), Fault> {
        let cause = if self.len() > MAX_COLUMNS {
            format!("more than {MAX_COLUMNS} columns, which is the limit; split the table")
        } else if self.bytes.len() > MAX_ROW_BYTES {
            return Err(row_too_long(self.line));
        } else if self.bytes.len() > MAX_CELL_BYTES && self.cells.iter().any(|c| c.len() > MAX_CELL_BYTES) {
            format!("a cell is past the limit of {} MiB; look for a stray quote", MAX_CELL_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Fault::at(self.line, cause))
    }
}

pub(crate) fn row_too_long(line: usize) -> Fault {
    Fault::at(line, format!("the row is past the limit of {} MiB; is this a table?", MAX_ROW_BYTES >> 20))
}

/// The commonest length among `records`. The last one seen wins a tie.
pub(crate) fn usual_len<'a>(records: impl Iterator<Item = &'a Record>) -> usize {
    let lens: Vec<usize> = records.map(Record::len).collect();
    lens.iter().copied().max_by_key(|&len| lens.iter().filter(|&&other| other == len).count()).unwrap_or(0)
}

/// `records` without the lone texts at their end, unless those are all that there is.
pub(crate) fn before_notes(records: &[Record]) -> &[Record] {
    let last = records.iter().rposition(|record| !record.is_lone_text());
    last.map_or(records, |last| &records[..=last])
}

/// "line 5 is", or "lines 5, 9 are".
pub(crate) fn lines_are(lines: &[usize]) -> String {
    const MOST: usize = 10;
    let shown = Vec::from_iter(lines.iter().take(MOST).map(usize::to_string)).join(", ");
    match lines.len() {
        1 => format!("line {shown} is"),
        ..=MOST => format!("lines {shown} are"),
        all => format!("lines {shown} and {} more are", all - MOST),
    }
}
