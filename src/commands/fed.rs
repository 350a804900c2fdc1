//! `tacit fed`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use analytics::Run;
use anyhow::Result;
use ckks_core::SecretKey;
use ckks_core::internal::OutputFile;
use ckks_core::internal::compact::is_compact;
use ckks_core::wire::KeyFolder;
use federated::{self as fed, Capacity, Site, Sum, Summary, Update, Weights, remote};
use serde::Serialize;

use crate::options::{Backend, Common, Compute, Encrypting, require_distinct};
use crate::output;
use crate::passphrases::{self, unlocked};

#[derive(clap::Subcommand)]
pub enum Fed {
    /// Encrypt one site's weights; the public key is enough, and the secret key halves the update
    Encrypt(Encrypt),
    /// Add up updates or earlier sums, with no key
    Aggregate(Aggregate),
    /// Decrypt a sum to the mean of the weights, weighted by samples
    Decrypt(Decrypt),
}

#[derive(clap::Args)]
pub struct Encrypt {
    /// A safetensors file
    weights: PathBuf,
    /// How many samples the weights were trained on; it is not encrypted
    #[arg(long, value_name = "N")]
    samples: u64,
    /// The round of training; updates of two rounds are not added
    #[arg(long, value_name = "R")]
    round: Option<u64>,
    /// This site's name, which is not encrypted; two updates of one site are not added
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// Leave out this tensor; * stands for any text, and the flag can be repeated
    #[arg(long, value_name = "TENSOR")]
    exclude: Vec<String>,
    /// The file to write
    #[arg(long, value_name = "UPDATE")]
    out: PathBuf,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    encrypting: Encrypting,
}

#[derive(clap::Args)]
#[command(mut_arg("server", |server| server.help(
    "The server that adds; its token comes from TACIT_TOKEN [default: none, this process adds]"
)))]
pub struct Aggregate {
    /// Updates, or earlier sums
    #[arg(value_name = "UPDATE", required = true)]
    updates: Vec<PathBuf>,
    /// The file to write
    #[arg(long, value_name = "SUM")]
    out: PathBuf,
    #[command(flatten)]
    compute: Compute,
}

#[derive(clap::Args)]
pub struct Decrypt {
    /// What `tacit fed aggregate` wrote
    sum: PathBuf,
    /// Refuse a sum of any other round
    #[arg(long, value_name = "R")]
    round: Option<u64>,
    /// The safetensors file to write
    #[arg(long, value_name = "WEIGHTS")]
    out: PathBuf,
    #[command(flatten)]
    keys: Keys,
}

#[derive(clap::Args)]
struct Keys {
    /// The folder that `tacit keygen --for fed` made
    #[arg(long, value_name = "DIR")]
    keys: PathBuf,
    #[command(flatten)]
    backend: Backend,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: Summary,
    run: Run,
}

impl Fed {
    pub fn run(self, common: &Common) -> Result<()> {
        let (report, out) = match &self {
            Self::Encrypt(command) => (command.run()?, &command.out),
            Self::Aggregate(command) => (command.run()?, &command.out),
            Self::Decrypt(command) => (command.run()?, &command.out),
        };
        output::report_on(out, common, &report, || {
            let Summary { updates, samples, tensors, values, round, .. } = report.summary;
            let round = round.map(|round| format!("round {round}, ")).unwrap_or_default();
            let (out, run) = (output::path(out), output::run(&report.run));
            format!(
                "wrote {out}: {round}updates {updates}, samples {samples}, tensors {tensors}, values {values}\n{run}"
            )
        })
    }
}

impl Keys {
    fn open(&self, out: &Path) -> Result<KeyFolder<Capacity>> {
        let folder = KeyFolder::open(&self.keys, fed::PURPOSE, self.backend.engine)?;
        require_distinct(out, &folder.public_path()).map(|()| folder)
    }
}

impl Encrypt {
    fn run(&self) -> Result<Report> {
        let encryptor = self.encrypting.choice()?;
        require_distinct(&self.out, &self.weights)?;
        let folder = self.keys.open(&self.out)?;
        folder.keys().public_key().warning().into_iter().for_each(output::warn);
        let (mut run, mut file) = (Run::new(folder.context()), OutputFile::create(&self.out)?);
        let site = self.site(folder)?.with_encryptor(encryptor);
        let excluded: Vec<_> = self.exclude.iter().map(String::as_str).collect();
        let weights = run.time("read", || Weights::read_without(&self.weights, &excluded))?;
        let summary =
            run.time("encrypt", || site.encrypt(&weights, self.samples, &mut file, &name(&self.out)))?;
        file.commit()?;
        Ok(Report { summary, run })
    }

    fn site(&self, folder: KeyFolder<Capacity>) -> Result<Site> {
        let mut site = Site::new(folder.keys().public_key().clone(), *folder.note())?;
        if let Some(name) = &self.site {
            site = site.named(name)?;
        }
        if let Some(round) = self.round {
            site = site.in_round(round);
        }
        // The secret only makes the update smaller, so it is never asked for, and its lack stops nothing.
        let path = folder.secret_path();
        let is_at_hand = path.exists() && (!SecretKey::is_locked(&path) || passphrases::is_given());
        if is_at_hand && is_compact(folder.context().parameters()) {
            match unlocked(folder).and_then(|folder| Ok(folder.secret()?)) {
                Ok(secret) => site = site.with_secret(Arc::new(secret))?,
                Err(error) => {
                    output::warn(&format!("the public key is used, which doubles the update: {error}"))
                }
            }
        }
        Ok(site)
    }
}

impl Aggregate {
    fn run(&self) -> Result<Report> {
        self.updates.iter().try_for_each(|update| require_distinct(&self.out, update))?;
        let mut file = OutputFile::create(&self.out)?;
        let (updates, out) = (self.open(), name(&self.out));
        let (summary, run) = if self.compute.names_a_server() {
            self.compute.with_client(|client| remote::aggregate(&client.0, updates, &mut file, &out))?
        } else {
            let start = Instant::now();
            let (summary, context) = Sum::stream(updates, &mut file, &out)?;
            let mut run = Run::new(&context);
            run.add_time("aggregate", start.elapsed());
            (summary, run)
        };
        file.commit()?;
        Ok(Report { summary, run })
    }

    /// Each is opened only when its turn comes.
    fn open(&self) -> impl ExactSizeIterator<Item = encryptors::Result<Update<File>>> + Send {
        let progress = output::progress("adding");
        self.updates.iter().enumerate().map(move |(done, path)| {
            progress(done, self.updates.len());
            Update::open(path, self.compute.backend)
        })
    }
}

impl Decrypt {
    fn run(&self) -> Result<Report> {
        require_distinct(&self.out, &self.sum)?;
        let folder = unlocked(self.keys.open(&self.out)?)?;
        let secret = folder.secret()?;
        let sum = Update::open(&self.sum, self.keys.backend.engine)?;
        let mut sum = sum.require_capacity(folder.id(), *folder.note())?;
        if let Some(round) = self.round {
            sum = sum.require_round(round)?;
        }
        let warning = sum.warning();
        let (summary, mut run) = (sum.summary(), Run::new(secret.context()));
        run.time("decrypt", || sum.decrypt(&secret))?.save(&self.out)?;
        warning.as_deref().into_iter().for_each(output::warn);
        if summary.updates == 1 {
            let sum = self.sum.display();
            output::warn(&format!("{sum} holds one update, so these are one site's own weights"));
        }
        Ok(Report { summary, run })
    }
}

fn name(path: &Path) -> String {
    path.display().to_string()
}
