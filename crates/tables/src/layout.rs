//! Finds the header and the start of the data among a file's first rows.

use messages::{Message, Remedy, Setting};

use crate::ReadOptions;
use crate::cell::{self, Cell};
use crate::error::Fault;
use crate::record::{Record, usual_len};

/// Places among the first rows.
pub(crate) struct Layout {
    pub header: Option<usize>,
    pub data: usize,
}

/// Every row that is left out, and a missing header, gets a warning.
pub(crate) fn find(
    head: &[Record],
    origin: Origin,
    options: &ReadOptions,
    warnings: &mut Vec<Message>,
) -> Result<Layout, Fault> {
    if head.is_empty() {
        return Err(Fault::file(match options.skip_rows {
            Some(1..) => Message::new("no rows are left; skip fewer", &[Remedy::Lower(Setting::SkipRows)]),
            _ => "the table is empty".into(),
        }));
    }
    let shape = Shape::of(head, origin);
    let start = if options.skip_rows.is_some() { 0 } else { shape.start(options.header) };
    let first = &head[start];
    let Some(has_header) = options.header.or_else(|| shape.is_header(start)) else {
        let cause = format!("{} may be names or data; say whether it is a header", first.excerpt());
        return Err(Fault::at(first.line, Message::new(cause, &[Remedy::Set(Setting::Header)])));
    };
    if start > 0 {
        if !has_header
            && origin == (Origin::Text { delimiter: b',' })
            && shape.len == 2
            && options.delimiter.is_none()
        {
            let cause = "this may be one column with decimal commas, or two columns under a title; name the \
                         decimal mark, or the lines to skip";
            let remedies = [Remedy::Set(Setting::Decimal), Remedy::Set(Setting::SkipRows)];
            return Err(Fault::at(first.line, Message::new(cause, &remedies)));
        }
        let warning = format!(
            "the table starts in line {}, and what is above it ({}) is left out; to start elsewhere, say how many \
             lines to skip",
            first.line,
            head[0].excerpt()
        );
        warnings.push(Message::new(warning, &[Remedy::Set(Setting::SkipRows)]));
    }
    if !has_header {
        if options.header.is_none() {
            let warning = format!(
                "line {} looks like data, so the columns are column_1, column_2, ...; if it has names, say that it \
                 is a header",
                first.line
            );
            warnings.push(Message::new(warning, &[Remedy::Set(Setting::Header)]));
        }
        return Ok(Layout { header: None, data: start });
    }
    let units = head.get(start + 1).filter(|row| shape.is_units(row));
    warnings.extend(
        units.map(|row| format!("line {} is left out as a row of units: {}", row.line, row.excerpt()).into()),
    );
    Ok(Layout { header: Some(start), data: start + 1 + usize::from(units.is_some()) })
}

/// What the data looks like, going by the later of the first rows.
struct Shape<'a> {
    head: &'a [Record],
    origin: Origin,
    /// The usual length of a row.
    len: usize,
    /// The most cells that a row fills, and how far to the right they reach.
    filled: usize,
    extent: usize,
    /// Which columns are mostly numbers.
    numeric: Vec<bool>,
}

impl<'a> Shape<'a> {
    fn of(head: &'a [Record], origin: Origin) -> Self {
        let body = &head[head.len() / 2..];
        let extent = head.iter().map(Record::extent).max().unwrap_or(0);
        let is_numeric = |at| {
            let (numbers, texts) = tally(body.iter().map(|row| (row, at)));
            numbers > 0 && numbers >= texts
        };
        let filled = head.iter().map(|row| row.filled().count()).max().unwrap_or(0);
        let numeric = (0..extent).map(is_numeric).collect();
        Self { head, origin, len: usual_len(body.iter()), filled, extent, numeric }
    }

    /// The first row of the table itself.
    fn start(&self, header: Option<bool>) -> usize {
        if let Some(mut at) = self.head.iter().position(|row| !self.is_title(row)) {
            if self.names_groups(at) {
                at += 1;
            }
            if header.unwrap_or_else(|| self.is_header(at) == Some(true)) {
                return at;
            }
        }
        // With no header below them, sparse or short rows may be data, so only bare lines of text go.
        let is_note = |row: &Record| {
            self.is_comment(row) || self.len > 1 && row.len() == 1 && row.cell(0) == Cell::Text
        };
        self.head.iter().position(|row| !is_note(row)).unwrap_or(0)
    }

