//! A 3 x 3 mean: the server's part by ring, and the whole job by pixels.

mod harness;

use bench::suite::Case;

fn main() -> std::process::ExitCode {
    harness::run("imaging", 60.0, |harness| {
        let [filter, image] = ["filter", "image"].map(|name| Case::named(name).unwrap());
        for ring in [1 << 13, 1 << 14, 1 << 15] {
            harness.circuit(filter, (ring, 1));
        }
        for side in [256, 1024] {
            harness.job(image, side * side);
        }
    })
}
