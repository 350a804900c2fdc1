//! `v1/updates` was made from safetensors files with the tensors of [`site_a`] and [`site_b`]:
//!
//! ```sh
//! tacit keygen --for fed --weight-range 10 --integer-range 1000 --max-samples 1000 --out keys
//! tacit fed encrypt a.safetensors --keys keys --samples 300 --out a.update
//! tacit fed encrypt b.safetensors --keys keys --samples 100 --out b.update
//! tacit fed aggregate a.update b.update --out sum
//! ```

use std::fs;

use caching::fed::{Dtype, Tensor, Weights};
use serde_json::Value;
use tempfile::TempDir;

use crate::{golden, tacit};

/// `wide` rises by `slope / 256` a place, and runs on into a second ciphertext.
fn model(weight: [f64; 6], bias: [f64; 2], slope: f64, steps: f64, mask: [f64; 2]) -> Weights {
    let wide: Vec<f64> = (0..2100).map(|i| slope * f64::from(i) / 256.0).collect();
    let tensors = [
        ("weight", Tensor::new(Dtype::F32, &[2, 3], &weight)),
        ("bias", Tensor::new(Dtype::F64, &[2], &bias)),
        ("wide", Tensor::new(Dtype::F32, &[2100], &wide)),
        ("steps", Tensor::new(Dtype::I64, &[], &[steps])),
        ("mask", Tensor::new(Dtype::Bool, &[2], &mask)),
    ];
    let mut model = Weights::new("model");
    model.tensors.extend(tensors.map(|(name, tensor)| (name.to_owned(), tensor.unwrap())));
    model.format = Some("pt".into());
    model
}

fn site_a() -> Weights {
    model([1.0, -2.0, 0.5, 4.0, 0.0, -8.0], [0.125, 3.0], 1.0, 10.0, [1.0, 0.0])
}

fn site_b() -> Weights {
    model([5.0, 2.0, 0.5, -4.0, 1.0, 8.0], [-0.375, 7.0], -1.0, 30.0, [0.0, 1.0])
}

fn mean() -> Weights {
    model([2.0, -1.0, 0.5, 2.0, 0.25, -4.0], [0.0, 4.0], 0.5, 15.0, [1.0, 0.0])
}

fn copy() -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    fs::create_dir(scratch.path().join("keys")).unwrap();
    for name in ["keys/public.key", "keys/secret.key", "a.update", "sum"] {
        fs::copy(golden("updates").join(name), scratch.path().join(name)).unwrap();
    }
    scratch
}

#[track_caller]
fn assert_holds(folder: &TempDir, name: &str, (updates, samples): (u64, u64), want: &Weights) {
    let report = tacit(folder.path(), &format!("fed decrypt {name} --keys keys --out out --json"));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["updates"] == updates && report["samples"] == samples, "{report}");
    let got = Weights::read(folder.path().join("out")).unwrap();
    assert!(got.format == want.format && got.tensors.keys().eq(want.tensors.keys()));
    for ((name, got), want) in got.tensors.iter().zip(want.tensors.values()) {
        assert_eq!((got.dtype(), got.shape()), (want.dtype(), want.shape()), "{name}");
        assert!(got.values().zip(want.values()).all(|(got, want)| (got - want).abs() <= 1e-5), "{name}");
    }
}

#[test]
fn the_update_and_the_sum_decrypt_to_their_weights() {
    let folder = copy();
    assert_holds(&folder, "a.update", (1, 300), &site_a());
    assert_holds(&folder, "sum", (2, 400), &mean());
}

#[test]
fn new_updates_under_the_keys_join_the_stored_ones() {
    let folder = copy();
    for (weights, samples, stored, totals) in
        [(site_b(), 100, "a.update", (2, 400)), (mean(), 50, "sum", (3, 450))]
    {
        weights.save(folder.path().join("weights")).unwrap();
        tacit(folder.path(), &format!("fed encrypt weights --keys keys --samples {samples} --out new"));
        tacit(folder.path(), &format!("fed aggregate {stored} new --out joined"));
        assert_holds(&folder, "joined", totals, &mean());
    }
}
