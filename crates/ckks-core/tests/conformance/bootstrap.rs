use super::*;

fn small(depth: usize, scale_bits: u32) -> Parameters {
    danger::insecure_parameters(&ParameterSpec::bootstrappable(1024, depth, scale_bits)).unwrap()
}

fn fast(depth: usize, scale_bits: u32) -> Parameters {
    danger::insecure_parameters(&ParameterSpec::bootstrappable_fast(1024, depth, scale_bits)).unwrap()
}

fn nested(depth: usize, scale_bits: u32) -> Parameters {
    danger::insecure_parameters(&internal::bootstrappable_nested(1024, depth, scale_bits)).unwrap()
}

fn bootstrapping(parameters: &Parameters, slots: usize) -> Vec<Rig> {
    rigs_on(vec![Engine::Native], parameters, &KeySet::new().bootstrapping(slots)).collect()
}

#[test]
fn complex_values_come_back_at_full_and_at_sparse_slots() {
    let precise = [(512, 40), (256, 30), (32, 48), (16, 40), (1, 40)]
        .map(|(slots, bits)| (slots, small(2, bits), if bits == 30 { 1e-4 } else { 1e-6 }));
    let quick = [(512, 32), (256, 30), (64, 36), (1, 32)].map(|(slots, bits)| (slots, fast(2, bits), 2e-4));
    let inner = [(512, 30), (256, 36), (1, 32)].map(|(slots, bits)| (slots, nested(2, bits), 2e-4));
    for (slots, parameters, most) in precise.into_iter().chain(quick).chain(inner) {
        let values: Vec<_> =
            sample(1, 2 * slots).chunks(2).map(|z| Complex64::new(z[0], z[1]) * 0.7).collect();
        for rig in bootstrapping(&parameters, slots) {
            let a = rig.secret.encrypt(&Values::complex(&values, 1.0).with_slots(slots).at_level(0)).unwrap();
            let b = rig.eval.bootstrap(&a).unwrap();
            assert_eq!((b.level(), b.slots()), (2, slots));
            assert!(b.error_bound() < most, "{}", b.error_bound());
            for (got, want) in rig.secret.decrypt_complex(&b).unwrap().iter().zip(&values) {
                assert!((got - want).norm() <= b.error_bound(), "{slots} slots: {got} for {want}");
            }
            let real = rig.secret.decrypt_complex(&rig.eval.bootstrap_real(&a).unwrap()).unwrap();
            assert!(real.iter().zip(&values).all(|(got, want)| (got - want.re).norm() <= b.error_bound()));
        }
    }
}

#[test]
fn real_ciphertexts_that_share_a_bootstrap_stay_apart() {
    for parameters in [small(2, 40), fast(2, 32), nested(2, 32)] {
        for rig in bootstrapping(&parameters, 512) {
            let values = [1, 2, 3].map(|seed| sample(seed, 512));
            let inputs = values.each_ref().map(|values| rig.encrypt(values, 1.0));
            let outputs = internal::bootstrap_reals(&rig.eval, &inputs).unwrap();
            assert_eq!(outputs.len(), 3);
            outputs.into_iter().zip(&values).for_each(|(output, values)| rig.check(Ok(output), values, 1e-4));
        }
    }
}

#[test]
fn a_dry_run_keeps_both_parts_of_complex_values() {
    let values = Vec::from_iter(sample(1, 1024).chunks(2).map(|z| Complex64::new(z[0], z[1]) * 0.7));
    for parameters in [small(2, 40), fast(2, 32), nested(2, 32)] {
        let run = DryRun::new(parameters).unwrap();
        let b =
            run.evaluator().bootstrap(&run.key().encrypt(&Values::complex(&values, 1.0)).unwrap()).unwrap();
        let got = run.key().decrypt_complex(&b).unwrap();
        assert!(got.len() == 512 && got.iter().zip(&values).all(|(got, want)| (got - want).norm() < 1e-4));
    }
}

#[test]
fn large_and_constant_values_keep_their_relative_precision() {
    for rig in bootstrapping(&small(2, 40), 512) {
        for (values, bound) in [(vec![1000.0; 512], 1000.0), (vec![-1e6, 3.0], 1e6), (vec![0.0; 3], 0.0)] {
            rig.check(rig.eval.bootstrap(&rig.encrypt(&values, bound)), &values, 2e-7 * bound.max(1.0));
        }
        let compacted = rig.eval.compact(&rig.encrypt(&[900.0], 1000.0)).unwrap();
        rig.check(rig.eval.bootstrap_real(&compacted), &[900.0], 1.0);
        refused(rig.eval.bootstrap(&rig.encrypt(&[1.0], 2e6)), &["2.000e6", "1048576", "scale them down"]);
    }
}

