//! `tacit compile` and `tacit predict`.

use std::fs;

use imaging::{Format, ImageFile, Raster};
use inference::Sketch;

use super::relay::{CIPHERTEXT, END, Frame, NOTE, Relay};
use super::*;

const WEIGHTS: [f64; 2] = [0.031_415_926_5, -0.271_828_182_8];

/// `x @ weights`, and then the `operators`.
pub fn onnx(shape: &[usize], weights: &[f64], operators: &[&str]) -> Vec<u8> {
    let (mut sketch, x) = Sketch::new(shape);
    let size: usize = shape.iter().product();
    let weights = sketch.weights(&[size, weights.len() / size], weights);
    let x = sketch.node("Flatten", &[&x], &[]);
    let x = sketch.node("MatMul", &[&x, &weights], &[]);
    operators.iter().fold(x, |x, operator| sketch.node(operator, &[&x], &[]));
    sketch.to_bytes()
}

fn risk([age, dose]: [f64; 2]) -> f64 {
    1.0 / (1.0 + (-age * WEIGHTS[0] - dose * WEIGHTS[1]).exp())
}

/// A logistic model of age and dose, compiled as `risk.tacit`, and three new patients.
pub fn clinic() -> Folder {
    let rows = (0..60).map(|row| format!("{row},P{row},{},{}\n", 20 + row, row % 7));
    let folder = Folder::with(&[
        ("past.csv", &("id,name,age,dose\n".to_owned() + &rows.collect::<String>())),
        ("new.csv", "dose;note;age\n2,5;x;61,125\n;y;30\n1;z;9000\n"),
    ]);
    fs::write(folder.path().join("risk.onnx"), onnx(&[2], &WEIGHTS, &["Sigmoid"])).unwrap();
    let report = folder.text("compile risk.onnx --calibrate past.csv --ignore id --out risk.tacit");
    assert!(report.contains("in this order: age, dose"), "{report}");
    folder
}

fn npy(kind: &str, is_by_column: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_by_column { "True" } else { "False" };
    let header = format!("{{'descr': {kind}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[track_caller]
fn assert_first_outputs(report: &Value, want: &[Option<f64>], tolerance: f64) {
    let got = Vec::from_iter(report["outputs"].as_array().unwrap().iter().map(|outputs| outputs[0].as_f64()));
    let is_near = |(got, want): (&Option<f64>, &Option<f64>)| {
        got.zip(*want).map_or(got == want, |(got, want)| (got - want).abs() <= tolerance)
    };
    assert!(got.len() == want.len() && got.iter().zip(want).all(is_near), "{got:?} {want:?}");
}

#[test]
fn columns_go_by_name_and_an_odd_row_has_a_reason() {
    let folder = clinic();
    let report = folder.json("predict new.csv --model risk.tacit --out out.csv");
    assert_first_outputs(&report, &[Some(risk([61.125, 2.5])), None, None], 1e-5);
    let written = fs::read_to_string(folder.path().join("out.csv")).unwrap();
    let lines = Vec::from_iter(written.lines());
    assert!(lines[0] == "line,output_1,reason" && lines[1].starts_with("2,0.77"), "{written}");
    assert!(
        lines[2].starts_with("3,,") && lines[2].contains("dose") && lines[2].contains("missing"),
        "{written}"
    );
    let warnings = folder.command("predict new.csv --model risk.tacit").output().unwrap().stderr;
    assert!(String::from_utf8(warnings).unwrap().contains("line 4 has no prediction: \"age\" is outside"));
    assert_eq!(folder.json("inspect risk.tacit")["kind"], "compiled model");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&folder.path().join("risk.tacit").metadata().unwrap()) & 0o77,
        0
    );
}

