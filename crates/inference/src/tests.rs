//! Compiled models beside the models themselves, in the clear and on ciphertexts.

use ckks_core::{Context, Engine, Evaluator, SecretKey, danger};

use crate::Attribute::{Int, Ints};
use crate::circuit::Circuit;
use crate::*;

/// Seeded values in -1..1.
fn sample(seed: usize, count: usize) -> Vec<f64> {
    (0..count).map(|i| ((i * i + 7919 * seed + 1) as f64 * 0.754_877_666).sin()).collect()
}

fn inputs(seed: usize, shape: &[usize]) -> Inputs {
    Inputs::array("inputs", shape, sample(seed, shape.iter().product())).unwrap()
}

fn onnx(sketch: &Sketch) -> Onnx {
    Onnx::from_bytes("model.onnx", &sketch.to_bytes()).unwrap()
}

fn weights(sketch: &mut Sketch, shape: &[usize], gain: f64) -> String {
    let values = sample(sketch.to_bytes().len(), shape.iter().product());
    sketch.weights(shape, &Vec::from_iter(values.iter().map(|value| value * gain)))
}

fn dense(sketch: &mut Sketch, x: &str, [from, to]: [usize; 2]) -> String {
    let [matrix, bias] =
        [weights(sketch, &[from, to], (2.0 / from as f64).sqrt()), weights(sketch, &[to], 0.2)];
    sketch.node("Gemm", &[x, &matrix, &bias], &[])
}

/// Dense layers of these widths, with `activation` between.
fn perceptron(widths: &[usize], activation: &str) -> Onnx {
    let (mut sketch, x) = Sketch::new(&widths[..1]);
    let first = dense(&mut sketch, &x, [widths[0], widths[1]]);
    widths[1..].windows(2).fold(first, |x, pair| {
        let x = sketch.node(activation, &[&x], &[]);
        dense(&mut sketch, &x, [pair[0], pair[1]])
    });
    onnx(&sketch)
}

/// Residual blocks on 2 x 4 x 4 values, a stride, and a dense layer.
fn residual(blocks: usize, activation: &str) -> Onnx {
    residual_on(4, blocks, activation)
}

fn residual_on(side: usize, blocks: usize, activation: &str) -> Onnx {
    let (mut sketch, x) = Sketch::new(&[2, side, side]);
    let x = (0..blocks).fold(x, |x, _| {
        let kernel = weights(&mut sketch, &[2, 2, 3, 3], 0.2);
        let y = sketch.node("Conv", &[&x, &kernel], &[("pads", Ints(&[1; 4]))]);
        let sum = sketch.node("Add", &[&x, &y], &[]);
        sketch.node(activation, &[&sum], &[])
    });
    let kernel = weights(&mut sketch, &[4, 2, 2, 2], 0.4);
    let x = sketch.node("Conv", &[&x, &kernel], &[("strides", Ints(&[2; 2]))]);
    let x = sketch.node("Mul", &[&x, &x], &[]);
    let x = sketch.node("Flatten", &[&x], &[("axis", Int(1))]);
    dense(&mut sketch, &x, [side * side, 3]);
    onnx(&sketch)
}

fn compiled(onnx: &Onnx, calibration: &Inputs, tolerance: f64) -> Model {
    let model = compile(onnx, calibration, &Options { tolerance, ..Options::default() }).unwrap();
    Model::read(&model.to_bytes().unwrap()[..], "model").unwrap()
}

