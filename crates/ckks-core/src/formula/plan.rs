//! Planning a formula: how closely to approximate its functions, and then its parameters.

use std::ops::RangeInclusive;

use super::compile::{Compiled, Compiler};
use super::interval::Interval;
use super::{Circuit, Formula, Kind};
use crate::{Approximation, Ciphertext, DryRun, Error, Flooding, Outcome, Plan, Planner, Result, Values};

const MAX_ROWS: usize = 1 << 24;
const SAMPLE_ROWS: usize = 4096;
/// Doubles cannot fit a function more closely than this.
const LEAST_TOLERANCE: f64 = 1e-14;

/// What a formula is to be computed on, and how well.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Goal {
    /// For each of [`Formula::columns`], the values that it can take.
    pub ranges: Vec<RangeInclusive<f64>>,
    /// How many rows there are.
    pub rows: usize,
    /// `-log2(largest error / largest true value)`; 20 unless set.
    pub bits: f64,
    /// The precision holds even if the result is this many bits smaller than on uniform inputs; 2 unless set.
    pub headroom_bits: f64,
    /// `abs`, `sign` and `relu` hold from `2^-gap_bits` of their argument's range on, and `sqrt` from a
    /// quarter of that; 8 unless set.
    pub gap_bits: u32,
    /// The rows in each ciphertext, a power of two; as many as fit unless set.
    pub batch: Option<usize>,
    /// Floods the result, within the precision. A whole result counts as one decryption.
    pub flooding: Option<Flooding>,
    /// Security, and any sizes that are fixed by hand.
    pub planner: Planner,
    /// For each term that is made of totals, its size; empty without [`Goal::with_totals`].
    pub(super) sizes: Vec<Option<Interval>>,
    /// Whether any total may be narrowed, and not only those in an argument that is too wide.
    narrows_all: bool,
}

impl Goal {
    /// The most that [`Goal::headroom_bits`] can be.
    pub const MAX_HEADROOM_BITS: f64 = 40.0;

    /// 20 bits of precision at 128 bits of security.
    pub fn new(ranges: Vec<RangeInclusive<f64>>, rows: usize) -> Self {
        Self {
            ranges,
            rows,
            bits: 20.0,
            headroom_bits: 2.0,
            gap_bits: 8,
            batch: None,
            flooding: None,
            planner: Planner::default(),
            sizes: Vec::new(),
            narrows_all: false,
        }
    }

    pub(super) fn size(&self, term: usize) -> Option<Interval> {
        *self.sizes.get(term)?
    }

    fn validate(&self, formula: &Formula) -> Result<Vec<Interval>> {
        let is_range = |range: &RangeInclusive<f64>| {
            range.start().is_finite() && range.end().is_finite() && !range.is_empty()
        };
        let has_ranges = self.ranges.len() == formula.columns.len() && self.ranges.iter().all(is_range);
        ensure!(has_ranges, "give one finite range for each of {}", formula.columns.join(", "));
        let sizes_fit = self.sizes.len() == formula.terms.len()
            && self.sizes.iter().zip(formula.by_row()).all(|(size, by_row)| !by_row || size.is_none());
        ensure!(
            self.sizes.is_empty() || sizes_fit,
            "the goal has the totals of another formula; give it this one's"
        );
        ensure!(
            (1..=MAX_ROWS).contains(&self.rows),
            "{} rows are out of range; use 1 to {MAX_ROWS}",
            self.rows
        );
        let bits_fit = (1.0..=1000.0).contains(&self.bits)
            && (0.0..=Self::MAX_HEADROOM_BITS).contains(&self.headroom_bits)
            && (3..=30).contains(&self.gap_bits);
        ensure!(
            bits_fit,
            "ask for at least 1 bit of precision, a headroom of 0 to 40 bits, and a gap of 3 to 30"
        );
        let is_batch = |batch: usize| batch.is_power_of_two() && batch.max(self.rows / batch) <= 1 << 16;
        ensure!(
            self.batch.is_none_or(is_batch),
            "the batch size must be a power of two up to 65536, and make at most 65536 blocks"
        );
        Ok(self.ranges.iter().map(Interval::of).collect())
    }

    /// Whether less precision might avoid `error`. A smaller scale also leaves more room in a fixed first prime.
    fn asks_too_much(&self, error: &Error) -> bool {
        matches!(error, Error::Imprecise { .. } | Error::TooDeep { .. })
            || (matches!(error, Error::Range { .. }) && self.planner.first_bits.is_some())
    }

