//! Writing a stream.

use std::borrow::Borrow;
use std::io::Write;

use serde::Serialize;

use super::frame::{self, Kind, Owner, Tally};
use super::objects::{MAX_NOTE_BYTES, max_payload};
use super::payload::{digest, parameter_bytes, put_poly};
use super::rehearsal::Outline;
use super::{Fault, Stored};
use crate::backend::Poly;
use crate::{Ciphertext, Context, KeyId, Result};

/// How many ciphertexts are packed or unpacked side by side.
pub(super) const BATCH: usize = 32;

/// Writes objects that share one context and one key. A stream is not whole until [`Writer::finish`].
///
/// ```
/// use ckks_core::wire::{Reader, Writer};
/// use ckks_core::{Ciphertext, Context, Engine, Evaluator, EvaluationKeys, KeySet, Parameters, SecretKey, Values};
///
/// let secret = SecretKey::generate(&Context::new(Parameters::fitting(1, 40, 100.0)?, Engine::Native)?)?;
/// let mut writer = Writer::new(Vec::new(), "the request", secret.context(), secret.id())?;
/// writer.write(&secret.evaluation_keys(&KeySet::new().products())?)?;
/// writer.write(&secret.encrypt(&Values::new(&[3.0], 10.0))?)?;
/// let request = writer.finish()?;
///
/// let mut reader = Reader::new(&request[..], "the request", Engine::Native)?;
/// let (keys, x): (EvaluationKeys, Ciphertext) = (reader.read()?, reader.read()?);
/// reader.finish()?;
/// assert_eq!(secret.decrypt(&Evaluator::new(keys).square(&x)?)?[0].round(), 9.0);
/// # Ok::<(), ckks_core::Error>(())
/// ```
pub struct Writer<W> {
    sink: W,
    name: String,
    context: Context,
    owner: Owner,
    tally: Tally,
    outline: Option<Outline>,
}

impl<W: Write> Writer<W> {
    /// Starts a stream. `name` is what errors call it.
    pub fn new(sink: W, name: &str, context: &Context, key: KeyId) -> Result<Self> {
        let parameters = parameter_bytes(context.parameters());
        let owner = Owner { digest: digest(&parameters), key };
        let name = name.to_owned();
        let mut writer =
            Self { sink, name, context: context.clone(), owner, tally: Tally::default(), outline: None };
        writer.frame(Kind::Parameters, &parameters)?;
        Ok(writer)
    }

    /// Writes one object.
    pub fn write(&mut self, object: &impl Stored) -> Result<()> {
        let (context, key) = object.owner();
        self.owner.key.require_owns(key)?;
        self.context.require_same(context)?;
        object.write_frames(self)
    }

    /// Writes each ciphertext, packing them in parallel.
    pub fn write_ciphertexts(&mut self, ciphertexts: &[Ciphertext]) -> Result<()> {
        ciphertexts.iter().try_for_each(|a| a.require_under(&self.context, self.owner.key))?;
        for batch in ciphertexts.chunks(BATCH) {
            let payloads = fan_out::try_map(batch, Ciphertext::payload);
            payloads?.iter().try_for_each(|payload| self.frame(Kind::Ciphertext, payload))?;
        }
        Ok(())
    }

    /// Makes a polynomial of each item and writes it. They are made and packed in parallel.
    pub(crate) fn write_polynomials<I: Send, P: Borrow<Poly>>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        make: impl Fn(I) -> Result<P> + Sync,
    ) -> Result<()> {
        let (mut items, context) = (items.into_iter().peekable(), self.context.clone());
        let payload = |item| {
            let mut out = Vec::with_capacity(max_payload(Kind::Polynomial, context.parameters()));
            make(item).map(|poly| put_poly(&mut out, poly.borrow(), context.parameters())).map(|()| out)
        };
        while items.peek().is_some() {
            let payloads = fan_out::try_map(items.by_ref().take(BATCH), payload)?;
            payloads.iter().try_for_each(|payload| self.frame(Kind::Polynomial, payload))?;
        }
        Ok(())
    }

    /// Writes a description of what follows, as JSON. It is **not** encrypted.
    pub fn write_note(&mut self, note: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(note).map_err(|error| Fault::Io(error.into()).in_stream(&self.name))?;
        let bytes = json.len();
        ensure!(
            bytes <= MAX_NOTE_BYTES,
            "a description of {bytes} bytes is past the limit of 16 MiB; split the job"
        );
        self.frame(Kind::Note, &json)
    }

    /// Ends the stream, and gives the sink back.
    pub fn finish(mut self) -> Result<W> {
        self.frame(Kind::End, &self.tally.closing())?;
        self.sink.flush().map_err(|error| Fault::Io(error).in_stream(&self.name))?;
        Ok(self.sink)
    }

    pub(crate) fn frame(&mut self, kind: Kind, payload: &[u8]) -> Result<()> {
        if let Some(outline) = &mut self.outline {
            outline.push(kind, payload);
        }
        frame::write(&mut self.sink, &mut self.tally, kind, self.owner, payload)
            .map_err(|error| Fault::Io(error).in_stream(&self.name))
    }
}

/// Calls `write`, and gives the outline of what it wrote.
pub fn outline<W, E>(
    writer: &mut Writer<W>,
    write: impl FnOnce(&mut Writer<W>) -> Result<(), E>,
) -> Result<Outline, E> {
    writer.outline = Some(Outline::default());
    write(writer)?;
    Ok(writer.outline.take().unwrap_or_default())
}