#[test]
fn the_server_gets_only_ciphertexts_and_the_client_no_weight() {
    let folder = clinic();
    let relay = Relay::start(&folder.path().join("store"));
    let url = &relay.url;
    fs::write(folder.path().join("other.onnx"), onnx(&[2], &[-0.02, 0.0], &["Sigmoid"])).unwrap();
    folder.text("compile other.onnx --calibrate past.csv --columns age,dose --out other.tacit");
    let [first, second] = ["risk", "other"].map(|name| {
        folder.text(&format!("models put {name} {name}.tacit --server {url}"));
        let connection = protocol::Connection::new(url, None).unwrap();
        connection.call::<Value>("GET", &format!("/v1/models/{name}/interface"), None).unwrap()
    });
    // All else is the same for any weights.
    for (field, value) in first.as_object().unwrap() {
        assert!(
            second[field] == *value
                || ["id", "sizes", "unit", "bound", "tolerance"].contains(&field.as_str()),
            "{field}"
        );
    }
    folder.refused(&format!("score new.csv --model-name risk --server {url}"), &["never leaves the server"]);

    relay.requests();
    let predict = format!("predict new.csv --model-name risk --server {url} --keys keys");
    let routes = [(); 2].map(|()| {
        assert_first_outputs(&folder.json(&predict), &[Some(risk([61.125, 2.5])), None, None], 1e-5);
        let requests = relay.requests();
        for frame in Frame::all(&requests.last().unwrap().body) {
            let is_id = frame.payload == format!(r#"{{"model":{}}}"#, first["id"]).as_bytes();
            assert!(frame.kind() <= END || frame.kind() == CIPHERTEXT || frame.kind() == NOTE && is_id);
        }
        Vec::from_iter(
            requests
                .iter()
                .map(|request| request.head.split(' ').nth(1).unwrap().replace("/v1/models/risk/", "")),
        )
    });
    assert_eq!(routes, [vec!["interface", "keys", "predict"], vec!["interface", "predict"]]);
    for (field, factor) in [(0, 2.0), (1, 1e3), (2, 1e-9)] {
        relay.lie(field, factor);
        folder.refused(&predict, &["the reply from"]);
    }
}

#[test]
fn a_row_that_overflows_spoils_no_other() {
    let rows =
        sample(1, 200).into_iter().zip(sample(2, 200)).map(|(x, gap)| format!("{x},{}\n", x - gap / 200.0));
    let folder = Folder::with(&[
        ("past.csv", &("a,b\n".to_owned() + &rows.collect::<String>())),
        ("new.csv", "a,b\n0.5,0.497\n0.5,-0.5\n0.1,0.102\n"),
    ]);
    fs::write(folder.path().join("gap.onnx"), onnx(&[2], &[1.0, -1.0], &["Relu"])).unwrap();
    let summary = folder.json("compile gap.onnx --calibrate past.csv --tolerance 0.1 --out gap.tacit");
    let report = folder.json("predict new.csv --model gap.tacit");
    assert_first_outputs(&report, &[Some(0.003), None, Some(0.0)], summary["tolerance"].as_f64().unwrap());
    assert!(report["reasons"][1].as_str().unwrap().contains("unlike"));
}

#[test]
fn arrays_are_read_as_numpy_saves_them() {
    let folder = clinic();
    let doubles = [61.0, 30.0, 2.0, 4.0];
    for file in [
        npy("'<f4'", false, "2, 2", [61f32, 2.0, 30.0, 4.0].map(f32::to_le_bytes).as_flattened()),
        npy("'>f8'", true, "2, 2", doubles.map(f64::to_be_bytes).as_flattened()),
        npy("'|u1'", true, "2, 1, 2", &[61, 30, 2, 4]),
    ] {
        fs::write(folder.path().join("x.npy"), file).unwrap();
        let want = [[61.0, 2.0], [30.0, 4.0]].map(|row| Some(risk(row)));
        assert_first_outputs(&folder.json("predict x.npy --model risk.tacit"), &want, 1e-5);
    }
    for (file, words) in [
        (npy("'<f8'", false, "2, 2", &[0; 31]), "cut short"),
        (npy("'<f8'", false, "4294967296, 4294967296, 3", &[]), "limit"),
        (npy("'<f8'", true, "0, 2", &[]), "one input or more"),
        (npy("'<f8'", false, "1, 3", &[0; 24]), "shape"),
        (npy("'|O'", false, "1, 2", &[0; 16]), "no plain real numbers"),
        (npy(&"[".repeat(500), false, "1, 2", &[]), "no plain real numbers"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "header"),
    ] {
        fs::write(folder.path().join("x.npy"), file).unwrap();
        folder.refused("predict x.npy --model risk.tacit", &["x.npy", words]);
    }
}

#[test]
fn images_are_scaled_and_ordered_as_in_training() {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.path().join("photos")).unwrap();
    let save = |name: &str, width: usize, samples: Vec<i32>| {
        ImageFile::write(
            folder.path().join(name),
            &Raster::new(Format::rgb(width, 2, 0..=255), samples).unwrap(),
            None,
        )
        .unwrap();
    };
    (0..3).for_each(|at| {
        save(&format!("photos/{at}.png"), 2, (0..12).map(|sample| sample * 20 + at).collect())
    });
    // With channels first, value 5 is the green of the second pixel: sample 4 of the file.
    let weights = Vec::from_iter((0..12).map(|at| f64::from(at == 5)));
    fs::write(folder.path().join("m.onnx"), onnx(&[3, 2, 2], &weights, &[])).unwrap();
    folder.text("compile m.onnx --calibrate photos --mean 0.1,0.2,0.3 --std 0.5 --out m.tacit");
    let want = [82.0, 80.0].map(|green| Some((green / 255.0 - 0.2) / 0.5));
    assert_first_outputs(&folder.json("predict photos/2.png photos/0.png --model m.tacit"), &want, 1e-5);
    let warning =
        folder.command("compile m.onnx --calibrate photos --out plain.tacit").output().unwrap().stderr;
    assert!(String::from_utf8(warning).unwrap().contains("--mean and --std"));
    fs::write(folder.path().join("raw.npy"), npy("'|u1'", false, "1, 3, 2, 2", &[200; 12])).unwrap();
    folder.refused("compile m.onnx --calibrate raw.npy --mean 0.5 --out x", &["raw.npy", "200"]);
    let deep = Raster::new(Format::rgb(2, 2, 0..=65535), vec![4000; 12]).unwrap();
    ImageFile::write(folder.path().join("deep.png"), &deep, None).unwrap();
    folder.refused("predict deep.png --model m.tacit", &["deep.png", "8 bits"]);
    save("wide.png", 3, vec![0; 18]);
    folder.refused("predict wide.png --model m.tacit", &["wide.png", "3 x 2", "resize"]);
    folder.refused("predict photos wide.png --model m.tacit", &["wide.png", "differ in size"]);
}

