use super::*;

fn rigs_of_depth(depth: usize) -> impl Iterator<Item = Rig> {
    let spec = ParameterSpec::new(1024, &[&[60][..], &vec![50; depth], &[60]].concat(), 50);
    rigs(&danger::insecure_parameters(&spec).unwrap(), &KeySet::new().products())
        .collect::<Vec<_>>()
        .into_iter()
}

#[test]
fn a_series_takes_the_least_depth() {
    for rig in rigs_of_depth(11) {
        for (degree, depth) in
            [(0, 0), (1, 1), (2, 2), (3, 2), (4, 3), (7, 3), (8, 4), (15, 4), (30, 5), (63, 6), (2047, 11)]
        {
            let coefficients =
                sample(degree, degree + 1).iter().enumerate().map(|(k, c)| c / (1 + k * k) as f64).collect();
            let (series, x) = (Chebyshev::new(coefficients, -1.0..=1.0).unwrap(), sample(1, 300));
            let result = rig.eval.polynomial(&rig.encrypt(&x, 1.0), &series).unwrap();
            assert_eq!(result.level(), 11 - depth, "degree {degree}");
            rig.check(Ok(result), &zip(&x, &x, |x, _| series.at(x)), 1e-6);
        }
    }
}

#[test]
fn a_series_keeps_its_precision_on_uneven_primes_and_at_any_scaling() {
    let uneven = [[36, 36, 36, 48, 48, 48], [48, 48, 48, 36, 36, 36], [50; 6]]
        .map(|levels| (levels, Scaling::Flexible));
    let fixed =
        [Scaling::FixedAuto, Scaling::FixedManual, Scaling::FlexibleExt].map(|scaling| ([36; 6], scaling));
    for (levels, scaling) in uneven.into_iter().chain(fixed) {
        let mut spec = ParameterSpec::new(1024, &[&[60][..], &levels, &[60]].concat(), 36);
        spec.scaling = scaling;
        for rig in rigs(&danger::insecure_parameters(&spec).unwrap(), &KeySet::new().products()) {
            // All terms, the even ones and the odd ones.
            for lacks in [2, 1, 0] {
                let term = |(k, c): (usize, f64)| if k % 2 == lacks { 0.0 } else { c / (1 + k * k) as f64 };
                let series =
                    Chebyshev::new(sample(5, 60).into_iter().enumerate().map(term).collect(), -1.0..=1.0)
                        .unwrap();
                let x = sample(6, 512);
                rig.check(
                    rig.eval.polynomial(&rig.encrypt(&x, 1.0), &series),
                    &zip(&x, &x, |x, _| series.at(x)),
                    1e-4,
                );
            }
        }
    }
}

#[test]
fn a_fit_holds_on_any_interval() {
    for (rig, (low, high)) in
        [(2.0, 10.0), (-3.0, 5.0)].into_iter().flat_map(|ends| rigs_of_depth(6).map(move |rig| (rig, ends)))
    {
        let x = zip(&sample(2, 512), &sample(2, 512), |t, _| (low + high + (high - low) * t) / 2.0);
        let series = Chebyshev::interpolate(f64::sin, low..=high, 21).unwrap();
        rig.check(rig.eval.polynomial(&rig.encrypt(&x, high), &series), &zip(&x, &x, |x, _| x.sin()), 1e-7);
        refused(rig.eval.polynomial(&rig.encrypt(&x, 54.0), &series), &["outside", "54"]);
    }
    refused(Chebyshev::new(vec![], 0.0..=1.0), &["0 coefficients"]);
    refused(Chebyshev::new(vec![1.0], 1.0..=1.0), &["not an interval"]);
    refused(Chebyshev::interpolate(f64::ln, 0.0..=1.0, 9), &["at 0"]);
    refused(Chebyshev::approximate(f64::abs, -1.0..=1.0, 1e-9), &["2047"]);
}

#[test]
fn ready_made_functions_keep_their_tolerance() {
    use Function::*;
    for rig in rigs_of_depth(17) {
        for (function, low, high) in [
            (Sigmoid, -54.0, 18.0),
            (Tanh, -4.0, 4.0),
            (Exp, -3.0, 2.0),
            (Log, 1.0, 90.0),
            (Inverse, -9.0, -0.5),
            (Sqrt, 0.0, 7.0),
            (Abs, -2.0, 5.0),
            (Relu, -5.0, 2.0),
            (Sign, -3.0, 3.0),
        ] {
            let approximation = function.approximate(low..=high, 1e-5, 0.02).unwrap();
            let x = sample(3, 200).into_iter().map(|t| (low + high + (high - low) * t) / 2.0).chain([
                low,
                high,
                0f64.clamp(low, high),
            ]);
            let x: Vec<f64> = x.filter(|x| *x == 0.0 || x.abs() >= approximation.holds_from()).collect();
            let result = rig.eval.function(&rig.encrypt(&x, high.max(-low)), &approximation);
            rig.check(result, &zip(&x, &x, |x, _| function.at(x)), 2e-5);
        }
    }
}
