use std::time::Duration;

use super::grid::GLANCE;
use super::store::Store;
use super::*;
use crate::operation::Counts;
use crate::operation::Operation::*;
use crate::{DryRun, Engine, ParameterSpec, Parameters, Values};

fn parameters(ring: usize, data: usize, digit: usize, bits: u32) -> Parameters {
    let (levels, special) = (vec![bits; data - 1], vec![50; digit]);
    let spec =
        ParameterSpec { levels, special, digit_primes: digit, ..ParameterSpec::new(ring, &[50], bits) };
    spec.build_unchecked().unwrap()
}

fn small(engine: Engine) -> Calibration {
    let mut calibration = Calibration::new(engine).unwrap();
    calibration.measure_on(GLANCE.map(|chain| (1024, chain)), true).unwrap();
    calibration
}

/// A machine on which a rotation takes a microsecond for each transform of 1024 words, and three on wide primes.
fn made_up_rotation(parameters: &Parameters, primes: usize) -> f64 {
    let Layout { ring, special, digit, wide, unused, .. } = Layout::of(parameters);
    let special = special - unused.get(primes - 1).map_or(0, |unused| unused[0]);
    let rows = primes + special + 2 * wide.iter().filter(|&&i| i < primes).count();
    ((primes.div_ceil(digit) + 2) * rows * ring) as f64 * f64::from(ring.ilog2()) / 10.0 / 1024e6
}

fn made_up() -> Calibration {
    let mut calibration = Calibration::new(Engine::Native).unwrap();
    for ring in [1024, 4096] {
        for (data, digit, bits) in [(6, 1, 40), (12, 3, 40), (8, 2, 55), (10, 5, 40)] {
            let parameters = parameters(ring, data, digit, bits);
            calibration.samples.extend([2, data / 2, data].map(|primes| Sample {
                layout: Layout::of(&parameters),
                primes,
                probes: [(Automorphism, made_up_rotation(&parameters, primes))].into(),
            }));
        }
    }
    calibration
}

#[test]
fn a_known_law_is_recovered_where_it_was_not_measured() {
    let cases = [
        (parameters(4096, 12, 3, 40), Coverage::Measured),
        (parameters(4096, 7, 2, 40), Coverage::Interpolated),
        (parameters(4096, 20, 4, 55), Coverage::Extrapolated),
        (parameters(32768, 9, 1, 40), Coverage::Extrapolated),
    ];
    for (parameters, coverage) in cases {
        let top = parameters.data_primes();
        let counts = [((Automorphism, top), 10), ((Automorphism, 4), 5)].into();
        let prediction = made_up().predict(&parameters, &counts).unwrap();
        let want = 10.0 * made_up_rotation(&parameters, top) + 5.0 * made_up_rotation(&parameters, 4);
        assert!((prediction.seconds / want - 1.0).abs() < 0.03, "{prediction:?}, and not {want}");
        assert_eq!(
            (prediction.coverage, prediction.breakdown[0].count, prediction.joules),
            (coverage, 15, None)
        );
    }
}

#[test]
fn a_disturbed_sample_is_outvoted() {
    let (mut calibration, parameters) = (made_up(), parameters(4096, 10, 5, 40));
    *calibration.samples.last_mut().unwrap().probes.get_mut(&Automorphism).unwrap() *= 3.0;
    let seconds = calibration.predict(&parameters, &[((Automorphism, 10), 1)].into()).unwrap().seconds;
    assert!((seconds / made_up_rotation(&parameters, 10) - 1.0).abs() < 0.05, "{seconds}");
}

#[test]
fn what_was_not_timed_or_cannot_be_is_refused() {
    let refusal =
        |key| made_up().predict(&parameters(1024, 3, 1, 40), &[(key, 1)].into()).unwrap_err().to_string();
    assert!(refusal((RelineariseRescale, 2)).contains("no time for relinearise_rescale"));
    assert!([0, 4].iter().all(|&primes| refusal((Automorphism, primes)).contains("allow 1 to 3")));
}

