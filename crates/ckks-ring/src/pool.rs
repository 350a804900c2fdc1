//! The memory of rows. They are carved from slabs, since an allocator rounds a row's size up by as much as a half.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::BytesMut;

const CACHE_LINE: usize = 64;
/// With their gaps, so many rows just fit a power of two, which suits an allocator.
const SLAB_ROWS: usize = 63;
/// The gap between rows. Without it, the same position of every row would compete for one set of the cache.
const STAGGER: usize = 4 * CACHE_LINE;
/// The pool may keep this much even when no row is in use.
const RESERVE: usize = 256 << 20;

/// One row's part of a slab. The slab is freed with the last of them.
#[derive(Default)]
pub(crate) struct Buffer {
    pub bytes: BytesMut,
    slab: u64,
}

/// Freed buffers by size. The system allocator returns large blocks to the kernel, and faulting
/// them back in costs more than an NTT. It keeps as much as is in use, because the temporaries of a
/// computation grow with its keys, and gives that back as the rows in use are dropped.
pub(crate) struct Pool {
    shelves: [Vec<Buffer>; usize::BITS as usize],
    slabs: u64,
    free: usize,
    used: usize,
    reserve: usize,
    /// The bytes that were shelved since the last search for empty slabs.
    unsearched: usize,
}

pub(crate) fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool::new(RESERVE));
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    const fn new(reserve: usize) -> Self {
        let shelves = [const { Vec::new() }; usize::BITS as usize];
        Self { shelves, slabs: 0, free: 0, used: 0, reserve, unsearched: 0 }
    }

    pub fn spare_bytes(&self) -> usize {
        self.free
    }

    /// The buffer that was freed last, which is the likeliest to be in cache.
    pub fn take(&mut self, words: usize) -> Buffer {
        let size = words * size_of::<u64>();
        let shelf = &mut self.shelves[size.ilog2() as usize];
        if shelf.is_empty() {
            let stride = size.next_multiple_of(CACHE_LINE) + STAGGER;
            let mut slab = BytesMut::zeroed(SLAB_ROWS * stride);
            let start = slab.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            self.slabs += 1;
            self.free += SLAB_ROWS * size;
            shelf.extend((0..SLAB_ROWS).rev().map(|row| {
                let mut bytes = slab.split_off(start + row * stride);
                bytes.truncate(size);
                Buffer { bytes, slab: self.slabs }
            }));
        }
        (self.free, self.used) = (self.free - size, self.used + size);
        shelf.pop().unwrap_or_default()
    }

    pub fn put(&mut self, buffer: Buffer) {
        let size = buffer.bytes.len();
        self.shelves[size.ilog2() as usize].push(buffer);
        (self.free, self.used, self.unsearched) =
            (self.free + size, self.used - size, self.unsearched + size);
        // A search reads every shelf, so it waits until there may be something to find.
        if self.free > self.reserve.max(self.used) && self.unsearched > self.free / 8 {
            self.trim(size.ilog2() as usize);
        }
    }

    /// Frees empty slabs while too much is shelved: first those of other sizes, which are left from work on another ring.
    fn trim(&mut self, own: usize) {
        self.unsearched = 0;
        for size in (0..self.shelves.len()).rev().filter(|&size| size != own).chain([own]) {
            let excess = self.free.saturating_sub(self.reserve.max(self.used));
            let mut shelved = HashMap::<u64, usize>::new();
            self.shelves[size].iter().for_each(|buffer| *shelved.entry(buffer.slab).or_default() += 1);
            let mut wanted = 0..(excess >> size).div_ceil(SLAB_ROWS);
            shelved.retain(|_, rows| *rows == SLAB_ROWS && wanted.next().is_some());
            self.shelves[size].retain(|buffer| !shelved.contains_key(&buffer.slab));
            self.free -= (shelved.len() * SLAB_ROWS) << size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLAB: usize = SLAB_ROWS * 64;

    #[test]
    fn the_pool_keeps_as_much_as_is_in_use_and_then_only_its_reserve() {
        let mut pool = Pool::new(2 * SLAB);
        let mut rows = Vec::from_iter((0..20 * SLAB_ROWS).map(|_| pool.take(8)));
        assert!(rows.iter().all(|row| row.bytes.as_ptr().addr() % CACHE_LINE == 0));
        let mut shelved_after = |slabs| {
            rows.drain(..slabs * SLAB_ROWS).for_each(|row| pool.put(row));
            pool.spare_bytes() / SLAB
        };
        let [half, most, all] = [10, 4, 6].map(&mut shelved_after);
        assert!(half == 10 && (5..=7).contains(&most) && all <= 2, "{half}, {most}, {all}");
    }

    #[test]
    fn a_slab_with_a_row_in_use_is_used_again() {
        let mut pool = Pool::new(0);
        let rows = Vec::from_iter((0..4 * SLAB_ROWS).map(|_| pool.take(8)));
        let (_kept, freed): (Vec<_>, Vec<_>) =
            rows.into_iter().enumerate().partition(|(at, _)| at % SLAB_ROWS == 0);
        let count = freed.len();
        freed.into_iter().for_each(|(_, row)| pool.put(row));
        assert!((0..count).all(|_| pool.take(8).slab <= 4));
    }
}
