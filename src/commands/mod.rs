//! One file for each subcommand.

mod audit;
mod demo;
mod fed;
mod image;
mod keygen;
mod score;
mod stats;
mod train;

use anyhow::Result;

use crate::options::Common;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Statistics and scores of the Wisconsin breast cancer table, beside the plaintext ones
    Demo(demo::Demo),
    /// The count, mean and variance of each numeric column, computed under encryption
    Stats(stats::Stats),
    /// Fit a logistic model, on this machine
    Train(train::Train),
    /// The probability that a model gives each row, computed under encryption
    Score(score::Score),
    /// Filter, watermark and match images under encryption
    #[command(subcommand)]
    Image(image::Image),
    /// Make a key folder: a secret key to keep, and a public file to share
    Keygen(keygen::Keygen),
    /// Try to read each encryptor's ciphertexts without the key
    Audit(audit::Audit),
    /// Federated averaging: the mean of many sites' weights, added up under encryption
    #[command(subcommand)]
    Fed(fed::Fed),
}

impl Command {
    pub fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Audit(command) => command.run(common),
            Self::Demo(command) => command.run(common),
            Self::Stats(command) => command.run(common),
            Self::Train(command) => command.run(common),
            Self::Score(command) => command.run(common),
            Self::Image(command) => command.run(common),
            Self::Keygen(command) => command.run(common),
            Self::Fed(command) => command.run(common),
        }
    }
}

/// The names in lists such as `A,B`. A list that is itself a column's name, commas and all, is that name.
fn column_names(lists: &[String], table: &analytics::Table) -> Vec<String> {
    let known = table.names();
    let split = |list: &String| match known.contains(&list.trim()) {
        true => vec![list.trim().to_owned()],
        false => list.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    lists.iter().flat_map(split).collect()
}

fn skipped_lines(skipped: &[analytics::Skipped]) -> String {
    skipped.iter().map(|s| crate::output::printable(&format!("skipped {}: {}\n", s.name, s.reason))).collect()
}