#[test]
fn differences_of_probes_give_each_part_its_cost() {
    // A hoist of 50, a rotation of 7, a map of 100, a baby step of 5, a diagonal of 1 and a giant step of 60.
    let probes = [(Hoist, 64.0), (HoistedAutomorphism, 92.0), (LinearMap, 163.0), (BabyStep, 187.0)];
    let probes = probes.into_iter().chain([(MulDiagonal, 208.0), (GiantStep, 388.0)]).collect();
    let sample = Sample { probes, ..made_up().samples.remove(0) };
    let costs = [Hoist, HoistedAutomorphism, LinearMap, BabyStep, MulDiagonal, GiantStep]
        .map(|part| sample.cost(part));
    assert_eq!(costs, [50.0, 7.0, 100.0, 5.0, 1.0, 60.0].map(Some));
}

#[test]
fn every_operation_is_timed_on_every_backend_and_energy_only_where_it_was_read() {
    for engine in Engine::available() {
        let (mut calibration, parameters) = (small(engine), parameters(2048, 5, 1, 40));
        let timed = calibration.samples[0].probes.keys();
        let counts: Counts = timed.map(|&operation| ((operation, 5), 2)).collect();
        assert_eq!(counts.len(), Raise as usize + usize::from(engine == Engine::Native));
        for watts in [Some(30.0), None] {
            let mut meter = |work: &mut dyn FnMut()| {
                work();
                watts
            };
            calibration.measure_power_on(1024, Duration::ZERO, &mut meter).unwrap();
            let Prediction { seconds, joules, .. } = calibration.predict(&parameters, &counts).unwrap();
            assert_eq!(joules.map(|joules| (joules / seconds).round()), watts);
        }
    }
}

#[test]
fn a_store_keeps_each_machine_apart_and_refuses_a_damaged_file() {
    let (folder, calibration) = (tempfile::tempdir().unwrap(), made_up());
    let (path, machine) = (folder.path().join("new/calibration.json"), calibration.machine.clone());
    let refusal = |machine| Store::read(&path).and_then(|store| store.take(machine)).unwrap_err().to_string();
    assert!(refusal(&machine).contains("none is stored"));

    let mut store = Store::default();
    store.insert(Calibration { samples: Vec::new(), ..calibration.clone() });
    store.insert(calibration.clone());
    store.write(&path).unwrap();
    assert_eq!(Store::read(&path).unwrap().take(&machine).unwrap(), calibration);
    let other = Machine { cpu: "Z80".into(), threads: 999, ..machine.clone() };
    assert!(refusal(&other).contains("and not Z80, threads"));

    let text = std::fs::read_to_string(&path).unwrap();
    let damages = [
        ("\"version\":1", "\"version\":7", "has version 7"),
        ("\"digit\":1", "\"digit\":0", "impossible"),
        ("[", "", "not a calibration"),
    ];
    for (old, new, words) in damages {
        std::fs::write(&path, text.replace(old, new)).unwrap();
        assert!(refusal(&machine).contains(words), "{words}");
    }
}

#[test]
fn a_dry_run_counts_fused_operations_once_and_finds_the_peak() {
    let run = DryRun::new(parameters(1024, 4, 2, 40)).unwrap();
    let (e, a) = (run.evaluator(), run.key().encrypt(&Values::new(&[1.0], 1.0)).unwrap());
    let (before, row) = (run.counts(), 8 * 1024);
    assert_eq!(run.memory().values, 8 * row);
    (0..3).for_each(|_| drop(e.negate(&a).unwrap()));
    assert_eq!(run.memory().values, 16 * row);

    e.square(&a).unwrap();
    e.rotate_many(&a, &[1, 2, 3]).unwrap();
    e.weighted_sum(&[(&a, 0.5), (&a, 0.25), (&a, 0.1)]).unwrap();
    let mut sum = e.accumulator();
    (0..3).for_each(|_| sum.add_product(&a, &a).unwrap());
    sum.finish().unwrap();
    let new = run.counts().into_iter().filter(|(key, _)| !before.contains_key(key));
    let want =
        [(Negate, 3), (MulConstant, 1), (WeightedTerm, 2), (Tensor, 2), (AddTensor, 2), (Relinearise, 1)];
    let want = want.into_iter().chain([(RelineariseRescale, 1), (Hoist, 1), (HoistedAutomorphism, 3)]);
    assert_eq!(Counts::from_iter(new), want.map(|(operation, count)| ((operation, 4), count)).collect());
    // Four keys of two digits over six primes, a secret over six, and a public key over five.
    assert_eq!(run.memory().keys, (4 * 2 * 2 * 6 + 6 + 2 * 5) * row);
}