/// One batch on a small ring that is not secure. Each input's outputs, or `None` if the batch overflowed.
fn encrypted(model: &Model, inputs: &Inputs) -> Option<Vec<Option<Vec<f64>>>> {
    let mut model = model.clone();
    let batch = model.packing.batch.min(inputs.count().next_power_of_two());
    let is_narrowed = batch < model.packing.batch;
    if is_narrowed {
        (model.packing.batch, model.interface.batch) = (batch, batch);
    }
    let interface = model.interface.clone();
    let mut spec = interface.sizes.spec();
    if model.packing.batch > 1 || interface.keys.bootstrapping.is_some() {
        spec = interface::Sizes { ring: 1 << 11, ..interface.sizes.clone() }.spec();
    }
    let parameters = danger::insecure_parameters(&spec).unwrap();
    let rows = Vec::from_iter(inputs.rows().map(|row| interface.domain.normalise(row).unwrap()));
    let run = |secret: &SecretKey, evaluator: &Evaluator| {
        let circuit = Circuit::new(model.clone(), secret.context().clone());
        let inputs = interface.encrypt(secret, &rows).unwrap();
        circuit.evaluate(evaluator, &secret.public_key().unwrap(), inputs, |_| Ok(())).unwrap()
    };
    let dry = ckks_core::DryRun::new(parameters.clone()).unwrap();
    run(dry.key(), dry.evaluator());
    let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
    let keys = if is_narrowed { dry.keys_used() } else { interface.keys.set() };
    let results = run(&secret, &Evaluator::new(secret.evaluation_keys(&keys).unwrap()));
    interface.decrypt(&secret, &results, rows.len()).unwrap()
}

#[track_caller]
fn assert_near(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    assert!(
        got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance),
        "{got:?} {want:?} {tolerance}"
    );
}

/// The first `count` calibration inputs keep the tolerance, in the clear and encrypted.
#[track_caller]
fn assert_faithful(onnx: &Onnx, shape: &[usize], tolerance: f64, count: usize) -> Model {
    let model = compiled(onnx, &inputs(1, shape), tolerance);
    let first = inputs(1, &[&[count], &shape[1..]].concat());
    let want = onnx.outputs(&first).unwrap().concat();
    let dry = Vec::from_iter(model.dry_run(&first).unwrap().into_iter().flat_map(Result::unwrap));
    assert_near(&dry, &want, model.interface.tolerance);
    let got = Vec::from_iter(encrypted(&model, &first).unwrap().into_iter().flat_map(Option::unwrap));
    assert_near(&got, &want, model.interface.tolerance);
    model
}

#[test]
fn each_kind_of_activation_keeps_the_tolerance() {
    for activation in ["Relu", "LeakyRelu", "Sigmoid", "Tanh", "Gelu"] {
        assert_faithful(&perceptron(&[5, 7, 3, 2], activation), &[100, 5], 0.005, 16);
    }
}

#[test]
fn a_flood_keeps_the_tolerance_and_lies_far_above_the_noise_that_is_measured() {
    let rms = |a: &[f64], b: &[f64]| {
        (a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / (2 * a.len()) as f64).sqrt()
    };
    let networks =
        [perceptron(&[5, 2], "Relu"), perceptron(&[5, 7, 2], "Sigmoid"), perceptron(&[5, 7, 3, 2], "Relu")];
    for onnx in networks {
        let options = Options { flood: true, tolerance: 0.02, ..Options::default() };
        let mut model = compile(&onnx, &inputs(1, &[100, 5]), &options).unwrap();
        let rows = inputs(1, &[64, 5]);
        let run =
            |model: &Model| Vec::from_iter(encrypted(model, &rows).unwrap().into_iter().flatten().flatten());
        let flooded = [run(&model), run(&model)];
        assert_near(&flooded[0], &onnx.outputs(&rows).unwrap().concat(), model.interface.tolerance);
        let flood = model.interface.flood.unwrap() * model.interface.unit;
        assert!((0.7..1.5).contains(&(rms(&flooded[0], &flooded[1]) / flood)));

        // Under a flood too small to matter, two keys' outputs differ by their noise. A slot's grows with the ring.
        model.interface.flood = Some(1e-18);
        let noise = rms(&run(&model), &run(&model)) * f64::from(model.interface.sizes.ring as u32 >> 11);
        assert!(noise > 0.0 && noise * interface::flood_ratio() < flood, "{noise} {flood}");
    }
}

