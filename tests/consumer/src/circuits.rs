//! `ckks-core`: parameters, keys, the evaluator, the planner and the wire.

use ckks_core::formula::{Circuit, Formula, FormulaPlan, Goal, Limit, Measured};
use ckks_core::wire::{Fault, KeyFolder, Reader, Stored, Writer};
use ckks_core::{
    Accumulator, Approximate, Approximation, Backend, Chebyshev, Ciphertext, Complex64, Context, DryRun,
    EncryptedVector, Engine, Error, EvaluationKeys, Evaluator, Flooding, Function, KeyId, KeySet, LinearMap,
    MatrixAlgorithm, MatrixProduct, Outcome, ParameterSpec, Parameters, Plaintext, Plan, Planner, PublicKey,
    Result, Scaling, SecretKey, Security, Totals, Values, danger,
};
use serde_json::{Value, json};

fn secret_for(parameters: Parameters) -> Result<SecretKey> {
    SecretKey::generate(&Context::new(parameters, Engine::Native)?)
}

fn both_sides(depth: usize, keys: &KeySet) -> Result<(SecretKey, Evaluator)> {
    let secret = secret_for(Parameters::fitting(depth, 40, 1e4)?)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(keys)?);
    Ok((secret, evaluator))
}

#[track_caller]
fn assert_near(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?} for {want:?}");
}

/// The values are right to a thousandth, and within the bound that the ciphertext states.
#[track_caller]
fn assert_holds(secret: &SecretKey, result: &Ciphertext, want: &[f64]) {
    assert_near(&secret.decrypt(result).unwrap(), want, result.error_bound().min(1e-3));
}

