//! Does what the machine says, until the run ends or waits.

use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use super::machine::{self, Action, Draft, GiveUp, Inputs};
use super::{Canceller, Event, Events, OpenSession, Setup, Stop, spans};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{End, Record, TracedCall};
use crate::model::Model;
use crate::prompt::TypedOutput;
use crate::source::PinnedTools;
use crate::store::Head;
use crate::tool::{HookEvent, run_hooks};
use crate::types::{Call, Run, RunError, RunErrorKind, Status, now};

/// Drives the latest run of a session whose turn it is.
pub(crate) struct Driver {
    pub session: OpenSession,
    /// The agent as it was at the latest model request.
    pub setup: Arc<Setup>,
    /// Gives the agent as it is now.
    pub latest_setup: Box<dyn Fn() -> Arc<Setup> + Send + Sync>,
    /// `None` for a direct call.
    pub model: Option<Arc<dyn Model>>,
    pub events: Events,
    /// The session as it was before this run, unless the run is being resumed.
    pub before: Option<Head>,
}

/// Why the driver cannot go on.
pub(super) enum Halt {
    /// The run fails, and the journal will say so.
    Run(RunError),
    /// The store failed, so the run stays open.
    Store(Error),
    /// The caller wants the run left open.
    Interrupted,
}

impl Halt {
    pub fn run(kind: RunErrorKind, message: impl ToString) -> Self {
        Self::Run(RunError::new(kind, message))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl Driver {
    /// Drives the run until it ends, waits, runs out of time or is stopped.
    pub async fn run(mut self, canceller: &Canceller) -> Result<Run> {
        let id = self.session.progress(|run| run.start.run.clone())?;
        let span = spans::run(&self.setup.settings.name, self.session.id(), &id);
        if let Some(model) = &self.model {
            spans::record_model(&span, &model.name());
        }
        self.events.send(|| Event::Started {
            run: id,
            repeated: false,
        });

        let timeout = self.setup.settings.run_timeout;
        let outcome = tokio::select! {
            biased;
            stop = canceller.stopped() => match stop {
                Stop::Cancel => Err(Halt::run(RunErrorKind::Cancelled, "the run was cancelled")),
                Stop::Interrupt => Err(Halt::Interrupted),
            },
            halt = time_runs_out(timeout) => Err(halt),
            outcome = self.drive().instrument(span.clone()) => outcome,
        };
        match outcome {
            Ok(()) => {}
            Err(Halt::Run(error)) => self.give_up(error).await?,
            Err(Halt::Store(error)) => return Err(error),
            Err(Halt::Interrupted) => self.leave_open().await?,
        }

        let run = self.session.report()?;
        spans::record_usage(&span, &run.usage);
        if let Some(error) = &run.error {
            spans::record_error(&span, error.kind);
        }
        Ok(run)
    }

    /// The loop itself.
    async fn drive(&mut self) -> Result<(), Halt> {
        let own_schema = self
            .session
            .progress(|run| run.start.output_schema.clone())?;
        let own_output = own_schema.as_ref().map(TypedOutput::new).transpose()?;
        let mut pinned: Option<PinnedTools> = None;
        let mut draft: Option<Draft> = None;
        loop {
            // A request is made by the same agent as its draft.
            if draft.is_none() && self.session.progress(machine::is_between_requests)? {
                self.setup = (self.latest_setup)();
                pinned = None;
            }
            let typed_output = own_output.as_ref().or(self.setup.typed_output.as_ref());
            let inputs = Inputs {
                settings: &self.setup.settings,
                typed_output,
                toolbox: &self.setup.catalog.toolbox,
                pinned: pinned.as_ref(),
                draft: draft.as_ref(),
            };
            match self.session.progress(|run| machine::next(run, &inputs))? {
                Action::RunHooks(event) => self.run_hooks(*event).await?,
                Action::Draft => draft = Some(self.draft().await?),
                Action::Remind(reminder) => self.remind(reminder, draft.get_or_insert_default())?,
                Action::Summarise(order) => {
                    // The future is boxed so that runs which need no summary need not make room for it.
                    Box::pin(self.summarise(order, draft.get_or_insert_default())).await?
                }
                Action::Compact(compacted) => {
                    self.compact(compacted, draft.get_or_insert_default())
                        .await?
                }
                Action::Ask(ask) => {
                    let messages = draft.take().unwrap_or_default().messages;
                    self.ask_model(ask, messages, typed_output).await?
                }
                Action::FindBuilds(builds) => pinned = Some(self.find_builds(&builds).await?),
                Action::RunCalls(calls, toolbox) => self.run_calls(calls, &toolbox).await?,
                Action::FailCall(call) => self.fail_call(*call).await?,
                Action::Correct(text) => {
                    self.session.append(vec![Record::Correction(text)]).await?
                }
                Action::End(output) => {
                    let end = End {
                        at: now(),
                        output,
                        error: None,
                    };
                    self.session.append(vec![Record::End(end)]).await?;
                }
                Action::Fail(error) => self.session.close(error).await?,
                Action::GiveUp(error) => return Err(Halt::Run(error)),
                Action::Stop => return Ok(()),
            }
        }
    }

    async fn run_hooks(&self, event: HookEvent) -> Result<()> {
        let point = event.on;
        let verdict = run_hooks(&self.setup.catalog.toolbox, &self.session.ledger(), event).await?;
        self.session.note_verdict(point, verdict);
        Ok(())
    }

    async fn fail_call(&self, call: Call) -> Result<()> {
        let traced = Arc::new(TracedCall::without_trace(call));
        self.session
            .append(vec![Record::of_finished(traced.clone())])
            .await?;
        self.events
            .send(|| Event::CallFinished(Box::new(traced.call.clone())));
        Ok(())
    }

    /// Gives the error of an interrupted run, unless its last commit ended it or made it wait.
    async fn leave_open(&self) -> Result<()> {
        // This waits for any commit that is under way, and saves a reply that has been paid for.
        self.session.flush().await?;
        if self.session.report()?.status != Status::Open {
            return Ok(());
        }
        let message = "the run was interrupted, and is left open";
        Err(Error::new(ErrorKind::Interrupted, message).help("`resume` continues it"))
    }

    async fn give_up(&self, error: RunError) -> Result<()> {
        let is_new = self.before.is_some();
        let decision = self
            .session
            .progress(|run| machine::give_up(run, &error, is_new))?;
        match (decision, &self.before) {
            (GiveUp::Withdraw, Some(before)) => self.session.withdraw(before, error).await,
            _ => self.session.close(error).await,
        }
    }
}

/// Waits out the run's `run_timeout`, or for ever if it has none.
async fn time_runs_out(timeout: Option<Duration>) -> Halt {
    let Some(limit) = timeout else {
        return std::future::pending().await;
    };
    tokio::time::sleep(limit).await;
    Halt::run(
        RunErrorKind::Budget,
        format!("the run took longer than its `run_timeout` of {limit:?}"),
    )
}
