//! What regressions and Cox models share: their rows, their standardised columns, and their table of terms.

use serde::Serialize;
use tables::{Design, ModelFormula, Response, Variable};

use super::guard::Guard;
use super::moments::{self, Moments, Totals, Unit};
use super::newton::collinear;
use super::significance::{Z_95, chi2_tail, f_tail};
use crate::error::invalid;
use crate::source::Source;
use crate::{Audience, Error, Plan, Result, Rows};

const MAX_TERMS: usize = 200;

/// One coefficient, on the scale of the link.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Term {
    /// Such as `(Intercept)`, `age`, `cp=2` or `age:sex=1`.
    pub name: String,
    /// The coefficient.
    pub estimate: f64,
    /// Its standard error.
    pub se: f64,
    /// Wald's, two-sided.
    pub p: f64,
    /// The lower end of Wald's 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Term {
    /// With `df` it uses Student's t, and without it the normal distribution.
    pub(super) fn new(name: &str, estimate: f64, se: f64, df: Option<f64>) -> Self {
        let tail =
            |t: f64| df.map_or_else(|| chi2_tail(t * t, 1), |df| f_tail(t * t, 1.0, df)).unwrap_or(0.0);
        // The quantile of t lies between the normal one and that at one degree of freedom.
        let bisect = |(low, high): (f64, f64), _| {
            if tail(low.midpoint(high)) > 0.05 {
                (low.midpoint(high), high)
            } else {
                (low, low.midpoint(high))
            }
        };
        let reach = se * df.map_or(Z_95, |_| (0..50).fold((Z_95, 13.0), bisect).0);
        Self {
            name: name.into(),
            estimate,
            se,
            p: tail(estimate / se),
            low: estimate - reach,
            high: estimate + reach,
        }
    }
}

/// A formula on one site's rows.
pub(super) struct Model<'a> {
    rows: &'a Rows,
    formula: &'a ModelFormula,
    design: Design<'a>,
    guard: Guard<'a>,
    /// The rows that are used.
    pub used: Vec<u32>,
}

/// The pooled rows' number, and the mean and deviation of each column, of the outcome and of the offset.
pub(super) struct Standard {
    pub rows: u64,
    pub means: Vec<f64>,
    pub deviations: Vec<f64>,
}

impl<'a> Model<'a> {
    /// Uses the complete rows among those that are `selected`.
    pub fn new(rows: &'a Rows, formula: &'a ModelFormula, selected: &[bool]) -> Result<Self> {
        formula.names().into_iter().try_for_each(|name| rows.plan().variable(name).map(drop))?;
        let design = tables::Design::new(formula, |name| rows.variable(name))?;
        let terms = design.names().len();
        if terms > MAX_TERMS {
            return Err(invalid(format!(
                "the model has {terms} terms, and the limit is {MAX_TERMS}; use fewer"
            )));
        }
        // An error for a row without a logarithm would tell the others about one patient of this site.
        let is_used = |&row: &usize| selected[row] && design.is_complete(row) && design.has_logarithms(row);
        let used = (0..rows.len()).filter(is_used).map(|row| row as u32).collect();
        Ok(Self { rows, formula, guard: Guard::new(rows.plan(), formula)?, design, used })
    }

    /// What a reader of the fit should know.
    pub fn notes(&self) -> Vec<String> {
        let can_be_zero =
            |name: &&str| self.rows.plan().variables[*name].scale().is_some_and(|scale| scale.low <= 0.0);
        let note =
            |name| format!("Any row in which {name} is zero or less has no logarithm, and is left out.");
        self.design.logged().filter(can_be_zero).map(note).collect()
    }

    pub fn names(&self) -> &[String] {
        self.design.names()
    }

    /// Writes a used row's columns.
    #[inline]
    pub fn row(&self, row: u32, columns: &mut [f64]) -> Result<Response> {
        Ok(self.design.complete_row(row as usize, columns)?)
    }

    /// Whether the outcome of each used row is 1.
    pub fn events(&self) -> Vec<bool> {
        self.used.iter().map(|&row| self.design.outcome(row as usize) == Some(1.0)).collect()
    }

    /// As [`Guard::check`].
    pub fn guard(&self, is_event: Option<&[bool]>, source: &mut dyn Source) -> Result<()> {
        self.guard.check(self.rows, &self.used, is_event, source)
    }

    /// Reads the pooled moments, by which the columns are brought to a mean of 0 and a deviation of 1. A fit with this
    /// many `terms` needs three rows for each.
    pub fn standardise(&self, terms: usize, source: &mut dyn Source) -> Result<Standard> {
        let rows = source.shared_counts("how many rows a model uses", &[self.used.len() as u64])?[0];
        let plan = self.rows.plan();
        let least = if plan.withholds() { 3 * terms } else { terms + 1 };
        if rows < least as u64 {
            return Err(Error::Unanswerable(format!(
                "the model has {terms} terms, which need {least} complete rows, and there are {rows}; use fewer terms"
            )));
        }
        let units = Vec::from_iter(largest(plan, self.formula)?.into_iter().map(Unit::new));
        let width = self.names().len();
        let mut totals = vec![Totals::default(); width + 2];
        let mut columns = vec![0.0; width + 2];
        for &row in &self.used {
            let Response { outcome, offset } = self.row(row, &mut columns[..width])?;
            columns[width..].copy_from_slice(&[outcome, offset]);
            totals.iter_mut().zip(&columns).zip(&units).for_each(|((totals, &x), &unit)| totals.add(x, unit));
        }
        let own = Vec::from_iter(totals.into_iter().flat_map(Totals::integers));
        let pooled = source
            .pool("sums and sums of squares of a model's terms", Audience::Everyone, &own, moments::BITS)?
            .unwrap_or_default();
        let moments = Vec::from_iter(
            pooled.as_chunks().0.iter().zip(units).map(|(sums, unit)| Moments::new(rows, sums, unit)),
        );
        let [means, deviations] = [Moments::mean, Moments::std]
            .map(|of| Vec::from_iter(moments.iter().map(|moments| of(moments).unwrap_or(0.0))));
        match self.names().iter().zip(&deviations).find(|(_, deviation)| !deviation.is_normal()) {
            Some((name, _)) => Err(collinear(name)),
            None => Ok(Standard { rows, means, deviations }),
        }
    }
}

impl Standard {
    /// What standardises a row's columns.
    pub fn scaler(&self) -> impl Fn(&mut [f64]) + '_ {
        let factors = Vec::from_iter(self.deviations.iter().map(|deviation| deviation.recip()));
        move |columns| {
            columns
                .iter_mut()
                .zip(&self.means)
                .zip(&factors)
                .for_each(|((x, mean), factor)| *x = (*x - mean) * factor)
        }
    }
}

/// The largest magnitude that the plan allows each column, the outcome and the offset.
pub(super) fn largest(plan: &Plan, formula: &ModelFormula) -> Result<Vec<f64>> {
    let ends = Vec::from_iter(
        plan.variables.values().map(|variable| variable.scale().map(|scale| [scale.low, scale.high])),
    );
    let design = tables::Design::new(formula, |name| {
        let (place, _, variable) = plan.variables.get_full(name)?;
        let categories = Variable::Categories { levels: &variable.levels, codes: &[0, 0] };
        Some(ends[place].as_ref().map_or(categories, |ends| Variable::Numbers(ends)))
    })?;
    match design.largest() {
        largest if largest.iter().all(|largest| largest.is_finite()) => Ok(largest),
        _ => Err(invalid("a term's range overflows; use larger units in the plan")),
    }
}
