//! A whole study on one machine: the same protocol, over a server of its own, with a thread for each site.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use ::protocol::Connection;
use analytics_server::{Config, Embedded, Limits};
use mailbox::{Envelope, Header, Poll, Reply, Roster};
use num_bigint::BigInt;
use tempfile::TempDir;

use crate::error::invalid;
use crate::protocol::relay::Relay;
use crate::{
    Analyst, Error, Event, Identity, Plan, Question, Report, Result, Rows, Site, Stop, Study, Watch,
};

const EXCERPT_BYTES: usize = 16;

/// All that one party decrypted in a request, and its traffic.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The party's name.
    pub party: String,
    /// What it read, in order.
    pub readings: Vec<Reading>,
    /// The bytes that it sent.
    pub bytes_up: u64,
    /// The bytes that it received.
    pub bytes_down: u64,
}

/// One release, as a party read it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// What the numbers are.
    pub what: String,
    /// The pooled integers, or a 0 or a 1 for each test.
    pub values: Vec<BigInt>,
}

impl View {
    fn note(&mut self, event: Event<'_>) {
        if let Event::Read { what, values } = event {
            self.readings.push(Reading { what: what.into(), values: values.to_vec() });
        }
    }
}

/// A message, as it went to the server.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Posted {
    /// From 0, or `None` if it ends the request early.
    pub round: Option<u32>,
    /// The party's name. The server knows only its number and its key.
    pub sender: String,
    /// Its length, with its header and its signature.
    pub bytes: usize,
    /// The first 16 bytes of its body. That holds public keys in round 0, and is sealed or empty in later rounds.
    pub excerpt: Vec<u8>,
}

/// A request, and what everyone saw of it, even if it has no answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trace {
    /// What [`Rehearsal::ask`] would give.
    pub report: Result<Report>,
    /// Of each site, and then of the analyst, whose traffic is counted only with an answer.
    pub views: Vec<View>,
    /// By round and then by sender.
    pub messages: Vec<Posted>,
}

/// An analyst, the sites and a server, all in this program. It shows what a study would give, and protects nothing.
pub struct Rehearsal {
    pub(crate) analyst: Analyst,
    pub(crate) sites: Vec<Site>,
    // The server stops before its folder is removed.
    _server: Embedded,
    _folder: TempDir,
}

impl Rehearsal {
    /// A study of `plan` with a site for each of `exports`.
    ///
    /// # Errors
    /// Unless there are 3 to 50, or if no server can be started.
    pub fn new(plan: Plan, exports: Vec<Rows>) -> Result<Self> {
        let cannot_start =
            |error| invalid(format!("cannot start a server on loopback, with a temporary folder ({error})"));
        let folder = tempfile::tempdir().map_err(cannot_start)?;
        let mut config = Config::default();
        config.data_dir = Some(folder.path().join("server"));
        config.limits = Limits::none();
        let server = Embedded::start(config).map_err(cannot_start)?;

        let identities = (1..=exports.len()).map(|number| Identity::temporary(&format!("site {number}")));
        let identities = identities.collect::<Result<Vec<_>>>()?;
        let analyst = Identity::temporary("the analyst")?;
        let mut study =
            Study::create(plan, identities.iter().map(|site| site.member().clone()).collect(), &analyst)?;
        study.is_rehearsal = true;
        let site = |(identity, rows)| Site::new(study.clone(), identity, rows);
        let sites = identities.into_iter().zip(exports).map(site).collect::<Result<_>>()?;
        Ok(Self {
            analyst: Analyst::new(study, analyst, Connection::new(&server.url(), None)?)?,
            sites,
            _server: server,
            _folder: folder,
        })
    }

    /// Makes each call to the server take this much longer, as a real network would.
    #[must_use]
    pub fn with_delay(mut self, delay: Duration) -> Self {
        self.analyst.relay = Arc::new(Delayed(self.analyst.relay.clone(), delay));
        self
    }

    /// The study that it made.
    pub fn study(&self) -> &Study {
        self.analyst.study()
    }

    /// The answer, and the view of each site and then of the analyst. `watch` is the analyst's.
    ///
    /// # Errors
    /// As [`Analyst::ask`], but with a site's own cause if it failed.
    pub fn ask(&mut self, question: &Question, watch: Watch<'_>) -> Result<(Report, Vec<View>)> {
        let (report, views) = self.run(question, watch);
        Ok((report?, views))
    }

