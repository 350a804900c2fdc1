//! The calls that reach a server's models.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::dataset::protocol::valid_name;
use crate::{Client, Model, Result};

#[derive(Deserialize)]
struct Names {
    models: Vec<String>,
}

fn route(name: &str) -> Result<String> {
    Ok(format!("/v1/models/{}", valid_name(name)?))
}

impl Client {
    /// The names of the server's models.
    pub fn models(&self) -> Result<Vec<String>> {
        self.call("GET", "/v1/models", None).map(|Names { models }| models)
    }

    /// The server's current model of this name.
    pub fn model(&self, name: &str) -> Result<Model> {
        let json: serde_json::Value = self.call("GET", &route(name)?, None)?;
        Model::from_json(&format!("the server's model {name}"), json.to_string().as_bytes())
    }

    /// Makes `model` the server's current one of this name. The server sees all of it.
    pub fn put_model(&self, name: &str, model: &Model) -> Result<()> {
        self.call::<IgnoredAny>("PUT", &route(name)?, Some(model.to_json())).map(drop)
    }

    /// Deletes a model from the server.
    pub fn delete_model(&self, name: &str) -> Result<()> {
        self.call::<IgnoredAny>("DELETE", &route(name)?, None).map(drop)
    }
}
