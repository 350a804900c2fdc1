//! `v1/flags.txt` lists each subcommand of `tacit` with its long flags, as `--help` showed them in release 0.1.

use std::path::Path;
use std::process::Command;

use crate::golden;

/// Runs the command in `folder`, and gives what it printed.
#[track_caller]
pub fn tacit(folder: &Path, line: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tacit"));
    let done = command.args(line.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn help_still_offers_every_subcommand_and_flag() {
    let list = std::fs::read_to_string(golden("flags.txt")).unwrap();
    assert!(list.lines().count() > 20);
    for line in list.lines() {
        let (path, flags) = line.strip_prefix("tacit").unwrap().split_once(':').unwrap();
        let help = tacit(&golden(""), &format!("{path} --help"));
        // Only the start of a line counts, since a description may name another flag.
        let offered: Vec<_> = help
            .lines()
            .filter_map(|line| line.split_whitespace().find(|word| !word.ends_with(',')))
            .collect();
        for flag in flags.split_whitespace() {
            assert!(offered.contains(&flag), "tacit{path} has lost {flag}");
        }
        if let Some((parent, name)) = path.rsplit_once(' ') {
            let help = tacit(&golden(""), &format!("{parent} --help"));
            assert!(
                help.lines().any(|line| line.split_whitespace().next() == Some(name)),
                "{path} is hidden"
            );
        }
    }
}
