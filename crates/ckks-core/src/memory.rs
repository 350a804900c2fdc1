//! Refusing work that the machine cannot hold, before it starts.

use ckks_ring::Row;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::{Error, Result};

/// Less than this is not worth asking about.
const SMALL_BYTES: usize = 256 << 20;

/// Refuses unless `needed` bytes of memory are free, and a third more for the allocator's rounding. It passes
/// if the system does not say.
pub fn require_memory(needed: usize) -> Result<()> {
    if needed < SMALL_BYTES {
        return Ok(());
    }
    let needed = needed.saturating_add(needed / 3);
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let in_container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory().min(in_container.unwrap_or(u64::MAX));
    let with_spare = available.saturating_add(Row::spare_bytes() as u64);
    match available == 0 || needed as u64 <= with_spare {
        true => Ok(()),
        false => Err(Error::Memory { needed: needed as u64, available: with_spare }),
    }
}
