//! What a site writes down: a journal that it reads back, and a log for people.
//!
//! The journal has a line for each request that the site has entered or left, and one for the export that it first answered
//! from. A line is on disk before the site sends anything that depends on it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use chrono::DateTime;
use mailbox::Hash;

use crate::Result;
use crate::error::in_file;

#[derive(Default)]
pub(crate) struct Journal {
    lines: RefCell<HashSet<String>>,
    /// A rehearsal has none.
    files: Option<Files>,
}

struct Files {
    journal: File,
    log: File,
    log_path: PathBuf,
}

impl Journal {
    /// The journal of `study` in an identity's `folder`. Only one program can have it open.
    pub fn open(folder: &Path, study: Hash) -> Result<Self> {
        let folder = folder.join("studies");
        let path = folder.join(format!("{study}.journal"));
        let log_path = path.with_extension("log");
        let open = || -> io::Result<Self> {
            fs::create_dir_all(&folder)?;
            let open = |path| File::options().read(true).append(true).create(true).open(path);
            let mut journal = open(&path)?;
            ::protocol::disk::lock_alone(&journal, "this site is running already")?;
            let mut text = String::new();
            journal.read_to_string(&mut text)?;
            // This ends a line that a crash cut short.
            journal.write_all(b"\n")?;
            let files = Files { journal, log: open(&log_path)?, log_path: log_path.clone() };
            Ok(Self { lines: RefCell::new(text.lines().map(String::from).collect()), files: Some(files) })
        };
        open().map_err(|error| {
            in_file(&path, format!("cannot keep the journal ({error}); a site does not answer without it"))
        })
    }

    pub fn has(&self, kind: &str, hash: Hash) -> bool {
        self.lines.borrow().contains(&format!("{kind} {hash}"))
    }

    /// Whether it has a whole line of this `kind` with any other hash.
    pub fn has_other(&self, kind: &str, hash: Hash) -> bool {
        let is_other = |line: &String| {
            line.strip_prefix(kind)
                .and_then(|rest| Hash::parse(rest.trim_start()))
                .is_some_and(|other| other != hash)
        };
        self.lines.borrow().iter().any(is_other)
    }

    pub fn record(&self, kind: &str, hash: Hash) -> Result<()> {
        let line = format!("{kind} {hash}");
        if let Some(files) = self.files.as_ref().filter(|_| !self.has(kind, hash)) {
            files.append(&files.journal, &line)?;
        }
        self.lines.borrow_mut().insert(line);
        Ok(())
    }

    /// Adds the time to `text`, and gives the line that it wrote.
    pub fn log(&self, text: &str) -> Result<String> {
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let time = DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default();
        let line = format!("{time}  {}", terminal::printable(text));
        self.files.iter().try_for_each(|files| files.append(&files.log, &line)).map(|()| line)
    }

    pub fn log_path(&self) -> Option<&Path> {
        self.files.as_ref().map(|files| &*files.log_path)
    }
}

impl Files {
    fn append(&self, mut file: &File, line: &str) -> Result<()> {
        file.write_all(format!("{line}\n").as_bytes()).and_then(|()| file.sync_data()).map_err(|error| {
            in_file(
                &self.log_path,
                format!("cannot write the log or its journal ({error}); a site does not answer without them"),
            )
        })
    }
}
