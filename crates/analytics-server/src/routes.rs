//! Which request goes where.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router, middleware};
use compute::store::Store;
use compute::{eval, gwas, products, score, train};
use prometheus_client::encoding::prometheus_text;
use protocol::Job;
use serde_json::json;

use crate::error::Refusal;
use crate::gate::{self, Gate};
use crate::jobs::{self, JsonJob};
use crate::limits::Jobs;
use crate::metrics::Metrics;
use crate::paths::{HEALTH, METRICS, OPENAPI};
use crate::{Config, paper, stored};

/// Every route. A new one also goes in `openapi.json`, and a test checks that it did.
fn routes(config: &Config, store: Option<Arc<Store>>) -> Vec<(&'static str, MethodRouter<Config>)> {
    let metrics = async |Extension(gate): Extension<Arc<Gate>>| {
        let text = gate.metrics.text(gate.jobs.running()).map_err(|_| Refusal::failed());
        text.map(|text| ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
    };
    let mut routes = vec![
        (HEALTH, get(async || Json(json!({ "status": "ok" })))),
        (METRICS, get(metrics)),
        (OPENAPI, get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json")))),
        job::<products::Products>(),
        job::<products::Statistics>(),
        job::<eval::Eval>(),
        job::<score::Score>(),
        job::<gwas::CountAlleles>(),
        job::<federated::remote::Aggregate>(),
        job::<imaging::remote::Process>(),
        job::<imaging::remote::MatchL1>(),
        job::<imaging::remote::MatchL2>(),
        (train::ROUTE, post(crate::training::train)),
        ("/api/analytics/mean", paper_job(paper::mean)),
        ("/api/analytics/variance", paper_job(paper::variance)),
        ("/api/analytics/score", paper_job(paper::score)),
    ];
    routes.extend(stored::routes(store, config.engine));
    routes
}

pub(crate) fn router(config: &Config, store: Option<Arc<Store>>) -> Router {
    let routes = routes(config, store);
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

fn job<J: Job>() -> (&'static str, MethodRouter<Config>) {
    let serve = async |State(config): State<Config>, body| {
        jobs::run(config.engine, body, |mut request, reply| {
            protocol::serve::<J>(&mut request, reply)?;
            Ok(request.finish()?)
        })
        .await
    };
    (J::ROUTE, post(serve))
}

fn paper_job(job: JsonJob) -> MethodRouter<Config> {
    post(async move |State(config): State<Config>, request| jobs::run_json(job, config.engine, request).await)
}
