//! One encrypted channel of one tile, and filtering it.

use ckks_core::{Ciphertext, Evaluator, Result};

use crate::Grid;
use crate::tiling::BLOCKS_ACROSS;

/// Rows of ciphertexts.
pub(crate) struct Plane(pub Vec<Vec<Ciphertext>>);

impl Plane {
    /// Replaces each ciphertext by `change(its index, it)`, in parallel.
    pub fn map(self, change: impl Fn(usize, Ciphertext) -> Result<Ciphertext> + Sync) -> Result<Self> {
        let row = |(y, row): (usize, Vec<Ciphertext>)| {
            let first = y * row.len();
            fan_out::try_map(row.into_iter().enumerate(), |(x, ciphertext)| change(first + x, ciphertext))
        };
        fan_out::try_map(self.0.into_iter().enumerate(), row).map(Self)
    }

    /// Lays `weights` with their top left corner on each place. So the picture moves up and left by the
    /// filter's reach, into its margin, and only the next block across and the next down are ever needed.
    pub fn filter(self, evaluator: &Evaluator, weights: &Grid, packed: bool) -> Result<Self> {
        let [height, width] = weights.size();
        let taps = (0..height * width)
            .map(|at| (at / width, at % width, weights.get(at / width, at % width).unwrap_or(0.0)));
        // The first tap stays even at zero, since a sum needs a term.
        let taps: Vec<_> = taps.filter(|&(y, x, weight)| weight != 0.0 || (y, x) == (0, 0)).collect();
        let mut plane = self;
        if packed {
            // Before any rescaling that is owed, where a rotation's noise is negligible.
            plane.extend(evaluator, height - 1, width - 1)?;
        }
        if taps.iter().any(|(_, _, weight)| weight.fract() != 0.0) {
            plane = plane.map(|_, ciphertext| evaluator.rescale(&ciphertext))?;
        }
        let (mut source, mut rows) = (std::collections::VecDeque::from(plane.0), Vec::new());
        // A row is freed as soon as the filter has passed it, and its memory is reused while still in cache.
        while source.len() >= height {
            let sum = |x: usize| {
                evaluator.weighted_sum(
                    &taps.iter().map(|&(dy, dx, weight)| (&source[dy][x + dx], weight)).collect::<Vec<_>>(),
                )
            };
            rows.push(fan_out::try_map(0..source[0].len() + 1 - width, sum)?);
            source.pop_front();
        }
        Ok(Self(rows))
    }

    /// Continues every block into the ones below it and to its right.
    fn extend(&mut self, evaluator: &Evaluator, down: usize, across: usize) -> Result<()> {
        fan_out::try_map(&mut self.0, |row| {
            (0..across).try_for_each(|x| evaluator.rotate(&row[x], 1).map(|next| row.push(next)))
        })?;
        for y in 0..down {
            let next = fan_out::try_map(&self.0[y], |ciphertext| {
                evaluator.rotate(ciphertext, BLOCKS_ACROSS as i64)
            })?;
            self.0.push(next);
        }
        Ok(())
    }
}
