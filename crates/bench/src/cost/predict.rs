//! `bench predict`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use ckks_core::cost::{Memory, Prediction, Source};
use ckks_core::internal::Operation::*;
use ckks_core::internal::calibration::{Calibration, Machine, Share, Store, timed};
use ckks_core::internal::{Counts, Operation, memory_of};
use ckks_core::{Engine, Parameters, Security};
use clap::value_parser;
use serde::Serialize;
use terminal::warn;

use super::{Circuit, counts, describe, trial};
use crate::profile::{Metric, Reading};
use crate::report::{Report, quantity, table};
use crate::suite::{Case, Kind};
use crate::sweep::security;
use crate::{Rehearsal, Setting, workloads};

#[derive(clap::Args)]
pub struct Options {
    /// A case, as `bench list` names it
    #[arg(value_name = "CASE", required_unless_present = "counts", conflicts_with_all = ["counts", "keys", "ciphertexts"])]
    case: Option<String>,
    /// A table with the columns operation, count and perhaps primes
    #[arg(long, value_name = "FILE")]
    counts: Option<PathBuf>,
    /// The ring degree [default: the smallest that is secure]
    #[arg(long, value_name = "N")]
    ring: Option<usize>,
    /// The levels
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u8).range(0..=100))]
    depth: u8,
    /// The values in each input [default: all slots]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// 128, 192, 256 or none
    #[arg(long, value_name = "BITS", default_value = "128", value_parser = security)]
    // By its full path, so that clap takes `none` as a value and not as a missing flag.
    security: std::option::Option<Security>,
    /// With --counts: the switching keys in memory [default: one for products, and one for rotations]
    #[arg(long, value_name = "N")]
    keys: Option<u16>,
    /// With --counts: the ciphertexts in memory at once [default: 3]
    #[arg(long, value_name = "N")]
    ciphertexts: Option<u16>,
    /// Use this file's calibration, even if it is another machine's
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Run the case too
    #[arg(long, conflicts_with = "counts")]
    measure: bool,
    #[command(flatten)]
    format: counts::Format,
}

#[derive(Serialize)]
pub struct Predicted {
    name: String,
    ring: usize,
    depth: usize,
    log_qp: u32,
    /// 0 if outside the table.
    security: u32,
    #[serde(flatten)]
    prediction: Prediction,
    bytes: Metric<Memory>,
    calibration: Source,
    machine: Machine,
    /// The time to predict, and before that to count the operations.
    prediction_seconds: f64,
    counting_seconds: f64,
    measured: Option<Measured>,
}

#[derive(Serialize)]
struct Measured {
    seconds: f64,
    /// Of the whole process.
    peak_bytes: Metric<u64>,
}

pub fn run(options: Options, backend: Engine) -> Result<Predicted> {
    let Options { ring, batch, security, .. } = options;
    let setting =
        Setting { backend, ring, depth: options.depth.into(), batch, security, ..Setting::default() };
    let start = Instant::now();
    let case = options.case.as_deref().map(|name| rehearse(name, &setting)).transpose()?;
    let (name, parameters, counts, memory) = match (options.case.clone().zip(case.clone()), &options.counts) {
        (Some((name, (_, rehearsal))), _) => (name, rehearsal.parameters, rehearsal.counts, rehearsal.memory),
        (None, path) => {
            let table = options.format.table(path.as_ref().context("name a case")?)?;
            let (parameters, _) = setting.parameters()?;
            table.warnings().iter().for_each(|warning| warn(warning));
            let counts = counts::read(&table, &parameters)?;
            let memory = options.memory(&parameters, &counts);
            (table.name().into(), parameters, counts, memory)
        }
    };
    let counting_seconds = start.elapsed().as_secs_f64();
    let (calibration, source) = options.calibration(backend, &counts)?;
    let (prediction, prediction_seconds) = timed(|| calibration.predict(&parameters, &counts));
    let bytes = (backend == Engine::Native).then_some(memory).ok_or("only the native backend's is modelled");
    Ok(Predicted {
        name,
        ring: parameters.ring(),
        depth: parameters.depth(),
        log_qp: parameters.log_qp(),
        security: parameters.security().map_or(0, |security| security.bits()),
        prediction: prediction?,
        bytes: bytes.into(),
        calibration: source,
        machine: calibration.machine,
        prediction_seconds,
        counting_seconds,
        measured: case.filter(|_| options.measure).map(|case| measure(case, backend)).transpose()?,
    })
}

