//! One file for each statistic. Each works on any source.

mod correlation;
mod groups;
mod moments;
mod summary;
mod welch;

pub use correlation::Correlation;
pub use groups::{Group, Groups};
pub use moments::ColumnStatistics;
pub use summary::Statistics;
pub use welch::{Welch, f_tail};
