//! Cholesky's factor of a symmetric matrix.

use compute::train::dot;

/// The rows of a lower triangular `L`, for the matrix `L L'`.
pub struct Cholesky(pub(crate) Vec<Vec<f64>>);

impl Cholesky {
    /// Factors a matrix that is given by its lower triangle, or gives the first row whose pivot is no more than the
    /// share `least` of its diagonal, or of `scale`.
    pub fn new(matrix: &[impl AsRef<[f64]>], least: f64, scale: f64) -> Result<Self, usize> {
        let mut factor = Self(Vec::new());
        for (i, line) in matrix.iter().map(AsRef::as_ref).enumerate() {
            let mut next = factor.forward(line);
            let pivot = Some(line[i] - dot(&next, &next)).filter(|&pivot| pivot > least * scale.max(line[i]));
            next.push(pivot.ok_or(i)?.sqrt());
            factor.0.push(next);
        }
        Ok(factor)
    }

    /// `b' (L L')^-1 b`.
    pub fn quadratic(&self, b: &[f64]) -> f64 {
        let x = self.forward(b);
        dot(&x, &x)
    }

    /// Solves `L x = b`.
    pub fn forward(&self, b: &[f64]) -> Vec<f64> {
        let mut x = Vec::with_capacity(b.len());
        for (i, line) in self.0.iter().enumerate() {
            x.push((b[i] - dot(line, &x)) / line[i]);
        }
        x
    }

    /// Solves `L' x = b`.
    pub fn backward(&self, mut b: Vec<f64>) -> Vec<f64> {
        for (i, line) in self.0.iter().enumerate().rev() {
            b[i] /= line[i];
            (0..i).for_each(|j| b[j] -= line[j] * b[i]);
        }
        b
    }
}
