//! Gathering a matrix's entries into its diagonals.

use super::{Diagonals, require_slots};
use crate::memory::require_memory;
use crate::{Complex64, Result};

/// The entries so far of a matrix that repeats its first `period` rows, each time shifted right by as many columns.
pub struct Entries {
    pub(super) slots: usize,
    period: usize,
    by_offset: Vec<Vec<Complex64>>,
    rows: usize,
    diagonals: usize,
}

impl Entries {
    /// None yet.
    ///
    /// # Errors
    /// If no ring has so many slots.
    pub fn new(slots: usize, period: usize) -> Result<Self> {
        require_slots(slots)?;
        Ok(Self { slots, period, by_offset: vec![Vec::new(); slots], rows: 0, diagonals: 0 })
    }

    /// Adds to one entry.
    ///
    /// # Errors
    /// If that is outside the matrix, or not finite, or the diagonals will not fit in memory.
    #[inline]
    pub fn add(&mut self, row: usize, column: usize, value: Complex64) -> Result<()> {
        let Self { slots, period, .. } = *self;
        ensure!(
            row < period && column < slots && value.is_finite(),
            "the entry at row {row}, column {column} is not a finite number inside {slots} slots; \
             correct it, or use more slots"
        );
        self.rows = self.rows.max(row + 1);
        if value != Complex64::ZERO {
            let diagonal = &mut self.by_offset[column.wrapping_sub(row) & (slots - 1)];
            if diagonal.is_empty() {
                if self.diagonals.is_power_of_two() {
                    require_memory(self.diagonals * period * size_of::<Complex64>())?;
                }
                *diagonal = vec![Complex64::ZERO; period];
                self.diagonals += 1;
            }
            diagonal[row] += value;
        }
        Ok(())
    }

    /// The diagonals, and how many rows the matrix has.
    pub(super) fn finish(mut self) -> (Diagonals, usize) {
        if self.diagonals == 0 {
            self.by_offset[0] = vec![Complex64::ZERO; self.period];
        }
        let diagonals = self.by_offset.into_iter().enumerate().filter(|(_, diagonal)| !diagonal.is_empty());
        (diagonals.collect(), self.slots - self.period + self.rows)
    }
}
