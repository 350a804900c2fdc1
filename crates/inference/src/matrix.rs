//! Sparse matrices whose rows repeat, as those of a convolution do.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A row's weights, by their distance from its first column.
type Stencil = Vec<(u32, f64)>;

/// Rows that differ only by a shift share one stencil, so a convolution takes little more room than its kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matrix {
    pub columns: usize,
    /// Each row's first column, and its stencil.
    rows: Vec<(u32, u32)>,
    stencils: Vec<Stencil>,
}

impl Matrix {
    pub fn identity(size: usize) -> Self {
        let rows = (0..size as u32).map(|column| (column, 0)).collect();
        Self { columns: size, rows, stencils: vec![vec![(0, 1.0)]] }
    }

    /// The columns and weights of a row. A weight of zero stays.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let (first, stencil) = self.rows[row];
        let terms = self.stencils[stencil as usize].iter();
        terms.map(move |&(distance, weight)| (first as usize + distance as usize, weight))
    }

    /// The most terms that a row has.
    pub fn widest(&self) -> usize {
        self.stencils.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The terms of all rows.
    pub fn terms(&self) -> usize {
        (0..self.rows.len()).map(|row| self.row(row).len()).sum()
    }

    /// Whether one that was read from a file has this size, and only finite weights inside it.
    pub fn is_sound(&self, rows: usize, columns: usize) -> bool {
        let reach = |stencil: &Stencil| stencil.iter().map(|&(distance, _)| distance as usize).max();
        let reaches: Vec<_> = self.stencils.iter().map(reach).collect();
        let is_inside = |&(first, stencil): &(u32, u32)| {
            reaches.get(stencil as usize).is_some_and(|reach| first as usize + reach.unwrap_or(0) < columns)
        };
        (self.rows.len(), self.columns) == (rows, columns)
            && self.rows.iter().all(is_inside)
            && self.stencils.iter().flatten().all(|(_, weight)| weight.is_finite())
    }
}

/// Makes a matrix row by row.
pub struct Builder {
    matrix: Matrix,
    by_hash: HashMap<u64, u32>,
    row: Stencil,
    /// For each column, its place in `row`, which is stale unless that place names the column.
    places: Vec<u32>,
    /// The terms of all stencils.
    pub stored: usize,
}

impl Builder {
    pub fn new(columns: usize) -> Self {
        let matrix = Matrix { columns, rows: Vec::new(), stencils: Vec::new() };
        Self { matrix, by_hash: HashMap::default(), row: Vec::new(), places: vec![0; columns], stored: 0 }
    }

    /// Adds to the current row.
    pub fn add(&mut self, column: usize, weight: f64) {
        match self.row.get_mut(self.places[column] as usize) {
            Some(term) if term.0 as usize == column => term.1 += weight,
            _ => {
                self.places[column] = self.row.len() as u32;
                self.row.push((column as u32, weight));
            }
        }
    }

    pub fn end_row(&mut self) {
        let Matrix { rows, stencils, .. } = &mut self.matrix;
        let first = self.row.iter().map(|&(column, _)| column).min().unwrap_or(0);
        let mut hasher = self.by_hash.hasher().build_hasher();
        for (column, weight) in &mut self.row {
            *column -= first;
            hasher.write_u128(u128::from(*column) << 64 | u128::from(weight.to_bits()));
        }
        let new = stencils.len() as u32;
        let stencil = self.by_hash.entry(hasher.finish()).or_insert(new);
        if stencils.get(*stencil as usize) != Some(&self.row) {
            *stencil = new;
            self.stored += self.row.len();
            stencils.push(self.row.clone());
        }
        rows.push((first, *stencil));
        self.row.clear();
    }

    pub fn finish(self) -> Matrix {
        self.matrix
    }
}
