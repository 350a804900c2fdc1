//! Noise flooding.

use super::*;

#[test]
fn the_flood_is_fresh_gaussian_noise_of_the_size_that_the_rule_gives() {
    let (values, flooding) = (sample(2, 4096), Flooding::new(10, 4).unwrap());
    for rig in rigs(&usual(), &KeySet::new()) {
        let x = rig.encrypt(&values, 1.0);
        let (deviation, rule) = (
            flooding.deviation(&x),
            (12.0 * 4.0 * 1024.0 * 4096f64).sqrt() * (x.error_bound() - x.step() / 2f64.sqrt()),
        );
        assert!((deviation / rule - 1.0).abs() < 1e-9, "{deviation} {rule}");
        let [got, again] = [(); 2].map(|()| rig.secret.decrypt_flooded(&x, flooding).unwrap());
        assert_ne!(got, again);
        let errors = zip(&got, &values, |got, want| (got - want) / deviation);
        let moment = |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / 4096.0;
        assert!(
            moment(1).abs() < 0.12 && (0.85..1.25).contains(&moment(2)) && (2.0..5.0).contains(&moment(4))
        );
        assert!(errors.iter().all(|error| error.abs() * deviation <= flooding.outcome(&x).error));
        refused(rig.secret.decrypt_flooded(&x, Flooding::new(40, 1000).unwrap()), &["drowned"]);
    }
    refused(Flooding::new(41, 1), &["1 to 40"]);
    refused(Flooding::new(30, 0), &["at least 1"]);
}

#[test]
fn the_flood_follows_the_worst_case_and_not_the_typical_noise() {
    let (rig, flooding) = (rigs(&usual(), &KeySet::new()).next().unwrap(), Flooding::new(30, 1).unwrap());
    let x = rig.encrypt(&[0.5], 1.0);
    let twice = rig.eval.add(&x, &x).unwrap();
    assert!(twice.noise() < 1.5 * x.noise());
    assert!((flooding.deviation(&twice) / flooding.deviation(&x) - 2.0).abs() < 1e-9);
}
