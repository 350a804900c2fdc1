//! Showing results to people and to programs.

use std::io::{self, BufWriter, Write};

use analytics::Run;
use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::options::Common;

/// Prints `json` if it was asked for, and otherwise what `text` gives.
pub fn report(common: &Common, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match common.json {
        true => serde_json::to_writer(&mut out, json).map_err(io::Error::from),
        false => out.write_all(text().as_bytes()),
    };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn warn(warning: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", printable(warning));
}

/// `text` with nothing that a terminal would act on, but for line ends.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// A table whose first column is text, and whose others are numbers.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// A number that is already rounded to its precision, with all its digits.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(value) if value == 0.0 || (1e-4..1e15).contains(&value.abs()) => value.to_string(),
        Some(value) => format!("{value:e}"),
    }
}

/// Two lines on how a job ran.
pub fn run(run: &Run) -> String {
    let order = ["read", "keys", "encrypt", "server", "decrypt"];
    let mut stages: Vec<_> = run.seconds.iter().collect();
    stages.sort_by_key(|(stage, _)| order.iter().position(|known| known == *stage).unwrap_or(order.len()));
    let stages: Vec<_> = stages.iter().map(|(stage, seconds)| format!("{stage} {seconds:.3} s")).collect();
    let Run { backend, kernel, ring, log_qp, security, .. } = run;
    format!(
        "{backend} backend ({kernel}), ring {ring}, {log_qp}-bit modulus, {security}-bit security\n{}; sent {}, received {}",
        stages.join(", "),
        HumanBytes(run.bytes_up),
        HumanBytes(run.bytes_down)
    )
}

/// A callback of work done and work in all. It draws a bar on a terminal, and clears it when dropped.
pub fn progress(doing: &'static str) -> impl Fn(usize, usize) + Send + Sync + 'static {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::no_length().with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}