#[test]
fn the_fast_profile_keeps_16_bits_of_any_bound_that_it_takes() {
    for rig in bootstrapping(&fast(2, 36), 512) {
        for (values, bound) in [(vec![1.0; 512], 1.0), (sample(3, 512), 1.0), (vec![-65536.0, 3.0], 65536.0)]
        {
            rig.check(rig.eval.bootstrap(&rig.encrypt(&values, bound)), &values, 2f64.powi(-15) * bound);
        }
        refused(rig.eval.bootstrap(&rig.encrypt(&[1.0], 1e5)), &["65536", "scale them down"]);
    }
    refused(Parameters::bootstrappable_fast(3, 40), &["30 to 36"]);
    let secure = Parameters::bootstrappable_fast(14, 32).unwrap();
    assert_eq!((secure.ring(), secure.depth(), secure.security()), (1 << 16, 14, Some(Security::Bits128)));
}

#[test]
fn a_series_deeper_than_the_levels_is_bootstrapped_on_the_way() {
    let (x, series) =
        (sample(4, 16), Chebyshev::interpolate(|x| (3.0 * x).sin() + x * x, -1.0..=1.0, 15).unwrap());
    for rig in bootstrapping(&small(2, 40), 16) {
        let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(16)).unwrap();
        refused(rig.eval.polynomial(&a, &series), &["depth"]);
        let want = zip(&x, &x, |x, _| (3.0 * x).sin() + x * x);
        rig.check(rig.eval.bootstrapping_when_needed().polynomial(&a, &series), &want, 1e-5);
    }
}

#[test]
fn a_trimmed_key_is_small_and_serves_only_up_to_its_level() {
    use wire::Stored;
    let secret = SecretKey::generate(&Context::new(fast(12, 32), Engine::Native).unwrap()).unwrap();
    let bytes = |set| secret.evaluation_keys(&set).unwrap().to_bytes().unwrap();
    let trimmed = bytes(internal::rotations_up_to([(1, 1), (2, 0), (2, 12)]));
    let [none, whole] = [KeySet::new(), KeySet::new().rotations([1, 2])].map(|set| bytes(set).len());
    assert!(trimmed.len() - none < (whole - none) * 3 / 4);
    let keys = EvaluationKeys::from_bytes(&trimmed, secret.context()).unwrap();
    keys.vet().unwrap();
    assert!(
        keys.cover(&internal::rotations_up_to([(1, 0), (2, 5)]))
            && !keys.cover(&KeySet::new().rotations([1]))
    );
    let rig = Rig { eval: Evaluator::new(keys), secret };
    let at = |level| {
        rig.secret.encrypt(&Values::new(&[1.0, 2.0, 3.0, 4.0], 4.0).with_slots(4).at_level(level)).unwrap()
    };
    (0..=1).for_each(|level| rig.check(rig.eval.rotate(&at(level), 1), &[2.0, 3.0, 4.0, 1.0], 1e-5));
    (0..=12).for_each(|level| rig.check(rig.eval.rotate(&at(level), 2), &[3.0, 4.0, 1.0, 2.0], 1e-5));
    refused(rig.eval.rotate(&at(2), 1), &["a rotation by 1"]);
}

#[test]
fn a_request_with_keys_for_bootstrapping_can_be_rehearsed() {
    for (parameters, slots) in [(small(1, 40), 16), (fast(1, 32), 512), (nested(1, 32), 16)] {
        let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
        let mut writer = wire::Writer::new(Vec::new(), "the request", secret.context(), secret.id()).unwrap();
        let keys = secret.evaluation_keys(&KeySet::new().bootstrapping(slots)).unwrap();
        let outline = internal::outline(&mut writer, |writer| writer.write(&keys)).unwrap();
        let bytes = writer.finish().unwrap();
        let mut reader = wire::Reader::in_context(&bytes[..], "the reply", secret.context()).unwrap();
        let serve =
            |request: &mut wire::Reader<&mut dyn std::io::Read>| request.read::<EvaluationKeys>().map(drop);
        internal::expect_reply(&mut reader, |rehearsal, _| rehearsal.replay(&outline, serve)).unwrap();
    }
}

