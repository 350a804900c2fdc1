//! The routes and flags of `analytics-server` in release 0.1, and in `v2/routes.txt` the routes of 0.2. These lists
//! may grow, and never shrink.

use std::io::{Read, Write};
use std::net::TcpStream;

use analytics_server::{Config, Embedded};
use serde_json::{Value, json};

use crate::{command, golden, printed, stored};

const ROUTES: &str = "\
GET /healthz
GET /metrics
GET /openapi.json
POST /v1/statistics
POST /v1/products
POST /v1/eval
POST /v1/score
POST /v1/gwas
POST /v1/train
POST /v1/fed/aggregate
POST /v1/image/process
POST /v1/image/match
POST /v1/image/match-l1
GET /v1/datasets
GET /v1/datasets/{name}
POST /v1/datasets/{name}
DELETE /v1/datasets/{name}
POST /v1/datasets/{name}/rows
POST /v1/datasets/{name}/statistics
POST /v1/datasets/{name}/score
GET /v1/models
GET /v1/models/{name}
PUT /v1/models/{name}
DELETE /v1/models/{name}
POST /api/analytics/mean
POST /api/analytics/variance
POST /api/analytics/score";

const FLAGS: &str = "--listen --backend --data-dir --threads --tls-cert --tls-key --max-body-mib --max-jobs \
    --max-seconds --stall-seconds --grace-seconds TACIT_TOKEN TACIT_APPEND_TOKEN";

/// The status and the body of the answer to a request with no body.
fn ask(server: &Embedded, line: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    write!(stream, "{line} HTTP/1.0\r\ncontent-length: 0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

pub fn get(server: &Embedded, path: &str) -> Value {
    serde_json::from_str(&ask(server, &format!("GET {path}")).1).unwrap()
}

#[test]
fn every_route_is_served_and_documented() {
    let server = Embedded::start(Config::default()).unwrap();
    let document = get(&server, "/openapi.json");
    // This suits a set, a model and a study.
    let name = "a".repeat(64);
    let later = std::fs::read_to_string(stored("v2", "routes.txt")).unwrap();
    for route in ROUTES.lines().chain(later.lines()) {
        // With no data folder, an absent name is a 501, so a 404 can only be an absent route.
        let (status, body) = ask(&server, &route.replace("{name}", &name).replace("{upload}", &name[..32]));
        assert!(![404, 405].contains(&status), "{route}");
        assert!(
            status == 200 || serde_json::from_str::<Value>(&body).unwrap()["error"].is_string(),
            "{route}"
        );
        let (method, path) = route.split_once(' ').unwrap();
        assert!(document["paths"][path][method.to_lowercase()].is_object(), "{route}");
    }
    assert_eq!(get(&server, "/healthz")["status"], json!("ok"));
    let metrics = ask(&server, "GET /metrics").1;
    for name in ["tacit_jobs ", "tacit_requests_total{route=", "tacit_request_seconds_bucket{route="] {
        assert!(metrics.lines().any(|line| line.starts_with(name)), "{name}");
    }
}

#[test]
fn every_flag_is_taken() {
    let help = printed(&mut command(&golden(""), "analytics-server --help"));
    for flag in FLAGS.split_whitespace() {
        assert!(help.split_whitespace().any(|word| word == flag), "{flag}");
    }
}
