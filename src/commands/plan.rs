//! `tacit plan`.

use analytics::dataset::Bound;
use analytics::{EvalOptions, internal};
use anyhow::{Result, anyhow, ensure};
use ckks_core::cost::{Prediction, Source};
use ckks_core::formula::{Formula, FormulaPlan, Goal, Measured};
use ckks_core::{Flooding, ParameterSpec, Scaling, Security};
use indicatif::HumanBytes;
use messages::counted;

use crate::options::{Backend, Common};
use crate::{output, remedies};

#[derive(clap::Args)]
pub struct Plan {
    /// Such as "sum(x*y*z)"
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    formula: String,
    /// The values that a column can take; give one for each
    #[arg(long, value_name = "NAME=LOW..HIGH")]
    input: Vec<Bound>,
    /// How many rows there are
    #[arg(long, value_name = "N")]
    rows: usize,
    /// Run the plan for real, on uniform random inputs
    #[arg(long)]
    verify: bool,
    /// Bootstrap if no ring is deep enough, which it also does without this
    #[arg(long)]
    bootstrap: bool,
    #[command(flatten)]
    backend: Backend,
    #[command(flatten)]
    precision: Precision,
}

/// What `plan` and `eval` ask of the planner.
#[derive(clap::Args)]
#[command(next_help_heading = "Precision and parameters")]
pub struct Precision {
    /// -log2(largest error / largest true value)
    #[arg(long, value_name = "BITS", default_value_t = EvalOptions::default().bits)]
    precision: f64,
    /// 128, 192 or 256
    #[arg(long, value_name = "BITS", default_value = "128", value_parser = security)]
    security: Security,
    /// Hold the precision for a result this many bits smaller than on uniform inputs [default: 2; for eval up to 8]
    #[arg(long, value_name = "BITS")]
    headroom: Option<f64>,
    /// abs, sign and relu hold from 2^-BITS of their argument's range on, and sqrt from a quarter of that
    #[arg(long, value_name = "BITS", default_value_t = EvalOptions::default().gap_bits)]
    gap_bits: u32,
    /// Keep to what a server on SEAL can run
    #[arg(long)]
    seal_profile: bool,
    /// The first prime's size, 20 to 60 [default: chosen]
    #[arg(long, value_name = "BITS")]
    first_bits: Option<u32>,
    /// The scaling primes' size, 20 to 60 [default: chosen]
    #[arg(long, value_name = "BITS")]
    scale_bits: Option<u32>,
    /// The scaling technique: fixed-manual, fixed-auto, flexible or flexible-ext
    #[arg(long, value_name = "NAME", default_value_t)]
    scaling: Scaling,
    /// The rows in each ciphertext, a power of two [default: as many as fit]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Flood the result with noise, so that it can be shared: bits of statistical security, 30 to 40 in practice
    #[arg(long, value_name = "BITS")]
    flood: Option<u32>,
    /// How many results under one key the flood must cover
    #[arg(long, value_name = "N", default_value_t = 1, requires = "flood")]
    decryptions: u64,
}

fn security(text: &str) -> Result<Security, &'static str> {
    let levels = [Security::Bits128, Security::Bits192, Security::Bits256];
    levels.into_iter().find(|level| level.bits().to_string() == text).ok_or("use 128, 192 or 256")
}

impl Precision {
    pub fn options(&self) -> Result<EvalOptions> {
        let mut options = EvalOptions::default();
        (options.bits, options.headroom_bits, options.gap_bits, options.batch) =
            (self.precision, self.headroom, self.gap_bits, self.batch_size);
        let planner = &mut options.planner;
        (planner.security, planner.seal_profile) = (self.security, self.seal_profile);
        (planner.first_bits, planner.scale_bits, planner.scaling) =
            (self.first_bits, self.scale_bits, self.scaling);
        options.flooding = self.flood.map(|bits| Flooding::new(bits, self.decryptions)).transpose()?;
        Ok(options)
    }

    /// Where a precision cannot be had, adds the flags that stand in its way.
    pub fn explain(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        let flags = [("first-bits", self.first_bits), ("scale-bits", self.scale_bits), ("flood", self.flood)];
        let given: Vec<_> =
            flags.iter().filter_map(|(flag, bits)| Some(format!("--{flag} {}", (*bits)?))).collect();
        match remedies::of_scheme(&error) {
            Some(ckks_core::Error::Unattainable { .. }) if !given.is_empty() => {
                anyhow!("with {}, {error}", given.join(" and "))
            }
            _ => error,
        }
    }
}