    /// The flooding of each ciphertext that `circuit` gives, with `slots` rows in a block.
    pub(super) fn result_flooding(&self, circuit: &Circuit, slots: usize) -> Option<Flooding> {
        let results = if circuit.is_by_row() { self.rows.div_ceil(slots) } else { 1 };
        self.flooding.map(|flooding| flooding.for_each_of(results))
    }

    pub(super) fn slots(&self, ring_slots: usize) -> usize {
        self.batch.unwrap_or(self.rows.next_power_of_two().min(ring_slots))
    }
}

/// A part of a formula that does not keep the precision near zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limit {
    /// Its text, such as `std(x)`.
    pub term: String,
    /// The precision holds where its argument is 0, or at least this in magnitude. For `std`, the argument is the variance.
    pub holds_from: f64,
}

/// All that it takes to compute a formula, and what to expect.
#[non_exhaustive]
pub struct FormulaPlan {
    /// The parameters, the keys and the cost, for all rows.
    pub plan: Plan,
    /// The rows in each ciphertext.
    pub slots: usize,
    /// No value errs by more than this, for any inputs within the ranges and the `limits`.
    pub error_bound: f64,
    /// So the precision is at least this, whenever some value reaches `holds_from`.
    pub promised_bits: f64,
    /// See `promised_bits`.
    pub holds_from: f64,
    /// The precision to expect on uniform inputs.
    pub predicted_bits: f64,
    /// Where the precision does not hold.
    pub limits: Vec<Limit>,
    /// About how many bytes the server holds at once for keys, tables and ciphertexts, with this machine's threads.
    pub memory_bytes: usize,
    pub(super) formula: Formula,
    pub(super) goal: Goal,
    pub(super) compiled: Compiled,
}

impl Formula {
    /// The smallest parameters that reach `goal`, or an error that says what can be had.
    pub fn plan(&self, goal: &Goal) -> Result<FormulaPlan> {
        match self.try_plan(goal) {
            // A dividend that cancels, such as a covariance, is far below its range, and the error grows with that.
            Err(error) if goal.asks_too_much(&error) && !goal.narrows_all && narrows(self, goal) => {
                self.plan(&Goal { narrows_all: true, ..goal.clone() })
            }
            Err(error) if goal.asks_too_much(&error) => Err(self.diagnose(goal, &error)),
            plan => plan,
        }
    }

    /// A first try, which finds any error in the ranges, what to narrow, and the result's own range.
    fn compile_loosely(&self, goal: &Goal) -> Result<Compiled> {
        let ranges = goal.validate(self)?;
        Compiler::new(self, goal, 0.01, vec![goal.narrows_all; self.terms.len()]).compile(&ranges)
    }

    fn diagnose(&self, goal: &Goal, error: &Error) -> Error {
        let mut deeper = goal.clone();
        deeper.planner.bootstrap = true;
        if matches!(error, Error::TooDeep { .. })
            && let Ok(offer) = self.try_plan(&deeper)
        {
            return Error::NeedsBootstrapping { bootstraps: offer.plan.bootstraps() };
        }
        let with_bits = |bits: u32| self.try_plan(&Goal { bits: bits.into(), ..goal.clone() });
        if let Err(error) = with_bits(1) {
            let cause = match error {
                Error::Imprecise { .. } => {
                    "its error would pass the result itself; simplify it, or narrow its ranges".into()
                }
                Error::Range { .. } if goal.planner.first_bits.is_some() => {
                    "the first prime is too small to hold the result times the scale".into()
                }
                other => other.to_string(),
            };
            return Error::Unattainable { bits: goal.bits, can_have: 0, cause };
        }
        let (mut can, mut cannot) = (1, goal.bits.ceil().min(60.0) as u32);
        while cannot - can > 1 {
            let middle = (can + cannot) / 2;
            *(if with_bits(middle).is_ok() { &mut can } else { &mut cannot }) = middle;
        }
        Error::Unattainable { bits: goal.bits, can_have: can, cause: error.to_string() }
    }

