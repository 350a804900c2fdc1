//! CKKS only adds and multiplies, so any other function becomes a polynomial on an interval.

use ckks_core::{Context, Engine, Evaluator, Function, KeySet, Parameters, Result, SecretKey, Values};

fn main() -> Result<()> {
    // Within 1e-4 on -8..8. The last argument, the gap, matters only to sqrt, abs, relu and sign.
    let sigmoid = Function::Sigmoid.approximate(-8.0..=8.0, 1e-4, 0.01)?;
    let degree = sigmoid.degrees()[0];
    // A degree below 2^d takes d levels, and mapping the interval to -1..1 takes one.
    let depth = degree.ilog2() as usize + 2;
    println!("degree {degree}, in {depth} levels");

    let context = Context::new(Parameters::fitting(depth, 40, 8.0)?, Engine::Native)?;
    let secret = SecretKey::generate(&context)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&KeySet::new().products())?);
    let values = [-6.0, -1.0, 0.0, 2.5];
    let result = evaluator.function(&secret.encrypt(&Values::new(&values, 8.0))?, &sigmoid)?;

    for (got, x) in secret.decrypt(&result)?.into_iter().zip(values) {
        println!("sigmoid({x}) = {got:.4}");
        assert!((got - Function::Sigmoid.at(x)).abs() <= 2e-4);
    }
    Ok(())
}
