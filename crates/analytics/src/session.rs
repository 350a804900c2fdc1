//! The trusted side of a job.

use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ckks_core::wire::Writer;
use ckks_core::{Ciphertext, Context, DryRun, Engine, EvaluationKeys, KeySet, Parameters, SecretKey};
use encryptors::{Choice, Encryptor, Workload};

use compute::BATCH;

use crate::{Client, Result, Run};

/// Encrypts, has a server compute, and decrypts. Each job makes keys that fit it, and drops them.
#[derive(Clone)]
pub struct Session {
    pub(crate) client: Client,
    pub(crate) engine: Engine,
    pub(crate) choice: Choice,
    pub(crate) progress: Arc<dyn Fn(usize, usize) + Send + Sync>,
}

impl Session {
    /// A session with the server that `client` talks to.
    pub fn new(client: Client) -> Self {
        Self { client, engine: Engine::default(), choice: Choice::default(), progress: Arc::new(|_, _| {}) }
    }

    /// Its client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Encrypts and decrypts on `engine`. The server chooses its own.
    #[must_use]
    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Encrypts with `choice`, which must take batches.
    #[must_use]
    pub fn with_encryptor(self, choice: Choice) -> Self {
        Self { choice, ..self }
    }

    /// Calls `progress(done, total)` as a job is sent.
    #[must_use]
    pub fn with_progress(self, progress: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    /// A block of `rows` scaled values in a dry run, as this session's encryptor would make it.
    pub(crate) fn rehearse(&self, run: &DryRun, rows: usize) -> ckks_core::Result<Ciphertext> {
        let slots = run.context().parameters().slots();
        self.choice.scheme().rehearse(run, (rows, slots), 1.0, |values| run.key().encrypt(values))
    }

    /// The encryptor for a table of this size.
    pub(crate) fn encryptor(
        &self,
        secret: &Arc<SecretKey>,
        rows: usize,
        columns: usize,
    ) -> Result<Box<dyn Encryptor>> {
        let batches = rows.div_ceil(secret.context().parameters().slots()) * columns;
        Ok(self.choice.encryptor(Arc::clone(secret).into(), &Workload::Batches(batches))?)
    }

    pub(crate) fn keys(
        &self,
        parameters: Parameters,
        set: &KeySet,
    ) -> Result<(Arc<SecretKey>, EvaluationKeys, Run)> {
        let start = Instant::now();
        let secret = SecretKey::generate(&Context::new(parameters, self.engine)?)?;
        let (keys, mut run) = (secret.evaluation_keys(set)?, Run::new(secret.context()));
        run.add_time("keys", start.elapsed());
        Ok((Arc::new(secret), keys, run))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("client", &self.client)
            .field("engine", &self.engine)
            .finish_non_exhaustive()
    }
}

/// The rows of each block, when `slots` of them fill one.
pub(crate) fn blocks(rows: usize, slots: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..rows).step_by(slots).map(move |start| start..start + slots.min(rows - start))
}

/// Encrypts `values(item)`, which lie in [-1, 1], for several items at a time, and writes them in order.
pub(crate) fn send_encrypted<T: Sync>(
    writer: &mut Writer<impl Write>,
    encryptor: &dyn Encryptor,
    run: &mut Run,
    items: &[T],
    values: impl Fn(&T) -> Vec<f64> + Sync,
) -> Result<()> {
    send_each(writer, run, items, |item| Ok(encryptor.encrypt_batch(&values(item), 1.0)?))
}

/// Encrypts several items at a time, and writes them in order.
pub(crate) fn send_each<T: Sync>(
    writer: &mut Writer<impl Write>,
    run: &mut Run,
    items: &[T],
    encrypt: impl Fn(&T) -> Result<Ciphertext> + Sync,
) -> Result<()> {
    items.chunks(BATCH).try_for_each(|items| {
        Ok(writer.write_ciphertexts(&run.time("encrypt", || fan_out::try_map(items, &encrypt))?)?)
    })
}
