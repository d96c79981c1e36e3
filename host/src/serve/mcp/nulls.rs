//! Lets a call say `"arguments": null`, as some clients do when there are none.
//!
//! rmcp refuses such a call, so both transports mend it first.

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;

use super::super::body::{MAX_BODY_BYTES, read};
use super::super::failure::Failure;

/// Gives a `tools/call` without its null parameters, or `None` if the message needs no change.
/// A null inside the arguments stays.
pub(super) fn without_null_params(text: &[u8]) -> Option<Vec<u8>> {
    // This spares most messages from being parsed twice.
    if !str::from_utf8(text).ok()?.contains("null") {
        return None;
    }
    let mut message: Value = serde_json::from_slice(text).ok()?;
    if message["method"] != "tools/call" {
        return None;
    }
    let params = message.get_mut("params")?.as_object_mut()?;
    if !params.values().any(Value::is_null) {
        return None;
    }
    params.retain(|_, value| !value.is_null());
    serde_json::to_vec(&message).ok()
}

/// The middleware that does this to a request's body. It also limits the time that the body may take
/// to arrive, which rmcp does not.
pub(super) async fn drop_null_params(request: Request, next: Next) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let text = read(body, MAX_BODY_BYTES).await?;
    let text = without_null_params(&text).map_or(text, Bytes::from);
    Ok(next.run(Request::from_parts(head, Body::from(text))).await)
}
