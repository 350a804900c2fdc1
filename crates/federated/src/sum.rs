//! The aggregator's part, which needs no key.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, Evaluator, KeyId};
use messages::{Message, Remedy, Setting};

use crate::header::{Form, Header, MAX_UPDATES};
use crate::{Summary, Update};
use encryptors::{Error, Result, bad_input};

/// Updates added up. It holds one model's ciphertexts, however many sites there are, and each update's id.
#[derive(Debug)]
pub struct Sum {
    context: Context,
    ledger: Ledger,
    ciphertexts: Vec<Ciphertext>,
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

    /// The context of its ciphertexts.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Writes it as [`Update`] reads it. `name` is what errors call `sink`.
    pub fn write(&self, sink: impl Write, name: &str) -> Result<Summary> {
        let mut writer = Writer::new(sink, name, &self.context, self.ledger.key)?;
        self.write_to(&mut writer)?;
        writer.finish()?;
        Ok(self.ledger.total.summary())
    }

    pub(crate) fn write_to(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.write_note(&self.ledger.total)?;
        Ok(writer.write_ciphertexts(&self.ciphertexts)?)
    }

    /// Takes the sum by value, so that one with half an update in it cannot be used.
    pub(crate) fn include(
        sum: Option<Self>,
        name: &str,
        header: &Header,
        reader: &mut Reader<impl Read>,
    ) -> Result<Self> {
        let mut sum = sum.unwrap_or_else(|| Self {
            context: reader.context().clone(),
            ledger: Ledger::like(name, reader.key_id(), header),
            ciphertexts: Vec::new(),
        });
        sum.ledger.enter(name, reader.key_id(), header)?;
        let (evaluator, mut done) = (Evaluator::keyless(&sum.context, sum.ledger.key), 0);
        header.read_groups(reader, |_, group| {
            let place = done..done + group.len();
            done = place.end;
            let Some(totals) = sum.ciphertexts.get_mut(place) else {
                sum.ciphertexts.extend(group);
                return Ok(());
            };
            let add =
                |(total, term): (&mut Ciphertext, _)| evaluator.add(total, term).map(|next| *total = next);
            fan_out::try_map(totals.iter_mut().zip(&group), add)
                .map(drop)
                .map_err(|error| bad_input(name, error.to_string()))
        })?;
        Ok(sum)
    }
}

pub(crate) fn no_updates() -> Error {
    bad_input("the sum", "has no updates; give at least one")
}

/// The header of a sum as it grows, and the rules for what may join it.
#[derive(Debug)]
pub(crate) struct Ledger {
    pub key: KeyId,
    pub total: Header,
    first: String,
    /// Where each update's id was met.
    sources: BTreeMap<String, Arc<str>>,
}

impl Ledger {
    /// An empty ledger, for updates like this one.
    pub fn like(name: &str, key: KeyId, header: &Header) -> Self {
        let total = Header { samples: 0, updates: Vec::new(), ..header.clone() };
        Self { key, total, first: name.to_owned(), sources: BTreeMap::new() }
    }

    pub fn enter(&mut self, name: &str, key: KeyId, header: &Header) -> Result<()> {
        let (first, refuse) = (&self.first, |reason: String| Err(bad_input(name, reason)));
        if key != self.key {
            return refuse(format!(
                "is under key {key}, and {first} is under key {}; have every site use one public key",
                self.key
            ));
        }
        if header.capacity != self.total.capacity {
            return refuse(format!(
                "states another capacity than {first}; have every site use one public key"
            ));
        }
        let (ours, theirs) = (&self.total.tensors, &header.tensors);
        if let Some(tensor) = ours.keys().chain(theirs.keys()).find(|&t| ours.get(t) != theirs.get(t)) {
            return refuse(format!(
                "tensor {tensor:?} is {} here, and {} in {first}; have every site send the same model",
                describe(theirs.get(tensor)),
                describe(ours.get(tensor))
            ));
        }
        let source = Arc::from(name);
        for id in &header.updates {
            if let Some(earlier) = self.sources.insert(id.clone(), Arc::clone(&source)) {
                return refuse(format!("repeats an update that is in {earlier}; give each update once"));
            }
        }
        if self.sources.len() > MAX_UPDATES {
            return refuse(format!("takes the sum past the limit of {MAX_UPDATES} updates; give fewer"));
        }
        let (samples, limit) = (self.total.samples + header.samples, self.total.capacity.samples);
        if samples > limit {
            let reason = format!(
                "takes the sum to {samples} samples, past the key's capacity of {limit}; make keys for more samples"
            );
            return Err(bad_input(name, Message::new(reason, &[Remedy::Raise(Setting::MaxSamples)])));
        }
        self.total.samples = samples;
        self.total.grid = self.total.grid.min(header.grid);
        if self.total.order.is_empty() {
            self.total.order.clone_from(&header.order);
        }
        self.total.updates.extend_from_slice(&header.updates);
        self.total.format = self.total.format.take().or_else(|| header.format.clone());
        Ok(())
    }
}

fn describe(form: Option<&Form>) -> String {
    form.map_or("absent".into(), |Form { dtype, shape }| format!("{dtype:?} {shape:?}"))
}
