//! What the trusted and the untrusted side agree on. Internal.
//!
//! A [`Job`] is a request's first note, its route, and what a server does with the rest. A [`Connection`] carries it,
//! and a [`Run`] records what it cost.

mod address;
mod connection;
pub mod disk;
mod error;
mod failure;
mod job;
mod name;
mod pipe;
mod proxy;
mod retry;
mod run;
mod totals;
mod trust;

pub use connection::Connection;
pub use error::{Error, Result};
pub use job::{Incoming, Job, Outgoing, serve};
pub use name::valid_name;
pub use run::Run;
pub use totals::Columns;
pub use trust::{certificate_recipe, is_authority};

/// The header of a reply that names the request's entry in the server's audit log.
pub const RECEIPT: &str = "tacit-receipt";

/// All of the scheme that the untrusted side may use. A crate that takes it from here has no name for a secret key.
pub mod scheme {
    pub use ckks_core::danger::assume_error;
    pub use ckks_core::formula::Circuit;
    pub use ckks_core::internal::{Gram, is_fresh, require_memory, series_depth, working_set, wrong_key};
    pub use ckks_core::wire::{Fault, Reader, Writer};
    pub use ckks_core::{
        Accumulator, Chebyshev, Ciphertext, Context, DryRun, EncryptedVector, Engine, Error, EvaluationKeys,
        Evaluator, KeyId, KeySet, Parameters, PublicKey, Result, Totals, Values,
    };
}
