//! Energy, from the RAPL counters in Linux's powercap tree.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

/// A counter wraps after a minute or more at full power, so readings this close miss no wrap.
const PERIOD: Duration = Duration::from_secs(1);

/// The processor packages' counters.
pub struct Rapl {
    packages: Vec<Package>,
    microjoules: u64,
}

struct Package {
    counter: PathBuf,
    /// The value after which the counter starts again from zero.
    range: u64,
    latest: u64,
}

/// Counts energy until it is stopped.
pub struct Meter {
    stop: Sender<()>,
    reader: JoinHandle<Result<u64>>,
}

impl Rapl {
    pub fn of_this_machine() -> Result<Self> {
        Self::under(Path::new("/sys/class/powercap"))
    }

    fn under(root: &Path) -> Result<Self> {
        let mut packages = Vec::new();
        for zone in fs::read_dir(root).into_iter().flatten().flatten() {
            // AMD's have this name too. The other zones, `intel-rapl-mmio` among them, overlap these.
            let is_rapl = zone.file_name().to_string_lossy().starts_with("intel-rapl:");
            let zone = zone.path();
            if is_rapl && fs::read_to_string(zone.join("name")).is_ok_and(|name| name.starts_with("package"))
            {
                let (counter, range) = (zone.join("energy_uj"), number(&zone.join("max_energy_range_uj"))?);
                packages.push(Package { latest: number(&counter)?, counter, range });
            }
        }
        let root = root.display();
        ensure!(!packages.is_empty(), "{root} has no RAPL package; virtual machines seldom have one");
        Ok(Self { packages, microjoules: 0 })
    }

    pub fn start(mut self) -> Result<Meter> {
        let (stop, stopped) = mpsc::channel();
        let read = move || loop {
            let goes_on = stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout);
            self.read()?;
            if !goes_on {
                return Ok(self.microjoules);
            }
        };
        Ok(Meter { stop, reader: thread::Builder::new().name("rapl".into()).spawn(read)? })
    }

    fn read(&mut self) -> Result<()> {
        for Package { counter, range, latest } in &mut self.packages {
            let now = number(counter)?;
            ensure!(now.max(*latest) <= *range, "{} is past its own range", counter.display());
            self.microjoules += if now >= *latest { now - *latest } else { *range - *latest + now };
            *latest = now;
        }
        Ok(())
    }
}

impl Meter {
    /// The joules since the counters were found.
    pub fn stop(self) -> Result<f64> {
        drop(self.stop);
        let microjoules = self.reader.join().map_err(|_| anyhow!("the RAPL reader stopped"))??;
        ensure!(microjoules > 0, "the RAPL counters did not move; measure for longer");
        Ok(microjoules as f64 / 1e6)
    }
}

fn number(path: &Path) -> Result<u64> {
    let name = path.display();
    match fs::read_to_string(path) {
        Ok(text) => text.trim().parse().map_err(|_| anyhow!("{name} does not hold a number")),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!("only root may read {name}; run as root, or have its permissions widened")
        }
        Err(error) => bail!("{name} cannot be read ({error})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZONES: [(&str, &str); 5] = [
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:1", "package-1"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl:2", "psys"),
        ("intel-rapl-mmio:0", "package-0"),
    ];

    fn set(root: &Path, microjoules: &str) {
        for (zone, name) in ZONES {
            fs::create_dir_all(root.join(zone)).unwrap();
            for (file, text) in
                [("name", name), ("max_energy_range_uj", "1000000"), ("energy_uj", microjoules)]
            {
                fs::write(root.join(zone).join(file), format!("{text}\n")).unwrap();
            }
        }
    }

    #[test]
    fn packages_add_up_through_many_wraps() {
        let root = tempfile::tempdir().unwrap();
        set(root.path(), "900000");
        let mut rapl = Rapl::under(root.path()).unwrap();
        for microjoules in ["100000", "800000", "50000"] {
            set(root.path(), microjoules);
            rapl.read().unwrap();
        }
        set(root.path(), "150000");
        assert_eq!(rapl.start().unwrap().stop().unwrap(), 2.0 * 1.25);
    }

    #[test]
    fn what_cannot_be_read_says_why() {
        let root = tempfile::tempdir().unwrap();
        let why =
            || Rapl::under(root.path()).and_then(Rapl::start).and_then(Meter::stop).unwrap_err().to_string();
        assert!(why().contains("has no RAPL package"));
        for (text, reason) in [("5", "did not move"), ("x", "not hold a number"), ("1000001", "past its own")]
        {
            set(root.path(), text);
            assert!(why().contains(reason), "{}", why());
        }
    }
}
