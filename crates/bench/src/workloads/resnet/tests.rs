use ckks_core::{Context, ParameterSpec, danger};
use federated::{Dtype, Tensor, Weights};

use super::convolution::Convolution;
use super::*;
use crate::workloads::classify::{classify, distance};
use crate::workloads::tests::{filled, refused};

/// ResNet-8 on images of side 8. Like the real one, it fills half of its ring's slots.
fn small(weights: Weights, settings: Settings, calibration: &Images) -> Result<ResNet> {
    let parameters = danger::insecure_parameters(&ParameterSpec::bootstrappable(1 << 10, DEPTH, SCALE_BITS))?;
    ResNet::new(Network::new(weights)?, calibration, settings, parameters)
}

fn usual(weights: Weights) -> Result<ResNet> {
    small(weights, Settings::default(), &Images::made_up(4, 8))
}

fn weights() -> Weights {
    made_up(4, 1).unwrap()
}

fn with(name: &str, tensor: Tensor) -> Weights {
    let mut weights = weights();
    weights.tensors.insert(name.into(), tensor);
    weights
}

#[test]
fn a_convolution_pads_with_zeros_and_strides_from_the_corner() {
    let input: Vec<f64> = (1..=16).map(f64::from).collect();
    // Ten times the pixel above, plus the pixel to the right.
    let kernel = [0.0, 10.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0];
    let mut output = [0.0; 4];
    Convolution::new([1, 1, 3], 2, |_, _, place| kernel[place]).add(&input, &mut output);
    assert_eq!(output, [2.0, 4.0, 60.0, 82.0]);
}

#[test]
fn shortcuts_put_the_first_channels_in_the_middle() {
    // With no kernels, each layer is its normalisation's constant, plus its shortcut.
    let mut weights = weights();
    for (name, tensor) in &mut weights.tensors {
        *tensor = filled(Dtype::F64, tensor.shape(), f64::from(name.ends_with("running_var")));
    }
    let identity: Vec<f64> = (0..256).map(|at| f64::from(at % 17 == 0)).collect();
    for (name, shape, values) in [
        ("bn1.weight", &[4][..], &[6.0; 4][..]),
        ("bn1.running_var", &[4], &[9.0 - 1e-5; 4]),
        ("bn1.running_mean", &[4], &[-1.0, -2.0, 3.0, -4.0]),
        ("bn1.bias", &[4], &[1.0; 4]),
        ("linear.weight", &[16, 16], &identity),
        ("linear.bias", &[16], &[0.0; 16]),
    ] {
        weights.tensors.insert(name.into(), Tensor::new(Dtype::F64, shape, values).unwrap());
    }
    let want = [&[0.0; 6][..], &[3.0, 5.0, 0.0, 9.0], &[0.0; 6]].concat();
    let (model, images) = (usual(weights).unwrap(), Images::made_up(1, 8));
    assert!(distance(&[model.plain(images.all()[0])], std::slice::from_ref(&want)) < 1e-9);
    let logits = classify(&model, &images, 1, Some(Engine::Native)).unwrap().logits;
    assert!(distance(&logits, &[want]) < 0.1, "{logits:?}");
}

#[test]
fn the_polynomial_is_a_relu() {
    let relu = relu().unwrap();
    for x in (-1000..=1000).map(|step| f64::from(step) / 1000.0) {
        assert!((relu.at(x) - x.max(0.0)).abs() < if x.abs() < 0.1 { 1.3e-3 } else { 5e-5 }, "{x}");
    }
}

#[test]
fn encrypted_logits_are_the_plain_ones() {
    let (model, images) = (usual(weights()).unwrap(), Images::made_up(2, 8));
    let report = classify(&model, &images, 2, Some(Engine::Native)).unwrap();
    assert!(distance(&report.logits[..1], &report.logits[1..]) > 0.1, "the images must matter");
    assert!(report.kept == 2 && report.largest_error < 0.02, "{report:?}");
    assert!(report.run.as_ref().is_some_and(|run| run.largest_noise < 1e-3), "{report:?}");
}

