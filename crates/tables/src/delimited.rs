//! Splits CSV and TSV text into rows.
//!
//! The `csv` crate accepts any quoting, so there a stray quote swallows rows without a word. This does not.

use std::io::{BufRead, BufReader, Read};

use memchr::{memchr, memchr_iter, memchr2};
use messages::{Message, Remedy, Setting};

use crate::build::{self};
use crate::cell::{self, Cell, Mark};
use crate::error::Fault;
use crate::layout::Origin;
use crate::options::can_delimit;
use crate::record::{HEAD_ROWS, MAX_ROW_BYTES, Record, RecordReader, row_too_long, usual_len};
use crate::{PREFIX_BYTES, ReadOptions, Table, encoding};

pub(crate) fn read(mut text: impl Read + Send, options: &ReadOptions) -> Result<Table, Fault> {
    if options.sheet.is_some() {
        let cause = "this is a text file, which has no sheets; name none";
        return Err(Fault::file(Message::new(cause, &[Remedy::Unset(Setting::Sheet)])));
    }
    let mut prefix = Vec::new();
    text.by_ref().take(PREFIX_BYTES).read_to_end(&mut prefix)?;
    encoding::check_text(&prefix)?;

    let declared = declared_delimiter(&prefix);
    let skip = options.skip_rows.unwrap_or(0).max(declared.is_some().into());
    let delimiter = options.delimiter.map(|c| c as u8).or(declared);
    let delimiter = delimiter.unwrap_or_else(|| sniff(&prefix, skip, options.mark()));
    let input = BufReader::with_capacity(1 << 16, prefix.as_slice().chain(text));
    build::table(&mut Rows::new(input, delimiter, skip), Origin::Text { delimiter }, options)
}

/// Excel's `sep=;` line.
fn declared_delimiter(prefix: &[u8]) -> Option<u8> {
    let line = &prefix[..memchr2(b'\n', b'\r', prefix)?];
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (key, rest) = line.split_at_checked(4)?;
    let &delimiter = rest.first()?;
    let alone = rest.iter().all(|&byte| byte == delimiter || byte == b' ');
    (key.eq_ignore_ascii_case(b"sep=") && alone && can_delimit(delimiter.into())).then_some(delimiter)
}

/// The delimiter that gives the most rows of one length and, among equals, the most numbers.
fn sniff(prefix: &[u8], skip: usize, mark: Option<Mark>) -> u8 {
    let score = |delimiter: u8| {
        let (mut rows, mut record, mut head) =
            (Rows::new(prefix, delimiter, skip), Record::default(), Vec::new());
        while head.len() < HEAD_ROWS && rows.next(&mut record).unwrap_or(false) {
            head.push(std::mem::take(&mut record));
        }
        let len = usual_len(head.iter().filter(|row| row.len() > 1));
        let even: Vec<_> = head.iter().filter(|row| row.len() == len).collect();
        let is_number = |row: &Record, at| matches!(row.cell(at), Cell::Number(..));
        let numbers: usize = even.iter().map(|row| (0..len).filter(|&at| is_number(row, at)).count()).sum();
        // A lone column may have the odd semicolon in its text, and decimal commas in all but its name.
        let lone = match head.first() {
            _ if delimiter != b',' => even.len() * 10 < head.len(),
            first => {
                mark == Some(Mark::Comma)
                    && len == 2
                    && first.is_some_and(|row| !row.bytes.contains(&b'"'))
                    && even.iter().all(|row| matches!(cell::classify(&row.bytes), Cell::Number(..)))
            }
        };
        (len > 1 && !lone).then_some(((even.len(), numbers), delimiter))
    };
    let best = [b',', b'|', b';', b'\t'].into_iter().filter_map(score).max_by_key(|&(score, _)| score);
    best.map_or(if mark == Some(Mark::Comma) { b';' } else { b',' }, |(_, delimiter)| delimiter)
}

/// Lines that end in CR, LF or CRLF.
struct Lines<R> {
    input: R,
    /// The number of the line last read.
    number: usize,
    after_cr: bool,
}

impl<R: BufRead> Lines<R> {
    /// Replaces `line` with the next one, without its end. Returns false at the end of the input.
    fn next(&mut self, line: &mut Vec<u8>) -> Result<bool, Fault> {
        line.clear();
        self.number += 1;
        if std::mem::take(&mut self.after_cr) && self.input.fill_buf()?.first() == Some(&b'\n') {
            self.input.consume(1);
        }
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                // DOS programs end a file with Ctrl-Z.
                line.pop_if(|byte| *byte == 0x1A);
                return Ok(!line.is_empty());
            }
            let end = memchr2(b'\n', b'\r', buffer);
            line.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.input.consume(used);
            if line.len() > MAX_ROW_BYTES {
                return Err(row_too_long(self.number));
            } else if end.is_some() {
                return Ok(true);
            }
        }
    }
}

