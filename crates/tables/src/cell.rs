//! What one cell says, taken by itself.

use crate::encoding;

const MISSING: [&str; 10] = ["", "na", "n/a", "n.a.", "<na>", "?", "nan", "-nan", "null", "\\N"];
/// Missing among numbers, but categories of their own among text.
const PLACEHOLDERS: [&str; 7] = ["none", "missing", ".", "-", "--", "–", "—"];
/// Labels that most often stand for a missing cell. They are values until the user says otherwise.
const UNKNOWNS: [&str; 28] = [
    "unknown",
    "unk",
    "not known",
    "missing",
    "not available",
    "not applicable",
    "not recorded",
    "not reported",
    "not stated",
    "not specified",
    "not evaluated",
    "not assessed",
    "not done",
    "not asked",
    "no data",
    "no answer",
    "don't know",
    "refused",
    "declined",
    "nask",
    "asku",
    "navu",
    "n/d",
    "n.d.",
    "unbekannt",
    "k.a.",
    "inconnu",
    "desconocido",
];
const ERRORS: [&str; 12] = [
    "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#NV", "#WERT!",
    ERROR,
];
/// Stands for any error cell of a workbook.
pub(crate) const ERROR: &str = "#ERROR!";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    Missing,
    /// A spreadsheet's error value.
    Error,
    Number(f64, Notation),
    Text,
}

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

/// What a number's spelling tells of the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notation {
    /// Nothing: `12`.
    Plain,
    /// That it is this one: `1.5` and `1,234,567` imply a point.
    Implies(Mark),
    /// This mark may be decimal or group thousands: `1,234`. The value takes it as decimal.
    Either(Mark),
}

impl Mark {
    pub fn symbol(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

#[inline(always)]
pub(crate) fn classify(bytes: &[u8]) -> Cell {
    match short(bytes) {
        Some(number) => number,
        None => simple(bytes, Mark::Point).unwrap_or_else(|| classify_slowly(bytes)),
    }
}

/// Up to eight characters that are digits and at most one point, as most cells are. They are read as one word, since
/// a loop would mispredict its end. Both sides of the division are exact, so it rounds correctly (Clinger's fast path).
#[inline(always)]
fn short(bytes: &[u8]) -> Option<Cell> {
    const TENS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let is_negative = bytes.first() == Some(&b'-');
    let text = &bytes[usize::from(is_negative)..];
    if text.len() > 8 || !text.first()?.is_ascii_digit() {
        return None;
    }
    // The last character goes in the top byte, with zeros before the first.
    let mut digits = (word(text) ^ (EACH * u64::from(b'0'))) << (64 - 8 * text.len());
    let others = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let (mut decimals, mut notation) = (0, Notation::Plain);
    if others != 0 {
        let point = others.trailing_zeros() - 7;
        if !others.is_power_of_two() || (digits >> point) as u8 != b'.' ^ b'0' {
            return None;
        }
        let before = (1 << point) - 1;
        (digits, decimals) = ((digits & before) << 8 | digits & !before << 8, 7 - point as usize / 8);
        let may_group = (decimals == 3) & (text.len() <= 7) & (text[0] != b'0');
        notation = if may_group { Notation::Either(Mark::Point) } else { Notation::Implies(Mark::Point) };
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    let magnitude = f64::from(fours as u32 * 10_000 + (fours >> 32) as u32) / TENS[decimals];
    Some(Cell::Number(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63), notation))
}

/// One to eight bytes, the first lowest.
#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first))
                | u64::from(u32::from_le_bytes(last)) << (8 * (bytes.len() - 4))
        }
        _ => [0, bytes.len() / 2, bytes.len() - 1]
            .iter()
            .fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)),
    }
}

fn classify_slowly(bytes: &[u8]) -> Cell {
    if let Some(number) = with_decimal_comma(bytes) {
        return number;
    }
    let text = encoding::text(bytes);
    let text = unwrap(&text);
    // "Na" is sodium.
    if text != "Na" && MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(text)) {
        Cell::Missing
    } else if ERRORS.contains(&text) {
        Cell::Error
    } else {
        formatted(text.strip_prefix('\'').unwrap_or(text)).unwrap_or(Cell::Text)
    }
}

/// Strips spaces, and the quotes of `'text'` and `="text"`.
pub(crate) fn unwrap(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}'));
    let between = |open: &str, close: char| text.strip_prefix(open)?.strip_suffix(close);
    between("'", '\'').or_else(|| between("=\"", '"')).map_or(text, str::trim)
}

/// Whether a cell that holds `text` is missing in any column.
pub fn reads_as_missing(text: &str) -> bool {
    matches!(classify(text.as_bytes()), Cell::Missing | Cell::Error)
}

pub(crate) fn is_placeholder(text: &str) -> bool {
    // Stata's further missing values are .a to .z.
    matches!(text.as_bytes(), [b'.', b'a'..=b'z'])
        || PLACEHOLDERS.iter().any(|mark| mark.eq_ignore_ascii_case(text))
}

