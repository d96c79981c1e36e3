//! Runs the calls of one model message, each in a task of its own, as the schedule lets them start.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tracing::{Instrument, Span};

use super::schedule::Schedule;
use super::{Driver, Event, Events, spans};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::inherit_local;
use crate::tool::{CallEnd, Ledger, Needs, RequestedCall, Toolbox, run_call};

/// How long a reply may wait to share its first call's commit. A crash meanwhile means asking the model again.
const UNSAVED_FOR: Duration = Duration::from_millis(5);

type Running = JoinSet<Result<CallEnd>>;

impl Driver {
    /// Returns when every call has been committed, or one has begun to wait for approval.
    pub(super) async fn run_calls(
        &self,
        requests: Vec<RequestedCall>,
        toolbox: &Arc<Toolbox>,
    ) -> Result<()> {
        let needs_approval = |request: &RequestedCall| request.needs_approval(toolbox);
        let has_kept_builds = requests.iter().any(needs_approval);
        if has_kept_builds {
            // The future is boxed so that calls which need no approval need not make room for it.
            Box::pin(self.keep_builds()).await?;
        }

        let ledger = self.session.ledger();
        let mut schedule = Schedule::default();
        for request in requests {
            let needs = Needs::of(toolbox.with_hooks(&request.call.tool), &*ledger)?;
            schedule.push(request, needs);
        }

        // Dropping the set, as cancelling the run does, stops its calls.
        let mut running = Running::new();
        loop {
            for request in schedule.take_ready() {
                self.events
                    .send(|| Event::CallStarted(request.call.clone()));
                let span = spans::call(&request.call);
                let events = self.events.clone();
                let call = run_and_note_outcome(toolbox.clone(), ledger.clone(), request, events);
                running.spawn(inherit_local(call.instrument(span)));
            }
            let traced = match self.next_outcome(&mut running).await? {
                Some(CallEnd::Finished(traced)) => traced,
                // Most scripts never wait, so their builds are kept only once one does.
                Some(CallEnd::Waiting) if !has_kept_builds => {
                    return Box::pin(self.keep_builds()).await;
                }
                Some(CallEnd::Waiting) | None => return Ok(()),
            };
            schedule.finish(&traced.call.id);
            self.events
                .send(|| Event::CallFinished(Box::new(traced.call.clone())));
        }
    }

    /// Waits for a call to finish; `None` if none is running. If that takes long, it saves the reply meanwhile.
    async fn next_outcome(&self, running: &mut Running) -> Result<Option<CallEnd>> {
        let joined = match tokio::time::timeout(UNSAVED_FOR, running.join_next()).await {
            Ok(joined) => joined,
            Err(_) => {
                self.session.flush().await?;
                running.join_next().await
            }
        };
        match joined {
            Some(Ok(outcome)) => outcome.map(Some),
            Some(Err(error)) => Err(unfinished(error)),
            None => Ok(None),
        }
    }
}

async fn run_and_note_outcome(
    toolbox: Arc<Toolbox>,
    ledger: Arc<dyn Ledger>,
    request: RequestedCall,
    events: Events,
) -> Result<CallEnd> {
    let outcome = run_call(&toolbox, &ledger, request, &events).await?;
    if let CallEnd::Finished(traced) = &outcome {
        spans::record_outcome(&Span::current(), &traced.call);
    }
    Ok(outcome)
}

fn unfinished(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Run, format!("a call did not finish: {why}"))
}
