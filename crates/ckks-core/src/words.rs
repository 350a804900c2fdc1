//! Numbers in sentences.

use std::fmt::Display;

/// `count` and a `noun` whose plural takes an s: "1 row", "2 rows".
pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 11].map(|count| super::counted(count, "row")), ["0 rows", "1 row", "11 rows"]);
    }
}
