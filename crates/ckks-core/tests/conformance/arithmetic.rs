use super::*;

#[test]
fn every_ring_encrypts_both_ways() {
    for ring in (10..=17).map(|log| 1 << log) {
        let parameters = match ring {
            1024 => ParameterSpec::new(ring, &[26], 22),
            2048 => ParameterSpec::new(ring, &[53], 45),
            _ => ParameterSpec::new(ring, &[55, 50], 45),
        };
        for rig in rigs(&parameters.build().unwrap(), &KeySet::new()) {
            let (x, tolerance) = (sample(1, ring / 2), if ring == 1024 { 0.02 } else { 1e-7 });
            rig.check(rig.secret.encrypt(&Values::new(&x, 1.0)), &x, tolerance);
            rig.check(rig.secret.public_key().unwrap().encrypt(&Values::new(&x, 1.0)), &x, tolerance);
        }
    }
}

#[test]
fn each_operation_with_each_kind_of_operand() {
    for (rig, len) in [4096, 100]
        .into_iter()
        .flat_map(|len| rigs(&usual(), &KeySet::new().products()).map(|rig| (rig, len)).collect::<Vec<_>>())
    {
        let (x, y, e) = (sample(1, len), sample(2, len), &rig.eval);
        let (a, b, plain) =
            (rig.encrypt(&x, 1.0), rig.encrypt(&y, 1.0), Plaintext::new(rig.context(), &y).unwrap());
        let check = |result, f: fn(f64, f64) -> f64| rig.check(result, &zip(&x, &y, f), 1e-7);
        check(e.add(&a, &b), |x, y| x + y);
        check(e.sub(&a, &b), |x, y| x - y);
        check(e.mul(&a, &b), |x, y| x * y);
        check(e.negate(&a), |x, _| -x);
        check(e.square(&a), |x, _| x * x);
        check(e.add_plain(&a, &plain), |x, y| x + y);
        check(e.sub_plain(&a, &plain), |x, y| x - y);
        check(e.mul_plain(&a, &plain), |x, y| x * y);
        check(e.add_scalar(&a, -2.75), |x, _| x - 2.75);
        check(e.mul_scalar(&a, -0.3), |x, _| -0.3 * x);
        check(e.weighted_sum(&[(&a, 0.25), (&b, -3.0)]), |x, y| 0.25 * x - 3.0 * y);
        check(e.add_plain(&e.mul_plain(&a, &plain).unwrap(), &plain), |x, y| x * y + y);
        check(e.mul_plain(&e.square(&a).unwrap(), &plain), |x, y| x * x * y);
        check(e.lower(&a, 0), |x, _| x);
    }
}

#[test]
fn levels_are_spent_only_on_real_products() {
    for rig in rigs(&usual(), &KeySet::new().products()) {
        let (a, e) = (rig.encrypt(&[1.0], 1.0), &rig.eval);
        let results = [
            e.mul_scalar(&a, -7.0),
            e.add_scalar(&a, 0.5),
            e.mul_scalar(&a, 0.5),
            e.square(&a),
            e.compact(&a),
        ];
        assert_eq!(results.map(|result| result.unwrap().level()), [2, 2, 1, 1, 0]);
        assert_eq!(e.compact(&rig.encrypt(&[1.0], 1e9)).unwrap().level(), 1);
    }
}

#[test]
fn complex_values_multiply_and_conjugate() {
    for rig in rigs(&usual(), &KeySet::new().products().conjugation()) {
        let z: Vec<_> =
            sample(1, 64).into_iter().zip(sample(2, 64)).map(|(re, im)| Complex64::new(re, im)).collect();
        let a = rig.secret.encrypt(&Values::complex(&z, 1.5)).unwrap();
        let result = rig.eval.mul(&rig.eval.square(&a).unwrap(), &rig.eval.conjugate(&a).unwrap()).unwrap();
        // Conjugating on SEAL is a hundred times noisier in the first slots.
        let tolerance = if rig.context().backend().name() == "seal" { 1e-4 } else { 1e-6 };
        for (got, z) in rig.secret.decrypt_complex(&result).unwrap().into_iter().zip(z) {
            assert!((got - z * z * z.conj()).norm() < result.error_bound().min(tolerance));
        }
    }
}

#[test]
fn an_accumulator_takes_terms_of_every_kind_and_level() {
    for rig in rigs(&usual(), &KeySet::new().products()) {
        let (x, y) = (sample(1, 4096), sample(2, 4096));
        let (a, b, plain) =
            (rig.encrypt(&x, 1.0), rig.encrypt(&y, 1.0), Plaintext::new(rig.context(), &y).unwrap());
        let (mut sum, square) = (rig.eval.accumulator(), rig.eval.square(&a).unwrap());
        for _ in 0..3 {
            sum.add(&a).unwrap();
            sum.add_product(&a, &b).unwrap();
            sum.add_product(&square, &b).unwrap();
            sum.add_plain_product(&a, &plain).unwrap();
        }
        rig.check(sum.finish(), &zip(&x, &y, |x, y| 3.0 * (x + 2.0 * x * y + x * x * y)), 1e-6);
        rig.check(Ok(a), &x, 1e-7);
        refused(rig.eval.accumulator().finish(), &["nothing"]);
    }
}

#[test]
fn digits_of_several_primes_switch_keys_at_every_level() {
    let mut spec = ParameterSpec::new(1024, &[50, 40, 40, 40, 40, 40, 40, 60], 40);
    (spec.digit_primes, spec.special) = (3, vec![60, 45, 45]);
    let context = Context::new(danger::insecure_parameters(&spec).unwrap(), Engine::Native).unwrap();
    let secret = SecretKey::generate(&context).unwrap();
    let eval = Evaluator::new(secret.evaluation_keys(&KeySet::new().products().rotations([1, 2])).unwrap());
    let (rig, mut x) = (Rig { secret, eval }, sample(1, 512));
    let mut a = rig.secret.public_key().unwrap().encrypt(&Values::new(&x, 1.0)).unwrap();
    for _ in 0..6 {
        let rotated = rig.eval.rotate_many(&a, &[1, 2]).unwrap();
        a = rig.eval.rotate(&rig.eval.mul(&rotated[0], &rotated[1]).unwrap(), 1).unwrap();
        x = (0..512).map(|i| x[(i + 2) % 512] * x[(i + 3) % 512]).collect();
        rig.check(Ok(a.clone()), &x, 1e-7);
    }
}

#[test]
fn a_dry_run_counts_operations_and_finds_the_keys() {
    let run = DryRun::new(usual()).unwrap();
    let (e, a) = (run.evaluator(), run.key().encrypt(&Values::new(&[1.0, 2.0], 2.0).with_slots(4)).unwrap());
    e.sum_slots(&e.square(&a).unwrap()).unwrap();
    assert_eq!(run.keys_used(), KeySet::new().products().rotations([1, 2]));
    let counts = run.counts();
    assert_eq!([counts[&(Operation::Tensor, 3)], counts[&(Operation::Automorphism, 2)]], [1, 2]);
    refused(wire::Stored::to_bytes(&a), &["dry run"]);
}
