//! Showing results to people and to programs.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::Path;
use std::sync::Once;

use analytics::{Run, Table};
use anyhow::Result;
use ckks_core::internal::OutputFile;
use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;
pub use terminal::{printable, table, warn};

use crate::remedies;

/// Prints `json` if it was asked for, and otherwise what `text` gives. In that, whatever came from a user, a file or
/// a server must be in a table, quoted by `{:?}`, or [`printable`].
pub fn report<T: Display>(common: &Common, json: &impl Serialize, text: impl FnOnce() -> T) -> Result<()> {
    Ok(terminal::print(common.json, json, text)?)
}

/// The [`report`] of a command that wrote `out`. If that is standard output, the report goes to standard error, so as
/// not to become part of the file.
pub fn report_on(
    out: &Path,
    common: &Common,
    json: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    match OutputFile::is_standard_output(out) {
        true => Ok(terminal::print_to(&mut std::io::stderr(), common.json, json, text)?),
        false => report(common, json, text),
    }
}

/// The [`report`] that something of this `kind` and `name` was stored or deleted, as `change` says.
pub fn report_change(common: &Common, change: &str, kind: &str, name: &str) -> Result<()> {
    report(common, &json!({ change: name }), || printable(&format!("{change} the {kind} {name}")))
}

/// An error whose line ends are all the program's own. Any other is shown on one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lines(pub String);

/// Prints why the command failed.
pub fn error(error: &anyhow::Error) {
    let message = format!("error: {}", remedies::explained(error));
    if error.is::<Lines>() { message.lines().for_each(terminal::note) } else { terminal::note(&message) }
}

/// Says that these `results` must be kept from the server, and any other `remedy`. It does so once, however many there are.
pub fn caution(results: &str, remedy: Option<&str>) {
    static SAID: Once = Once::new();
    let remedy = remedy.map(|remedy| format!(", or {remedy}")).unwrap_or_default();
    SAID.call_once(|| {
        warn(&format!(
            "the last digits of {results} may show the encryption's noise, which can give away the key; keep them \
             from whoever runs the server{remedy}"
        ));
    });
}

/// Whether the answer is yes, or `None` if there can be none.
pub fn confirm(question: &str) -> Option<bool> {
    terminal::note(question);
    let answer = std::io::stdin().lines().next()?.ok()?;
    Some(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// A file's name, as part of a line.
pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A table of each row's number and its value, and a footer. It is printed as it is made, since it may be very long.
pub struct ByRow<'a> {
    pub heading: &'a str,
    pub values: &'a [Option<f64>],
    /// Shown in place of the rows' numbers.
    pub lines: Option<&'a [usize]>,
    pub footer: String,
}

impl Display for ByRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |row: usize| self.lines.map_or(row + 1, |lines| lines[row]);
        let rows =
            self.values.iter().enumerate().map(|(row, &value)| [place(row).to_string(), number(value)]);
        let headings = [if self.lines.is_some() { "line" } else { "row" }, self.heading];
        write!(f, "{}\n\n{}", terminal::Table::new(&headings, rows), self.footer)
    }
}

/// A result by row, with each row's line in the file if a condition left some out.
#[derive(Serialize)]
pub struct WithLines<'a, T> {
    #[serde(flatten)]
    pub result: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<&'a [usize]>,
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
    let bar = terminal::progress(doing, 0);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}

/// Writes each row's probability, with its line in `table`.
pub fn write_scores(
    mut out: impl Write,
    table: Option<&Table>,
    probabilities: &[Option<f64>],
) -> std::io::Result<()> {
    writeln!(out, "row,line,probability")?;
    for (row, probability) in probabilities.iter().enumerate() {
        let probability = probability.map(|p| number(Some(p))).unwrap_or_default();
        let line = table.map(|table| table.line(row).to_string()).unwrap_or_default();
        writeln!(out, "{},{line},{probability}", row + 1)?;
    }
    out.flush()
}

/// Flags of every subcommand.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Worker threads [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Common {
    pub fn start_threads(&self) -> Result<()> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build_global()?)
    }
}
