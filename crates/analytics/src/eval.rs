//! A user's formula of a table's columns: the trusted side.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use ckks_core::formula::{Formula, FormulaPlan, Goal};
use ckks_core::internal::{
    encrypt_block, is_shift_invariant, plan_if_attainable, require_memory, write_new_keys,
};
use ckks_core::{Context, Engine, Flooding, Planner, SecretKey};
use serde::Serialize;
use tables::Kind;

use compute::eval::Eval;

use crate::scaling::{Scaling, range};
use crate::{Column, Error, Result, Run, Session, Table};

/// Real columns fill little of their coarse bounds, so results are often far smaller than on uniform inputs.
/// These are tried before a goal's own default.
const SPARE_HEADROOM_BITS: [f64; 2] = [8.0, 5.0];
/// A date is some 2^15 days, and the time between two may be one.
const DATE_HEADROOM_BITS: [f64; 4] = [16.0, 12.0, 8.0, 5.0];
/// A server sees the headroom of the next run, so advice is a multiple of this.
const ADVICE_STEP_BITS: f64 = 4.0;

/// How well to compute a formula.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EvalOptions {
    /// As [`Goal::bits`].
    pub bits: f64,
    /// As [`Goal::headroom_bits`]; up to 8 unless set, or 16 with dates.
    pub headroom_bits: Option<f64>,
    /// As [`Goal::gap_bits`].
    pub gap_bits: u32,
    /// As [`Goal::batch`].
    pub batch: Option<usize>,
    /// As [`Goal::flooding`].
    pub flooding: Option<Flooding>,
    /// As [`Goal::planner`].
    pub planner: Planner,
}

impl Default for EvalOptions {
    fn default() -> Self {
        let Goal { bits, gap_bits, batch, flooding, planner, .. } = Goal::new(Vec::new(), 0);
        Self { bits, headroom_bits: None, gap_bits, batch, flooding, planner }
    }
}

/// A formula's values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluated {
    /// One for each row, `None` where it lacks one of the formula's columns; or one in all.
    pub values: Vec<Option<f64>>,
    /// Whether there is a value for each row.
    #[serde(skip)]
    pub by_row: bool,
    /// No value errs by more than this.
    pub error_bound: f64,
    /// How many rows lack one of the formula's columns, and so count in no total.
    pub rows_dropped: usize,
    /// The terms whose signs and sizes the server learnt, as [`FormulaPlan::narrowed`].
    pub narrowed: Vec<String>,
    /// The columns that were centred before encryption. The server learnt their spreads, and not their bounds.
    pub centred: Vec<String>,
    /// How the job ran.
    pub run: Run,
}

impl Evaluated {
    /// What the server learnt beyond the formula and the columns' bounds. Show these to the user.
    pub fn warnings(&self) -> Vec<String> {
        let narrowed = format!(
            "the server learnt the sign, and the size within a factor of 2, of {}",
            self.narrowed.join(", ")
        );
        let centred = format!(
            "centred {} before encrypting: the server learnt the range's width within a factor of 2.25, and not the centre",
            self.centred.join(", ")
        );
        let narrowed = (!self.narrowed.is_empty()).then_some(narrowed);
        narrowed.into_iter().chain((!self.centred.is_empty()).then_some(centred)).collect()
    }
}