    fn try_plan(&self, goal: &Goal) -> Result<FormulaPlan> {
        let ranges = goal.validate(self)?;
        let compile =
            |tolerance, may_narrow| Compiler::new(self, goal, tolerance, may_narrow).compile(&ranges);
        let samples: Vec<_> =
            (1..=3).map(|seed| uniform(&ranges, goal.rows.min(SAMPLE_ROWS), seed)).collect();
        let mut compiled = self.compile_loosely(goal)?;
        let exactly = |columns: &[&[f64]]| self.evaluate(columns, goal.rows, |_, _, _| {});
        let typical =
            samples.iter().map(|sample| largest(exactly(&slices(sample)))).fold(f64::INFINITY, f64::min);
        // Uniform inputs need not have totals of the goal's sizes, and so may give a result outside its range.
        let least = compiled.range.least_magnitude();
        let most = if goal.narrows_all && least > 0.0 { least } else { compiled.range.magnitude() };
        let sizes = [typical.min(most).max(least), compiled.range.magnitude()];
        let typical = sizes.into_iter().find(|size| size.is_normal()).unwrap_or(1.0);
        let holds_from = typical * (-goal.headroom_bits).exp2();
        // Rounding the result to decimals may add a quarter.
        let allowed = holds_from * (-goal.bits).exp2() / 1.25;

        let least_ring = goal.batch.map(|batch| 2 * batch);
        let planner = Planner { least_ring: goal.planner.least_ring.max(least_ring), ..goal.planner.clone() };

        // The approximations get half of the allowed error. A dry run at the widest scale measures their part.
        let mut tolerance = (allowed / 2.0 / compiled.range.magnitude().max(typical)).min(0.01);
        for _ in 0..if compiled.circuit.series() > 0 { 8 } else { 0 } {
            let imprecise = || Error::Imprecise { error: LEAST_TOLERANCE, tolerance };
            // The loose try passed, so only the tolerance can be at fault.
            compiled =
                compile(tolerance.max(LEAST_TOLERANCE), compiled.may_narrow).map_err(|_| imprecise())?;
            let circuit = |run: &DryRun| dry_run(run, &compiled.circuit, goal, 1);
            let error = planner.quiet_outcome(least_ring.unwrap_or(0), circuit)?.error * compiled.unit.abs();
            if error <= allowed * 0.6 || tolerance < LEAST_TOLERANCE {
                break;
            }
            tolerance *= (allowed * 0.4 / error).max(1e-6);
        }

        let unit = compiled.unit.abs();
        let mut plan = planner.plan(allowed / unit, |run| dry_run(run, &compiled.circuit, goal, 1))?;
        let slots = goal.slots(plan.parameters.slots());
        let memory_bytes = count_all_rows(&mut plan, &compiled.circuit, goal)?;

        let approximated = |term: usize, arguments: &[f64], values: &mut [f64]| {
            if let (Kind::Call(..), Some(approximation)) =
                (self.terms[term].kind, compiled.approximation(term))
            {
                // Rows in a gap are outside the promise, and so are the totals of a sample, if they were narrowed.
                let holds = |x: f64| x.abs() >= approximation.holds_from() && compiled.narrowed.is_empty();
                for (&x, value) in arguments.iter().zip(values).filter(|(x, _)| holds(**x)) {
                    *value = approximation.at(x);
                }
            }
        };
        let sample: Vec<&[f64]> = samples[0].iter().map(|column| &column[..column.len().min(512)]).collect();
        let exact = exactly(&sample);
        let nearly = self.evaluate(&sample, goal.rows, approximated);
        let bias = largest(exact.iter().zip(nearly).map(|(exact, nearly)| exact - nearly));
        let error_bound = 1.25 * plan.outcome.error * unit;
        // Divisions, powers and functions of narrowed totals are approximated too, and the sample does not show that.
        let sampled = compiled.approximations.iter().map(|(_, a)| a.stages.len()).sum();
        let is_sampled = compiled.narrowed.is_empty() && compiled.circuit.series() <= sampled;
        let hidden = if is_sampled { 0.0 } else { error_bound / 8.0 };
        let noise = plan.outcome.noise * unit * if exact.len() > 1 { 3.0 } else { 0.7 };
        let predicted_bits = (typical / (bias + hidden).hypot(noise).min(error_bound)).log2();

        let limit = |(term, approximation): &(usize, Approximation)| Limit {
            term: self.text_of(*term).to_owned(),
            holds_from: approximation.holds_from(),
        };
        Ok(FormulaPlan {
            plan,
            slots,
            error_bound,
            promised_bits: (holds_from / error_bound).log2(),
            holds_from,
            predicted_bits,
            memory_bytes,
            limits: compiled
                .approximations
                .iter()
                .map(limit)
                .filter(|limit| limit.holds_from > 0.0)
                .collect(),
            formula: self.clone(),
            goal: goal.clone(),
            compiled,
        })
    }
}

