//! The aggregator's part, which needs no key.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use ckks_core::Context;
use ckks_core::wire::{Reader, Writer};

use crate::group::{Group, Span, spans};
use crate::header::Header;
use crate::ledger::{Ledger, no_updates};
use crate::{Summary, Update};
use encryptors::{Result, bad_input};

/// How many updates are read side by side. Some systems let a process open only 256 files.
const OPEN_UPDATES: usize = 64;
const PARTIAL: &str = "the temporary file of a partial sum";

/// Updates added up. It holds one model's ciphertexts, however many sites there are, and each update's id.
#[derive(Debug)]
pub struct Sum {
    ledger: Ledger,
    groups: Vec<Group>,
}

impl Sum {
    /// Adds up updates, or earlier sums. Each is read to its end and closed before the next is asked for.
    pub fn of<R: Read>(updates: impl IntoIterator<Item = Result<Update<R>>>) -> Result<Self> {
        let mut sum = None;
        for update in updates {
            let Update { name, header, mut reader } = update?;
            sum = Some(Self::include(sum, &name, &header, &mut reader)?);
            reader.finish()?;
        }
        sum.ok_or_else(no_updates)
    }

    /// Writes the sum of `updates` as it reads them, in memory that does not grow with the model, and gives its
    /// summary and its context. `name` is what errors call `sink`.
    ///
    /// It reads 64 updates side by side. Where there are more, the sum so far goes to a temporary file.
    ///
    /// # Errors
    /// As [`Sum::of`]. What was written by then is no whole stream.
    pub fn stream<R: Read>(
        updates: impl IntoIterator<Item = Result<Update<R>>>,
        sink: impl Write,
        name: &str,
    ) -> Result<(Summary, Context)> {
        let mut updates = updates.into_iter().peekable();
        let first = updates.next().ok_or_else(no_updates)??;
        let mut ledger = Ledger::like(&first.name, &first.header, &first.reader);
        let (mut first, mut partial) = (Some(Ok(first)), None);
        loop {
            let batch = first
                .take()
                .into_iter()
                .chain(&mut updates)
                .take(OPEN_UPDATES)
                .collect::<Result<Vec<_>>>()?;
            batch.iter().try_for_each(|update| ledger.enter(&update.name, &update.header, &update.reader))?;
            if updates.peek().is_none() {
                merge(&ledger, partial, batch, sink, name)?;
                return Ok((ledger.total.summary(), ledger.context));
            }
            let unusable = |error: io::Error| {
                bad_input(PARTIAL, format!("cannot be used ({error}); set TMPDIR to a folder with room"))
            };
            let mut file = tempfile::tempfile().map_err(unusable)?;
            merge(&ledger, partial, batch, &mut file, PARTIAL)?;
            file.rewind().map_err(unusable)?;
            partial = Some(Update::new(file, PARTIAL, ledger.context.backend().name().parse()?)?);
        }
    }

    /// The context of its ciphertexts.
    pub fn context(&self) -> &Context {
        &self.ledger.context
    }

    /// Writes it as [`Update`] reads it. `name` is what errors call `sink`.
    pub fn write(&self, sink: impl Write, name: &str) -> Result<Summary> {
        let mut writer = Writer::new(sink, name, self.context(), self.ledger.key)?;
        self.write_to(&mut writer)?;
        writer.finish()?;
        Ok(self.ledger.total.summary())
    }

    pub(crate) fn write_to(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.write_note(&self.ledger.total)?;
        self.groups.iter().try_for_each(|group| group.write(writer))
    }

    /// Takes the sum by value, so that one with half an update in it cannot be used.
    pub(crate) fn include(
        sum: Option<Self>,
        name: &str,
        header: &Header,
        reader: &mut Reader<impl Read>,
    ) -> Result<Self> {
        let mut sum =
            sum.unwrap_or_else(|| Self { ledger: Ledger::like(name, header, reader), groups: Vec::new() });
        sum.ledger.enter(name, header, reader)?;
        for (place, span) in spans(header, reader.context().parameters()).enumerate() {
            let group = Group::read(reader, header, span)?;
            match sum.groups.get_mut(place) {
                Some(total) => *total = total.plus(&group, name)?,
                None => sum.groups.push(group),
            }
        }
        Ok(sum)
    }
}

/// Writes the sum that `ledger` describes, one group at a time.
fn merge<R: Read>(
    ledger: &Ledger,
    mut partial: Option<Update<File>>,
    mut updates: Vec<Update<R>>,
    sink: impl Write,
    name: &str,
) -> Result<()> {
    let mut writer = Writer::new(sink, name, &ledger.context, ledger.key)?;
    writer.write_note(&ledger.total)?;
    for span in spans(&ledger.total, ledger.context.parameters()) {
        let mut total = partial.as_mut().map(|partial| add(None, partial, span)).transpose()?;
        for update in &mut updates {
            total = Some(add(total, update, span)?);
        }
        total.ok_or_else(no_updates)?.write(&mut writer)?;
    }
    partial.map(|partial| partial.reader.finish()).transpose()?;
    updates.into_iter().try_for_each(|update| update.reader.finish())?;
    Ok(writer.finish().map(drop)?)
}

fn add(total: Option<Group>, update: &mut Update<impl Read>, span: Span) -> Result<Group> {
    let group = Group::read(&mut update.reader, &update.header, span)?;
    match total {
        Some(total) => total.plus(&group, &update.name),
        None => Ok(group),
    }
}
