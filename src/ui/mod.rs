//! The page of `tacit ui`, and the jobs behind it. All of this is the trusted side.
//!
//! Nothing is kept between requests: each is one line of JSON, and then the bytes of the file that it is about.

mod guard;
mod images;
mod latency;
mod recording;
mod tables;

use std::net::TcpListener;
use std::sync::Arc;

use analytics::Client;
use anyhow::{Result, anyhow};
use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use ckks_core::Engine;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use self::guard::Guard;

/// The page refuses a file past 32 MiB; the rest is room for the line of JSON.
const MAX_REQUEST_BYTES: usize = 33 << 20;

/// What jobs are computed with.
pub struct Worker {
    pub client: Client,
    pub engine: Engine,
}

/// Jobs take turns, which bounds memory and keeps them out of each other's timings.
type Shared = Arc<Mutex<Worker>>;

/// Serves the page until the process is stopped.
pub fn serve(listener: TcpListener, guard: Guard, worker: Worker) -> Result<()> {
    let (worker, guard) = (Arc::new(Mutex::new(worker)), Arc::new(guard));
    let router = Router::new()
        .route("/api/table", job(&worker, tables::describe))
        .route("/api/statistics", job(&worker, tables::statistics))
        .route("/api/score", job(&worker, tables::score))
        .route("/api/image", job(&worker, images::filter))
        .route("/api/latency", job(&worker, latency::measure))
        .route_layer(middleware::from_fn_with_state(Arc::clone(&guard), guard::require_secret))
        .route("/", asset("text/html; charset=utf-8", include_str!("page/index.html")))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("page/style.css")))
        .route("/app.js", asset("text/javascript; charset=utf-8", include_str!("page/app.js")))
        .route("/view.js", asset("text/javascript; charset=utf-8", include_str!("page/view.js")))
        .layer(middleware::from_fn_with_state(guard, guard::require_own_origin));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await })?)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter {
    get(move || async move { ([(CONTENT_TYPE, kind)], text) })
}

fn job<T: DeserializeOwned + 'static>(
    worker: &Shared,
    work: fn(&Worker, T, &[u8]) -> Result<Value>,
) -> MethodRouter {
    let worker = Arc::clone(worker);
    post(move |body: Body| async move {
        let worker = worker.lock_owned().await;
        let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
            let message = "the file is cut short, or past the page's limit of 32 MiB; use the command line";
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, message);
        };
        let done = tokio::task::spawn_blocking(move || {
            let (line, file) = body.split_at(body.iter().position(|&b| b == b'\n').unwrap_or(body.len()));
            let request = serde_json::from_slice(line).map_err(|error| {
                anyhow!("the request is not understood ({error}); check what was entered")
            })?;
            work(&worker, request, file.get(1..).unwrap_or_default())
        });
        match done.await {
            Ok(Ok(reply)) => Json(reply).into_response(),
            Ok(Err(error)) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &error.to_string()),
            Err(_) => refusal(StatusCode::INTERNAL_SERVER_ERROR, "the job broke off; see the terminal"),
        }
    })
}

fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "error": message }))).into_response()
}
