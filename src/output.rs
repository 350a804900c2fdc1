//! Showing results to people and to programs.

use analytics::Run;
use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
pub use terminal::{printable, table, warn};

use crate::options::Common;

/// Prints `json` if it was asked for, and otherwise what `text` gives.
pub fn report(common: &Common, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    Ok(terminal::print(common.json, json, text)?)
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