struct Rows<R> {
    lines: Lines<R>,
    line: Vec<u8>,
    delimiter: u8,
    skip: usize,
    /// The first line that is not UTF-8.
    legacy: Option<usize>,
    /// The first and last line of the first quoted cell that seems to hold rows.
    swallowed: Option<(usize, usize)>,
}

impl<R: BufRead> Rows<R> {
    fn new(input: R, delimiter: u8, skip: usize) -> Self {
        let lines = Lines { input, number: 0, after_cr: false };
        Self { lines, line: Vec::new(), delimiter, skip, legacy: None, swallowed: None }
    }

    fn split_plain(&mut self, record: &mut Record) {
        std::mem::swap(&mut record.bytes, &mut self.line);
        let mut start = 0;
        for end in memchr_iter(self.delimiter, &record.bytes) {
            record.cells.push(start..end);
            start = end + 1;
        }
        record.cells.push(start..record.bytes.len());
    }

    fn split_quoted(&mut self, record: &mut Record) -> Result<(), Fault> {
        let mut at = 0;
        while at <= self.line.len() {
            let start = record.bytes.len();
            let first = self.skip_spaces(at);
            let quoted = match self.line.get(first) {
                Some(b'"') => self.read_quoted(first + 1, record)?,
                _ => None,
            };
            let end = quoted.unwrap_or_else(|| {
                let end = memchr(self.delimiter, &self.line[at..]).map_or(self.line.len(), |len| at + len);
                record.bytes.truncate(start);
                record.bytes.extend_from_slice(&self.line[at..end]);
                end
            });
            record.cells.push(start..record.bytes.len());
            at = end + 1;
        }
        Ok(())
    }

    /// Appends the quoted cell whose text starts at `at`, and gives its end in the line then current.
    /// Gives `None` if the quotes are only part of the cell, as in `"Doc" Smith`.
    fn read_quoted(&mut self, mut at: usize, record: &mut Record) -> Result<Option<usize>, Fault> {
        let opened = self.lines.number;
        let unclosed = || Fault::at(opened, "a quote opens here and is not closed; close it or remove it");
        let delimiter = self.delimiter;
        let delimiters = |line: &[u8]| memchr_iter(delimiter, line).count();
        let mut like_rows = true;
        loop {
            let Some(len) = memchr(b'"', &self.line[at..]) else {
                record.bytes.extend_from_slice(&self.line[at..]);
                record.bytes.push(b'\n');
                let before = delimiters(&self.line);
                if record.bytes.len() > MAX_ROW_BYTES || !self.lines.next(&mut self.line)? {
                    return Err(unclosed());
                }
                like_rows &= self.line.is_empty() || before == 0 || delimiters(&self.line) == before;
                like_rows &= before > 0 || self.lines.number > opened + 1;
                at = 0;
                continue;
            };
            record.bytes.extend_from_slice(&self.line[at..at + len]);
            at += len + 1;
            if self.line.get(at) != Some(&b'"') {
                break;
            }
            record.bytes.push(b'"');
            at += 1;
        }
        let end = self.skip_spaces(at);
        let whole = self.line.get(end).is_none_or(|&byte| byte == delimiter);
        if self.lines.number > opened {
            if !whole {
                return Err(unclosed());
            } else if like_rows {
                self.swallowed.get_or_insert((opened, self.lines.number));
            }
        }
        Ok(whole.then_some(end))
    }

    fn skip_spaces(&self, at: usize) -> usize {
        let is_space = |&&byte: &&u8| matches!(byte, b' ' | b'\t') && byte != self.delimiter;
        at + self.line[at..].iter().take_while(is_space).count()
    }
}

impl<R: BufRead + Send> RecordReader for Rows<R> {
    fn next(&mut self, record: &mut Record) -> Result<bool, Fault> {
        while self.lines.next(&mut self.line)? {
            if self.lines.number <= self.skip {
                continue;
            }
            record.reset(self.lines.number);
            if memchr2(b'"', 0, &self.line).is_none() {
                self.split_plain(record);
            } else if self.line.contains(&0) {
                return Err(Fault::at(record.line, "there is binary data here; export the table again"));
            } else {
                self.split_quoted(record)?;
            }
            record.check_limits()?;
            if self.legacy.is_none() && str::from_utf8(&record.bytes).is_err() {
                self.legacy = Some(record.line);
            }
            if !record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn warnings(&self) -> Vec<Message> {
        let legacy = self.legacy.map(|line| {
            let text = format!(
                "line {line} is not UTF-8 and is read as Windows-1252; if text looks wrong, name the encoding"
            );
            Message::new(text, &[Remedy::Set(Setting::Encoding)])
        });
        let swallowed = self.swallowed.map(|(first, last)| {
            format!(
                "lines {first} to {last} look like rows, but quotes make them one; remove any stray quote"
            )
        });
        legacy.into_iter().chain(swallowed.map(Message::from)).collect()
    }
}
