//! Write the circuit once, and let the planner choose its parameters and keys.

use ckks_core::{Ciphertext, Context, Engine, Evaluator, Planner, Result, SecretKey, Values};

const TOLERANCE: f64 = 1e-3;

fn sum_of_cubes(evaluator: &Evaluator, x: &Ciphertext) -> Result<Ciphertext> {
    evaluator.rescale(&evaluator.sum_slots(&evaluator.mul(&evaluator.square(x)?, x)?)?)
}

fn main() -> Result<()> {
    // The dry run needs the inputs' shapes and bounds, but not their values.
    let plan = Planner::default().plan(TOLERANCE, |run| {
        sum_of_cubes(run.evaluator(), &run.key().encrypt(&Values::new(&[0.0; 100], 10.0))?)
    })?;
    println!("ring {}: {}", plan.parameters.ring(), plan.explanation());

    let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&plan.keys)?);
    let values: Vec<f64> = (1..=100).map(|i| f64::from(i) / 10.0).collect();
    let result = sum_of_cubes(&evaluator, &secret.encrypt(&Values::new(&values, 10.0))?)?;

    let (got, want) = (secret.decrypt(&result)?[0], values.iter().map(|x| x.powi(3)).sum::<f64>());
    println!("{got:.3} encrypted, {want:.3} in the clear");
    assert!((got - want).abs() <= TOLERANCE);
    Ok(())
}
