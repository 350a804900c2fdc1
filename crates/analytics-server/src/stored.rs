//! The routes of data sets and models, which need a data folder.

use std::sync::{Arc, OnceLock};

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use ckks_core::Engine;
use compute::dataset::{Listing, Uploads, Withdrawn};
use compute::model::ModelFile;
use compute::store::{Caller, Change, Store};
use inference::Model;
use messages::{Remedy, Setting};
use protocol::{Incoming, Outgoing};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::HttpMethod::{Delete, Get, Put};

use crate::error::Refusal;
use crate::openapi::{Operation, Route, STREAM};
use crate::rules::{SEES_MODEL, SEES_SET};
use crate::tokens::Holder;
use crate::{jobs, limits};

const DATASET: &str = "/v1/datasets/{name}";
const ROWS: &str = "/v1/datasets/{name}/rows";
const UPLOADS: &str = "/v1/datasets/{name}/uploads";
const UPLOAD: &str = "/v1/datasets/{name}/uploads/{upload}";
const MODEL: &str = "/v1/models/{name}";
const MAX_MODEL_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Storage {
    pub store: Option<Arc<Store>>,
    pub engine: Engine,
}

#[derive(Serialize, ToSchema)]
struct Models {
    models: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Stored {
    stored: String,
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: String,
}

pub(crate) fn routes<S>(storage: &Storage) -> Vec<Route<S>> {
    let datasets = async |State(storage): State<Storage>, Extension(holder): Extension<Holder>| {
        let is_seen = move |name: &str| holder.has(SEES_SET, Some(name));
        storage.call(|store| store.datasets(is_seen)).await.map(Json)
    };
    let models = async |State(storage): State<Storage>, Extension(holder): Extension<Holder>| {
        let mut models = storage.call(Store::models).await?;
        models.retain(|model| holder.has(SEES_MODEL, Some(model)));
        Ok::<_, Refusal>(Json(Models { models }))
    };
    let uploads = async |State(storage): State<Storage>, Extension(caller): Extension<Caller>, Name(name)| {
        storage.call(move |store| store.uploads(&caller, &name)).await.map(Json)
    };
    let routes = [
        Operation::new(Get, "/v1/datasets", "List the data sets").gives::<Listing>().by(datasets),
        fetch(DATASET, "Describe a data set; the append token may", Store::dataset),
        job(DATASET, "Create a data set", Store::create),
        delete(DATASET, "Delete a data set", "deleted the set", Store::delete_dataset),
        job(ROWS, "Append rows, as the append token may, or replace an upload", Store::append),
        Operation::new(Get, UPLOADS, "List the uploads that this token may change")
            .gives::<Uploads>()
            .by(uploads),
        Operation::new(Delete, UPLOAD, "Withdraw an upload").gives::<Withdrawn>().by(withdraw),
        query("/v1/datasets/{name}/totals", "The totals of a query on a data set", Store::totals),
        query("/v1/datasets/{name}/statistics", "Each column's moments", Store::statistics),
        query("/v1/datasets/{name}/score", "Score the rows of a data set that allows it", Store::score),
        Operation::new(Get, "/v1/models", "List the models").gives::<Models>().by(models),
        fetch(MODEL, "Fetch a logistic model", Store::model),
        Operation::new(Put, MODEL, "Store or replace a logistic model")
            .takes::<ModelFile>()
            .gives::<Stored>()
            .by(async |state, name, body| {
                put_model(state, name, body, MAX_MODEL_BYTES, Store::put_model).await
            }),
        Operation::new(Put, "/v1/models/{name}/compiled", "Store or replace a compiled model")
            .takes_any(STREAM)
            .gives::<Stored>()
            .by(async |state, name, body| put_model(state, name, body, Model::MAX_BYTES, put_compiled).await),
        delete(MODEL, "Delete a model", "deleted the model", Store::delete_model),
    ];
    routes.map(|(operation, handler)| (operation, handler.with_state(storage.clone()))).into()
}

impl Storage {
    pub fn with<T>(&self, work: impl FnOnce(&Store) -> protocol::Result<T>) -> Result<T, Refusal> {
        work(self.store.as_deref().ok_or_else(no_folder)?).map_err(|error| {
            if matches!(error, protocol::Error::Storage(_)) {
                // The error names a set, which this log never does.
                tracing::error!("a file of the data folder is damaged or cannot be used; verify the folder");
            }
            error.into()
        })
    }

