//! A column's cells.

use foldhash::HashMap;
use messages::Message;

use crate::texts::Texts;

/// The code of a cell that is no text.
pub(crate) const NO_TEXT: u32 = u32::MAX;

/// What a column holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Numbers, some of which may have value labels. A column without any value is one too.
    #[default]
    Number,
    /// False and true, as 0 and 1.
    Boolean,
    /// Days since 1970-01-01. A time of day is a fraction.
    Date,
    /// Categories or free text, which have labels and no numbers.
    Text,
}

/// A column. Its lists by row end with the last cell that needs them, so that a cell costs 8 bytes as a number and
/// 4 as a category.
#[derive(Clone, Default)]
pub(crate) struct Stored {
    pub kind: Kind,
    /// NaN where the cell is missing or text. In a table, it is whole unless the kind is text.
    pub numbers: Vec<f64>,
    /// The zeros before each number, which tell the code 042 from 0042.
    pub zeros: Vec<u8>,
    /// Each text cell's place in `texts`.
    pub codes: Vec<u32>,
    pub texts: Texts,
    /// The names of some of the numbers, and of some of the texts.
    pub value_labels: Vec<(f64, String)>,
    pub text_labels: Vec<(String, String)>,
    /// Why the kind is text.
    pub why_text: Option<Message>,
    /// Beside text, the line of a number whose mark may group thousands, and the doubt.
    pub doubt: Option<(usize, Message)>,
}

impl Stored {
    pub fn number(&self, row: usize) -> Option<f64> {
        self.numbers.get(row).copied().filter(|number| !number.is_nan())
    }

    /// The numbers that are not missing.
    pub fn values(&self) -> impl Iterator<Item = f64> + Clone {
        self.numbers.iter().copied().filter(|number| !number.is_nan())
    }

    /// The row and the code of each text cell.
    pub fn text_cells(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        let cells = self.codes.iter().enumerate().filter(|&(_, &code)| code != NO_TEXT);
        cells.map(|(row, &code)| (row, code as usize))
    }

    /// How many cells have each of the `texts`, which may be none.
    pub fn text_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.texts.len()];
        self.text_cells().for_each(|(_, code)| counts[code] += 1);
        counts
    }

    pub fn is_empty(&self) -> bool {
        self.values().next().is_none() && self.text_cells().next().is_none()
    }

    /// Whether some number is written with different counts of leading zeros.
    pub fn has_twin_codes(&self) -> bool {
        let mut seen = HashMap::default();
        let is_twin = |row| {
            let zeros = self.zeros.get(row).copied().unwrap_or(0);
            self.number(row).is_some_and(|number| *seen.entry(number.to_bits()).or_insert(zeros) != zeros)
        };
        !self.zeros.is_empty() && (0..self.numbers.len()).any(is_twin)
    }

    /// Makes missing the cells whose text `is_missing`, and gives those texts.
    pub fn drop_texts(&mut self, is_missing: impl Fn(&str) -> bool) -> Vec<String> {
        let missing = Vec::from_iter(self.texts.iter().map(is_missing));
        let mut unseen = missing.clone();
        let mut dropped = Vec::new();
        for code in self.codes.iter_mut().filter(|code| missing.get(**code as usize) == Some(&true)) {
            let code = std::mem::replace(code, NO_TEXT) as usize;
            if std::mem::take(&mut unseen[code]) {
                dropped.push(self.texts.get(code).to_owned());
            }
        }
        dropped
    }

    pub fn keep_rows(&mut self, keep: &[bool]) {
        retain(&mut self.numbers, keep);
        retain(&mut self.zeros, keep);
        retain(&mut self.codes, keep);
    }
}

/// Keeps the items whose place in `keep` is true.
pub(crate) fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}
