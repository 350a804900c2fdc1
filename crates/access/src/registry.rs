//! The file of named tokens.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::audit::{Event, Log};
use crate::error::at;
use crate::files::{make_folder, may_exist, other_owner};
use crate::rights::checked_name;
use crate::{Digest, Error, Result, Terms, Time, Token};
use protocol::disk::{private, sync_folder};

const VERSION: u32 = 1;
const MARKER: &str = "needs-token";
const MARKER_TEXT: &str =
    "Named tokens have been made here. While this file exists, every request needs a token.\n";
const FOLDER: &str = "access";
const TOKENS: &str = "access/tokens.json";
const DRAFT: &str = "access/tokens.draft";
const LOCK: &str = "access/lock";
const SPARE: &str = "access/spare";
/// What the spare has beyond the file's length: a revocation makes the file longer, and is logged.
const SPARE_BYTES: usize = 16 << 10;
/// The file is read for every request.
const MAX_TOKENS: usize = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    tokens: Vec<Token>,
}

/// The named tokens of a data folder. Every call reads the disk, so a change by another process holds at once.
#[derive(Debug)]
pub struct Registry {
    root: PathBuf,
    was_in_use: AtomicBool,
    /// The file's bytes when it was last read, and their meaning. Its time is too coarse to show every change.
    last_read: Mutex<(Vec<u8>, Arc<[Token]>)>,
}

