//! Distances from one image to others.

use std::ops::Range;
use std::sync::Arc;

use ckks_core::internal::{GramPlan, Total, wide};
use ckks_core::{Approximate, Ciphertext, Context, Engine, EvaluationKeys, KeySet, SecretKey, Values};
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
/// A row takes over this many times the bytes in slots.
const SLOTS_COST: usize = 8;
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

impl Metric {
    /// How many squared differences add up to a distance.
    fn rows(self, format: Format) -> usize {
        let each = if self == Self::L1 { manhattan::span(format) as usize } else { 1 };
        matching::samples(format).saturating_mul(each)
    }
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
    /// Sums of squares in coefficients, under a new key for each request.
    Gram(Context, GramPlan),
    /// The same in slots, which any engine and any encryptor can run.
    Squares(Context, Choice),
    /// A polynomial for the absolute value.
    Series(SecretKey, EvaluationKeys),
}

impl<'a> Matcher<'a> {
    /// Makes the keys.
    ///
    /// # Errors
    /// If the metric cannot be had for such images, or with this encryptor.
    pub fn new(query: Measured<'a>, metric: Metric, choice: Choice, engine: Engine) -> Result<Self> {
        let (format, scheme) = (query.raster.format(), choice.scheme());
        require!(
            metric == Metric::L2 || scheme == Scheme::Fresh,
            "the l1 metric takes only the fresh encryptor"
        );
        let (rows, is_gram) = (metric.rows(format), scheme == Scheme::Fresh && engine == Engine::Native);
        let most = if is_gram { MAX_IMAGE_ROWS } else { MAX_IMAGE_ROWS / SLOTS_COST };
        if metric == Metric::L1 && (manhattan::span(format) > u8::MAX.into() || rows > most) {
            let plan = Plan::manhattan(format)?;
            let secret = SecretKey::generate(&Context::new(plan.parameters, engine)?)?;
            let mut run = Run::new(secret.context());
            let keys = run.time("keys", || secret.evaluation_keys(&plan.keys))?;
            return Ok(Self { query, metric, method: Method::Series(secret, keys), run });
        }
        if is_gram {
            let plan = match metric {
                Metric::L2 => GramPlan::flooded(rows, &totals(MAX_CANDIDATES), full_scale(format).powi(-2)),
                Metric::L1 => GramPlan::exact(rows, &totals(MAX_CANDIDATES)),
            }?;
            let context = Context::new(plan.parameters.clone(), engine)?;
            return Ok(Self { query, metric, run: Run::new(&context), method: Method::Gram(context, plan) });
        }
        // The square of a difference can reach 4.
        let parameters = if scheme.leaks() {
            Plan::matching(format, scheme)?.parameters
        } else {
            wide::parameters(4 * rows)?
        };
        let context = Context::new(parameters, engine)?;
        Ok(Self { query, metric, run: Run::new(&context), method: Method::Squares(context, choice) })
    }

    /// Whether noise may decide a distance's last digit, so that distances must be kept from the server.
    pub fn is_only_rounded(&self) -> bool {
        match &self.method {
            Method::Gram(..) => false,
            Method::Squares(context, _) => !wide::is_wide(context.parameters()),
            Method::Series(..) => true,
        }
    }

