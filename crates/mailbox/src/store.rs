//! The messages that a server keeps until they are read.
//!
//! ```text
//! STUDY/roster.json
//! STUDY/requests                 the nonces of the last two requests, the open one last
//! STUDY/past/REQUEST             an empty file for each request ever opened, so that none is opened again
//! STUDY/REQUEST/first            the message that opened it
//! STUDY/REQUEST/ROUND-SENDER     the messages of its last two rounds
//! STUDY/REQUEST/stop             the message that ended it early
//! ```
//!
//! Files are renamed into place, so a killed server goes on where it was. They are not synced: after a loss of power
//! the open request may fail, and is asked again.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use protocol::disk::{failed, private, private_folder};
use protocol::{Error, Result};
use tokio::sync::watch;

use crate::{Envelope, Hash, Header, MAX_SITES, MIN_SITES, Poll, Reply, Roster};

/// A reply takes no further message once it is this long.
const REPLY_BYTES: usize = 8 << 20;
const MAX_STUDIES: usize = 10_000;

/// All of a server's studies.
#[derive(Debug)]
pub struct Mailbox {
    root: PathBuf,
    open: Mutex<HashMap<Hash, Arc<Folder>>>,
}

/// One study's messages.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    roster: Roster,
    /// The one before the open one is kept for a party that has yet to read its last round.
    requests: Mutex<Vec<Request>>,
    /// Set and read under that lock, so that a request under way writes nothing after an erasure.
    is_erased: AtomicBool,
    news: watch::Sender<()>,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    id: Hash,
    /// The first round that is not complete.
    round: u32,
    posted: u64,
    is_stopped: bool,
}

impl Mailbox {
    /// The mailbox in `root`, which no other may be using. The folder is made when it is first needed.
    pub fn new(root: PathBuf) -> Self {
        Self { root, open: Mutex::default() }
    }

    /// Makes room for a study, unless it has some. It says whether the study is new here.
    ///
    /// # Errors
    /// If the roster is another study's, or there is no room.
    pub fn register(&self, id: Hash, roster: &Roster) -> Result<bool> {
        if roster.id() != id || !(MIN_SITES..=MAX_SITES).contains(&roster.sites.len()) {
            return Err(Error::Argument("the roster is not this study's; send the one in its file".into()));
        }
        let _only_writer = lock(&self.open);
        let path = self.root.join(id.to_string());
        if !path.exists() && fs::read_dir(&self.root).map_or(0, Iterator::count) >= MAX_STUDIES {
            let cause = format!("the server holds {MAX_STUDIES} studies; have its operator erase old ones");
            return Err(Error::Conflict(cause.into()));
        }
        make_folder(&path.join("past"))?;
        let json = serde_json::to_vec(roster).map_err(|error| failed(error.into()))?;
        let file = path.join("roster.json");
        match fs::read(&file).is_ok_and(|known| known == json) {
            true => Ok(false),
            false => put(&file, &json).map(|()| true),
        }
    }

