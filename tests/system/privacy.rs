//! What docs/reference/security.md says that a server learns, and what a client takes on its word.

use std::fs;

use federated::{Dtype, Tensor, Weights};
use imaging::{Format, ImageFile, Raster};

use super::relay::{CIPHERTEXT, COMPACT, END, Frame, NOTE, POLYNOMIAL, PUBLIC_KEY, Relay, SWITCHING_KEY};
use super::*;

/// The fields of notes that hold random ids, a keyed hash or a sealed label.
const IDS: [&str; 4] = ["id", "dataset", "updates", "batch"];
const MODEL: &str = r#"{"features": ["a", "b"], "weights": [0.05, -0.01], "intercept": -4}"#;

/// All of a stream but its key's id, its checksums and the residues of its keys and ciphertexts, whose lengths count.
fn outside_ciphertexts(stream: &[u8]) -> Vec<String> {
    if !stream.starts_with(b"TCIT") {
        return vec![String::from_utf8_lossy(stream).into()];
    }
    let describe = |frame: &Frame| {
        let clear = match frame.kind() {
            NOTE => {
                let mut note: Value = serde_json::from_slice(&frame.payload).unwrap();
                for (name, value) in note.as_object_mut().unwrap() {
                    if IDS.contains(&name.as_str()) {
                        *value = value.to_string().len().into();
                    }
                }
                return note.to_string();
            }
            CIPHERTEXT => 52,
            SWITCHING_KEY => 8,
            PUBLIC_KEY => 4,
            COMPACT | POLYNOMIAL => 0,
            END => 8,
            _ => frame.payload.len(),
        };
        format!("{:?} {:?} of {}", &frame.header[..24], &frame.payload[..clear], frame.payload.len())
    };
    Frame::all(stream).iter().map(describe).collect()
}

/// A folder of inputs, and a server behind a relay.
struct Clinic {
    folder: Folder,
    relay: Relay,
}

impl Clinic {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Folder::with(&[&[("m.json", MODEL)], files].concat());
        Self { relay: Relay::start(&folder.path().join("store")), folder }
    }

    fn with_images(samples: [fn(i32) -> i32; 2]) -> Self {
        let clinic = Self::with(&[]);
        for (name, sample) in ["a.png", "b.png"].into_iter().zip(samples) {
            let image = Raster::new(Format::grey(4, 3, 0..=255), (0..12).map(sample).collect()).unwrap();
            ImageFile::write(clinic.folder.path().join(name), &image, None).unwrap();
        }
        clinic
    }

    fn line(&self, line: &str) -> String {
        line.replace("URL", &self.relay.url)
    }

    /// What the server sees of a command.
    #[track_caller]
    fn view(&self, line: &str) -> Vec<String> {
        self.folder.text(&self.line(line));
        let host = self.relay.url.replace("http://", "");
        let requests = self.relay.requests().into_iter();
        requests
            .flat_map(|sent| [vec![sent.head.replace(&host, "")], outside_ciphertexts(&sent.body)].concat())
            .collect()
    }

    fn file(&self, name: &str) -> Vec<String> {
        outside_ciphertexts(&fs::read(self.folder.path().join(name)).unwrap())
    }
}

#[track_caller]
fn assert_alike([a, b]: &[Clinic; 2], lines: &[&str]) {
    for line in lines {
        let view = a.view(line);
        assert_eq!(view, b.view(line), "{line}");
        assert_eq!(view.is_empty(), !line.contains("URL"), "{line}");
    }
}

fn with_tables(tables: [&str; 2]) -> [Clinic; 2] {
    tables.map(|table| Clinic::with(&[("t.csv", table)]))
}

/// Pairs of one shape. Their values, constant columns, group sizes, the places of their gaps and the names of columns
/// that no model needs all differ.
const SMALL: [[&str; 2]; 3] = [
    ["a,b,g\n61,148,x\n", "a,b,g\n-3000,0,other\n"],
    ["a,b,g\n61,148,x\n61,148,y\n", "a,b,g\n0.001,90,u\n80,400,v\n"],
    [
        "a,b,c,g\n1,,5,x\n2,3,6,x\n4,9,8,y\n3,5,9,x\n",
        "a,b,d,g\n90,7,0,u\n20,1,9e9,v\n55,4,1e9,u\n70,,2e9,v\n",
    ],
];

#[test]
fn tables_of_one_shape_look_alike_in_statistics_and_scores() {
    for tables in SMALL {
        assert_alike(
            &with_tables(tables),
            &["stats t.csv --by g --corr --server URL", "score t.csv --model m.json --server URL"],
        );
    }
}

