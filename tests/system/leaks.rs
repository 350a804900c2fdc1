use encryptors::{Scheme, danger::allow_leaky};

use super::*;

#[test]
fn nemesis_keeps_the_promised_precision_of_statistics() {
    let (session, _server) = session();
    let session = session.with_encryptor(allow_leaky(Scheme::Nemesis));
    // Blocks share the cached ciphertext's noise, so many alike are the hardest; most blocks of zeros too.
    let lonely = |filler| (0..65_536).map(|i| if i == 7 { 1.02 } else { filler }).collect();
    let gaps = sample(1, 65_536).into_iter().map(|x| if x > 0.2 { f64::NAN } else { 1e9 + x }).collect();
    let columns =
        [("zeros", lonely(0.0)), ("ones", lonely(1.0)), ("gaps", gaps), ("same", vec![3.0; 65_536])];
    statistics::assert_right_in(&session, &columns);
}

#[test]
fn stats_and_score_take_nemesis_only_when_it_is_allowed() {
    let model = r#"{"features": ["x", "y"], "weights": [2, -0.5], "intercept": 0.25}"#;
    let folder = Folder::with(&[("t.csv", "x,y\n1,4\n-2,0\n4,20\n"), ("m.json", model)]);
    let stats = folder.json("stats t.csv --encryptor nemesis --allow-leaky");
    let number = |value: &Value| value.as_f64().unwrap();
    assert!((number(&stats["columns"][0]["mean"]) - 1.0).abs() <= 3e-6);
    assert!((number(&stats["columns"][0]["variance"]) - 9.0).abs() <= 9e-6);
    let scores = folder.json("score t.csv --model m.json --encryptor nemesis --allow-leaky");
    for (row, logit) in [0.25_f64, -3.75, -1.75].into_iter().enumerate() {
        assert!((number(&scores["probabilities"][row]) - 1.0 / (1.0 + (-logit).exp())).abs() <= 1e-5);
    }
    folder.refused("score t.csv --model m.json --encryptor nemesis", &["nemesis", "--allow-leaky"]);
    folder.refused("stats t.csv --encryptor full --allow-leaky", &["full", "single values"]);
}

#[test]
fn the_audit_reads_each_published_scheme_by_its_own_flaw_and_no_safe_one() {
    let folder = Folder::with(&[("taken", "")]);
    folder.refused("audit --out taken", &["taken", "--out"]);
    let report = folder.json("audit --out pictures");
    // The least that repeats, linear algebra and division must recover.
    let floors = [
        ("fresh", [0.0; 3]),
        ("pool", [0.0; 3]),
        ("radix", [0.02, 0.99, 0.0]),
        ("radix-float", [0.0, 0.99, 0.0]),
        ("scan", [0.02, 0.4, 0.0]),
        ("full", [0.02, 0.4, 0.0]),
        ("nemesis", [0.02, 0.0, 0.99]),
    ];
    assert_eq!(report["encryptors"].as_array().unwrap().len(), floors.len());
    for (i, (name, floors)) in floors.into_iter().enumerate() {
        let (found, leaks) = (&report["encryptors"][i], floors != [0.0; 3]);
        let recovered = found["recovered"].as_f64().unwrap();
        assert!(found["name"] == name && found["leaks"] == leaks && (recovered > 0.0) == leaks, "{found}");
        for (j, floor) in floors.into_iter().enumerate() {
            let method = &found["methods"][j];
            assert!(method["wrong"] == 0 && method["recovered"].as_f64().unwrap() >= floor, "{found}");
        }
        let picture = image::open(folder.path().join(format!("pictures/{name}.png"))).unwrap().into_rgb8();
        let pixels = (0..64 * 64).map(|i| (i % 64 * 4, i / 64 * 4));
        let alike = pixels.filter(|&(x, y)| picture[(x, y)] == picture[(x + 66 * 4, y)]).count();
        assert_eq!(alike as f64 / report["unknown_pixels"].as_f64().unwrap(), recovered);
    }
}
