//! The server's half: models and clients' keys in memory, and one batch of inputs. Internal.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ckks_core::internal::require_memory;
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, Engine, EvaluationKeys, Evaluator, KeyId, Values};
use protocol::{Error, Result};
use serde::{Deserialize, Serialize};

pub use crate::circuit::Circuit;
use crate::{Interface, Model};

const KEPT_MODELS: usize = 8;
/// Past this, the keys that were used longest ago are dropped, and their client sends them again.
const KEPT_KEY_BYTES: usize = 16 << 30;
const KEPT_KEYS: usize = 1024;

/// Starts a request. Keys follow it, or a batch of inputs.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    /// The id in the model's interface.
    pub model: String,
}

/// A note of a reply. The results follow [`Event::Done`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Progress(f64),
    Done,
    /// The cause is not told, since its figures would follow from the weights.
    Failed,
}

/// What a server keeps in memory between requests, the latest last.
#[derive(Default)]
pub struct Host {
    models: Mutex<VecDeque<([u8; 32], Arc<Circuit>)>>,
    keys: Mutex<VecDeque<Kept>>,
}

#[derive(Clone)]
struct Kept {
    /// Keys go by their client too, so that nobody can put others in their place.
    owner: (Option<String>, KeyId),
    keys: EvaluationKeys,
    evaluator: Evaluator,
    bytes: usize,
}

/// A batch whose request has proved whole.
pub struct Accepted {
    circuit: Arc<Circuit>,
    kept: Kept,
    inputs: Vec<Ciphertext>,
}

impl Circuit {
    /// A model on the native engine, which alone can bootstrap.
    ///
    /// # Errors
    /// If its parameters are unsound.
    pub fn of(model: Model) -> crate::Result<Self> {
        let context = Context::new(model.interface.parameters()?, Engine::Native)?;
        Ok(Self::new(model, context))
    }

    /// What its clients are told.
    pub fn interface(&self) -> &Interface {
        &self.model.interface
    }

    fn open<'a>(&self, body: &'a mut dyn Read) -> Result<Reader<&'a mut dyn Read>> {
        let replaced = || Error::Absent("the model has been replaced meanwhile; predict again".into());
        let mut request = Reader::in_context(body, "the request", &self.context)?;
        let Request { model } = request.read_note()?;
        if model == self.interface().id { Ok(request) } else { Err(replaced()) }
    }
}

impl Host {
    /// The model in `file`. Of one that is in memory, only the file's start is read.
    ///
    /// # Errors
    /// If the file is damaged.
    pub fn load(&self, mut file: impl Read, name: &str) -> Result<Arc<Circuit>> {
        let damaged = |error: crate::Error| Error::Storage(format!("the server's copy of {error}"));
        let digest = Model::read_digest(&mut file, name).map_err(damaged)?;
        if let Some((_, circuit)) = touch(&mut lock(&self.models), |(known, _)| *known == digest) {
            return Ok(circuit);
        }
        let model = Model::read_body(file, name, digest).map_err(damaged)?;
        let circuit = Arc::new(Circuit::of(model).map_err(damaged)?);
        let mut models = lock(&self.models);
        if models.len() == KEPT_MODELS {
            models.pop_front();
        }
        models.push_back((digest, circuit.clone()));
        Ok(circuit)
    }

    /// Keeps the evaluation keys in a request from `client`, and gives the reply.
    ///
    /// # Errors
    /// If they are not the model's, or do not fit in memory.
    pub fn keep_keys(
        &self,
        circuit: &Circuit,
        client: Option<String>,
        body: &mut dyn Read,
    ) -> Result<Vec<u8>> {
        let mut request = circuit.open(body)?;
        let owner = (client, request.key_id());
        let needed = circuit.interface().keys.set();
        let bytes = needed.memory_bytes(circuit.context.parameters());
        self.make_room(bytes)?;
        request.limit_keys(bytes);
        let keys: EvaluationKeys = request.read()?;
        request.finish()?;
        if !keys.cover(&needed) {
            return Err(Error::Argument("a key that the model needs is missing; upgrade the client".into()));
        }
        let evaluator = Evaluator::new(keys.clone());
        circuit.encode_weights(&evaluator, &keys)?;
        let reply = Writer::new(Vec::new(), "the reply", &circuit.context, owner.1)?.finish()?;
        lock(&self.keys).push_back(Kept { owner, keys, evaluator, bytes });
        Ok(reply)
    }