#[test]
fn an_activation_outside_its_interval_is_an_error() {
    let mut grey = Weights::new("grey");
    grey.tensors.insert("images".into(), filled(Dtype::U8, &[1, 8, 8, 3], 115.0));
    let model = small(weights(), Settings::default(), &Images::new(&grey).unwrap()).unwrap();
    let images = Images::made_up(1, 8);
    for engine in [None, Some(Engine::Native)] {
        refused(classify(&model, &images, 1, engine), &["image 0", "after conv1", "--margin"]);
    }
    // Past that check, the polynomial's growth wrecks the ciphertext, and decryption notices.
    let (parameters, keys) = model.plan(Engine::Native).unwrap();
    let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
    let evaluator = Evaluator::new(secret.evaluation_keys(&keys).unwrap());
    let logits = model.evaluate(&evaluator, &model.encrypt(&secret, images.all()[0]).unwrap(), &|_| ());
    assert!(matches!(model.decrypt(&secret, &logits.unwrap()), Err(ckks_core::Error::Implausible { .. })));
}

#[test]
fn weights_load_as_pytorch_saves_them() {
    let logits = |weights| [usual(weights).unwrap().plain(Images::made_up(1, 8).all()[0])];
    for (prefix, dtype, tolerance) in
        [("module.", Dtype::F32, 0.0), ("_orig_mod.module.", Dtype::F16, 0.01), ("", Dtype::BF16, 0.1)]
    {
        let mut saved = Weights::new("saved");
        for (name, tensor) in weights().tensors {
            let converted = Tensor::new(dtype, tensor.shape(), &tensor.values().collect::<Vec<_>>());
            saved.tensors.insert(format!("{prefix}{name}"), converted.unwrap());
        }
        saved.tensors.insert(format!("{prefix}bn1.num_batches_tracked"), filled(Dtype::I64, &[], 391.0));
        assert!(distance(&logits(saved), &logits(weights())) <= tolerance, "{dtype:?}");
    }
}

#[test]
fn weights_of_another_network_are_refused() {
    let float = |shape: &[usize], value| filled(Dtype::F32, shape, value);
    for (name, tensor, words) in [
        ("layer2.0.conv1.weight", float(&[3, 3, 4, 8], 0.0), "needs [8, 4, 3, 3]"),
        ("linear.weight", float(&[16, 10], 0.0), "needs [16, 16]"),
        ("linear.weight", float(&[0, 16], 0.0), "none empty"),
        ("conv1.weight", float(&[1, 3, 3, 3], 0.0), "even number"),
        ("layer2.0.downsample.0.weight", float(&[8, 4, 1, 1], 0.0), "no place"),
        ("layer3.1.conv1.weight", float(&[16, 16, 3, 3], 0.0), "no place"),
        ("bn1.bias", float(&[4], f64::NAN), "NaN at position 0"),
        ("bn1.running_var", float(&[4], -1.0), "negative"),
        ("bn1.running_var", filled(Dtype::F16, &[4], 1e5), "half precision"),
        ("conv1.weight", filled(Dtype::I8, &[4, 3, 3, 3], 1.0), "quantised"),
    ] {
        refused(usual(with(name, tensor)), &["made-up weights", name, words]);
    }
    refused(usual(with("bn1.weight", float(&[4], 1e11))), &["conv1 reaches"]);
    let mut parameters_only = weights();
    parameters_only.tensors.retain(|name, _| !name.contains("running"));
    refused(usual(parameters_only), &["no tensor \"bn1.running_mean\""]);
    refused(usual(Weights::new("empty")), &["empty", "conv1.weight"]);
}

#[test]
fn settings_out_of_range_are_refused() {
    let (images, usual) = (Images::made_up(1, 8), Settings::default);
    for (settings, flag) in [
        (Settings { margin: 0.5, ..usual() }, "--margin"),
        (Settings { margin: f64::NAN, ..usual() }, "--margin"),
        (Settings { mean: vec![125.3, 123.0, 113.9], ..usual() }, "--mean"),
        (Settings { mean: vec![0.5], ..usual() }, "--mean"),
        (Settings { std: vec![0.0; 3], ..usual() }, "--std"),
    ] {
        refused(small(weights(), settings, &images), &[flag]);
    }
    for side in [6, 12] {
        refused(small(weights(), usual(), &Images::made_up(1, side)), &["multiple of 4 up to 8"]);
    }
    refused(small(weights(), usual(), &images).unwrap().plan(Engine::Seal), &["seal", "cannot bootstrap"]);
}
