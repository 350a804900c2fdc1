//! Reading many updates side by side, so that no whole one is ever held.

use std::io::{self, Read, Seek, Write};

use ckks_core::Context;
use ckks_core::wire::Writer;
use protocol::Outgoing;

use crate::group::{Group, Span};
use crate::header::Header;
use crate::ledger::{Ledger, no_updates};
use crate::{Summary, Update};
use encryptors::{Error, Result, bad_input};

/// How many updates are read side by side. Some systems let a process open only 256 files.
const OPEN_UPDATES: usize = 64;
const PARTIAL: &str = "the temporary file of a partial sum";

/// An update or a partial sum, wherever it is read from.
pub(crate) trait Addend: Send {
    fn name(&self) -> &str;
    fn header(&self) -> &Header;
    fn read(&mut self, span: Span) -> Result<Group>;
    fn finish(self: Box<Self>) -> Result<()>;
}

impl<R: Read + Send> Addend for Update<R> {
    fn name(&self) -> &str {
        &self.name
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self, span: Span) -> Result<Group> {
        Group::read(&mut self.reader, &self.header, span)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.reader.finish()?)
    }
}

/// Writes the sum of `updates` to `sink`. `add` reads every group of some addends, and writes their sums.
pub(crate) fn side_by_side<'a, R: Read + Send + 'a, E: From<Error> + From<ckks_core::Error>>(
    updates: impl IntoIterator<Item = Result<Update<R>>>,
    sink: &mut dyn Write,
    name: &str,
    mut add: impl FnMut(&Ledger, &mut [Box<dyn Addend + 'a>], &mut Outgoing<'_>) -> Result<(), E>,
) -> Result<(Summary, Context), E> {
    let mut merge =
        |ledger: &Ledger, mut addends: Vec<_>, sink: &mut dyn Write, name: &str| -> Result<(), E> {
            let mut writer = Writer::new(sink as _, name, &ledger.context, ledger.key)?;
            writer.write_note(&ledger.total)?;
            add(ledger, &mut addends, &mut writer)?;
            addends.into_iter().try_for_each(Addend::finish)?;
            Ok(writer.finish().map(drop)?)
        };
    let mut updates = updates.into_iter().peekable();
    let first = updates.next().ok_or_else(no_updates)??;
    let mut ledger = Ledger::like(&first.name, &first.header, &first.reader);
    let (mut first, mut addends) = (Some(Ok(first)), Vec::<Box<dyn Addend + 'a>>::new());
    loop {
        for update in first.take().into_iter().chain(&mut updates).take(OPEN_UPDATES) {
            let update = update?;
            ledger.enter(&update.name, &update.header, &update.reader)?;
            addends.push(Box::new(update));
        }
        if updates.peek().is_none() {
            merge(&ledger, addends, sink, name)?;
            return Ok((ledger.total.summary(), ledger.context));
        }
        let unusable = |error: io::Error| {
            bad_input(PARTIAL, format!("cannot be used ({error}); set TMPDIR to a folder with room"))
        };
        let mut file = tempfile::tempfile().map_err(unusable)?;
        merge(&ledger, addends, &mut file, PARTIAL)?;
        file.rewind().map_err(unusable)?;
        addends = vec![Box::new(Update::new(file, PARTIAL, ledger.context.backend().name().parse()?)?)];
    }
}