#[test]
fn a_score_shows_nothing_of_categories_or_terms() {
    let model = r#"{"features": ["a", "g=y", "g=z", "log(a):g=y"], "weights": [0.05, 1, -2, 0.3], "intercept": -4,
        "formula": "log(a) * g", "levels": {"g": ["x", "y", "z"]}}"#;
    for tables in [["a,g\n61,x\n", "a,g\n3,z\n"], ["a,g\n61,x\n5,x\n", "a,g\n80,y\n2,\n"]] {
        let clinics = tables.map(|table| Clinic::with(&[("t.csv", table), ("m.json", model)]));
        assert_alike(&clinics, &["score t.csv --model m.json --server URL"]);
    }
}

#[test]
fn one_patient_looks_like_any_other_to_the_servers_sigmoid() {
    assert_alike(&with_tables(SMALL[0]), &["score t.csv --model m.json --server-sigmoid --server URL"]);
}

#[test]
fn a_column_that_moves_the_logit_far_shows_in_its_weight() {
    let [narrow, wide] = with_tables(["a,b\n1,1\n2,2\n", "a,b\n1,1\n2000,2\n"]);
    let line = "score t.csv --model m.json --server URL";
    assert_ne!(narrow.view(line), wide.view(line));
}

#[test]
fn columns_within_the_same_powers_of_two_look_alike_in_formulas() {
    let clinics = with_tables(["a,b\n65,5\n127,7\n", "a,b\n100,4.5\n99,6\n"]);
    assert_alike(
        &clinics,
        &["eval mean(a*b) t.csv --server URL", "eval a/b t.csv --precision 8 --server URL"],
    );
}

#[test]
fn training_and_association_studies_show_only_their_size() {
    let clinics = with_tables(["a,sick\n0,no\n0,no\n1,no\n2,yes\n", "b,sick\n2,yes\n1,yes\n1,no\n0,no\n"]);
    assert_alike(
        &clinics,
        &[
            "gwas t.csv --label sick --server URL",
            "train t.csv --label sick --encrypted --steps 1 --out out.json --server URL",
        ],
    );
}

#[test]
fn a_stored_set_shows_no_name_or_bound_even_to_a_server_that_holds_the_model() {
    let clinics = with_tables(["a,b,c\n1,,5\n2,3,6\n", "x,b,a\n1e6,40,70\n9e6,,20\n"]);
    assert_alike(
        &clinics,
        &[
            "keygen --out keys",
            "models put risk m.json --server URL",
            "upload t.csv --allow-score --dataset set --keys keys --server URL",
            "upload t.csv --append --batch again --dataset set --keys keys --server URL",
            "stats --dataset set --keys keys --server URL",
            "score --model-name risk --dataset set --keys keys --server URL",
        ],
    );
}

#[test]
fn a_stored_set_shows_how_many_groups_it_has_and_nothing_of_them() {
    let clinics =
        with_tables(["g,a,b\nx,1,\nx,2,3\ny,2,4\n", "g,height,b\ncase,1e6,40\ncontrol,9e6,\n,5,2\n"]);
    assert_alike(
        &clinics,
        &[
            "keygen --out keys",
            "upload t.csv --by g --dataset set --keys keys --server URL",
            "stats --by g --corr --dataset set --keys keys --server URL",
        ],
    );
}

#[test]
fn images_of_one_size_and_depth_look_alike() {
    let clinics = [Clinic::with_images([|_| 0, |_| 0]), Clinic::with_images([|i| 255 - 9 * i, |i| i * i])];
    assert_alike(
        &clinics,
        &[
            "image apply a.png out.png --op mean:3 --server URL",
            "image apply a.png out.png --op invert --layout pixel --server URL",
            "image match a.png b.png --server URL",
            "image match a.png b.png --encryptor pool --server URL",
            "image match a.png b.png --metric l1 --server URL",
            "keygen --for image --out keys",
            "image encrypt a.png --keys keys --out a.tacit",
            "image process a.tacit --op sharpen --keys keys --out b.tacit --server URL",
        ],
    );
    assert_eq!(clinics[0].file("a.tacit"), clinics[1].file("a.tacit"));
}

#[test]
fn scans_look_alike_whatever_their_rescales() {
    let clinics = [["1.0", "0.0"], ["999", "-77"]].map(|[slope, intercept]| {
        let clinic = Clinic::with(&[]);
        crate::images::rescaled(&clinic.folder, "a.dcm", "1.0", "0.0");
        crate::images::rescaled(&clinic.folder, "b.dcm", slope, intercept);
        clinic
    });
    assert_alike(&clinics, &["image match a.dcm b.dcm --server URL", "image apply b.dcm c.dcm --server URL"]);
}