/// Runs `copies` full blocks and a short one if there is one, with the first standing for all the full ones.
fn dry_run(run: &DryRun, circuit: &Circuit, goal: &Goal, copies: usize) -> Result<Outcome> {
    let slots = goal.slots(run.context().parameters().slots());
    let (full, rest) = (goal.rows / slots, goal.rows % slots);
    let block = |len: usize| {
        let zeros = vec![0.0; len];
        let values = Values::new(&zeros, 1.0).with_slots(slots);
        (0..circuit.inputs()).map(|_| run.key().encrypt(&values)).collect()
    };
    let lens = std::iter::repeat_n(slots, copies.min(full)).chain((rest > 0).then_some(rest));
    let results =
        circuit.run_repeated(run.evaluator(), lens.map(block), full.saturating_sub(copies) + 1, Ok)?;
    let flooding = goal.result_flooding(circuit, slots);
    let level = results.iter().map(|result| result.level()).min();
    let worst =
        results.iter().max_by(|a, b| outcome(a, flooding).error.total_cmp(&outcome(b, flooding).error));
    Ok(outcome(&run.evaluator().lower(worst.unwrap_or(&results[0]), level.unwrap_or(0))?, flooding))
}

/// The errors of `result` as it will be decrypted.
pub(super) fn outcome(result: &Ciphertext, flooding: Option<Flooding>) -> Outcome {
    flooding.map_or_else(|| result.clone().into(), |flooding| flooding.outcome(result))
}

/// Scales the operation counts to all rows, from the difference between dry runs of one and two full blocks. Gives
/// the memory that all rows take.
fn count_all_rows(plan: &mut Plan, circuit: &Circuit, goal: &Goal) -> Result<usize> {
    let further = (goal.rows / goal.slots(plan.parameters.slots())).saturating_sub(1) as u64;
    let run = DryRun::without_values(plan.parameters.clone(), goal.planner.seal_profile)?;
    dry_run(&run, circuit, goal, 2)?;
    for (operation, with_two) in run.counts() {
        let count = plan.counts.entry(operation).or_default();
        *count += further * with_two.saturating_sub(*count);
    }
    let [inputs, results] = circuit.held_for_each_block();
    let (parameters, input) = (&plan.parameters, plan.parameters.ciphertext_memory_bytes());
    // A result is at the last level, and is held once more as the reply's bytes.
    let result = 2 * input * parameters.base_primes / parameters.data_primes();
    Ok(run.memory().total() + further.saturating_sub(1) as usize * (inputs * input + results * result))
}

/// Seeded columns, each uniform in its range. SplitMix64: nothing here is secret.
pub(super) fn uniform(ranges: &[Interval], rows: usize, mut state: u64) -> Vec<Vec<f64>> {
    let mut unit = move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ z >> 31) >> 11) as f64 / (1u64 << 53) as f64
    };
    let mut draw = |range: &Interval| (range.low + 2.0 * range.radius() * unit()).min(range.high);
    ranges.iter().map(|range| (0..rows).map(|_| draw(range)).collect()).collect()
}

pub(super) fn slices(columns: &[Vec<f64>]) -> Vec<&[f64]> {
    columns.iter().map(Vec::as_slice).collect()
}

pub(super) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |most, value| value.abs().max(most))
}

/// As [`Formula::plan`], but `None` where that would go on to search for what can be had.
pub fn plan_if_attainable(formula: &Formula, goal: &Goal) -> Result<Option<FormulaPlan>> {
    match formula.try_plan(goal) {
        Err(error) if goal.asks_too_much(&error) => Ok(None),
        plan => plan.map(Some),
    }
}

/// Whether a plan for `goal` gives away the size of some total; see [`Goal::with_totals`].
fn narrows(formula: &Formula, goal: &Goal) -> bool {
    formula.compile_loosely(goal).is_ok_and(|compiled| !compiled.narrowed.is_empty())
}
