//! `tacit keygen`.

use std::fmt::Display;
use std::path::PathBuf;

use analytics::{Run, dataset};
use anyhow::{Result, bail};
use clap::builder::PossibleValue;
use federated::{self as fed, Capacity};
use key_purpose::KeyPurpose;
use serde_json::json;

use super::image;
use crate::options::{Backend, Common, Usage};
use crate::output;
use crate::passphrases::Protection;

#[derive(clap::Args)]
pub struct Keygen {
    /// What the keys are for
    #[arg(long = "for", value_name = "PURPOSE", default_value = dataset::PURPOSE, value_parser = [
        PossibleValue::new(dataset::PURPOSE).help("Data sets that a server keeps"),
        PossibleValue::new(fed::PURPOSE).help("Federated averaging"),
        PossibleValue::new(imaging::PURPOSE).help("Image processing"),
    ])]
    purpose: String,
    /// The folder to make
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    protection: Protection,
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
    /// Decrypt no sum of fewer sites; each site must then give its name
    #[arg(long, value_name = "N")]
    min_sites: Option<usize>,
    /// Leave a level for the nemesis encryptor; it makes updates far larger
    #[arg(long)]
    spare_level: bool,
}

/// These flags have no default in the parser, so that one given for another purpose can be refused.
fn with_default(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}

impl FedCapacity {
    fn capacity(&self) -> Capacity {
        let mut capacity = Capacity::default();
        capacity.weight_range = self.weight_range.unwrap_or(capacity.weight_range);
        capacity.integer_range = self.integer_range.unwrap_or(capacity.integer_range);
        capacity.samples = self.max_samples.unwrap_or(capacity.samples);
        capacity.min_sites = self.min_sites.unwrap_or(capacity.min_sites);
        capacity.spare_level = self.spare_level;
        capacity
    }
}

impl Keygen {
    pub fn run(self, common: &Common) -> Result<()> {
        self.require_one_purpose()?;
        let purpose = self.purpose()?;
        let passphrase = self.protection.passphrase()?;
        let secret = purpose.generate(self.backend.engine)?;
        let mut run = Run::new(secret.context());
        let folder =
            run.time("keys", || purpose.save(&self.out, &secret, passphrase.as_ref().map(|it| it as _)))?;
        let key = folder.id().to_string();
        let json = json!({ "keys_for": purpose.name(), "key": key, "capacity": folder.note(), "run": run });
        output::report(common, &json, || {
            let share = match purpose {
                KeyPurpose::Stats(_) => format!(
                    "keep {} to yourself, and back it up\n\
                     next, create a data set with `tacit upload` or `tacit datasets create`; that writes the invitation to share",
                    output::path(&self.out)
                ),
                _ => format!(
                    "share {}, and never the secret.key beside it",
                    output::path(&folder.public_path())
                ),
            };
            format!("made key {key}; {share}\n{}", output::run(&run))
        })
    }

    fn purpose(&self) -> Result<KeyPurpose> {
        Ok(match &self.purpose[..] {
            fed::PURPOSE => KeyPurpose::Fed(self.fed.capacity()),
            imaging::PURPOSE => KeyPurpose::Image(self.ops.plan_for_keys()?),
            _ => {
                let mut capacity = dataset::Capacity::default();
                capacity.rows = self.max_rows.unwrap_or(capacity.rows);
                KeyPurpose::Stats(capacity)
            }
        })
    }

    fn require_one_purpose(&self) -> Result<()> {
        let flags = [
            ("max-rows", self.max_rows.is_some(), dataset::PURPOSE),
            ("weight-range", self.fed.weight_range.is_some(), fed::PURPOSE),
            ("integer-range", self.fed.integer_range.is_some(), fed::PURPOSE),
            ("max-samples", self.fed.max_samples.is_some(), fed::PURPOSE),
            ("min-sites", self.fed.min_sites.is_some(), fed::PURPOSE),
            ("spare-level", self.fed.spare_level, fed::PURPOSE),
            ("op", !self.ops.texts.is_empty(), imaging::PURPOSE),
        ];
        let chosen = &self.purpose;
        if let Some((flag, _, its)) = flags.iter().find(|(_, given, its)| *given && its != chosen) {
            let text =
                format!("--{flag} does not apply to keys for {chosen}; use --for {its}, or leave it out");
            bail!(Usage(text));
        }
        Ok(())
    }
}
