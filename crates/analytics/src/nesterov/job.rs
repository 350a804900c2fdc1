//! The request that has a server train.

use ckks_core::internal::expect_reply;
use ckks_core::{Context, SecretKey};
use compute::train::{Circuit, Event, ROUTE, Train};

use super::Training;
use crate::{Result, Run, Session, Trained};

/// How many of these large ciphertexts the client holds at once.
const BATCH: usize = 8;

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

impl Session {
    /// Has the server train, under new keys. It takes gigabytes and minutes, and tells `progress` of each
    /// stage. The server learns the numbers of rows, features and steps. Encryption is always fresh.
    pub fn train(&self, training: &Training<'_>, progress: impl Fn(TrainingStage) + Sync) -> Result<Trained> {
        let (size, parameters) = (training.size, training.parameters()?);
        let secret = SecretKey::generate(&Context::new(parameters.clone(), self.engine)?)?;
        let (circuit, mut run) = (Circuit::new(size, &parameters)?, Run::new(secret.context()));
        let (needed, owner) =
            (run.time("plan", || circuit.keys(&parameters))?, (secret.context(), secret.id()));
        self.client.0.exchange::<_, crate::Error>(
            ROUTE,
            owner,
            &mut run,
            |writer, _| Ok(writer.write_note(&Train { size, only_asks: true })?),
            |_, _| Ok(()),
        )?;

        progress(TrainingStage::Keys { bytes: needed.memory_bytes(&parameters) });
        let keys = run.time("keys", || secret.evaluation_keys(&needed))?;
        progress(TrainingStage::Sending);
        let weights = self.client.0.exchange::<_, crate::Error>(
            ROUTE,
            owner,
            &mut run,
            |writer, run| {
                writer.write_note(&Train { size, only_asks: false })?;
                writer.write(&keys)?;
                drop(keys);
                writer.write(&circuit.start(|values| secret.encrypt(values))?)?;
                for batch in (0..circuit.diagonals()).collect::<Vec<_>>().chunks(BATCH) {
                    let encrypt =
                        |&at: &usize| circuit.diagonal(&training.rows, at, |values| secret.encrypt(values));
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
                                "its reply broke off; check its memory and its limit on seconds",
                            ));
                        }
                    }
                }
                expect_reply(reader, |rehearsal, reply| {
                    let zero = circuit.start(|values| rehearsal.encrypt(values))?;
                    let table = vec![zero.clone(); circuit.diagonals()];
                    reply.write(&circuit.run(rehearsal.evaluator(), &table, zero, |_| Ok(()))?)
                })?;
                let weights = reader.read()?;
                Ok(run.time("decrypt", || secret.decrypt(&weights))?)
            },
        )?;
        Ok(Trained { run: Some(run), ..training.finish(circuit.weights(weights))? })
    }
}
