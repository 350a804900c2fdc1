//! Reading an untrusted stream.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

use super::frame::{self, Kind, Owner, Tally};
use super::payload::{MAX_PARAMETER_BYTES, digest, parse_parameters};
use super::rehearsal::{Expected, Rehearsal};
use super::writer::BATCH;
use super::{Fault, Stored, Writer};
use crate::{Ciphertext, Context, Engine, Error, KeyId, Parameters, Result, Security};

pub(super) const MAX_NOTE_BYTES: usize = 16 << 20;

/// Reads objects in the order that they were written, checking every size before it allocates. It
/// refuses secret keys. Trust nothing read until [`Reader::finish`] has seen the stream whole.
pub struct Reader<R> {
    source: R,
    name: String,
    context: Context,
    owner: Owner,
    tally: Tally,
    key_limit: usize,
    /// The levels, scales, bounds and noise that the next results must have.
    expected: VecDeque<Expected>,
}

impl Reader<File> {
    /// Opens a file, as by [`Reader::new`].
    pub fn open(path: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        Self::new(File::open(path).map_err(|error| Fault::Io(error).in_stream(&name))?, &name, engine)
    }
}

impl<R: Read> Reader<R> {
    /// Reads the parameters, which must be secure, and makes a context of them. `name` is what errors
    /// call the stream.
    pub fn new(source: R, name: &str, engine: Engine) -> Result<Self> {
        Self::start(source, name, |parameters, _| {
            parameters.require(Security::Bits128)?;
            Context::new(parameters, engine)
        })
    }

    /// Reads a stream that must have the parameters of `context`.
    pub fn in_context(source: R, name: &str, context: &Context) -> Result<Self> {
        Self::start(source, name, |parameters, _| same_context(&parameters, context))
    }

    /// Reads a stream that must be under the key `id`, in `context`.
    pub fn under_key(source: R, name: &str, context: &Context, id: KeyId) -> Result<Self> {
        Self::start(source, name, |parameters, key| {
            id.require_owns(key).and(same_context(&parameters, context))
        })
    }

    fn start(
        mut source: R,
        name: &str,
        context: impl FnOnce(Parameters, KeyId) -> Result<Context>,
    ) -> Result<Self> {
        let mut tally = Tally::default();
        let opening = || -> Result<_, Fault> {
            let (owner, parameters) = read_opening(&mut source, &mut tally)?;
            Ok((owner, context(parameters, owner.key)?))
        };
        let (owner, context) = opening().map_err(|fault| fault.in_stream(name))?;
        Ok(Self {
            source,
            name: name.to_owned(),
            context,
            owner,
            tally,
            key_limit: usize::MAX,
            expected: VecDeque::new(),
        })
    }

    /// Refuses, before reading them, evaluation keys that would take more than `bytes` of memory.
    pub fn limit_keys(&mut self, bytes: usize) {
        self.key_limit = bytes;
    }

    /// The context of all that is read.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The key that the stream is under.
    pub fn key_id(&self) -> KeyId {
        self.owner.key
    }

    /// Reads the next object.
    pub fn read<T: Stored>(&mut self) -> Result<T> {
        T::read_frames(self)
    }

    /// Reads the next `count` ciphertexts, unpacking them in parallel.
    pub fn read_ciphertexts(&mut self, count: usize) -> Result<Vec<Ciphertext>> {
        let (mut ciphertexts, limit) = (Vec::new(), Ciphertext::max_payload(self.context.parameters()));
        while ciphertexts.len() < count {
            let batch =
                (0..BATCH.min(count - ciphertexts.len())).map(|_| self.frame(Kind::Ciphertext, limit));
            let payloads = batch.collect::<Result<Vec<_>>>()?;
            let (context, key) = (&self.context, self.owner.key);
            let parsed = fan_out::try_map(payloads, |bytes| Ciphertext::parse(&bytes, context, key));
            ciphertexts.extend(parsed.map_err(|fault| fault.in_stream(&self.name))?);
        }
        Ok(ciphertexts)
    }

