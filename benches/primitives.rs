//! The suite's primitives at full slots and the top level, but for bootstrapping, which takes gigabytes.

mod harness;

use bench::suite::Level;

fn main() -> std::process::ExitCode {
    harness::run("primitives", 280.0, |harness| {
        for ring in harness::RINGS {
            let cases = Level::Primitives.cases().iter().filter(|case| !case.bootstraps);
            cases.for_each(|case| harness.circuit(case, ring));
        }
    })
}
