//! One case under one setting, and what came of it.

use std::fmt;

use anyhow::{Result, ensure};
use ckks_core::{Engine, Security};
use serde::{Deserialize, Serialize};

use super::options::{self, Options};
use crate::Setting;
use crate::profile::counters::Counts;
use crate::profile::stacks::Stacks;
use crate::profile::{Metric, Profile};
use crate::suite::{Case, Kind, Level};

const MAX_POINTS: usize = 10_000;

/// What was asked for. An axis that was left to its default, or that the case does not take, is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub level: Level,
    pub case: String,
    pub backend: String,
    pub threads: usize,
    pub ring: Option<usize>,
    pub depth: Option<usize>,
    pub batch: Option<usize>,
    /// `None` for no security.
    pub security: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Outcome {
    Measured(Box<Measurement>),
    Skipped { reason: String },
    Failed { reason: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub profile: Profile,
    #[serde(default, skip_serializing_if = "Counts::is_empty")]
    pub counters: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stacks: Option<Metric<Stacks>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub point: Point,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Point {
    /// Every combination, from the primitives up.
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let chosen = options.cases.concat();
        let is_chosen = |(level, case): &(Level, &Case)| match chosen.is_empty() {
            true => *level != Level::Workloads,
            false => chosen.iter().any(|other| other.name == case.name),
        };
        let threads: Vec<_> = options.threads.iter().map(|&threads| threads.into()).collect();
        let mut all = Vec::new();
        for (level, case) in Case::all().filter(is_chosen) {
            let (is_circuit, takes_batch) = match case.kind {
                Kind::Circuit(_) => (true, true),
                Kind::Planned { takes_batch, .. } => (false, takes_batch),
            };
            let mut points = vec![Self {
                level,
                case: case.name.into(),
                backend: Engine::default().name().into(),
                threads: std::thread::available_parallelism().map_or(1, usize::from),
                ring: None,
                depth: is_circuit.then_some(Setting::default().depth),
                batch: None,
                security: Some(Security::default().bits()),
            }];
            cross(&mut points, &options.backend, |point, engine| point.backend = engine.name().into())?;
            // A job that plans its own parameters never plans insecure ones.
            let least = (!is_circuit).then(Security::default);
            let securities: Vec<_> = options.security.iter().map(|asked| asked.or(least)).collect();
            cross(&mut points, &securities, |point, security| point.security = security.map(Security::bits))?;
            if is_circuit {
                cross(&mut points, &options.ring.concat(), |point, ring| point.ring = Some(ring))?;
                cross(&mut points, &options.depth.concat(), |point, depth| point.depth = Some(depth))?;
            }
            if takes_batch {
                cross(&mut points, &options.batch.concat(), |point, batch| point.batch = Some(batch))?;
            }
            cross(&mut points, &threads, |point, threads| point.threads = threads)?;
            all.append(&mut points);
            require_few(all.len())?;
        }
        Ok(all)
    }

    pub fn setting(&self) -> Result<Setting> {
        let security = self.security.map_or(Ok(None), |bits| options::security(&bits.to_string()))?;
        let (&Self { ring, batch, .. }, usual) = (self, Setting::default());
        let depth = self.depth.unwrap_or(usual.depth);
        Ok(Setting { backend: self.backend.parse()?, ring, depth, batch, security, ..usual })
    }

    /// Each axis by name, with its value if it has one.
    pub fn axes(&self) -> [(&'static str, Option<String>); 6] {
        let text = |value: Option<usize>| value.map(|value| value.to_string());
        [
            ("backend", Some(self.backend.clone())),
            ("security", Some(self.security.map_or("none".into(), |bits| bits.to_string()))),
            ("ring", text(self.ring)),
            ("depth", text(self.depth)),
            ("batch", text(self.batch)),
            ("threads", text(Some(self.threads))),
        ]
    }
}

/// Makes a copy of each point for each distinct value, if there are any.
fn cross<T: Copy + PartialEq>(
    points: &mut Vec<Point>,
    values: &[T],
    set: impl Fn(&mut Point, T),
) -> Result<()> {
    require_few(points.len().saturating_mul(values.len()))?;
    let distinct = || values.iter().enumerate().filter(|(at, value)| !values[..*at].contains(value));
    let varied = |point: &Point, value: T| {
        let mut point = point.clone();
        set(&mut point, value);
        point
    };
    if !values.is_empty() {
        *points =
            points.iter().flat_map(|point| distinct().map(|(_, &value)| varied(point, value))).collect();
    }
    Ok(())
}

fn require_few(points: usize) -> Result<()> {
    ensure!(points <= MAX_POINTS, "the sweep has over {MAX_POINTS} points; give fewer values or cases");
    Ok(())
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes().into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?)));
        write!(f, "{} ({})", self.case, axes.collect::<Vec<_>>().join(", "))
    }
}

impl Outcome {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Measured(_) => "measured",
            Self::Skipped { .. } => "skipped",
            Self::Failed { .. } => "failed",
        }
    }

    /// The measurement, or why there is none.
    pub fn get(&self) -> Result<&Measurement, &str> {
        match self {
            Self::Measured(measurement) => Ok(measurement),
            Self::Skipped { reason } | Self::Failed { reason } => Err(reason),
        }
    }
}

impl Measurement {
    /// What could not be read, and why.
    pub fn unavailable(&self) -> impl Iterator<Item = (&str, &str)> {
        let reading = &self.profile.reading;
        let others = [
            ("peak memory", reading.peak_bytes.get().err()),
            ("energy and power", reading.joules.get().err()),
            ("flame graph", self.stacks.as_ref().and_then(|stacks| stacks.get().err())),
        ];
        let counters = self.counters.iter().map(|(name, count)| (name.as_str(), count.get().err()));
        others.into_iter().chain(counters).filter_map(|(name, why)| Some((name, why?)))
    }
}
