//! Products use up levels and bounds grow. Running out of either is an error, and not a wrong number.

use ckks_core::{Context, Engine, Error, Evaluator, KeySet, Parameters, Result, SecretKey, Values};

fn main() -> Result<()> {
    let context = Context::new(Parameters::fitting(2, 40, 100.0)?, Engine::Native)?;
    let secret = SecretKey::generate(&context)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&KeySet::new().products())?);
    let fourth_power = |bound| {
        let x = secret.encrypt(&Values::new(&[1.5], bound))?;
        evaluator.rescale(&evaluator.square(&evaluator.square(&x)?)?)
    };

    let result = fourth_power(2.0)?;
    println!("x^4 is at level {}, and at most {}", result.level(), result.bound());
    assert!((secret.decrypt(&result)?[0] - 5.0625).abs() <= result.error_bound());

    let too_deep = evaluator.square(&result).expect_err("both levels are used");
    println!("x^8: {too_deep}");
    assert!(matches!(too_deep, Error::Depth { .. }));

    // The evaluator cannot see that x is small. It goes by the declared bound.
    let too_large = fourth_power(100.0).expect_err("100^4 does not fit");
    println!("x^4 for x up to 100: {too_large}");
    assert!(matches!(too_large, Error::Range { .. }));
    Ok(())
}
