//! Whole jobs against an embedded server: keys, encryption, HTTP and decryption.
#![allow(missing_docs, reason = "Criterion's macros make public functions")]

use analytics::{Client, Model, Session, Table};
use analytics_server::{Config, Embedded};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};

const COLUMNS: usize = 30;

fn jobs(c: &mut Criterion) {
    let server = Embedded::start(Config::default()).unwrap();
    let session = Session::new(Client::new(&server.url(), None).unwrap());
    let names: Vec<String> = (0..COLUMNS).map(|i| format!("x{i}")).collect();
    let model = Model::new(names.clone(), vec![0.1; COLUMNS], 0.0).unwrap();
    for rows in [1_000, 100_000] {
        let column = |(i, name): (usize, &String)| {
            (name.clone(), (0..rows).map(|row| ((row + i) as f64).sin()).collect())
        };
        let table = Table::from_columns("cohort", names.iter().enumerate().map(column).collect()).unwrap();
        let mut group = c.benchmark_group(format!("analytics/{rows}"));
        group.sample_size(10).sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(rows as u64));
        group.bench_function("statistics", |bench| {
            bench.iter(|| session.statistics(&table.numeric().0).unwrap())
        });
        group.bench_function("score", |bench| bench.iter(|| session.score(&table, &model).unwrap()));
        group.finish();
    }
}

criterion_group!(benches, jobs);
criterion_main!(benches);