#[test]
fn refusals_name_their_cause() {
    let folder = clinic();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("sine.onnx", &onnx(&[2], &WEIGHTS, &["Sin"]));
    write("short.csv", b"age\n30\n");
    write("typo.csv", format!("id,age,dose\n{}4,4O,1\n", "1,30,2\n".repeat(40)).as_bytes());
    write("cut.tacit", &fs::read(folder.path().join("risk.tacit")).unwrap()[..100]);
    for (line, words) in [
        ("compile sine.onnx --calibrate past.csv --ignore id --out x", &["sine.onnx", "Sin_", "lacks"][..]),
        ("compile risk.onnx --calibrate past.csv --out x", &["3 numeric columns", "takes 2", "--ignore"]),
        ("compile risk.onnx --calibrate past.csv --ignore idd --out x", &["idd"]),
        ("compile risk.onnx --calibrate typo.csv --out x", &["age", "4O"]),
        ("compile risk.onnx --calibrate past.csv --ignore id --tolerance 5 --out x", &["--tolerance"]),
        ("compile risk.onnx --calibrate past.csv --out risk.onnx", &["is an input"]),
        ("compile past.csv --calibrate past.csv --out x", &["past.csv", "no ONNX"]),
        ("predict short.csv --model risk.tacit", &["short.csv", "dose"]),
        ("predict new.csv --model risk.onnx", &["risk.onnx", "compile"]),
        ("predict new.csv --model cut.tacit --out x", &["cut.tacit", "damaged"]),
    ] {
        folder.refused(line, words);
    }
}

#[test]
fn whole_numbers_in_a_table_are_no_pixels_and_a_new_volume_can_hold_the_keys() {
    let folder = clinic();
    let rows = String::from_iter((0..60).map(|row| format!("{},{}\n", 90 + 2 * row, row % 30)));
    fs::write(folder.path().join("whole.csv"), format!("sbp,dose\n{rows}")).unwrap();
    let summary = folder.json("compile risk.onnx --calibrate whole.csv --out whole.tacit");
    assert!(summary["pixels"].is_null() && summary["features"][0] == "sbp", "{summary}");

    fs::create_dir_all(folder.path().join("keys/lost+found")).unwrap();
    folder.text("predict new.csv --model risk.tacit --keys keys");
    assert!(folder.path().join("keys/secret.key").exists());
}

#[test]
fn only_a_model_that_is_not_flooded_warns_of_its_noise() {
    let folder = clinic();
    let Relay { url, .. } = &Relay::start(&folder.path().join("store"));
    folder.text("compile risk.onnx --calibrate past.csv --ignore id --flood --out flooded.tacit");
    for (name, warns) in [("risk", true), ("flooded", false)] {
        folder.text(&format!("models put {name} {name}.tacit --server {url}"));
        let done = folder
            .command(&format!("predict new.csv --model-name {name} --server {url} --json"))
            .output()
            .unwrap();
        assert_eq!(String::from_utf8(done.stderr).unwrap().contains("the encryption's noise"), warns);
        let report = serde_json::from_slice(&done.stdout).unwrap();
        assert_first_outputs(&report, &[Some(risk([61.125, 2.5])), None, None], 5e-3);
    }
}
