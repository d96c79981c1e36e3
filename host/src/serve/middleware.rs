//! The steps around a request's handler. `routes` says which apply to each route.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::app::App;
use super::failure::{Failure, with_json_error};
use super::mcp;

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Refuses foreign requests, gives errors one form, adds the security headers, and counts.
pub(super) async fn around_every_request(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Response {
    let route = match request.extensions().get::<MatchedPath>() {
        Some(path) => path.as_str().to_owned(),
        None => "other".to_owned(),
    };
    let mut response = if app.guard.is_foreign(&request) {
        let message =
            "the `Host` or `Origin` is not this server's; a name of its own needs `--allow-host`";
        Failure::denied(message).into_response()
    } else if request.uri().path() == mcp::PATH {
        answer_mcp(request, next).await
    } else {
        with_json_error(next.run(request).await).await
    };
    add_security_headers(response.headers_mut());
    app.metrics.count_request(route, response.status());
    response
}

/// MCP's errors keep the protocol's own form.
async fn answer_mcp(request: Request, next: Next) -> Response {
    let ends_session = request.method() == Method::DELETE;
    let response = next.run(request).await;
    // rmcp answers the end of a session with 202, which the official Python client warns of.
    if ends_session && response.status() == StatusCode::ACCEPTED {
        return StatusCode::NO_CONTENT.into_response();
    }
    response
}

fn add_security_headers(headers: &mut HeaderMap) {
    headers
        .entry(header::CONTENT_SECURITY_POLICY)
        .or_insert(HeaderValue::from_static(CONTENT_SECURITY_POLICY));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
}

/// Refuses a client that may not use the agent.
pub(super) async fn authorise(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    app.guard.authorise(&request)?;
    Ok(next.run(request).await)
}

/// Counts the request against the server's limit until it is answered.
/// A handler that starts a run takes a clone of the admission, which the run then keeps.
pub(super) async fn admit(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let admission = app.admit()?;
    request.extensions_mut().insert(admission.clone());
    Ok(next.run(request).await)
}

/// Refuses any query. If a route ignored `?user=`, a client could believe that it was checked.
pub(super) async fn refuse_query(request: Request, next: Next) -> Result<Response, Failure> {
    let query = request.uri().query().unwrap_or_default();
    if !query.is_empty() {
        return Err(Failure::invalid("this route takes no query"));
    }
    Ok(next.run(request).await)
}
