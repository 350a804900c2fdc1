//! Why an exchange failed, on either side.

use std::time::Duration;

use messages::{Message, Remedy};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The last six arise on a server, and reach a client as [`Error::Refused`].
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Ckks(#[from] ckks_core::Error),

    #[error("{0}")]
    Argument(String),

    #[error("no answer from the server at {url} ({cause}); {advice}")]
    Unreachable { url: String, cause: Message, advice: String },

    /// It has a `retry_after` if the same request may succeed once that time has passed.
    #[error("the server at {url} answered {status}: {message}")]
    Refused { url: String, status: u16, message: Message, retry_after: Option<Duration> },

    /// A job cannot be done on what the request holds.
    #[error("{0}")]
    Unfit(Message),

    #[error("{0}")]
    Absent(Message),

    #[error("{0}")]
    Conflict(Message),

    #[error("{0}")]
    Forbidden(Message),

    #[error("{0}")]
    Storage(String),

    #[error("the server's disk is full; delete or withdraw something, or have its operator make room")]
    Full,
}

impl Error {
    /// The changes that the message suggests.
    pub fn remedies(&self) -> &[Remedy] {
        match self {
            Self::Unreachable { cause: message, .. }
            | Self::Refused { message, .. }
            | Self::Unfit(message)
            | Self::Absent(message)
            | Self::Conflict(message)
            | Self::Forbidden(message) => &message.remedies,
            _ => &[],
        }
    }
}
