//! Formulas in which terms cancel, vanish or lose their range to rounding.

use ckks_core::formula::{Formula, Goal};
use ckks_core::{Context, Engine, Evaluator, Result, SecretKey};

fn run(text: &str) -> Result<Vec<f64>> {
    let formula = Formula::parse(text)?;
    let column = |name: &String| match name.as_str() {
        "x" => [1.0, 2.0, 6.0],
        "tiny" => [1e-150, 2e-150, 6e-150],
        "four" => [4.0; 3],
        _ => [0.0; 3],
    };
    let columns: Vec<[f64; 3]> = formula.columns().iter().map(column).collect();
    let plan = formula.plan(&Goal::new(columns.iter().map(|x| x[0]..=x[2]).collect(), 3))?;
    let secret = SecretKey::generate(&Context::new(plan.plan.parameters.clone(), Engine::Native)?)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&plan.plan.keys)?);
    let block = plan.encrypt_block(&secret, &columns.iter().map(|x| &x[..]).collect::<Vec<_>>(), 0)?;
    Ok(plan.decrypt(&secret, &plan.circuit().run(&evaluator, &[block])?)?.0)
}

#[test]
fn what_cancels_leaves_the_right_values_in_the_right_shape() {
    for (text, want) in [
        ("x - x", &[0.0; 3][..]),
        ("zero * zero", &[0.0; 3]),
        ("var(zero)", &[0.0]),
        ("std(four)", &[0.0]),
        ("0 * var(x) + x", &[1.0, 2.0, 6.0]),
        ("x^0 * mean(x)", &[3.0; 3]),
        ("var(x + 1e19)", &[7.0]),
        ("zero + var(x)", &[7.0; 3]),
        ("(x + 1e20 - 1e20)^2", &[1.0, 4.0, 36.0]),
    ] {
        let got = run(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let is_near = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-5 * want;
        assert!(got.len() == want.len() && got.iter().zip(want).all(is_near), "{text}: {got:?}");
    }
}

#[test]
fn a_term_that_underflows_is_named() {
    let message = run("1 + tiny^3").unwrap_err().to_string();
    assert!(message.contains("`tiny^3` is too near zero"), "{message}");
}
