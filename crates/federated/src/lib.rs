//! Federated averaging of model weights. Internal: programs use `caching::fed`.

mod capacity;
mod fixed_point;
mod group;
mod header;
mod ledger;
mod merge;
pub mod remote;
mod site;
mod slots;
mod sum;
mod tensor;
mod update;
mod weights;

pub use capacity::Capacity;
pub use encryptors::{Error, Result};
pub use header::{Summary, describe};
pub use site::Site;
pub use sum::Sum;
pub use tensor::{Dtype, Tensor};
pub use update::Update;
pub use weights::Weights;

/// What a [`KeyFolder`](ckks_core::wire::KeyFolder) whose note is a [`Capacity`] is for.
pub const PURPOSE: &str = "fed";
