//! Federated averaging.

mod capacity;

pub use capacity::Capacity;

/// What a [`KeyFolder`](ckks_core::wire::KeyFolder) whose note is a [`Capacity`] is for.
pub const PURPOSE: &str = "fed";