#[test]
fn updates_of_one_model_look_alike() {
    let clinics = [[0.0, 0.0], [-9e4, 0.3]].map(|values| {
        let (clinic, mut weights) = (Clinic::with(&[]), Weights::new("w"));
        weights.tensors.insert("layer".into(), Tensor::new(Dtype::F32, &[2], &values).unwrap());
        weights.save(clinic.folder.path().join("w.st")).unwrap();
        clinic
    });
    assert_alike(
        &clinics,
        &[
            "keygen --for fed --out keys",
            "fed encrypt w.st --keys keys --samples 20 --round 3 --site north --out update",
            "fed aggregate update --out sum --server URL",
        ],
    );
}

#[test]
fn a_reply_that_misstates_its_scale_bound_or_noise_is_refused() {
    let clinic = Clinic::with_images([|i| i, |i| 2 * i]);
    fs::write(clinic.folder.path().join("t.csv"), "a,b,g\n0,1,no\n1,1,no\n2,0,yes\n1,2,yes\n").unwrap();
    clinic.view("keygen --out keys");
    clinic.view("upload t.csv --allow-score --dataset set --keys keys --server URL");
    let lies = [
        (0, 0.999, "scale"),
        (1, 0.9, "bound"),
        (2, 0.9, "noise"),
        (3, 0.9, "error bound"),
        (2, 1e3, "noise"),
    ];
    let lines = [
        ("stats t.csv --encryptor pool", &lies[..]),
        ("stats --dataset set --keys keys", &lies),
        ("score --model m.json --dataset set --keys keys", &lies),
        ("eval mean(a) t.csv --precision 6 --flood 20", &lies[3..4]),
        ("score t.csv --model m.json", &lies[2..3]),
        ("gwas t.csv --label g", &lies[..1]),
        ("train t.csv --label g --encrypted --steps 1 --out out.json", &lies[..1]),
        ("image apply a.png out.png --op mean:3 --encryptor nemesis --allow-leaky", &lies[..1]),
        ("image match a.png b.png --encryptor pool", &lies[..1]),
    ];
    for (line, lies) in lines {
        for &(field, factor, name) in lies {
            clinic.relay.lie(field, factor);
            clinic
                .folder
                .refused(&clinic.line(&format!("{line} --server URL")), &[&format!("a result's {name} is")]);
        }
    }
}

#[test]
fn a_misstated_figure_changes_no_sample_of_an_exact_image() {
    let clinic = Clinic::with_images([|i| 20 * i; 2]);
    let result = || {
        clinic.view("image apply a.png out.png --op gaussian:1 --server URL");
        fs::read(clinic.folder.path().join("out.png")).unwrap()
    };
    let honest = result();
    for field in 0..4 {
        clinic.relay.lie(field, 0.6);
        assert_eq!(result(), honest);
    }
}

#[test]
fn a_result_that_is_only_rounded_comes_with_one_warning_and_no_other_does() {
    let clinic = Clinic::with_images([|i| i, |i| 2 * i]);
    fs::write(clinic.folder.path().join("t.csv"), "a,b,g\n0,1,no\n1,1,no\n2,0,yes\n1,2,yes\n").unwrap();
    fs::create_dir(clinic.folder.path().join("scans")).unwrap();
    for name in ["a.png", "b.png"] {
        fs::copy(clinic.folder.path().join(name), clinic.folder.path().join("scans").join(name)).unwrap();
    }
    for (line, warnings) in [
        ("stats t.csv --by g --corr --server URL", 0),
        ("score t.csv --model m.json --server URL", 0),
        ("score t.csv --model m.json --server-sigmoid --server URL", 1),
        ("eval mean(a) t.csv --precision 6 --server URL", 1),
        ("eval mean(a) t.csv --precision 6 --flood 30 --server URL", 0),
        ("eval mean(a) t.csv --precision 6", 0),
        ("train t.csv --label g --encrypted --steps 1 --out out.json --server URL", 1),
        ("image match a.png b.png --metric l1 --server URL", 0),
        ("image match a.png b.png --encryptor pool --server URL", 0),
        ("image match a.png b.png --encryptor nemesis --allow-leaky --server URL", 1),
        ("image apply scans out --op gaussian:1 --server URL", 0),
        ("image apply scans out --layout pixel --server URL", 0),
        ("image apply scans out --encryptor nemesis --allow-leaky --server URL", 1),
        ("keygen --for image --op invert --out keys", 0),
        ("image encrypt scans --keys keys --out packed", 0),
        ("image decrypt packed --keys keys --out out", 0),
        ("image encrypt scans --keys keys --layout pixel --out pixel", 0),
        ("image decrypt pixel --keys keys --out out", 0),
        ("image encrypt scans --keys keys --layout pixel --encryptor full --allow-leaky --out slots", 0),
        ("image decrypt slots --keys keys --out out", 1),
    ] {
        let done = clinic.folder.command(&clinic.line(line)).output().unwrap();
        let log = String::from_utf8(done.stderr).unwrap();
        assert!(done.status.success(), "{line}: {log}");
        assert_eq!(log.matches("keep them from whoever runs the server").count(), warnings, "{line}: {log}");
    }
}

