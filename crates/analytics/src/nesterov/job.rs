//! Both sides of the request that has a server train.

use std::io::{Read, Write};

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, Error, EvaluationKeys, Evaluator, SecretKey};
use serde::{Deserialize, Serialize};

use super::Training;
use super::circuit::{Circuit, Size};
use crate::{Result, Run, Session, Trained};

/// The route of [`Job`].
pub const ROUTE: &str = "/v1/train";

const MAX_KEY_BYTES: usize = 10 << 30;
/// The most residues in one polynomial.
const MAX_RESIDUES: usize = 40 << 16;
/// How many of these large ciphertexts the client holds at once.
const BATCH: usize = 8;

/// Then evaluation keys, the first weights and the table, unless it only asks.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    size: Size,
    /// Whether the server would take such a job, before gigabytes of keys are made for it.
    only_asks: bool,
}

/// The reply has one for each step, and then the weights.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Step(usize),
    Error(String),
}

/// How far [`Session::train`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrainingStage {
    /// It is making keys, which take this much of the server's memory.
    #[non_exhaustive]
    Keys {
        /// With bootstrapping's tables.
        bytes: usize,
    },
    /// It is sending them, and the table.
    Sending,
    /// The server has finished this step, counted from 1.
    Step(usize),
}

/// The untrusted side of a training, whose request has been read and checked.
pub struct Job(Option<(Circuit, Evaluator, Ciphertext, Vec<Ciphertext>)>);

impl Job {
    /// Reads a request, and refuses one that is past a limit or lacks a key.
    pub fn read(request: &mut Reader<&mut dyn Read>) -> ckks_core::Result<Self> {
        let Request { size, only_asks } = request.read_note()?;
        let parameters = request.context().parameters().clone();
        let circuit = Circuit::new(size, &parameters)?;
        crate::jobs::require_residues(&parameters, MAX_RESIDUES)?;
        let needed = circuit.keys(&parameters)?;
        let table = circuit.blocks * circuit.width * parameters.ciphertext_memory_bytes();
        ckks_core::require_memory(needed.memory_bytes(&parameters) + table)?;
        if only_asks {
            return Ok(Self(None));
        }
        request.limit_keys(MAX_KEY_BYTES);
        let keys: EvaluationKeys = request.read()?;
        if !keys.cover(&needed) {
            return Err(Error::Argument(
                "a key that training needs is missing; use a client of the same release as the server".into(),
            ));
        }
        let (start, diagonals) = (request.read()?, request.read_ciphertexts(circuit.blocks * circuit.width)?);
        Ok(Self(Some((circuit, Evaluator::new(keys), start, diagonals))))
    }

    /// Takes the steps, and writes a note after each. It stops once the reply can no longer be written.
    pub fn run(self, reply: &mut Writer<&mut dyn Write>) -> ckks_core::Result<()> {
        let Some((circuit, evaluator, start, diagonals)) = self.0 else { return Ok(()) };
        match circuit.run(&evaluator, &diagonals, start, |step| reply.write_note(&Event::Step(step))) {
            Ok(weights) => reply.write(&weights),
            Err(error) => reply.write_note(&Event::Error(error.to_string())),
        }
    }
}

impl Session {
    /// Has the server train, under new keys. It takes gigabytes and minutes, and tells `progress` of each
    /// stage. The server learns the numbers of rows, features and steps. Encryption is always fresh.
    pub fn train(&self, training: &Training<'_>, progress: impl Fn(TrainingStage) + Sync) -> Result<Trained> {
        let (size, parameters) = (training.size, training.parameters()?);
        let secret = SecretKey::generate(&Context::new(parameters.clone(), self.engine)?)?;
        let (circuit, mut run) = (Circuit::new(size, &parameters)?, Run::new(secret.context()));
        let (needed, owner) =
            (run.time("plan", || circuit.keys(&parameters))?, (secret.context(), secret.id()));
        self.client.exchange::<_, crate::Error>(
            ROUTE,
            owner,
            &mut run,
            |writer, _| Ok(writer.write_note(&Request { size, only_asks: true })?),
            |_, _| Ok(()),
        )?;

        progress(TrainingStage::Keys { bytes: needed.memory_bytes(&parameters) });
        let keys = run.time("keys", || secret.evaluation_keys(&needed))?;
        progress(TrainingStage::Sending);
        let weights = self.client.exchange::<_, crate::Error>(
            ROUTE,
            owner,
            &mut run,
            |writer, run| {
                writer.write_note(&Request { size, only_asks: false })?;
                writer.write(&keys)?;
                drop(keys);
                writer.write(&circuit.encrypt_start(&secret)?)?;
                for batch in (0..circuit.blocks * circuit.width).collect::<Vec<_>>().chunks(BATCH) {
                    let encrypt = |&at: &usize| circuit.encrypt_diagonal(&secret, &training.rows, at);
                    writer.write_ciphertexts(&run.time("encrypt", || fan_out::try_map(batch, encrypt))?)?;
                }
                Ok(())
            },
            |reader, run| {
                for step in 1..=size.steps {
                    let stopped = |cause: &str| {
                        let cause = cause.replace(char::is_control, " ");
                        crate::Error::Argument(format!(
                            "the server stopped in step {step} of {}: {cause}",
                            size.steps
                        ))
                    };
                    match reader.read_note() {
                        Ok(Event::Step(_)) => progress(TrainingStage::Step(step)),
                        Ok(Event::Error(cause)) => return Err(stopped(&cause)),
                        Err(_) => {
                            return Err(stopped(
                                "its reply broke off; check its memory and its --max-seconds",
                            ));
                        }
                    }
                }
                reader.expect(|rehearsal, reply| reply.write(&circuit.rehearse(rehearsal)?))?;
                let weights = reader.read()?;
                Ok(run.time("decrypt", || circuit.decrypt(&secret, &weights))?)
            },
        )?;
        Ok(Trained { run: Some(run), ..training.finish(weights)? })
    }
}
