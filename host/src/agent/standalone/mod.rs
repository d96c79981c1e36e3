//! [`Session::call`]: one call of a tool, outside the conversation, that happens once for each id.
//!
//! A request waits for the session's turn, and then looks for the call in the journal. So a repeat
//! that arrives while the call is running, in any process, waits and then finds its outcome. A call
//! that is new, answered or unfinished goes to the same driver as any run does.

mod types;

use std::sync::Arc;

pub use types::{CallOutcome, CallRequest};

use super::answer::{Answer, rejection};
use super::start::{direct_call, stopped_in_queue};
use super::{Loaded, Session};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Decision, Record, Standalone, StandaloneId, Start};
use crate::run::{Canceller, Driver, Event, Events, OpenSession, RunStream, WaitingCall};
use crate::store::{Head, Lock, Stage};
use crate::trace_context;
use crate::types::{RunError, Status, new_id};

/// A request that has been checked, and whose session's turn has come.
struct CallTurn {
    session: Session,
    loaded: Arc<Loaded>,
    lock: Lock,
    request: CallRequest,
    call_id: String,
    /// The call's first record, in case it is new.
    start: Start,
}

impl Session {
    /// Calls one tool, with no model. The agent's model never sees the call, and an open run is left as it is.
    ///
    /// A call that fails is an outcome too. `Err` means that the request was refused or that the
    /// store failed. Calls take turns with each other and with the session's runs.
    ///
    /// If the future is dropped while it waits for that turn, nothing happens. Once the call has
    /// begun, it goes on to its end, and a repeat with its id gets the outcome.
    pub async fn call(&self, request: CallRequest) -> Result<CallOutcome> {
        let turn = self.wait_to_call(request).await?;
        let stream = RunStream::spawn(|events, canceller| {
            trace_context::under(self.trace_parent.as_ref(), turn.take(events, canceller))
        });
        stream.detached().finish().await
    }

    /// As [`Session::call`], with events and a way to stop. Cancelling or dropping the stream stops
    /// the tool, and the call's outcome is then `interrupted`. It must be called inside a Tokio runtime.
    pub fn stream_call(&self, request: CallRequest) -> RunStream<CallOutcome> {
        let session = self.clone();
        RunStream::spawn(|events, canceller| {
            let call = async move {
                let turn = tokio::select! {
                    biased;
                    stop = canceller.stopped() => return Err(stopped_in_queue(stop)),
                    turn = session.wait_to_call(request) => turn?,
                };
                turn.take(events, canceller).await
            };
            trace_context::under(self.trace_parent.as_ref(), call)
        })
    }

    async fn wait_to_call(&self, request: CallRequest) -> Result<CallTurn> {
        // The checks come first because taking the lock makes the database.
        self.check_ids()?;
        request.check()?;
        let loaded = self.agent.loaded();
        let call_id = request.id.clone().unwrap_or_else(new_id);
        let start = Start {
            run: StandaloneId::run_of(&call_id, &request.tool, &request.args)?,
            ..self.start_record(&loaded)?
        };
        let lock = self.agent.lock_session(&self.id).await?;
        Ok(CallTurn {
            session: self.clone(),
            loaded,
            lock,
            request,
            call_id,
            start,
        })
    }

    /// Opens the session, whose `lock` is held, for one standalone call.
    fn open_for(&self, call: Standalone, head: Head, lock: Lock) -> Result<OpenSession> {
        let store = self.agent.store();
        let setup = self.agent.setup();
        let history = &setup.settings.history;
        let stand_ins = self.agent.shared.stand_ins.clone();
        let secrets = self.secrets.clone()?;
        OpenSession::for_standalone(store, head, lock, call, history, stand_ins, secrets)
    }

    /// Opens the session, whose `lock` is held, for the oldest of its interrupted standalone calls.
    pub(super) async fn open_interrupted_call(&self, lock: &Lock) -> Result<Option<OpenSession>> {
        let store = self.agent.store();
        let head = self.existing().await?;
        for unfinished in store.unfinished_calls(&head).await? {
            if unfinished.stage == Stage::Open
                && let Some(call) = store.standalone_call(&head, &unfinished.run).await?
            {
                return self.open_for(call, head, lock.clone()).map(Some);
            }
        }
        Ok(None)
    }

    /// Ends each standalone call that waits or was interrupted, and says whether there was any.
    pub(super) async fn close_calls(&self, lock: &Lock, error: &RunError) -> Result<bool> {
        let store = self.agent.store();
        let mut head = self.existing().await?;
        let unfinished = store.unfinished_calls(&head).await?;
        for found in &unfinished {
            if let Some(call) = store.standalone_call(&head, &found.run).await? {
                let open = self.open_for(call, head, lock.clone())?;
                open.close(error.clone()).await?;
                head = open.head().await;
            }
        }
        Ok(!unfinished.is_empty())
    }
}

