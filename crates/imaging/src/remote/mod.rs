//! Image jobs on a server: the trusted side of each, and the notes that the server takes.

mod distances;
mod filter;
mod scale;

pub use distances::{Distance, Matcher, Metric};
pub use filter::{Filter, Filtered, Remote};

pub use crate::jobs::Process;
pub use crate::manhattan::MatchL1;
pub use crate::matching::MatchL2;
