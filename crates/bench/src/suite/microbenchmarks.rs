//! CryptOracle's microbenchmarks. Each is checked against the true function, not its polynomial.

use anyhow::Result;
use ckks_core::Function;

use super::Case;
use crate::{Rig, Task};

/// Half of what the check allows; the noise has the rest.
const TOLERANCE: f64 = 5e-4;
const LOGIT_BOUND: f64 = 25.0;
/// No polynomial follows the sign at zero, so its inputs keep this far away.
const GAP: f64 = 0.05;

pub const ALL: &[Case] = &[
    Case::circuit("logistic", "The logistic function on -25..25", |rig| {
        function(rig, Function::Sigmoid, LOGIT_BOUND, |x| x * LOGIT_BOUND)
    })
    .in_paper("Logistic Function"),
    Case::circuit("sign", "The sign of numbers from 0.05 to 1 in size", |rig| {
        function(rig, Function::Sign, 1.0, |x| x.abs().max(GAP).copysign(x))
    })
    .in_paper("Sign Evaluation Function"),
];

fn function(rig: &Rig, function: Function, bound: f64, input: fn(f64) -> f64) -> Result<Task> {
    let x: Vec<_> = rig.numbers(0).into_iter().map(input).collect();
    let (a, approximation) = (rig.encrypt(&x, bound)?, function.approximate(-bound..=bound, TOLERANCE, GAP)?);
    let want = x.into_iter().map(|x| function.at(x));
    Ok(rig.task(want, move |evaluator| evaluator.function(&a, &approximation)))
}