    fn make_room(&self, bytes: usize) -> Result<()> {
        let mut kept = lock(&self.keys);
        let is_full = |kept: &VecDeque<Kept>| {
            let held: usize = kept.iter().map(|kept| kept.bytes).sum();
            kept.len() >= KEPT_KEYS || held + bytes > KEPT_KEY_BYTES || require_memory(bytes).is_err()
        };
        while is_full(&kept) && kept.pop_front().is_some() {}
        Ok(require_memory(bytes)?)
    }

    /// Reads a batch of inputs from `client`.
    ///
    /// # Errors
    /// [`Error::Conflict`] if its keys are not here, which the client then sends.
    pub fn accept(
        &self,
        circuit: Arc<Circuit>,
        client: Option<String>,
        body: &mut dyn Read,
    ) -> Result<Accepted> {
        let interface = circuit.interface();
        let mut request = circuit.open(body)?;
        let owner = (client, request.key_id());
        let needed = interface.keys.set();
        let suits = |kept: &Kept| {
            kept.owner == owner
                && kept.evaluator.context().parameters() == circuit.context.parameters()
                && kept.keys.cover(&needed)
        };
        let kept = touch(&mut lock(&self.keys), suits)
            .ok_or_else(|| Error::Conflict("the server does not hold these keys; send them first".into()))?;
        let inputs = request.read_ciphertexts(interface.input_ciphertexts())?;
        let slots = interface.slots();
        if !inputs.iter().all(|x| (x.level(), x.slots(), x.len()) == (interface.level, slots, slots)) {
            return Err(request.damaged("an input is not packed as the model's interface says").into());
        }
        request.finish()?;
        Ok(Accepted { circuit, kept, inputs })
    }
}

impl Circuit {
    /// For a small model, encoding its weights would be most of a first prediction. One on zeros does it beforehand.
    fn encode_weights(&self, evaluator: &Evaluator, keys: &EvaluationKeys) -> Result<()> {
        const SMALL_RING: usize = 1 << 14;
        if !self.model.keeps_weights || self.context.parameters().ring() > SMALL_RING || self.is_encoded() {
            return Ok(());
        }
        let interface = self.interface();
        let zeros = vec![0.0; interface.slots()];
        let values = Values::new(&zeros, 1.0).with_slots(zeros.len()).at_level(interface.level);
        let inputs = vec![keys.public_key().encrypt(&values)?; interface.input_ciphertexts()];
        let done = self.evaluate(evaluator, keys.public_key(), inputs, |_| Ok(()));
        done.map(drop)
            .map_err(|_| Error::Storage("the server cannot compute this model; tell its owner".into()))
    }
}

impl Accepted {
    /// Computes the batch, and writes a note after each layer. It stops once the reply can no longer be written.
    ///
    /// # Errors
    /// If the circuit or the reply fails. The client is not told why.
    pub fn run(self, sink: impl Write) -> ckks_core::Result<()> {
        let Self { circuit, kept, inputs } = self;
        let mut reply = Writer::new(sink, "the reply", &circuit.context, kept.owner.1)?;
        let progress = |share| reply.write_note(&Event::Progress(share));
        let results = circuit.evaluate(&kept.evaluator, kept.keys.public_key(), inputs, progress);
        reply.write_note(if results.is_ok() { &Event::Done } else { &Event::Failed })?;
        reply.write_ciphertexts(&results?)?;
        reply.finish().map(drop)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The latest entry that `is_wanted`, which becomes the last to be dropped.
fn touch<T: Clone>(entries: &mut VecDeque<T>, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
    let entry = entries.remove(entries.iter().rposition(is_wanted)?)?;
    entries.push_back(entry.clone());
    Some(entry)
}
