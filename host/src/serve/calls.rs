//! The route that calls one tool, with no model, once for each id.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use serde::Deserialize;
use toolcell::{CallOutcome, CallRequest, Json};

use super::app::{Admission, App};
use super::body::read_object;
use super::failure::Failure;
use super::runs::{in_callers_trace, outcome_of, with_secrets};
use super::sessions::SessionPath;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewCall {
    tool: String,
    args: Option<Json>,
    id: Option<String>,
    run: Option<String>,
    user: Option<String>,
    context: Option<BTreeMap<String, Json>>,
    secrets: Option<Json>,
    /// `true`, or the person's own arguments. `false` is no answer.
    approve: Option<Json>,
    /// The reason.
    reject: Option<String>,
    answering: Option<String>,
}

impl NewCall {
    fn request(&self) -> Result<CallRequest, Failure> {
        let args = match &self.args {
            Some(args) => args.clone(),
            None => "{}".parse()?,
        };
        let mut request = CallRequest::new(&self.tool, args);
        if let Some(id) = &self.id {
            request = request.id(id);
        }
        if let Some(run) = &self.run {
            request = request.run(run);
        }
        if let Some(pending) = &self.answering {
            request = request.answering(pending);
        }
        let approval = self
            .approve
            .as_ref()
            .filter(|value| value.as_str() != "false");
        match (approval, &self.reject) {
            (None, None) => Ok(request),
            (None, Some(reason)) => Ok(request.reject(reason)),
            (Some(_), Some(_)) => Err(Failure::invalid("give `approve` or `reject`, not both")),
            (Some(value), None) if value.as_str() == "true" => Ok(request.approve()),
            (Some(args), None) if args.as_str().starts_with('{') => {
                Ok(request.approve_with(args.clone()))
            }
            (Some(_), None) => Err(Failure::invalid(
                "`approve` must be `true`, or an object of the arguments to use",
            )),
        }
    }
}

pub(super) async fn call(
    State(app): State<Arc<App>>,
    Path(path): Path<SessionPath>,
    Extension(admission): Extension<Admission>,
    headers: HeaderMap,
    body: Body,
) -> Result<axum::Json<CallOutcome>, Failure> {
    let new: NewCall = read_object(body).await?;
    let request = new.request()?;
    let session = in_callers_trace(app.agent.session(path.id), &headers);
    let mut session = with_secrets(session, new.secrets)?;
    if let Some(user) = new.user {
        session = session.user(user);
    }
    if let Some(context) = &new.context {
        session = session.context(context);
    }

    // The call has a task of its own, so that it goes on if the client goes away.
    let task = tokio::spawn(async move {
        let _admission = admission;
        let events = session.stream_call(request);
        app.follow(session.id(), events, |_event| {}).await
    });
    Ok(axum::Json(outcome_of(task).await?))
}