    /// The most candidates to give [`Matcher::distances`] at once.
    pub fn batch(&self) -> usize {
        let held = MAX_SAMPLES / self.query.raster.samples().len();
        let images = MAX_REQUEST_ROWS / self.metric.rows(self.query.raster.format());
        let sent = match &self.method {
            Method::Gram(..) => images.saturating_sub(1),
            Method::Squares(..) => (images / SLOTS_COST).saturating_sub(1),
            Method::Series(..) => held,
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
            Method::Squares(context, choice) => request.by_squares(context, *choice, &mut self.run),
            Method::Series(secret, keys) => request.by_series(secret, keys, &mut self.run),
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

struct Request<'a> {
    connection: &'a Connection,
    metric: Metric,
    format: Format,
    scale: &'a Scale<'a>,
    candidates: usize,
    progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Request<'_> {
    /// Some of an image's [rows](Metric::rows). For L2 they are its samples over `unit`.
    fn rows(&self, image: usize, rows: Range<usize>, unit: f64) -> Vec<f64> {
        let &Self { metric, format, scale, .. } = self;
        if metric == Metric::L2 {
            return scale.samples(image, rows).into_iter().map(|sample| sample / unit).collect();
        }
        // A sample is as many ones as it has grey levels, and then zeros. Two differ in as many rows as levels.
        let levels = manhattan::span(format) as usize;
        let samples = scale.samples(image, rows.start / levels..rows.end.div_ceil(levels));
        let mut unary = vec![0.0; samples.len() * levels];
        for (unary, sample) in unary.chunks_mut(levels).zip(samples) {
            (format.min..).zip(unary).for_each(|(level, bit)| *bit = f64::from(f64::from(level) < sample));
        }
        unary.into_iter().skip(rows.start % levels).take(rows.len()).collect()
    }

    /// The distances from the totals of those rows' squared differences.
    fn distances(&self, totals: Vec<Approximate>, unit: f64) -> Vec<Distance> {
        let distance = |Approximate { value, noise, .. }| match self.metric {
            Metric::L2 => root(Approximate::new(value * unit.powi(2), noise * unit.powi(2))),
            Metric::L1 => Distance { distance: value.round(), error_bound: Some(0.0) },
        };
        totals.into_iter().map(distance).collect()
    }

    fn by_gram(&self, context: &Context, plan: &GramPlan, run: &mut Run) -> Result<Vec<Distance>> {
        let unit = full_scale(self.format);
        let columns = Columns {
            context,
            plan,
            inputs: 1 + self.candidates,
            totals: &totals(self.candidates),
            values: &|image, rows| self.rows(image, rows, unit),
            progress: &|done| (self.progress)(done, plan.blocks()),
        };
        Ok(self.distances(self.connection.totals(&columns, run)?, unit))
    }

    fn by_squares(&self, context: &Context, choice: Choice, run: &mut Run) -> Result<Vec<Distance>> {
        let &Self { connection, metric, format, candidates, .. } = self;
        let secret = Arc::new(SecretKey::generate(context)?);
        let keys = run.time("keys", || secret.evaluation_keys(&KeySet::new().products().totals()))?;
        let (unit, bound) = if wide::is_wide(context.parameters()) {
            (full_scale(format), 1.0)
        } else {
            (1.0, format.bound())
        };
        let (rows, slots) = (metric.rows(format), context.parameters().slots());
        let blocks = rows.div_ceil(slots);
        let workload = Workload::Batches(blocks * (1 + candidates));
        let encryptor = choice.encryptor(Arc::clone(&secret).into(), &workload)?;
        let send = self.sending(blocks, |image, block| {
            Ok(encryptor.encrypt_batch(&self.rows(image, block * slots..(block + 1) * slots, unit), bound)?)
        });
        // A difference is twice as large as a value, and its noise has twice the variance.
        let noisy = vec![wide::Rows { added: 0, multiplied: 8 * rows }; candidates];
        connection.run(&MatchL2 { blocks, candidates }, &keys, run, send, |reply, _| {
            let totals = wide::flood_sole_totals(reply.read()?, &noisy)?;
            Ok(self.distances(secret.decrypt_totals(&totals)?, unit))
        })
    }

    fn by_series(&self, secret: &SecretKey, keys: &EvaluationKeys, run: &mut Run) -> Result<Vec<Distance>> {
        let &Self { connection, format, scale, candidates, .. } = self;
        let slots = manhattan::slots(format, secret.context().parameters());
        let blocks = matching::samples(format).div_ceil(slots);
        let send = self.sending(blocks, |image, block| {
            let mut values = scale.samples(image, block * slots..(block + 1) * slots);
            values.resize(slots, 0.0);
            Ok(secret.encrypt(&Values::new(&values, format.bound()).with_slots(slots))?)
        });
        let job = MatchL1 { blocks, candidates, span: manhattan::span(format) };
        connection
            .run(&job, keys, run, send, |reply, _| (0..candidates).map(|_| read_l1(reply, secret)).collect())
    }

    /// Writes each block of the query and of every candidate. `encrypt` gets an image's number and a block's.
    fn sending(
        &self,
        blocks: usize,
        encrypt: impl Fn(usize, usize) -> Result<Ciphertext> + Send + Sync,
    ) -> impl FnMut(&mut Outgoing<'_>, &mut Run) -> Result<()> + Send {
        move |request, run| {
            (0..blocks).try_for_each(|block| {
                (self.progress)(block, blocks);
                let encrypt = || fan_out::try_map(0..=self.candidates, |image| encrypt(image, block));
                Ok(request.write_ciphertexts(&run.time("encrypt", encrypt)?)?)
            })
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