/// Registries put such labels in brackets.
pub(crate) fn says_unknown(text: &str) -> bool {
    let text = text.trim_matches(['[', ']', '(', ')']);
    UNKNOWNS.iter().any(|label| label.eq_ignore_ascii_case(text))
}

/// How many zeros a number is written with that add nothing to its value.
#[inline]
pub(crate) fn leading_zeros(mut number: &[u8]) -> u8 {
    while let [b'=' | b'"' | b'\'', rest @ ..] = number {
        number = rest;
    }
    let mut zeros = 0u8;
    while let [b'0', b'0'..=b'9', ..] = number {
        zeros = zeros.saturating_add(1);
        number = &number[1..];
    }
    zeros
}

/// A number as programs write it. Its point stands for `mark` in the file.
#[inline]
fn simple(bytes: &[u8], mark: Mark) -> Option<Cell> {
    let value = fast_float2::parse::<f64, _>(bytes).ok().filter(|value| value.is_finite())?;
    let digits = if matches!(bytes[0], b'-' | b'+') { &bytes[1..] } else { bytes };
    let notation = match digits.iter().position(|&byte| byte == b'.') {
        None => Notation::Plain,
        Some(point @ 1..=3)
            if digits.len() == point + 4
                && digits[0] != b'0'
                && digits[point + 1..].iter().all(u8::is_ascii_digit) =>
        {
            Notation::Either(mark)
        }
        Some(_) => Notation::Implies(mark),
    };
    Some(Cell::Number(value, notation))
}

fn with_decimal_comma(bytes: &[u8]) -> Option<Cell> {
    let comma = bytes.iter().position(|&byte| byte == b',')?;
    let mut buffer = [0; 64];
    let copy = buffer.get_mut(..bytes.len())?;
    copy.copy_from_slice(bytes);
    copy[comma] = b'.';
    simple(copy, Mark::Comma)
}

/// A number as people write it: with grouped thousands, a typographic minus or full-width digits.
fn formatted(text: &str) -> Option<Cell> {
    let mut buffer = [0; 64];
    let mut len = 0;
    for c in text.chars() {
        *buffer.get_mut(len)? = match c {
            '0'..='9' | '.' | ',' | '+' | '-' | 'e' | 'E' => c as u8,
            '０'..='９' | '．' | '－' => (c as u32 - 0xFEE0) as u8,
            '−' => b'-',
            ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '’' => b' ',
            _ => return None,
        };
        len += 1;
    }
    let bytes = &buffer[..len];
    simple(bytes, Mark::Point)
        .or_else(|| with_decimal_comma(bytes))
        .or_else(|| grouped(bytes, Mark::Point))
        .or_else(|| grouped(bytes, Mark::Comma))
}

/// A number of at most 64 bytes whose decimal mark is `mark`, in groups of three digits.
fn grouped(bytes: &[u8], mark: Mark) -> Option<Cell> {
    let (decimal, other) = (mark.symbol() as u8, mark.other().symbol() as u8);
    let separator = if bytes.contains(&b' ') { b' ' } else { other };
    let unsigned = bytes.strip_prefix(b"-").or_else(|| bytes.strip_prefix(b"+")).unwrap_or(bytes);
    let mut parts = unsigned.splitn(2, |&byte| byte == decimal);
    let (whole, fraction) = (parts.next()?, parts.next());
    let digits = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
    let mut groups = whole.split(|&byte| byte == separator);
    let well_formed = matches!(groups.next()?, first @ [b'1'..=b'9', ..] if first.len() <= 3 && digits(first))
        && groups.all(|group| group.len() == 3 && digits(group))
        && fraction.is_none_or(digits);
    if !well_formed {
        return None;
    }
    let (mut buffer, mut len) = ([0; 64], 0);
    for (slot, &byte) in buffer.iter_mut().zip(bytes.iter().filter(|&&byte| byte != separator)) {
        *slot = if byte == decimal { b'.' } else { byte };
        len += 1;
    }
    let notation =
        if separator == b' ' && fraction.is_none() { Notation::Plain } else { Notation::Implies(mark) };
    Some(Cell::Number(fast_float2::parse(&buffer[..len]).ok()?, notation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_cells_are_read_as_the_general_parser_reads_them() {
        let mut state = 1u64;
        let mut next = |count: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % count
        };
        let (alphabet, mut read) = (b"00123456789999..-/:e,\xff\xba", 0);
        for _ in 0..200_000 {
            let text = Vec::from_iter((0..next(11)).map(|_| alphabet[next(alphabet.len())]));
            if let Some(cell) = short(&text) {
                assert_eq!(
                    format!("{:?}", Some(cell)),
                    format!("{:?}", simple(&text, Mark::Point)),
                    "{text:?}"
                );
                read += 1;
            }
        }
        assert!(
            read > 20_000
                && ["-1234.567", "99999999", "7"].iter().all(|text| short(text.as_bytes()).is_some())
        );
    }
}
