//! Distances from one image to others.

use std::sync::Arc;

use ckks_core::{Ciphertext, Context, Engine, EvaluationKeys, SecretKey};
use encryptors::{Choice, Scheme, Workload};
use protocol::{Connection, Incoming, Job, Run};
use serde::Serialize;

use crate::error::require;
use crate::{Plan, Raster, Result, manhattan, matching};

/// The samples of the candidates that are in memory at once, unless there is only one.
const MAX_SAMPLES: usize = 1 << 27;

/// How far apart two images are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Euclidean, and exact.
    L2,
    /// The sum of absolute differences: far slower, and within a stated error.
    L1,
}

/// From the query to one candidate.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Distance {
    /// In grey levels.
    pub distance: f64,
    /// For [`Metric::L1`], the most that it is off by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_bound: Option<f64>,
}

/// A query, and keys that fit images like it.
pub struct Matcher<'a> {
    query: &'a Raster,
    metric: Metric,
    choice: Choice,
    secret: Arc<SecretKey>,
    keys: EvaluationKeys,
    /// How the requests so far have run.
    pub run: Run,
}

impl<'a> Matcher<'a> {
    /// Makes the keys.
    ///
    /// # Errors
    /// If the metric cannot be had for such images, or with this encryptor.
    pub fn new(query: &'a Raster, metric: Metric, choice: Choice, engine: Engine) -> Result<Self> {
        require!(
            metric == Metric::L2 || choice.scheme() == Scheme::Fresh,
            "the l1 metric takes only the fresh encryptor"
        );
        let plan = match metric {
            Metric::L2 => Plan::matching(query.format(), choice.scheme()),
            Metric::L1 => Plan::manhattan(query.format()),
        }?;
        let secret = Arc::new(SecretKey::generate(&Context::new(plan.parameters, engine)?)?);
        let mut run = Run::new(secret.context());
        let keys = run.time("keys", || secret.evaluation_keys(&plan.keys))?;
        Ok(Self { query, metric, choice, secret, keys, run })
    }

    /// The most candidates to give [`Matcher::distances`] at once.
    pub fn batch(&self) -> usize {
        (MAX_SAMPLES / self.query.samples().len()).clamp(1, matching::MAX_CANDIDATES)
    }

    /// Has the server measure each of `candidates`, in one request. `progress` gets the blocks sent, and all blocks.
    ///
    /// # Errors
    /// If a candidate has another size, depth or kind than the query, or the server fails.
    pub fn distances(
        &mut self,
        connection: &Connection,
        candidates: &[&Raster],
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Vec<Distance>> {
        let format = self.query.format();
        candidates.iter().try_for_each(|candidate| format.require_comparable(candidate.format()))?;
        let images = [&[self.query], candidates].concat();
        let secret = &self.secret;
        let parameters = secret.context().parameters();
        let exchange = Exchange { connection, keys: &self.keys, run: &mut self.run, progress };
        match self.metric {
            Metric::L2 => {
                let job = matching::Request::new(format, candidates.len(), parameters);
                let workload = Workload::Batches(job.blocks() * images.len());
                let encryptor = self.choice.encryptor(Arc::clone(secret).into(), &workload)?;
                let encrypt =
                    |block| matching::encrypt_block(&images, block, parameters.slots(), &*encryptor);
                exchange.run(&job, job.blocks(), encrypt, |reader| {
                    let distances = matching::distances(&reader.read()?, secret)?;
                    Ok(distances
                        .into_iter()
                        .map(|distance| Distance { distance, error_bound: None })
                        .collect())
                })
            }
            Metric::L1 => {
                let job = manhattan::Request::new(format, candidates.len(), parameters);
                let encrypt = |block| manhattan::encrypt_block(&images, block, secret);
                exchange.run(&job, job.blocks(), encrypt, |reader| {
                    let next = |_| {
                        let (distance, error_bound) = manhattan::distance(&reader.read()?, secret)?;
                        Ok(Distance { distance, error_bound: Some(error_bound) })
                    };
                    candidates.iter().map(next).collect()
                })
            }
        }
    }
}

/// One request under either metric.
struct Exchange<'a> {
    connection: &'a Connection,
    keys: &'a EvaluationKeys,
    run: &'a mut Run,
    progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Exchange<'_> {
    fn run(
        self,
        job: &impl Job,
        blocks: usize,
        encrypt: impl Fn(usize) -> Result<Vec<Ciphertext>> + Sync,
        receive: impl FnOnce(&mut Incoming<'_>) -> Result<Vec<Distance>>,
    ) -> Result<Vec<Distance>> {
        self.connection.run(
            job,
            self.keys,
            self.run,
            |writer, run| {
                (0..blocks).try_for_each(|block| {
                    (self.progress)(block, blocks);
                    Ok(writer.write_ciphertexts(&run.time("encrypt", || encrypt(block))?)?)
                })
            },
            |reader, _| receive(reader),
        )
    }
}
