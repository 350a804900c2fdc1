//! Resident memory, from Linux's `/proc`.

use std::fs;

use anyhow::{Context, Result, anyhow};

/// Starts the peak again from what is resident now, so that it leaves out the set-up's.
pub fn reset_peak() -> Result<()> {
    fs::write("/proc/self/clear_refs", "5")
        .map_err(|error| anyhow!("the peak cannot be reset without Linux's /proc/self/clear_refs ({error})"))
}

pub fn peak() -> Result<u64> {
    kibibytes("/proc/self/status", "VmHWM")
}

/// A line such as `VmHWM:  1024 kB`, in bytes.
fn kibibytes(path: &str, field: &str) -> Result<u64> {
    let text = fs::read_to_string(path).map_err(|error| anyhow!("{path} cannot be read ({error})"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    let value = value.and_then(|value| value.trim().parse::<u64>().ok());
    Ok(value.with_context(|| format!("{path} has no {field}"))? * 1024)
}