impl Registry {
    /// The tokens of the data folder `root`, which need not exist.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), was_in_use: AtomicBool::new(false), last_read: Mutex::default() }
    }

    /// Whether a token was ever made here. Once this has said so, it always does.
    pub fn is_in_use(&self) -> bool {
        let is_in_use = [MARKER, TOKENS].iter().any(|file| may_exist(&self.root.join(file)));
        self.was_in_use.fetch_or(is_in_use, Ordering::Relaxed) || is_in_use
    }

    /// Every token that was ever made, the oldest first.
    ///
    /// # Errors
    /// If their file is lost, damaged or unreadable.
    pub fn tokens(&self) -> Result<Arc<[Token]>> {
        if !self.is_in_use() {
            return Ok(Arc::default());
        }
        let path = self.root.join(TOKENS);
        let bytes = fs::read(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.damaged("is missing"),
            _ => at(&path)(error),
        })?;
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        if bytes.is_empty() || bytes != last_read.0 {
            let contents = serde_json::from_slice::<Contents>(&bytes).ok();
            let contents = contents.filter(|contents| contents.version == VERSION);
            let contents = contents.ok_or_else(|| self.damaged("is damaged, or is of a later release"))?;
            *last_read = (bytes, contents.tokens.into());
        }
        Ok(last_read.1.clone())
    }

    /// Makes a token for a party that has never had one, and gives it. Only its hash is kept.
    ///
    /// # Errors
    /// If the name is or was in use, or if the token cannot be both stored and logged.
    pub fn create(&self, name: &str, terms: Terms) -> Result<String> {
        self.issue("create token", name, terms, |tokens| {
            // Names that differ only by case would pass for one party in a log.
            match tokens.iter().find(|token| token.name.eq_ignore_ascii_case(name)) {
                Some(Token { name, .. }) => Err(Error::Argument(format!(
                    "the name {name} has been given out, and uploads may belong to it; choose another name, or \
                     reissue the token if it is for the same party"
                ))),
                None => Ok(()),
            }
        })
    }

    /// Makes a new token for a party that has had one, and revokes the old. The party keeps its uploads.
    ///
    /// # Errors
    /// If no token had the name, or if the new one cannot be both stored and logged.
    pub fn reissue(&self, name: &str, terms: Terms) -> Result<String> {
        self.issue("reissue token", name, terms, |tokens| revoke(tokens, name).map(drop))
    }

    fn issue(
        &self,
        action: &str,
        name: &str,
        terms: Terms,
        make_way: impl FnOnce(&mut [Token]) -> Result<()>,
    ) -> Result<String> {
        checked_name(name)?;
        terms.check()?;
        self.require_servers_user()?;
        let parent = self.root.parent().unwrap_or(&self.root);
        fs::create_dir_all(parent).and_then(|()| make_folder(&self.root)).map_err(at(&self.root))?;
        let _lock = self.lock()?;
        let mut tokens = self.tokens()?.to_vec();
        make_way(&mut tokens)?;
        if tokens.len() >= MAX_TOKENS {
            let cause = format!("this folder has had its limit of {MAX_TOKENS} tokens; start another server");
            return Err(Error::Argument(cause));
        }
        let secret = new_secret()?;
        let event = Event::by_operator(action, name, Some(terms.to_string()));
        let sha256 = Digest::of(&secret);
        tokens.push(Token { name: name.into(), sha256, terms, used: 0, created: Time::now(), revoked: None });
        let length = self.draft(tokens)?;
        self.write(SPARE, &vec![b'\n'; length + SPARE_BYTES])?;
        Log::new(&self.root).append(event)?;
        self.commit()?;
        if !self.root.join(MARKER).exists() {
            self.write(MARKER, MARKER_TEXT.as_bytes())?;
            sync_folder(&self.root).map_err(at(&self.root))?;
        }
        Ok(secret)
    }

    /// Revokes a party's token, even on a full disk. It gives the reason if that could not be logged.
    ///
    /// # Errors
    /// If no token had the name, or if the file cannot be changed.
    pub fn revoke(&self, name: &str) -> Result<Option<Error>> {
        self.require_servers_user()?;
        if !self.is_in_use() {
            return Err(unknown(name));
        }
        let _lock = self.lock()?;
        let mut tokens = self.tokens()?.to_vec();
        if !revoke(&mut tokens, name)? {
            return Ok(None);
        }
        drop(fs::remove_file(self.root.join(SPARE)));
        let length = self.draft(tokens)?;
        self.commit()?;
        let logged = Log::new(&self.root).append(Event::by_operator("revoke token", name, None));
        // As much of it as fits is of use.
        drop(self.write(SPARE, &vec![b'\n'; length + SPARE_BYTES]));
        Ok(logged.err())
    }

    /// Counts a request against a token's quota, unless that is used up. It says whether it did.
    ///
    /// # Errors
    /// If the file cannot be changed.
    pub fn spend(&self, token: Digest) -> Result<bool> {
        self.count(token, |token| (!token.is_used_up()).then(|| token.used.saturating_add(1)))
    }

    /// Takes back what [`Registry::spend`] counted.
    ///
    /// # Errors
    /// If the file cannot be changed.
    pub fn refund(&self, token: Digest) -> Result<()> {
        self.count(token, |token| token.used.checked_sub(1)).map(drop)
    }

    fn count(&self, sha256: Digest, recount: impl FnOnce(&Token) -> Option<u64>) -> Result<bool> {
        let _lock = self.lock()?;
        let mut tokens = self.tokens()?.to_vec();
        let Some(token) = tokens.iter_mut().find(|token| token.sha256 == sha256) else { return Ok(false) };
        let Some(used) = recount(token) else { return Ok(false) };
        token.used = used;
        self.draft(tokens)?;
        self.commit().map(|()| true)
    }

    /// What another user wrote here, such as root, the server could not read.
    fn require_servers_user(&self) -> Result<()> {
        let files = [TOKENS, "lock"].map(|file| self.root.join(file));
        let owner = match files.iter().any(|file| may_exist(file)) {
            true => files.iter().find_map(|file| other_owner(file)),
            // An unused folder is its server's, unless it is root's: a volume is often shared through its group.
            false => other_owner(&self.root).filter(|&user| user != 0),
        };
        match owner {
            Some(user) => Err(Error::Argument(format!(
                "the files in {} belong to user {user}; run this as that user, or the server could not read its tokens",
                self.root.display()
            ))),
            None => Ok(()),
        }
    }

    fn lock(&self) -> Result<File> {
        let path = self.root.join(LOCK);
        let file = make_folder(&self.root.join(FOLDER))
            .and_then(|()| private().create(true).write(true).truncate(false).open(&path));
        file.and_then(|file| file.lock().map(|()| file)).map_err(at(&path))
    }

    /// Writes what [`Registry::commit`] will put in place, and gives its length. The caller holds the lock.
    fn draft(&self, tokens: Vec<Token>) -> Result<usize> {
        let json = serde_json::to_vec_pretty(&Contents { version: VERSION, tokens });
        let json = json.map_err(|error| at(&self.root.join(DRAFT))(error.into()))?;
        self.write(DRAFT, &json).map(|()| json.len())
    }

    fn commit(&self) -> Result<()> {
        let path = self.root.join(TOKENS);
        fs::rename(self.root.join(DRAFT), &path)
            .and_then(|()| sync_folder(&self.root.join(FOLDER)))
            .map_err(at(&path))
    }

    fn write(&self, file: &str, bytes: &[u8]) -> Result<()> {
        let path = self.root.join(file);
        let mut file = private().create(true).write(true).truncate(true).open(&path).map_err(at(&path))?;
        file.write_all(bytes).and_then(|()| file.sync_all()).map_err(at(&path))
    }

    fn damaged(&self, fault: &str) -> Error {
        Error::Damaged(format!(
            "{} {fault}, so no named token works; restore it from a backup, or start anew by removing it and {}",
            self.root.join(TOKENS).display(),
            self.root.join(MARKER).display()
        ))
    }
}

/// Says whether the party had a token that was not yet revoked.
fn revoke(tokens: &mut [Token], name: &str) -> Result<bool> {
    // A reissue revokes the token before it, so only the last can be left.
    let token = tokens.iter_mut().rfind(|token| token.name == name).ok_or_else(|| unknown(name))?;
    let was_left = token.revoked.is_none();
    token.revoked.get_or_insert_with(Time::now);
    Ok(was_left)
}

fn unknown(name: &str) -> Error {
    Error::Argument(format!(
        "no token is named {}; list the tokens, and check the folder",
        messages::quote(name)
    ))
}

/// The prefix lets a scanner find a token that has leaked.
fn new_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::Argument(format!("the system gives no random numbers ({error}); try again"))
    })?;
    Ok(format!("tacit_{}", hex::encode(bytes)))
}
