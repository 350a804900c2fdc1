//! Which request goes where.

use analytics::jobs;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use caching::fed;
use serde_json::json;

use crate::compute::{self, Job, JsonJob};
use crate::error::Refusal;
use crate::{Config, paper, stored};

pub(crate) fn router(config: Config) -> Router {
    Router::new()
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route(jobs::STATISTICS_ROUTE, job(jobs::statistics))
        .route(jobs::PRODUCTS_ROUTE, job(jobs::products))
        .route(jobs::SCORE_ROUTE, job(jobs::score))
        .route(fed::remote::ROUTE, job(fed::remote::serve))
        .route(imaging::jobs::PROCESS_ROUTE, job(imaging::jobs::process))
        .route(imaging::matching::ROUTE, job(imaging::matching::serve))
        .route("/api/analytics/mean", paper_job(paper::mean))
        .route("/api/analytics/variance", paper_job(paper::variance))
        .route("/api/analytics/score", paper_job(paper::score))
        .merge(stored::routes(config.store.clone(), config.engine))
        .fallback(async |body: Body| {
            compute::refuse(body, StatusCode::NOT_FOUND, "there is no such route; check the address").await
        })
        .method_not_allowed_fallback(async |body: Body| {
            compute::refuse(body, StatusCode::METHOD_NOT_ALLOWED, "this route takes another method").await
        })
        .with_state(config)
}

fn job<E: Into<Refusal> + 'static>(job: Job<E>) -> MethodRouter<Config> {
    post(async move |State(config): State<Config>, body| {
        compute::run(config.engine, body, move |mut request, reply| {
            job(&mut request, reply).map_err(Into::into)?;
            Ok(request.finish()?)
        })
        .await
    })
}

fn paper_job(job: JsonJob) -> MethodRouter<Config> {
    post(async move |State(config): State<Config>, body| compute::run_json(job, config.engine, body).await)
}
