//! The polynomial that stands for an activation from -1 to 1.

use std::sync::Arc;

use ckks_core::Chebyshev;
use ckks_core::internal::series_depth;
use serde::{Deserialize, Serialize};

use crate::network::Function;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Activation {
    Square,
    Series(Chebyshev),
    /// The argument times a step, which these series make in turn. It has a sharper kink than one series can.
    Gated(Vec<Chebyshev>),
}

impl Activation {
    fn stages(&self) -> &[Chebyshev] {
        match self {
            Self::Square => &[],
            Self::Series(series) => std::slice::from_ref(series),
            Self::Gated(stages) => stages,
        }
    }

    pub fn is_sound(&self) -> bool {
        let stages = self.stages();
        matches!(self, Self::Square)
            || (1..=4).contains(&stages.len())
                && self.depth() <= 20
                && stages.iter().all(|stage| stage.interval() == (-1.0..=1.0))
    }

    pub fn degree(&self) -> usize {
        let composed = self.stages().iter().map(Chebyshev::degree).product::<usize>();
        composed + usize::from(!matches!(self, Self::Series(_)))
    }

    /// The highest degree of any of its series.
    pub fn steepest(&self) -> usize {
        self.stages().iter().map(Chebyshev::degree).max().unwrap_or(2)
    }

    pub fn depth(&self) -> usize {
        let depth = |series: &Chebyshev| series_depth(series.degree());
        if let Self::Square = self { 1 } else { self.stages().iter().map(depth).sum() }
    }

    /// About how many products of ciphertexts it takes.
    pub fn products(&self) -> f64 {
        let roots = self.stages().iter().map(|series| (series.degree() as f64 - 2.0).max(0.0).sqrt());
        1.5 * roots.sum::<f64>() + self.depth() as f64
    }

    pub fn at(&self, x: f64) -> f64 {
        let composed = self.stages().iter().fold(x, |value, stage| stage.at(value));
        if let Self::Series(_) = self { composed } else { x * composed }
    }

    /// Its values in the clear. They are read from a table, whose error is under a hundredth of its own.
    pub fn plain(&self) -> Function {
        if let Self::Square = self {
            return Function::Square;
        }
        let steps = (8 * self.degree()).max(4096);
        let table: Vec<f64> =
            (0..=2 * steps + 1).map(|step| self.at(step as f64 / steps as f64 - 1.0)).collect();
        Function::Other(Arc::new(move |x| {
            if !(-1.0..=1.0).contains(&x) {
                return f64::NAN;
            }
            let place = (x + 1.0) * steps as f64;
            let step = place as usize;
            table[step] + (place - step as f64) * (table[step + 1] - table[step])
        }))
    }
}
