//! Kaplan-Meier curves, and the log-rank test.

use std::fmt;

use messages::quote;
use serde::{Deserialize, Serialize};
use tables::Condition;

use super::newton::factor;
use super::significance::{Z_95, chi2_tail};
use super::{Analysis, Answer, canonical, levels, scale, tally, truth, withholding};
use crate::error::invalid;
use crate::plan::Scale;
use crate::source::Source;
use crate::{Audience, Plan, Result, Rows};

const MAX_STEPS: i64 = 100_000;
/// Over all the curves.
const MAX_POINTS: usize = 2_000_000;

/// Asks for survival curves of the rows whose time, event and group are known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Km {
    /// The time to the event or to censoring. It is rounded to the plan's step.
    pub time: String,
    /// The condition that holds where the event was seen.
    pub event: String,
    /// The category that has a curve for each level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The subgroup.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

/// Survival curves.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Survival {
    /// The variable of time.
    pub time: String,
    /// The category that has a curve for each level.
    pub by: Option<String>,
    /// In the order of its levels.
    pub curves: Vec<Curve>,
    /// `None` unless there are two curves to compare, and none is withheld.
    pub logrank: Option<LogRank>,
    /// What a reader should know.
    pub notes: Vec<String>,
}

/// One curve, at the times of its events. That of a small group has no `rows`, and no points.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The level, if there are groups.
    pub value: Option<String>,
    /// How many patients it starts with.
    pub rows: Option<u64>,
    /// The times of events.
    pub times: Vec<f64>,
    /// The patients at risk just before each.
    pub at_risk: Vec<u64>,
    /// The events at each.
    pub events: Vec<u64>,
    /// The estimate just after each.
    pub survival: Vec<f64>,
    /// The lower end of Greenwood's 95% interval, on the log-log scale. It is `None` once the estimate is 0.
    pub low: Vec<Option<f64>>,
    /// The upper end.
    pub high: Vec<Option<f64>>,
    /// The first time at which the estimate is a half or less. Where it stays at a half, it is the middle of that stretch.
    pub median: Option<f64>,
    /// The times of censorings.
    pub censored_times: Vec<f64>,
    /// The censorings at each.
    pub censored: Vec<u64>,
}

/// The log-rank test.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LogRank {
    /// The statistic.
    pub chi2: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// Its upper tail.
    pub p: f64,
}

/// The scale of a variable of time.
pub(super) fn time_scale(plan: &Plan, name: &str) -> Result<Scale> {
    let scale = scale(plan, name)?;
    match scale.steps() {
        ..=MAX_STEPS => Ok(scale),
        steps => Err(invalid(format!(
            "{} has {steps} steps of time, and the limit is 100,000; give it a larger step in the plan",
            quote(name)
        ))),
    }
}

impl Km {
    fn values(&self, plan: &Plan) -> Result<Vec<Option<String>>> {
        Ok(match &self.by {
            Some(by) => levels(plan, by)?.iter().cloned().map(Some).collect(),
            None => vec![None],
        })
    }
}

impl fmt::Display for Km {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "survival curves of {} until {}", self.time, canonical::<Condition>(&self.event))?;
        self.by.iter().try_for_each(|by| write!(f, ", by {by}"))
    }
}

impl Analysis for Km {
    fn name(&self) -> &'static str {
        "km"
    }

    fn condition(&self) -> Option<&str> {
        self.condition.as_deref()
    }

    fn check(&self, rows: &Rows) -> Result<()> {
        truth(&self.event, rows)?;
        if rows.plan().times.as_ref().is_some_and(|times| !times.contains(&self.time)) {
            let time = quote(&self.time);
            return Err(invalid(format!(
                "{time} is not among the plan's times, and a curve would show its every value; list it there"
            )));
        }
        match time_scale(rows.plan(), &self.time)?.steps() as usize * self.values(rows.plan())?.len() {
            ..=MAX_POINTS => Ok(()),
            _ => Err(invalid(format!(
                "the curves have over {MAX_POINTS} steps together; use fewer groups, or a larger step"
            ))),
        }
    }

    fn run(&self, rows: &Rows, selected: &[bool], source: &mut dyn Source) -> Result<Option<Answer>> {
        let plan = rows.plan();
        let scale = time_scale(plan, &self.time)?;
        let values = self.values(plan)?;
        let first = scale.tick(scale.low);
        // A group has its censorings and its events at each step.
        let length = 2 * (scale.steps() as usize + 1);
        let events = truth(&self.event, rows)?;
        let times = rows.numbers(&self.time);
        let groups = self.by.as_ref().map_or(&[][..], |by| rows.codes(by));
        let place = |row: usize| {
            let group = Some(groups.get(row).map_or(0, |&code| code as usize))
                .filter(|&group| group < values.len())?;
            let time = Some(times[row]).filter(|time| selected[row] && !time.is_nan())?;
            Some(group * length + 2 * (scale.tick(time) - first) as usize + usize::from(events[row]?))
        };
        let own = tally(values.len() * length, (0..rows.len()).filter_map(place));
        let sizes = Vec::from_iter(own.chunks(length).map(|counts| counts.iter().sum()));
        let is_small = withholding::are_small(plan, "a group", &sizes, source)?;
        let shown = Vec::from_iter(
            own.chunks(length)
                .zip(&is_small)
                .filter(|&(_, &small)| !small)
                .flat_map(|(own, _)| own.iter().copied()),
        );
        let what = "the events and the censorings at each step of time";
        let Some(pooled) = source.counts(what, Audience::Analyst, &shown)? else { return Ok(None) };

        let tables = Vec::from_iter(pooled.chunks(length).map(|counts| counts.as_chunks().0));
        let mut shown = tables.iter();
        let curve = |(value, &is_small): (Option<String>, &bool)| {
            let table = if is_small { None } else { shown.next() };
            Curve {
                value,
                ..table.map_or_else(Curve::default, |table| {
                    Curve::of(table, |step| scale.value((first + step as i64) as f64))
                })
            }
        };
        let has_gaps = is_small.contains(&true);
        Ok(Some(Answer::Survival(Survival {
            time: self.time.clone(),
            by: self.by.clone(),
            curves: values.into_iter().zip(&is_small).map(curve).collect(),
            logrank: if has_gaps { None } else { LogRank::of(&tables) },
            notes: Vec::from_iter(
                has_gaps
                    .then(|| format!("The curve of a group of fewer than {} is withheld.", plan.min_count)),
            ),
        })))
    }
}

