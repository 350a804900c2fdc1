use super::*;

fn rotated(x: &[f64], step: i64) -> Vec<f64> {
    (0..x.len() as i64).map(|i| x[(i + step).rem_euclid(x.len() as i64) as usize]).collect()
}

#[test]
fn rotations_wrap_at_full_and_at_sparse_slots() {
    let steps = [0, 1, -3, 5, 4096];
    for rig in rigs(&usual(), &KeySet::new().rotations(steps)) {
        for slots in [1, 2, 16, 4096] {
            let x = sample(3, slots);
            let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(slots)).unwrap();
            for (step, hoisted) in steps.into_iter().zip(rig.eval.rotate_many(&a, &steps).unwrap()) {
                rig.check(rig.eval.rotate(&a, step), &rotated(&x, step), 1e-5);
                rig.check(Ok(hoisted), &rotated(&x, step), 1e-5);
            }
        }
    }
}

#[test]
fn slot_sums_leave_the_padding_out() {
    for rig in rigs(&usual(), &KeySet::new().slot_sums()) {
        for (len, slots) in [(1, 1), (5, 8), (1000, 4096), (4096, 4096)] {
            let x = sample(4, len);
            let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(slots)).unwrap();
            let shifted = rig.eval.add_scalar(&a, 1.0).unwrap();
            rig.check(rig.eval.sum_slots(&shifted), &[x.iter().sum::<f64>() + len as f64], 1e-4);
        }
    }
}

#[test]
fn a_short_pattern_repeats_along_a_longer_operand() {
    for rig in rigs(&usual(), &KeySet::new().slot_sums()) {
        let pattern = Values::new(&[10.0, 20.0], 20.0).with_slots(2);
        let (a, plain) =
            (rig.encrypt(&[1.0, 2.0, 3.0], 3.0), Plaintext::encode(rig.context(), &pattern).unwrap());
        let b = rig.secret.encrypt(&pattern).unwrap();
        for sum in [rig.eval.add(&a, &b).unwrap(), rig.eval.add_plain(&a, &plain).unwrap()] {
            rig.check(rig.eval.sum_slots(&sum), &[46.0], 1e-4);
            rig.check(Ok(sum), &[11.0, 22.0, 13.0], 1e-6);
        }
        rig.check(rig.eval.mul_plain(&a, &plain), &[10.0, 40.0, 30.0], 1e-6);
        let padded = rig.secret.encrypt(&Values::new(&[1.0], 1.0).with_slots(2)).unwrap();
        refused(rig.eval.add(&a, &padded), &["same slots"]);
    }
}

#[test]
fn totals_hold_each_sum_and_its_precision() {
    for rig in rigs(&usual(), &KeySet::new().products().totals()) {
        for count in [1, 2, 3, 11] {
            let input = |i: usize| {
                let (x, slots) = (sample(i, 1 + 400 * i), if i == 0 { 4 } else { 4096 });
                let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(slots)).unwrap();
                match i % 2 {
                    0 => (a, x.iter().sum::<f64>()),
                    _ => (rig.eval.mul_scalar(&a, 0.5).unwrap(), x.iter().sum::<f64>() / 2.0),
                }
            };
            let (inputs, want): (Vec<_>, Vec<_>) = (0..count).map(input).unzip();
            let got = rig.secret.decrypt_totals(&rig.eval.totals(&inputs).unwrap()).unwrap();
            assert_eq!(got.len(), count);
            for (got, want) in got.iter().zip(want) {
                assert!(
                    (got.value - want).abs() <= 6.0 * got.noise && got.noise < 1e-4,
                    "{got:?} for {want}"
                );
            }
        }
        let wide = rig.secret.encrypt(&Values::new(&[0.0; 4096], 1000.0).at_level(0)).unwrap();
        refused(rig.eval.totals(&[wide]), &["range"]);
    }
}

/// Low levels leave out some special primes.
#[test]
fn a_key_switch_adds_only_the_noise_of_rounding_at_every_level() {
    let mut spec = ParameterSpec::new(1024, &[], 30);
    (spec.base, spec.levels, spec.special, spec.digit_primes) = (vec![40], vec![30; 9], vec![45; 5], 6);
    let keys = KeySet::new().products().rotations([1]);
    for rig in rigs_on(vec![Engine::Native], &danger::insecure_parameters(&spec).unwrap(), &keys) {
        let x = sample(1, 512);
        let rotated = [&x[1..], &x[..1]].concat();
        for level in 1..=9 {
            let a = rig.secret.encrypt(&Values::new(&x, 1.0).at_level(level)).unwrap();
            rig.check(rig.eval.rotate(&a, 1), &rotated, 3e-6);
            rig.check(rig.eval.rotate_many(&a, &[1]).map(|mut all| all.remove(0)), &rotated, 3e-6);
            rig.check(rig.eval.mul(&a, &a), &zip(&x, &x, |x, y| x * y), 3e-6);
        }
    }
}
