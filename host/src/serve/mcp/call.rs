//! One `tools/call`: finding its session, running it, and getting any approval that it needs.

use std::pin::pin;

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse, JsonObject};
use rmcp::service::RequestContext;
use serde_json::Value;
use toolcell::{Error, ErrorKind, Input, Json, Result, Run, RunStream, Session, ToolInfo};

use super::super::app::App;
use super::approval::{self, Decision, RequestState};
use super::handler::Dialect;
use super::sessions::{self, handle_argument};
use super::{invalid, results, stateless};

/// A request to call one of the agent's tools.
pub(super) struct CallRequest<'a> {
    tool: ToolInfo,
    /// The tool's own arguments, without the handle.
    args: JsonObject,
    /// The session that the arguments name.
    handle: Option<String>,
    /// In the second round of an approval, what the first round left.
    state: Option<RequestState>,
    /// In the second round of an approval, the person's answer.
    decision: Option<Decision>,
    dialect: Dialect,
    /// The HTTP server, if that is how the client came.
    app: Option<&'a App>,
    context: &'a RequestContext<RoleServer>,
}

impl<'a> CallRequest<'a> {
    pub fn new(
        tool: ToolInfo,
        params: CallToolRequestParams,
        state: Option<RequestState>,
        dialect: Dialect,
        app: Option<&'a App>,
        context: &'a RequestContext<RoleServer>,
    ) -> Self {
        let mut args = params.arguments.unwrap_or_default();
        let mut handle = None;
        if dialect.has_handles()
            && let Some(Value::String(text)) = args.shift_remove(&handle_argument(&tool.spec))
        {
            handle = Some(text);
        }
        let decision = params.input_responses.as_ref().and_then(Decision::among);
        Self {
            tool,
            args,
            handle,
            state,
            decision,
            dialect,
            app,
            context,
        }
    }

    /// Gives the call's result, or the question that a person must answer first.
    pub async fn answer(&self, own_session: Session) -> Result<CallToolResponse> {
        let session = self.choose_session(own_session).await?;
        let session = sessions::with_caller(session, self.context)?;
        let mut run = match &self.state {
            None => self.start(&session).await?,
            Some(state) => self.continue_from(state, &session).await?,
        };

        // A call waits more than once if a hook changes its arguments after an approval, or if it
        // is a script.
        while let Some(pending) = run.pending.first() {
            if !approval::can_ask(self.context) {
                let is_inner_call = pending.tool != self.tool.spec.name;
                run = self.run(&session, Input::reject(&pending.id)).await?;
                // A script goes on, and its own result says what it kept.
                if is_inner_call {
                    continue;
                }
                return Err(invalid(
                    "rejected: the call needs a person's approval, and this client cannot ask for it",
                ));
            }
            if self.dialect != Dialect::Legacy {
                let state = RequestState::new(&session, &self.tool.spec.name, &self.args, pending);
                return approval::ask_in_result(pending, &state);
            }
            let decision = approval::ask_now(pending, self.context).await;
            run = self.run(&session, decision.for_call(&pending.id)).await?;
        }

        let Some(call) = run.calls.first() else {
            return Err(Error::new(ErrorKind::Run, "the call has no result"));
        };
        let result = results::of_call(&self.tool, call, self.dialect)?;
        Ok(result.into())
    }

    /// Finds the session that the request names. A request that names none runs in the
    /// connection's own session or, if nothing links it to other requests, in a new one.
    async fn choose_session(&self, own_session: Session) -> Result<Session> {
        if !self.dialect.has_handles() {
            return Ok(own_session);
        }
        let agent = own_session.agent();
        let mut handle = self.handle.as_deref();
        if let Some(state) = &self.state {
            if handle.is_some_and(|handle| handle != state.session) {
                return Err(approval::not_as_asked());
            }
            // A tool that takes no handle waits in a session that only the state names.
            if stateless::is_session(&state.session) {
                return Ok(agent.session(&state.session));
            }
            handle = Some(&state.session);
        }
        if handle.is_none() && !self.tool.uses_session {
            return Ok(stateless::new_session(agent, &self.tool));
        }
        sessions::find(agent, handle, &self.tool.spec).await
    }

    async fn start(&self, session: &Session) -> Result<Run> {
        let input = Input::call(&self.tool.spec.name, Json::new(&self.args)?);
        self.run(session, input).await
    }

    /// Applies the answer that a second round brings. With no answer, the call goes on waiting,
    /// so the question is asked again.
    async fn continue_from(&self, state: &RequestState, session: &Session) -> Result<Run> {
        let waiting = state.waiting_run(session, &self.args).await?;
        match self.decision {
            Some(decision) => self.run(session, decision.for_call(&state.call)).await,
            None => Ok(waiting),
        }
    }

    /// Runs until the run ends or waits.
    /// If the client cancels its request, the run is cancelled too, which stops the cell.
    async fn run(&self, session: &Session, input: Input) -> Result<Run> {
        let events = session.stream(input);
        let canceller = events.canceller();
        let mut following = pin!(self.follow(session, events));
        let outcome = match self.context.ct.run_until_cancelled(&mut following).await {
            Some(outcome) => outcome,
            None => {
                canceller.cancel();
                following.await
            }
        };
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Conflict | ErrorKind::NotFound => approval::no_longer_waits(),
            ErrorKind::Interrupted => Error::new(
                ErrorKind::Interrupted,
                "the server is stopping, so the call did not finish; \
                 it may already have changed something outside",
            ),
            _ => error,
        })
    }

    async fn follow(&self, session: &Session, events: RunStream) -> Result<Run> {
        match self.app {
            Some(app) => app.follow(session.id(), events, |_event| {}).await,
            None => events.finish().await,
        }
    }
}
