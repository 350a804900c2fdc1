//! Flags that several subcommands share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use analytics::dataset::Dataset;
use analytics::{Client, Condition, ReadOptions, Session, Table};
use analytics_server::{Config, Embedded};
use anyhow::{Result, anyhow, bail};
use ckks_core::Engine;
use clap::Args;
use encryptors::{Choice, Scheme};
use messages::{Message, Remedy, Setting};

use crate::output;
pub use crate::output::Common;
use crate::passphrases::unlocked_dataset;
use crate::remedies::with_flags;

/// Wrong usage that the parser cannot see. It ends the command with the parser's status.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// The engine of a subcommand that needs no server.
#[derive(Args)]
pub struct Backend {
    /// The engine: native or seal
    #[arg(long = "backend", value_name = "NAME", default_value = "native")]
    pub engine: Engine,
}

/// Where, and on what, a job is computed.
#[derive(Args)]
#[command(next_help_heading = "Computing")]
pub struct Compute {
    /// The server that computes; its token comes from TACIT_TOKEN [default: an embedded one, on loopback]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The engine: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    pub backend: Engine,
}

/// The server whose data sets or models are meant.
#[derive(Args)]
pub struct Server {
    /// The server; its token comes from TACIT_TOKEN
    #[arg(long = "server", value_name = "URL")]
    url: String,
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        connect(&self.url)
    }
}

pub fn connect(url: &str) -> Result<Client> {
    let token = std::env::var("TACIT_TOKEN").ok().filter(|token| !token.is_empty());
    let mut client = Client::new(url, token.as_deref())?;
    if let Some(file) = std::env::var_os("TACIT_CA_FILE").filter(|file| !file.is_empty()) {
        // The address and the token are sound, so any fault is the file's.
        client = Client::with_authority(url, token.as_deref(), file.as_ref())
            .map_err(|error| Message::new(error.to_string(), &[Remedy::Set(Setting::CaFile)]))?;
    }
    if let Some(text) = std::env::var_os("TACIT_RETRY_SECONDS").filter(|text| !text.is_empty()) {
        let seconds = text.to_str().and_then(|text| text.trim().parse().ok());
        let seconds = seconds.ok_or_else(|| {
            anyhow!("TACIT_RETRY_SECONDS is {text:?}; give a whole number, or 0 for no retries")
        })?;
        client = client.with_patience(Duration::from_secs(seconds));
    }
    Ok(Client(client.0.with_notice(|error| {
        terminal::note(match error {
            protocol::Error::Refused { retry_after: Some(_), .. } => "the server is busy; waiting for it",
            _ => "the connection to the server failed; trying again",
        })
    })))
}

impl Compute {
    pub fn names_a_server(&self) -> bool {
        self.server.is_some()
    }

    /// Says that `results` that are only rounded must be kept from the server. An embedded one is this program itself.
    pub fn caution(&self, results: &str, remedy: Option<&str>) {
        if self.names_a_server() {
            output::caution(results, remedy);
        }
    }

    /// Does `work` with a client of the chosen server, or of one that lives for this call.
    pub fn with_client<T>(&self, work: impl FnOnce(Client) -> Result<T>) -> Result<T> {
        if let Some(url) = &self.server {
            return work(connect(url)?);
        }
        let mut config = Config::default();
        config.engine = self.backend;
        config.limits = analytics_server::Limits::none();
        let server = Embedded::start(config).map_err(|error| {
            anyhow!("cannot start a server on loopback ({error}); name one with --server")
        })?;
        // It is never busy, so no request need be kept for a retry.
        work(Client(protocol::Connection::embedded(&server.url())?))
    }

    /// As `with_client`, in a session that shows its progress.
    pub fn with_session<T>(
        &self,
        encryptor: Choice,
        work: impl FnOnce(&Session) -> analytics::Result<T>,
    ) -> Result<T> {
        self.with_client(|client| {
            let session = Session::new(client)
                .with_engine(self.backend)
                .with_encryptor(encryptor)
                .with_progress(output::progress("encrypting"));
            Ok(work(&session)?)
        })
    }
}

/// A table, and how to read it where the file does not say.
#[derive(Args)]
pub struct TableFile {
    /// A table: CSV, TSV, Excel, Parquet, SPSS, Stata or SAS
    #[arg(value_name = "TABLE")]
    pub path: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

/// A table on this machine, or a data set that a server keeps.
#[derive(Args)]
pub struct TableOrDataset {
    /// A table: CSV, TSV, Excel, Parquet, SPSS, Stata or SAS
    #[arg(value_name = "TABLE", required_unless_present = "dataset")]
    pub path: Option<PathBuf>,
    /// A data set on the server, in place of a table
    #[arg(long, value_name = "NAME", requires_all = ["keys", "server"])]
    #[arg(conflicts_with_all = ["path", "condition", "TableFormat", "Encrypting"])]
    dataset: Option<String>,
    /// The data set's key folder, with its secret key; a table gets keys of its own for each run
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub enum Rows {
    /// With the time that it took to read.
    Table(Table, Duration),
    Stored(Dataset),
}

impl TableOrDataset {
    pub fn kept_lines(&self, table: &Table) -> Option<Vec<usize>> {
        self.reading.kept_lines(table)
    }

