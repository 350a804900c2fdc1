//! What goes wrong in other CKKS libraries.

use ckks_core::wire::Stored;

use super::*;

#[test]
fn the_mean_square_of_a_large_column_is_right_or_refused() {
    let areas: Vec<f64> = sample(1, 569).iter().map(|x| 2000.0 + 500.0 * x).collect();
    let mean_square = |rig: &Rig| {
        let sum = rig.eval.sum_slots(&rig.eval.square(&rig.encrypt(&areas, 2500.0))?)?;
        rig.eval.mul_scalar(&sum, 1.0 / 569.0)
    };
    let keys = KeySet::new().products().slot_sums();
    for rig in rigs(&usual(), &keys) {
        refused(mean_square(&rig), &["range"]);
    }
    for rig in rigs(&Parameters::fitting(2, 40, 2500.0 * 2500.0).unwrap(), &keys) {
        rig.check(mean_square(&rig), &[areas.iter().map(|x| x * x).sum::<f64>() / 569.0], 0.01);
    }
}

#[test]
fn products_past_the_range_or_the_depth_are_refused() {
    for rig in rigs(&usual(), &KeySet::new().products()) {
        let (e, large, small) = (&rig.eval, rig.encrypt(&[1000.0], 1000.0), rig.encrypt(&[1.0], 1.0));
        refused(e.mul(&e.square(&large).unwrap(), &large), &["1.000e9", "range", "5.243e5"]);
        refused(e.add_scalar(&small, 1e300), &["range"]);
        refused(e.mul_scalar(&small, 1e300), &["range"]);
        let spent = e.square(&e.square(&small).unwrap()).unwrap();
        refused(e.square(&spent), &["0 are left", "at least 3", "have 2"]);
        refused(e.mul_scalar(&spent, 0.5), &["0 are left"]);
    }
}

#[test]
fn the_variance_of_five_values_ignores_the_padding() {
    let keys = KeySet::new().products().slot_sums();
    let at_scale = |engines, bits| {
        rigs_on(engines, &Parameters::fitting(4, bits, 1000.0).unwrap(), &keys).collect::<Vec<_>>()
    };
    // SEAL's rotations need eight more bits for the same precision.
    for rig in at_scale(vec![Engine::Native], 40).into_iter().chain(at_scale(Engine::available(), 48)) {
        let (e, x) = (&rig.eval, rig.encrypt(&[1.0, 2.0, 3.0, 4.0, 5.0], 5.0));
        let mean = e.mul_scalar(&e.sum_slots(&x).unwrap(), 0.2).unwrap();
        let squares = e.square(&e.sub(&x, &mean).unwrap()).unwrap();
        rig.check(e.mul_scalar(&e.sum_slots(&squares).unwrap(), 0.25), &[2.5], 1e-4);
    }
}

#[test]
fn values_that_cannot_be_encoded_are_named() {
    for rig in rigs(&usual(), &KeySet::new()) {
        for bad in [f64::NAN, f64::INFINITY, 1e306] {
            refused(rig.secret.encrypt(&Values::new(&[0.0, 1.0, bad], 1.0)), &["position 2"]);
            refused(rig.secret.encrypt(&Values::complex(&[Complex64::new(0.0, bad)], 1.0)), &["position 0"]);
            refused(
                rig.secret.encrypt_vector(&[vec![0.0; 5000], vec![bad]].concat(), 1.0),
                &["position 5000"],
            );
            assert!(rig.secret.encrypt(&Values::new(&[1.0], bad)).is_err());
            assert!(Plaintext::new(rig.context(), &[bad]).is_err());
            assert!(rig.eval.mul_scalar(&rig.encrypt(&[1.0], 1.0), bad).is_err());
        }
        refused(rig.secret.encrypt(&Values::new(&[1.0], 1.0).with_slots(3)), &["power of two"]);
        refused(rig.secret.encrypt(&Values::new(&[1.0], 1.0).at_level(3)), &["depth 2"]);
    }
}

#[test]
fn a_scale_unlike_the_primes_is_never_relabelled() {
    for rig in
        rigs(&ParameterSpec::new(8192, &[60, 40, 40, 60], 30).build().unwrap(), &KeySet::new().products())
    {
        let six = rig.eval.mul(&rig.encrypt(&[3.0], 3.0), &rig.encrypt(&[2.0], 2.0)).unwrap();
        rig.check(rig.eval.square(&six), &[36.0], 1e-4);
        rig.check(Ok(six), &[6.0], 1e-5);
    }
    for rig in rigs(&ParameterSpec::new(4096, &[30, 20, 30], 20).build().unwrap(), &KeySet::new().slot_sums())
    {
        let ones = rig.secret.encrypt(&Values::new(&[1.0; 3], 1.0).with_slots(4)).unwrap();
        rig.check(rig.eval.sum_slots(&rig.eval.mul_scalar(&ones, 1.0 / 3.0).unwrap()), &[1.0], 0.005);
    }
}

#[test]
fn operands_at_different_levels_meet() {
    for rig in rigs(&usual(), &KeySet::new().products()) {
        let (e, x, y) = (&rig.eval, rig.encrypt(&[2.0], 2.0), rig.encrypt(&[5.0], 5.0));
        rig.check(e.add(&e.mul(&e.square(&x).unwrap(), &x).unwrap(), &y), &[13.0], 1e-6);
        rig.check(e.add(&y, &e.mul_scalar(&x, 0.7).unwrap()), &[6.4], 1e-6);
    }
}