#[test]
fn a_model_that_needs_bootstrapping_is_not_flooded() {
    let options = Options { flood: true, ..Options::default() };
    let refusal =
        compile(&residual(6, "Relu"), &inputs(1, &[20, 2, 4, 4]), &options).unwrap_err().to_string();
    assert!(refusal.contains("do without flooding"), "{refusal}");
}

#[test]
fn a_smaller_tolerance_takes_a_higher_degree_and_at_last_a_gate() {
    let network = perceptron(&[4, 4, 1], "Relu");
    let degrees = [0.05, 0.003, 5e-5].map(|tolerance| {
        assert_faithful(&network, &[2000, 4], tolerance, 64).network.layers[0].activation.degree()
    });
    assert!(degrees[0] < degrees[1] && degrees[1] < 1024 && degrees[2] > 1024, "{degrees:?}");
}

#[test]
fn convolutions_with_shortcuts_and_strides_keep_the_tolerance() {
    assert_faithful(&residual(1, "Tanh"), &[60, 2, 4, 4], 0.01, 1);
}

#[test]
fn images_share_a_ciphertext_when_asked() {
    let (onnx, shape) = (residual(6, "Relu"), [30, 2, 4, 4]);
    let with = |batch| {
        compile(
            &onnx,
            &inputs(1, &shape),
            &Options { tolerance: 0.02, batch: Some(batch), ..Options::default() },
        )
    };
    let (model, four) = (with(4).unwrap(), inputs(1, &[4, 2, 4, 4]));
    assert_eq!(model.interface.batch, 4);
    let got = Vec::from_iter(encrypted(&model, &four).unwrap().into_iter().flat_map(Option::unwrap));
    assert_near(&got, &onnx.outputs(&four).unwrap().concat(), model.interface.tolerance);
    for batch in [0, 3, 256] {
        assert!(with(batch).unwrap_err().to_string().contains("a power of two up to 128"));
    }
}

#[test]
fn a_small_tolerance_takes_the_precise_bootstrap() {
    let model = assert_faithful(&residual(12, "Tanh"), &[30, 2, 4, 4], 1e-5, 1);
    assert!(matches!(model.interface.sizes.chain, interface::Chain::PreciseBootstrapping));
}

#[test]
fn a_deep_network_is_bootstrapped() {
    let model = assert_faithful(&residual(12, "Relu"), &[30, 2, 4, 4], 0.02, 1);
    assert!(model.steps.iter().any(|step| step.bootstraps));
    assert!(matches!(model.interface.sizes.chain, interface::Chain::NestedBootstrapping));

    // Wider layers take the fast profile, with the same steps.
    let (mut whole, one) = (model.clone(), inputs(1, &[1, 2, 4, 4]));
    whole.interface.sizes.chain = interface::Chain::FastBootstrapping;
    let got = encrypted(&whole, &one).unwrap().remove(0).unwrap();
    assert_near(&got, &residual(12, "Relu").outputs(&one).unwrap()[0], model.interface.tolerance);

    // A server takes exactly the keys that its interface asks for.
    let interface = model.interface.clone();
    let spec = interface::Sizes { ring: 1 << 11, ..interface.sizes }.spec();
    let context = Context::new(danger::insecure_parameters(&spec).unwrap(), Engine::Native).unwrap();
    let secret = SecretKey::generate(&context).unwrap();
    let mut request = ckks_core::wire::Writer::new(Vec::new(), "the request", &context, secret.id()).unwrap();
    request.write_note(&host::Request { model: interface.id }).unwrap();
    ckks_core::internal::write_new_keys(&mut request, &secret, &interface.keys.set()).unwrap();
    let request = request.finish().unwrap();
    host::Host::default().keep_keys(&Circuit::new(model, context), None, &mut &request[..]).unwrap();
}

