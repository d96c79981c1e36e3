//! Following a run as it happens.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures::Stream;
use serde::{Serialize, Serializer};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use crate::error::{Error, ErrorKind, Result};
use crate::sync::inherit_local;
use crate::types::{Call, Compaction, Reminder, Run, Step, ToolCall};

/// Something that happened in a run.
///
/// In JSON it is an object of its fields, and [`Event::kind`] says which event it is.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Event {
    /// The run has its session's turn, and is in the journal.
    #[non_exhaustive]
    Started {
        /// The run's id.
        run: String,
        /// Whether an idempotency key named a run that is over, so that nothing more will happen.
        repeated: bool,
    },
    /// More of the model's text. None is sent if the output must first pass a schema or an `after_run` hook.
    #[serde(serialize_with = "as_text_field")]
    Text(String),
    /// More of the model's thinking, which is no part of its answer. None is sent if the output
    /// must first pass an `after_run` hook.
    #[serde(serialize_with = "as_text_field")]
    Thinking(String),
    /// A model request finished.
    Step(Step),
    /// The agent's reminder was added to the conversation.
    Reminder(Reminder),
    /// The conversation was made smaller for the model.
    Compaction(Compaction),
    /// A call is about to run. Of a script's calls, only a commit point is announced so soon. Any other
    /// is announced just before its [`Event::CallFinished`], since until then it might run again.
    CallStarted(ToolCall),
    /// A call has been committed. The calls that a script makes come before the script.
    CallFinished(Box<Call>),
}

impl Event {
    /// The event's name in the HTTP API, such as `call_started`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Started { .. } => "started",
            Self::Text(_) => "text",
            Self::Thinking(_) => "thinking",
            Self::Step(_) => "step",
            Self::Reminder(_) => "reminder",
            Self::Compaction(_) => "compaction",
            Self::CallStarted(_) => "call_started",
            Self::CallFinished(_) => "call_finished",
        }
    }
}

/// Writes a piece of text as `{"text": …}`.
fn as_text_field<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("text", text)])
}

/// Where a run sends its events, if anyone is listening.
#[derive(Clone)]
pub(crate) struct Events(mpsc::UnboundedSender<Event>);

impl Events {
    /// Makes the event and sends it, unless nobody is listening.
    pub fn send(&self, event: impl FnOnce() -> Event) {
        if !self.0.is_closed() {
            // The listener may leave at any time.
            let _ = self.0.send(event());
        }
    }
}

/// A run in progress, as a stream of its events. Dropping it cancels the run.
///
/// It ends in a [`Run`] or, for [`Session::stream_call`](crate::Session::stream_call), in that call's outcome.
#[must_use = "dropping it cancels the run"]
pub struct RunStream<T = Run> {
    events: mpsc::UnboundedReceiver<Event>,
    task: JoinHandle<Result<T>>,
    canceller: Canceller,
    cancel_when_dropped: Option<DropGuard>,
}

/// Stops a run. What its calls have committed is kept. Only the first request to stop counts.
#[derive(Debug, Clone)]
pub struct Canceller {
    must_stop: CancellationToken,
    how: Arc<OnceLock<Stop>>,
}

/// How a run was asked to stop.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Stop {
    Cancel,
    Interrupt,
}

impl Canceller {
    /// Ends the run as `cancelled`, unless it has ended.
    pub fn cancel(&self) {
        self.stop(Stop::Cancel);
    }

    /// Stops the run and leaves it open, as a crash would, but with its locks released.
    /// Any process can then [resume](crate::Session::resume) it.
    ///
    /// The run gives an error of the kind [`ErrorKind::Interrupted`], unless it had just ended or
    /// begun to wait for approval. One that was still waiting for its session stores nothing.
    pub fn interrupt(&self) {
        self.stop(Stop::Interrupt);
    }

    fn stop(&self, how: Stop) {
        self.how.get_or_init(|| how);
        self.must_stop.cancel();
    }

    /// Waits until the run is asked to stop.
    pub(crate) async fn stopped(&self) -> Stop {
        self.must_stop.cancelled().await;
        // Dropping the stream cancels the token, and does not say how to stop.
        *self.how.get_or_init(|| Stop::Cancel)
    }
}

impl<T: Send + 'static> RunStream<T> {
    /// The run has its own task, so that it can close its journal after its caller has gone.
    pub(crate) fn spawn<F>(run: impl FnOnce(Events, Canceller) -> F) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (sender, events) = mpsc::unbounded_channel();
        let must_stop = CancellationToken::new();
        let canceller = Canceller {
            must_stop: must_stop.clone(),
            how: Arc::default(),
        };
        let work = run(Events(sender), canceller.clone()).in_current_span();
        let task = tokio::spawn(inherit_local(work));
        Self {
            events,
            task,
            canceller,
            cancel_when_dropped: Some(must_stop.drop_guard()),
        }
    }

    /// Lets the run go on to its end even if this is dropped.
    pub(crate) fn detached(mut self) -> Self {
        if let Some(guard) = self.cancel_when_dropped.take() {
            guard.disarm();
        }
        self
    }

    /// A way to stop the run from elsewhere.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Waits for the run to end or to need approval, passing over any events that are left.
    pub async fn finish(mut self) -> Result<T> {
        self.events.close();
        let error = match self.task.await {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };
        match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(Error::new(
                ErrorKind::Run,
                "the runtime stopped before the run ended",
            )),
        }
    }
}

impl<T> Stream for RunStream<T> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}
