//! Fuzz targets. No input may make one panic, hang or run out of memory.

mod formulas;
mod messages;
mod onnx;
mod plans;
mod table;
mod tenseal;
mod wire;

use std::fs;
use std::path::{Path, PathBuf};

type Parse = dyn Fn(&[u8]) -> bool + Send + Sync;
type Make = fn() -> Target;

/// A parser, and inputs to start from.
pub struct Target {
    /// Inputs that it accepts.
    pub seeds: Vec<Vec<u8>>,
    /// Reads an input, uses what it read, and says whether it was accepted.
    pub parse: Box<Parse>,
}

/// Each target, by name.
pub const TARGETS: [(&str, Make); 7] = [
    ("wire", wire::target),
    ("messages", messages::target),
    ("plans", plans::target),
    ("formulas", formulas::target),
    ("tables", table::target),
    ("onnx", onnx::target),
    ("tenseal", tenseal::target),
];

impl Target {
    fn new<S: Into<Vec<u8>>>(
        seeds: impl IntoIterator<Item = S>,
        parse: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { seeds: seeds.into_iter().map(Into::into).collect(), parse: Box::new(parse) }
    }
}

/// The files under `path`, which starts at this crate, in order of name.
fn files(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths.iter().flat_map(files).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The short run: each target's seeds, and seeded changes to them.
    #[test]
    fn no_target_panics_on_small_changes_to_its_seeds() {
        for (name, make) in TARGETS {
            let (Target { seeds, parse }, mut random) = (make(), fastrand::Rng::with_seed(7));
            seeds.iter().enumerate().for_each(|(at, seed)| assert!(parse(seed), "{name}: seed {at}"));
            let accepted = (0..300).filter(|_| {
                let mut input = random.choice(&seeds).unwrap().clone();
                // Headers come first, so most changes go near the start.
                let reach = input.len().min(64 << random.u32(..10));
                let (at, from) = (random.usize(..reach), random.usize(..reach));
                match random.u8(..4) {
                    0 => input[at] = random.u8(..),
                    1 => input.insert(at, input[from]),
                    2 => input.truncate(at),
                    _ => input[at] ^= 1 << random.u8(..8),
                }
                parse(&input)
            });
            assert!((1..300).contains(&accepted.count()), "{name} takes every change, or none");
        }
    }
}
