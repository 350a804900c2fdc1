//! A server, and the data sets and models that it keeps.

use std::fmt;
use std::path::Path;

use compute::dataset::{Info, Listing, valid_name};
use protocol::Connection;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Model, Result};

/// A connection to an `analytics-server`.
#[derive(Clone)]
pub struct Client(#[doc(hidden)] pub Connection);

#[derive(Deserialize)]
struct Names {
    models: Vec<String>,
}

fn route(kind: &str, name: &str) -> Result<String> {
    Ok(format!("/v1/{kind}/{}", valid_name(name)?))
}

impl Client {
    /// A client for the server at `url`, such as `http://127.0.0.1:8000`, with its bearer token if it has one.
    /// Over HTTPS it trusts Mozilla's list of authorities.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        Ok(Self(Connection::new(url, token)?))
    }

    /// As [`Client::new`], but it trusts only the authorities in a PEM file.
    pub fn with_authority(url: &str, token: Option<&str>, file: &Path) -> Result<Self> {
        Ok(Self(Connection::with_authority(url, token, file)?))
    }

    /// Every data set on the server.
    pub fn datasets(&self) -> Result<Listing> {
        Ok(self.0.call("GET", "/v1/datasets", None)?)
    }

    /// One data set.
    pub fn dataset(&self, name: &str) -> Result<Info> {
        Ok(self.0.call("GET", &route("datasets", name)?, None)?)
    }

    /// Deletes a data set for good.
    pub fn delete_dataset(&self, name: &str) -> Result<()> {
        Ok(self.0.call::<IgnoredAny>("DELETE", &route("datasets", name)?, None).map(drop)?)
    }

    /// The names of the server's models.
    pub fn models(&self) -> Result<Vec<String>> {
        Ok(self.0.call::<Names>("GET", "/v1/models", None)?.models)
    }

    /// The server's current model of this name.
    pub fn model(&self, name: &str) -> Result<Model> {
        let json: serde_json::Value = self.0.call("GET", &route("models", name)?, None)?;
        Model::from_json(&format!("the server's model {name}"), json.to_string().as_bytes())
    }

    /// Makes `model` the server's current one of this name. The server sees all of it.
    pub fn put_model(&self, name: &str, model: &Model) -> Result<()> {
        Ok(self.0.call::<IgnoredAny>("PUT", &route("models", name)?, Some(model.to_json())).map(drop)?)
    }

    /// Deletes a model from the server.
    pub fn delete_model(&self, name: &str) -> Result<()> {
        Ok(self.0.call::<IgnoredAny>("DELETE", &route("models", name)?, None).map(drop)?)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
