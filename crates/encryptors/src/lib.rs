//! Encryptors that do their work ahead of the data, and an audit of what they leak. Internal: programs use `caching`.

pub mod audit;
mod choice;
pub mod danger;
mod encryptor;
mod error;
mod factory;
mod planning;
mod pool;
mod scheme;

pub use choice::Choice;
pub use encryptor::{Encryptor, Fresh, Key};
pub use error::{Error, Result, bad_input, unfit};
pub use factory::Workload;
pub use messages::{Remedy, Setting};
pub use planning::portable_planner;
pub use pool::Pool;
pub use scheme::Scheme;
