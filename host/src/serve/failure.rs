//! Errors as the API gives them: a status, and the body `{"error": {"kind", "message", "help"?}}`.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind};

/// The most that an error quotes of a text which may repeat the client's input.
const MAX_QUOTED_BYTES: usize = 300;

/// The most that is read of one of axum's own error messages.
const MAX_PLAIN_ERROR_BYTES: usize = 1 << 20;

pub(super) struct Failure {
    status: StatusCode,
    kind: Box<Value>,
    pub message: String,
    help: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, kind: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            kind: Box::new(kind.into()),
            message: message.into(),
            help: None,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "denied", message)
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::TOO_MANY_REQUESTS,
            "busy",
            "the server is at its limit of requests in progress; try again shortly",
        )
    }

    pub fn stopping() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "stopping",
            "the server is stopping; try another",
        )
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({"kind": self.kind, "message": self.message});
        if let Some(help) = &self.help {
            error["help"] = json!(help);
        }
        json!({"error": error})
    }

    /// Puts the name of what was at fault before the message.
    pub fn within(mut self, what: &str) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::Store {
            tracing::warn!("{}", error.message());
        }
        // The server interrupts runs only when it stops.
        if error.kind() == ErrorKind::Interrupted {
            let message = format!("the server is stopping: {}; try another", error.message());
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, "stopping", message);
        }
        Self {
            status: status_for(error.kind()),
            kind: Box::new(json!(error.kind())),
            message: error.message().to_owned(),
            help: error.help_for_a_client().map(str::to_owned),
        }
    }
}

fn status_for(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict | ErrorKind::Run => StatusCode::CONFLICT,
        ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::Config | ErrorKind::Plugin | ErrorKind::Build => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        ErrorKind::Store | ErrorKind::Model => StatusCode::SERVICE_UNAVAILABLE,
        #[allow(unreachable_patterns, reason = "`ErrorKind` is non-exhaustive")]
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(self.to_json())).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
            }
            _ => {}
        }
        // A full server needs the descriptor for the next client.
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

/// Gives axum's own errors, which are plain text, the same form as ours.
/// Any other response is returned as it is.
pub(super) async fn with_json_error(response: Response) -> Response {
    let status = response.status();
    let content_type = response.headers().get(header::CONTENT_TYPE);
    let is_json = content_type.is_some_and(|value| value == "application/json");
    if !status.is_client_error() || is_json {
        return response;
    }

    let (head, body) = response.into_parts();
    let message = match axum::body::to_bytes(body, MAX_PLAIN_ERROR_BYTES).await {
        Ok(text) if !text.is_empty() => shorten(&String::from_utf8_lossy(&text)),
        _ => status.canonical_reason().unwrap_or_default().to_lowercase(),
    };
    let kind = match status {
        StatusCode::NOT_FOUND => "not-found",
        _ => "invalid",
    };
    let mut response = Failure::new(status, kind, message).into_response();
    if let Some(methods) = head.headers.get(header::ALLOW) {
        let headers = response.headers_mut();
        headers.insert(header::ALLOW, methods.clone());
    }
    response
}

/// Cuts a text that is too long to quote in an error, and marks the cut.
pub(super) fn shorten(text: &str) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_QUOTED_BYTES));
    let mark = if rest.is_empty() { "" } else { "…" };
    format!("{kept}{mark}")
}
