//! Files as release 0.1 stored them, under `v1/`. Every later release must open them, with the same values.

mod datasets;
mod flags;
mod images;
mod keys;
mod models;
mod routes;
mod updates;

use std::path::{Path, PathBuf};

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1").join(name)
}
