//! The untrusted side: what a server does with a request. Nothing here can touch a secret key.
//!
//! A request is a description, evaluation keys, and ciphertexts that each hold one block of one
//! column: up to `N/2` rows. They are consumed as they come.

use std::io::{Read, Write};

use ckks_core::formula::Circuit;
use ckks_core::wire::{Reader, Writer};
use ckks_core::{
    Accumulator, Chebyshev, Ciphertext, Context, Error, EvaluationKeys, Evaluator, Parameters, Result,
};
use serde::{Deserialize, Serialize};

use crate::sigmoid::Sigmoid;

/// The route of [`statistics`].
pub const STATISTICS_ROUTE: &str = "/v1/statistics";
/// The route of [`products`].
pub const PRODUCTS_ROUTE: &str = "/v1/products";
/// The route of [`score`].
pub const SCORE_ROUTE: &str = "/v1/score";

/// The route of [`eval`].
pub const EVAL_ROUTE: &str = "/v1/eval";

/// The most that a circuit's inputs, results and working set may take.
pub(crate) const MAX_EVAL_BYTES: usize = 4 << 30;
/// How many columns are worked on at once. With the next two limits, it bounds a job's memory.
pub(crate) const GROUP: usize = 32;
/// The most blocks in one scoring request, whose reply is held until the request is seen whole.
pub(crate) const MAX_SCORE_BLOCKS: usize = 256;
/// The most passes in one request for products, and the most memory for one pass's inputs and sums.
pub(crate) const MAX_PASSES: usize = 64;
const MAX_PASS_BYTES: usize = 384 << 20;
/// The most residues in one polynomial.
const MAX_RESIDUES: usize = 1 << 17;
/// The same, and the most bytes of keys, for scores that go through a sigmoid.
pub(crate) const MAX_SIGMOID_RESIDUES: usize = 24 << 16;
pub(crate) const MAX_SIGMOID_KEY_BYTES: usize = 768 << 20;

/// For each group of columns, for each block, for each column: its values, then its mask if it has gaps.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatisticsRequest {
    pub blocks: usize,
    /// For each column, whether it has a mask.
    pub gaps: Vec<bool>,
}

/// For each pass, for each block, each of the pass's inputs.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProductsRequest {
    pub blocks: usize,
    pub passes: Vec<Pass>,
}

/// One sweep over all blocks.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pass {
    pub inputs: usize,
    /// What to total: an input, or the product of two, by position.
    pub terms: Vec<(usize, Option<usize>)>,
}

impl Pass {
    fn check(&self, parameters: &Parameters) -> Result<()> {
        let Self { inputs, terms } = self;
        if terms.is_empty() || terms.iter().any(|&(a, b)| a.max(b.unwrap_or(0)) >= *inputs) {
            return Err(Error::Argument(format!("a pass needs terms, each of an input below {inputs}")));
        }
        let polynomials = inputs.saturating_mul(2).saturating_add(3 * terms.len());
        if polynomials > MAX_PASS_BYTES / (8 * parameters.ring() * parameters.primes().len()) {
            return Err(Error::Argument(format!(
                "{inputs} inputs and {} terms are past a pass's limit of {} MiB; split it",
                terms.len(),
                MAX_PASS_BYTES >> 20
            )));
        }
        Ok(())
    }
}

/// For each block, each feature's values.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScoreRequest {
    pub blocks: usize,
    pub weights: Vec<f64>,
    /// A series to apply to the weighted sums.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sigmoid: Option<Chebyshev>,
    /// Asks for probabilities: the weighted sums are logits divided by this, and lie in -1..1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logit_bound: Option<f64>,
}

impl ScoreRequest {
    /// The sigmoid that [`ScoreRequest::block`] needs, if there is one.
    pub fn sigmoid_for_bound(&self) -> Result<Option<Sigmoid>> {
        self.logit_bound.map(Sigmoid::within).transpose()
    }

