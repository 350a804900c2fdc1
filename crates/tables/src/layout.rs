//! Finds the header and the start of the data among a file's first rows.

use std::collections::HashSet;

use messages::{Message, Remedy, Setting};

use crate::ReadOptions;
use crate::cell::{self, Cell};
use crate::date;
use crate::error::Fault;
use crate::missing::Missing;
use crate::record::{Record, before_notes, lines_are, usual_len};

/// The most rows of units or descriptions below a header.
const MOST_SUBHEADERS: usize = 4;

/// Places among the first rows.
pub(crate) struct Layout {
    pub header: Option<usize>,
    pub data: usize,
    pub names: Vec<String>,
    /// Whether the header was given an empty first cell, for the row names.
    pub row_names: bool,
}

/// Every row that is left out, and a missing header, gets a warning.
pub(crate) fn find(
    head: &mut [Record],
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
    let row_names = options.header != Some(false) && make_room_for_row_names(head, origin, warnings);
    let head = &*head;
    let shape = Shape::of(head, origin, Missing::new(&options.missing));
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
        return Ok(Layout { header: None, data: start, names: Vec::new(), row_names: false });
    }
    let below = &head[start + 1..][..shape.subheaders(start)];
    if let Some(row) = below.first() {
        let lines = lines_are(&Vec::from_iter(below.iter().map(|row| row.line)));
        warnings.push(format!("{lines} left out as units or descriptions: {}", row.excerpt()).into());
    }
    // In a header of two rows, a column that is in no group may be named in the upper one.
    let upper =
        start.checked_sub(1).filter(|&above| shape.names_groups(above) && head[above].filled().count() > 1);
    let name = |at| {
        let row = upper.filter(|_| first.raw(at).is_empty()).map_or(first, |above| &head[above]);
        cell::unwrap(&row.text(at)).to_owned()
    };
    let names = (0..first.len()).map(name).collect();
    Ok(Layout { header: Some(start), data: start + 1 + below.len(), names, row_names })
}

/// R writes a name before each row, and nothing above those names. Gives such a header its first cell.
fn make_room_for_row_names(head: &mut [Record], origin: Origin, warnings: &mut Vec<Message>) -> bool {
    let Origin::Text { delimiter } = origin else { return false };
    let len = usual_len(before_notes(head).iter());
    let Some(first @ 1..) = head.iter().position(|row| row.len() == len) else { return false };
    let (above, rows) = head.split_at_mut(first);
    let header = &mut above[first - 1];
    let is_header =
        header.len() + 1 == len && header.filled().count() == header.len() && !header.has_number();
    // Otherwise the short row is a title, above the real header.
    let is_data = rows[0].has_number() && !counts_up(&rows[0])
        || !rows.iter().any(Record::has_number) && header.len() > 1;
    if !is_header || !is_data || header.raw(0).starts_with(b"#") {
        return false;
    }
    let rows = Vec::from_iter(rows.iter().filter(|row| row.len() == len));
    let are_distinct = HashSet::<&[u8]>::from_iter(rows.iter().map(|row| row.raw(0))).len() == rows.len();
    let are_quoted = header.first_quoted && rows.iter().all(|row| row.first_quoted);
    let are_numbers = rows.iter().all(|row| matches!(row.cell(0), Cell::Number(..)));
    let are_names = if rows.iter().all(|row| row.extent() < len) {
        // The extra cell may be the last, after a trailing delimiter. R quotes row numbers, but no other number.
        if !(are_quoted && are_numbers && rows.iter().any(|row| row.any_bare)) {
            warnings.push(
                "the rows have one cell more than the header, which is taken for a delimiter at their end; if they \
                 begin with row names, begin the header with a delimiter"
                    .into(),
            );
            return false;
        }
        true
    } else {
        let count = rows.iter().zip(1..).all(|(row, number)| row.text(0) == usize::to_string(&number));
        let are_words = rows.iter().all(|row| row.cell(0) == Cell::Text);
        // Among commas, the extra cell may come from a decimal comma.
        are_distinct && (are_quoted || delimiter != b',' && header.len() > 1 && (count || are_words))
    };
    if are_names {
        header.cells.insert(0, 0..0);
        let text =
            format!("line {} has a name too few, so the first column is taken for row names", header.line);
        warnings.push(text.into());
    }
    are_names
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
    missing: Missing,
}