impl Plan {
    pub fn run(self, common: &Common) -> Result<()> {
        let formula = super::parse_formula(&self.formula)?;
        let plan = internal::plan_at_any_depth(&formula, &self.goal(&formula)?)
            .map_err(|error| self.precision.explain(error))?;
        let (prediction, source) = plan.plan.predict(self.backend.engine)?;
        let measured = self.verify.then(|| plan.verify(self.backend.engine)).transpose()?;
        let json = internal::report(&plan, &prediction, &source, measured);
        output::report(common, &json, || text(&plan, &prediction, &source, measured))?;
        ensure!(
            measured.is_none_or(|run| run.error <= plan.error_bound),
            "the measured error is past the promised bound"
        );
        Ok(())
    }

    fn goal(&self, formula: &Formula) -> Result<Goal> {
        let range = |name: &String| {
            let given =
                self.input.iter().rfind(|input| input.column == *name).map(|input| input.low..=input.high);
            given.ok_or_else(|| {
                let nearest = self.input.iter().min_by_key(|input| strsim::levenshtein(&input.column, name));
                let hint = nearest
                    .map(|input| format!(" (the nearest that has one is {:?})", input.column))
                    .unwrap_or_default();
                anyhow!("the column {name:?} has no range{hint}; add --input {name}=LOW..HIGH")
            })
        };
        for Bound { column, .. } in &self.input {
            if !formula.columns().contains(column) {
                output::warn(&format!("the formula has no column {column:?}; its --input is not used"));
            }
        }
        let ranges = formula.columns().iter().map(range).collect::<Result<_>>()?;
        let mut goal = internal::goal(&self.precision.options()?, ranges, self.rows, self.backend.engine);
        goal.planner.bootstrap = self.bootstrap;
        Ok(goal)
    }
}

fn text(plan: &FormulaPlan, prediction: &Prediction, source: &Source, measured: Option<Measured>) -> String {
    let ParameterSpec { ring, base, special, scale_bits, digit_primes, scaling, .. } = &plan.plan.spec;
    let FormulaPlan { error_bound, promised_bits, holds_from, .. } = plan;
    let log_qp = plan.plan.parameters.log_qp();
    let security = plan.plan.spec.security.bits();
    let levels = counted(plan.plan.spec.levels.len(), "level");
    let packing = format!("{} of {}", counted(plan.blocks(), "block"), counted(plan.slots, "row"));
    let ciphertext = HumanBytes(plan.plan.ciphertext_bytes() as u64);
    let keys = HumanBytes(plan.plan.key_bytes() as u64);
    let mut lines = vec![
        format!("ring       {ring}, with {log_qp} bits of modulus, at {security}-bit security"),
        format!(
            "primes     base {base:?}, {levels} of {scale_bits}, special {special:?}; {digit_primes} a digit; \
             {scaling} scaling"
        ),
        format!("packing    {packing}; {ciphertext} a ciphertext, {keys} of keys"),
        format!("memory     about {} on the server", HumanBytes(plan.memory_bytes as u64)),
        format!(
            "promised   within {error_bound:.1e}: {promised_bits:.1} bits for a result of {holds_from:.1e} or more"
        ),
    ];
    lines.extend(plan.limits.iter().map(|limit| {
        format!(
            "           {} holds where what it is taken of is 0, or at least {:.1e} in size",
            limit.term, limit.holds_from
        )
    }));
    let Prediction { seconds, coverage, .. } = prediction;
    lines.push(format!("predicted  {:.1} bits, about {seconds:.2} s on one thread", plan.predicted_bits));
    let remedy = if matches!(source, Source::Glance(_)) { " (see `bench calibrate`)" } else { "" };
    lines.push(format!("           the time is for {coverage} parameters, {source}{remedy}"));
    lines.extend(measured.map(|run| format!("measured   {:.1} bits, {:.2} s", run.bits, run.seconds)));
    let lines: Vec<_> = lines.iter().map(|line| output::printable(line)).collect();
    format!("{}\n\n{}", lines.join("\n"), plan.plan.explanation())
}
