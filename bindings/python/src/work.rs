//! Starts an operation, waits for it and cancels it.

use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use futures::FutureExt;
use pyo3::prelude::*;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use toolcell::{Error, ErrorKind, Result, RunLocal};

use crate::convert::{exception, exception_value};
use crate::operation::{Caller, Operation};
use crate::outbox::{self, Payload, payload};
use crate::runtime::InProcess;

/// How long a caller who has cancelled waits for the end to be journalled.
const WAIT_AFTER_CANCEL: Duration = Duration::from_secs(5);

/// How often a waiting thread lets Python handle signals, such as Ctrl-C.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Python's handle on one operation.
#[pyclass(frozen)]
pub struct Work {
    /// The number that the operation's messages carry.
    number: u64,
    stages: InProcess<Stages>,
}

/// Each token is cancelled when the operation reaches that stage.
#[derive(Default)]
struct Stages {
    gave_up: CancellationToken,
    ended: CancellationToken,
    caller_dropped: CancellationToken,
}

impl Work {
    pub fn new(runtime: Handle, number: u64) -> Self {
        Self {
            number,
            stages: InProcess::new(Stages::default(), runtime),
        }
    }

    fn spawn(
        &self,
        operation: &Operation,
        deliver: impl FnOnce(Result<Payload>) + Send + 'static,
    ) -> PyResult<()> {
        let stages = self.stages.get()?;
        let begin = operation.take()?;
        let caller = Caller::new(
            self.number,
            stages.gave_up.clone(),
            stages.caller_dropped.clone(),
        );
        let ends_when_dropped = stages.ended.clone().drop_guard();
        self.stages.spawn(async move {
            let work = RunLocal::scope(caller.clone(), begin(caller));
            let outcome = AssertUnwindSafe(work).catch_unwind().await;
            deliver(outcome.unwrap_or_else(|_| Err(panicked())));
            drop(ends_when_dropped);
        });
        Ok(())
    }
}

#[pymethods]
impl Work {
    /// Starts the operation. Its outcome goes to the outbox, after its events.
    fn start(&self, operation: &Operation) -> PyResult<()> {
        let number = self.number;
        self.spawn(operation, move |outcome| post_outcome(number, outcome))
    }

    /// Starts the operation, and returns its result. The outcome comes straight to this thread,
    /// which saves waking the thread that reads the outbox. Ctrl-C cancels the operation.
    fn run(&self, py: Python<'_>, operation: &Operation) -> PyResult<Py<PyAny>> {
        let (sender, mut receiver) = mpsc::sync_channel(1);
        self.spawn(operation, move |outcome| {
            // The caller may have given up.
            let _ = sender.send(outcome);
        })?;
        loop {
            // A receiver cannot be shared between threads, so `detach` needs a unique reference.
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(SIGNAL_CHECK_INTERVAL)) {
                Ok(Ok(result)) => return result(py),
                Ok(Err(error)) => return Err(exception(error)),
                Err(RecvTimeoutError::Disconnected) => return Err(exception(panicked())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interruption) = py.check_signals() {
                self.cancel();
                // The process may be about to exit, and the run's end should be stored first.
                self.join(py);
                return Err(interruption);
            }
        }
    }

    /// Asks the operation to stop. In a forked child, this does nothing.
    fn cancel(&self) {
        if let Ok(stages) = self.stages.get() {
            stages.gave_up.cancel();
        }
    }

    /// Waits a few seconds at most for the operation to end.
    fn join(&self, py: Python<'_>) {
        if let Ok(stages) = self.stages.get() {
            self.stages.wait(py, async {
                let _ = tokio::time::timeout(WAIT_AFTER_CANCEL, stages.ended.cancelled()).await;
            });
        }
    }

    /// Says whether Python can forget the caller now. If not, a "forget" message will say when.
    ///
    /// A direct call outlives a caller who gives up, and its tool must still get their context.
    fn can_forget_caller(&self) -> PyResult<bool> {
        let caller_dropped = self.stages.get()?.caller_dropped.clone();
        if caller_dropped.is_cancelled() {
            return Ok(true);
        }
        let number = self.number;
        self.stages.spawn(async move {
            caller_dropped.cancelled().await;
            outbox::post("forget", number, payload(()));
        });
        Ok(false)
    }
}

fn post_outcome(number: u64, outcome: Result<Payload>) {
    match outcome {
        Ok(result) => outbox::post("done", number, result),
        Err(error) => {
            let exception: Payload = Box::new(move |py| Ok(exception_value(py, &error)?.unbind()));
            outbox::post("failed", number, exception);
        }
    }
}

fn panicked() -> Error {
    Error::new(ErrorKind::Run, "the host panicked")
        .help("this is a fault in Toolcell; standard error has the details")
}