#[test]
fn an_input_that_leaves_an_interval_never_gets_a_wrong_answer() {
    // Calibration sees only inputs that are nearly equal, so their difference has a narrow interval.
    let (mut sketch, x) = Sketch::new(&[2]);
    let difference = sketch.weights(&[2, 1], &[1.0, -1.0]);
    let x = sketch.node("MatMul", &[&x, &difference], &[]);
    sketch.node("Relu", &[&x], &[]);
    let pair = |(x, gap): (f64, f64)| [x, x - gap];
    let calibration =
        sample(1, 200).into_iter().zip(sample(2, 200).iter().map(|gap| gap / 200.0)).flat_map(pair).collect();
    let model = compiled(&onnx(&sketch), &Inputs::array("inputs", &[200, 2], calibration).unwrap(), 0.02);
    assert!(model.interface.has_alarm);
    let mut outcomes = std::collections::BTreeSet::new();
    for gap in (0..24).map(|step| 0.005 * 1.1f64.powi(step) * f64::from(1 - step % 2 * 2)).chain([0.5]) {
        let both = Inputs::array("inputs", &[2, 2], [(0.1, gap), (0.2, 0.003)].map(pair).concat()).unwrap();
        let Some(outputs) = encrypted(&model, &both) else {
            outcomes.insert("overflow");
            continue;
        };
        assert_near(outputs[1].as_ref().unwrap(), &[0.003], model.interface.tolerance);
        outputs[0].iter().for_each(|got| assert_near(got, &[gap.max(0.0)], model.interface.tolerance));
        assert_eq!(outputs[0].is_some(), model.dry_run(&both).unwrap()[0].is_ok(), "{gap}");
        outcomes.insert(if outputs[0].is_some() { "answer" } else { "alarm" });
    }
    assert_eq!(outcomes.len(), 3, "{outcomes:?}");
}

#[test]
fn results_are_randomised_anew_and_claim_the_bound_of_the_interface() {
    let model = compiled(&perceptron(&[3, 2], "Relu"), &inputs(1, &[20, 3]), 0.005);
    let (parameters, keys) = model.plan().unwrap();
    let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
    let evaluator = Evaluator::new(secret.evaluation_keys(&keys).unwrap());
    let input = model.encrypt(&secret, &inputs(1, &[1, 3])).unwrap();
    let public = secret.public_key().unwrap();
    let [first, second] =
        [(); 2].map(|()| model.evaluate(&evaluator, &public, &input, &|_| ()).unwrap().remove(0));
    let mask = |result| ckks_core::internal::leaky::second_polynomial(result).unwrap();
    assert_ne!(mask(&first), mask(&second));
    assert_eq!(first.bound(), model.interface.bound);
}

#[test]
fn a_damaged_file_is_refused_or_read_and_never_panics() {
    let (mut sketch, x) = Sketch::new(&[1, 4, 4]);
    let kernel = weights(&mut sketch, &[2, 1, 2, 2], 1.0);
    let x = sketch.node("Conv", &[&x, &kernel], &[("pads", Ints(&[1; 4])), ("strides", Ints(&[2, 1]))]);
    let x = sketch.node("MaxPool", &[&x], &[("kernel_shape", Ints(&[2, 2]))]);
    let pads = sketch.list(&[0, 1, 0, 0, 0, 0, 1, 0]);
    let x = sketch.node("Pad", &[&x, &pads], &[]);
    let shape = sketch.list(&[1, -1]);
    let x = sketch.node("Reshape", &[&x, &shape], &[]);
    sketch.node("Softmax", &[&x], &[("axis", Int(1))]);
    let (whole, input) = (sketch.to_bytes(), inputs(1, &[1, 1, 4, 4]));
    let read = |bytes: &[u8]| Onnx::from_bytes("model.onnx", bytes)?.outputs(&input);
    assert!(read(&whole).is_ok());
    for at in 0..whole.len() {
        assert!(read(&whole[..at]).is_err_and(|error| error.to_string().contains("model.onnx")), "{at}");
        for byte in [0, 1, 0x7f, 0xff] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            drop(read(&damaged));
        }
    }
    let file = compiled(&perceptron(&[3, 2], "Relu"), &inputs(1, &[20, 3]), 0.005).to_bytes().unwrap();
    for at in 0..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 1;
        assert!(Model::read(&damaged[..], "model").is_err() && Model::read(&file[..at], "model").is_err());
    }
}

