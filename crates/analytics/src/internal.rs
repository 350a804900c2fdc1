//! What only Tacit's other crates need. Any of it may change in any release.

pub use compute::train::dot;

pub use crate::cholesky::Cholesky;
pub use crate::dataset::invitation::describe as describe_invitation;
pub use crate::dataset::upload::stored_columns;
pub use crate::eval::{goal, plan_at_any_depth};
pub use crate::planning::report;
pub use crate::statistics::f_tail;
pub use crate::train::usual_positive;
