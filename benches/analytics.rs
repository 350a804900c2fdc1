//! The statistics' kernel by ring, and whole jobs by rows: keys, encryption, HTTP and decryption.

mod harness;

use bench::suite::Case;

fn main() -> std::process::ExitCode {
    harness::run("analytics", 120.0, |harness| {
        let [moments, statistics, score] =
            ["moments", "statistics", "score"].map(|name| Case::named(name).unwrap());
        for ring in [1 << 13, 1 << 14, 1 << 15] {
            harness.circuit(moments, (ring, 2));
        }
        for rows in [1_000, 50_000] {
            harness.job(statistics, rows);
            harness.job(score, rows);
        }
    })
}
