//! Encrypt three numbers, compute on them without the secret key, and decrypt.

use ckks_core::{Context, Engine, Evaluator, KeySet, Parameters, Result, SecretKey, Values};

fn main() -> Result<()> {
    // One product deep, a scale of 2^40, results up to 200.
    let context = Context::new(Parameters::fitting(1, 40, 200.0)?, Engine::Native)?;
    let secret = SecretKey::generate(&context)?;
    // The bound, 10, travels in the clear: take it from what the data could be.
    let x = secret.encrypt(&Values::new(&[1.5, -2.0, 7.0], 10.0))?;

    // An evaluator holds only public keys.
    let evaluator = Evaluator::new(secret.evaluation_keys(&KeySet::new().products())?);
    let result = evaluator.add_scalar(&evaluator.square(&x)?, 1.0)?;

    for (got, want) in secret.decrypt(&result)?.into_iter().zip([3.25, 5.0, 50.0]) {
        println!("{got} is {want} within {:.1e}", result.error_bound());
        assert!((got - want).abs() <= result.error_bound());
    }
    Ok(())
}
