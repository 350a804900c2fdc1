//! A release's `flags.txt` lists each subcommand with its long flags, as `--help` showed them.

use crate::{command, printed, stored};

#[test]
fn help_still_offers_every_subcommand_and_flag() {
    for release in ["v1", "v2"] {
        let list = std::fs::read_to_string(stored(release, "flags.txt")).unwrap();
        let help_of = |path| printed(command(&stored(release, ""), path).arg("--help"));
        assert!(list.lines().count() > 20);
        for line in list.lines() {
            let (path, flags) = line.split_once(':').unwrap();
            let help = help_of(path);
            // Only the start of a line counts, since a description may name another flag.
            let offered: Vec<_> = help
                .lines()
                .filter_map(|line| line.split_whitespace().find(|word| !word.ends_with(',')))
                .collect();
            for flag in flags.split_whitespace() {
                assert!(offered.contains(&flag), "{path} has lost {flag}");
            }
            if let Some((parent, name)) = path.rsplit_once(' ') {
                assert!(
                    help_of(parent).lines().any(|line| line.split_whitespace().next() == Some(name)),
                    "{path} is hidden"
                );
            }
        }
    }
}
