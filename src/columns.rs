//! Choosing a table's columns, for the subcommands and the page.

use analytics::{Column, Skipped, Table};
use anyhow::{Result, bail};
use messages::{Message, Remedy, Setting};

/// The names in lists such as `A,B`. A list that is itself a column's name, commas and all, is that name.
pub fn column_names(lists: &[String], known: &[&str]) -> Vec<String> {
    let split = |list: &String| match known.contains(&list.trim()) {
        true => vec![list.trim().to_owned()],
        false => list.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    lists.iter().flat_map(split).collect()
}

/// The columns that `lists` name or, with none, every numeric one and the reasons for the rest.
pub fn choose_columns<'a>(lists: &[String], table: &'a Table) -> Result<(Vec<Column<'a>>, Vec<Skipped>)> {
    if !lists.is_empty() {
        let names = column_names(lists, &table.names());
        return Ok((names.iter().map(|name| table.column(name)).collect::<Result<_, _>>()?, Vec::new()));
    }
    let (columns, skipped) = table.numeric();
    if columns.is_empty() {
        let example = skipped.first().map(|s| format!(" ({:?}: {})", s.name, s.reason)).unwrap_or_default();
        let text = format!(
            "{} has no numeric column{example}; check the delimiter and the decimal mark",
            table.name()
        );
        bail!(Message::new(text, &[Remedy::Set(Setting::Delimiter), Remedy::Set(Setting::Decimal)]));
    }
    Ok((columns, skipped))
}

/// Columns with a cell to correct come first, so that thousands of columns of text do not bury them.
pub fn by_urgency(skipped: &[Skipped]) -> Vec<&Skipped> {
    let mut sorted = Vec::from_iter(skipped);
    sorted.sort_by_key(|column| !column.remedies.contains(&Remedy::CorrectCell));
    sorted
}
