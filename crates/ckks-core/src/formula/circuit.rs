//! What a server is asked to compute: a list of steps on ciphertexts, with no names in it.

use serde::{Deserialize, Serialize};

use crate::{Chebyshev, Ciphertext, Error, Evaluator, Result};

const MAX_NODES: usize = 512;
const MAX_TERMS: usize = 4096;
const MAX_TOTAL_DEGREE: usize = 8192;
/// The most blocks that are worked on at once.
const MAX_BATCH: usize = 4;
/// A key costs as much time as several rotations, and far more memory. So up to this many totals use a key for each
/// power of this radix.
const FEW_TOTALS: usize = 4;
const RADIX: usize = 32;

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
    /// Whether totals may take more rotations and fewer keys. Release 0.1 sent a key for every power of two.
    #[serde(default)]
    pub(super) few_keys: bool,
}

type Known = Vec<Option<Ciphertext>>;

impl Circuit {
    /// How many ciphertexts each block of rows has.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub(super) fn series(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node.step, Step::Series(..))).count()
    }

    fn radix(&self) -> usize {
        let totals = self.nodes.iter().filter(|node| matches!(node.step, Step::Total(_))).count();
        if self.few_keys && totals <= FEW_TOTALS { RADIX } else { 2 }
    }

    /// The ciphertexts that stay in memory for each block: its inputs if they are used again, and its result.
    pub(super) fn held_for_each_block(&self) -> [usize; 2] {
        [if self.sweeps() > 1 { self.inputs } else { 0 }, self.is_by_row().into()]
    }

    /// Refuses a circuit that is malformed, or past the limits of size.
    pub fn validate(&self) -> Result<()> {
        let degree = |node: &Node| if let Step::Series(_, series) = &node.step { series.degree() } else { 0 };
        let terms: usize = self.nodes.iter().map(|node| node.step.operands().len()).sum();
        let degree: usize = self.nodes.iter().map(degree).sum();
        let has_few_nodes = (1..=MAX_NODES).contains(&self.nodes.len()) && self.inputs <= MAX_NODES;
        ensure!(
            has_few_nodes && terms <= MAX_TERMS && degree <= MAX_TOTAL_DEGREE,
            "the circuit is past the limits of {MAX_NODES} steps, {MAX_TERMS} operands and a total degree of \
             {MAX_TOTAL_DEGREE}; simplify it"
        );
        let is_sound = |(index, node): (usize, &Node)| match node.step {
            Step::Input(input) => input < self.inputs,
            _ => node.step.operands().iter().max().is_some_and(|&last| last < index),
        };
        let is_ordered = self.nodes.iter().enumerate().all(is_sound);
        ensure!(is_ordered, "a step of the circuit uses what does not come before it");
        Ok(())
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

    /// Whether its result has a ciphertext for each block, and not one in all.
    pub fn is_by_row(&self) -> bool {
        self.by_row().last() == Some(&true)
    }

    /// For each node, how many sweeps over the rows must be done before it can be computed.
    fn sweeps_before(&self) -> Vec<usize> {
        self.nodes.iter().fold(Vec::new(), |mut waits, node| {
            let longest = node.step.operands().iter().map(|&operand| waits[operand]).max().unwrap_or(0);
            waits.push(longest + usize::from(matches!(node.step, Step::Total(_))));
            waits
        })
    }

    /// More than one only if a total feeds the rows again.
    fn sweeps(&self) -> usize {
        self.sweeps_before().last().unwrap_or(&0) + usize::from(self.is_by_row())
    }

    /// Runs it on `blocks` of rows, each with one ciphertext an input. Gives a result for each block, or one in all.
    pub fn run(&self, evaluator: &Evaluator, blocks: &[Vec<Ciphertext>]) -> Result<Vec<Ciphertext>> {
        self.run_streamed(evaluator, blocks.iter().cloned().map(Ok))
    }

    /// As [`Circuit::run`], on blocks as they come. It holds them only if a total feeds the rows again.
    ///
    /// # Errors
    ///
    /// The first error among `blocks`, or if they or the evaluator's keys do not fit the circuit.
    pub fn run_streamed(
        &self,
        evaluator: &Evaluator,
        blocks: impl Iterator<Item = Result<Vec<Ciphertext>>>,
    ) -> Result<Vec<Ciphertext>> {
        self.run_repeated(evaluator, blocks, 1, |result| evaluator.compact(&result))
    }

    /// As `run_streamed`, with the first block counted `repeats` times in every total: a dry run of any number of
    /// rows. Each result goes through `finish`.
    pub(super) fn run_repeated(
        &self,
        evaluator: &Evaluator,
        mut blocks: impl Iterator<Item = Result<Vec<Ciphertext>>>,
        repeats: usize,
        finish: impl Fn(Ciphertext) -> Result<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        self.validate()?;
        let evaluator = &evaluator.automatic();
        let by_row = self.by_row();
        let waits = self.sweeps_before();
        let sweeps = self.sweeps();
        let last = self.nodes.len() - 1;
        let held: Vec<_> = if sweeps > 1 { blocks.by_ref().collect::<Result<_>>()? } else { Vec::new() };
        let mut shared: Known = vec![None; self.nodes.len()];
        // A total that cancelled may be deeper than the result, for which the levels were planned.
        let needed = self.needed(last, &shared);
        for sweep in 1..=sweeps {
            let rows = held.iter().cloned().map(Ok).chain(blocks.by_ref());
            if by_row[last] && sweep == sweeps {
                let mut results = Vec::new();
                self.sweep(evaluator, &[last], &shared, rows, |values| {
                    results.push(finish(evaluator.rescale(&values[0])?)?);
                    Ok(())
                })?;
                return Ok(results);
            }
            let due = (0..=last).filter(|&at| needed[at] && !by_row[at] && waits[at] == sweep);
            let total =
                |at: usize| if let Step::Total(of) = self.nodes[at].step { Some((at, of)) } else { None };
            let (totals, operands): (Vec<_>, Vec<_>) = due.clone().filter_map(total).unzip();
            let mut sums: Vec<_> = totals.iter().map(|_| evaluator.accumulator()).collect();
            let mut times = repeats;
            self.sweep(evaluator, &operands, &shared, rows, |values| {
                (0..std::mem::replace(&mut times, 1)).try_for_each(|_| {
                    sums.iter_mut().zip(&values).try_for_each(|(sum, value)| sum.add(value))
                })
            })?;
            for (at, sum) in totals.into_iter().zip(sums) {
                shared[at] = Some(
                    evaluator
                        .sum_slots_by(&sum.finish()?, self.radix())?
                        .assume_bound(self.nodes[at].bound)?,
                );
            }
            for at in due {
                self.value(evaluator, at, &mut shared, &[])?;
            }
        }
        Ok(vec![finish(evaluator.rescale(&self.value(evaluator, last, &mut shared, &[])?)?)?])
    }

    /// Gives `take` the values of `nodes` on each block in turn.
    fn sweep(
        &self,
        evaluator: &Evaluator,
        nodes: &[usize],
        shared: &Known,
        mut blocks: impl Iterator<Item = Result<Vec<Ciphertext>>>,
        mut take: impl FnMut(Vec<Ciphertext>) -> Result<()>,
    ) -> Result<()> {
        let mut has_begun = false;
        loop {
            // A few blocks at a time, so that memory does not grow with the rows.
            let batch: Vec<_> =
                blocks.by_ref().take(rayon::current_num_threads().min(MAX_BATCH)).collect::<Result<_>>()?;
            if batch.is_empty() && has_begun {
                return Ok(());
            }
            has_begun = true;
            let fits = !batch.is_empty() && batch.iter().all(|block| block.len() == self.inputs);
            ensure!(fits, "the circuit takes one or more blocks of {} ciphertexts", self.inputs);
            let values = fan_out::try_map(batch, |block| {
                let mut known = shared.clone();
                nodes.iter().map(|&at| self.value(evaluator, at, &mut known, &block)).collect::<Result<_>>()
            })?;
            values.into_iter().try_for_each(&mut take)?;
        }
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
                    let terms = terms.iter().map(|(node, weight)| Ok((get(node)?, *weight)));
                    evaluator.shifted(linear(evaluator, &terms.collect::<Result<Vec<_>>>()?)?, *constant)?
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

/// The most ciphertexts that `circuit` holds while it runs on this many blocks, once it is known to be valid.
pub fn working_set(circuit: &Circuit, blocks: usize) -> usize {
    let held = if circuit.sweeps() > 1 { blocks } else { blocks.min(MAX_BATCH) };
    let results = if circuit.is_by_row() { blocks } else { 1 };
    // A series keeps its baby and giant steps.
    let steps = circuit.nodes.len() + 96 * circuit.series().min(1);
    held.saturating_mul(circuit.inputs).saturating_add(results).saturating_add(steps)
}
