//! `tacit keygen`.

use std::path::PathBuf;

use analytics::{Run, dataset};
use anyhow::Result;
use caching::fed::{self, Capacity};
use ckks_core::wire::KeyFolder;
use ckks_core::{Context, Engine, KeySet, Parameters, SecretKey};
use serde::Serialize;
use serde_json::json;

use super::image;
use crate::options::Common;
use crate::output;

#[derive(clap::Args)]
pub struct Keygen {
    /// What the keys are for
    #[arg(long = "for", value_name = "PURPOSE", default_value = "stats")]
    purpose: Purpose,
    /// The folder to make
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The engine: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Engine,
    /// With --for stats, the most rows in one data set
    #[arg(long, value_name = "N", default_value_t = dataset::Capacity::default().rows)]
    max_rows: usize,
    #[command(flatten)]
    fed: FedCapacity,
    #[command(flatten, next_help_heading = "The chain to fit, with --for image [default: general keys]")]
    ops: image::Ops,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Purpose {
    /// Data sets that a server keeps
    Stats,
    /// Federated averaging
    Fed,
    /// Image processing
    Image,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity, with --for fed")]
struct FedCapacity {
    /// The largest magnitude of a weight
    #[arg(long, value_name = "X", default_value_t = Capacity::default().weight_range)]
    weight_range: f64,
    /// The largest magnitude in an integer buffer
    #[arg(long, value_name = "N", default_value_t = Capacity::default().integer_range)]
    integer_range: u64,
    /// The most samples in one sum, over all sites
    #[arg(long, value_name = "N", default_value_t = Capacity::default().samples)]
    max_samples: u64,
    /// Leave a level for the nemesis encryptor; it makes updates larger
    #[arg(long)]
    spare_level: bool,
}

impl FedCapacity {
    fn capacity(&self) -> Capacity {
        let mut capacity = Capacity::default();
        (capacity.weight_range, capacity.integer_range) = (self.weight_range, self.integer_range);
        (capacity.samples, capacity.spare_level) = (self.max_samples, self.spare_level);
        capacity
    }
}

impl Keygen {
    pub fn run(self, common: &Common) -> Result<()> {
        match self.purpose {
            Purpose::Stats => {
                let mut capacity = dataset::Capacity::default();
                capacity.rows = self.max_rows;
                self.make(common, dataset::PURPOSE, capacity.parameters()?, &capacity.keys(), capacity)
            }
            Purpose::Image => {
                let (plan, note) = self.ops.plan_for_keys()?;
                self.make(common, image::PURPOSE, plan.parameters, &plan.keys, note)
            }
            Purpose::Fed => {
                let capacity = self.fed.capacity();
                self.make(common, fed::PURPOSE, capacity.parameters()?, &KeySet::new(), capacity)
            }
        }
    }

    fn make(
        &self,
        common: &Common,
        purpose: &str,
        parameters: Parameters,
        set: &KeySet,
        note: impl Serialize,
    ) -> Result<()> {
        let context = Context::new(parameters, self.backend)?;
        let mut run = Run::new(&context);
        let folder = run.time("keys", || {
            KeyFolder::create(&self.out, purpose, note, &SecretKey::generate(&context)?, set)
        })?;
        let key = folder.id().to_string();
        output::report(
            common,
            &json!({ "for": purpose, "key": key, "note": folder.note(), "run": run }),
            || {
                let public = output::printable(&folder.public_path().display().to_string());
                format!(
                    "made key {key}; share {public}, and never the secret.key beside it\n{}",
                    output::run(&run)
                )
            },
        )
    }
}
