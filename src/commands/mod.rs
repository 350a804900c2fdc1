//! One file for each subcommand.

mod audit;
mod datasets;
mod demo;
mod eval;
mod fed;
mod gwas;
mod image;
mod inspect;
mod keygen;
mod models;
mod plan;
pub mod score;
mod stats;
mod train;
mod ui;
mod upload;

use analytics::{Column, Skipped, Table};
use anyhow::{Result, bail};
use ckks_core::formula::Formula;
use messages::counted;

use crate::options::Common;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Statistics and scores of the Wisconsin breast cancer table, beside the plaintext ones
    Demo(demo::Demo),
    /// The count, mean and variance of each numeric column, computed under encryption
    Stats(stats::Stats),
    /// Fit a logistic model, on this machine or under encryption
    Train(train::Train),
    /// The probability that a model gives each row, computed under encryption
    Score(score::Score),
    /// Test each SNP for association with a label, from counts made under encryption
    Gwas(gwas::Gwas),
    /// Compute a formula of a table's columns under encryption
    Eval(eval::Eval),
    /// Find the parameters for a formula, and what it will cost
    Plan(plan::Plan),
    /// Filter, watermark and match images under encryption
    #[command(subcommand)]
    Image(image::Image),
    /// Make a key folder: a secret key to keep, and a public file to share
    Keygen(keygen::Keygen),
    /// Encrypt a table into a data set that the server keeps, or append to one
    Upload(upload::Upload),
    /// List or delete a server's data sets
    #[command(subcommand)]
    Datasets(datasets::Datasets),
    /// Put, list or delete the models that a server holds
    #[command(subcommand)]
    Models(models::Models),
    /// Describe any of Tacit's files, and check that it is whole; needs no keys
    Inspect(inspect::Inspect),
    /// Try to read each encryptor's ciphertexts without the key
    Audit(audit::Audit),
    /// Federated averaging: the mean of many sites' weights, added up under encryption
    #[command(subcommand)]
    Fed(fed::Fed),
    /// Serve a page on loopback, to try tables, scores and images in a browser
    Ui(ui::Ui),
}

impl Command {
    pub fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Audit(command) => command.run(common),
            Self::Demo(command) => command.run(common),
            Self::Stats(command) => command.run(common),
            Self::Train(command) => command.run(common),
            Self::Score(command) => command.run(common),
            Self::Gwas(command) => command.run(common),
            Self::Eval(command) => command.run(common),
            Self::Plan(command) => command.run(common),
            Self::Image(command) => command.run(common),
            Self::Inspect(command) => command.run(common),
            Self::Keygen(command) => command.run(common),
            Self::Upload(command) => command.run(common),
            Self::Datasets(command) => command.run(common),
            Self::Models(command) => command.run(common),
            Self::Fed(command) => command.run(common),
            Self::Ui(command) => command.run(common),
        }
    }
}

/// The names in lists such as `A,B`. A list that is itself a column's name, commas and all, is that name.
fn column_names(lists: &[String], known: &[&str]) -> Vec<String> {
    let split = |list: &String| match known.contains(&list.trim()) {
        true => vec![list.trim().to_owned()],
        false => list.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    lists.iter().flat_map(split).collect()
}

/// An error shows the formula on a line of its own, and points at the place from the next.
fn parse_formula(text: &str) -> Result<Formula> {
    Ok(Formula::parse(text).map_err(|error| output::Lines(error.to_string()))?)
}

/// Columns with a cell to correct come first, so that thousands of columns of text do not bury them.
pub fn by_urgency(skipped: &[Skipped]) -> Vec<&Skipped> {
    let mut sorted = Vec::from_iter(skipped);
    sorted.sort_by_key(|column| !column.reason.contains("; correct it"));
    sorted
}

fn skipped_lines(skipped: &[Skipped]) -> String {
    const MOST: usize = 10;
    let rest = (skipped.len() > MOST)
        .then(|| format!("skipped {}, which --json lists\n", counted(skipped.len() - MOST, "more column")));
    by_urgency(skipped)
        .iter()
        .take(MOST)
        .map(|s| output::printable(&format!("skipped {}: {}", s.name, s.reason)) + "\n")
        .chain(rest)
        .collect()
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
        bail!("{} has no numeric column{example}; check --delimiter and --decimal", table.name());
    }
    Ok((columns, skipped))
}
