//! One file for each subcommand.

mod audit;
mod compile;
mod datasets;
mod demo;
mod eval;
mod fed;
mod gwas;
mod identity;
mod image;
mod inspect;
mod keygen;
mod models;
mod passphrase;
mod plan;
mod predict;
pub mod score;
mod site;
mod stats;
mod study;
mod train;
mod ui;
mod upload;

use analytics::Skipped;
use anyhow::Result;
use ckks_core::formula::Formula;
use messages::counted;

use crate::columns::{by_urgency, choose_columns, column_names};
use crate::options::Common;
use crate::output;
use crate::remedies::with_flags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Statistics and scores of the Wisconsin breast cancer table, beside the plaintext ones
    Demo(demo::Demo),
    /// Studies across hospitals, under a key that nobody holds: the analyst's side
    #[command(subcommand)]
    Study(Box<study::Study>),
    /// Answer a study's requests from this hospital's export
    Site(site::Site),
    /// Make a party's identity for studies
    Identity(identity::Identity),
    /// Turn an ONNX model into one that a server can run on encrypted inputs
    Compile(compile::Compile),
    /// A model's outputs for rows, arrays or images that its server never sees
    Predict(predict::Predict),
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
    /// Make a key folder: a secret key, and its public keys
    Keygen(keygen::Keygen),
    /// Add, change or remove the passphrase of a secret key or an identity
    Passphrase(passphrase::Passphrase),
    /// Encrypt a table into a data set that the server keeps, or append to one
    Upload(upload::Upload),
    /// Create, list or delete a server's data sets, invite to one, or withdraw an upload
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
    /// Print a script that completes this command in a shell
    Completions(terminal::Completions),
}

impl Command {
    pub fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Audit(command) => command.run(common),
            Self::Demo(command) => command.run(common),
            Self::Study(command) => command.run(common),
            Self::Site(command) => command.run(common),
            Self::Identity(command) => command.run(common),
            Self::Compile(command) => command.run(common),
            Self::Predict(command) => command.run(common),
            Self::Stats(command) => command.run(common),
            Self::Train(command) => command.run(common),
            Self::Score(command) => command.run(common),
            Self::Gwas(command) => command.run(common),
            Self::Eval(command) => command.run(common),
            Self::Plan(command) => command.run(common),
            Self::Image(command) => command.run(common),
            Self::Inspect(command) => command.run(common),
            Self::Keygen(command) => command.run(common),
            Self::Passphrase(command) => command.run(common),
            Self::Upload(command) => command.run(common),
            Self::Datasets(command) => command.run(common),
            Self::Models(command) => command.run(common),
            Self::Fed(command) => command.run(common),
            Self::Ui(command) => command.run(common),
            Self::Completions(shell) => Ok(shell.print::<crate::Arguments>("tacit")?),
        }
    }
}

/// An error shows the formula on a line of its own, and points at the place from the next.
fn parse_formula(text: &str) -> Result<Formula> {
    Ok(Formula::parse(text).map_err(|error| output::Lines(error.to_string()))?)
}

fn skipped_lines(skipped: &[Skipped]) -> String {
    const MOST: usize = 10;
    let rest = (skipped.len() > MOST)
        .then(|| format!("skipped {}, which --json lists\n", counted(skipped.len() - MOST, "more column")));
    by_urgency(skipped)
        .iter()
        .take(MOST)
        .map(|s| {
            output::printable(&format!("skipped {}: {}", s.name, with_flags(&s.reason, &s.remedies))) + "\n"
        })
        .chain(rest)
        .collect()
}
