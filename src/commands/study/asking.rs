//! Whom a question is put to, and how its answer is shown.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use serde_json::json;
use study::{Analyst, Event, Layout, Mapping, Parties, Plan, Question, Rehearsal, Report, Study};

use super::read_export;
use crate::options::{Common, TableFormat, connect};
use crate::{output, passphrases};

/// A wait that is shorter than this is not worth a line.
const QUIET: Duration = Duration::from_secs(2);

/// A study's sites, or a rehearsal of them.
#[derive(clap::Args)]
#[command(next_help_heading = "The study")]
pub struct Sites {
    /// The study file
    #[arg(long, value_name = "STUDY", required_unless_present = "rehearse", requires_all = ["identity", "server"])]
    #[arg(conflicts_with_all = ["plan", "rehearse", "TableFormat"])]
    study: Option<PathBuf>,
    /// The analyst's identity
    #[arg(long, value_name = "DIR", requires = "study")]
    identity: Option<PathBuf>,
    /// The study's server; its token comes from TACIT_TOKEN
    #[arg(long, value_name = "URL", requires = "study")]
    server: Option<String>,
    /// The longest wait for the sites at any one step
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The plan of a rehearsal
    #[arg(long, value_name = "PLAN", requires = "rehearse")]
    plan: Option<PathBuf>,
    /// Run the whole protocol on this machine, with one table for each site
    #[arg(long, value_name = "TABLE", num_args = 1.., requires = "plan")]
    rehearse: Vec<PathBuf>,
    #[command(flatten)]
    format: TableFormat,
}

impl Sites {
    /// The files that are read.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let identity = self
            .identity
            .iter()
            .flat_map(|folder| ["identity.key", "identity.pub"].map(|name| folder.join(name)));
        self.study.iter().chain(&self.plan).chain(&self.rehearse).cloned().chain(identity)
    }

    /// Gives the plan to `check` before any table is read or any server is called.
    pub fn open(&self, check: impl FnOnce(&Plan) -> Result<()>) -> Result<Parties> {
        match (&self.study, &self.identity, &self.server, &self.plan) {
            (Some(study), Some(identity), Some(server), _) => {
                let study = Study::read(study)?;
                check(study.plan())?;
                let analyst = Analyst::new(study, passphrases::identity(identity)?, connect(server)?.0)?;
                Ok(Parties::Sites(analyst.with_timeout(Duration::from_secs(self.timeout.into())).into()))
            }
            (.., Some(plan)) => {
                let plan = Plan::read(plan)?;
                check(&plan)?;
                let read = |path: &PathBuf| read_export(path, &self.format, &plan, &Mapping::default());
                let exports = self.rehearse.iter().map(read).collect::<Result<_>>()?;
                Ok(Parties::Rehearsal(Rehearsal::new(plan, exports)?.into()))
            }
            _ => bail!("give --study with --identity and --server, or --plan with --rehearse"),
        }
    }
}

/// Asks, and says what real sites are waited for.
pub fn ask(parties: &mut Parties, question: &Question) -> study::Result<Report> {
    match parties {
        Parties::Sites(_) => parties.ask(question, &mut progress()),
        Parties::Rehearsal(_) => parties.ask(question, &mut |_| Ok(())),
    }
}

/// Says whom a request waits for, and for what, once that has not changed for a while.
fn progress() -> impl FnMut(Event<'_>) -> study::Result<()> {
    let mut since = Instant::now();
    let mut waiting = String::new();
    let mut said = Vec::new();
    move |event| {
        let line = match event {
            Event::Waiting { step, parties } => {
                if waiting != step {
                    (waiting, since) = (step.into(), Instant::now());
                }
                (since.elapsed() >= QUIET).then(|| format!("waiting for {} to {step}", parties.join(", ")))
            }
            Event::Offline(error) => Some(format!("warning: {error}; trying again")),
            _ => {
                since = Instant::now();
                None
            }
        };
        if let Some(line) = line.filter(|line| !said.contains(line)) {
            terminal::note(&line);
            said.push(line);
        }
        Ok(())
    }
}

pub fn text(layout: &Layout) -> String {
    let header = Vec::from_iter(layout.header.iter().map(String::as_str));
    let notes = layout.notes.iter().map(|note| output::printable(note) + "\n");
    format!("{}\n\n{}", output::table(&header, layout.rows.clone()), String::from_iter(notes))
}

/// Two lines on how a request ran.
pub fn footer(Report { run, rounds, .. }: &Report) -> String {
    format!(
        "collective key: ring {}, {}-bit modulus, {}-bit security\n{rounds} rounds in {:.1} s; sent {}, received {}",
        run.ring,
        run.log_qp,
        run.security,
        run.total_seconds(),
        HumanBytes(run.bytes_up),
        HumanBytes(run.bytes_down)
    )
}

#[derive(clap::Args)]
pub struct Status {
    /// The study file
    #[arg(long, value_name = "STUDY")]
    study: PathBuf,
    /// The analyst's identity
    #[arg(long, value_name = "DIR")]
    identity: PathBuf,
    /// The study's server; its token comes from TACIT_TOKEN
    #[arg(long, value_name = "URL")]
    server: String,
    /// How long to wait for the sites
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Status {
    pub fn run(self, common: &Common) -> Result<()> {
        let analyst = Analyst::new(
            Study::read(&self.study)?,
            passphrases::identity(&self.identity)?,
            connect(&self.server)?.0,
        )?;
        let analyst = analyst.with_timeout(Duration::from_secs(self.timeout.into()));
        let absent = analyst.absent(&mut progress())?;
        let study = analyst.study();
        let sites = Vec::from_iter(
            study.sites().iter().map(|site| (site.name(), absent.iter().all(|name| name != site.name()))),
        );
        let listed =
            Vec::from_iter(sites.iter().map(|(name, present)| json!({ "name": name, "present": present })));
        output::report(common, &json!({ "study": study.fingerprint(), "sites": listed }), || {
            let line = |&(name, present): &(&str, bool)| {
                vec![name.into(), if present { "there" } else { "away" }.into()]
            };
            terminal::listing(&["site", "state"], sites.iter().map(line))
        })
    }
}
