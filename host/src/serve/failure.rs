//! Errors as the API gives them, and reading request bodies.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytesize::ByteSize;
use futures::StreamExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, excerpt};

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;

/// How long a client has to send a body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Failure {
    status: StatusCode,
    kind: Value,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, kind: &str, message: impl Into<String>) -> Self {
        Self { status, kind: kind.into(), message: message.into() }
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::TOO_MANY_REQUESTS,
            "busy",
            "the server is at its limit of requests in progress; try again shortly",
        )
    }

    pub fn stopping() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "stopping", "the server is stopping; try another")
    }

    pub fn to_json(&self) -> Value {
        json!({"error": {"kind": self.kind, "message": self.message}})
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict | ErrorKind::Run => StatusCode::CONFLICT,
            ErrorKind::Config | ErrorKind::Plugin | ErrorKind::Build => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Store | ErrorKind::Model => StatusCode::SERVICE_UNAVAILABLE,
        };
        // The library's help is for the command line.
        Self { status, kind: json!(error.kind()), message: error.message().to_owned() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(self.to_json())).into_response();
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, HeaderValue::from_static("1")))
            }
            _ => None,
        });
        response
    }
}

/// Gives the router's own errors, which are plain text, the same form as ours.
pub(super) async fn as_json(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = read(body, MAX_BODY_BYTES).await.ok().filter(|text| !text.is_empty());
    let message = text.map_or(status.canonical_reason().unwrap_or_default().to_lowercase(), |text| {
        excerpt(&String::from_utf8_lossy(&text), 300)
    });
    let mut response =
        Failure::new(status, if status == StatusCode::NOT_FOUND { "not-found" } else { "invalid" }, message)
            .into_response();
    response.headers_mut().extend(head.headers.get(header::ALLOW).map(|methods| (header::ALLOW, methods.clone())));
    response
}

pub(super) async fn read(body: Body, max: usize) -> Result<Bytes, Failure> {
    let too_large = || {
        Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too-large",
            format!("the body is over the limit of {}", ByteSize(max as u64)),
        )
    };
    let announced = axum::body::HttpBody::size_hint(&body).lower();
    if announced > max as u64 {
        // A client that is cut off while sending never reads the answer, so one that is not far over is heard out.
        if announced <= 4 * max as u64 {
            let _ = tokio::time::timeout(BODY_TIMEOUT, body.into_data_stream().any(async |chunk| chunk.is_err())).await;
        }
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, max).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Error::invalid(format!("the body broke off: {error}")).into()),
        Err(_) => Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "invalid", "the body took too long to arrive")),
    }
}

/// A body that is a JSON object. An empty one has no members.
pub(super) async fn read_object<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let bytes = read(body, MAX_BODY_BYTES).await?;
    let text = Some(bytes.trim_ascii()).filter(|text| !text.is_empty()).unwrap_or(b"{}");
    let parsed = if text.starts_with(b"{") {
        serde_json::from_slice(text).map_err(|error| error.to_string())
    } else {
        Err("it must be a JSON object".into())
    };
    Ok(parsed.map_err(|why| Error::invalid(format!("the body is unusable: {}", excerpt(&why, 300))))?)
}
