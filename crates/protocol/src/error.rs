//! Why an exchange failed, on either side.

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The last four arise on a server, and reach a client as [`Error::Refused`].
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Ckks(#[from] ckks_core::Error),

    #[error("{0}")]
    Argument(String),

    #[error(
        "no answer from the server at {url} ({cause}); check the address, and that analytics-server runs there"
    )]
    Unreachable { url: String, cause: String },

    #[error("the server at {url} answered {status}: {message}")]
    Refused { url: String, status: u16, message: String },

    #[error("{0}")]
    Absent(String),

    #[error("{0}")]
    Conflict(String),

    #[error("{0}")]
    Forbidden(String),

    #[error("{0}")]
    Storage(String),
}
