//! One encrypted channel of one tile, and filtering it.

use ckks_core::internal::Integers;
use ckks_core::{Ciphertext, Evaluator, Plaintext, Result, Values};

use crate::Grid;
use crate::op::MAX_KERNEL_SIDE;
use crate::tiling::BLOCKS_ACROSS;

/// Computes on samples that are in slots, or with `integers` on those that are in coefficients.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic<'a> {
    pub evaluator: &'a Evaluator,
    pub integers: Option<&'a Integers>,
}

impl Arithmetic<'_> {
    /// Brings to each place the sample that is `step` places on.
    fn next(self, a: &Ciphertext, step: usize) -> Result<Ciphertext> {
        match self.integers {
            Some(integers) => integers.shift(a, step),
            None => self.evaluator.rotate(a, step as i64),
        }
    }

    /// Adds `offset` in every place.
    pub fn add_scalar(self, a: Ciphertext, offset: f64) -> Result<Ciphertext> {
        match self.integers {
            Some(_) if offset == 0.0 => Ok(a),
            Some(integers) => {
                integers.add(a, &vec![offset; self.evaluator.context().parameters().ring()], offset.abs())
            }
            None => self.evaluator.add_scalar(&a, offset),
        }
    }

    /// Adds `values`, which are within `bound`, place by place.
    pub fn add(self, a: Ciphertext, values: &[f64], bound: f64) -> Result<Ciphertext> {
        if let Some(integers) = self.integers {
            return integers.add(a, values, bound);
        }
        let values = Values::new(values, bound).with_slots(a.slots()).at_level(a.level());
        self.evaluator.add_plain(&a, &Plaintext::encode(self.evaluator.context(), &values)?)
    }
}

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
    pub fn filter(self, arithmetic: Arithmetic<'_>, weights: &Grid, packed: bool) -> Result<Self> {
        let (evaluator, [height, width]) = (arithmetic.evaluator, weights.size());
        if packed && height == 1 && width > MAX_KERNEL_SIDE {
            return self.filter_rows(arithmetic, weights.values(), 1);
        }
        if packed && width == 1 && height > MAX_KERNEL_SIDE {
            let columns = self.transposed().filter_rows(arithmetic, weights.values(), BLOCKS_ACROSS)?;
            return Ok(columns.transposed());
        }
        let taps = (0..height * width)
            .map(|at| (at / width, at % width, weights.get(at / width, at % width).unwrap_or(0.0)));
        // The first tap stays even at zero, since a sum needs a term.
        let taps: Vec<_> = taps.filter(|&(y, x, weight)| weight != 0.0 || (y, x) == (0, 0)).collect();
        let mut plane = self;
        if packed {
            // Before any rescaling that is owed, where a rotation's noise is negligible.
            plane.extend(arithmetic, height - 1, width - 1)?;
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

    /// A long filter along each row, whose next block is `step` places on. Continued so far, one row is
    /// larger than the whole plane, so the rows take turns.
    fn filter_rows(self, arithmetic: Arithmetic<'_>, weights: &[f64], step: usize) -> Result<Self> {
        let evaluator = arithmetic.evaluator;
        let filter = |mut row: Vec<Ciphertext>| {
            let block = row.len();
            for first in (0..weights.len() - 1).step_by(block) {
                let end = (first + block).min(weights.len() - 1);
                row.extend(fan_out::try_map(&row[first..end], |ciphertext| {
                    arithmetic.next(ciphertext, step)
                })?);
            }
            if weights.iter().any(|weight| weight.fract() != 0.0) {
                row = fan_out::try_map(row, |ciphertext| evaluator.rescale(&ciphertext))?;
            }
            fan_out::try_map(row.windows(weights.len()), |window| {
                evaluator.weighted_sum(&window.iter().zip(weights.iter().copied()).collect::<Vec<_>>())
            })
        };
        self.0.into_iter().map(filter).collect::<Result<_>>().map(Self)
    }

    fn transposed(self) -> Self {
        let mut columns = vec![Vec::new(); self.0[0].len()];
        for row in self.0 {
            columns.iter_mut().zip(row).for_each(|(column, ciphertext)| column.push(ciphertext));
        }
        Self(columns)
    }

    /// Continues every block into the ones below it and to its right.
    fn extend(&mut self, arithmetic: Arithmetic<'_>, down: usize, across: usize) -> Result<()> {
        fan_out::try_map(&mut self.0, |row| {
            (0..across).try_for_each(|x| arithmetic.next(&row[x], 1).map(|next| row.push(next)))
        })?;
        for y in 0..down {
            let next = fan_out::try_map(&self.0[y], |ciphertext| arithmetic.next(ciphertext, BLOCKS_ACROSS))?;
            self.0.push(next);
        }
        Ok(())
    }
}