    async fn call<T: Send + 'static>(
        self,
        work: impl FnOnce(&Store) -> protocol::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        limits::blocking(move || self.with(work)).await
    }
}

pub(crate) fn no_folder() -> Refusal {
    let text = "this server keeps nothing; start it with a data folder";
    Refusal::new(StatusCode::NOT_IMPLEMENTED, text).suggesting(Remedy::Set(Setting::DataDir))
}

type Query = fn(&Store, &str, Incoming<'_>, &mut Outgoing<'_>) -> protocol::Result<()>;
type Job = fn(&Store, &Caller, &str, Incoming<'_>, &mut Outgoing<'_>) -> protocol::Result<Option<Change>>;

fn query(path: &'static str, summary: &str, query: Query) -> Route<Storage> {
    Operation::job(path, summary).by(async move |State(storage): State<Storage>, Name(name), body: Body| {
        jobs::run(storage.engine, body, move |request, reply| {
            storage.with(|store| query(store, &name, request, reply))
        })
        .await
    })
}

/// A route that sends rows.
fn job(path: &'static str, summary: &str, job: Job) -> Route<Storage> {
    let serve = async move |State(storage): State<Storage>,
                            Extension(caller): Extension<Caller>,
                            Name(name),
                            body: Body| {
        let change = Arc::new(OnceLock::new());
        let made = change.clone();
        let reply = jobs::run(storage.engine, body, move |request, reply| {
            let change = storage.with(|store| job(store, &caller, &name, request, reply))?;
            made.get_or_init(|| change);
            Ok(())
        })
        .await;
        (change.get().cloned().flatten().map(Extension), reply)
    };
    Operation::job(path, summary).by(serve)
}

fn fetch<T: Serialize + ToSchema + Send + 'static>(
    path: &'static str,
    summary: &str,
    work: fn(&Store, &str) -> protocol::Result<T>,
) -> Route<Storage> {
    Operation::new(Get, path, summary).gives::<T>().by(
        async move |State(storage): State<Storage>, Name(name)| {
            storage.call(move |store| work(store, &name)).await.map(Json)
        },
    )
}

fn delete(
    path: &'static str,
    summary: &str,
    change: &'static str,
    work: fn(&Store, &str) -> protocol::Result<()>,
) -> Route<Storage> {
    Operation::new(Delete, path, summary).gives::<Deleted>().by(
        async move |State(storage): State<Storage>, Name(name)| {
            let deleted =
                storage.call(move |store| work(store, &name).map(|()| Deleted { deleted: name })).await;
            deleted.map(|deleted| (Extension(Change(change.into())), Json(deleted)))
        },
    )
}

async fn withdraw(
    State(storage): State<Storage>,
    Extension(caller): Extension<Caller>,
    names: Result<Path<(String, String)>, PathRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Path((name, upload)) = names.map_err(not_text)?;
    let (withdrawn, change) = storage.call(move |store| store.withdraw(&caller, &name, &upload)).await?;
    Ok((change.map(Extension), Json(withdrawn)))
}

async fn put_model(
    State(storage): State<Storage>,
    Name(name): Name,
    body: Body,
    limit: usize,
    put: fn(&Store, &str, &[u8]) -> protocol::Result<()>,
) -> Result<impl IntoResponse, Refusal> {
    let too_large = |_| {
        let text = format!("the model is cut, or past the limit of {} MiB", limit >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, text)
    };
    let bytes = axum::body::to_bytes(body, limit).await.map_err(too_large)?;
    let stored =
        storage.call(move |store| put(store, &name, &bytes).map(|()| Stored { stored: name })).await?;
    Ok((Extension(Change("stored the model".into())), Json(stored)))
}

fn put_compiled(store: &Store, name: &str, file: &[u8]) -> protocol::Result<()> {
    Model::read(file, "the request").map_err(|error| protocol::Error::Argument(error.to_string()))?;
    store.put_compiled_model(name, file)
}

/// The name in a route. The store checks it.
pub(crate) struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Path::from_request_parts(parts, state).await.map(|Path(name)| Self(name)).map_err(not_text)
    }
}

fn not_text(_: PathRejection) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, "the name is not text; use letters, digits, - and _")
}
