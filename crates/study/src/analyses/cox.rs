//! Cox's model, stratified by site, with Efron's ties.
//!
//! Each site has its own risk sets, so its score and information simply add to the others'. Pooled risk sets would
//! differ by one patient from each time to the next, and their sums would give that patient away.

use std::fmt;

use analytics::internal::dot;
use serde::{Deserialize, Serialize};
use tables::{Condition, ModelFormula};

use super::km::time_scale;
use super::model::{Model, Term, largest};
use super::newton::{self, Totals};
use super::{Analysis, Answer, canonical, truth};
use crate::error::invalid;
use crate::source::Source;
use crate::{Error, Result, Rows};

/// Asks for a Cox model of the rows that have all its variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Cox {
    /// The right side of a formula: `a + b + a:b`.
    pub terms: String,
    /// The time to the event or to censoring. It is rounded to the plan's step.
    pub time: String,
    /// The condition that holds where the event was seen.
    pub event: String,
    /// The subgroup.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

/// A fitted Cox model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hazards {
    /// The complete rows.
    pub rows: u64,
    /// Of those, the ones with the event.
    pub events: u64,
    /// The logarithms of the hazard ratios.
    pub terms: Vec<Term>,
    /// What a reader should know.
    pub notes: Vec<String>,
}

impl fmt::Display for Cox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = canonical::<ModelFormula>(&self.terms);
        write!(f, "a Cox model of {} until {}, on {terms}", self.time, canonical::<Condition>(&self.event))
    }
}

impl Analysis for Cox {
    fn name(&self) -> &'static str {
        "cox"
    }

    fn condition(&self) -> Option<&str> {
        self.condition.as_deref()
    }

    fn check(&self, rows: &Rows) -> Result<()> {
        time_scale(rows.plan(), &self.time)?;
        truth(&self.event, rows)?;
        if self.event.parse::<Condition>()?.names().contains(&self.time.as_str()) {
            return Err(invalid(
                "the event names the time, which could pick out one risk set; define it by another variable",
            ));
        }
        let formula: ModelFormula = self.terms.parse()?;
        if formula.outcome().is_some() || Model::new(rows, &formula, &[])?.names().is_empty() {
            return Err(invalid("a Cox model takes terms, and no outcome; write them as a + b"));
        }
        largest(rows.plan(), &formula).map(drop)
    }

    fn run(&self, rows: &Rows, selected: &[bool], source: &mut dyn Source) -> Result<Option<Answer>> {
        let scale = time_scale(rows.plan(), &self.time)?;
        let times = rows.numbers(&self.time);
        let events = truth(&self.event, rows)?;
        let known = Vec::from_iter(
            (0..rows.len()).map(|row| selected[row] && !times[row].is_nan() && events[row].is_some()),
        );
        let formula = self.terms.parse()?;
        let mut model = Model::new(rows, &formula, &known)?;
        let tick = |&row: &u32| scale.tick(times[row as usize]);
        model.used.sort_by_cached_key(tick);
        let is_event = Vec::from_iter(model.used.iter().map(|&row| events[row as usize] == Some(true)));
        model.guard(Some(&is_event), source)?;
        let width = model.names().len();
        let standard = model.standardise(width, source)?;
        let own = is_event.iter().filter(|&&is_event| is_event).count();
        let events = source.shared_counts("how many events a model has", &[own as u64])?[0];
        if events == 0 {
            return Err(Error::Unanswerable("no row has the event; check its condition".into()));
        }

        let ties = Vec::from_iter(model.used.chunk_by(|a, b| tick(a) == tick(b)).map(<[_]>::len));
        let scaler = standard.scaler();
        let fit = newton::fit(model.names(), vec![0.0; width], events as f64, source, |coefficients| {
            let predictor = |at: usize, x: &mut [f64]| {
                let offset = model.row(model.used[at], x)?.offset - standard.means[width + 1];
                scaler(x);
                Ok(dot(coefficients, x) + offset)
            };
            efron(width, &ties, &is_event, predictor)
        })?;
        let term = |(at, name): (usize, &String)| {
            let mut combination = vec![0.0; width];
            combination[at] = standard.deviations[at].recip();
            Term::new(
                name,
                dot(&combination, &fit.coefficients),
                fit.information.quadratic(&combination).sqrt(),
                None,
            )
        };
        let terms = model.names().iter().enumerate().map(term).collect();
        Ok(Some(Answer::Hazards(Hazards { rows: standard.rows, events, terms, notes: model.notes() })))
    }
}

/// One stratum's totals. Its rows are in order of time, and `ties` has the number at each. `predictor` writes a row's
/// columns, and gives its linear predictor.
fn efron(
    width: usize,
    ties: &[usize],
    is_event: &[bool],
    predictor: impl Fn(usize, &mut [f64]) -> Result<f64>,
) -> Result<Totals> {
    let mut totals = Totals::new(width);
    let mut x = vec![0.0; width];
    // Backwards in time, the risk set grows. Each sum is of the risks, and then of the risks times the columns.
    let mut at_risk = vec![0.0; width + 1];
    // For each time, the step of the baseline hazard, and what of it the patients who die then are spared.
    let mut steps = vec![(0.0, 0.0); ties.len()];
    let mut end = is_event.len();
    for (&tied, (hazard, spared)) in ties.iter().zip(&mut steps).rev() {
        let mut dying = vec![0.0; width + 1];
        let mut deaths = 0;
        for (at, &dies) in is_event.iter().enumerate().take(end).skip(end - tied) {
            let eta = predictor(at, &mut x)?;
            let risk = eta.exp();
            let add = |sums: &mut [f64]| {
                sums.iter_mut().zip([1.0].iter().chain(&x)).for_each(|(sum, x)| *sum += risk * x)
            };
            add(&mut at_risk);
            if dies {
                add(&mut dying);
                deaths += 1;
                totals.loss -= eta;
                totals.add_score(1.0, &x);
            }
        }
        end -= tied;
        for death in 0..deaths {
            let gone = f64::from(death) / f64::from(deaths);
            let risk = at_risk[0] - gone * dying[0];
            x.iter_mut()
                .enumerate()
                .for_each(|(at, mean)| *mean = (at_risk[at + 1] - gone * dying[at + 1]) / risk);
            // The loss is taken from that without any term, which would show each site's number of rows.
            let patients = (is_event.len() - end) as f64 - f64::from(death);
            totals.loss += if risk > 0.0 { (risk / patients).ln() } else { f64::INFINITY };
            totals.add_score(-1.0, &x);
            totals.information.add(-1.0, &x);
            *hazard += risk.recip();
            *spared += gone / risk;
        }
    }
    // Forwards, each row adds its own products once, weighted by the hazard that it has been exposed to.
    let mut rows = is_event.iter().enumerate();
    let mut exposure = 0.0;
    for (&tied, (hazard, spared)) in ties.iter().zip(steps) {
        exposure += hazard;
        for (at, &dies) in rows.by_ref().take(tied) {
            let risk = predictor(at, &mut x)?.exp();
            totals.information.add(risk * (exposure - if dies { spared } else { 0.0 }), &x);
        }
    }
    Ok(totals)
}
