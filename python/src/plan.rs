//! The planner.

use std::collections::HashMap;

use ckks_core::formula::{Formula, Goal};
use ckks_core::{Engine, Flooding, Security};
use pyo3::prelude::*;

use crate::bridge::released;
use crate::error::{Result, invalid};

/// Bits of statistical security, and how many decryptions they must cover.
pub type Flood = (u32, u64);

pub fn flooding((bits, decryptions): Flood) -> Result<Flooding> {
    Ok(Flooding::new(bits, decryptions)?)
}

/// As `tacit plan --json`.
#[pyfunction]
pub fn plan(
    py: Python<'_>,
    formula: &str,
    inputs: HashMap<String, (f64, f64)>,
    rows: usize,
    precision: (f64, Option<Flood>),
    security: u32,
    verify: bool,
) -> Result<String> {
    released(py, || {
        let formula = Formula::parse(formula)?;
        let range = |name: &String| match inputs.get(name) {
            Some(&(low, high)) if low < high && (high - low).is_finite() => Ok(low..=high),
            _ => Err(invalid(format!(
                "the column {name:?} has no range; give it a finite (low, high) in inputs"
            ))),
        };
        let mut goal = Goal::new(formula.columns().iter().map(range).collect::<Result<_>>()?, rows);
        let levels = [Security::Bits128, Security::Bits192, Security::Bits256];
        let level = levels.into_iter().find(|level| level.bits() == security);
        goal.planner.security =
            level.ok_or_else(|| invalid(format!("security is {security}; use 128, 192 or 256")))?;
        goal.bits = precision.0;
        goal.flooding = precision.1.map(flooding).transpose()?;

        let plan = analytics::internal::plan_at_any_depth(&formula, &goal)?;
        let (prediction, source) = plan.plan.predict(Engine::Native)?;
        let measured = verify.then(|| plan.verify(Engine::Native)).transpose()?;
        if measured.is_some_and(|run| run.error > plan.error_bound) {
            return Err(invalid("the measured error is past the promised bound"));
        }
        Ok(analytics::internal::report(&plan, &prediction, &source, measured).to_string())
    })
}
