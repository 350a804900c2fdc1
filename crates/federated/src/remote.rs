//! Aggregating on a server: both ends of one request.

use std::io::{Read, Write};

use ckks_core::wire::Reader;
use messages::Message;
use protocol::{Connection, Incoming, Job, Outgoing, Run};
use serde::{Deserialize, Serialize};

use crate::group::{Group, Span, bytes_a_value, slices};
use crate::header::{Form, Header};
use crate::ledger::{Ledger, no_updates};
use crate::merge::side_by_side;
use crate::{Dtype, Sum, Summary, Update};
use encryptors::{Error, Result, bad_input};

/// The most memory that a server gives the ciphertexts of one sum. A client of release 0.1 sends a model whole.
const MAX_SUM_BYTES: usize = 2 << 30;
/// The memory that the sum of one slice takes.
const SLICE_BYTES: usize = 32 << 20;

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
/// Each request holds one slice of the model from every update, so neither side's memory grows with the model. The
/// updates are checked here first, so that errors can name them although their names are not sent.
///
/// # Errors
/// If the updates cannot be added up, the server fails, or it replies with the sum of others.
pub fn aggregate<R: Read + Send, E: From<Error> + From<protocol::Error> + From<ckks_core::Error> + Send>(
    connection: &Connection,
    updates: impl IntoIterator<Item = Result<Update<R>>>,
    mut sink: impl Write,
    name: &str,
) -> Result<(Summary, Run), E> {
    let mut run = None;
    let (summary, context) = side_by_side(updates, &mut sink, name, |ledger, addends, writer| {
        let Ledger { context, key, total, .. } = ledger;
        let run = run.get_or_insert_with(|| Run::new(context));
        slices(total, context.parameters(), SLICE_BYTES).try_for_each(|slice| {
            let send = |request: &mut Outgoing<'_>, _: &mut Run| -> Result<(), E> {
                request.write_note(&Aggregate { updates: addends.len() })?;
                for addend in addends.iter_mut() {
                    request.write_note(&sliced(addend.header(), &slice))?;
                    slice.iter().try_for_each(|&span| addend.read(span)?.write(request))?;
                }
                Ok(())
            };
            connection.exchange(Aggregate::ROUTE, (context, *key), run, send, |reply, _| {
                if Header::read(reply)? != sliced(total, &slice) {
                    return Err(reply.damaged("it is the sum of other updates").into());
                }
                Ok(slice.iter().try_for_each(|&span| Group::read(reply, total, span)?.write(writer))?)
            })
        })
    })?;
    Ok((summary, run.unwrap_or_else(|| Run::new(&context))))
}

/// The header of an update that has only the values of `slice`.
fn sliced(header: &Header, slice: &[Span]) -> Header {
    let tensors = [("floats", Dtype::F64), ("integers", Dtype::I64)].map(|(name, dtype)| {
        let values = slice.iter().filter(|span| span.kind == dtype.kind()).map(|span| span.values).sum();
        (name.to_owned(), Form { dtype, shape: vec![values] })
    });
    Header { tensors: tensors.into(), order: Vec::new(), format: None, ..header.clone() }
}