#[test]
fn a_circuit_goes_past_its_depth_only_when_asked() {
    let x = sample(2, 64);
    let circuit =
        |eval: &Evaluator, a: &Ciphertext| (0..7).try_fold(a.clone(), |power, _| eval.mul(&power, a));
    for rig in bootstrapping(&small(3, 40), 64) {
        let a = rig.secret.encrypt(&Values::new(&x, 1.0).with_slots(64)).unwrap();
        refused(circuit(&rig.eval, &a), &["depth"]);
        rig.check(circuit(&rig.eval.bootstrapping_when_needed(), &a), &zip(&x, &x, |x, _| x.powi(8)), 1e-6);
    }
    let run = DryRun::new(small(3, 40)).unwrap();
    let a = run.key().encrypt(&Values::new(&x, 1.0).with_slots(64)).unwrap();
    circuit(&run.evaluator().bootstrapping_when_needed(), &a).unwrap();
    assert_eq!(run.counts()[&(Operation::Raise, 18)], 2);
    assert_eq!(run.keys_used(), KeySet::new().bootstrapping(64));
}

#[test]
fn keys_from_the_wire_are_all_that_it_takes() {
    use wire::Stored;
    for (parameters, slots, most) in
        [(small(1, 40), 2, 1e-6), (fast(1, 32), 512, 1e-4), (nested(11, 33), 2, 1e-4)]
    {
        let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
        let set = KeySet::new().bootstrapping(slots);
        let bytes = secret.evaluation_keys(&set).unwrap().to_bytes().unwrap();
        let keys = EvaluationKeys::from_bytes(&bytes, secret.context()).unwrap();
        assert!(keys.vet().is_ok() && keys.cover(&set));
        assert!((0.98..1.0).contains(
            &(internal::key_bytes(secret.context().parameters(), &set) as f64 / bytes.len() as f64)
        ));
        let rig = Rig { eval: Evaluator::new(keys), secret };
        let a = rig
            .secret
            .public_key()
            .unwrap()
            .encrypt(&Values::new(&[0.5, -1.0], 1.0).with_slots(slots))
            .unwrap();
        let bytes = rig.eval.bootstrap(&a).unwrap().to_bytes().unwrap();
        rig.check(Ciphertext::from_bytes(&bytes, rig.context()), &[0.5, -1.0], most);
    }
}

#[test]
fn nested_parameters_are_secure_only_from_a_ring_of_2_to_the_15_and_run_dry() {
    let on = |ring, depth| internal::bootstrappable_nested(ring, depth, 33).build();
    assert_eq!(on(1 << 15, 10).unwrap().security(), Some(Security::Bits128));
    refused(on(1 << 14, 1), &["only for 128-bit"]);
    refused(on(1 << 15, 22), &["not secure"]);

    let (run, x) = (DryRun::new(nested(3, 33)).unwrap(), sample(2, 64));
    let a = run.key().encrypt(&Values::new(&x, 1.0).with_slots(64)).unwrap();
    let got = run.key().decrypt(&run.evaluator().bootstrap_real(&a).unwrap()).unwrap();
    assert!(got.iter().zip(&x).all(|(got, want)| (got - want).abs() < 2e-4) && run.bootstraps() == 1);
    refused(run.evaluator().bootstrap(&run.evaluator().add(&a, &a).unwrap()), &["at most ±1"]);
}

#[test]
fn what_cannot_bootstrap_is_refused_at_once() {
    for rig in rigs(&usual(), &KeySet::new()) {
        refused(rig.eval.bootstrap(&rig.encrypt(&[1.0], 1.0)), &["Parameters::bootstrappable", "SEAL"]);
        refused(rig.secret.evaluation_keys(&KeySet::new().bootstrapping(16)), &["cannot bootstrap"]);
    }
    for rig in bootstrapping(&small(1, 40), 16) {
        refused(rig.eval.bootstrap(&rig.encrypt(&[1.0], 1.0)), &["KeySet::bootstrapping(512)"]);
    }
    refused(Context::new(small(1, 40), Engine::Seal), &["seal backend cannot bootstrap"]);
    refused(Parameters::bootstrappable(3, 50), &["30 to 48"]);
    refused(Parameters::bootstrappable(100, 40), &["not secure"]);
    refused(ParameterSpec::bootstrappable(1 << 15, 1, 40).build(), &["not secure"]);
    let mut edited = ParameterSpec::bootstrappable(1 << 17, 1, 40);
    edited.security = Security::Bits192;
    refused(edited.build(), &["only for 128-bit"]);
    edited.base[1] = 60;
    refused(edited.build(), &["ParameterSpec::bootstrappable"]);
}

#[test]
fn secure_parameters_claim_128_bits_and_refuse_keys_past_memory() {
    let parameters = Parameters::bootstrappable(9, 40).unwrap();
    assert_eq!((parameters.ring(), parameters.depth()), (1 << 16, 9));
    assert_eq!(Parameters::bootstrappable(25, 40).unwrap().security(), Some(Security::Bits128));
    let secret = SecretKey::generate(DryRun::new(parameters).unwrap().context()).unwrap();
    refused(secret.evaluation_keys(&KeySet::new().rotations(0..32768)), &["GB of memory", "is free"]);
}