    /// Asks, and also notes each message that goes to the server.
    pub fn trace(&mut self, question: &Question, watch: Watch<'_>) -> Trace {
        let relay = self.analyst.relay.clone();
        let noted = Arc::new(Noted { relay, study: self.study().clone(), messages: Mutex::default() });
        self.analyst.relay = noted.clone();
        let (report, views) = self.run(question, watch);
        self.analyst.relay = noted.relay.clone();
        let messages = noted.messages.lock().unwrap_or_else(PoisonError::into_inner);
        Trace { report, views, messages: messages.values().cloned().collect() }
    }

    fn run(&mut self, question: &Question, watch: Watch<'_>) -> (Result<Report>, Vec<View>) {
        if let Err(error) = question.check(self.study().plan()) {
            return (Err(error), Vec::new());
        }
        let is_over = AtomicBool::new(false);
        let serve = |site: &mut Site| {
            let mut view = View::default();
            let outcome = site.serve_one(&*self.analyst.relay, &mut |_| true, &mut |event| {
                view.note(event);
                let is_stranded =
                    matches!(event, Event::Idle | Event::Offline(_)) && is_over.load(Ordering::Relaxed);
                if is_stranded { Err(Error::Cancelled) } else { Ok(()) }
            });
            (view.bytes_up, view.bytes_down) = (site.traffic.bytes_up, site.traffic.bytes_down);
            (view, outcome.flatten())
        };
        let mut own = View::default();
        let (report, (mut views, outcomes)): (_, (Vec<_>, Vec<_>)) = thread::scope(|scope| {
            let threads = Vec::from_iter(self.sites.iter_mut().map(|site| scope.spawn(|| serve(site))));
            let report = self.analyst.ask(question, &mut |event| {
                own.note(event);
                watch(event)
            });
            is_over.store(true, Ordering::Relaxed);
            let joined = threads
                .into_iter()
                .map(|site| site.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            (report, joined.unzip())
        });
        if let Ok(Report { run, .. }) = &report {
            (own.bytes_up, own.bytes_down) = (run.bytes_up, run.bytes_down);
        }
        views.push(own);
        for (party, view) in views.iter_mut().enumerate() {
            view.party = self.study().name_of(party).into();
        }
        let mut causes = outcomes.into_iter().filter_map(Result::err);
        let report = match report {
            Ok(report) => causes.next().map_or(Ok(report), Err),
            Err(error @ Error::Stopped { reason: Stop::Failed, .. }) => {
                Err(causes.find(|cause| !matches!(cause, Error::Stopped { .. })).unwrap_or(error))
            }
            error => error,
        };
        (report, views)
    }
}

struct Noted {
    relay: Arc<dyn Relay>,
    study: Study,
    /// By round and sender, so that one which is sent again counts once.
    messages: Mutex<BTreeMap<(u32, u8), Posted>>,
}

impl Relay for Noted {
    fn exchange(&self, roster: &Roster, poll: &Poll, message: &[u8]) -> Result<Reply> {
        if let Ok(Envelope { header: Header { round, sender, .. }, body, .. }) =
            Envelope::open(message, roster)
        {
            let posted = Posted {
                round: (round != Header::STOP).then_some(round),
                sender: self.study.name_of(sender.into()).into(),
                bytes: message.len(),
                excerpt: body.iter().copied().take(EXCERPT_BYTES).collect(),
            };
            self.messages.lock().unwrap_or_else(PoisonError::into_inner).insert((round, sender), posted);
        }
        self.relay.exchange(roster, poll, message)
    }
}

struct Delayed(Arc<dyn Relay>, Duration);

impl Relay for Delayed {
    fn exchange(&self, roster: &Roster, poll: &Poll, message: &[u8]) -> Result<Reply> {
        thread::sleep(self.1);
        self.0.exchange(roster, poll, message)
    }
}

/// Whom a question is put to.
pub enum Parties {
    /// A study's real sites.
    Sites(Box<Analyst>),
    /// Sites in this program.
    Rehearsal(Box<Rehearsal>),
}

impl Parties {
    /// Their study.
    pub fn study(&self) -> &Study {
        match self {
            Self::Sites(analyst) => analyst.study(),
            Self::Rehearsal(rehearsal) => rehearsal.study(),
        }
    }

    /// As [`Analyst::ask`].
    ///
    /// # Errors
    /// The same.
    pub fn ask(&mut self, question: &Question, watch: Watch<'_>) -> Result<Report> {
        match self {
            Self::Sites(analyst) => analyst.ask(question, watch),
            Self::Rehearsal(rehearsal) => Ok(rehearsal.ask(question, watch)?.0),
        }
    }
}
