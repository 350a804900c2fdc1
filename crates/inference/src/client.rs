//! The client's half: encrypting inputs for a model that it never sees, and reading the results.

use std::path::Path;

use ckks_core::internal::{expect_reply, require_memory, write_new_keys};
use ckks_core::wire::KeyFolder;
use ckks_core::{Context, Engine, KeySet, SecretKey, Values};
use protocol::{Connection, Incoming, Outgoing, Run};

use crate::circuit::rerandomised;
use crate::host::{Event, Request};
use crate::inputs::{Inputs, Refusal};
use crate::{Error, Interface, Model, Result};

/// What a key folder for predictions says that it is for.
const PURPOSE: &str = "predict";
/// The further requests that may go into finding the inputs that overflowed: so many, and as many for each batch.
const RETRIES: (usize, usize) = (200, 20);
const CONFLICT: u16 = 409;
const NO_QUOTA: u16 = 429;

/// A model on a server.
#[derive(Debug)]
pub struct Predictor {
    connection: Connection,
    route: String,
    interface: Interface,
    secret: SecretKey,
    /// Whether the server may hold the evaluation keys already.
    is_known: bool,
}

/// The answer for some inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// For each input, the model's outputs, or why it has none.
    pub outputs: Vec<Result<Vec<f64>, Refusal>>,
    /// What it cost.
    pub run: Run,
}

impl Model {
    /// Has a server keep it under `name`, in the clear, in place of any other compiled model of that name.
    ///
    /// # Errors
    /// If the server refuses.
    pub fn put(&self, connection: &Connection, name: &str) -> Result<()> {
        let route = format!("/v1/models/{}/compiled", protocol::valid_name(name)?);
        Ok(connection.put_bytes(&route, &self.to_bytes()?)?)
    }
}

impl Predictor {
    /// Asks a server how to encrypt for its model `name`, and makes a secret key.
    ///
    /// # Errors
    /// If the server has no such model, or asks for parameters below 128 bits of security.
    pub fn new(connection: &Connection, name: &str) -> Result<Self> {
        let route = format!("/v1/models/{}", protocol::valid_name(name)?);
        let interface: Interface = connection.call("GET", &format!("{route}/interface"), None)?;
        let parameters = interface.parameters()?;
        let ciphertexts = interface.input_ciphertexts() + interface.result_ciphertexts();
        require_memory(ciphertexts.saturating_mul(parameters.ciphertext_memory_bytes()))?;
        let secret = SecretKey::generate(&Context::new(parameters, Engine::Native)?)?;
        Ok(Self { connection: connection.clone(), route, interface, secret, is_known: false })
    }

    /// Keeps the secret key in `folder`, or takes the one that is there. Its evaluation keys then go up only once.
    ///
    /// # Errors
    /// If the folder cannot be written, or holds keys for other parameters.
    pub fn keeping_keys(self, folder: &Path) -> Result<Self> {
        if !folder.join("public.key").exists() {
            KeyFolder::create(folder, PURPOSE, (), &self.secret, &KeySet::new())?;
            return Ok(self);
        }
        let secret = KeyFolder::<()>::open(folder, PURPOSE, Engine::Native)?.secret()?;
        if secret.context().parameters() != self.secret.context().parameters() {
            let text = format!("{}: holds keys for another model; name a new folder", folder.display());
            return Err(Error::Inputs(text.into()));
        }
        Ok(Self { secret, is_known: true, ..self })
    }

    /// What the server has said of the model.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The model's outputs for each input. `progress` gets the share that is done.
    ///
    /// # Errors
    /// If the inputs have another shape than the model's or lack one of its columns, or the server fails.
    pub fn predict(&mut self, inputs: &Inputs, progress: impl Fn(f64)) -> Result<Predictions> {
        let inputs = self.interface.domain.arrange(inputs)?;
        let rows = Vec::from_iter(inputs.rows());
        // An input that is admitted keeps this refusal only if the retries run out.
        let refusal =
            |row: &&[f64]| Err(self.interface.domain.normalise(row).err().unwrap_or(Refusal::Crowded));
        let mut outputs = Vec::from_iter(rows.iter().map(refusal));
        let admitted =
            Vec::from_iter((0..rows.len()).filter(|&row| matches!(outputs[row], Err(Refusal::Crowded))));

        let mut run = Run::new(self.secret.context());
        let mut waiting: std::collections::VecDeque<&[usize]> =
            admitted.chunks(self.interface.batch).collect();
        let mut requests = waiting.len() * (1 + RETRIES.1) + RETRIES.0;
        let mut done = 0;
        while let Some(batch) = waiting.pop_front().filter(|_| requests > 0) {
            requests -= 1;
            let values: Vec<_> =
                batch.iter().flat_map(|&row| self.interface.domain.normalise(rows[row])).collect();
            let share =
                |share: f64| progress((done as f64 + share * batch.len() as f64) / admitted.len() as f64);
            let results = match self.ask(&values, &mut run, &share) {
                // What has been paid for is kept.
                Err(Error::Server(protocol::Error::Refused { status: NO_QUOTA, .. })) if done > 0 => {
                    waiting
                        .into_iter()
                        .chain([batch])
                        .flatten()
                        .for_each(|&row| outputs[row] = Err(Refusal::Quota));
                    break;
                }
                results => results?,
            };
            let results = match results {
                Some(results) => results,
                None if batch.len() == 1 => vec![None],
                // One input that overflows spoils its whole batch, so the halves are asked for apart.
                None => {
                    waiting.extend(batch.chunks(batch.len().div_ceil(2)));
                    continue;
                }
            };
            done += batch.len();
            for (&row, result) in batch.iter().zip(results) {
                outputs[row] = result.ok_or(Refusal::Unlike);
            }
        }
        Ok(Predictions { outputs, run })
    }

