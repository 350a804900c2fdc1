//! Twelve products on parameters that have four levels.

use ckks_core::{Context, Engine, Evaluator, KeySet, ParameterSpec, Result, SecretKey, Values, danger};

fn main() -> Result<()> {
    // A toy ring, to run in a moment. For real data use `Parameters::bootstrappable(4, 40)`.
    let parameters = danger::insecure_parameters(&ParameterSpec::bootstrappable(1024, 4, 40))?;
    let secret = SecretKey::generate(&Context::new(parameters, Engine::Native)?)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&KeySet::new().bootstrapping(2))?);

    let x = secret.encrypt(&Values::new(&[0.9, -1.0], 1.0).with_slots(2))?;
    let mut power = x.clone();
    for _ in 0..12 {
        if power.level() == 0 {
            power = evaluator.bootstrap_real(&power)?;
        }
        power = evaluator.mul(&power, &x)?;
    }

    let values = secret.decrypt(&power)?;
    println!("x^13 = {values:.6?}, within {:.1e}", power.error_bound());
    assert!((values[0] - 0.9f64.powi(13)).abs() <= power.error_bound());
    Ok(())
}
