//! The trusted side of a job.

use std::io::Write;
use std::time::Instant;

use ckks_core::wire::Writer;
use ckks_core::{Context, Engine, EvaluationKeys, KeySet, Parameters, SecretKey, Values};
use rayon::prelude::*;

use crate::{Client, Result, Run};

/// Encrypts, has a server compute, and decrypts. Each job makes keys that fit it, and drops them.
pub struct Session {
    pub(crate) client: Client,
    engine: Engine,
    pub(crate) progress: Box<dyn Fn(usize, usize) + Send + Sync>,
}

impl Session {
    /// A session with the server that `client` talks to.
    pub fn new(client: Client) -> Self {
        Self { client, engine: Engine::default(), progress: Box::new(|_, _| {}) }
    }

    /// Encrypts and decrypts on `engine`. The server chooses its own.
    #[must_use]
    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Calls `progress(done, total)` as a job is sent.
    #[must_use]
    pub fn with_progress(self, progress: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    pub(crate) fn keys(
        &self,
        parameters: Parameters,
        set: &KeySet,
    ) -> Result<(SecretKey, EvaluationKeys, Run)> {
        let start = Instant::now();
        let secret = SecretKey::generate(&Context::new(parameters, self.engine)?)?;
        let (keys, mut run) = (secret.evaluation_keys(set)?, Run::new(secret.context()));
        run.add_time("keys", start.elapsed());
        Ok((secret, keys, run))
    }
}

/// Encrypts `values(item)`, which lie in [-1, 1], for all items in parallel, and writes them in order.
pub(crate) fn send_encrypted<T: Sync>(
    writer: &mut Writer<impl Write>,
    secret: &SecretKey,
    run: &mut Run,
    items: &[T],
    values: impl Fn(&T) -> Vec<f64> + Sync,
) -> Result<()> {
    let encrypt = |item| secret.encrypt(&Values::new(&values(item), 1.0));
    let ciphertexts: Result<Vec<_>, _> = run.time("encrypt", || items.par_iter().map(encrypt).collect());
    Ok(writer.write_ciphertexts(&ciphertexts?)?)
}
