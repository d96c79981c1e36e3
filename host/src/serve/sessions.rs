//! The routes that list, show, copy, replay and delete stored sessions.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcell::{
    Replay, Replayed, RunPage, Session, SessionPage, SessionQuery, SessionStatus, Transcript,
};

use super::app::App;
use super::body::{read, read_object};
use super::failure::Failure;

const MAX_EXPORT_BYTES: usize = 64 << 20;

const DEFAULT_RUNS: u32 = 100;

/// The `{id}` of a route under `/v1/sessions`.
#[derive(Deserialize)]
pub(super) struct SessionPath {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListParams {
    user: Option<String>,
    search: Option<String>,
    status: Option<SessionStatus>,
    order: Option<Order>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Order {
    Id,
    Latest,
}

pub(super) async fn list(
    State(app): State<Arc<App>>,
    Query(params): Query<ListParams>,
) -> Result<Json<SessionPage>, Failure> {
    let mut query = SessionQuery::new();
    if let Some(user) = params.user
        && !user.is_empty()
    {
        query = query.user(user);
    }
    if let Some(text) = params.search
        && !text.is_empty()
    {
        query = query.search(text);
    }
    if let Some(status) = params.status {
        query = query.status(status);
    }
    if params.order == Some(Order::Latest) {
        query = query.latest_first();
    }
    if let Some(after) = params.after
        && !after.is_empty()
    {
        query = query.after(after);
    }
    if let Some(limit) = params.limit {
        query = query.limit(limit);
    }
    let page = app.agent.session_page(query).await?;
    Ok(Json(page))
}

pub(super) async fn show(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
) -> Result<Json<Transcript>, Failure> {
    let transcript = app.agent.session(path.id).transcript().await?;
    Ok(Json(transcript))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunPageParams {
    before: Option<String>,
    limit: Option<u32>,
}

pub(super) async fn list_runs(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    Query(params): Query<RunPageParams>,
) -> Result<Json<RunPage>, Failure> {
    let session = app.agent.session(path.id);
    let before = params.before.filter(|before| !before.is_empty());
    let limit = params.limit.unwrap_or(DEFAULT_RUNS);
    Ok(Json(session.run_page(before.as_deref(), limit).await?))
}

pub(super) async fn delete(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
) -> Result<StatusCode, Failure> {
    app.agent.session(path.id).delete().await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn export(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
) -> Result<Response, Failure> {
    let export = app.agent.session(path.id).export().await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], export).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportParams {
    #[serde(rename = "as")]
    new_id: Option<String>,
}

pub(super) async fn import(
    State(app): State<Arc<App>>,
    Query(params): Query<ImportParams>,
    body: Body,
) -> Result<Response, Failure> {
    let export = read(body, MAX_EXPORT_BYTES).await?;
    let session = app.agent.import(export, params.new_id.as_deref()).await?;
    Ok(created(&session))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fork {
    at: String,
    #[serde(rename = "as")]
    new_id: String,
}

pub(super) async fn fork(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    body: Body,
) -> Result<Response, Failure> {
    let request: Fork = read_object(body).await?;
    let original = app.agent.session(path.id);
    let copy = original.fork(&request.at, &request.new_id).await?;
    Ok(created(&copy))
}

fn created(session: &Session) -> Response {
    let body = json!({"session": session.id()});
    (StatusCode::CREATED, Json(body)).into_response()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplayParams {
    builds: Option<Builds>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Builds {
    Recorded,
    Current,
}

#[derive(Serialize)]
pub(super) struct ReplayReport {
    calls: Vec<Replayed>,
}

pub(super) async fn replay(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    Query(params): Query<ReplayParams>,
) -> Result<Json<ReplayReport>, Failure> {
    let mut replay = Replay::of(&app.agent.session(path.id)).await?;
    if params.builds == Some(Builds::Current) {
        replay.use_current_builds();
    }
    let calls = replay.run().await;
    Ok(Json(ReplayReport { calls }))
}