#[test]
fn a_division_of_whole_numbers_is_refused_and_a_bound_at_the_largest_float_is_none() {
    let (mut sketch, x) = Sketch::new(&[1]);
    let ten = sketch.list(&[10]);
    sketch.node("Div", &[&x, &ten], &[]);
    assert!(onnx(&sketch).outputs(&inputs(1, &[5, 1])).unwrap_err().to_string().contains("whole numbers"));

    let (mut sketch, x) = Sketch::new(&[2]);
    let largest = sketch.weights(&[1], &[f32::MAX.into()]);
    sketch.node("Min", &[&x, &largest], &[]);
    assert_near(&onnx(&sketch).outputs(&inputs(1, &[5, 2])).unwrap().concat(), &sample(1, 10), 1e-12);
}

#[test]
fn a_model_that_would_not_fit_in_memory_is_refused() {
    let (mut sketch, x) = Sketch::new(&[1]);
    let shape = sketch.list(&[1 << 20, 1 << 20]);
    sketch.node("Expand", &[&x, &shape], &[]);
    let error = compile(&onnx(&sketch), &inputs(1, &[5, 1]), &Options::default()).unwrap_err().to_string();
    assert!(error.contains("too large") && error.contains("Expand"), "{error}");
}

#[test]
fn a_deep_network_that_fills_the_largest_ring_takes_the_fast_bootstrap() {
    let options = Options { tolerance: 0.1, batch: Some(128), ..Options::default() };
    let model = compile(&residual_on(16, 12, "Tanh"), &inputs(1, &[20, 2, 16, 16]), &options).unwrap();
    let sizes = &model.interface.sizes;
    assert!(matches!(sizes.chain, interface::Chain::FastBootstrapping), "{sizes:?}");

    // Its two ciphertexts share each bootstrap.
    let bootstrapped = Vec::from_iter((0..model.steps.len()).filter(|&layer| model.steps[layer].bootstraps));
    assert!(bootstrapped.iter().any(|layer| model.packing.ciphertexts(layer + 1) == 2));
    assert_eq!(model.summary().unwrap().bootstraps as usize, bootstrapped.len());
    let one = inputs(1, &[1, 2, 16, 16]);
    let got = encrypted(&model, &one).unwrap().remove(0).unwrap();
    assert_near(&got, &model.dry_run(&one).unwrap().remove(0).unwrap(), 0.2 * model.interface.tolerance);
}

#[test]
fn inputs_that_saturate_a_sigmoid_are_named_as_the_cause() {
    let (mut sketch, x) = Sketch::new(&[1]);
    let shift = sketch.weights(&[1], &[-150.0]);
    let x = sketch.node("Add", &[&x, &shift], &[]);
    sketch.node("Sigmoid", &[&x], &[]);
    let error = compile(&onnx(&sketch), &inputs(1, &[20, 1]), &Options::default()).unwrap_err().to_string();
    assert!(error.contains("all 0.000") && error.contains("scaled as in training"), "{error}");
}

#[test]
fn a_client_refuses_an_interface_whose_results_would_not_fit_in_memory() {
    use std::io::{BufRead, BufReader, Write};

    let mut interface = compiled(&perceptron(&[3, 2], "Relu"), &inputs(1, &[20, 3]), 0.005).interface;
    (interface.outputs, interface.width, interface.sizes.ring) = (1 << 20, 1, 1 << 16);
    let body = serde_json::to_string(&interface).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connection =
        protocol::Connection::new(&format!("http://{}", listener.local_addr().unwrap()), None).unwrap();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    let error = Predictor::new(&connection, "model").unwrap_err().to_string();
    assert!(error.contains("memory"), "{error}");
}
