use std::fs;

use federated::{Dtype, Tensor, Weights};

use super::*;

const SAMPLES: [u64; 3] = [120, 45_000, 3];
const VALUES: usize = 9_000;

pub fn save(folder: &Folder, name: &str, values: &[f64], steps: f64) {
    let mut weights = Weights::new(name);
    weights.format = Some("pt".into());
    weights.tensors.insert("conv.weight".into(), Tensor::new(Dtype::F32, &[values.len()], values).unwrap());
    weights.tensors.insert("bn.steps".into(), Tensor::new(Dtype::I64, &[], &[steps]).unwrap());
    weights.save(folder.path().join(name)).unwrap();
}

/// `keys`, a copy of its public half in `site`, and three updates made with that.
fn federation() -> Folder {
    let folder = Folder::with(&[]);
    folder.text("keygen --for fed --out keys --max-samples 50000");
    fs::create_dir(folder.path().join("site")).unwrap();
    fs::copy(folder.path().join("keys/public.key"), folder.path().join("site/public.key")).unwrap();
    for (i, (samples, encryptor)) in SAMPLES.iter().zip(["fresh", "pool", "fresh"]).enumerate() {
        save(&folder, &format!("{i}.st"), &sample(i, VALUES), 999_999_999.0);
        folder.text(&format!(
            "fed encrypt {i}.st --keys site --samples {samples} --encryptor {encryptor} --out {i}.update"
        ));
    }
    folder
}

#[test]
fn the_mean_is_right_from_files_and_through_a_server() {
    let (folder, server) = (federation(), Embedded::start(Config::default()).unwrap());
    let sites = [0, 1, 2].map(|i| sample(i, VALUES));
    for flag in [String::new(), format!("--server {}", server.url())] {
        folder.text(&format!("fed aggregate 0.update 1.update --out part {flag}"));
        let report = folder.json(&format!("fed aggregate 2.update part --out sum {flag}"));
        assert_eq!((&report["updates"], &report["samples"]), (&3.into(), &45_123.into()));
        assert_eq!(report["run"]["bytes_up"].as_u64().unwrap() > 300_000, !flag.is_empty());
        assert!(report["run"]["security"].as_u64().unwrap() >= 128);

        folder.text("fed decrypt sum --keys keys --out mean.st");
        let mean = Weights::read(folder.path().join("mean.st")).unwrap();
        assert_eq!(mean.format.as_deref(), Some("pt"));
        assert_eq!(mean.tensors["bn.steps"], Tensor::new(Dtype::I64, &[], &[999_999_999.0]).unwrap());
        assert_eq!(mean.tensors["conv.weight"].shape(), [VALUES]);
        for (i, got) in mean.tensors["conv.weight"].values().enumerate() {
            let want: f64 = sites.iter().zip(SAMPLES).map(|(site, n)| site[i] * n as f64 / 45_123.0).sum();
            assert!((got - want).abs() < 1e-6, "{got} for {want}");
        }
    }
}

