use super::*;

#[cfg(not(feature = "seal"))]
#[test]
fn a_build_without_seal_says_how_to_get_it() {
    Folder::with(&[("t.csv", "x\n1\n2\n")])
        .refused("stats t.csv --backend seal", &["feature `seal`", "cmake"]);
}

#[cfg(feature = "seal")]
#[test]
fn each_engine_serves_each_engine() {
    use ckks_core::Engine::{Native, Seal};

    let lonely = (0..20_000).map(|i| if i == 7 { 1.02 } else { 0.0 }).collect();
    let gaps = sample(1, 20_000).into_iter().map(|x| if x > 0.2 { f64::NAN } else { 1e9 + x }).collect();
    let columns = [("lonely", lonely), ("gaps", gaps)];
    for (client, engine) in [(Seal, Seal), (Seal, Native), (Native, Seal)] {
        let mut config = Config::default();
        config.engine = engine;
        let server = Embedded::start(config).unwrap();
        let session = Session::new(Client::new(&server.url(), None).unwrap()).with_engine(client);
        statistics::assert_right_in(&session, &columns);
    }
}

#[cfg(feature = "seal")]
#[test]
fn the_demo_runs_on_seal() {
    assert!(Folder::with(&[]).text("demo --backend seal --json").contains("\"seal\""));
}