impl CallTurn {
    async fn take(self, events: Events, canceller: Canceller) -> Result<CallOutcome> {
        let outcome = self.carry_out(events, &canceller).await;
        self.lock.release().await;
        outcome
    }

    async fn carry_out(&self, events: Events, canceller: &Canceller) -> Result<CallOutcome> {
        let head = self.session.head_to_run_on().await?;
        let store = self.session.agent.store();
        let earlier = store.standalone_call(&head, &self.start.run).await?;
        self.check_was_shown(earlier.as_ref())?;
        let is_new = earlier.is_none();
        let open = match earlier {
            Some(call) => self.session.open_for(call, head, self.lock.clone())?,
            None => self.begin(head)?,
        };

        let decision = self.decision(&open)?;
        let repeated = !is_new && decision.is_none();
        if repeated && open.report()?.status != Status::Open {
            events.send(|| Event::Started {
                run: self.start.run.clone(),
                repeated,
            });
        } else {
            self.drive(&open, decision, events, canceller).await?;
        }
        let result_bytes = self.loaded.setup.settings.history.result_bytes;
        let mut outcome = CallOutcome::of(&open, repeated, result_bytes)?;
        if let Some(call) = &mut outcome.call {
            self.session.restore_result(call).await?;
        }
        Ok(outcome)
    }

    /// Refuses to approve a call that has never waited. If the request made the call wait, a
    /// client's retry of it would then approve what nobody was shown.
    fn check_was_shown(&self, earlier: Option<&Standalone>) -> Result<()> {
        if !matches!(self.request.answer, Some(Answer::Approve(_))) {
            return Ok(());
        }
        let mut records = earlier.iter().flat_map(|call| &call.records);
        if records.any(|record| matches!(record, Record::Waiting(_) | Record::End(_))) {
            return Ok(());
        }
        let message = format!(
            "no call `{}` with this tool and these arguments is waiting for approval",
            self.call_id
        );
        Err(Error::new(ErrorKind::NotFound, message)
            .help("send it without `approve` first, and show a person its `pending`"))
    }

    /// Opens the session for a new call. Its first records share a commit with whatever comes next.
    fn begin(&self, head: Head) -> Result<OpenSession> {
        let CallRequest {
            tool, args, run, ..
        } = &self.request;
        let call = Standalone {
            id: StandaloneId {
                run: self.start.run.clone(),
                shared_run: run.clone(),
            },
            records: Vec::new(),
        };
        let open = self.session.open_for(call, head, self.lock.clone())?;
        let direct = direct_call(self.call_id.clone(), tool.clone(), args, &self.loaded);
        open.stage(Record::Start(self.start.clone()))?;
        open.stage(Record::Direct(direct))?;
        Ok(open)
    }

    /// What the request's answer decides. An answer to anything but the open question decides nothing.
    fn decision(&self, open: &OpenSession) -> Result<Option<Decision>> {
        let Some(answer) = &self.request.answer else {
            return Ok(None);
        };
        let is_for = |waiting: &WaitingCall<'_>| match &self.request.answering {
            Some(shown) => *shown == waiting.pending.id,
            None => answer.is_rejection() || waiting.is_first,
        };
        // A script that was interrupted may be sent its last question's rejection again.
        let answering = self.request.answering.as_ref();
        let is_for_whole_call = answering.is_none_or(|shown| *shown == self.call_id);
        let toolbox = &self.loaded.setup.catalog.toolbox;
        open.progress(|run| match (run.waiting_call(), answer) {
            _ if run.has_ended => Ok(None),
            (Some(waiting), _) if is_for(&waiting) => {
                answer.clone().decision(&waiting, toolbox).map(Some)
            }
            (None, Answer::Reject(reason)) if is_for_whole_call => {
                rejection(&self.call_id, reason).map(Some)
            }
            _ => Ok(None),
        })?
    }

    async fn drive(
        &self,
        open: &OpenSession,
        decision: Option<Decision>,
        events: Events,
        canceller: &Canceller,
    ) -> Result<()> {
        if decision.as_ref().is_none_or(|decision| decision.approved) {
            self.session.check_secrets(open)?;
        }
        if let Some(decision) = decision {
            open.append(vec![Record::Decision(decision)]).await?;
        }
        let agent = self.session.agent.clone();
        let driver = Driver {
            session: open.clone(),
            setup: self.loaded.setup.clone(),
            latest_setup: Box::new(move || agent.setup()),
            model: None,
            events,
            before: None,
        };
        let _run = driver.run(canceller).await?;
        Ok(())
    }
}