impl Session {
    /// Has the server compute `formula` on `table`. The server can infer the formula, and each column's
    /// bounds rounded outward to powers of two. Where the formula divides by a total whose range holds zero, or
    /// the like, it also learns [that total's size](Goal::with_totals). If a formula cannot be had on
    /// columns far from zero, those that it allows are [centred](Evaluated::centred) first.
    pub fn eval(&self, formula: &Formula, table: &Table, options: &EvalOptions) -> Result<Evaluated> {
        let columns =
            formula.columns().iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
        let whole: Vec<usize> = (0..table.rows())
            .filter(|&row| columns.iter().all(|column| !column.values[row].is_nan()))
            .collect();
        if whole.is_empty() {
            return Err(Error::Argument(format!(
                "no row of {} has all of {}",
                table.name(),
                formula.columns().join(", ")
            )));
        }
        let columns: Vec<Cow<'_, [f64]>> = columns
            .iter()
            .map(|column| match whole.len() == table.rows() {
                true => column.values.into(),
                false => whole.iter().map(|&row| column.values[row]).collect(),
            })
            .collect();
        let start = std::time::Instant::now();
        let mut inputs = Inputs::new(columns, whole.len());
        if formula.columns().iter().any(|name| table.0.kind(name).is_ok_and(|kind| kind == Kind::Date)) {
            inputs.spare_headroom = &DATE_HEADROOM_BITS;
        }
        let planned = plan(formula, &inputs, options, self.engine).or_else(|refusal| {
            // Centring gives away a column's spread, so it is the last resort.
            inputs.centre(formula);
            if inputs.centred.is_empty() {
                Err(refusal)
            } else {
                plan(formula, &inputs, options, self.engine)
            }
        });
        let (plan, bits) = planned.map_err(|mut error| {
            if let Error::Ckks(ckks_core::Error::NearZero { row: Some(row), .. }) = &mut error {
                *row = whole[*row];
            }
            error
        })?;
        let columns = inputs.slices();
        let by_row = plan.circuit().is_by_row();
        let planning = start.elapsed();

        let secret = SecretKey::generate(&Context::new(plan.plan.parameters.clone(), self.engine)?)?;
        require_memory(plan.plan.keys.memory_bytes(&plan.plan.parameters))?;
        let mut run = Run::new(secret.context());
        run.add_time("plan", planning);
        let request = Eval { blocks: plan.blocks(), circuit: plan.circuit().clone() };
        request.require_within_limits(secret.context())?;
        let results = self.client.0.run_without_keys::<_, _, Error>(
            &request,
            (secret.context(), secret.id()),
            &mut run,
            |writer, run| {
                run.time("keys", || write_new_keys(writer, &secret, &plan.plan.keys))?;
                (0..plan.blocks()).try_for_each(|block| {
                    (self.progress)(block, plan.blocks());
                    Ok(writer.write_ciphertexts(
                        &run.time("encrypt", || encrypt_block(&plan, &secret, &columns, block))?,
                    )?)
                })
            },
            |reader, _| Ok(reader.read_ciphertexts(if by_row { plan.blocks() } else { 1 })?),
        )?;
        let (found, error_bound) = run.time("decrypt", || plan.decrypt(&secret, &results))?;
        if bits + (plan.error_bound / error_bound).log2() < options.bits {
            return Err(Error::Argument(format!(
                "the server's result may err by {error_bound:.1e}, past the {:.1e} that was planned; if it runs on SEAL, plan with the SEAL profile",
                plan.error_bound
            )));
        }
        let mut values = vec![None; if by_row { table.rows() } else { 1 }];
        whole.iter().zip(found).for_each(|(&row, value)| values[if by_row { row } else { 0 }] = Some(value));
        Ok(Evaluated {
            values,
            by_row,
            error_bound,
            rows_dropped: table.rows() - whole.len(),
            narrowed: plan.narrowed(),
            centred: inputs.centred,
            run,
        })
    }
}

/// A formula's columns, as they will be encrypted.
struct Inputs<'a> {
    columns: Vec<Cow<'a, [f64]>>,
    rows: usize,
    ranges: Vec<RangeInclusive<f64>>,
    centred: Vec<String>,
    spare_headroom: &'static [f64],
}

impl<'a> Inputs<'a> {
    fn new(columns: Vec<Cow<'a, [f64]>>, rows: usize) -> Self {
        let ranges = columns.iter().map(|column| coarse_bounds(column)).collect();
        Self { columns, rows, ranges, centred: Vec::new(), spare_headroom: &SPARE_HEADROOM_BITS }
    }

    /// Subtracts a round centre from each column for which that leaves `formula` the same. The new range is
    /// symmetric, so that it says nothing of the centre.
    fn centre(&mut self, formula: &Formula) {
        for (at, name) in formula.columns().iter().enumerate() {
            if is_shift_invariant(formula, at)
                && let Ok(Scaling { centre, radius }) = Scaling::of(Column::new(name, &self.columns[at]))
                && radius > 0.0
            {
                self.columns[at].to_mut().iter_mut().for_each(|x| *x -= centre);
                self.ranges[at] = -radius..=radius;
                self.centred.push(name.clone());
            }
        }
    }

    fn slices(&self) -> Vec<&[f64]> {
        self.columns.iter().map(AsRef::as_ref).collect()
    }
}

