//! What `tacit` and `bench` share in printing. Internal to Tacit: it makes no promise of stability.

mod table;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
pub use table::{Table, listing, table};

/// Prints `json` if it was asked for, and otherwise what `text` gives.
pub fn print<T: Display>(as_json: bool, json: &impl Serialize, text: impl FnOnce() -> T) -> io::Result<()> {
    print_to(&mut io::stdout().lock(), as_json, json, text)
}

/// As [`print()`], to another stream.
pub fn print_to<T: Display>(
    out: &mut dyn Write,
    as_json: bool,
    json: &impl Serialize,
    text: impl FnOnce() -> T,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let written = match as_json {
        true => serde_json::to_writer(&mut out, json).map_err(io::Error::from),
        false => write!(out, "{}", text()),
    };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes one line to standard error, unless that is closed.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// A [`note`] that is marked as a warning.
pub fn warn(warning: &str) {
    note(&format!("warning: {warning}"));
}

/// A bar of this many `steps` that shows on a terminal, until it is dropped.
pub fn progress(doing: &'static str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::new(steps as u64).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// `text` as part of one line, with nothing that a terminal would act on. All text from a user, a file or a server
/// goes through this, so that it cannot pass for the program's own words.
pub fn printable(text: &str) -> String {
    // Unicode's own ends of lines, and what turns the rest of a line round.
    let is_layout = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || is_layout(c), "\u{fffd}")
}

/// The subcommand `completions`.
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    /// Prints the script for `program`, whose arguments are `P`.
    pub fn print<P: clap::CommandFactory>(&self, program: &str) -> io::Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut P::command(), program, &mut script);
        print(false, &(), || String::from_utf8_lossy(&script))
    }
}

/// The command line, or an exit with the parser's message.
pub fn arguments<P: clap::Parser>() -> P {
    P::try_parse().unwrap_or_else(|error| {
        // The message repeats what was wrong, which may be any name that a wildcard matched.
        let shown = std::env::args_os().map(|argument| printable(&argument.to_string_lossy()));
        P::try_parse_from(shown).err().unwrap_or(error).exit()
    })
}
