//! Which request goes where.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json, Router, middleware};
use compute::store::Store;
use compute::{eval, gwas, products, score, train};
use prometheus_client::encoding::prometheus_text;
use protocol::Job;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::HttpMethod::{Get, Post};
use utoipa::openapi::OpenApi;

use crate::error::Refusal;
use crate::gate::{self, Gate};
use crate::jobs::{self, JsonJob};
use crate::ledger::Ledger;
use crate::limits::Jobs;
use crate::metrics::Metrics;
use crate::openapi::{self, Operation, Route};
use crate::paths::{HEALTH, METRICS, OPENAPI, OTHER};
use crate::stored::Storage;
use crate::{Config, paper, predictions, stored, studies, training};

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Every route.
fn routes(config: &Config, store: Option<Arc<Store>>) -> Vec<Route<Config>> {
    let metrics = async |Extension(gate): Extension<Arc<Gate>>| {
        let text = gate.metrics.text(gate.jobs.running()).map_err(|_| Refusal::failed());
        text.map(|text| ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
    };
    let mut routes = vec![
        Operation::new(Get, HEALTH, "Whether the server runs")
            .gives::<Health>()
            .by(async || Json(Health { status: "ok" })),
        Operation::new(Get, METRICS, "Counts and times of requests")
            .gives_any("text/plain", "Prometheus text")
            .by(metrics),
        Operation::new(Get, OPENAPI, "This document")
            .gives_any("application/json", "OpenAPI 3.1")
            .by(async |Extension(document): Extension<Arc<OpenApi>>| Json(&*document).into_response()),
        job::<protocol::scheme::Gram>("Sums and inner products of encrypted columns, with no keys"),
        job::<products::Products>("Sums of products of encrypted columns"),
        job::<products::Statistics>("Sums and sums of squares of encrypted columns"),
        job::<eval::Eval>("A circuit on encrypted columns"),
        job::<score::Score>("A weighted sum for each encrypted row"),
        job::<gwas::CountAlleles>("Allele counts in cases and controls, from encrypted genotypes and labels"),
        job::<federated::remote::Aggregate>("The sum of encrypted model updates"),
        job::<imaging::remote::Process>("Operations on the tiles of an encrypted image"),
        job::<imaging::remote::MatchL1>("Sums of absolute differences from a query image to candidates"),
        job::<imaging::remote::MatchL2>("Squared distances between encrypted images"),
        Operation::job(train::ROUTE, "Encrypted weights of a logistic model, after a note for each step")
            .by(training::train),
        paper_job::<paper::MeanRequest>("/api/analytics/mean", "The sum of TenSEAL rows", paper::mean),
        paper_job::<paper::VarianceRequest>(
            "/api/analytics/variance",
            "The sum of squared deviations of TenSEAL rows",
            paper::variance,
        ),
        paper_job::<paper::ScoreRequest>("/api/analytics/score", "The logit of a TenSEAL row", paper::score),
    ];
    let storage = Storage { store, engine: config.engine };
    routes.extend(stored::routes(&storage));
    routes.extend(predictions::routes(storage, config.model.clone()));
    routes.extend(studies::routes(config));
    routes
}

pub(crate) fn router(config: &Config, store: Option<Arc<Store>>, ledger: Option<Ledger>) -> Router {
    let (operations, handlers): (Vec<_>, Vec<_>) = routes(config, store).into_iter().unzip();
    let paths = operations.iter().map(|operation| operation.path);
    let metrics = Metrics::new(paths.clone().chain([OTHER]));
    let gate =
        Arc::new(Gate { tokens: config.tokens.clone(), ledger, jobs: Jobs::new(config.limits), metrics });
    let begin = middleware::from_fn_with_state(gate.clone(), gate::begin);
    paths
        .zip(handlers)
        .fold(Router::new(), |router, (path, handler)| router.route(path, handler.route_layer(begin.clone())))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route; check the address"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(Extension(gate.clone()))
        .layer(Extension(Arc::new(openapi::document(operations))))
        .layer(middleware::from_fn_with_state(gate, gate::pass))
        .with_state(config.clone())
}

fn job<J: Job>(summary: &str) -> Route<Config> {
    let serve = async |State(config): State<Config>, body| {
        jobs::run(config.engine, body, |mut request, reply| {
            protocol::serve::<J>(&mut request, reply)?;
            Ok(request.finish()?)
        })
        .await
    };
    Operation::job(J::ROUTE, summary).by(serve)
}

fn paper_job<T: ToSchema>(path: &'static str, summary: &str, job: JsonJob<paper::Vector>) -> Route<Config> {
    let serve =
        async move |State(config): State<Config>, request| jobs::run_json(job, config.engine, request).await;
    Operation::new(Post, path, summary).takes::<T>().gives::<paper::Vector>().by(serve)
}
