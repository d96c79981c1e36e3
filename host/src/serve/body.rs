//! Reading request bodies, within limits of size and time, and tying a value to a response's body.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use bytesize::ByteSize;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::failure::{Failure, shorten};

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;

/// How long a client has to send a body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Some editors put this at the start of a file, which a client may then send as it is.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Reads a body that is text.
pub(super) async fn read(body: Body, max_bytes: usize) -> Result<Bytes, Failure> {
    let limit = max_bytes as u64;
    let announced = body.size_hint().lower();
    if announced > limit {
        // A client that is cut off while it sends never reads the answer.
        // So a body that is not far over the limit is read to its end first.
        if announced <= 4 * limit {
            let _ = timeout(BODY_TIMEOUT, discard(body)).await;
        }
        return Err(too_large(limit));
    }

    let reading = Limited::new(body, max_bytes).collect();
    let Ok(outcome) = timeout(BODY_TIMEOUT, reading).await else {
        return Err(Failure::new(
            StatusCode::REQUEST_TIMEOUT,
            "invalid",
            "the body took too long to arrive",
        ));
    };
    match outcome {
        Ok(body) => {
            let bytes = body.to_bytes();
            Ok(bytes.slice_ref(without_mark(&bytes)))
        }
        Err(error) if error.is::<LengthLimitError>() => Err(too_large(limit)),
        Err(error) => Err(Failure::invalid(format!("the body broke off: {error}"))),
    }
}

pub(super) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// Reads a body that is a JSON object. An empty body stands for `{}`.
pub(super) async fn read_object<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    parse_object(&read(body, MAX_BODY_BYTES).await?)
}

pub(super) fn parse_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Failure> {
    let mut text = bytes.trim_ascii();
    if text.is_empty() {
        text = b"{}";
    }
    if !text.starts_with(b"{") {
        return Err(unusable("it must be a JSON object"));
    }
    serde_json::from_slice(text).map_err(|error| unusable(&error.to_string()))
}

/// Keeps a value, such as a permit, until the response's body has ended or its client has gone.
pub(super) fn keep_until_sent(response: Response, value: impl Send + 'static) -> Response {
    // The body owns this function, which owns the value.
    let same_error = move |error: axum::Error| {
        let _kept = &value;
        error
    };
    response.map(|body| Body::new(body.map_err(same_error)))
}

/// Reads until the body ends or breaks off, and keeps none of it.
async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}

pub(super) fn too_large(limit: u64) -> Failure {
    let message = format!("the body is over the limit of {}", ByteSize(limit));
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
}

fn unusable(why: &str) -> Failure {
    Failure::invalid(format!("the body is unusable: {}", shorten(why)))
}
