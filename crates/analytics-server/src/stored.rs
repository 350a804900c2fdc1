//! The routes of data sets and models, which need a data folder.

use std::io::{Read, Write};
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{MethodRouter, get, post};
use ckks_core::Engine;
use ckks_core::wire::{Reader, Writer};
use compute::store::Store;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Refusal;
use crate::{jobs, limits};

pub(crate) const DATASET: &str = "/v1/datasets/{name}";
pub(crate) const ROWS: &str = "/v1/datasets/{name}/rows";
const MAX_MODEL_BYTES: usize = 4 << 20;

#[derive(Clone)]
struct Storage {
    store: Option<Arc<Store>>,
    engine: Engine,
}

pub(crate) fn routes<S>(store: Option<Arc<Store>>, engine: Engine) -> Vec<(&'static str, MethodRouter<S>)> {
    let models = get(async |State(storage): State<Storage>| {
        storage.call(|store| Ok(json!({ "models": store.models()? }))).await
    });
    let model = get(async |State(storage): State<Storage>, Name(name)| {
        storage.call(move |store| store.model(&name)).await
    });
    let dataset = get(async |State(storage): State<Storage>, Name(name)| {
        storage.call(move |store| store.dataset(&name)).await
    });
    let routes = [
        ("/v1/datasets", get(async |State(storage): State<Storage>| storage.call(Store::datasets).await)),
        (DATASET, dataset.merge(job(Store::create)).merge(delete(Store::delete_dataset))),
        (ROWS, job(Store::append)),
        ("/v1/datasets/{name}/totals", job(Store::totals)),
        ("/v1/datasets/{name}/statistics", job(Store::statistics)),
        ("/v1/datasets/{name}/score", job(Store::score)),
        ("/v1/models", models),
        ("/v1/models/{name}", model.put(put_model).merge(delete(Store::delete_model))),
    ];
    let storage = Storage { store, engine };
    routes.into_iter().map(|(path, route)| (path, route.with_state(storage.clone()))).collect()
}

impl Storage {
    fn store(&self) -> Result<&Store, Refusal> {
        let none = || {
            Refusal::new(StatusCode::NOT_IMPLEMENTED, "this server keeps nothing; start it with --data-dir")
        };
        self.store.as_deref().ok_or_else(none)
    }

    async fn call<T: Serialize + Send + 'static>(
        self,
        work: impl FnOnce(&Store) -> protocol::Result<T> + Send + 'static,
    ) -> Result<Json<T>, Refusal> {
        limits::blocking(move || Ok(Json(work(self.store()?)?))).await
    }
}

type Job = fn(&Store, &str, Reader<&mut dyn Read>, &mut Writer<&mut dyn Write>) -> protocol::Result<()>;

fn job(job: Job) -> MethodRouter<Storage> {
    post(async move |State(storage): State<Storage>, Name(name), body: Body| {
        jobs::run(storage.engine, body, move |request, reply| {
            Ok(job(storage.store()?, &name, request, reply)?)
        })
        .await
    })
}

fn delete(delete: fn(&Store, &str) -> protocol::Result<()>) -> MethodRouter<Storage> {
    axum::routing::delete(async move |State(storage): State<Storage>, Name(name)| {
        storage.call(move |store| delete(store, &name).map(|()| json!({ "deleted": name }))).await
    })
}

async fn put_model(
    State(storage): State<Storage>,
    Name(name): Name,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let too_large =
        |_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "the model is cut, or past the limit of 4 MiB");
    let bytes = axum::body::to_bytes(body, MAX_MODEL_BYTES).await.map_err(too_large)?;
    storage.call(move |store| store.put_model(&name, &bytes).map(|()| json!({ "stored": name }))).await
}

/// The name in a route. The store checks it.
struct Name(String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let unreadable = |_: PathRejection| {
            Refusal::new(StatusCode::BAD_REQUEST, "the name is not text; use letters, digits, - and _")
        };
        Path::from_request_parts(parts, state).await.map(|Path(name)| Self(name)).map_err(unreadable)
    }
}
