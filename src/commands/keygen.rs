//! `tacit keygen`.

use std::fmt::Display;
use std::path::PathBuf;

use analytics::{Run, dataset};
use anyhow::{Result, bail};
use ckks_core::wire::KeyFolder;
use ckks_core::{Context, KeySet, Parameters, SecretKey};
use federated::{self as fed, Capacity};
use serde::Serialize;
use serde_json::json;

use super::image;
use crate::options::{Backend, Common, Usage};
use crate::output;

#[derive(clap::Args)]
pub struct Keygen {
    /// What the keys are for
    #[arg(long = "for", value_name = "PURPOSE", default_value = "stats")]
    purpose: Purpose,
    /// The folder to make
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    backend: Backend,
    #[arg(long, value_name = "N", help_heading = "Capacity, with --for stats")]
    #[arg(help = with_default("The most rows in one data set", dataset::Capacity::default().rows))]
    max_rows: Option<usize>,
    #[command(flatten)]
    fed: FedCapacity,
    #[command(flatten, next_help_heading = "The chain to fit, with --for image [default: general keys]")]
    ops: image::Ops,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Purpose {
    /// Data sets that a server keeps
    Stats,
    /// Federated averaging
    Fed,
    /// Image processing
    Image,
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Stats => dataset::PURPOSE,
            Self::Fed => fed::PURPOSE,
            Self::Image => imaging::PURPOSE,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity, with --for fed")]
struct FedCapacity {
    #[arg(long, value_name = "X")]
    #[arg(help = with_default("The largest magnitude of a weight", Capacity::default().weight_range))]
    weight_range: Option<f64>,
    #[arg(long, value_name = "N")]
    #[arg(help = with_default("The largest magnitude in an integer buffer", Capacity::default().integer_range))]
    integer_range: Option<u64>,
    #[arg(long, value_name = "N")]
    #[arg(help = with_default("The most samples in one sum, over all sites", Capacity::default().samples))]
    max_samples: Option<u64>,
    /// Leave a level for the nemesis encryptor; it makes updates larger
    #[arg(long)]
    spare_level: bool,
}

/// These flags have no default in the parser, so that one given for another purpose can be seen.
fn with_default(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}

impl FedCapacity {
    fn capacity(&self) -> Capacity {
        let mut capacity = Capacity::default();
        capacity.weight_range = self.weight_range.unwrap_or(capacity.weight_range);
        capacity.integer_range = self.integer_range.unwrap_or(capacity.integer_range);
        capacity.samples = self.max_samples.unwrap_or(capacity.samples);
        capacity.spare_level = self.spare_level;
        capacity
    }
}

impl Keygen {
    pub fn run(self, common: &Common) -> Result<()> {
        self.require_one_purpose()?;
        match self.purpose {
            Purpose::Stats => {
                let mut capacity = dataset::Capacity::default();
                capacity.rows = self.max_rows.unwrap_or(capacity.rows);
                self.make(common, capacity.parameters()?, &capacity.keys(), capacity)
            }
            Purpose::Image => {
                let plan = self.ops.plan_for_keys()?;
                self.make(common, plan.parameters, &plan.keys, plan.capacity)
            }
            Purpose::Fed => {
                let capacity = self.fed.capacity();
                self.make(common, capacity.parameters()?, &KeySet::new(), capacity)
            }
        }
    }

    fn require_one_purpose(&self) -> Result<()> {
        let flags = [
            ("max-rows", self.max_rows.is_some(), Purpose::Stats),
            ("weight-range", self.fed.weight_range.is_some(), Purpose::Fed),
            ("integer-range", self.fed.integer_range.is_some(), Purpose::Fed),
            ("max-samples", self.fed.max_samples.is_some(), Purpose::Fed),
            ("spare-level", self.fed.spare_level, Purpose::Fed),
            ("op", !self.ops.texts.is_empty(), Purpose::Image),
        ];
        if let Some((flag, _, purpose)) = flags.iter().find(|(_, given, its)| *given && *its != self.purpose)
        {
            let (its, chosen) = (purpose.name(), self.purpose.name());
            bail!(Usage(format!(
                "--{flag} does not apply to keys for {chosen}; use --for {its}, or leave it out"
            )));
        }
        Ok(())
    }

    fn make(
        &self,
        common: &Common,
        parameters: Parameters,
        set: &KeySet,
        capacity: impl Serialize,
    ) -> Result<()> {
        let (purpose, context) = (self.purpose.name(), Context::new(parameters, self.backend.engine)?);
        let mut run = Run::new(&context);
        let folder = run.time("keys", || {
            KeyFolder::create(&self.out, purpose, capacity, &SecretKey::generate(&context)?, set)
        })?;
        let key = folder.id().to_string();
        output::report(
            common,
            &json!({ "keys_for": purpose, "key": key, "capacity": folder.note(), "run": run }),
            || {
                let public = output::path(&folder.public_path());
                format!(
                    "made key {key}; share {public}, and never the secret.key beside it\n{}",
                    output::run(&run)
                )
            },
        )
    }
}