impl<'a> Shape<'a> {
    fn of(head: &'a [Record], origin: Origin, missing: Missing) -> Self {
        let rows = before_notes(head);
        // A lone row with several cells is a title above one column.
        let rows = if rows.len() > 1 { rows } else { head };
        let body = &rows[rows.len() / 2..];
        let extent = head.iter().map(Record::extent).max().unwrap_or(0);
        let is_numeric = |at| {
            let (numbers, texts) = tally(body.iter().map(|row| (row, at)), &missing);
            numbers > 0 && numbers >= texts
        };
        let filled = head.iter().map(|row| row.filled().count()).max().unwrap_or(0);
        let numeric = (0..extent).map(is_numeric).collect();
        Self { head, origin, len: usual_len(body.iter()), filled, extent, numeric, missing }
    }

    /// The first row of the table itself.
    fn start(&self, header: Option<bool>) -> usize {
        if let Some(at) = self.below_comments().filter(|_| header != Some(false)) {
            return at;
        }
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

    /// The header below opening lines with a `#`, unless the last of those is itself the header.
    fn below_comments(&self) -> Option<usize> {
        let at = self.head.iter().position(|row| !row.raw(0).starts_with(b"#")).filter(|&at| at > 0)?;
        let row = &self.head[at];
        let wide = self.head[..at].iter().filter(|comment| comment.extent() == row.extent()).count();
        let is_full = row.len() >= self.len && row.filled().count() == row.extent() && !row.has_number();
        (is_full && wide > 0 && self.is_header(at) == Some(true) && (wide > 1 || self.tally(row).1 > 0))
            .then_some(at)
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
            numbers == 0 && texts > 1 && spans && next.filled().count() >= filled.len()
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

    /// How many rows of units or descriptions lie below the header in `at`.
    ///
    /// They have words above the numbers. So that no patient is taken for one, they must also be units alone, repeat
    /// a name, or have three different words there.
    fn subheaders(&self, at: usize) -> usize {
        let header = &self.head[at];
        let below = &self.head[at + 1..];
        let describes = |row: &&Record| {
            let is_datum = |column| {
                let recurs = |other: &Record| other.raw(column) == row.raw(column) && other.has_number();
                row.cell(column) == Cell::Text
                    && (date::parse(&row.text(column)).is_some() || below.iter().any(recurs))
            };
            !row.has_number() && self.words(row).next().is_some() && !row.filled().any(is_datum)
        };
        let rows = &below[..below.iter().take(MOST_SUBHEADERS).take_while(describes).count()];
        let fold =
            |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric())).to_lowercase();
        let repeats_name = |row: &Record| {
            row.filled().any(|at| !header.raw(at).is_empty() && fold(&row.text(at)) == fold(&header.text(at)))
        };
        let words = HashSet::<&[u8]>::from_iter(rows.iter().flat_map(|row| self.words(row)));
        if words.len() >= 3 || rows.iter().any(repeats_name) {
            return rows.len();
        }
        below.first().is_some_and(|row| self.is_units(row)).into()
    }

    /// The row's words in numeric columns, less those that may be flawed or missing values.
    fn words(&self, row: &'a Record) -> impl Iterator<Item = &'a [u8]> {
        let is_word = |&at: &usize| {
            let text = row.text(at);
            self.numeric[at]
                && row.cell(at) == Cell::Text
                && is_word(&text, &self.missing)
                && !is_measurement(&text)
        };
        Vec::from_iter(row.filled().filter(is_word)).into_iter().map(|at| row.raw(at))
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
        tally(row.filled().filter(|&at| self.numeric[at]).map(|at| (row, at)), &self.missing)
    }
}

fn tally<'a>(cells: impl Iterator<Item = (&'a Record, usize)>, missing: &Missing) -> (usize, usize) {
    cells.fold((0, 0), |(numbers, texts), (row, at)| match row.cell(at) {
        Cell::Number(..) => (numbers + 1, texts),
        Cell::Text if is_word(&row.text(at), missing) => (numbers, texts + 1),
        _ => (numbers, texts),
    })
}

fn is_word(text: &str, missing: &Missing) -> bool {
    !cell::is_placeholder(text) && !cell::says_unknown(text) && !missing.has_text(text)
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

/// Where cells come from. The rows of a sheet end at their last value; those of text must be of one length.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Text { delimiter: u8 },
    Sheet,
}
