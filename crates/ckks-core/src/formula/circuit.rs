//! What a server is asked to compute: a list of steps on ciphertexts, with no names in it.

use serde::{Deserialize, Serialize};

use crate::{Chebyshev, Ciphertext, Error, Evaluator, Result};

const MAX_NODES: usize = 512;
const MAX_TERMS: usize = 4096;
const MAX_TOTAL_DEGREE: usize = 8192;

/// Operands are earlier nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Step {
    Input(usize),
    Linear {
        terms: Vec<(usize, f64)>,
        constant: f64,
    },
    Product(usize, usize),
    Series(usize, Chebyshev),
    /// The sum over all rows.
    Total(usize),
}

impl Step {
    fn operands(&self) -> Vec<usize> {
        match self {
            Self::Input(_) => vec![],
            Self::Linear { terms, .. } => terms.iter().map(|&(node, _)| node).collect(),
            Self::Product(a, b) => vec![*a, *b],
            Self::Series(a, _) | Self::Total(a) => vec![*a],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Node {
    pub step: Step,
    /// What interval arithmetic proves of its magnitude.
    pub bound: f64,
}

/// A compiled formula. It gives away the formula's shape, its constants and its columns' ranges.
/// Send it with serde, as [`Writer::write_note`](crate::wire::Writer::write_note) does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Circuit {
    pub(super) inputs: usize,
    /// The last is the result.
    pub(super) nodes: Vec<Node>,
}

type Known = Vec<Option<Ciphertext>>;

impl Circuit {
    /// How many ciphertexts each block of rows has.
    #[doc(hidden)]
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The most ciphertexts that it holds for one block while it runs.
    #[doc(hidden)]
    pub fn working_set(&self) -> usize {
        // A series keeps its baby and giant steps.
        self.nodes.len() + 96 * self.series().min(1)
    }

    pub(super) fn series(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node.step, Step::Series(..))).count()
    }

    /// Refuses a circuit that is malformed, or past the limits of size.
    #[doc(hidden)]
    pub fn validate(&self) -> Result<()> {
        let degree = |node: &Node| if let Step::Series(_, series) = &node.step { series.degree() } else { 0 };
        let (terms, degree): (usize, usize) = (
            self.nodes.iter().map(|node| node.step.operands().len()).sum(),
            self.nodes.iter().map(degree).sum(),
        );
        if !(1..=MAX_NODES).contains(&self.nodes.len())
            || self.inputs > MAX_NODES
            || terms > MAX_TERMS
            || degree > MAX_TOTAL_DEGREE
        {
            return Err(Error::Argument(format!(
                "the circuit is past the limits of {MAX_NODES} steps, {MAX_TERMS} operands and a total degree of {MAX_TOTAL_DEGREE}; simplify it"
            )));
        }
        let is_sound = |(index, node): (usize, &Node)| match node.step {
            Step::Input(input) => input < self.inputs,
            _ => node.step.operands().iter().max().is_some_and(|&last| last < index),
        };
        match self.nodes.iter().enumerate().all(is_sound) {
            true => Ok(()),
            false => Err(Error::Argument("a step of the circuit uses what does not come before it".into())),
        }
    }

    /// For each node, whether it has a value for each row.
    pub(super) fn by_row(&self) -> Vec<bool> {
        self.nodes.iter().fold(Vec::new(), |mut by_row, node| {
            by_row.push(match node.step {
                Step::Input(_) => true,
                Step::Total(_) => false,
                _ => node.step.operands().iter().any(|&operand| by_row[operand]),
            });
            by_row
        })
    }

    /// Runs it on `blocks` of rows, each with one ciphertext an input. Gives a result for each block, or one in all.
    pub fn run(&self, evaluator: &Evaluator, blocks: &[Vec<Ciphertext>]) -> Result<Vec<Ciphertext>> {
        self.run_repeated(evaluator, blocks, 1)?.iter().map(|result| evaluator.compact(result)).collect()
    }