    /// Reads what [`Writer::write_note`](super::Writer::write_note) wrote.
    pub fn read_note<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.parse(Kind::Note, MAX_NOTE_BYTES, |payload, _, _| {
            serde_json::from_slice(payload).map_err(|error| {
                Error::Argument(format!(
                    "describes something else ({error}); check that it is the right file"
                ))
                .into()
            })
        })
    }

    /// Checks that the stream ends here, and that no frame of it was lost, repeated or moved.
    pub fn finish(mut self) -> Result<()> {
        let closing = self.tally.closing();
        if self.frame(Kind::End, closing.len())? != closing {
            return Err(self.damaged("frames are missing or out of order"));
        }
        match self.source.by_ref().take(1).read_to_end(&mut Vec::new()) {
            Ok(0) => Ok(()),
            Ok(_) => Err(self.damaged("bytes follow its end")),
            Err(error) => Err(Fault::Io(error).in_stream(&self.name)),
        }
    }

    /// The error for a stream whose frames are sound, but do not agree with each other as `how` says.
    pub fn damaged(&self, how: &str) -> Error {
        Fault::damaged(how).in_stream(&self.name)
    }

    pub(super) fn read_last<T: Stored>(mut self) -> Result<T> {
        let object = self.read()?;
        self.finish().map(|()| object)
    }

    pub(super) fn require_room_for_keys(&self, count: usize, each: usize) -> Result<()> {
        if count.saturating_mul(each) <= self.key_limit {
            return Ok(());
        }
        let reason = format!(
            "{count} keys of {each} bytes are past the limit of {} bytes; send fewer",
            self.key_limit
        );
        Err(Fault::from(Error::Argument(reason)).in_stream(&self.name))
    }

    pub(super) fn parse<T>(
        &mut self,
        kind: Kind,
        limit: usize,
        parse: impl FnOnce(&[u8], &Context, KeyId) -> Result<T, Fault>,
    ) -> Result<T> {
        let mut payload = self.frame(kind, limit)?;
        let object = parse(&payload, &self.context, self.owner.key);
        if kind == Kind::SecretKey {
            zeroize::Zeroize::zeroize(&mut payload);
        }
        object.map_err(|fault| fault.in_stream(&self.name))
    }

    fn frame(&mut self, kind: Kind, limit: usize) -> Result<Vec<u8>> {
        let frame = frame::read(&mut self.source, &mut self.tally, kind, limit);
        let (owner, payload) = frame.map_err(|fault| fault.in_stream(&self.name))?;
        if owner != self.owner {
            return Err(self.damaged("a frame belongs to other parameters or another key"));
        }
        if kind.is_result()
            && let Some(expected) = self.expected.pop_front()
        {
            expected.admit(kind, &payload).map_err(|fault| fault.in_stream(&self.name))?;
        }
        Ok(payload)
    }
}

/// The first frame of every stream.
pub(super) fn read_opening(source: &mut impl Read, tally: &mut Tally) -> Result<(Owner, Parameters), Fault> {
    let (owner, payload) = frame::read(source, tally, Kind::Parameters, MAX_PARAMETER_BYTES)?;
    if owner.digest != digest(&payload) {
        return Err(Fault::damaged("the parameters do not match their digest"));
    }
    Ok((owner, parse_parameters(&payload)?))
}

fn same_context(parameters: &Parameters, context: &Context) -> Result<Context> {
    if parameters == context.parameters() { Ok(context.clone()) } else { Err(Error::WrongContext) }
}

/// Refuses the next ciphertexts and totals, unless they have the levels, scales, bounds and noise of those
/// that `reply` writes in a dry run.
pub fn expect_reply<R: Read, E: From<Error>>(
    reader: &mut Reader<R>,
    reply: impl Fn(&Rehearsal, &mut Writer<&mut dyn Write>) -> Result<(), E>,
) -> Result<(), E> {
    reader.expected.extend(Expected::of(reader.context.parameters(), reply)?);
    Ok(())
}