/// The workloads plan for themselves in the suite, so their circuits are named here.
fn rehearse(name: &str, setting: &Setting) -> Result<(Circuit, Rehearsal)> {
    let full = |parameters: Parameters| (parameters.clone(), parameters.slots());
    let (circuit, (parameters, batch)): (Circuit, _) = match name {
        "cifar10" => (workloads::cifar, full(workloads::cifar_parameters(setting.backend)?)),
        "resnet20" => (workloads::resnet20, full(workloads::resnet20_parameters()?)),
        _ => {
            let case = Case::named(name)?;
            let Kind::Circuit(circuit) = case.kind else {
                bail!(
                    "{name} is a whole job, which has no dry run; predict a microbenchmark, give its \
                     operations with --counts, or give its formula to `tacit plan`"
                )
            };
            return Ok((circuit, case.rehearse(setting)?));
        }
    };
    Ok((circuit, Rehearsal::of(circuit, parameters, batch)?))
}

fn measure((circuit, rehearsal): (Circuit, Rehearsal), engine: Engine) -> Result<Measured> {
    let task = circuit(&rehearsal.rig(engine)?)?;
    let (seconds, reading) =
        Reading::of(|| Ok::<_, anyhow::Error>(trial::least(&task)?.min(trial::least(&task)?)));
    Ok(Measured { seconds: seconds?, peak_bytes: reading.peak_bytes })
}

impl Options {
    /// Counts do not say what is held at once, so the defaults are the least that could be.
    fn memory(&self, parameters: &Parameters, counts: &Counts) -> Memory {
        let uses =
            |kinds: &[Operation]| u16::from(counts.keys().any(|(operation, _)| kinds.contains(operation)));
        let keys = uses(&[Relinearise, RelineariseRescale])
            + uses(&[Automorphism, HoistedAutomorphism, BabyStep, GiantStep]);
        memory_of(parameters, self.keys.unwrap_or(keys), self.ciphertexts.unwrap_or(3))
    }

    fn calibration(&self, engine: Engine, counts: &Counts) -> Result<(Calibration, Source)> {
        let threads = rayon::current_num_threads();
        let Some(path) = &self.calibration else {
            return Ok(Calibration::stored_or_glance(engine, threads, counts)?);
        };
        let (this, file) = (Machine::this(engine, threads)?, path.display().to_string());
        let calibration = Store::read(path)?.nearest(&this);
        let calibration = calibration
            .with_context(|| format!("{file} is missing or empty; `bench calibrate --out` makes it"))?;
        let (machine, stored) = (&calibration.machine, describe(&calibration.machine));
        ensure!(
            (&machine.backend, machine.threads) == (&this.backend, threads),
            "the nearest calibration in {file} is for {stored}; ask for that with --backend and --threads"
        );
        if *machine != this {
            warn(&format!("the calibration is of another machine or release: {stored}"));
        }
        Ok((calibration, Source::Stored(file)))
    }
}

impl Report for Predicted {
    fn text(&self) -> String {
        let Self { name, ring, depth, log_qp, prediction, .. } = self;
        let security =
            if self.security == 0 { "NOT SECURE".into() } else { format!("{}-bit security", self.security) };
        let bytes = |bytes: usize| quantity(bytes as f64, "B");
        let memory = self.bytes.get().map(|memory| {
            let [all, keys, values, tables] =
                [memory.total(), memory.keys, memory.values, memory.tables].map(bytes);
            format!("at least {all}: {keys} of keys, {values} of values, {tables} of tables")
        });
        let memory = memory.unwrap_or_else(|why| format!("unavailable: {why}"));
        let joules = |joules: Option<f64>| joules.map(|joules| quantity(joules, "J"));
        let energy = joules(prediction.joules).unwrap_or("unavailable: the calibration has no power".into());
        let time = quantity(prediction.seconds, "s");
        let mut lines = vec![
            format!("{name} on a ring of {ring}, depth {depth}, {log_qp} bits, {security}"),
            format!("time      {time}, for {} parameters", prediction.coverage),
            format!("memory    {memory}"),
            format!("energy    {energy}"),
            format!("machine   {}", describe(&self.machine)),
            match &self.calibration {
                glance @ Source::Glance(_) => format!("          {glance} (see `bench calibrate`)"),
                stored => format!("          {stored}"),
            },
        ];
        lines.extend(self.measured.iter().map(|Measured { seconds, peak_bytes }| {
            let peak =
                peak_bytes.get().map(|&peak| format!(", and {} in the whole process", bytes(peak as usize)));
            format!("measured  {}{}", quantity(*seconds, "s"), peak.unwrap_or_default())
        }));
        let row = |share: &Share| {
            let percent =
                format!("{:.1}%", 100.0 * share.seconds / prediction.seconds.max(f64::MIN_POSITIVE));
            let cells =
                [share.operation.to_string(), share.count.to_string(), quantity(share.seconds, "s"), percent];
            cells.into_iter().chain(joules(share.joules.filter(|_| prediction.joules.is_some()))).collect()
        };
        let header = &["primitive", "count", "time", "share", "energy"]
            [..4 + usize::from(prediction.joules.is_some())];
        let lines = Vec::from_iter(lines.iter().map(|line| terminal::printable(line)));
        format!("{}\n\n{}", lines.join("\n"), table(header, prediction.breakdown.iter().map(row)))
    }
}