#[test]
fn zero_results_are_zero_and_still_need_the_key() {
    for rig in rigs(&usual(), &KeySet::new()) {
        let (e, x) = (&rig.eval, rig.encrypt(&[2.0, 3.0], 3.0));
        let zeros = Plaintext::new(rig.context(), &[0.0, 0.0]).unwrap();
        for zero in [e.sub(&x, &x), e.mul_scalar(&x, 0.0), e.mul_plain(&x, &zeros)] {
            let zero = zero.unwrap();
            if let Ok(bytes) = zero.to_bytes() {
                assert!(bytes.iter().filter(|&&byte| byte == 0).count() < bytes.len() / 100);
            }
            rig.check(Ok(zero), &[0.0, 0.0], 1e-7);
        }
        if x.to_bytes().is_ok() {
            refused(Evaluator::keyless(rig.context(), rig.secret.id()).sub(&x, &x), &["public_key"]);
        }
    }
}

#[test]
fn long_vectors_are_split_unseen() {
    for rig in rigs(&usual(), &KeySet::new().products().slot_sums()) {
        for len in [0, 4097, 51_200] {
            let (x, e) = (sample(5, len), &rig.eval);
            let a = rig.secret.public_key().unwrap().encrypt_vector(&x, 1.0).unwrap();
            let result = a.map(|a| e.add_scalar(a, 1.0)).unwrap().zip_with(&a, |a, b| e.mul(a, b)).unwrap();
            let (got, want) = (rig.secret.decrypt_vector(&result).unwrap(), zip(&x, &x, |x, _| x * x + x));
            assert!(got.len() == len && got.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-6));
            rig.check(result.sum(e), &[want.iter().sum()], 1e-3);
        }
        refused(rig.secret.encrypt(&Values::new(&[0.0; 4097], 1.0)), &["4097", "encrypt_vector"]);
    }
}

#[test]
fn missing_and_foreign_keys_are_named() {
    for rig in rigs(&usual(), &KeySet::new().rotations([1, 2, 4])) {
        let (x, other) = (rig.encrypt(&[1.0], 1.0), SecretKey::generate(rig.context()).unwrap());
        refused(rig.eval.rotate(&x, 3), &["rotation by 3", "rotations([3])"]);
        refused(rig.eval.square(&x), &["products()"]);
        refused(rig.eval.sum_slots(&x), &["slot_sums()"]);
        let story = format!("made under key {}, and this is key {}", rig.secret.id(), other.id());
        refused(other.decrypt(&x), &[&story]);
        refused(
            Evaluator::new(other.evaluation_keys(&KeySet::new().rotations([1])).unwrap()).rotate(&x, 1),
            &[&story],
        );
    }
}

#[test]
fn a_false_assumption_is_caught_at_decryption() {
    for rig in rigs(&usual(), &KeySet::new()) {
        refused(rig.secret.decrypt(&rig.encrypt(&[0.0, 5.0], 5.0).assume_bound(1.0).unwrap()), &["slot 1"]);
    }
}

#[test]
fn unsound_parameters_are_refused_with_the_numbers() {
    let ten_levels = [&[60][..], &[40; 10], &[60]].concat();
    refused(ParameterSpec::new(16384, &ten_levels, 40).build(), &["520 bits", "430", "ring of 32768"]);
    refused(Parameters::fitting(100, 40, 1.0), &["no ring"]);
    refused(ParameterSpec::new(5000, &[40], 30).build(), &["5000"]);
    refused(ParameterSpec::new(8192, &[61], 30).build(), &["61"]);
    refused(ParameterSpec::new(8192, &[], 30).build(), &["base prime"]);
    refused(ParameterSpec::new(32768, &[17, 17, 17], 16).build(), &["too few primes"]);
    let mut spec = ParameterSpec::new(8192, &[60, 40, 40, 60], 40);
    spec.security = Security::Bits192;
    refused(spec.build(), &["147", "16384"]);
}

#[test]
fn a_plaintext_that_rounds_away_stays_within_the_stated_error() {
    for rig in rigs(&usual(), &KeySet::new()) {
        // Every coefficient is just under a half, so all their rounding errors line up in one slot.
        let tiny = Plaintext::new(rig.context(), &[1.8e-9]).unwrap();
        let product = rig.eval.mul_plain(&rig.encrypt(&[1e4], 1e4), &tiny).unwrap();
        assert!(
            (rig.secret.decrypt_within(&product, 1e-4).unwrap()[0] - 1.8e-5).abs() <= product.error_bound()
        );
    }
}

#[test]
fn a_result_that_noise_has_drowned_is_refused() {
    let narrow_special = ParameterSpec::new(8192, &[60, 40, 30], 40).build().unwrap();
    for rig in rigs(&narrow_special, &KeySet::new().rotations([1]).totals()) {
        let x = rig.encrypt(&[1.0, 2.0], 2.0);
        let rotated = rig.eval.rotate(&x, 1).unwrap();
        refused(rig.secret.decrypt(&rotated), &["noise", "special prime"]);
        refused(rig.secret.decrypt_complex(&rotated), &["noise"]);
        refused(rig.secret.decrypt_totals(&rig.eval.totals(&[x]).unwrap()), &["noise"]);
    }
    // The factor that aligns these scales rounds to zero.
    for rig in rigs(&ParameterSpec::new(8192, &[40, 20, 60, 60, 30], 20).build().unwrap(), &KeySet::new()) {
        refused(rig.secret.decrypt(&rig.eval.lower(&rig.encrypt(&[3.0], 3.0), 0).unwrap()), &["noise"]);
    }
}
