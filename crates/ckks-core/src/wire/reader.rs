//! Reading an untrusted stream.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use zeroize::{Zeroize, Zeroizing};

use super::frame::{self, Kind, Owner, Tally};
use super::objects::max_payload;
use super::payload::{MAX_PARAMETER_BYTES, digest, parse_parameters, parse_poly};
use super::rehearsal::{Expected, Rehearsal};
use super::writer::BATCH;
use super::{Fault, Stored, Writer};
use crate::backend::Poly;
use crate::{Ciphertext, Context, Engine, Error, KeyId, Parameters, Result, Security};

/// Reads objects in the order that they were written, checking every size before it allocates. It
/// refuses secret keys. Trust nothing read until [`Reader::finish`] has seen the stream whole.
pub struct Reader<R> {
    frames: FrameReader<R>,
    name: String,
    context: Context,
    pub(super) key_limit: usize,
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
        source: R,
        name: &str,
        context: impl FnOnce(Parameters, KeyId) -> Result<Context>,
    ) -> Result<Self> {
        let (frames, parameters) = FrameReader::open(source).map_err(|fault| fault.in_stream(name))?;
        let context =
            context(parameters, frames.owner.key).map_err(|error| Fault::from(error).in_stream(name))?;
        Ok(Self { frames, name: name.to_owned(), context, key_limit: usize::MAX, expected: VecDeque::new() })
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
        self.frames.owner.key
    }

    /// Reads the next object.
    pub fn read<T: Stored>(&mut self) -> Result<T> {
        T::read_frames(self)
    }

    /// Reads the next `count` ciphertexts, unpacking them in parallel.
    pub fn read_ciphertexts(&mut self, count: usize) -> Result<Vec<Ciphertext>> {
        self.parse_many(Kind::Ciphertext, count, Ciphertext::parse)
    }

    pub(crate) fn read_polynomials(&mut self, count: usize) -> Result<Vec<Poly>> {
        self.parse_many(Kind::Polynomial, count, |payload, context, _| {
            parse_poly(payload, context.parameters())
        })
    }

    fn parse_many<T: Send>(
        &mut self,
        kind: Kind,
        count: usize,
        parse: impl Fn(&[u8], &Context, KeyId) -> Result<T, Fault> + Sync,
    ) -> Result<Vec<T>> {
        let mut objects = Vec::new();
        while objects.len() < count {
            let batch = (0..BATCH.min(count - objects.len())).map(|_| self.frame(kind));
            let payloads = batch.collect::<Result<Vec<_>>>()?;
            let (context, key) = (&self.context, self.key_id());
            let parsed = fan_out::try_map(payloads, |bytes| parse(&bytes, context, key));
            objects.extend(parsed.map_err(|fault| fault.in_stream(&self.name))?);
        }
        Ok(objects)
    }

    /// Reads what [`Writer::write_note`](super::Writer::write_note) wrote.
    pub fn read_note<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.parse(Kind::Note, |payload, _, _| {
            let reason =
                |error| format!("describes something else ({error}); check that it is the right file");
            Ok(serde_json::from_slice(payload).map_err(|error| Error::Argument(reason(error)))?)
        })
    }

    /// Checks that the stream ends here, and that no frame of it was lost, repeated or moved.
    pub fn finish(mut self) -> Result<()> {
        self.frame(Kind::End)?;
        require_end(self.frames.source).map_err(|fault| fault.in_stream(&self.name))
    }

    /// The error for a stream whose frames are sound, but do not agree with each other as `how` says.
    #[doc(hidden)]
    pub fn damaged(&self, how: &str) -> Error {
        Fault::damaged(how).in_stream(&self.name)
    }

    pub(super) fn read_last<T: Stored>(mut self) -> Result<T> {
        let object = self.read()?;
        self.finish().map(|()| object)
    }

    pub(crate) fn parse<T>(
        &mut self,
        kind: Kind,
        parse: impl FnOnce(&[u8], &Context, KeyId) -> Result<T, Fault>,
    ) -> Result<T> {
        let mut payload = self.frame(kind)?;
        let object = parse(&payload, &self.context, self.frames.owner.key);
        if kind == Kind::SecretKey {
            payload.zeroize();
        }
        object.map_err(|fault| fault.in_stream(&self.name))
    }

    fn frame(&mut self, kind: Kind) -> Result<Vec<u8>> {
        let frame = self.frames.read(Some(kind), self.context.parameters());
        let (_, payload) = frame.map_err(|fault| fault.in_stream(&self.name))?;
        if kind.is_result()
            && let Some(expected) = self.expected.pop_front()
        {
            expected.admit(kind, &payload).map_err(|fault| fault.in_stream(&self.name))?;
        }
        Ok(payload)
    }
}

/// Reads the frames of one stream, and checks that they belong together.
pub(super) struct FrameReader<R> {
    pub source: R,
    pub owner: Owner,
    tally: Tally,
}

impl<R: Read> FrameReader<R> {
    /// Reads the first frame, which holds the parameters.
    pub fn open(mut source: R) -> Result<(Self, Parameters), Fault> {
        let mut tally = Tally::default();
        let (_, owner, payload) =
            frame::read(&mut source, &mut tally, Some(Kind::Parameters), |_| MAX_PARAMETER_BYTES)?;
        ensure!(owner.digest == digest(&payload), Fault::Damaged, "the parameters do not match their digest");
        Ok((Self { source, owner, tally }, parse_parameters(&payload)?))
    }

    /// Reads the next frame, of the `expected` kind or else of any.
    pub fn read(
        &mut self,
        expected: Option<Kind>,
        parameters: &Parameters,
    ) -> Result<(Kind, Vec<u8>), Fault> {
        let closing = self.tally.closing();
        let limit = |kind| max_payload(kind, parameters);
        let (kind, owner, payload) = frame::read(&mut self.source, &mut self.tally, expected, limit)?;
        let mut payload = Zeroizing::new(payload);
        ensure!(owner == self.owner, Fault::Damaged, "a frame belongs to other parameters or another key");
        ensure!(
            kind != Kind::End || *payload == closing,
            Fault::Damaged,
            "frames are missing or out of order"
        );
        Ok((kind, std::mem::take(&mut *payload)))
    }
}

pub(super) fn require_end(source: impl Read) -> Result<(), Fault> {
    ensure!(source.take(1).read_to_end(&mut Vec::new())? == 0, Fault::Damaged, "bytes follow its end");
    Ok(())
}

fn same_context(parameters: &Parameters, context: &Context) -> Result<Context> {
    // A stream does not say how many parties share its key.
    let is_same = parameters.clone().shared_by(context.parameters().parties) == *context.parameters();
    if is_same { Ok(context.clone()) } else { Err(Error::WrongContext) }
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