    /// Removes all that is kept of a study. That needs no room on the disk.
    ///
    /// # Errors
    /// If there is no such study, or its files cannot be removed.
    pub fn erase(&self, id: Hash) -> Result<()> {
        let mut open = lock(&self.open);
        if let Some(folder) = open.remove(&id) {
            let mut requests = lock(&folder.requests);
            requests.clear();
            folder.is_erased.store(true, Ordering::Relaxed);
            folder.news.send_replace(());
        }
        let path = self.root.join(id.to_string());
        // Without this list, whatever a kill leaves of the messages is never given out.
        drop(fs::remove_file(path.join("requests")));
        fs::remove_dir_all(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Error::Absent("this server has no such study; check the fingerprint".into())
            }
            _ => failed(error),
        })
    }

    /// A study's folder.
    pub fn study(&self, id: Hash) -> Result<Arc<Folder>> {
        let mut open = lock(&self.open);
        let path = self.root.join(id.to_string());
        if let Some(folder) = open.get(&id) {
            return Ok(folder.clone());
        }
        let roster =
            fs::read(path.join("roster.json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let roster: Roster = roster.filter(|roster: &Roster| roster.id() == id).ok_or_else(absent)?;
        let listed = fs::read_to_string(path.join("requests")).unwrap_or_default();
        let requests =
            listed.lines().filter_map(|line| Request::found(&path, Hash::parse(line)?, &roster)).collect();
        let folder = Arc::new(Folder {
            path,
            roster,
            requests: Mutex::new(requests),
            is_erased: AtomicBool::new(false),
            news: watch::Sender::default(),
        });
        open.insert(id, folder.clone());
        Ok(folder)
    }
}

impl Request {
    /// Where the request had got to, by its files.
    fn found(study: &Path, id: Hash, roster: &Roster) -> Option<Self> {
        let path = study.join(id.to_string());
        let place = |entry: io::Result<fs::DirEntry>| {
            let name = entry.ok()?.file_name();
            let (round, sender) = name.to_str()?.split_once('-')?;
            Some((round.parse::<u32>().ok()?, 1u64.checked_shl(sender.parse().ok()?)?))
        };
        let places = Vec::from_iter(fs::read_dir(&path).ok()?.filter_map(place));
        let last = places.iter().map(|&(round, _)| round).max()?;
        let posted = places.iter().filter(|&&(round, _)| round == last).fold(0, |all, (_, bit)| all | bit);
        let (round, posted) =
            if posted == roster.everyone() { (last.checked_add(1)?, 0) } else { (last, posted) };
        Some(Self { id, round, posted, is_stopped: path.join("stop").exists() })
    }
}

impl Folder {
    /// Changes whenever a poll may have a new answer.
    pub fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// Takes a message, and gives its header if it is kept now. The same one may come again while its round is read.
    ///
    /// # Errors
    /// If no party signed it, if it is replayed, or if it cannot be stored.
    pub fn post(&self, message: &[u8]) -> Result<Option<Header>> {
        let refuse =
            |cause: &str| format!("the message {cause}; only a party of the study can send one").into();
        let header =
            Envelope::open(message, &self.roster).map_err(|cause| Error::Forbidden(refuse(cause)))?.header;
        let mut requests = lock(&self.requests);
        if self.is_erased.load(Ordering::Relaxed) {
            return Err(absent());
        }
        let opens = header.round == 0 && usize::from(header.sender) == self.roster.sites.len();
        if opens && requests.iter().all(|request| request.id != header.request) {
            return self.begin(&mut requests, header, message).map(|()| Some(header));
        }
        // Whoever writes to a request that has ended learns so from its poll.
        let Some(request) = requests.last_mut().filter(|open| open.id == header.request && !open.is_stopped)
        else {
            return Ok(None);
        };
        let path = self.message(request.id, header.round, header.sender.into());
        if header.round == Header::STOP {
            put(&self.file(request.id, "stop"), message)?;
            request.is_stopped = true;
        } else if header.round != request.round || request.posted >> header.sender & 1 == 1 {
            return if fs::read(path).is_ok_and(|known| known == message) {
                Ok(None)
            } else {
                Err(replayed())
            };
        } else {
            put(&path, message)?;
            request.posted |= 1 << header.sender;
            if request.posted != self.roster.everyone() {
                return Ok(Some(header));
            }
            // Everyone has read the round before, or they could not have answered it.
            if let Some(read) = request.round.checked_sub(1) {
                (0..=self.roster.sites.len())
                    .for_each(|party| drop(fs::remove_file(self.message(request.id, read, party))));
            }
            *request = Request { round: request.round + 1, posted: 0, ..*request };
        }
        self.news.send_replace(());
        Ok(Some(header))
    }

    fn begin(&self, requests: &mut Vec<Request>, header: Header, message: &[u8]) -> Result<()> {
        let id = header.request;
        let marker = self.path.join("past").join(id.to_string());
        if marker.exists() {
            return Err(replayed());
        }
        make_folder(&self.path.join(id.to_string()))?;
        put(&self.file(id, "first"), message)?;
        put(&self.message(id, 0, header.sender.into()), message)?;
        let kept = requests.last().map(|request| request.id).into_iter().chain([id]);
        put(&self.path.join("requests"), String::from_iter(kept.map(|id| format!("{id}\n"))).as_bytes())?;
        for old in requests.drain(..requests.len().saturating_sub(1)) {
            drop(fs::remove_dir_all(self.path.join(old.id.to_string())));
        }
        requests.push(Request { id, round: 0, posted: 1 << header.sender, is_stopped: false });
        self.news.send_replace(());
        put(&marker, &[])
    }

    /// The answer to `poll`. With `can_wait` it is `None` until the round is complete or the request has ended.
    pub fn read(&self, poll: &Poll, can_wait: bool) -> Result<Option<Reply>> {
        let requests = lock(&self.requests);
        let mut reply = Reply::default();
        if poll.round == Poll::IDLE {
            let open = requests.last().filter(|open| open.id != poll.request && !open.is_stopped);
            let first = open.map(|open| fs::read(self.file(open.id, "first"))).transpose().map_err(failed)?;
            reply.messages.extend(first);
            return Ok((open.is_some() || !can_wait).then_some(reply));
        }
        let over = Ok(Some(Reply { is_over: true, ..Reply::default() }));
        let Some(place) = requests.iter().position(|request| request.id == poll.request) else { return over };
        let request = requests[place];
        reply.posted = match request.round.checked_sub(poll.round) {
            Some(1) => self.roster.everyone(),
            Some(0) if request.is_stopped => {
                reply.messages.push(fs::read(self.file(request.id, "stop")).map_err(failed)?);
                return Ok(Some(reply));
            }
            Some(0) if place + 1 == requests.len() && can_wait => return Ok(None),
            Some(0) if place + 1 == requests.len() => request.posted,
            _ => return over,
        };
        for party in (0..64).filter(|party| (reply.posted & !poll.have) >> party & 1 == 1) {
            if reply.messages.iter().map(Vec::len).sum::<usize>() < REPLY_BYTES {
                reply.messages.push(fs::read(self.message(request.id, poll.round, party)).map_err(failed)?);
            }
        }
        Ok(Some(reply))
    }

    fn file(&self, request: Hash, name: &str) -> PathBuf {
        self.path.join(request.to_string()).join(name)
    }

    fn message(&self, request: Hash, round: u32, sender: usize) -> PathBuf {
        self.file(request, &format!("{round}-{sender}"))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The caller holds a lock, so one name serves for the draft.
fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_extension("draft");
    let written = private()
        .write(true)
        .create(true)
        .truncate(true)
        .open(&draft)
        .and_then(|mut file| file.write_all(bytes));
    written
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .map_err(failed)
}

fn make_folder(path: &Path) -> Result<()> {
    private_folder().recursive(true).create(path).map_err(failed)
}

fn absent() -> Error {
    Error::Absent("this server has no such study; send its roster first".into())
}

fn replayed() -> Error {
    let cause =
        "the message is replayed, or its party has sent another in this round; run each party only once";
    Error::Conflict(cause.into())
}