    /// One block's result. `next(count)` gives that many more of its features.
    pub fn block(
        &self,
        evaluator: &Evaluator,
        sigmoid: Option<&Sigmoid>,
        mut next: impl FnMut(usize) -> Result<Vec<Ciphertext>>,
    ) -> Result<Ciphertext> {
        let mut logits = evaluator.accumulator();
        for weights in self.weights.chunks(GROUP) {
            let features = next(weights.len())?;
            let terms: Vec<_> = features.iter().zip(weights.iter().copied()).collect();
            logits.add(&evaluator.weighted_sum(&terms)?)?;
        }
        match (sigmoid, &self.sigmoid) {
            (Some(sigmoid), _) => sigmoid.apply(evaluator, logits.finish()?),
            (None, Some(series)) => evaluator.polynomial(&logits.finish()?, series),
            (None, None) => logits.finish(),
        }
    }
}

/// For each block, each of the circuit's inputs.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EvalRequest {
    pub blocks: usize,
    pub circuit: Circuit,
}

impl EvalRequest {
    pub fn require_within_limits(&self, context: &Context) -> Result<()> {
        self.circuit.validate()?;
        let held = self.circuit.working_set(self.blocks);
        match held.saturating_mul(context.parameters().ciphertext_memory_bytes()) <= MAX_EVAL_BYTES {
            true => Ok(()),
            false => Err(Error::Argument(format!(
                "the job would hold {held} ciphertexts of {} KiB, past the limit of {} GiB; use fewer rows, less precision or a simpler formula",
                context.parameters().ciphertext_memory_bytes() >> 10,
                MAX_EVAL_BYTES >> 30
            ))),
        }
    }
}

/// Replies with the circuit's result for each block, or its one result.
pub fn eval(request: &mut Reader<&mut dyn Read>, reply: &mut Writer<&mut dyn Write>) -> Result<()> {
    let job: EvalRequest = request.read_note()?;
    job.require_within_limits(request.context())?;
    // A deep circuit's keys are far larger than any other job's.
    request.limit_keys(MAX_EVAL_BYTES);
    let evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
    let blocks = (0..job.blocks).map(|_| request.read_ciphertexts(job.circuit.inputs()));
    reply.write_ciphertexts(&job.circuit.run_streamed(&evaluator, blocks)?)
}

/// Replies to each group of columns with one set of totals: every column's sum, its sum of squares
/// and, if it has gaps, its count.
pub fn statistics(request: &mut Reader<&mut dyn Read>, reply: &mut Writer<&mut dyn Write>) -> Result<()> {
    let StatisticsRequest { blocks, gaps } = request.read_note()?;
    let evaluator = evaluator(request)?;
    for group in gaps.chunks(GROUP) {
        let mut columns: Vec<_> = group.iter().map(|_| Moments::new(&evaluator)).collect();
        let widths = group.iter().map(|&gaps| 1 + usize::from(gaps));
        for _ in 0..blocks {
            let block = request.read_ciphertexts(widths.clone().sum())?;
            let mut rest = &block[..];
            let inputs: Vec<_> = widths.clone().flat_map(|width| rest.split_off(..width)).collect();
            fan_out::try_map(columns.iter_mut().zip(inputs), |(column, inputs)| column.add(inputs))?;
        }
        let sums = fan_out::try_map(columns, Moments::finish)?.concat();
        reply.write(&evaluator.totals(&sums)?)?;
    }
    Ok(())
}

