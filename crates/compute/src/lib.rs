//! The untrusted half of every job on tables: what a server, or a worker in a cluster, does. Internal.
//!
//! A request is a note, evaluation keys, and ciphertexts that each hold one block of one column: up to `N/2` rows.
//! They are consumed as they come.
//!
//! This crate takes the scheme from [`protocol::scheme`] alone, so it cannot name a secret key:
//!
//! ```compile_fail,E0433
//! let _: Option<ckks_core::SecretKey> = None;
//! ```
//! ```compile_fail
//! let _: Option<protocol::scheme::SecretKey> = None;
//! ```
//! ```
//! let _: Option<protocol::scheme::PublicKey> = None;
//! ```

pub mod aggregate;
pub mod dataset;
pub mod eval;
pub mod gwas;
mod limits;
pub mod model;
pub mod products;
pub mod query;
pub mod score;
pub mod sigmoid;
pub mod store;
pub mod train;

pub use limits::BATCH;
