//! What can go wrong with an image.

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an image or an operation was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Ckks(#[from] ckks_core::Error),

    #[error(transparent)]
    Encryptor(#[from] caching::Error),

    #[error("{file}: {reason}")]
    File { file: String, reason: String },

    #[error(
        "the chain is deeper than these keys allow ({0}); name it in `tacit keygen --for image --op ...`"
    )]
    TooDeep(String),

    #[error("{0}")]
    Invalid(String),
}

/// Returns [`Error::Invalid`] with the message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
