//! One script in its cell, which runs from one call to the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::link::{Failure, Request, ScriptLink};
use super::runner::Runner;
use crate::journal::{ScriptFunction, Seed, Trace};
use crate::sandbox::inputs::NoState;
use crate::sandbox::logs::Logs;
use crate::sandbox::{CellInputs, Limits, Permissions, Readings, Sandbox, StandIns};
use crate::types::{CallError, CallErrorKind, Json};

const ONLY_CALLS: &str = "a script has no state or network of its own; call a tool";

/// Everything that a script's cell is made from.
pub(crate) struct ScriptInputs {
    pub code: String,
    pub functions: Arc<[ScriptFunction]>,
    pub limits: Limits,
    pub seed: Seed,
    /// What a test puts in place of the real clocks.
    pub clock: Option<Readings>,
    /// Set if the script has run before.
    pub earlier: Option<EarlierRun>,
}

/// What the clocks told a script until it had asked for so many calls. It is told the same again.
pub(crate) struct EarlierRun {
    pub readings: Readings,
    pub calls: usize,
}

/// How far [`ScriptCell::next`] got.
pub(crate) enum ScriptStep {
    /// The script asks for a call. Nothing in it has been checked yet.
    Asks { tool: String, args: String },
    /// It ended, with the value of its last expression or an error.
    Ended(Result<Json, CallError>),
}

/// A script that has started. Dropping it stops the script.
pub(crate) struct ScriptCell<'a> {
    running: BoxFuture<'a, (Result<Json, CallError>, Trace)>,
    requests: mpsc::UnboundedReceiver<Request>,
    /// Where the answer to the script's open request goes.
    answer: Option<oneshot::Sender<Result<String, Failure>>>,
    logs: Logs,
    timeout: Duration,
    /// The time that the script and its calls have taken.
    pub time_used: Duration,
    /// What the clocks had told the script by its latest request.
    pub readings: Readings,
    /// All that it saw from outside, if it ran to its own end.
    pub trace: Option<Trace>,
}

impl<'a> ScriptCell<'a> {
    /// Makes a cell for a script, which has yet to run.
    pub(super) async fn open(
        sandbox: &'a Sandbox,
        runner: &'a Runner,
        mut inputs: ScriptInputs,
    ) -> Result<Self, CallError> {
        let (sender, requests) = mpsc::unbounded_channel();
        let earlier_calls = inputs.earlier.as_ref().map_or(0, |earlier| earlier.calls);
        let link = ScriptLink::new(sender, earlier_calls, inputs.clock.clone());
        let stand_ins = StandIns {
            clock: match inputs.earlier.take() {
                Some(earlier) => Some(earlier.readings),
                None => inputs.clock.take(),
            },
            seed: Some(inputs.seed),
            ..StandIns::default()
        };
        // `next` keeps the time, since a script's waits for locks and cells do not count.
        let untimed = Limits {
            timeout: Duration::MAX,
            ..inputs.limits
        };
        let permissions = Arc::new(Permissions::nothing());
        let cell_inputs = CellInputs {
            host: Arc::new(NoState(ONLY_CALLS)),
            permissions: &permissions,
            limits: &untimed,
            stand_ins: &stand_ins,
        };
        let member = &runner.component.pool_member;
        let mut cell = sandbox.open_cell(member, None, cell_inputs).await?;
        Ok(Self {
            logs: cell.link_script(link),
            timeout: inputs.limits.timeout,
            running: Box::pin(runner.run(cell, inputs)),
            requests,
            answer: None,
            time_used: Duration::ZERO,
            readings: Readings::default(),
            trace: None,
        })
    }

    /// Runs the script until it asks for a call, ends or has no time left. It must not have ended.
    pub async fn next(&mut self) -> ScriptStep {
        let time_left = self.timeout.saturating_sub(self.time_used);
        if time_left.is_zero() {
            return self.timed_out();
        }
        let started = Instant::now();
        let step = tokio::time::timeout(time_left, self.run_to_next_step()).await;
        self.time_used += started.elapsed();
        step.unwrap_or_else(|_| self.timed_out())
    }

    async fn run_to_next_step(&mut self) -> ScriptStep {
        tokio::select! {
            biased;
            (result, trace) = &mut self.running => {
                self.trace = Some(trace);
                ScriptStep::Ended(result)
            }
            Some(request) = self.requests.recv() => {
                self.readings.now.extend(request.readings.now);
                self.readings.ticks.extend(request.readings.ticks);
                self.answer = Some(request.answer);
                ScriptStep::Asks { tool: request.tool, args: request.args }
            }
        }
    }

    fn timed_out(&self) -> ScriptStep {
        let timeout = self.timeout;
        let message = format!("the script ran for longer than its limit of {timeout:?}");
        ScriptStep::Ended(Err(CallError::new(CallErrorKind::Timeout, message)))
    }

    /// Answers the call that the script asked for, which took so many milliseconds.
    pub fn answer(&mut self, outcome: Result<Json, CallError>, ms: f64) {
        let taken = Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default();
        self.time_used = self.time_used.saturating_add(taken);
        let outcome = match outcome {
            Ok(result) => Ok(result.as_str().to_owned()),
            Err(error) => Err(Failure {
                kind: error.kind.to_string(),
                message: error.message,
            }),
        };
        if let Some(answer) = self.answer.take() {
            // The receiver lasts for as long as `running` does.
            let _ = answer.send(outcome);
        }
    }

    /// What the script has printed so far.
    pub fn printed(&self) -> String {
        self.logs.text()
    }
}
