//! The wording that Tacit's errors and warnings share. Internal.

mod remedy;

use std::fmt::Display;

pub use remedy::{Message, Remedy, Setting, flag, for_operator, worded};

/// `count` and a `noun` whose plural takes an s: "1 row", "2 rows".
pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Text from a file, made short and safe for a terminal.
pub fn quote(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few items, quoted.
pub fn list(items: &[impl AsRef<str>]) -> String {
    const MOST: usize = 10;
    let shown = items.iter().take(MOST).map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(", ");
    if items.len() > MOST { format!("{shown} and {} more", items.len() - MOST) } else { shown }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 11].map(|count| super::counted(count, "row")), ["0 rows", "1 row", "11 rows"]);
    }
}
