//! The crates' errors as Python's built-in exceptions.

use std::fmt::Display;
use std::io;

use ckks_core::wire::Fault;
use messages::{Message, Remedy, Setting, for_operator, worded};
use pyo3::PyErr;
use pyo3::exceptions::{
    PyConnectionError, PyLookupError, PyMemoryError, PyPermissionError, PyRuntimeError, PyTimeoutError,
    PyValueError,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pyo3::create_exception!(
    tacit,
    PrecisionError,
    PyValueError,
    "Noise or rounding has left no digit of a result."
);

pyo3::create_exception!(tacit, UnanswerableError, PyValueError, "A study's pooled rows allow no answer.");

pub struct Error(PyErr);

/// A `ValueError`.
pub fn invalid(reason: impl Display) -> Error {
    Error(PyValueError::new_err(reason.to_string()))
}

/// A remedy in the names of Python's arguments, if Python has one for it.
fn wording(remedy: Remedy) -> Option<String> {
    use Setting::*;
    match remedy {
        Remedy::Set(AllowScore) => Some("pass allow_score=True".into()),
        Remedy::Set(Missing) => Some("pass missing=".into()),
        Remedy::Set(Append) => Some("use append()".into()),
        Remedy::Set(Replace) => Some("pass replace=True".into()),
        Remedy::Set(Upload) => Some("see uploads(), and pass replace=True and upload=".into()),
        Remedy::Set(Dataset) => Some("see datasets()".into()),
        Remedy::Set(ModelName) => Some("see models()".into()),
        Remedy::Set(
            setting @ (Batch | Bounds | Levels | Label | Positive | Ignore | Include | Categorical | Formula
            | CaFile | Site | Exclude),
        ) => Some(format!("pass {}=", setting.name())),
        Remedy::Raise(Penalty | MaxRows | MaxSamples | WeightRange | IntegerRange) => {
            Some(remedy.to_string())
        }
        _ => for_operator(remedy),
    }
}

/// A warning, and then the arguments of its remedies.
pub fn with_arguments(warning: &Message) -> String {
    worded(warning, &warning.remedies, wording)
}

/// As [`with_arguments`], for a site's export. Only `read_table` has the reader's settings.
pub fn of_export(text: impl Display, remedies: &[Remedy]) -> String {
    worded(text, remedies, |remedy| match remedy.change()?.1 {
        Setting::Missing => Some("list it as missing in the plan or the mapping".into()),
        Setting::DateOrder => Some("read it by read_table with day_first=".into()),
        setting => Some(format!("read it by read_table with {}=", setting.name())),
    })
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
            Wire { fault: Fault::NeedsPassphrase, .. } => Self(PyPermissionError::new_err(format!(
                "{error} (pass passphrase=, or set TACIT_PASSPHRASE)"
            ))),
            Wire { fault: Fault::WrongPassphrase, .. } => Self(PyPermissionError::new_err(error.to_string())),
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
        let message = worded(&error, error.remedies(), wording);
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

impl From<study::Error> for Error {
    fn from(error: study::Error) -> Self {
        use study::Error::{Away, Ckks, Server, Stopped, Superseded, Table, Tampered, Unanswerable};
        let message = of_export(&error, error.remedies());
        match error {
            Server(cause) => cause.into(),
            Ckks(cause) => cause.into(),
            Table(tables::Error::Io { cause, .. }) => io::Error::new(cause.kind(), message).into(),
            Unanswerable(_) => Self(UnanswerableError::new_err(message)),
            Away { .. } => Self(PyTimeoutError::new_err(message)),
            Stopped { reason: study::Stop::Refused, .. } => Self(PyPermissionError::new_err(message)),
            Stopped { .. } | Superseded | Tampered(_) => Self(PyRuntimeError::new_err(message)),
            _ => invalid(message),
        }
    }
}

impl From<imaging::Error> for Error {
    fn from(error: imaging::Error) -> Self {
        match error {
            imaging::Error::Connection(cause) => cause.into(),
            imaging::Error::Encryptor(cause) => cause.into(),
            error => invalid(error),
        }
    }
}

impl From<inference::Error> for Error {
    fn from(error: inference::Error) -> Self {
        match error {
            inference::Error::Server(cause) => cause.into(),
            inference::Error::Ckks(cause) => cause.into(),
            error => invalid(worded(&error, error.remedies(), |remedy| match remedy {
                Remedy::Set(Setting::Ignore) => Some("give a frame of only those".into()),
                Remedy::Raise(_) | Remedy::Lower(_) => Some(remedy.to_string()),
                _ => Some(format!("pass {}=", remedy.change()?.1.name())),
            })),
        }
    }
}

impl From<encryptors::Error> for Error {
    fn from(error: encryptors::Error) -> Self {
        invalid(worded(&error, error.remedies(), wording))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        invalid(error)
    }
}
