//! Who may talk to the page's server.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::refusal;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// The page's address, and the secret that its jobs need.
pub struct Guard {
    port: u16,
    secret: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("the system gives no randomness ({error})"))?;
        Ok(Self { port, secret: format!("{:032x}", u128::from_le_bytes(secret)) })
    }

    /// The secret is in the fragment, which a browser sends to nobody. A cookie would go to every port.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/#{}", self.port, self.secret)
    }

    /// Another site can point its own name at 127.0.0.1, so the host counts as well as the origin.
    fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        let own = format!("http://{host}");
        ["127.0.0.1", "localhost"].contains(&name)
            && port == self.port.to_string()
            && headers.get_all(ORIGIN).iter().all(|origin| origin == own.as_str())
    }
}

pub async fn require_own_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.is_own_origin(request.headers()) {
        true => next.run(request).await,
        false => {
            refusal(StatusCode::FORBIDDEN, "this is another origin; open the address that `tacit ui` printed")
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_secret(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let given =
        request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if bool::from(given.unwrap_or_default().ct_eq(guard.secret.as_bytes())) {
        return next.run(request).await;
    }
    refusal(
        StatusCode::FORBIDDEN,
        "the secret is missing or old; open the whole address that `tacit ui` printed",
    )
}
