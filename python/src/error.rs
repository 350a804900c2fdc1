//! The crates' errors as Python's built-in exceptions.

use std::fmt::Display;
use std::io;

use ckks_core::wire::Fault;
use pyo3::PyErr;
use pyo3::exceptions::{
    PyConnectionError, PyLookupError, PyMemoryError, PyPermissionError, PyRuntimeError, PyValueError,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The remedies that the crates give in the command's words, and the same in Python's.
const REMEDIES: [(&str, &str); 11] = [
    ("`tacit keygen --max-rows`", "a larger max_rows"),
    ("--max-rows", "max_rows"),
    ("--max-samples", "max_samples"),
    ("--weight-range", "weight_range"),
    ("--integer-range", "integer_range"),
    ("--allow-score", "allow_score=True"),
    ("add --append", "use append"),
    ("without --append ", ""),
    ("with --columns", "with columns="),
    ("with --bound", "with bounds="),
    ("add --headroom ", "pass headroom="),
];

pyo3::create_exception!(
    tacit,
    PrecisionError,
    PyValueError,
    "Noise or rounding has left no digit of a result."
);

pub struct Error(PyErr);

/// A `ValueError`.
pub fn invalid(reason: impl Display) -> Error {
    Error(PyValueError::new_err(in_python_words(reason)))
}

fn in_python_words(reason: impl Display) -> String {
    REMEDIES.iter().fold(reason.to_string(), |text, (flag, argument)| text.replace(flag, argument))
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self(error.into())
    }
}

impl From<ckks_core::Error> for Error {
    fn from(error: ckks_core::Error) -> Self {
        use ckks_core::Error::{Drowned, Erased, Memory, MissingKey, Wire};
        match &error {
            Wire { fault: Fault::Io(cause), .. } => io::Error::new(cause.kind(), error.to_string()).into(),
            Drowned { .. } | Erased { .. } => Self(PrecisionError::new_err(error.to_string())),
            Memory { .. } => Self(PyMemoryError::new_err(error.to_string())),
            MissingKey { purpose, .. } => {
                invalid(format!("these keys have no key for {purpose}; make them with Keys.for_vectors()"))
            }
            _ => invalid(error),
        }
    }
}

impl From<analytics::Error> for Error {
    fn from(error: analytics::Error) -> Self {
        use analytics::Error::{Ckks, Io, Refused, Unreachable};
        let message = in_python_words(&error);
        match error {
            Ckks(cause) => cause.into(),
            Io { cause, .. } => io::Error::new(cause.kind(), message).into(),
            Unreachable { .. } => Self(PyConnectionError::new_err(message)),
            Refused { status: 401 | 403, .. } => Self(PyPermissionError::new_err(message)),
            Refused { status: 404, .. } => Self(PyLookupError::new_err(message)),
            Refused { status: 500.., .. } => Self(PyRuntimeError::new_err(message)),
            _ => invalid(message),
        }
    }
}

impl From<protocol::Error> for Error {
    fn from(error: protocol::Error) -> Self {
        analytics::Error::from(error).into()
    }
}

impl From<imaging::Error> for Error {
    fn from(error: imaging::Error) -> Self {
        match error {
            imaging::Error::Connection(cause) => cause.into(),
            error => invalid(error),
        }
    }
}

macro_rules! value_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                invalid(error)
            }
        }
    )*};
}

value_errors!(encryptors::Error, serde_json::Error);
