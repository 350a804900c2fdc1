//! What can go wrong in a job.

use crate::{ModelError, TableError};

/// The result of a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Table(#[from] TableError),

    #[error(transparent)]
    Ckks(#[from] ckks_core::Error),

    #[error(transparent)]
    Encryptor(#[from] caching::Error),

    #[error("column {column:?} {reason}")]
    Column { column: String, reason: String },

    #[error(transparent)]
    Model(#[from] ModelError),

    #[error(transparent)]
    Train(#[from] crate::TrainError),

    #[error("{0}")]
    Argument(String),

    #[error("{0}")]
    Absent(String),

    #[error("{0}")]
    Conflict(String),

    #[error("{0}")]
    Forbidden(String),

    #[error("{0}")]
    Storage(String),

    #[error(
        "no answer from the server at {url} ({cause}); check the address, and that analytics-server runs there"
    )]
    Unreachable { url: String, cause: String },

    #[error("the server at {url} answered {status}: {message}")]
    Refused { url: String, status: u16, message: String },
}

impl Error {
    pub(crate) fn in_column(column: &str, reason: impl Into<String>) -> Self {
        Self::Column { column: column.to_owned(), reason: reason.into() }
    }
}
