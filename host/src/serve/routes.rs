//! Every route, and the checks that a request passes on its way to each.

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};

use super::app::App;
use super::{
    assets, attachments, calls, health, mcp, metrics, middleware, runs, sessions, state, tools,
};

pub(super) fn router(app: &Arc<App>) -> Router {
    let admit = from_fn_with_state(app.clone(), middleware::admit);
    let authorise = from_fn_with_state(app.clone(), middleware::authorise);
    let around_every_request = from_fn_with_state(app.clone(), middleware::around_every_request);

    // A layer applies to the routes that were added before it.
    Router::new()
        .merge(routes_without_a_query())
        .merge(routes_with_a_query())
        .route_layer(admit)
        .merge(routes_that_work_when_full(app))
        .route_layer(authorise)
        .merge(routes_without_a_token())
        .layer(around_every_request)
        .with_state(app.clone())
}

fn routes_without_a_query() -> Router<Arc<App>> {
    let session = get(sessions::show).delete(sessions::delete);
    Router::new()
        .route("/v1/sessions/{id}", session)
        .route("/v1/sessions/{id}/runs", post(runs::start))
        .route("/v1/sessions/{id}/resume", post(runs::resume))
        .route("/v1/sessions/{id}/calls", post(calls::call))
        .route("/v1/sessions/{id}/fork", post(sessions::fork))
        .route("/v1/sessions/{id}/export", get(sessions::export))
        .route(
            "/v1/sessions/{id}/attachments/{attachment}",
            get(attachments::download),
        )
        .route("/v1/sessions/{id}/state", get(state::show))
        .route(
            "/v1/sessions/{id}/runs/{run}/calls/{call}/state",
            get(state::around_call),
        )
        .route_layer(from_fn(middleware::refuse_query))
}

/// Each of these handlers reads its own query, or has no use for one.
fn routes_with_a_query() -> Router<Arc<App>> {
    let key = get(state::get_key)
        .put(state::put_key)
        .delete(state::delete_key);
    Router::new()
        .route("/v1/tools", get(tools::list))
        .route("/v1/sessions", get(sessions::list).post(sessions::import))
        .route("/v1/sessions/{id}/runs", get(sessions::list_runs))
        .route("/v1/sessions/{id}/replay", post(sessions::replay))
        .route("/v1/sessions/{id}/state/{*key}", key.clone())
        .route("/v1/state", get(state::show_shared))
        // These two hide no key, because a `user` or `app` key starts with its scope.
        .route("/v1/state/export", get(state::export))
        .route("/v1/state/import", post(state::import))
        .route("/v1/state/{*key}", key)
}

/// These are not counted against the limit on requests. MCP counts each of its calls itself.
fn routes_that_work_when_full(app: &Arc<App>) -> Router<Arc<App>> {
    let cancel = post(runs::cancel).route_layer(from_fn(middleware::refuse_query));
    mcp::http_route(app)
        .route("/v1/sessions/{id}/cancel", cancel)
        .route("/metrics", get(metrics::show))
}

fn routes_without_a_token() -> Router<Arc<App>> {
    Router::new()
        .route("/healthz", get(health::show))
        .route("/openapi.json", get(assets::openapi))
        .route("/", get(assets::root))
        .route("/index.html", get(assets::index))
        .route("/page/{name}", get(assets::page_file))
}
