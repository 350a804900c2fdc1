//! Distances from one image to others.

use std::ops::Range;
use std::sync::Arc;

use ckks_core::internal::{GramPlan, Total};
use ckks_core::{Approximate, Ciphertext, Context, Engine, EvaluationKeys, SecretKey, Values};
use encryptors::{Choice, Scheme, Workload};
use protocol::{Columns, Connection, Incoming, Outgoing, Run};
use serde::Serialize;

use super::scale::Scale;
use crate::error::require;
use crate::manhattan::{self, MatchL1};
use crate::matching::{self, MAX_CANDIDATES, MatchL2};
use crate::{Format, Measured, Plan, Result};

/// An exact L1 distance takes a row for each grey level of each sample. These are the most rows in an image, which are
/// those of 512 x 512 samples of 8 bits, and in a request, which then has some 5 GB.
const MAX_IMAGE_ROWS: usize = 1 << 26;
const MAX_REQUEST_ROWS: usize = 1 << 29;
/// The samples of the candidates that are in memory at once, unless there is only one.
const MAX_SAMPLES: usize = 1 << 27;

/// How far apart two images are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Euclidean, and exact.
    L2,
    /// The sum of absolute differences: far slower. It is exact on small images, and otherwise within a stated error.
    L1,
}

/// From the query to one candidate.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Distance {
    /// In grey levels, or a scan's real units.
    pub distance: f64,
    /// The most that it is off by: for [`Metric::L1`], and where rescales leave it inexact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_bound: Option<f64>,
}

/// A query, and keys that fit images like it.
pub struct Matcher<'a> {
    query: Measured<'a>,
    metric: Metric,
    method: Method,
    /// How the requests so far have run.
    pub run: Run,
}

enum Method {
    /// Inner products in coefficients, under a new key for each request.
    Gram(Context, GramPlan),
    /// A circuit on slots, which any engine and any encryptor can run.
    Slots(Slots),
}

struct Slots {
    choice: Choice,
    secret: Arc<SecretKey>,
    keys: EvaluationKeys,
}

impl<'a> Matcher<'a> {
    /// Makes the keys.
    ///
    /// # Errors
    /// If the metric cannot be had for such images, or with this encryptor.
    pub fn new(query: Measured<'a>, metric: Metric, choice: Choice, engine: Engine) -> Result<Self> {
        let (format, is_fresh) = (query.raster.format(), choice.scheme() == Scheme::Fresh);
        require!(metric == Metric::L2 || is_fresh, "the l1 metric takes only the fresh encryptor");
        if let Some(plan) = gram_plan(format, metric)?.filter(|_| is_fresh && engine == Engine::Native) {
            let context = Context::new(plan.parameters.clone(), engine)?;
            return Ok(Self { query, metric, run: Run::new(&context), method: Method::Gram(context, plan) });
        }
        let plan = match metric {
            Metric::L2 => Plan::matching(format, choice.scheme()),
            Metric::L1 => Plan::manhattan(format),
        }?;
        let secret = Arc::new(SecretKey::generate(&Context::new(plan.parameters, engine)?)?);
        let mut run = Run::new(secret.context());
        let keys = run.time("keys", || secret.evaluation_keys(&plan.keys))?;
        Ok(Self { query, metric, method: Method::Slots(Slots { choice, secret, keys }), run })
    }

    /// Whether noise may decide a distance's last digit, so that distances must be kept from the server.
    pub fn is_only_rounded(&self) -> bool {
        matches!(self.method, Method::Slots(_))
    }

    /// The most candidates to give [`Matcher::distances`] at once.
    pub fn batch(&self) -> usize {
        let held = MAX_SAMPLES / self.query.raster.samples().len();
        let sent = match &self.method {
            Method::Gram(_, plan) => (MAX_REQUEST_ROWS / plan.rows).saturating_sub(1),
            Method::Slots(_) => held,
        };
        held.min(sent).clamp(1, MAX_CANDIDATES)
    }