    fn ask(
        &mut self,
        batch: &[Vec<f64>],
        run: &mut Run,
        progress: &dyn Fn(f64),
    ) -> Result<Option<Vec<Option<Vec<f64>>>>> {
        if self.is_known {
            match self.exchange(batch, run, progress) {
                Err(Error::Server(protocol::Error::Refused { status: CONFLICT, .. })) => {}
                results => return results,
            }
        }
        self.send_keys(run)?;
        self.is_known = true;
        self.exchange(batch, run, progress)
    }

    /// They are made anew each time, since they can take gigabytes, and are quicker to make than to send.
    fn send_keys(&self, run: &mut Run) -> Result<()> {
        let mut upload = Run::new(self.secret.context());
        let send = |request: &mut Outgoing<'_>, _: &mut Run| {
            Ok(write_new_keys(request, &self.secret, &self.interface.keys.set())?)
        };
        run.time("keys", || self.post("keys", &mut upload, send, |_, _| Ok(())))?;
        run.bytes_up += upload.bytes_up;
        Ok(())
    }

    fn exchange(
        &self,
        batch: &[Vec<f64>],
        run: &mut Run,
        progress: &dyn Fn(f64),
    ) -> Result<Option<Vec<Option<Vec<f64>>>>> {
        let Self { interface, secret, .. } = self;
        let inputs = run.time("encrypt", || interface.encrypt(secret, batch))?;
        let receive = |reply: &mut Incoming<'_>, run: &mut Run| {
            loop {
                match reply.read_note()? {
                    Event::Progress(share) => progress(share.clamp(0.0, 1.0)),
                    Event::Done => break,
                    Event::Failed => {
                        return Err(Error::Model(
                            "the server could not compute the model; its log says why".into(),
                        ));
                    }
                }
            }
            run.time("decrypt", || self.expect_results(reply))?;
            let results = reply.read_ciphertexts(interface.result_ciphertexts())?;
            Ok(run.time("decrypt", || interface.decrypt(secret, &results, batch.len()))?)
        };
        self.post("predict", run, |request, _| Ok(request.write_ciphertexts(&inputs)?), receive)
    }

    /// The results' scale and noise follow from the interface alone, so a server cannot claim others.
    fn expect_results(&self, reply: &mut Incoming<'_>) -> ckks_core::Result<()> {
        let zeros = vec![0.0; self.interface.slots()];
        let values = Values::new(&zeros, self.interface.bound).with_slots(zeros.len()).at_level(0);
        expect_reply(reply, |rehearsal, reply| {
            let zero = rehearsal.encrypt(&values)?;
            let result = rerandomised(rehearsal.evaluator(), &zero, &zero)?;
            (0..self.interface.result_ciphertexts()).try_for_each(|_| reply.write(&result))
        })
    }

    fn post<T>(
        &self,
        action: &str,
        run: &mut Run,
        send: impl FnOnce(&mut Outgoing<'_>, &mut Run) -> Result<()> + Send,
        receive: impl FnOnce(&mut Incoming<'_>, &mut Run) -> Result<T>,
    ) -> Result<T> {
        let note = Request { model: self.interface.id.clone() };
        let send = |request: &mut Outgoing<'_>, run: &mut Run| {
            request.write_note(&note)?;
            send(request, run)
        };
        let key = (self.secret.context(), self.secret.id());
        self.connection.exchange(&format!("{}/{action}", self.route), key, run, send, receive)
    }
}