#[test]
fn types_cross_threads_and_keep_their_traits() {
    fn shared<T: Send + Sync + std::fmt::Debug + 'static>() {}
    fn cloned<T: Clone + Send + Sync + std::fmt::Debug + 'static>() {}
    fn compared<T: Clone + PartialEq>() {}
    fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    shared::<(SecretKey, Plaintext, LinearMap, MatrixProduct, Accumulator, DryRun, FormulaPlan)>();
    cloned::<(Context, Evaluator, PublicKey, EvaluationKeys, Ciphertext, EncryptedVector, Totals)>();
    cloned::<(Plan, KeyFolder<Value>, Values<'static>)>();
    compared::<(Parameters, ParameterSpec, Planner, KeySet, KeyId, Engine, Security, Scaling, Flooding)>();
    compared::<(Chebyshev, Approximation, Function, Formula, Goal, Circuit, Outcome, Approximate)>();
    is_error::<Error>();
    is_error::<Fault>();
}

#[test]
fn parameters_are_built_and_checked() -> Result<()> {
    let mut spec = ParameterSpec::new(8192, &[60, 40, 40, 60], 40);
    assert_eq!((&spec.base[..], &spec.levels[..], &spec.special[..]), (&[60][..], &[40, 40][..], &[60][..]));
    assert_eq!((spec.ring, spec.scale_bits, spec.digit_primes), (8192, 40, 1));
    let parameters = spec.build()?;
    assert_eq!((parameters.ring(), parameters.slots(), parameters.depth()), (8192, 4096, 2));
    assert_eq!((parameters.log_qp(), parameters.primes().len()), (200, 4));
    assert_eq!((parameters.security(), parameters.scaling()), (Some(Security::Bits128), Scaling::Flexible));
    assert!(!parameters.can_bootstrap() && (5e5..=524_288.0).contains(&parameters.capacity()));

    spec.security = Security::Bits192;
    let Err(Error::Insecure { ring, log_qp, security, bound, ring_needed, .. }) = spec.build() else {
        panic!()
    };
    assert_eq!((ring, log_qp, security, ring_needed), (8192, 200, 192, Some(16384)));
    assert_eq!(bound, Security::Bits192.max_log_qp(8192));
    assert_eq!([Security::default().bits(), Security::Bits256.bits()], [128, 256]);
    spec.ring = 1000;
    assert!(matches!(spec.build(), Err(Error::Parameters(_))));
    spec.ring = 1024;
    assert_eq!(danger::insecure_parameters(&spec)?.security(), None);

    let context = Context::new(parameters.clone(), "native".parse()?)?;
    let backend: &dyn Backend = context.backend();
    assert_eq!((backend.name(), context.parameters()), (Engine::default().name(), &parameters));
    assert!(!backend.kernel().is_empty() && Engine::available().contains(&Engine::Native));
    assert_eq!(Engine::Seal.name(), "seal");
    Ok(())
}

#[test]
fn arithmetic_gives_the_right_values() -> Result<()> {
    let (secret, e) = both_sides(2, &KeySet::new().products())?;
    let public: PublicKey = secret.public_key()?;
    let x = secret.encrypt(&Values::new(&[1.0, -2.0, 3.0], 4.0))?;
    let y = public.encrypt(&Values::new(&[0.5, 0.25, -1.0], 1.0).at_level(1))?;
    assert_eq!((x.len(), x.is_empty(), x.bound(), x.level(), y.level()), (3, false, 4.0, 2, 1));
    assert_eq!((x.key_id(), x.slots()), (public.id(), x.context().parameters().slots()));
    assert!(0.0 < x.noise() && x.noise() < x.error_bound());
    let plain = Plaintext::new(e.context(), &[2.0, 3.0, 4.0])?;
    let encoded = Plaintext::encode(public.context(), &Values::new(&[2.0, 3.0, 4.0], 4.0))?;
    let mut sum: Accumulator = e.accumulator();
    sum.add(&x)?;
    sum.add_product(&x, &y)?;
    sum.add_plain_product(&x, &plain)?;
    for (result, want) in [
        (e.add(&x, &y)?, [1.5, -1.75, 2.0]),
        (e.sub(&x, &y)?, [0.5, -2.25, 4.0]),
        (e.sub(&x, &x)?, [0.0; 3]),
        (e.negate(&x)?, [-1.0, 2.0, -3.0]),
        (e.mul(&x, &y)?, [0.5, -0.5, -3.0]),
        (e.square(&x)?.assume_bound(9.0)?, [1.0, 4.0, 9.0]),
        (e.add_plain(&x, &plain)?, [3.0, 1.0, 7.0]),
        (e.sub_plain(&x, &encoded)?, [-1.0, -5.0, -1.0]),
        (e.mul_plain(&x, &encoded)?, [2.0, -6.0, 12.0]),
        (e.add_scalar(&x, 0.5)?, [1.5, -1.5, 3.5]),
        (e.rescale(&e.mul_scalar(&x, 0.5)?)?, [0.5, -1.0, 1.5]),
        (e.weighted_sum(&[(&x, 0.5), (&y, 2.0)])?, [1.5, -0.5, -0.5]),
        (e.lower(&x, 0)?, [1.0, -2.0, 3.0]),
        (e.compact(&x)?, [1.0, -2.0, 3.0]),
        (sum.finish()?, [3.5, -8.5, 12.0]),
        (Evaluator::keyless(secret.context(), secret.id()).add(&x, &y)?, [1.5, -1.75, 2.0]),
        (Evaluator::new(public).mul_scalar(&x, 3.0)?, [3.0, -6.0, 9.0]),
    ] {
        assert_holds(&secret, &result, &want);
    }
    Ok(())
}

#[test]
fn what_would_be_wrong_is_refused() -> Result<()> {
    let (secret, e) = both_sides(1, &KeySet::new().products())?;
    let encrypt = |value: f64, bound| secret.encrypt(&Values::new(&[0.0, value], bound));
    assert!(matches!(encrypt(f64::NAN, 1.0), Err(Error::NotFinite { position: 1, .. })));
    assert!(matches!(encrypt(2.0, 1.0), Err(Error::PastBound { position: 1, value: 2.0, bound: 1.0, .. })));
    assert!(matches!(e.square(&encrypt(1.0, 1e9)?), Err(Error::Range { .. })));
    let x = encrypt(1.0, 1.0)?;
    assert!(matches!(e.square(&e.square(&x)?), Err(Error::Depth { needed: 2, available: 1, .. })));
    assert!(matches!(e.rotate(&x, 1), Err(Error::MissingKey { .. })));
    assert!(matches!(e.weighted_sum(&[]), Err(Error::Argument(_))));
    assert!(matches!(secret.decrypt(&x.clone().assume_bound(0.5)?), Err(Error::Implausible { .. })));
    let other = SecretKey::generate(secret.context())?;
    let Err(Error::WrongKey { made_under, given, .. }) = other.decrypt(&x) else { panic!() };
    assert_eq!((made_under, given), (secret.id(), other.id()));
    let elsewhere = Context::new(Parameters::fitting(0, 30, 1.0)?, Engine::Native)?;
    assert!(matches!(e.add_plain(&x, &Plaintext::new(&elsewhere, &[1.0])?), Err(Error::WrongContext)));
    Ok(())
}

#[test]
fn every_scaling_multiplies() -> Result<()> {
    for (scaling, name) in [
        (Scaling::Flexible, "flexible"),
        (Scaling::FlexibleExt, "flexible-ext"),
        (Scaling::FixedAuto, "fixed-auto"),
        (Scaling::FixedManual, "fixed-manual"),
    ] {
        assert_eq!((name.parse::<Scaling>()?, scaling.to_string()), (scaling, name.to_owned()));
        let mut spec = ParameterSpec::new(8192, &[50, 40, 40, 50], 40);
        spec.scaling = scaling;
        let secret = secret_for(spec.build()?)?;
        let e = Evaluator::new(secret.evaluation_keys(&KeySet::new().products())?);
        let square = e.square(&secret.encrypt(&Values::new(&[1.5], 2.0))?)?;
        assert_holds(&secret, &e.square(&e.rescale(&square)?)?, &[5.0625]);
    }
    Ok(())
}

#[test]
fn values_move_between_slots() -> Result<()> {
    let set = KeySet::new().rotations([1, -1]).conjugation().union(KeySet::new().slot_sums().totals());
    let secret = secret_for(Parameters::fitting(1, 40, 1e6)?)?;
    let keys = secret.evaluation_keys(&set)?;
    assert!(keys.cover(&set) && !keys.cover(&KeySet::new().products()));
    assert!(set.memory_bytes(secret.context().parameters()) > 1 << 20);
    let vector = keys.public_key().encrypt_vector(&[0.5; 10_000], 1.0)?;
    let e = Evaluator::new(keys);

    let x = secret.encrypt(&Values::new(&[1.0, 2.0, 3.0, 4.0], 4.0).with_slots(4))?;
    assert_holds(&secret, &e.rotate(&x, 1)?, &[2.0, 3.0, 4.0, 1.0]);
    assert_holds(&secret, &e.rotate_many(&x, &[1, -1])?[1], &[4.0, 1.0, 2.0, 3.0]);
    assert_holds(&secret, &e.sum_slots(&x)?, &[10.0]);
    let z = e.conjugate(&secret.encrypt(&Values::complex(&[Complex64::new(1.0, 2.0)], 3.0))?)?;
    assert!((secret.decrypt_complex(&z)?[0] - Complex64::new(1.0, -2.0)).norm() < 1e-4);
    assert!((danger::decrypt_unrounded(&secret, &z)?[0].im + 2.0).abs() < 1e-4);

    let totals: Totals = e.totals(&[x.clone(), e.negate(&x)?])?;
    let found: Vec<Approximate> = secret.decrypt_totals(&totals)?;
    assert_near(&[found[0].value, found[1].rounded()], &[10.0, -10.0], 1e-3);
    assert!(found[0].noise < 1e-3 && Outcome::from(x).totalled(&totals).bound >= 10.0);

    assert_eq!((vector.len(), vector.is_empty()), (10_000, false));
    assert_eq!(vector.chunks().iter().map(Ciphertext::len).sum::<usize>(), 10_000);
    let ones = secret.encrypt_vector(&[1.0; 10_000], 1.0)?;
    let sums = vector.map(|a| e.mul_scalar(a, 3.0))?.zip_with(&ones, |a, b| e.add(a, b))?;
    assert_near(&secret.decrypt_vector(&sums)?, &[2.5; 10_000], 1e-4);
    assert_near(&secret.decrypt(&sums.sum(&e)?)?, &[25_000.0], 0.01);
    Ok(())
}

#[test]
fn functions_become_polynomials() -> Result<()> {
    let series = Chebyshev::new(vec![1.0, 0.0, 2.0], -1.0..=1.0)?;
    assert_eq!((series.coefficients(), series.interval()), (&[1.0, 0.0, 2.0][..], -1.0..=1.0));
    assert_eq!((series.degree(), series.error(), series.at(0.5)), (2, 0.0, 0.0));
    assert_eq!(serde_json::from_value::<Chebyshev>(json!(series)).unwrap(), series);
    let cubic = Chebyshev::interpolate(|x| x * x * x, -2.0..=2.0, 3)?;
    let cosine = Chebyshev::approximate(f64::cos, -1.0..=1.0, 1e-5)?;
    let sigmoid: Approximation = Function::Sigmoid.approximate(-2.0..=2.0, 1e-4, 0.01)?;
    assert!(sigmoid.holds_from() == 0.0 && sigmoid.degrees().iter().sum::<usize>() > 1);

    let (secret, e) = both_sides(6, &KeySet::new().products())?;
    let values = [-1.0, 0.25, 0.5];
    let x = secret.encrypt(&Values::new(&values, 1.0))?;
    assert_holds(&secret, &e.polynomial(&x, &series)?, &values.map(|x| 4.0 * x * x - 1.0));
    assert_holds(&secret, &e.polynomial(&x, &cubic)?, &values.map(|x| x * x * x));
    assert_holds(&secret, &e.polynomial(&x, &cosine)?, &values.map(f64::cos));
    assert_holds(&secret, &e.function(&x, &sigmoid)?, &values.map(|x| 1.0 / (1.0 + (-x).exp())));

    for (function, low, want) in [
        (Function::Tanh, -4.0, 2f64.tanh()),
        (Function::Exp, -4.0, 2f64.exp()),
        (Function::Log, 1.0, 2f64.ln()),
        (Function::Inverse, 1.0, 0.5),
        (Function::Sqrt, 0.0, 2f64.sqrt()),
        (Function::Power(1.5), 1.0, 8f64.sqrt()),
        (Function::Abs, -4.0, 2.0),
        (Function::Relu, -4.0, 2.0),
        (Function::Sign, -4.0, 1.0),
    ] {
        assert_near(
            &[function.at(2.0), function.approximate(low..=4.0, 1e-3, 0.1)?.at(2.0)],
            &[want; 2],
            1e-3,
        );
    }
    Ok(())
}

#[test]
fn matrices_multiply() -> Result<()> {
    let maps = [
        LinearMap::from_matrix(2, &[[1.0, 2.0], [0.0, 3.0]])?,
        LinearMap::from_entries(2, [(0, 0, 1.0), (0, 1, 2.0), (1, 1, 3.0)])?,
        LinearMap::from_diagonals(2, [(0, vec![1.0, 3.0]), (1, vec![2.0, 0.0])])?,
    ];
    for map in maps {
        let (secret, e) = both_sides(1, &map.keys())?;
        let x = secret.encrypt(&Values::new(&[1.0, 2.0], 2.0).with_slots(2))?;
        assert_holds(&secret, &e.transform(&x, &map)?, &[5.0, 6.0]);
        assert_eq!(map.diagonals(), 2);
    }
    for algorithm in [MatrixAlgorithm::Skew, MatrixAlgorithm::Replicate] {
        let product = MatrixProduct::new(2, algorithm)?;
        let (secret, e) = both_sides(algorithm.depth(), &product.keys())?;
        let slots = product.pack(&[[1.0, 2.0], [3.0, 4.0]])?;
        let a = secret.encrypt(&Values::new(&slots, 4.0).with_slots(product.slots()))?;
        assert_holds(&secret, &e.mul_matrices(&a, &a, &product)?, &[7.0, 10.0, 15.0, 22.0]);
        assert_eq!(product.side(), 2);
    }
    Ok(())
}

#[test]
fn bootstrapping_gives_levels_back() -> Result<()> {
    let secure = Parameters::bootstrappable(2, 40)?;
    assert_eq!(
        (secure.can_bootstrap(), secure.depth(), secure.security()),
        (true, 2, Some(Security::Bits128))
    );
    let run = DryRun::new(secure)?;
    run.evaluator().bootstrap(&run.key().encrypt(&Values::new(&[0.5], 1.0).with_slots(2))?)?;
    assert_eq!(run.bootstraps(), 1);

    let secret = secret_for(danger::insecure_parameters(&ParameterSpec::bootstrappable(1024, 2, 40))?)?;
    let e = Evaluator::new(secret.evaluation_keys(&KeySet::new().bootstrapping(2))?);
    let spent = secret.encrypt(&Values::new(&[0.5, -1.0], 1.0).with_slots(2).at_level(0))?;
    for fresh in [e.bootstrap(&spent)?, e.bootstrap_real(&spent)?] {
        assert_eq!(fresh.level(), 2);
        assert_holds(&secret, &fresh, &[0.5, -1.0]);
    }
    let square = e.bootstrapping_when_needed().square(&spent)?;
    assert_holds(&secret, &square, &[0.25, 1.0]);
    assert!(danger::assume_error(square.clone(), 0.0)?.error_bound() < square.error_bound());
    Ok(())
}

fn sum_of_squares(e: &Evaluator, key: &SecretKey) -> Result<Ciphertext> {
    e.sum_slots(&e.square(&key.encrypt(&Values::new(&[1.0, 2.0, 3.0], 4.0).with_slots(4))?)?)
}

#[test]
fn a_dry_run_finds_keys_and_costs() -> Result<()> {
    let run = DryRun::new(Parameters::fitting(1, 40, 100.0)?)?;
    assert_holds(run.key(), &sum_of_squares(run.evaluator(), run.key())?, &[14.0]);
    let secret = secret_for(run.context().parameters().clone())?;
    let e = Evaluator::new(secret.evaluation_keys(&run.keys_used())?);
    assert_holds(&secret, &sum_of_squares(&e, &secret)?, &[14.0]);
    let memory = run.memory();
    assert!(memory.keys > 0 && memory.total() >= memory.keys + memory.tables + memory.values);
    let (prediction, source) = run.predict(Engine::Native)?;
    assert!(prediction.seconds > 0.0 && !format!("{}{source}", prediction.coverage).is_empty());
    assert!(run.key().public_key()?.to_bytes().is_err());
    Ok(())
}

#[test]
fn a_plan_keeps_its_tolerance() -> Result<()> {
    let mut planner = Planner::default();
    (planner.security, planner.scaling, planner.least_ring) =
        (Security::Bits192, Scaling::Flexible, Some(8192));
    (planner.scale_bits, planner.first_bits) = (Some(40), Some(50));
    (planner.seal_profile, planner.bootstrap) = (true, false);
    let circuit = |run: &DryRun| sum_of_squares(run.evaluator(), run.key());
    let plan: Plan = planner.plan(1e-3, circuit)?;
    assert!(plan.parameters.security() >= Some(Security::Bits192) && plan.parameters.ring() >= 8192);
    assert_eq!((plan.spec.build()?, plan.bootstraps()), (plan.parameters.clone(), 0));
    let Outcome { level, bound, error, noise, .. } = plan.outcome;
    assert!(level == 0 && bound >= 14.0 && noise < error && error <= 1e-3);
    assert!(plan.key_bytes() > plan.ciphertext_bytes() && !plan.explanation().is_empty());
    assert!(plan.predict(Engine::Native)?.0.seconds > 0.0);

    let secret = secret_for(plan.parameters.clone())?;
    assert_holds(
        &secret,
        &sum_of_squares(&plan.evaluator(secret.evaluation_keys(&plan.keys)?), &secret)?,
        &[14.0],
    );
    assert!(matches!(planner.plan(1e-30, circuit), Err(Error::Imprecise { .. })));
    Ok(())
}

#[test]
fn a_flooded_result_keeps_its_planned_error() -> Result<()> {
    let flooding = Flooding::new(30, 1)?;
    let plan = Planner::default()
        .plan(0.01, |run| Ok(flooding.outcome(&sum_of_squares(run.evaluator(), run.key())?)))?;
    let secret = secret_for(plan.parameters.clone())?;
    let result = sum_of_squares(&plan.evaluator(secret.evaluation_keys(&plan.keys)?), &secret)?;
    assert!(flooding.deviation(&result) > 1000.0 * result.noise());
    assert_near(&secret.decrypt_flooded(&result, flooding)?, &[14.0], 0.01);
    Ok(())
}

#[test]
fn a_formula_is_planned_sent_and_run() -> Result<()> {
    let formula = Formula::parse("x * y - mean(x)")?;
    assert_eq!(formula.columns(), ["x", "y"]);
    let mut goal = Goal::new(vec![0.0..=4.0, -1.0..=1.0], 3);
    assert_eq!((goal.ranges.len(), goal.rows), (2, 3));
    (goal.bits, goal.headroom_bits, goal.gap_bits, goal.batch) = (12.0, 2.0, 8, Some(2));
    (goal.flooding, goal.planner) = (None, Planner::default());
    let planned: FormulaPlan = formula.plan(&goal)?;
    assert!(planned.promised_bits >= 12.0 && planned.predicted_bits >= 12.0 && planned.holds_from > 0.0);
    assert_eq!((planned.slots, planned.limits.len()), (2, 0));

    let secret = secret_for(planned.plan.parameters.clone())?;
    let e = planned.plan.evaluator(secret.evaluation_keys(&planned.plan.keys)?);
    let blocks = planned.encrypt(&secret, &[&[1.0, 2.0, 3.0], &[1.0, 0.5, -1.0]])?;
    let circuit: Circuit = serde_json::from_value(json!(planned.circuit())).unwrap();
    let (values, error_bound) = planned.decrypt(&secret, &circuit.run(&e, &blocks)?)?;
    assert_near(&values, &[-1.0, -1.0, -5.0], error_bound.min(planned.error_bound));
    assert!(planned.encrypt(&secret, &[&[1.0, 2.0, 5.0], &[0.0; 3]]).is_err());
    let Measured { bits, error, largest, seconds, .. } = planned.verify(Engine::Native)?;
    assert!(error <= planned.error_bound && bits > 0.0 && largest > 0.0 && seconds >= 0.0);

    goal.bits = 200.0;
    assert!(matches!(formula.plan(&goal), Err(Error::Unattainable { bits: 200.0, .. })));
    assert!(Formula::parse("x +").is_err());
    Ok(())
}

#[test]
fn a_formula_refuses_a_value_in_its_gap() -> Result<()> {
    let mut goal = Goal::new(vec![-1.0..=1.0], 2);
    (goal.bits, goal.gap_bits) = (6.0, 3);
    let planned = Formula::parse("sign(x)")?.plan(&goal)?;
    let Limit { term, holds_from, .. } = &planned.limits[0];
    assert_eq!((term.as_str(), *holds_from), ("sign(x)", 0.125));
    let run = DryRun::new(planned.plan.parameters.clone())?;
    assert!(matches!(planned.encrypt(run.key(), &[&[0.5, 0.01]]), Err(Error::NearZero { row: Some(1), .. })));
    Ok(())
}

#[test]
fn keys_and_ciphertexts_are_stored_and_sent() -> Result<()> {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().join(name);
    let (secret, set) = (secret_for(Parameters::fitting(1, 40, 100.0)?)?, KeySet::new().products());
    KeyFolder::create(path("keys"), "ages", json!({ "most": 9.0 }), &secret, &set)?;
    let folder = KeyFolder::<Value>::open(path("keys"), "ages", Engine::Native)?;
    assert_eq!((folder.note(), folder.id()), (&json!({ "most": 9.0 }), secret.id()));
    assert!(KeyFolder::<Value>::open(path("keys"), "heights", Engine::Native).is_err());

    secret.save(path("secret"))?;
    secret.public_key()?.save(path("public"))?;
    let x = PublicKey::load(path("public"), Engine::Native)?.encrypt(&Values::new(&[3.0], 9.0))?;
    let mut bytes = x.to_bytes()?;
    assert_holds(&folder.secret()?, &Ciphertext::from_bytes(&bytes, folder.context())?, &[3.0]);
    bytes.pop();
    let cut = Ciphertext::from_bytes(&bytes, folder.context());
    assert!(matches!(cut, Err(Error::Wire { fault: Fault::Damaged(_), .. })));
    let mistaken = EvaluationKeys::load(path("secret"), Engine::Native);
    assert!(matches!(mistaken, Err(Error::Wire { fault: Fault::SecretKey, .. })));

    let mut writer = Writer::new(Vec::new(), "request", secret.context(), secret.id())?;
    writer.write_note(&"square")?;
    writer.write(folder.keys())?;
    writer.write(&x)?;
    let request = writer.finish()?;
    let mut reader = Reader::new(&request[..], "request", Engine::Native)?;
    reader.limit_keys(1 << 30);
    assert_eq!(
        (reader.key_id(), reader.context().parameters()),
        (secret.id(), secret.context().parameters())
    );
    assert_eq!(reader.read_note::<String>()?, "square");
    Evaluator::new(reader.read::<EvaluationKeys>()?).square(&reader.read()?)?.save(path("reply"))?;
    reader.finish()?;
    let reply = Reader::open(path("reply"), Engine::Native)?.read()?;
    assert_holds(&SecretKey::load(path("secret"), Engine::Native)?, &reply, &[9.0]);

    let mut reader = Reader::in_context(&request[..], "request", secret.context())?;
    assert!(matches!(reader.read::<Totals>(), Err(Error::Wire { fault: Fault::Unexpected { .. }, .. })));
    Ok(())
}
