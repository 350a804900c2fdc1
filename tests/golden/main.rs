//! Files as each release stored them: 0.1 under `v1/`, and 0.2 under `v2/`. Every later release must open them, with
//! the same values.

mod datasets;
mod flags;
mod images;
mod keys;
mod models;
mod release_0_2;
mod routes;
mod updates;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn stored(release: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(release).join(name)
}

fn golden(name: &str) -> PathBuf {
    stored("v1", name)
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        return fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

/// A command `line` that starts with the name of one of Tacit's programs, to run in `folder`.
fn command(folder: &Path, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let name = format!("{}{}", words.next().unwrap(), std::env::consts::EXE_SUFFIX);
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_tacit")).with_file_name(name));
    command.args(words).current_dir(folder).env_remove("TACIT_TOKEN").env_remove("TACIT_PASSPHRASE");
    command
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let done = command.output().expect("build the programs with `cargo build --bins`");
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[track_caller]
fn tacit(folder: &Path, line: &str) -> String {
    printed(&mut command(folder, &format!("tacit {line}")))
}