    /// Has the server measure each of `candidates`, in one request. `progress` gets the blocks sent, and all blocks.
    ///
    /// # Errors
    /// If a candidate has another size, depth or kind than the query, or the server fails.
    pub fn distances(
        &mut self,
        connection: &Connection,
        candidates: &[Measured<'_>],
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Vec<Distance>> {
        matching::require_few(candidates.len())?;
        let (metric, format) = (self.metric, self.query.raster.format());
        let scale = Scale::new(&self.query, candidates, metric)?;
        let request =
            Request { connection, metric, format, scale: &scale, candidates: candidates.len(), progress };
        Ok(scale.real(match &self.method {
            Method::Gram(context, plan) => request.by_gram(context, plan, &mut self.run),
            Method::Slots(slots) => request.in_slots(slots, &mut self.run),
        }?))
    }
}

/// From the query, which is input 0, to each candidate.
fn totals(candidates: usize) -> Vec<Total> {
    (1..=candidates).map(|candidate| Total::Distance(0, candidate)).collect()
}

/// A power of two that no sample is past.
fn full_scale(format: Format) -> f64 {
    format.bound().log2().ceil().exp2()
}

/// There is none for an L1 distance that would take too many rows.
fn gram_plan(format: Format, metric: Metric) -> Result<Option<GramPlan>> {
    let (samples, totals) = (matching::samples(format), totals(MAX_CANDIDATES));
    let levels = manhattan::span(format) as usize;
    Ok(match metric {
        Metric::L2 => Some(GramPlan::flooded(samples, &totals, full_scale(format).powi(-2))?),
        Metric::L1 if levels > u8::MAX.into() || samples > MAX_IMAGE_ROWS / levels => None,
        Metric::L1 => Some(GramPlan::exact(samples * levels, &totals)?),
    })
}

struct Request<'a> {
    connection: &'a Connection,
    metric: Metric,
    format: Format,
    scale: &'a Scale<'a>,
    candidates: usize,
    progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Request<'_> {
    fn by_gram(&self, context: &Context, plan: &GramPlan, run: &mut Run) -> Result<Vec<Distance>> {
        let &Self { metric, format, scale, candidates, progress, .. } = self;
        let (full_scale, levels) = (full_scale(format), manhattan::span(format) as usize);
        let values = |image: usize, rows: Range<usize>| match metric {
            Metric::L2 => scale.samples(image, rows).into_iter().map(|sample| sample / full_scale).collect(),
            // A sample is as many ones as it has grey levels, and then zeros. Two differ in as many rows as levels.
            Metric::L1 => {
                let samples = scale.samples(image, rows.start / levels..rows.end.div_ceil(levels));
                let mut unary = vec![0.0; samples.len() * levels];
                for (unary, sample) in unary.chunks_mut(levels).zip(samples) {
                    (format.min..)
                        .zip(unary)
                        .for_each(|(level, bit)| *bit = f64::from(f64::from(level) < sample));
                }
                unary[rows.start % levels..][..rows.len()].to_vec()
            }
        };
        let columns = Columns {
            context,
            plan,
            inputs: 1 + candidates,
            totals: &totals(candidates),
            values: &values,
            progress: &|done| progress(done, plan.blocks()),
        };
        let distance = |Approximate { value, noise, .. }| match metric {
            Metric::L2 => root(Approximate::new(value * full_scale.powi(2), noise * full_scale.powi(2))),
            Metric::L1 => Distance { distance: value, error_bound: Some(0.0) },
        };
        Ok(self.connection.totals(&columns, run)?.into_iter().map(distance).collect())
    }

    fn in_slots(&self, Slots { choice, secret, keys }: &Slots, run: &mut Run) -> Result<Vec<Distance>> {
        let &Self { connection, metric, format, scale, candidates, progress } = self;
        let slots = match metric {
            Metric::L2 => secret.context().parameters().slots(),
            Metric::L1 => manhattan::slots(format, secret.context().parameters()),
        };
        let (blocks, images) = (matching::samples(format).div_ceil(slots), 1 + candidates);
        let encryptor = choice.encryptor(Arc::clone(secret).into(), &Workload::Batches(blocks * images))?;
        let encrypt = |mut values: Vec<f64>| -> Result<Ciphertext> {
            if metric == Metric::L2 {
                return Ok(encryptor.encrypt_batch(&values, format.bound())?);
            }
            values.resize(slots, 0.0);
            Ok(secret.encrypt(&Values::new(&values, format.bound()).with_slots(slots))?)
        };
        let send = |request: &mut Outgoing<'_>, run: &mut Run| -> Result<()> {
            for block in 0..blocks {
                progress(block, blocks);
                let encrypt = |image| encrypt(scale.samples(image, block * slots..(block + 1) * slots));
                request.write_ciphertexts(&run.time("encrypt", || fan_out::try_map(0..images, encrypt))?)?;
            }
            Ok(())
        };
        match metric {
            Metric::L2 => connection.run(&MatchL2 { blocks, candidates }, keys, run, send, |reply, _| {
                Ok(secret.decrypt_totals(&reply.read()?)?.into_iter().map(root).collect())
            }),
            Metric::L1 => {
                let job = MatchL1 { blocks, candidates, span: manhattan::span(format) };
                connection.run(&job, keys, run, send, |reply, _| {
                    (0..candidates).map(|_| read_l1(reply, secret)).collect()
                })
            }
        }
    }
}

/// A Euclidean distance, with the error that it has if its samples are not whole.
fn root(squares: Approximate) -> Distance {
    let (distance, error) = (squares.value.round().abs().sqrt(), 0.5 + 6.0 * squares.noise);
    Distance { distance, error_bound: Some(error / error.sqrt().max(distance)) }
}

/// The next candidate's distance. It and its error are integers.
fn read_l1(reply: &mut Incoming<'_>, secret: &SecretKey) -> Result<Distance> {
    let total: Ciphertext = reply.read()?;
    let value = secret.decrypt_within(&total, total.error_bound())?.first().copied().unwrap_or_default();
    let error_bound = Some((total.error_bound() + 0.5).floor());
    Ok(Distance { distance: value.round().max(0.0).abs(), error_bound })
}
