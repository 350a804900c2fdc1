//! The buffer that holds one polynomial modulo one prime.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::pool::{Buffer, pool};

/// A power-of-two number of words, aligned to a cache line and recycled when dropped.
pub struct Row {
    buffer: Buffer,
    secret: bool,
}

impl Row {
    /// A row with leftover contents, for a caller that overwrites every word.
    pub fn scratch(len: usize) -> Self {
        assert!(len.is_power_of_two());
        Self { buffer: pool().take(len), secret: false }
    }

    /// The bytes that freed rows hold, ready for new ones.
    pub fn spare_bytes() -> usize {
        pool().spare_bytes()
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

    /// Marks the row as secret, so that it and its clones are wiped when dropped.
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
            self.fill(0);
            zeroize::optimization_barrier(&self[..]);
        }
        pool().put(std::mem::take(&mut self.buffer));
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
        bytemuck::cast_slice(&self.buffer.bytes)
    }
}

impl DerefMut for Row {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.buffer.bytes)
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row of {} words", self.len())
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