/// A plan that holds the precision on `inputs`, and the bits that it holds.
fn plan(
    formula: &Formula,
    inputs: &Inputs<'_>,
    options: &EvalOptions,
    engine: Engine,
) -> Result<(FormulaPlan, f64)> {
    let goal =
        goal(options, inputs.ranges.clone(), inputs.rows, engine).with_totals(formula, &inputs.slices())?;
    let (plan, headroom) = roomiest_plan(formula, &goal, options, inputs.spare_headroom)?;
    // Checked before anything is sent: what a user does about a decrypted value would tell the server of its noise.
    let bits = plan.bits_on(&inputs.slices())?;
    if bits >= options.bits {
        return Ok((plan, bits));
    }
    let is_tiny = |range: &RangeInclusive<f64>| range.start().abs().max(range.end().abs()).is_subnormal();
    Err(match inputs.ranges.iter().position(is_tiny) {
        Some(at) => Error::in_column(
            &formula.columns()[at],
            "is too small for the range of a double; use a smaller unit",
        ),
        None => too_small(&plan, options.bits, headroom + plan.promised_bits - bits),
    })
}

/// The plan with the most headroom that can be had, and that headroom.
fn roomiest_plan(
    formula: &Formula,
    goal: &Goal,
    options: &EvalOptions,
    spare: &[f64],
) -> Result<(FormulaPlan, f64)> {
    if options.headroom_bits.is_none() {
        for &bits in spare {
            let mut roomy = goal.clone();
            roomy.headroom_bits = bits;
            if let Some(plan) = plan_if_attainable(formula, &roomy)? {
                return Ok((plan, bits));
            }
        }
    }
    match formula.plan(goal) {
        Err(ckks_core::Error::NeedsBootstrapping { .. }) => {
            roomiest_plan(formula, &bootstrapped(goal), options, spare)
        }
        plan => Ok((plan?, goal.headroom_bits)),
    }
}

/// The plan for `goal`, with bootstraps only if no ring is deep enough.
///
/// # Errors
/// As [`Formula::plan`].
pub fn plan_at_any_depth(formula: &Formula, goal: &Goal) -> ckks_core::Result<FormulaPlan> {
    match formula.plan(goal) {
        Err(ckks_core::Error::NeedsBootstrapping { .. }) => formula.plan(&bootstrapped(goal)),
        plan => plan,
    }
}

fn bootstrapped(goal: &Goal) -> Goal {
    let mut goal = goal.clone();
    goal.planner.bootstrap = true;
    goal
}

/// The error for a result that `plan` cannot hold to `bits`, and that would take this much `headroom`.
fn too_small(plan: &FormulaPlan, bits: f64, headroom: f64) -> Error {
    let advice = (headroom / ADVICE_STEP_BITS).ceil() * ADVICE_STEP_BITS;
    let remedy = match advice <= Goal::MAX_HEADROOM_BITS {
        true => format!("; give it a headroom of {advice}"),
        false => ", and it cannot be told from zero".into(),
    };
    Error::Argument(format!(
        "the result is too small next to its columns' ranges to hold {bits} bits: the plan holds from {:.1e}{remedy}",
        plan.holds_from
    ))
}

/// The range rounded outward to powers of two, with its signs kept: 143..2501 becomes 128..4096.
fn coarse_bounds(values: &[f64]) -> RangeInclusive<f64> {
    let round = |x: f64, outward: bool| match x.abs().log2().floor().exp2() {
        power if power == x.abs() => x,
        // The logarithm of a number just under a power of two may round up to it.
        power if power > x.abs() => if outward { power } else { power / 2.0 }.copysign(x),
        power => if outward { 2.0 * power } else { power }.copysign(x),
    };
    let (low, high) = range(values);
    round(low, low < 0.0)..=round(high, high > 0.0)
}

/// What to ask of the planner, for this many rows of columns within `ranges`.
pub fn goal(options: &EvalOptions, ranges: Vec<RangeInclusive<f64>>, rows: usize, engine: Engine) -> Goal {
    let mut goal = Goal::new(ranges, rows);
    (goal.bits, goal.gap_bits, goal.batch) = (options.bits, options.gap_bits, options.batch);
    (goal.flooding, goal.planner) = (options.flooding, options.planner.clone());
    goal.headroom_bits = options.headroom_bits.unwrap_or(goal.headroom_bits);
    goal.planner.seal_profile |= engine == Engine::Seal;
    goal
}

#[cfg(test)]
mod tests {
    #[test]
    fn bounds_round_outward_and_keep_their_signs() {
        for (values, want) in [
            ([143.0, 2501.0], 128.0..=4096.0),
            ([-5.0, -0.3], -8.0..=-0.25),
            ([0.0, 64.0], 0.0..=64.0),
            ([1024f64.next_down(), 1025.0], 512.0..=2048.0),
        ] {
            assert_eq!(super::coarse_bounds(&values), want);
        }
    }
}
