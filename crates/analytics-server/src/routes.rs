//! Which request goes where.

use std::sync::Arc;

use analytics::jobs;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router, middleware};
use caching::fed;
use serde_json::json;

use crate::compute::{self, Job, JsonJob};
use crate::error::Refusal;
use crate::gate::{self, Gate};
use crate::limits::Jobs;
use crate::metrics::{self, Metrics};
use crate::{Config, paper, stored};

pub(crate) const HEALTH: &str = "/healthz";
pub(crate) const METRICS: &str = "/metrics";
pub(crate) const OPENAPI: &str = "/openapi.json";

/// Every route. A new one also goes in `openapi.json`, and a test checks that it did.
fn routes(config: &Config) -> Vec<(&'static str, MethodRouter<Config>)> {
    let metrics = async |Extension(gate): Extension<Arc<Gate>>| {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], gate.metrics.text(gate.jobs.running()))
    };
    let mut routes = vec![
        (HEALTH, get(async || Json(json!({ "status": "ok" })))),
        (METRICS, get(metrics)),
        (OPENAPI, get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json")))),
        (jobs::STATISTICS_ROUTE, job(jobs::statistics)),
        (jobs::PRODUCTS_ROUTE, job(jobs::products)),
        (jobs::EVAL_ROUTE, job(jobs::eval)),
        (jobs::SCORE_ROUTE, job(jobs::score)),
        (analytics::gwas::ROUTE, job(analytics::gwas::serve)),
        (analytics::nesterov::ROUTE, post(crate::training::train)),
        (fed::remote::ROUTE, job(fed::remote::serve)),
        (imaging::jobs::PROCESS_ROUTE, job(imaging::jobs::process)),
        (imaging::manhattan::ROUTE, job(imaging::manhattan::serve)),
        (imaging::matching::ROUTE, job(imaging::matching::serve)),
        ("/api/analytics/mean", paper_job(paper::mean)),
        ("/api/analytics/variance", paper_job(paper::variance)),
        ("/api/analytics/score", paper_job(paper::score)),
    ];
    routes.extend(stored::routes(config.store.clone(), config.engine));
    routes
}

pub(crate) fn router(config: &Config) -> Router {
    let routes = routes(config);
    let metrics = Metrics::new(routes.iter().map(|&(path, _)| path).chain([gate::OTHER]));
    let gate = Arc::new(Gate { tokens: config.tokens.clone(), jobs: Jobs::new(config.limits), metrics });
    routes
        .into_iter()
        .fold(Router::new(), |router, (path, route)| router.route(path, route))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route; check the address"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(Extension(gate.clone()))
        .layer(middleware::from_fn_with_state(gate, gate::pass))
        .with_state(config.clone())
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
    post(async move |State(config): State<Config>, request| {
        compute::run_json(job, config.engine, request).await
    })
}