    fn is_comment(&self, row: &Record) -> bool {
        row.raw(0).starts_with(b"#")
            && row.cell(0) == Cell::Text
            && (row.len() != self.len || row.extent() == 1 && self.len > 1)
    }

    fn is_title(&self, row: &Record) -> bool {
        let short = self.origin != Origin::Sheet && row.len() < self.len && row.extent() < self.filled;
        let sparse = row.filled().count() * 2 <= self.filled && row.extent() < self.extent;
        // A run of numbers is data, whatever is below it.
        let (numbers, texts) = self.tally(row);
        self.is_comment(row) || (short || sparse) && (numbers < 2 || texts >= numbers)
    }

    /// Whether the row is the upper, sparser one of a header of two rows.
    fn names_groups(&self, at: usize) -> bool {
        self.head.get(at + 1).is_some_and(|next| {
            let (numbers, texts) = self.tally(next);
            let filled: Vec<usize> = self.head[at].filled().collect();
            // A group spans columns. A gap at the very left is only the nameless index of pandas or R.
            let spans = filled.first().is_some_and(|first| first + filled.len() < next.extent());
            numbers == 0 && texts > 1 && spans && next.filled().count() > filled.len()
        })
    }

    /// `None` if it cannot be told.
    fn is_header(&self, at: usize) -> Option<bool> {
        let row = &self.head[at];
        match self.tally(row) {
            (numbers, texts) if texts > numbers => {
                row.filled().any(|at| self.numeric[at] && !is_measurement(&row.text(at))).then_some(true)
            }
            (0, 0) => Some(!self.recurs(at)),
            (_, 0) if !counts_up(row) => Some(false),
            _ => None,
        }
    }

    /// Whether most of the row's cells are missing or come again in their columns, as categories do.
    fn recurs(&self, at: usize) -> bool {
        let (row, below) = (&self.head[at], &self.head[at + 1..]);
        let is_data = |&column: &usize| {
            row.cell(column) != Cell::Text || below.iter().any(|other| other.raw(column) == row.raw(column))
        };
        row.filled().filter(is_data).count() * 2 >= row.filled().count()
    }

    /// Whether the row has only words, and those over columns of numbers.
    fn is_units(&self, row: &Record) -> bool {
        let is_unit = |at: usize| {
            let (text, numeric) = (row.text(at), self.numeric[at]);
            text == "-" || numeric && !is_measurement(&text) && row.cell(at) == Cell::Text
        };
        let mut words: Vec<_> = row.filled().map(|at| row.raw(at)).collect();
        words.dedup();
        // One word repeated is more likely "refused" or "pending".
        self.tally(row).1 > 0 && words.len() > 1 && row.filled().all(is_unit)
    }

    /// How many numbers and how many words the row has in the numeric columns.
    fn tally(&self, row: &Record) -> (usize, usize) {
        tally(row.filled().filter(|&at| self.numeric[at]).map(|at| (row, at)))
    }
}

fn tally<'a>(cells: impl Iterator<Item = (&'a Record, usize)>) -> (usize, usize) {
    cells.fold((0, 0), |(numbers, texts), (row, at)| match row.cell(at) {
        Cell::Number(..) => (numbers + 1, texts),
        Cell::Text if !cell::is_placeholder(&row.text(at)) => (numbers, texts + 1),
        _ => (numbers, texts),
    })
}

/// Whether the row's numbers are successive years, or the 0, 1, 2, ... that pandas names columns with.
fn counts_up(row: &Record) -> bool {
    let number = |at| if let Cell::Number(number, _) = row.cell(at) { Some(number) } else { None };
    let numbers: Vec<f64> = row.filled().filter_map(number).collect();
    numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0)
        && matches!(numbers[..], [0.0, _, _, ..] | [1900.0..2100.0, _, ..])
}

/// Whether the text is more likely a flawed value, such as `<5`, `1.99.` or `inf`, than a name or a unit.
fn is_measurement(text: &str) -> bool {
    text.starts_with(['<', '>', '≤', '≥', '~'])
        || text.parse::<f64>().is_ok()
        || text.starts_with(|c: char| c.is_ascii_digit() || c == '-') && !text.starts_with("10^")
}

/// Where rows come from. Those of a sheet end at their last value; those of text must be of one length.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Text { delimiter: u8 },
    Sheet,
}
