//! The scaling techniques.

use super::*;

const ALL: [Scaling; 4] = [Scaling::FixedManual, Scaling::FixedAuto, Scaling::Flexible, Scaling::FlexibleExt];

fn spec(scaling: Scaling) -> ParameterSpec {
    let mut spec = ParameterSpec::new(8192, &[45, 34, 34, 34, 45], 34);
    spec.scaling = scaling;
    spec
}

fn rigs_with(scaling: Scaling) -> Vec<Rig> {
    rigs(&spec(scaling).build().unwrap(), &KeySet::new().products()).collect()
}

#[test]
fn every_scaling_keeps_its_depth_and_its_error_bound() {
    let values = sample(1, 64);
    let map = |f: fn(f64) -> f64| values.iter().map(|&x| f(x)).collect::<Vec<_>>();
    let series = Chebyshev::interpolate(|x| x.powi(5), -1.0..=1.0, 5).unwrap();
    for rig in ALL.into_iter().flat_map(rigs_with) {
        let (e, x) = (&rig.eval, rig.encrypt(&values, 1.0));
        assert_eq!((x.level(), rig.context().parameters().depth()), (3, 3));
        let square = e.rescale(&e.square(&x).unwrap()).unwrap();
        rig.check(e.add(&e.mul(&square, &x).unwrap(), &x), &map(|x| x * x * x + x), 1e-3);
        rig.check(e.polynomial(&x, &series), &map(|x| x.powi(5)), 1e-2);
        for a in [&x, &e.rescale(&x).unwrap()] {
            rig.check(e.sub(a, a), &[0.0; 64], 1e-5);
        }
    }
}

#[test]
fn a_fixed_scale_counts_how_far_its_primes_are_from_it() {
    let parameters = spec(Scaling::FixedAuto).build().unwrap();
    let drift = 900.0 * (2f64.powi(34) / parameters.primes()[3] as f64 - 1.0);
    for rig in rigs_with(Scaling::FixedAuto) {
        let square = rig.eval.square(&rig.encrypt(&[30.0], 30.0)).unwrap();
        assert!((drift..10.0 * drift).contains(&square.error_bound()));
        rig.check(Ok(square), &[900.0], 4.0 * drift);
    }
    for rig in rigs_with(Scaling::Flexible) {
        assert!(rig.eval.square(&rig.encrypt(&[30.0], 30.0)).unwrap().error_bound() < drift);
    }
    let mut uneven = spec(Scaling::FixedAuto);
    uneven.levels[0] = 30;
    refused(uneven.build(), &["fixed-auto", "34 bits"]);
}

#[test]
fn manual_scaling_leaves_rescaling_to_the_caller() {
    for rig in rigs_with(Scaling::FixedManual) {
        let (e, x) = (&rig.eval, rig.encrypt(&[0.5], 1.0));
        let (square, plain) = (e.square(&x).unwrap(), Plaintext::new(rig.context(), &[0.5]).unwrap());
        for product in
            [e.mul(&x, &square), e.square(&square), e.mul_scalar(&square, 0.5), e.mul_plain(&square, &plain)]
        {
            refused(product, &["`rescale`"]);
        }
        refused(e.accumulator().add_product(&square, &x), &["`rescale`"]);
        rig.check(e.mul(&e.rescale(&square).unwrap(), &x), &[0.125], 1e-3);
    }
}

#[test]
fn the_extra_prime_divides_the_noise_of_encryption() {
    // With no special prime to divide by, a public key's noise is at its largest.
    let bounds = [Scaling::Flexible, Scaling::FlexibleExt].map(|scaling| {
        let mut spec = spec(scaling);
        spec.special.clear();
        let rig = rigs(&spec.build().unwrap(), &KeySet::new()).next().unwrap();
        let x = rig.secret.public_key().unwrap().encrypt(&Values::new(&[0.3], 1.0)).unwrap();
        let x = rig.eval.rescale(&x).unwrap();
        rig.check(Ok(x.clone()), &[0.3], 1e-4);
        x.error_bound()
    });
    assert!(8.0 * bounds[1] < bounds[0], "{bounds:?}");
}
