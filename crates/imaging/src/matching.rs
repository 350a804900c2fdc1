//! Euclidean distances from an encrypted query to encrypted candidates. Only the distances come back.
//!
//! A request is a note, evaluation keys, and then for each block of samples the query's ciphertext and
//! every candidate's. Alpha is left out.

use ckks_core::{Ciphertext, Context, EvaluationKeys, Evaluator, Outcome};
use encryptors::{Scheme, portable_planner};
use protocol::{Incoming, Job, Outgoing};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Format, Plan, Result};

/// The most candidates in one request.
pub(crate) const MAX_CANDIDATES: usize = 16;
const MAX_CIPHERTEXT_BYTES: usize = 4 << 20;

/// The reply has the total of each candidate's squared differences.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MatchL2 {
    pub(crate) blocks: usize,
    pub(crate) candidates: usize,
}

impl Plan {
    /// For matching images of `format` under a leaky scheme, precisely enough that each squared distance is exact as
    /// an integer, as far as a double can hold it.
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
    format.frames * format.width * format.height * format.colours()
}

pub(crate) fn require_few(candidates: usize) -> Result<()> {
    require!(
        candidates <= MAX_CANDIDATES,
        "{candidates} candidates are past the limit; send {MAX_CANDIDATES} at a time"
    );
    Ok(())
}

/// Bounds the memory of a request under either metric.
pub(crate) fn require_within_limits(
    candidates: usize,
    context: &Context,
    ciphertext_bytes: usize,
) -> Result<()> {
    require_few(candidates)?;
    require!(
        context.parameters().ciphertext_memory_bytes() <= ciphertext_bytes,
        "the parameters are past this job's limit; use smaller ones"
    );
    Ok(())
}

impl Job for MatchL2 {
    const ROUTE: &'static str = "/v1/image/match";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> protocol::Result<()> {
        let Self { blocks, candidates } = self;
        require_within_limits(candidates, request.context(), MAX_CIPHERTEXT_BYTES)?;
        let evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
        let mut sums: Vec<_> = (0..candidates).map(|_| evaluator.accumulator()).collect();
        for _ in 0..blocks {
            let query: Ciphertext = request.read()?;
            let block = request.read_ciphertexts(candidates)?;
            fan_out::try_map(sums.iter_mut().zip(block), |(sum, candidate)| {
                let difference = evaluator.rescale(&evaluator.sub(&query, &candidate)?)?;
                sum.add_product(&difference, &difference)
            })?;
        }
        let sums = fan_out::try_map(sums, |sum| sum.finish())?;
        Ok(reply.write(&evaluator.totals(&sums)?)?)
    }
}
