//! `bench paper NAME`: a paper's experiments, with our figures beside the published ones.

mod icheetah;
mod medical;
mod nemesis;
mod parameters;
mod rerun;
mod trial;

use std::path::PathBuf;

use anyhow::Result;
use ckks_core::Engine;

use rerun::Rerun;

#[derive(clap::Args)]
#[command(subcommand_value_name = "NAME", subcommand_help_heading = "Papers")]
pub struct Options {
    #[command(subcommand)]
    paper: Paper,
    /// Only a few small points, in seconds
    #[arg(long, global = true)]
    quick: bool,
    /// Every point and repeat of the paper, with nothing extrapolated. It can take hours
    #[arg(long, global = true, conflicts_with = "quick")]
    full: bool,
}

#[derive(clap::Subcommand)]
enum Paper {
    /// The medical paper's latencies, row by row and packed
    Medical,
    /// The parameter paper's sweeps, with key sizes
    Parameters,
    /// iCHEETAH's encryption time by image size, and its quality figures
    Icheetah {
        /// Your own image, resized to each of the paper's sizes [default: a made-up one]
        #[arg(long, value_name = "FILE")]
        image: Option<PathBuf>,
    },
    /// Nemesis's four methods on a network's weights, and its stages by batch size
    Nemesis,
}

/// How much of a paper to run.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Effort {
    Quick,
    Usual,
    Full,
}

impl Effort {
    fn pick<T>(self, quick: T, usual: T, full: T) -> T {
        match self {
            Self::Quick => quick,
            Self::Usual => usual,
            Self::Full => full,
        }
    }
}

pub fn measure(options: &Options, engine: Engine) -> Result<Rerun> {
    let effort = match (options.quick, options.full) {
        (false, false) => Effort::Usual,
        (true, false) => Effort::Quick,
        (false, true) => Effort::Full,
        // clap does not see a conflict between the two sides of a subcommand.
        (true, true) => anyhow::bail!("--quick and --full contradict each other; give one"),
    };
    match &options.paper {
        Paper::Medical => medical::rerun(effort, engine),
        Paper::Parameters => parameters::rerun(effort, engine),
        Paper::Icheetah { image } => icheetah::rerun(effort, engine, image.as_deref()),
        Paper::Nemesis => nemesis::rerun(effort, engine),
    }
}
