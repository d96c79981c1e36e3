//! Asking an MCP client for a person's approval of a call.
//!
//! Before revision 2026-07-28, the server sends the client a request while the call is open. Since
//! then, an approval takes two rounds. The first ends with the question and a [`RequestState`].
//! The client then repeats its request with that state and the answer, perhaps to another host.
//!
//! The client can change the state, and hosts share no secret with which to sign it. So nothing in
//! it is believed. The second round looks up what waits in the journal, and the state must hold a
//! digest of exactly that call.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, ElicitRequestParams, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequests, InputRequiredResult, InputResponses,
    JsonObject,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolcell::{Error, ErrorKind, Input, Json, Pending, Result, Run, Session};

use super::invalid;

/// The name of the question in a result that needs input, and of its answer.
const QUESTION: &str = "approval";

/// How many runs are read at a time, in search of the one that waits.
const RUNS_AT_ONCE: u32 = 4;

/// What a person decided. Anything but acceptance is a rejection.
#[derive(Clone, Copy)]
pub(super) enum Decision {
    Approve,
    Reject,
}

impl Decision {
    /// Reads the answer that a second round brings, if it brings one.
    pub fn among(answers: &InputResponses) -> Option<Self> {
        let answer = answers.get(QUESTION)?;
        if answer["action"] == "accept" {
            Some(Self::Approve)
        } else {
            Some(Self::Reject)
        }
    }

    /// The input that applies this decision to the waiting call with this id.
    pub fn for_call(self, id: &str) -> Input {
        match self {
            Self::Approve => Input::approve(id),
            Self::Reject => Input::reject(id),
        }
    }
}

/// What the first round leaves for the second. The journal has the rest.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestState {
    pub session: String,
    /// The id under which the call waits.
    pub call: String,
    /// The tool that was requested. If that runs a script, the call that waits is of another.
    tool: String,
    /// Ties the state to the request, and to the call that the person was shown.
    digest: String,
}

impl RequestState {
    /// The state for a call of `tool` that was requested with `args`, and now waits as `pending`.
    pub fn new(session: &Session, tool: &str, args: &JsonObject, pending: &Pending) -> Self {
        Self {
            session: session.id().to_owned(),
            call: pending.id.clone(),
            tool: tool.to_owned(),
            digest: digest(session, tool, args, pending),
        }
    }

    /// Reads a request's state. A first round has none.
    pub fn of(params: &CallToolRequestParams) -> Result<Option<Self>, ErrorData> {
        let Some(text) = &params.request_state else {
            return Ok(None);
        };
        match serde_json::from_str::<Self>(text) {
            Ok(state) if state.tool == params.name => Ok(Some(state)),
            _ => Err(ErrorData::invalid_params(
                "`requestState` is not one that this tool gave",
                None,
            )),
        }
    }

    /// Finds the run that waits for this state's answer. `args` are the second round's.
    ///
    /// It fails, and changes nothing, unless what waits is the very call that the state was given
    /// for. That call may stop waiting before the answer is applied. The session then refuses the
    /// answer, because no other call ever waits under the same id.
    pub async fn waiting_run(&self, session: &Session, args: &JsonObject) -> Result<Run> {
        let run = match latest_run(session).await {
            Ok(Some(run)) => run,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Err(no_longer_waits()),
        };
        let Some(pending) = run.pending.first() else {
            return Err(no_longer_waits());
        };
        if pending.id != self.call {
            return Err(no_longer_waits());
        }

        // A run with a message is the model's, and MCP never asked about its calls.
        let is_direct_call = run.message.is_none();
        let is_as_shown = digest(session, &self.tool, args, pending) == self.digest;
        if !is_direct_call || !is_as_shown {
            return Err(not_as_asked());
        }
        Ok(run)
    }
}

/// The latest run of the session's conversation. Standalone calls may have come after it.
async fn latest_run(session: &Session) -> Result<Option<Run>> {
    let mut before: Option<String> = None;
    loop {
        let page = session.run_page(before.as_deref(), RUNS_AT_ONCE).await?;
        let mut runs = page.runs.into_iter().map(|listed| listed.run);
        let latest = runs.rfind(|run| !run.standalone);
        if latest.is_some() || page.earlier.is_none() {
            return Ok(latest);
        }
        before = page.earlier;
    }
}

/// The SHA-256 of a request and of what the person is shown. A hook may have made their arguments differ.
fn digest(session: &Session, tool: &str, args: &JsonObject, pending: &Pending) -> String {
    // A client may write the same arguments in another order the second time.
    let mut requested = Value::Object(args.clone());
    requested.sort_all_objects();
    let shown = pending.args.as_str();
    let facts = json!([
        session.id(),
        pending.id,
        tool,
        requested,
        pending.tool,
        shown
    ]);
    format!("{:x}", Sha256::digest(facts.to_string()))
}

pub(super) fn not_as_asked() -> Error {
    invalid("rejected: `requestState` was given for another call or other arguments; call again")
}

pub(super) fn no_longer_waits() -> Error {
    invalid(
        "rejected: the call no longer waits, since it was answered or another call came first; \
         call again",
    )
}

/// Whether the client can show a form to a person.
pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let Some(capabilities) = context.client_capabilities() else {
        return false;
    };
    let Some(modes) = capabilities.elicitation else {
        return false;
    };
    // A client that names no mode has forms.
    modes.form.is_some() || modes.url.is_none()
}

/// Asks a legacy client, and waits for its answer.
pub(super) async fn ask_now(pending: &Pending, context: &RequestContext<RoleServer>) -> Decision {
    let asking = context.peer.create_elicitation(question(pending));
    match context.ct.run_until_cancelled(asking).await {
        Some(Ok(answer)) if answer.action == ElicitationAction::Accept => Decision::Approve,
        _ => Decision::Reject,
    }
}

/// Makes the result that ends a first round.
pub(super) fn ask_in_result(pending: &Pending, state: &RequestState) -> Result<CallToolResponse> {
    let request = InputRequest::Elicitation(ElicitRequest::new(question(pending)));
    let questions = InputRequests::from([(QUESTION.to_owned(), request)]);
    let state = Json::new(state)?.to_string();
    Ok(InputRequiredResult::new(Some(questions), Some(state)).into())
}

/// A form with no fields, which a person can only accept or refuse.
fn question(pending: &Pending) -> ElicitRequestParams {
    let message = format!(
        "Allow `{}` to run with these arguments?\n{}",
        pending.tool, pending.args
    );
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::new(Default::default()),
    }
}
