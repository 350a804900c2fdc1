//! What a token may do.

use std::fmt;

use protocol::valid_name;
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, Result};

/// A kind of thing that a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// Create one data set, and append to it.
    Create,
    /// Add rows to one data set, and replace or withdraw its own.
    Append,
    /// Get the totals of one data set, and its scores if it allows them.
    Query,
    /// Use one model, without getting its weights.
    Predict,
    /// Get the whole of one model.
    Fetch,
    /// Use one study's mailbox.
    Study,
    /// Run the jobs that bring their own ciphertexts, and store nothing.
    Compute,
    /// Read the metrics.
    Metrics,
    /// Do anything.
    Admin,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A right, with the set, model or study that it is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    right: Right,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    on: Option<String>,
}

impl Grant {
    /// A right that is for no one thing.
    pub fn general(right: Right) -> Self {
        Self { right, on: None }
    }

    /// A right for the set, model or study of this name, which need not exist yet.
    ///
    /// # Errors
    /// If nothing of that kind could have the name.
    pub fn on(right: Right, name: &str) -> Result<Self> {
        let name = match right {
            // A fingerprint is shown in groups.
            Right::Study => Digest::parse(&name.replace(' ', ""))
                .map(|fingerprint| fingerprint.to_string())
                .ok_or_else(|| {
                    let name = messages::quote(name);
                    Error::Argument(format!(
                        "{name} is no study's fingerprint; give its 64 hexadecimal digits"
                    ))
                })?,
            _ => checked_name(name)?.into(),
        };
        Ok(Self { right, on: Some(name) })
    }

    /// Whether this gives one of `rights`, for the thing of this `name` if there is one.
    pub fn covers(&self, rights: &[Right], name: Option<&str>) -> bool {
        self.right == Right::Admin || rights.contains(&self.right) && self.on.as_deref() == name
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.on {
            Some(name) => write!(f, "{}:{name}", self.right),
            None => self.right.fmt(f),
        }
    }
}

pub(crate) fn checked_name(name: &str) -> Result<&str> {
    valid_name(name).map_err(|error| Error::Argument(error.to_string()))
}
