//! The program that `fuzz/run` builds.
#![no_main]
#![allow(missing_docs, reason = "the macro's functions have none")]

use std::sync::LazyLock;
use std::{env, fs, panic, path};

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("start this with fuzz/run");
    TARGETS.iter().find(|(known, _)| *known == name).expect("there is no such target").1()
});

libfuzzer_sys::fuzz_target!(
    init: {
        // Its hook ends the program even for a library's panic that Tacit catches.
        drop(panic::take_hook());
        let corpus = path::PathBuf::from(env::var_os("FUZZ_CORPUS").expect("start this with fuzz/run"));
        for (number, seed) in TARGET.seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("cannot write the corpus");
        }
    },
    |input: &[u8]| { (TARGET.parse)(input); }
);
