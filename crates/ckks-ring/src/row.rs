//! The buffer that holds one polynomial modulo one prime.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

const CACHE_LINE_WORDS: usize = 8;
const POOL_LIMIT_WORDS: usize = (256 << 20) / 8;

/// Freed buffers by size. The system allocator returns large blocks to the kernel, and faulting
/// them back in costs more than an NTT.
struct Pool {
    shelves: [Vec<Vec<u64>>; usize::BITS as usize],
    words: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> =
        Mutex::new(Pool { shelves: [const { Vec::new() }; usize::BITS as usize], words: 0 });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A power-of-two number of words, aligned to a cache line and recycled when dropped.
pub struct Row {
    buffer: Vec<u64>,
    start: usize,
    len: usize,
    secret: bool,
}

impl Row {
    /// A row with leftover contents, for a caller that overwrites every word.
    pub fn scratch(len: usize) -> Self {
        assert!(len.is_power_of_two());
        let recycled = {
            let mut pool = pool();
            let buffer = pool.shelves[len.ilog2() as usize].pop();
            pool.words -= if buffer.is_some() { len } else { 0 };
            buffer
        };
        let buffer = recycled.unwrap_or_else(|| vec![0; len + CACHE_LINE_WORDS]);
        let start = buffer.as_ptr().align_offset(8 * CACHE_LINE_WORDS) % CACHE_LINE_WORDS;
        Self { buffer, start, len, secret: false }
    }

    /// A row of zeros.
    pub fn zeroed(len: usize) -> Self {
        let mut row = Self::scratch(len);
        row.fill(0);
        row
    }

    /// A row with a copy of `words`.
    pub fn copy_of(words: &[u64]) -> Self {
        let mut row = Self::scratch(words.len());
        row.copy_from_slice(words);
        row
    }

    /// Has the row, and its clones, wiped when dropped.
    #[must_use]
    pub fn secret(mut self) -> Self {
        self.set_secret(true);
        self
    }

    /// Says whether the row is to be wiped when dropped.
    pub fn set_secret(&mut self, secret: bool) {
        self.secret = secret;
    }

    /// The words read as floats.
    pub fn reals(&self) -> &[f64] {
        bytemuck::cast_slice(self)
    }

    /// The words read as floats.
    pub fn reals_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(self)
    }

    /// The words read as bytes, in the machine's order.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        if self.secret {
            self.buffer.fill(0);
            zeroize::optimization_barrier(self.buffer.as_slice());
        }
        let mut pool = pool();
        if pool.words + self.len <= POOL_LIMIT_WORDS {
            pool.words += self.len;
            pool.shelves[self.len.ilog2() as usize].push(std::mem::take(&mut self.buffer));
        }
    }
}

impl Clone for Row {
    fn clone(&self) -> Self {
        let mut row = Self::copy_of(self);
        row.secret = self.secret;
        row
    }
}

impl Deref for Row {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.buffer[self.start..self.start + self.len]
    }
}

impl DerefMut for Row {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[self.start..self.start + self.len]
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row of {} words", self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::Row;

    #[test]
    fn a_secret_row_is_wiped_before_it_is_recycled() {
        // No other test uses these lengths, so each buffer comes straight back.
        for (len, secret, left_behind) in [(2, false, 7), (4, true, 0)] {
            let mut row = Row::copy_of(&vec![7; len]);
            row.set_secret(secret);
            drop((row.clone(), row));
            let recycled = [Row::scratch(len), Row::scratch(len)];
            assert!(recycled.iter().all(|row| row.iter().all(|&word| word == left_behind)));
        }
    }
}
