//! Aggregating on a server: both ends of one request.

use std::io::{Read, Write};
use std::sync::OnceLock;

use ckks_core::wire::{Reader, Writer};
use messages::Message;
use protocol::{Connection, Incoming, Job, Outgoing, Run};
use serde::{Deserialize, Serialize};

use crate::group::{self, bytes_a_value};
use crate::header::Header;
use crate::ledger::{Ledger, no_updates};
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

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> protocol::Result<()> {
        let served = add_up(self.updates, request).and_then(|sum| sum.write_to(reply));
        served.map_err(|error| protocol::Error::Unfit(Message::new(error.to_string(), error.remedies())))
    }
}

fn add_up(updates: usize, request: &mut Reader<impl Read>) -> Result<Sum> {
    let mut sum = None;
    for number in 1..=updates {
        let (name, header) = (format!("update {number}"), Header::read(request)?);
        let limit = MAX_SUM_BYTES / bytes_a_value(&header, request.context().parameters());
        if header.summary().values > limit {
            let reason = format!("is past the server's limit of {limit} values; aggregate without a server");
            return Err(bad_input(&name, reason));
        }
        sum = Some(Sum::include(sum, &name, &header, request)?);
    }
    sum.ok_or_else(no_updates)
}

/// Has a server add up `updates`, and copies their sum to `sink`. `name` is what errors call `sink`.
///
/// The updates are sent one at a time and checked on the way, so that errors can name them although their names are
/// not sent.
///
/// # Errors
/// If the updates cannot be added up, the server fails, or it replies with the sum of others.
pub fn aggregate<R: Read + Send, E: From<Error> + From<protocol::Error> + From<ckks_core::Error> + Send>(
    connection: &Connection,
    mut updates: impl ExactSizeIterator<Item = Result<Update<R>>> + Send,
    sink: impl Write,
    name: &str,
) -> Result<(Summary, Run), E> {
    let job = Aggregate { updates: updates.len() };
    let first = updates.next().ok_or_else(no_updates)??;
    let (context, key) = (first.context().clone(), first.key_id());
    let mut run = Run::new(&context);
    let sent = OnceLock::new();
    let send = |request: &mut Outgoing<'_>, _: &mut Run| -> Result<(), E> {
        request.write_note(&job)?;
        let mut ledger = Ledger::like(&first.name, &first.header, &first.reader);
        for update in std::iter::once(Ok(first)).chain(updates) {
            let Update { name, header, mut reader } = update?;
            ledger.enter(&name, &header, &reader)?;
            group::copy(&header, &mut reader, request)?;
            reader.finish()?;
        }
        sent.get_or_init(|| ledger.total);
        Ok(())
    };
    let summary = connection.exchange(Aggregate::ROUTE, (&context, key), &mut run, send, |reply, _| {
        let header = Header::read(reply)?;
        if sent.get() != Some(&header) {
            return Err(reply.damaged("it is the sum of other updates").into());
        }
        let mut writer = Writer::new(sink, name, &context, key)?;
        group::copy(&header, reply, &mut writer)?;
        writer.finish()?;
        Ok(header.summary())
    })?;
    Ok((summary, run))
}
