//! `tacit plan`.

use analytics::EvalOptions;
use analytics::dataset::Bound;
use anyhow::{Result, anyhow, ensure};
use ckks_core::cost::{Prediction, Source};
use ckks_core::formula::{Formula, FormulaPlan, Goal, Measured};
use ckks_core::{Flooding, Scaling, Security};
use indicatif::HumanBytes;
use messages::counted;
use serde_json::json;

use crate::options::{Backend, Common};
use crate::output;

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
    /// Bootstrap if no ring is deep enough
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
        let cause = match error.downcast_ref() {
            Some(analytics::Error::Ckks(cause)) => Some(cause),
            _ => error.downcast_ref(),
        };
        let flags = [("first-bits", self.first_bits), ("scale-bits", self.scale_bits), ("flood", self.flood)];
        let given: Vec<_> =
            flags.iter().filter_map(|(flag, bits)| Some(format!("--{flag} {}", (*bits)?))).collect();
        match cause {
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
        let plan = formula.plan(&self.goal(&formula)?).map_err(|error| self.precision.explain(error))?;
        let (prediction, source) = plan.plan.predict(self.backend.engine)?;
        let measured = self.verify.then(|| plan.verify(self.backend.engine)).transpose()?;
        let (parameters, spec) = (&plan.plan.parameters, &plan.plan.spec);
        let limits: Vec<_> = plan
            .limits
            .iter()
            .map(|limit| json!({ "term": limit.term, "holds_from": limit.holds_from }))
            .collect();
        let json = json!({
            "ring": parameters.ring(), "log_qp": parameters.log_qp(), "depth": parameters.depth(), "bootstraps": plan.plan.bootstraps(), "security": spec.security.bits(),
            "primes": { "base": spec.base, "levels": spec.levels, "extra": spec.scaling.extra_prime_bits(), "special": spec.special, "digit": spec.digit_primes },
            "scaling": spec.scaling.to_string(), "batch_size": plan.slots, "blocks": plan.blocks(),
            "bytes": { "ciphertext": plan.plan.ciphertext_bytes(), "keys": plan.plan.key_bytes() },
            "promised": { "bits": plan.promised_bits, "error": plan.error_bound, "holds_from": plan.holds_from, "limits": limits },
            "predicted": { "bits": plan.predicted_bits, "seconds": prediction.seconds, "coverage": prediction.coverage, "calibration": source },
            "measured": measured.map(|run| json!({ "bits": run.bits, "error": run.error, "seconds": run.seconds })),
            "explanation": plan.plan.explanation(),
        });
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
        let mut goal =
            analytics::planning::goal(&self.precision.options()?, ranges, self.rows, self.backend.engine);
        goal.planner.bootstrap = self.bootstrap;
        Ok(goal)
    }
}

fn text(plan: &FormulaPlan, prediction: &Prediction, source: &Source, measured: Option<Measured>) -> String {
    let (parameters, spec) = (&plan.plan.parameters, &plan.plan.spec);
    let [ciphertext, keys] =
        [plan.plan.ciphertext_bytes(), plan.plan.key_bytes()].map(|bytes| HumanBytes(bytes as u64));
    let mut lines = vec![
        format!(
            "ring       {}, with {} bits of modulus, at {}-bit security",
            spec.ring,
            parameters.log_qp(),
            spec.security.bits()
        ),
        format!(
            "primes     base {:?}, {} of {}, special {:?}; {} a digit; {} scaling",
            spec.base,
            counted(spec.levels.len(), "level"),
            spec.scale_bits,
            spec.special,
            spec.digit_primes,
            spec.scaling
        ),
        format!(
            "packing    {} of {}; {ciphertext} a ciphertext, {keys} of keys",
            counted(plan.blocks(), "block"),
            counted(plan.slots, "row")
        ),
        format!(
            "promised   within {:.1e}: {:.1} bits for a result of {:.1e} or more",
            plan.error_bound, plan.promised_bits, plan.holds_from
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
    lines.push(format!("           the time is for {coverage} parameters, {source}"));
    lines.extend(measured.map(|run| format!("measured   {:.1} bits, {:.2} s", run.bits, run.seconds)));
    let lines: Vec<_> = lines.iter().map(|line| output::printable(line)).collect();
    format!("{}\n\n{}", lines.join("\n"), plan.plan.explanation())
}