impl Curve {
    /// From the censorings and the events at each step.
    fn of(table: &[[u64; 2]], time: impl Fn(usize) -> f64) -> Self {
        let mut at_risk: u64 = table.as_flattened().iter().sum();
        let mut curve = Self { rows: Some(at_risk), ..Self::default() };
        let mut survival = 1.0;
        let mut greenwood = 0.0;
        for (step, &[censored, events]) in table.iter().enumerate() {
            if events > 0 {
                let left = (at_risk - events) as f64;
                survival *= left / at_risk as f64;
                greenwood += events as f64 / (at_risk as f64 * left);
                let end = |sign: f64| {
                    (survival > 0.0)
                        .then(|| survival.powf((sign * Z_95 * greenwood.sqrt() / survival.ln()).exp()))
                };
                curve.times.push(time(step));
                curve.at_risk.push(at_risk);
                curve.events.push(events);
                curve.survival.push(survival);
                curve.low.push(end(-1.0));
                curve.high.push(end(1.0));
            }
            if censored > 0 {
                curve.censored_times.push(time(step));
                curve.censored.push(censored);
            }
            at_risk -= censored + events;
        }
        // A product that is a half in exact arithmetic may be off in its last digits.
        let first_below = |level: f64| {
            curve.survival.iter().position(|&survival| survival < level).map(|at| curve.times[at])
        };
        curve.median = first_below(0.5 + 1e-10)
            .map(|reached| first_below(0.5 - 1e-10).map_or(reached, |passed| reached.midpoint(passed)));
        curve
    }
}

impl LogRank {
    fn of(tables: &[&[[u64; 2]]]) -> Option<Self> {
        let mut at_risk =
            Vec::from_iter(tables.iter().map(|table| table.as_flattened().iter().sum::<u64>() as f64));
        let mut excess = vec![0.0; tables.len()];
        let mut covariance = vec![vec![0.0; tables.len()]; tables.len()];
        for step in 0..tables.first()?.len() {
            let total: f64 = at_risk.iter().sum();
            let events = tables.iter().map(|table| table[step][1]).sum::<u64>() as f64;
            if events > 0.0 {
                let spread = events * (total - events) / (total - 1.0).max(1.0);
                for (a, row) in covariance.iter_mut().enumerate() {
                    let share = at_risk[a] / total;
                    excess[a] += tables[a][step][1] as f64 - events * share;
                    row.iter_mut().enumerate().for_each(|(b, sum)| {
                        *sum += spread * share * (f64::from(a == b) - at_risk[b] / total)
                    });
                }
            }
            at_risk
                .iter_mut()
                .zip(tables)
                .for_each(|(at_risk, table)| *at_risk -= table[step].iter().sum::<u64>() as f64);
        }
        // A group that is never at risk beside another tells nothing, and one of the rest follows from the others.
        let kept = Vec::from_iter((0..tables.len()).filter(|&group| covariance[group][group] > 0.0).skip(1));
        let triangle = kept.iter().enumerate().flat_map(|(at, &a)| kept[..=at].iter().map(move |&b| (a, b)));
        let triangle = Vec::from_iter(triangle.map(|(a, b)| covariance[a][b]));
        let chi2 =
            factor(&triangle, 0.0).ok()?.quadratic(&Vec::from_iter(kept.iter().map(|&group| excess[group])));
        let df = Some(kept.len()).filter(|&df| df > 0)?;
        Some(Self { chi2, df, p: chi2_tail(chi2, df)? })
    }
}
