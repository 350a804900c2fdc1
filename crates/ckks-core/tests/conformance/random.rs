//! Seeded random circuits on odd but legal parameters, against plain floats.

use super::*;

/// Base primes, level primes, special primes, primes in a digit, and the scale.
type Sizes = (&'static [u32], &'static [u32], &'static [u32], usize, u32);

const SIZES: [Sizes; 5] = [
    (&[30, 25, 20], &[40, 40, 40], &[50], 1, 40),
    (&[60], &[30, 50, 35, 45], &[60, 60], 2, 40),
    (&[51, 50], &[60, 60, 60], &[60, 59, 58], 3, 55),
    (&[60], &[30, 30, 30], &[60], 1, 45),
    (&[50], &[45, 45, 45], &[], 1, 30),
];

#[test]
fn results_keep_within_their_stated_error() {
    for (base, levels, special, digit_primes, scale_bits) in SIZES {
        let mut spec = ParameterSpec::new(1024, base, scale_bits);
        (spec.base, spec.levels, spec.special) = (base.into(), levels.into(), special.into());
        spec.digit_primes = digit_primes;
        let keys = if special.is_empty() { KeySet::new() } else { KeySet::new().products().slot_sums() };
        let fits_seal = special.len() == 1 && digit_primes == 1;
        let engines = if fits_seal { Engine::available() } else { vec![Engine::Native] };
        for rig in rigs_on(engines, &danger::insecure_parameters(&spec).unwrap(), &keys) {
            let checked: usize = (0..20).map(|seed| run_circuit(&rig, seed)).sum();
            assert!(checked > 200, "only {checked} steps ran on {spec:?}");
        }
    }
}

/// How many steps ran without being refused.
fn run_circuit(rig: &Rig, seed: usize) -> usize {
    let (e, public) = (&rig.eval, rig.secret.public_key().unwrap());
    let fresh = |i: usize| {
        let values = sample(seed + i, 8);
        (public.encrypt(&Values::new(&values, 1.0).with_slots(8)).unwrap(), values)
    };
    let (mut pool, mut state) = (vec![fresh(0), fresh(1)], seed as u64);
    let mut pick = |count: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % count
    };
    for _ in 0..30 {
        let [(a, x), (b, y)] = [0, 1].map(|_| pool[pick(pool.len())].clone());
        let plain = Plaintext::encode(rig.context(), &Values::new(&y, b.bound()).with_slots(8));
        let (result, want) = match pick(11) {
            0 => (e.add(&a, &b), zip(&x, &y, |x, y| x + y)),
            1 => (e.sub(&a, &b), zip(&x, &y, |x, y| x - y)),
            2 => (e.mul(&a, &b), zip(&x, &y, |x, y| x * y)),
            3 => (plain.and_then(|y| e.mul_plain(&a, &y)), zip(&x, &y, |x, y| x * y)),
            4 => (plain.and_then(|y| e.sub_plain(&a, &y)), zip(&x, &y, |x, y| x - y)),
            5 => (e.weighted_sum(&[(&a, 0.3), (&b, -2.0)]), zip(&x, &y, |x, y| 0.3 * x - 2.0 * y)),
            6 => (e.compact(&a), x),
            7 => (e.lower(&a, pick(a.level() + 1)), x),
            8 => (e.rotate(&a, 1), [&x[1..], &x[..1]].concat()),
            9 => (
                e.sum_slots(&a).and_then(|sum| e.add(&b, &sum)),
                zip(&y, &y, |y, _| y + x.iter().sum::<f64>()),
            ),
            _ => {
                let mut sum = e.accumulator();
                let terms = sum.add(&b).and_then(|()| sum.add_product(&a, &b)).and_then(|()| sum.add(&a));
                (terms.and_then(|()| sum.finish()), zip(&x, &y, |x, y| x * y + x + y))
            }
        };
        match result {
            Err(Error::Depth { .. } | Error::Range { .. } | Error::MissingKey { .. }) => {}
            result => {
                let result = result.unwrap();
                rig.check(Ok(result.clone()), &want, 0.01 * result.bound());
                pool.push((result, want));
            }
        }
    }
    pool.len() - 2
}