/// Logits a ten-millionth apart fall on the edges of any rounding.
#[test]
fn scores_are_the_same_under_any_noise() {
    let rows = String::from_iter((0..3000).map(|row| format!("{},0\n", 80.0 + f64::from(row) * 2e-6)));
    let clinic = Clinic::with(&[("t.csv", &format!("a,b\n{rows}"))]);
    let are_alike = |flags: &str| {
        let scores =
            || clinic.folder.json(&format!("score t.csv --model m.json {flags}"))["probabilities"].clone();
        let first = scores();
        (0..5).all(|_| scores() == first)
    };
    assert!(are_alike("") && are_alike("--encryptor pool"));
    // In slots, the same rows show the noise.
    assert!(!are_alike("--encryptor nemesis --allow-leaky"));
}

/// Copies a key folder's files, with each frame changed. Only `keys` gets the secret.
fn copy_keys(folder: &Folder, from: &str, to: &str, change: impl Fn(&mut Frame)) {
    fs::create_dir_all(folder.path().join(to)).unwrap();
    for file in fs::read_dir(folder.path().join(from)).unwrap().map(Result::unwrap) {
        let mut frames = Frame::all(&fs::read(file.path()).unwrap());
        frames.iter_mut().for_each(&change);
        if to == "keys" || file.file_name() != "secret.key" {
            fs::write(folder.path().join(to).join(file.file_name()), Frame::join(frames)).unwrap();
        }
    }
}

#[test]
fn whoever_encrypts_under_anothers_key_is_stopped_or_warned() {
    for (purpose, line) in [
        ("stats", "upload t.csv --append --batch b --dataset set --keys site --server URL"),
        ("image", "image encrypt a.png --keys site --out out"),
        ("fed", "fed encrypt w.st --keys site --samples 3 --out out"),
    ] {
        let (clinic, mut weights) = (Clinic::with_images([|i| i; 2]), Weights::new("w"));
        weights.tensors.insert("layer".into(), Tensor::new(Dtype::F32, &[], &[1.0]).unwrap());
        weights.save(clinic.folder.path().join("w.st")).unwrap();
        fs::write(clinic.folder.path().join("t.csv"), "a\n1\n2\n").unwrap();
        clinic.view(&format!("keygen --for {purpose} --out made"));
        // A key's maker can give it any id.
        copy_keys(&clinic.folder, "made", "keys", |frame| frame.header[39] ^= 1);
        if purpose == "stats" {
            clinic.view("upload t.csv --dataset set --keys keys --server URL");
        }
        let (folder, line) = (&clinic.folder, clinic.line(line));
        let log = || String::from_utf8(folder.command(&line).output().unwrap().stderr).unwrap();

        let hand_out = |change: fn(&mut Vec<u8>)| {
            copy_keys(folder, "keys", "site", |frame| {
                if frame.kind() == PUBLIC_KEY {
                    change(&mut frame.payload);
                }
            });
        };

        hand_out(|_| {});
        assert_eq!(log(), "");
        // The seed stays, and the other polynomial is a constant.
        hand_out(|key| key[36..].fill(0));
        folder.refused(&line, &["public.key", "degenerate"]);
        // There is no seed, and a polynomial that looks uniform stands in its place.
        hand_out(|key| *key = [&[0; 4], &key[36..], &key[36..]].concat());
        let log = log();
        assert!(
            log.starts_with("warning: this public key does not come from a seed") && !log.contains("error")
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_with_no_server_talks_only_to_loopback() {
    if !can_run(&["strace", "true"]) {
        return;
    }
    let folder = Folder::with(&[("t.csv", "age\n30\n40\n")]);
    let mut command = Command::new("strace");
    command.args(["-f", "-e", "trace=%network", env!("CARGO_BIN_EXE_tacit"), "stats", "t.csv"]);
    let done = command.current_dir(folder.path()).output().unwrap();
    let calls = String::from_utf8_lossy(&done.stderr);
    let addressed = Vec::from_iter(calls.lines().filter(|call| call.contains("sa_family=AF_INET")));
    assert!(done.status.success() && addressed.iter().any(|call| call.contains("connect(")), "{calls}");
    assert!(addressed.iter().all(|call| call.contains("inet_addr(\"127.0.0.1\")")), "{calls}");
}