    /// As `run`, with the first block counted `repeats` times in every total: a dry run of any number of rows.
    pub(super) fn run_repeated(
        &self,
        evaluator: &Evaluator,
        blocks: &[Vec<Ciphertext>],
        repeats: usize,
    ) -> Result<Vec<Ciphertext>> {
        self.validate()?;
        if blocks.is_empty() || blocks.iter().any(|block| block.len() != self.inputs) {
            return Err(Error::Argument(format!(
                "the circuit takes one or more blocks of {} ciphertexts",
                self.inputs
            )));
        }
        let evaluator = &evaluator.automatic();
        let (by_row, last) = (self.by_row(), self.nodes.len() - 1);
        let mut shared: Known = vec![None; self.nodes.len()];
        // A total that cancelled may be deeper than the result, for which the levels were planned.
        let needed = self.needed(last, &shared);
        for (index, node) in
            self.nodes.iter().enumerate().filter(|&(index, _)| needed[index] && !by_row[index])
        {
            let value = match node.step {
                Step::Total(operand) => {
                    let mut sum = evaluator.accumulator();
                    // A few blocks at a time, so that memory does not grow with the rows.
                    for (batch, blocks) in blocks.chunks(rayon::current_num_threads().min(4)).enumerate() {
                        let values = self.on_blocks(evaluator, operand, &shared, blocks)?;
                        let again = std::iter::repeat_n(&values[0], if batch == 0 { repeats - 1 } else { 0 });
                        values.iter().chain(again).try_for_each(|value| sum.add(value))?;
                    }
                    evaluator.sum_slots(&sum.finish()?)?.assume_bound(node.bound)?
                }
                _ => self.value(evaluator, index, &mut shared, &[])?,
            };
            shared[index] = Some(value);
        }
        let blocks = if by_row[last] { blocks } else { &blocks[..1] };
        let batches = blocks
            .chunks(rayon::current_num_threads().min(4))
            .map(|blocks| self.on_blocks(evaluator, last, &shared, blocks));
        batches
            .collect::<Result<Vec<_>>>()?
            .iter()
            .flatten()
            .map(|result| evaluator.rescale(result))
            .collect()
    }

    fn on_blocks(
        &self,
        evaluator: &Evaluator,
        index: usize,
        shared: &Known,
        blocks: &[Vec<Ciphertext>],
    ) -> Result<Vec<Ciphertext>> {
        fan_out::try_map(blocks, |block| self.value(evaluator, index, &mut shared.clone(), block))
    }

    /// For each node up to `index`, whether `index` depends on it, given what is `known`.
    fn needed(&self, index: usize, known: &Known) -> Vec<bool> {
        let mut needed = vec![false; index + 1];
        needed[index] = true;
        for at in (0..=index).rev() {
            if needed[at] && known[at].is_none() {
                self.nodes[at].step.operands().into_iter().for_each(|operand| needed[operand] = true);
            }
        }
        needed
    }

    /// Node `index` on one block, after whatever it needs that is not yet `known`.
    fn value(
        &self,
        evaluator: &Evaluator,
        index: usize,
        known: &mut Known,
        block: &[Ciphertext],
    ) -> Result<Ciphertext> {
        let needed = self.needed(index, known);
        let missing = || Error::Argument("a step of the circuit has no operand".into());
        for at in (0..=index).filter(|&at| needed[at]) {
            if known[at].is_some() {
                continue;
            }
            let get = |operand: &usize| known[*operand].as_ref().ok_or_else(missing);
            let value = match &self.nodes[at].step {
                Step::Input(input) => block.get(*input).ok_or_else(missing)?.clone(),
                Step::Product(a, b) => evaluator.mul(get(a)?, get(b)?)?,
                Step::Series(a, series) => evaluator.polynomial(get(a)?, series)?,
                Step::Linear { terms, constant } => {
                    let terms = terms
                        .iter()
                        .map(|(node, weight)| Ok((get(node)?, *weight)))
                        .collect::<Result<Vec<_>>>()?;
                    evaluator.shifted(linear(evaluator, &terms)?, *constant)?
                }
                Step::Total(_) => return Err(missing()),
            };
            known[at] = Some(value.assume_bound(self.nodes[at].bound)?);
        }
        known[index].clone().ok_or_else(missing)
    }
}

/// Integer weights use no level even where the terms stand at different ones.
fn linear(evaluator: &Evaluator, terms: &[(&Ciphertext, f64)]) -> Result<Ciphertext> {
    if terms.iter().any(|(_, weight)| weight.fract() != 0.0) {
        return evaluator.weighted_sum(terms);
    }
    let mut sum = evaluator.accumulator();
    terms.iter().try_for_each(|&(term, weight)| {
        if weight == 1.0 { sum.add(term) } else { sum.add(&evaluator.mul_scalar(term, weight)?) }
    })?;
    sum.finish()
}
