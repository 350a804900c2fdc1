//! Adding to the log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::entry::MAX_LINE_BYTES;
use super::{Entry, Event, Receipt};
use crate::Result;
use crate::error::at;
use crate::files::make_folder;
use protocol::disk::{private, sync_folder};

/// The audit log of a data folder. It keeps nothing in memory, so any number of processes can add to it.
#[derive(Debug)]
pub struct Log {
    folder: PathBuf,
}

impl Log {
    /// The log of the data folder `root`. It is made with its first entry.
    pub fn new(root: &Path) -> Self {
        Self { folder: root.join("audit") }
    }

    /// Its file.
    pub fn path(&self) -> PathBuf {
        self.folder.join("log.jsonl")
    }

    /// Adds an entry, which is on the disk when this returns.
    ///
    /// # Errors
    /// If it cannot be written. No part of it is then left.
    pub fn append(&self, event: Event) -> Result<Receipt> {
        let path = self.path();
        let append = || {
            make_folder(&self.folder)?;
            let file = private().create(true).read(true).append(true).open(&path)?;
            file.lock()?;
            let last = mend(&file)?;
            if last.number == 0 {
                sync_folder(&self.folder)?;
            }
            add(&file, last, event)
        };
        append().map_err(at(&path))
    }
}

fn add(mut file: &File, last: Receipt, event: Event) -> io::Result<Receipt> {
    let (line, receipt) =
        Entry { number: last.number.saturating_add(1), event, previous: last.hash }.seal()?;
    let length = file.metadata()?.len();
    let written = file.write_all((line + "\n").as_bytes()).and_then(|()| file.sync_data());
    written.inspect_err(|_| drop(file.set_len(length))).map(|()| receipt)
}

/// Makes the file end with a whole line, and gives the last entry.
fn mend(mut file: &File) -> io::Result<Receipt> {
    let length = file.metadata()?.len();
    let unfinished = line_before(file, length)?;
    if unfinished.is_empty() {
        return last_entry(file, length);
    }
    // What is whole but for its newline is kept, and so is what no kill could have left.
    if unfinished.len() >= MAX_LINE_BYTES || Entry::open(&unfinished).is_some() {
        file.write_all(b"\n")?;
        return last_entry(file, length + 1);
    }
    let length = length - unfinished.len() as u64;
    file.set_len(length)?;
    let detail = format!("dropped an unfinished line of {}", messages::counted(unfinished.len(), "byte"));
    let event = Event { detail: Some(detail), ..Event::new("(server)", "mend log", None) };
    add(file, last_entry(file, length)?, event)
}

/// The last entry of a file that is empty or ends with a newline.
fn last_entry(mut file: &File, length: u64) -> io::Result<Receipt> {
    let Some(end) = length.checked_sub(1) else { return Ok(Receipt::default()) };
    if let Some((_, receipt, _)) = Entry::open(&line_before(file, end)?) {
        return Ok(receipt);
    }
    // A damaged line stays as evidence, and must not stop the log.
    file.rewind()?;
    let mut lines = BufReader::new(file);
    let mut last = Receipt::default();
    while lines.skip_until(b'\n')? > 0 {
        last.number += 1;
    }
    Ok(last)
}

/// The bytes from the last newline before `end` up to `end`, or the last [`MAX_LINE_BYTES`] of them.
fn line_before(mut file: &File, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; end.min(MAX_LINE_BYTES as u64) as usize];
    file.seek(SeekFrom::Start(end - bytes.len() as u64))?;
    file.read_exact(&mut bytes)?;
    let start = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    Ok(bytes.split_off(start))
}
