//! What every request to one server shares: the agent, the limit on requests, and the way to stop.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use toolcell::{Agent, CallOutcome, Error, ErrorKind, Event, Result, Run, RunStream, Status};

use super::active::ActiveRuns;
use super::failure::Failure;
use super::guard::Guard;
use super::metrics::Metrics;
use super::settings::Settings;

/// How long a stopping server waits for interrupted runs to release their locks.
const TIME_TO_RELEASE: Duration = Duration::from_secs(30);

pub(super) struct App {
    pub agent: Agent,
    pub guard: Guard,
    pub settings: Settings,
    pub active_runs: ActiveRuns,
    pub metrics: Metrics,
    /// Cancelled when the server begins to stop. It admits no request after that.
    pub stopping: CancellationToken,
    /// Cancelled when the server has stopped. This cancels any run that is left, and ends MCP's
    /// streams, which never end by themselves.
    pub closed: CancellationToken,
    /// Each request being answered holds one permit, and so does each run whose client has gone.
    permits: Arc<Semaphore>,
    /// Each open stream of MCP notifications holds one of these permits.
    subscriptions: Arc<Semaphore>,
}

/// Counts a request against the server's limit, until the last clone is dropped.
#[derive(Clone)]
pub(super) struct Admission {
    _permit: Arc<OwnedSemaphorePermit>,
}

/// What a run or a standalone call came to.
pub(super) trait Outcome: Send + 'static {
    fn status(&self) -> Status;
}

impl Outcome for Run {
    fn status(&self) -> Status {
        self.status
    }
}

impl Outcome for CallOutcome {
    fn status(&self) -> Status {
        self.status
    }
}

impl App {
    pub fn new(agent: Agent, guard: Guard, settings: Settings) -> Self {
        Self {
            agent: agent.max_wait(settings.max_wait),
            guard,
            settings,
            active_runs: ActiveRuns::default(),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            closed: CancellationToken::new(),
            permits: Arc::new(Semaphore::new(settings.max_requests as usize)),
            subscriptions: Arc::new(Semaphore::new(settings.max_requests as usize)),
        }
    }

    /// Admits a request, or refuses it at once. Requests never queue.
    pub fn admit(&self) -> Result<Admission, Failure> {
        if self.stopping.is_cancelled() {
            return Err(Failure::stopping());
        }
        let Ok(permit) = self.permits.clone().try_acquire_owned() else {
            return Err(Failure::busy());
        };
        Ok(Admission {
            _permit: Arc::new(permit),
        })
    }

    /// Admits a stream of MCP notifications. Those never end by themselves, so they are counted
    /// apart from requests, which a stopping server waits for.
    pub fn admit_subscription(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let permit = self.subscriptions.clone().try_acquire_owned();
        permit.map_err(|_| Failure::busy())
    }

    /// Follows a run to its end. Meanwhile the run is counted in the metrics, and can be cancelled.
    pub async fn follow<T: Outcome>(
        &self,
        session: &str,
        events: RunStream<T>,
        on_event: impl FnMut(Event),
    ) -> Result<T> {
        // When the server closes, this drops the run's stream, which cancels the run.
        let following = self.follow_to_the_end(session, events, on_event);
        match self.closed.run_until_cancelled(following).await {
            Some(outcome) => outcome,
            None => Err(Error::new(
                ErrorKind::Run,
                "the server stopped before the run ended",
            )),
        }
    }

    async fn follow_to_the_end<T: Outcome>(
        &self,
        session: &str,
        mut events: RunStream<T>,
        mut on_event: impl FnMut(Event),
    ) -> Result<T> {
        let registration = self.active_runs.register(session, events.canceller());
        let mut is_new = false;
        while let Some(event) = events.next().await {
            if let Event::Started { repeated, .. } = event {
                is_new = !repeated;
                registration.mark_started();
            }
            self.metrics.count_event(&event);
            on_event(event);
        }
        drop(registration);

        let outcome = events.finish().await?;
        if is_new {
            self.metrics.count_run(outcome.status());
        }
        Ok(outcome)
    }

    /// Admits no more requests, and waits for those in progress. A run that outlasts the grace is left open.
    pub async fn finish_requests(&self) {
        self.stopping.cancel();
        if timeout(self.settings.grace, self.idle()).await.is_err() {
            self.active_runs.interrupt_all();
            let _ = timeout(TIME_TO_RELEASE, self.idle()).await;
        }
    }

    /// Waits until no request or run is in progress.
    async fn idle(&self) {
        let _all_permits = self.permits.acquire_many(self.settings.max_requests).await;
    }
}
