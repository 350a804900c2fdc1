//! Aggregating on a server: both ends of one request, whatever carries its bytes.

use std::io::{Read, Write};

use ckks_core::wire::{Reader, Writer};
use protocol::{Incoming, Job, Outgoing};
use serde::{Deserialize, Serialize};

use crate::header::Header;
use crate::sum::{Ledger, no_updates};
use crate::{Sum, Summary, Update};
use encryptors::{Error, Result, bad_input};

/// The most memory that a server gives the ciphertexts of one sum.
const MAX_SUM_BYTES: usize = 2 << 30;

/// Each update follows, as its header and its ciphertexts. The reply is their sum.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    updates: usize,
}

impl Job for Aggregate {
    const ROUTE: &'static str = "/v1/fed/aggregate";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> ckks_core::Result<()> {
        add_up(self.updates, request).and_then(|sum| sum.write_to(reply)).map_err(|error| match error {
            Error::Ckks(error) => error,
            error => ckks_core::Error::Argument(error.to_string()),
        })
    }
}

fn add_up(updates: usize, request: &mut Reader<impl Read>) -> Result<Sum> {
    let parameters = request.context().parameters();
    // Two polynomials, over all primes but the special one.
    let ciphertext_bytes = 2 * parameters.ring() * (parameters.primes().len() - 1) * size_of::<u64>();
    let (slots, mut sum) = (parameters.slots(), None);
    for number in 1..=updates {
        let (name, header) = (format!("update {number}"), Header::read(request)?);
        if header.ciphertexts(slots).saturating_mul(ciphertext_bytes) > MAX_SUM_BYTES {
            let limit = MAX_SUM_BYTES / ciphertext_bytes * slots;
            let reason = format!("is past the server's limit of {limit} values; aggregate without a server");
            return Err(bad_input(&name, reason));
        }
        sum = Some(Sum::include(sum, &name, &header, request)?);
    }
    sum.ok_or_else(no_updates)
}

/// The client's end: streams `first` and `others` into `request`, one at a time. They are checked on
/// the way, so that errors can name them although their names are not sent.
pub fn send<R: Read>(
    first: Update<R>,
    others: impl ExactSizeIterator<Item = Result<Update<R>>>,
    request: &mut Writer<impl Write>,
) -> Result<Sent> {
    request.write_note(&Aggregate { updates: others.len() + 1 })?;
    let mut ledger = Ledger::like(&first.name, first.key_id(), &first.header);
    for update in std::iter::once(Ok(first)).chain(others) {
        let Update { name, header, mut reader } = update?;
        ledger.enter(&name, reader.key_id(), &header)?;
        request.write_note(&header)?;
        header.read_groups(&mut reader, |_, group| Ok(request.write_ciphertexts(&group)?))?;
        reader.finish()?;
    }
    Ok(Sent(ledger.total))
}

/// What [`send`] sent, and so what the reply has to be the sum of.
#[derive(Debug)]
pub struct Sent(Header);

impl Sent {
    /// Copies the sum in `reply` to `sink`, as [`Update`] reads it. `name` is what errors call `sink`.
    pub fn receive(&self, reply: &mut Reader<impl Read>, sink: impl Write, name: &str) -> Result<Summary> {
        if Header::read(reply)? != self.0 {
            return Err(reply.damaged("it is the sum of other updates").into());
        }
        let mut writer = Writer::new(sink, name, reply.context(), reply.key_id())?;
        writer.write_note(&self.0)?;
        self.0.read_groups(reply, |_, group| Ok(writer.write_ciphertexts(&group)?))?;
        writer.finish()?;
        Ok(self.0.summary())
    }
}
