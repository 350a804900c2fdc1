use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SLOTS: usize = 512;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    /// Any step either is refused for depth, or is right within the error that it states.
    #[test]
    fn random_circuits(steps in prop::collection::vec((0..10, any::<u8>(), any::<u8>(), -2.0..2.0f64), 1..16)) {
        let spec = ParameterSpec::new(2 * SLOTS, &[60, 40, 38, 42, 40, 60], 40);
        for rig in rigs(&danger::insecure_parameters(&spec).unwrap(), &KeySet::new().products().rotations([1])) {
            let mut known: Vec<_> = (0..2).map(|i| sample(i, SLOTS)).map(|x| (rig.encrypt(&x, 1.0), x)).collect();
            for &(operation, i, j, c) in &steps {
                let ((a, x), (b, y)) = (&known[i as usize % known.len()], &known[j as usize % known.len()]);
                let (e, plain) = (&rig.eval, Plaintext::new(rig.context(), y).unwrap());
                let (result, want) = match operation {
                    0 => (e.add(a, b), zip(x, y, |x, y| x + y)),
                    1 => (e.sub(a, b), zip(x, y, |x, y| x - y)),
                    2 => (e.mul(a, b), zip(x, y, |x, y| x * y)),
                    3 => (e.mul_plain(a, &plain), zip(x, y, |x, y| x * y)),
                    4 => (e.add_plain(a, &plain), zip(x, y, |x, y| x + y)),
                    5 => (e.add_scalar(a, c), zip(x, y, |x, _| x + c)),
                    6 => (e.weighted_sum(&[(a, c), (b, 2.0)]), zip(x, y, |x, y| c * x + 2.0 * y)),
                    7 => (e.mul_scalar(a, c), zip(x, y, |x, _| c * x)),
                    8 => (e.compact(a), x.clone()),
                    _ => (e.rotate(a, 1), (0..SLOTS).map(|i| x[(i + 1) % SLOTS]).collect()),
                };
                if !matches!(result, Err(Error::Depth { .. })) {
                    let result = result.unwrap();
                    rig.check(Ok(result.clone()), &want, 1e-5 * result.bound().max(1.0));
                    known.push((result, want));
                }
            }
        }
    }
}

#[test]
fn the_stated_noise_is_the_real_noise() {
    let rig = rigs(&usual(), &KeySet::new().products().rotations([1])).next().unwrap();
    let (ones, public) = (vec![1.0; 4096], rig.secret.public_key().unwrap());
    let (a, b) = (rig.encrypt(&ones, 1.0), public.encrypt(&Values::new(&ones, 1.0)).unwrap());
    for result in
        [rig.eval.square(&a).unwrap(), rig.eval.rotate(&a, 1).unwrap(), rig.eval.add(&a, &b).unwrap(), a, b]
    {
        let values = danger::decrypt_unrounded(&rig.secret, &result).unwrap();
        let measured = (values.iter().map(|z| (z - result.bound()).norm_sqr()).sum::<f64>() / 4096.0).sqrt();
        assert!((0.8..1.25).contains(&(measured / result.noise())), "{measured:e} for {:e}", result.noise());
    }
}
