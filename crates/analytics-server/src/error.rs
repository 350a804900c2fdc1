//! Errors as HTTP: a status, and `{"error": message}`, with `"remedies"` if there are any.

use access::DISK_IS_FULL;
use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use messages::{Message, Remedy};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(crate) struct Failure {
    error: String,
    /// The settings that would help, such as `raise max_body_mib`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remedies: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Refusal {
    status: StatusCode,
    message: Message,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<Message>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn suggesting(mut self, remedy: Remedy) -> Self {
        self.message.remedies.push(remedy);
        self
    }

    pub fn failed() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the job failed; see the server's log")
    }

    /// The server cannot `do_this` with its own files. The client is not told their paths, and the log is.
    pub fn of_files(do_this: &str, error: &access::Error) -> Self {
        tracing::error!("{error}");
        let (status, cause) = match error {
            access::Error::Full(_) => {
                (StatusCode::INSUFFICIENT_STORAGE, format!(", since its {DISK_IS_FULL}"))
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, String::new()),
        };
        Self::new(status, format!("the server cannot {do_this}{cause}; tell its operator"))
    }
}

impl From<ckks_core::Error> for Refusal {
    fn from(error: ckks_core::Error) -> Self {
        let status = match error {
            ckks_core::Error::Randomness(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.to_string())
    }
}

impl From<protocol::Error> for Refusal {
    fn from(error: protocol::Error) -> Self {
        let status = match error {
            protocol::Error::Ckks(error) => return error.into(),
            protocol::Error::Absent(_) => StatusCode::NOT_FOUND,
            protocol::Error::Conflict(_) => StatusCode::CONFLICT,
            protocol::Error::Forbidden(_) => StatusCode::FORBIDDEN,
            protocol::Error::Full => {
                tracing::error!("the {DISK_IS_FULL}; make room on it, or delete a data set");
                StatusCode::INSUFFICIENT_STORAGE
            }
            protocol::Error::Storage(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, Message::new(error.to_string(), error.remedies()))
    }
}

impl From<tokio::task::JoinError> for Refusal {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::failed()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        let remedies = self.message.remedies.iter().map(Remedy::to_string).collect();
        (self.status, advice, Json(Failure { error: self.message.text, remedies })).into_response()
    }
}
