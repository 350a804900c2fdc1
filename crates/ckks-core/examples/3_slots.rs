//! A ciphertext holds a vector. Arithmetic works slot by slot; rotations and sums work across slots.

use ckks_core::{Context, Engine, Evaluator, KeySet, Parameters, Result, SecretKey, Values};

fn main() -> Result<()> {
    let context = Context::new(Parameters::fitting(1, 40, 1000.0)?, Engine::Native)?;
    let secret = SecretKey::generate(&context)?;
    // Each kind of step needs its own keys.
    let keys = KeySet::new().products().rotations([1]).slot_sums();
    let evaluator = Evaluator::new(secret.evaluation_keys(&keys)?);
    // With four slots, rotations wrap after the fourth.
    let x = secret.encrypt(&Values::new(&[1.0, 2.0, 3.0, 4.0], 5.0).with_slots(4))?;

    let next = evaluator.rotate(&x, 1)?;
    let dot = evaluator.sum_slots(&evaluator.mul(&x, &next)?)?;

    for (name, result, want) in [("rotated", next, &[2.0, 3.0, 4.0, 1.0][..]), ("dot product", dot, &[24.0])]
    {
        let got = secret.decrypt(&result)?;
        println!("{name}: {got:?}");
        assert_eq!(got.len(), want.len());
        assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= result.error_bound()));
    }
    Ok(())
}
