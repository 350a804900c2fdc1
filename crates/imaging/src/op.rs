//! The operations, and the few kinds of linear step that they come down to.

use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Format, Result};

pub(crate) const MAX_REACH: usize = 256;
pub(crate) const MAX_KERNEL_SIDE: usize = 31;
const MAX_NUMBER: f64 = 1e6;

/// A rectangle of numbers, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    width: usize,
    values: Vec<f64>,
}

impl Grid {
    /// `values` in rows of `width`.
    pub fn new(width: usize, values: Vec<f64>) -> Result<Self> {
        let grid = Self { width, values };
        grid.validate().map(|()| grid)
    }

    fn validate(&self) -> Result<()> {
        let (count, width) = (self.values.len(), self.width);
        require!(count > 0 && count.is_multiple_of(width), "{count} numbers do not fill rows of {width}");
        self.values.iter().try_for_each(|&value| require_moderate(value))
    }

    pub(crate) fn require_inside(&self, format: Format, [y, x]: [usize; 2]) -> Result<()> {
        let (Format { width, height, .. }, [rows, columns]) = (format, self.size());
        require!(
            x.saturating_add(columns) <= width && y.saturating_add(rows) <= height,
            "a watermark of {columns} x {rows} at column {x}, row {y} is outside the image, which is {width} x {height}"
        );
        Ok(())
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    /// Each number times `factor`, rounded.
    pub(crate) fn whole(&self, factor: f64) -> Self {
        Self { width: self.width, values: self.values.iter().map(|value| (value * factor).round()).collect() }
    }

    pub(crate) fn largest(&self) -> f64 {
        self.values.iter().fold(0.0, |most, value| value.abs().max(most))
    }

    /// Its rows and columns.
    pub fn size(&self) -> [usize; 2] {
        [self.values.len() / self.width.max(1), self.width]
    }

    /// The number at a row and column, or `None` outside.
    pub fn get(&self, row: usize, column: usize) -> Option<f64> {
        (row < self.size()[0] && column < self.width).then(|| self.values[row * self.width + column])
    }
}

/// An operation on every colour channel. Alpha is left as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Op {
    /// The mean of a square of this odd size.
    Mean(usize),
    /// A Gaussian blur of this standard deviation, cut off at four of them.
    Gaussian(f64),
    /// Five times each pixel, less its four neighbours.
    Sharpen,
    /// The slope from left to right.
    SobelX,
    /// The slope from top to bottom.
    SobelY,
    /// Weights laid over each pixel as they are written, with odd sides.
    Kernel(Grid),
    /// Adds this.
    Brightness(f64),
    /// Multiplies the distance from mid-grey by this.
    Contrast(f64),
    /// Swaps dark and light.
    Invert,
    /// From colour to grey, by ITU-R BT.601.
    Gray,
    /// Adds `pattern` with its top left corner at column `x` and row `y`.
    Watermark {
        /// The column.
        x: usize,
        /// The row.
        y: usize,
        /// What is added.
        pattern: Grid,
    },
}

/// Integer weights use no level, so a step with a divisor leaves it in the image's gain.
pub(crate) enum Step<'a> {
    Filter { weights: Grid, divisor: f64 },
    Affine { factor: f64, offset: f64 },
    Gray,
    Mark { corner: [usize; 2], pattern: &'a Grid },
}

pub(crate) const GRAY_WEIGHTS: [f64; 3] = [299.0, 587.0, 114.0];

impl Op {
    pub(crate) fn validate(&self) -> Result<()> {
        match self {
            Self::Mean(size) => {
                let most = 2 * MAX_REACH + 1;
                require!(
                    size % 2 == 1 && *size <= most,
                    "mean:{size} has no centre or is too wide; use an odd size up to {most}"
                );
            }
            Self::Gaussian(sigma) => {
                let most = MAX_REACH as f64 / 4.0;
                require!(
                    *sigma > 0.0 && *sigma <= most,
                    "gaussian:{sigma} is out of range; use above 0 and up to {most}"
                );
            }
            Self::Kernel(weights) => {
                weights.validate()?;
                let [rows, columns] = weights.size();
                require!(
                    [rows, columns].iter().all(|side| side % 2 == 1 && *side <= MAX_KERNEL_SIDE),
                    "the kernel is {columns} x {rows}; use odd sides up to {MAX_KERNEL_SIDE}"
                );
            }
            Self::Brightness(number) | Self::Contrast(number) => require_moderate(*number)?,
            Self::Watermark { pattern, .. } => pattern.validate()?,
            Self::Sharpen | Self::SobelX | Self::SobelY | Self::Invert | Self::Gray => {}
        }
        Ok(())
    }

    pub(crate) fn steps(&self, format: Format) -> Vec<Step<'_>> {
        let filter = |width, values: &[f64], divisor| Step::Filter {
            weights: Grid { width, values: values.to_vec() },
            divisor,
        };
        let separable = |across: &[f64], down: &[f64], divisor| {
            vec![filter(across.len(), across, divisor), filter(1, down, divisor)]
        };
        let (slope, smooth, ends) = ([-1.0, 0.0, 1.0], [1.0, 2.0, 1.0], f64::from(format.min + format.max));
        match self {
            Self::Mean(size) => separable(&vec![1.0; *size], &vec![1.0; *size], *size as f64),
            Self::Gaussian(sigma) => separable(&bell(*sigma), &bell(*sigma), 1.0),
            Self::Sharpen => vec![filter(3, &[0.0, -1.0, 0.0, -1.0, 5.0, -1.0, 0.0, -1.0, 0.0], 1.0)],
            Self::SobelX => separable(&slope, &smooth, 1.0),
            Self::SobelY => separable(&smooth, &slope, 1.0),
            Self::Kernel(weights) => vec![Step::Filter { weights: weights.clone(), divisor: 1.0 }],
            Self::Brightness(offset) => vec![Step::Affine { factor: 1.0, offset: *offset }],
            Self::Contrast(factor) => {
                vec![Step::Affine { factor: *factor, offset: (1.0 - factor) * (ends + 1.0) / 2.0 }]
            }
            Self::Invert => vec![Step::Affine { factor: -1.0, offset: ends }],
            Self::Gray => vec![Step::Gray],
            Self::Watermark { x, y, pattern } => vec![Step::Mark { corner: [*y, *x], pattern }],
        }
    }
}

fn bell(sigma: f64) -> Vec<f64> {
    let radius = (4.0 * sigma).round() as i32;
    let heights: Vec<f64> =
        (-radius..=radius).map(|x| (-0.5 * (f64::from(x) / sigma).powi(2)).exp()).collect();
    let total: f64 = heights.iter().sum();
    heights.iter().map(|height| height / total).collect()
}

fn require_moderate(number: f64) -> Result<()> {
    require!(number.abs() <= MAX_NUMBER, "{number} is out of range; use numbers within ±{MAX_NUMBER:e}");
    Ok(())
}
