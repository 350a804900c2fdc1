//! Euclidean distances from an encrypted query to encrypted candidates. Only the distances come back.
//!
//! A request is a note, evaluation keys, and then for each block of samples the query's ciphertext and
//! every candidate's. Alpha is left out.

use ckks_core::{Ciphertext, Context, EvaluationKeys, Evaluator, Outcome, Parameters, SecretKey, Totals};
use encryptors::{Encryptor, Scheme, portable_planner};
use protocol::{Incoming, Job, Outgoing};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Format, Plan, Raster, Result};

/// The most candidates in one request.
pub(crate) const MAX_CANDIDATES: usize = 16;
const MAX_CIPHERTEXT_BYTES: usize = 4 << 20;

/// The note that starts a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    blocks: usize,
    candidates: usize,
}

impl Plan {
    /// For matching images of `format`, precisely enough that each squared distance is exact as an integer,
    /// as far as a double can hold it.
    pub(crate) fn matching(format: Format, scheme: Scheme) -> Result<Self> {
        let (samples, difference) = (samples(format.validate()?), 2.0 * format.bound());
        // The second term is the noise of the encoder's doubles, which no scale takes away.
        let noise = 0.025_f64.hypot(8.0 * f64::EPSILON * difference.powi(2) * (samples as f64).sqrt());
        let plan = portable_planner(8192).plan(noise, |run| {
            let (evaluator, slots) = (run.evaluator(), run.context().parameters().slots());
            let image =
                scheme.rehearse(run, (slots, slots), format.bound(), |values| run.key().encrypt(values))?;
            let (difference, mut sum) =
                (evaluator.rescale(&evaluator.sub(&image, &image)?)?, evaluator.accumulator());
            (0..samples.div_ceil(slots)).try_for_each(|_| sum.add_product(&difference, &difference))?;
            let sum = sum.finish()?;
            let mut outcome = Outcome::from(sum.clone()).totalled(&evaluator.totals(&[sum])?);
            // The samples' errors are independent, so their worst case is far too wide a measure.
            outcome.error = outcome.noise;
            Ok(outcome)
        })?;
        Ok(Self::of(plan, [0; 2]))
    }
}

/// How many samples count towards a distance.
pub(crate) fn samples(format: Format) -> usize {
    format.width * format.height * format.colours()
}

/// The samples of block number `block`, without alpha.
pub(crate) fn block_of(image: &Raster, block: usize, slots: usize) -> Vec<f64> {
    let format = image.format();
    let pixels = image.samples().chunks(format.channels()).skip(block * slots / format.colours());
    let samples = pixels.flat_map(|pixel| &pixel[..format.colours()]).skip(block * slots % format.colours());
    samples.take(slots).map(|&sample| sample.into()).collect()
}

impl Request {
    /// The request for `candidates` images of `format`.
    pub(crate) fn new(format: Format, candidates: usize, parameters: &Parameters) -> Self {
        Self { blocks: samples(format).div_ceil(parameters.slots()), candidates }
    }

    /// How many blocks follow the keys.
    pub(crate) fn blocks(&self) -> usize {
        self.blocks
    }
}

/// One block of each image, the query first.
pub(crate) fn encrypt_block(
    images: &[&Raster],
    block: usize,
    slots: usize,
    encryptor: &dyn Encryptor,
) -> Result<Vec<Ciphertext>> {
    let encrypt = |image: &&Raster| {
        Ok(encryptor.encrypt_batch(&block_of(image, block, slots), image.format().bound())?)
    };
    fan_out::try_map(images, encrypt)
}

/// Bounds the memory of a request under either metric.
pub(crate) fn require_within_limits(
    candidates: usize,
    context: &Context,
    ciphertext_bytes: usize,
) -> Result<()> {
    require!(
        candidates <= MAX_CANDIDATES,
        "{candidates} candidates are past the limit; send {MAX_CANDIDATES} at a time"
    );
    require!(
        context.parameters().ciphertext_memory_bytes() <= ciphertext_bytes,
        "the parameters are past this job's limit; use smaller ones"
    );
    Ok(())
}

impl Job for Request {
    const ROUTE: &'static str = "/v1/image/match";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> ckks_core::Result<()> {
        serve(self, request, reply).map_err(crate::Error::into_refusal)
    }
}

/// The untrusted side: replies with the total of each candidate's squared differences.
fn serve(job: Request, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> Result<()> {
    let Request { blocks, candidates } = job;
    require_within_limits(candidates, request.context(), MAX_CIPHERTEXT_BYTES)?;
    let evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
    let mut sums: Vec<_> = (0..candidates).map(|_| evaluator.accumulator()).collect();
    for _ in 0..blocks {
        let query: Ciphertext = request.read()?;
        fan_out::try_map(sums.iter_mut().zip(request.read_ciphertexts(candidates)?), |(sum, candidate)| {
            let difference = evaluator.rescale(&evaluator.sub(&query, &candidate)?)?;
            sum.add_product(&difference, &difference)
        })?;
    }
    let sums = fan_out::try_map(sums, |sum| sum.finish())?;
    Ok(reply.write(&evaluator.totals(&sums)?)?)
}

/// The distances in a reply, in the candidates' order.
pub(crate) fn distances(totals: &Totals, secret: &SecretKey) -> Result<Vec<f64>> {
    Ok(secret.decrypt_totals(totals)?.iter().map(|squares| squares.value.round().abs().sqrt()).collect())
}
