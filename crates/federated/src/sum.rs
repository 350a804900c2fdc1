//! The aggregator's part, which needs no key.

use std::io::{Read, Write};

use ckks_core::Context;
use ckks_core::wire::{Reader, Writer};

use crate::group::{Group, spans};
use crate::header::Header;
use crate::ledger::{Ledger, no_updates};
use crate::merge::{Addend, side_by_side};
use crate::{Summary, Update};
use encryptors::Result;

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
    pub fn stream<R: Read + Send>(
        updates: impl IntoIterator<Item = Result<Update<R>>>,
        mut sink: impl Write,
        name: &str,
    ) -> Result<(Summary, Context)> {
        side_by_side(updates, &mut sink, name, |ledger, addends, writer| {
            spans(&ledger.total, ledger.context.parameters()).try_for_each(|span| {
                let (first, rest) = addends.split_first_mut().ok_or_else(no_updates)?;
                let add = |total: Group, next: &mut Box<dyn Addend + '_>| {
                    total.plus(&next.read(span)?, next.name())
                };
                rest.iter_mut().try_fold(first.read(span)?, add)?.write(writer)
            })
        })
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
