//! The routes that start, resume and cancel runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolcell::{Error, ErrorKind, Input, Json, Result, Session};

use super::app::{Admission, App};
use super::attachments::{Upload, attach, read_with_attachments};
use super::body::read_object;
use super::events;
use super::failure::Failure;
use super::sessions::SessionPath;

/// How long a request to cancel waits for the session's turn.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRun {
    message: String,
    attachments: Option<Vec<Upload>>,
    user: Option<String>,
    context: Option<BTreeMap<String, Json>>,
    state: Option<BTreeMap<String, Json>>,
    secrets: Option<Json>,
}

pub(super) async fn start(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    Extension(admission): Extension<Admission>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let request: NewRun = read_with_attachments(body).await?;
    let uploads = request.attachments.unwrap_or_default();
    let session = with_secrets(app.agent.session(path.id), request.secrets)?;
    let mut session = attach(session, uploads).await?;
    if let Some(user) = request.user {
        session = session.user(user);
    }
    if let Some(context) = &request.context {
        session = session.context(context);
    }
    for (key, value) in request.state.unwrap_or_default() {
        session = session.state(&key, &value);
    }
    if let Some(key) = headers.get("idempotency-key") {
        session = session.idempotency_key(String::from_utf8_lossy(key.as_bytes()));
    }
    let input = Input::Message(request.message);
    run_and_answer(app, session, input, admission, &headers).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resume {
    approve: Option<String>,
    args: Option<Json>,
    reject: Option<String>,
    reason: Option<String>,
    secrets: Option<Json>,
}

pub(super) async fn resume(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    Extension(admission): Extension<Admission>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let request: Resume = read_object(body).await?;
    if request.args.is_some() && request.approve.is_none() {
        return Err(Failure::invalid("`args` goes with `approve`"));
    }
    if request.reason.is_some() && request.reject.is_none() {
        return Err(Failure::invalid("`reason` goes with `reject`"));
    }
    let input = match (request.approve, request.reject) {
        (Some(call), None) => match request.args {
            Some(args) => Input::approve_with(call, args),
            None => Input::approve(call),
        },
        (None, Some(call)) => Input::reject_with(call, request.reason.unwrap_or_default()),
        (None, None) => Input::Resume,
        (Some(_), Some(_)) => {
            return Err(Failure::invalid("give `approve` or `reject`, not both"));
        }
    };
    let session = with_secrets(app.agent.session(path.id), request.secrets)?;
    run_and_answer(app, session, input, admission, &headers).await
}

/// Gives a session a request's `secrets`. They are parsed here because serde's errors quote the value.
pub(super) fn with_secrets(
    mut session: Session,
    secrets: Option<Json>,
) -> Result<Session, Failure> {
    let Some(secrets) = secrets else {
        return Ok(session);
    };
    let Ok(secrets) = secrets.to::<BTreeMap<String, String>>() else {
        return Err(Failure::invalid("`secrets` must be an object of strings"));
    };
    for (name, value) in secrets {
        session = session.secret(name, value);
    }
    Ok(session)
}

/// Answers with the finished run or, if the client asked for them, with its events.
async fn run_and_answer(
    app: Arc<App>,
    session: Session,
    input: Input,
    admission: Admission,
    headers: &HeaderMap,
) -> Result<Response, Failure> {
    let session = in_callers_trace(session, headers);
    let wants_events = events::are_wanted(headers);
    let id = session.id().to_owned();
    // Events wait here before they are encoded, so they share their large values with the run.
    let (sender, mut receiver) = mpsc::unbounded_channel();

    // The run has a task of its own, so that it goes on if the client goes away.
    let run_app = app.clone();
    let task = tokio::spawn(async move {
        let _admission = admission;
        let forward = |event| {
            if wants_events {
                // This fails only if the client has gone, or has stopped reading.
                let _ = sender.send(event);
            }
        };
        let run = session.stream(input);
        run_app.follow(session.id(), run, forward).await
    });

    // No event comes if the client wants none, or if the run is refused.
    // A refusal can therefore still be answered with a status.
    let Some(first) = receiver.recv().await else {
        let run = outcome_of(task).await?;
        return Ok(axum::Json(run).into_response());
    };
    let middle = stream::poll_fn(move |context| receiver.poll_recv(context));
    let last = outcome_of(task).map(events::encode_last);
    let all = stream::iter([first])
        .chain(middle)
        .map(move |event| events::encode(&id, &event))
        .chain(stream::once(last));
    Ok(events::respond(app, all))
}

/// Makes a session's spans part of the trace that a request's headers name, if they name one.
pub(super) fn in_callers_trace(session: Session, headers: &HeaderMap) -> Session {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    match header("traceparent") {
        Some(parent) => session.trace_parent(parent, header("tracestate")),
        None => session,
    }
}

pub(super) async fn outcome_of<T>(task: JoinHandle<Result<T>>) -> Result<T, Failure> {
    match task.await {
        Ok(outcome) => Ok(outcome?),
        Err(error) => Err(Error::new(ErrorKind::Run, error.to_string()).into()),
    }
}

pub(super) async fn cancel(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
) -> Result<axum::Json<Value>, Failure> {
    let mut cancelled = app.active_runs.cancel(&path.id);
    if !cancelled {
        cancelled = cancel_stored_run(&app, path.id).await?;
    }
    Ok(axum::Json(json!({"cancelled": cancelled})))
}

/// Cancels a run that waits for approval or whose process died, and says whether there was one.
async fn cancel_stored_run(app: &App, id: String) -> Result<bool> {
    let session = app.agent.clone().max_wait(CANCEL_TIMEOUT).session(id);
    match session.cancel().await {
        // The session's turn does not come while another process is running it.
        Err(error) if error.kind() == ErrorKind::Busy => Err(Error::new(
            ErrorKind::Conflict,
            "another process has the session in hand; cancel its run there",
        )),
        outcome => outcome,
    }
}
