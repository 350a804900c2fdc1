use super::*;

fn times(matrix: &[Vec<f64>], x: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| row.iter().zip(x).map(|(a, b)| a * b).sum()).collect()
}

#[test]
fn dense_matrices_of_any_shape() {
    for (rows, columns, slots) in [(1, 1, 1), (2, 2, 2), (3, 7, 8), (30, 5, 32), (64, 64, 64)] {
        let (matrix, x): (Vec<_>, _) = ((0..rows).map(|i| sample(i, columns)).collect(), sample(99, columns));
        let map = LinearMap::from_matrix(slots, &matrix).unwrap();
        for rig in rigs(&usual(), &map.keys().slot_sums()) {
            let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(slots)).unwrap();
            let (y, want) = (rig.eval.transform(&a, &map).unwrap(), times(&matrix, &x));
            assert_eq!(y.level(), a.level() - 1);
            rig.check(rig.eval.sum_slots(&y), &[want.iter().sum()], 1e-4);
            rig.check(Ok(y), &want, 1e-5);
            // Again at another level, from a product that owes its rescaling.
            let half = rig.eval.mul_scalar(&a, 0.5).unwrap();
            rig.check(rig.eval.transform(&half, &map), &zip(&want, &want, |y, _| y / 2.0), 1e-5);
        }
    }
}

#[test]
fn scattered_diagonals_wrap_at_full_slots() {
    let wide_digits = {
        let mut spec = ParameterSpec::new(8192, &[40, 30, 30, 45], 30);
        (spec.special, spec.digit_primes) = (vec![45, 45], 2);
        spec.build().unwrap()
    };
    let (offsets, x) = ([-2049_i64, -65, -64, -63, -1, 1, 63, 64, 65, 1000, 4096 + 7], sample(1, 4096));
    let map = LinearMap::from_diagonals(4096, offsets.map(|d| (d, sample(d.unsigned_abs() as usize, 4096))))
        .unwrap();
    let mut want = vec![0.0; 4096];
    for d in offsets {
        for (i, weight) in sample(d.unsigned_abs() as usize, 4096).into_iter().enumerate() {
            want[i] += weight * x[(i as i64 + d).rem_euclid(4096) as usize];
        }
    }
    for rig in rigs(&usual(), &map.keys()).chain(rigs_on(vec![Engine::Native], &wide_digits, &map.keys())) {
        rig.check(rig.eval.transform(&rig.encrypt(&x, 1.0), &map), &want, 1e-3);
    }
}

#[test]
fn a_dense_map_needs_few_keys_and_the_dry_run_counts_its_steps() {
    let map = LinearMap::from_matrix(64, &vec![sample(0, 64); 64]).unwrap();
    let run = DryRun::new(usual()).unwrap();
    let x = run.key().encrypt(&Values::new(&[1.0], 1.0).with_slots(64)).unwrap();
    run.evaluator().transform(&x, &map).unwrap();
    assert_eq!(run.keys_used(), map.keys());
    assert_eq!(map.keys(), KeySet::new().rotations(1..=8));
    let counts = [Operation::BabyStep, Operation::GiantStep, Operation::MulDiagonal];
    assert_eq!(counts.map(|operation| run.counts()[&(operation, 3)]), [7, 7, 64]);
}

#[test]
fn bad_maps_are_refused_and_a_zero_map_gives_zero() {
    refused(LinearMap::from_matrix(3, &[[1.0]]), &["3 slots", "power of two"]);
    refused(LinearMap::from_matrix(2, &[[1.0; 3]]), &["column 2", "more slots"]);
    refused(LinearMap::from_matrix(2, &[vec![1.0], vec![]]), &["row 1"]);
    refused(LinearMap::from_entries(2, [(1, 0, f64::NAN)]), &["row 1, column 0", "finite"]);
    for rig in rigs(&usual(), &KeySet::new()) {
        let a = rig.secret.encrypt(&Values::new(&[1.0, 2.0], 2.0).with_slots(2)).unwrap();
        let apply = |slots, entry| rig.eval.transform(&a, &LinearMap::from_entries(slots, [entry]).unwrap());
        rig.check(apply(2, (1, 0, 0.0)), &[0.0, 0.0], 1e-6);
        refused(apply(2, (0, 1, 1.0)), &["rotation by 1"]);
        refused(apply(4, (0, 0, 1.0)), &["4 slots", "ciphertext 2"]);
        refused(apply(1, (0, 0, 1.0)), &["1 slots", "ciphertext 2"]);
        refused(apply(2, (0, 0, 1e30)), &["range"]);
        refused(apply(2, (0, 0, 1e300)), &["range"]);
    }
}