/// Replies to each pass with one set of totals: each of its terms, summed over all rows.
pub fn products(request: &mut Reader<&mut dyn Read>, reply: &mut Writer<&mut dyn Write>) -> Result<()> {
    let ProductsRequest { blocks, passes } = request.read_note()?;
    if passes.len() > MAX_PASSES {
        let count = passes.len();
        return Err(Error::Argument(format!(
            "{count} passes are past the limit; send {MAX_PASSES} at a time"
        )));
    }
    passes.iter().try_for_each(|pass| pass.check(request.context().parameters()))?;
    let evaluator = evaluator(request)?;
    for Pass { inputs, terms } in passes {
        let mut sums: Vec<_> = terms.iter().map(|_| evaluator.accumulator()).collect();
        for _ in 0..blocks {
            let block = request.read_ciphertexts(inputs)?;
            fan_out::try_map(sums.iter_mut().zip(&terms), |(sum, &(a, b))| match b {
                Some(b) => sum.add_product(&block[a], &block[b]),
                None => sum.add(&block[a]),
            })?;
        }
        let sums = fan_out::try_map(sums, Accumulator::finish)?;
        reply.write(&evaluator.totals(&sums)?)?;
    }
    Ok(())
}

/// Replies to each block with the weighted sum of its features, row by row, or with the sigmoid of that.
pub fn score(request: &mut Reader<&mut dyn Read>, reply: &mut Writer<&mut dyn Write>) -> Result<()> {
    let job: ScoreRequest = request.read_note()?;
    let blocks = job.blocks;
    if blocks > MAX_SCORE_BLOCKS {
        return Err(Error::Argument(format!(
            "{blocks} blocks are past the limit; send {MAX_SCORE_BLOCKS} at a time"
        )));
    }
    let sigmoid = job.sigmoid_for_bound()?;
    let evaluator = if sigmoid.is_some() || job.sigmoid.is_some() {
        request.limit_keys(MAX_SIGMOID_KEY_BYTES);
        evaluator_within(request, MAX_SIGMOID_RESIDUES)?
    } else {
        evaluator(request)?
    };
    for _ in 0..blocks {
        let scores = job.block(&evaluator, sigmoid.as_ref(), |count| request.read_ciphertexts(count))?;
        reply.write(&evaluator.compact(&scores)?)?;
    }
    Ok(())
}

pub(crate) fn evaluator(request: &mut Reader<&mut dyn Read>) -> Result<Evaluator> {
    evaluator_within(request, MAX_RESIDUES)
}

fn evaluator_within(request: &mut Reader<&mut dyn Read>, residues: usize) -> Result<Evaluator> {
    require_residues(request.context().parameters(), residues)?;
    Ok(Evaluator::new(request.read::<EvaluationKeys>()?))
}

pub(crate) fn require_residues(parameters: &ckks_core::Parameters, residues: usize) -> Result<()> {
    let (ring, primes) = (parameters.ring(), parameters.primes().len());
    if ring * primes > residues {
        let limit =
            format!("{primes} primes on a ring of {ring} are past this job's limit of {residues} residues");
        return Err(Error::Argument(format!("{limit}; use smaller parameters")));
    }
    Ok(())
}

/// One column's running sums, slot by slot.
pub(crate) struct Moments {
    evaluator: Evaluator,
    sum: Accumulator,
    squares: Accumulator,
    /// Of the blocks that came with a mask.
    count: Option<Accumulator>,
}

impl Moments {
    pub fn new(evaluator: &Evaluator) -> Self {
        Self {
            evaluator: evaluator.clone(),
            sum: evaluator.accumulator(),
            squares: evaluator.accumulator(),
            count: None,
        }
    }

    /// Adds a block's values, and its mask if it has one.
    pub fn add(&mut self, inputs: &[Ciphertext]) -> Result<()> {
        self.sum.add(&inputs[0])?;
        self.squares.add_product(&inputs[0], &inputs[0])?;
        inputs
            .get(1)
            .map_or(Ok(()), |mask| self.count.get_or_insert_with(|| self.evaluator.accumulator()).add(mask))
    }

    pub fn finish(self) -> Result<Vec<Ciphertext>> {
        [self.sum, self.squares].into_iter().chain(self.count).map(Accumulator::finish).collect()
    }
}