#[test]
fn a_server_adds_a_large_model_in_slices_and_never_holds_it_whole() {
    let folder = Folder::with(&[]);
    folder.text("keygen --for fed --out keys");
    for site in 0..2 {
        save(&folder, "model.st", &sample(site, 3_500_000), site as f64);
        folder.text(&format!("fed encrypt model.st --keys keys --samples 7 --out {site}.update"));
    }
    // The two updates are past this limit together, so they cannot come in one request.
    let mut config = Config::default();
    config.limits.max_body_mib = 40;
    assert!(folder.path().join("0.update").metadata().unwrap().len() > 30 << 20);
    let server = Embedded::start(config).unwrap();
    folder.text(&format!("fed aggregate 0.update 1.update --out remote --server {}", server.url()));
    folder.text("fed aggregate 0.update 1.update --out local");
    let [remote, local] = ["remote", "local"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert!(remote == local);
}

#[test]
fn a_server_adds_more_updates_than_are_open_at_once() {
    let (folder, server) = (Folder::with(&[]), Embedded::start(Config::default()).unwrap());
    folder.text("keygen --for fed --out keys");
    save(&folder, "model.st", &[0.5, -2.0], 3.0);
    let updates = Vec::from_iter((0..66).map(|site| format!("{site}.update")));
    for update in &updates {
        folder.text(&format!("fed encrypt model.st --keys keys --samples 7 --out {update}"));
    }
    folder.text(&format!("fed aggregate {} --out sum --server {}", updates.join(" "), server.url()));
    assert_eq!(folder.json("fed decrypt sum --keys keys --out mean.st")["samples"], 66 * 7);
    let mean = Weights::read(folder.path().join("mean.st")).unwrap();
    assert!(
        mean.tensors["conv.weight"].values().zip([0.5, -2.0]).all(|(got, want)| (got - want).abs() < 1e-5)
    );
}

#[test]
fn a_bad_update_is_named_and_leaves_no_sum() {
    let (folder, server) = (federation(), Embedded::start(Config::default()).unwrap());
    folder.text("keygen --for fed --out other --max-samples 50000");
    folder.text("fed encrypt 0.st --keys other --samples 1 --out foreign");
    folder.text("fed encrypt 0.st --keys keys --samples 49999 --out heavy");
    save(&folder, "short.st", &[1.0], 1.0);
    folder.text("fed encrypt short.st --keys keys --samples 1 --out short");
    fs::copy(folder.path().join("0.update"), folder.path().join("copy")).unwrap();
    let mut bytes = fs::read(folder.path().join("1.update")).unwrap();
    bytes[100_000] ^= 1;
    fs::write(folder.path().join("flipped"), bytes).unwrap();

    for flag in [String::new(), format!("--server {}", server.url())] {
        for (file, cause) in [
            ("foreign", "under key"),
            ("heavy", "capacity"),
            ("short", "conv.weight"),
            ("copy", "repeats"),
            ("flipped", "damaged"),
            ("1.st", "not written by Tacit"),
            ("keys/public.key", "something else"),
            ("keys/secret.key", "secret"),
            ("absent", "absent"),
        ] {
            folder.refused(&format!("fed aggregate 0.update {file} --out never {flag}"), &[file, cause]);
        }
    }
    let line = format!("fed aggregate 0.update --out never --server {}/elsewhere", server.url());
    folder.refused(&line, &["404"]);
    folder.refused("fed decrypt 0.update --keys other --out never", &["0.update", "key"]);
    folder.refused("fed decrypt flipped --keys keys --out never", &["flipped", "damaged"]);
}

#[test]
fn bad_weights_and_wrong_keys_are_refused() {
    let folder = federation();
    save(&folder, "nan.st", &[0.0, f64::NAN], 1.0);
    let encrypt = |rest: &str| format!("fed encrypt --keys site --samples 1 {rest}");
    folder.refused(&encrypt("nan.st --out never"), &["nan.st", "conv.weight", "NaN"]);
    folder.refused(&encrypt("0.update --out never"), &["0.update", "safetensors"]);
    folder.refused(&encrypt("0.st --out 0.st"), &["is an input"]);
    folder.refused(&encrypt("0.st --out site/public.key"), &["is an input"]);
    folder.refused(&encrypt("0.st --out never --encryptor nemesis"), &["--allow-leaky"]);
    folder.refused(&encrypt("0.st --out never --encryptor nemesis --allow-leaky"), &["--spare-level"]);
    folder.refused(&encrypt("0.st --out never --encryptor radix --allow-leaky"), &["radix", "single values"]);
    folder.refused("fed decrypt 0.update --keys site --out never", &["site", "secret"]);
    folder.refused("fed decrypt 0.update --keys keys --out keys/secret.key", &["secret key"]);
    folder.refused("keygen --for fed --out keys", &["keys", "never overwritten"]);
    folder.refused("fed decrypt sum --keys absent --out mean", &["absent", "tacit keygen --for fed"]);
    folder.refused("keygen --for fed --out never --weight-range NaN", &["range of weights"]);
    folder.refused("keygen --for fed --out never --max-samples 0", &["samples"]);
}

#[test]
fn a_round_of_named_sites_leaves_out_a_mask() {
    let (folder, server) = (Folder::with(&[]), Embedded::start(Config::default()).unwrap());
    folder.text("keygen --for fed --out keys --min-sites 2");
    let mut model = Weights::new("model");
    for (name, value) in [("w", 0.5), ("h.0.mask", f64::NEG_INFINITY), ("h.1.mask", f64::NEG_INFINITY)] {
        model.tensors.insert(name.into(), Tensor::new(Dtype::F32, &[], &[value]).unwrap());
    }
    model.save(folder.path().join("model")).unwrap();
    let encrypt = |rest: &str| format!("fed encrypt model --keys keys --samples 3 {rest}");
    folder.refused(&encrypt("--site a --out never"), &["h.0.mask", "--exclude"]);
    folder.refused(&encrypt("--site a --exclude msk --out never"), &["no tensor \"msk\""]);
    folder.refused(&encrypt("--exclude h.*.mask --out never"), &["2 sites", "--site"]);
    for (site, round, out) in [("a", 2, "a"), ("b", 2, "b"), ("b", 2, "again"), ("c", 1, "stale")] {
        folder.text(&encrypt(&format!("--exclude h.*.mask --site {site} --round {round} --out {out}")));
    }
    for flag in [String::new(), format!("--server {}", server.url())] {
        folder.refused(&format!("fed aggregate a stale --out never {flag}"), &["stale", "round 1"]);
        folder.refused(&format!("fed aggregate a b again --out never {flag}"), &["again", "site \"b\""]);
        assert_eq!(folder.json(&format!("fed aggregate a b --out sum {flag}"))["round"], 2);
        assert_eq!(folder.json("inspect sum")["holds"]["sites"], serde_json::json!(["a", "b"]));
        folder.text("fed decrypt sum --keys keys --round 2 --out mean");
        let mean = Weights::read(folder.path().join("mean")).unwrap().tensors;
        assert_eq!(mean, [("w".into(), model.tensors["w"].clone())].into());
    }
    folder.refused("fed decrypt sum --keys keys --round 3 --out never", &["round 2"]);
    folder.refused("fed decrypt a --keys keys --out never", &["1 of the 2 sites"]);
}

#[test]
fn the_secret_key_halves_an_update_and_a_damaged_one_stops_nothing() {
    let folder = federation();
    save(&folder, "wide.st", &sample(0, 100_000), 1.0);
    let size = |keys: &str| {
        folder.text(&format!("fed encrypt wide.st --keys {keys} --samples 1 --out update"));
        fs::metadata(folder.path().join("update")).unwrap().len()
    };
    let public = size("site");
    assert!(2 * size("keys") < public);
    fs::write(folder.path().join("site/secret.key"), "damaged").unwrap();
    assert_eq!(size("site"), public);
}