    pub fn open(&self, engine: Engine) -> Result<Rows> {
        match (&self.path, &self.dataset, &self.keys) {
            (Some(path), _, keys) => {
                if keys.is_some() {
                    output::warn("--keys is for --dataset; a table is encrypted under new keys that fit it");
                }
                self.reading.read(path).map(|(table, time)| Rows::Table(table, time))
            }
            (None, Some(name), Some(keys)) => {
                let dataset = unlocked_dataset(Dataset::open(name, keys, engine)?, keys)?;
                dataset.result_warning().into_iter().for_each(output::warn);
                Ok(Rows::Stored(dataset))
            }
            _ => bail!("give a table, or --dataset with --keys"),
        }
    }
}

#[derive(Args)]
pub struct Reading {
    /// Use only the rows that meet this, such as 'age >= 55 and sex == "F"'
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, help_heading = None)]
    condition: Option<Condition>,
    #[command(flatten)]
    format: TableFormat,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the table (each is detected when absent)")]
pub struct TableFormat {
    /// The character between cells, or "tab"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "CHAR")]
    decimal: Option<char>,
    /// The first row holds names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row holds data
    #[arg(long)]
    no_header: bool,
    /// Rows to leave out at the top
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// Further marks for a missing cell, in every column, such as -99,Unknown
    #[arg(long, value_name = "CODES", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Whether 01/02/2024 begins with the day or the month
    #[arg(long, value_name = "ORDER", value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    /// The text encoding, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// A workbook's sheet, by name or by position from 1
    #[arg(long, value_name = "SHEET")]
    sheet: Option<String>,
}

fn delimiter(text: &str) -> Result<char, std::char::ParseCharError> {
    if ["tab", "\\t"].contains(&text) { Ok('\t') } else { text.parse() }
}

impl TableFile {
    /// Reads the table and prints its warnings. Also gives the time that it took.
    pub fn read(&self) -> Result<(Table, Duration)> {
        self.reading.read(&self.path)
    }

    pub fn kept_lines(&self, table: &Table) -> Option<Vec<usize>> {
        self.reading.kept_lines(table)
    }
}

impl Reading {
    pub fn has_condition(&self) -> bool {
        self.condition.is_some()
    }

    /// Each row's line under `--where`, where a row's number no longer finds it in the file.
    fn kept_lines(&self, table: &Table) -> Option<Vec<usize>> {
        self.condition.is_some().then(|| (0..table.rows()).map(|row| table.line(row)).collect())
    }

    pub fn read(&self, path: &Path) -> Result<(Table, Duration)> {
        let start = Instant::now();
        let table =
            self.condition.iter().try_fold(Table::read(path, &self.format.options())?, Table::filter)?;
        table.messages().iter().for_each(|warning| output::warn(&with_flags(warning, &warning.remedies)));
        Ok((table, start.elapsed()))
    }
}

impl TableFormat {
    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.delimiter = self.delimiter;
        options.decimal = self.decimal;
        options.skip_rows = self.skip_rows;
        options.encoding = self.encoding.clone();
        options.sheet = self.sheet.clone();
        options.missing = self.missing.clone();
        options.day_first = self.date_order.as_ref().map(|order| order == "dmy");
        options.header = (self.header || self.no_header).then_some(self.header);
        options
    }
}

/// Refuses to write a result over the file that it is made from.
pub fn require_distinct(out: &Path, input: &Path) -> Result<()> {
    if out.is_file() && out.canonicalize().ok() == input.canonicalize().ok() {
        bail!("{} is an input; choose another name for the output", out.display());
    }
    Ok(())
}

/// How values become ciphertexts.
#[derive(Args)]
#[command(next_help_heading = "Encrypting")]
pub struct Encrypting {
    /// fresh or pool or, with --allow-leaky: radix, radix-float, scan, full or nemesis
    #[arg(long, value_name = "NAME", default_value = "fresh", value_parser = scheme)]
    encryptor: Scheme,
    /// Accept an encryptor whose ciphertexts anyone can read; for research only
    #[arg(long)]
    allow_leaky: bool,
}

fn scheme(name: &str) -> Result<Scheme, String> {
    name.parse().map_err(|error: encryptors::Error| with_flags(&error, error.remedies()))
}

impl Encrypting {
    pub fn choice(&self) -> Result<Choice> {
        if !(self.allow_leaky && self.encryptor.leaks()) {
            return Ok(Choice::safe(self.encryptor)?);
        }
        output::warn(&format!("the {} encryptor does not hide the data; see `tacit audit`", self.encryptor));
        Ok(encryptors::danger::allow_leaky(self.encryptor))
    }
}
