//! One attempt at a stretch: the calls of a script up to its next commit point, or to its end.
//! Nothing here commits them.

use std::sync::Arc;

use bytesize::ByteSize;
use tracing::Instrument;

use super::account::add_account;
use super::budget::unreplayable;
use super::overlay::Overlay;
use super::running::{Running, SeedAndClock, Step};
use super::{ScriptWatcher, Scripts};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Checkpoint, Seed, Trace, TracedCall};
use crate::sandbox::{EarlierRun, Readings, ScriptPlace};
use crate::tool::attempt::{Attempt, Work};
use crate::tool::call::{CallSteps, UncommittedCall, find_and_check};
use crate::tool::isolation::{Guard, Uncommitted};
use crate::tool::{AgentTool, RequestedCall, ToolResult, Toolbox};
use crate::types::{Call, CallError, CallErrorKind, Key, ToolCall};

/// What stays the same for all the stretches of a script.
pub(super) struct Script<'a> {
    pub toolbox: &'a Toolbox,
    /// This is `run_python`.
    pub tool: &'a AgentTool,
    pub scripts: &'a Scripts,
    pub place: &'a ScriptPlace<'a>,
    pub watcher: &'a dyn ScriptWatcher,
    pub seed: Seed,
    /// What a test puts in place of the real clocks.
    pub clock: Option<Readings>,
}

/// What one attempt at a stretch would commit.
pub(super) enum StretchEnd<'a> {
    /// The script has ended, or needs approval before it can begin.
    Over(Box<UncommittedCall>),
    /// It stands at a new commit point.
    Reached(Box<Running<'a>>, Arc<Checkpoint>),
    /// It stands again at the commit point that the journal ends with.
    CaughtUp(Box<Running<'a>>),
}

impl Uncommitted for StretchEnd<'_> {
    fn changed_keys(&self) -> Vec<&Key> {
        match self {
            Self::Over(uncommitted) => uncommitted.changed_keys(),
            Self::Reached(_, checkpoint) => {
                let activity = &checkpoint.activity;
                activity.writes.keys().chain(&activity.deletes).collect()
            }
            Self::CaughtUp(_) => Vec::new(),
        }
    }
}

/// One attempt, from when the script has a cell.
struct Stretch<'a, 'r> {
    script: &'r Script<'a>,
    /// The script's request, as it was before any hook of this attempt changed it.
    request: &'r RequestedCall,
    /// The steps of the script's own call.
    steps: CallSteps<'r>,
    running: Running<'a>,
    calls: Vec<TracedCall>,
}

impl<'a> Script<'a> {
    /// `paused` is the script, if it is still in its cell after the last commit point.
    pub async fn run_stretch(
        &self,
        request: &RequestedCall,
        guard: Arc<Guard>,
        paused: Option<Running<'a>>,
    ) -> Result<StretchEnd<'a>> {
        let attempt = Attempt::of_call(self.toolbox, guard, request);
        let mut steps = CallSteps::new(self.toolbox, self.tool, attempt, request);
        if request.progress.is_none()
            && let Some(obstacle) = steps.admit().await?
        {
            return Ok(StretchEnd::Over(Box::new(steps.hold_back(obstacle))));
        }

        let is_new = paused.is_none();
        let running = match paused {
            Some(running) => running,
            None => match self.start(&steps.request).await {
                Ok(running) => running,
                Err(error) => {
                    return Ok(StretchEnd::Over(Box::new(UncommittedCall::failed(
                        request, error,
                    ))));
                }
            },
        };
        let mut stretch = Stretch {
            script: self,
            request,
            steps,
            running,
            calls: Vec::new(),
        };
        if is_new && let Err(error) = stretch.catch_up().await {
            return stretch.end(Err(error)).await;
        }
        if request.commit_point().is_some() {
            return Ok(StretchEnd::CaughtUp(Box::new(stretch.running)));
        }
        match stretch.make_calls().await? {
            Step::Asks(commit_point) => Ok(stretch.reach(commit_point)),
            Step::Ended(value) => stretch.end(value).await,
        }
    }

    async fn start(&self, request: &RequestedCall) -> Result<Running<'a>, CallError> {
        let earlier = request.progress.as_ref().map(|progress| EarlierRun {
            readings: progress.readings.clone(),
            calls: progress.calls.len() + usize::from(progress.next.is_some()),
        });
        let given = SeedAndClock {
            seed: self.seed,
            clock: self.clock.clone(),
            earlier,
        };
        let limits = self.tool.terms.limits;
        Running::start(self.place, self.scripts, &request.call, limits, given).await
    }
}

impl<'a> Stretch<'a, '_> {
    /// Takes a script that has just started as far as the journal goes.
    async fn catch_up(&mut self) -> Result<(), CallError> {
        let Some(progress) = &self.request.progress else {
            return Ok(());
        };
        self.running.catch_up(&progress.calls).await?;
        let Some(next) = &progress.next else {
            return Ok(());
        };
        self.running.expect(&next.tool, &next.args).await?;
        // The agent may have changed while the script waited.
        self.check_listed(&next.tool)
    }

    /// Makes the script's calls until it asks for a commit point or ends.
    async fn make_calls(&mut self) -> Result<Step> {
        let tool = self.script.tool;
        let attempt = &mut self.steps.attempt;
        let overlay = Arc::new(Overlay::new(attempt.reader(), attempt.work.take_changes()));
        let last_step = loop {
            let call = match self.running.next().await {
                Step::Asks(call) => call,
                ended @ Step::Ended(_) => break ended,
            };
            if self.is_commit_point(&call) {
                break match self.running.check_repeatable(&call) {
                    Ok(()) => Step::Asks(call),
                    Err(error) => Step::Ended(Err(error)),
                };
            }

            let span = self.script.watcher.span(&call);
            let making = self.make_call(call, &overlay);
            let mut traced = making.instrument(span.clone()).await?;
            self.script.watcher.attempted(&span, &traced.call);
            if overlay.add(&traced.call) > tool.terms.limits.written {
                self.running.stop(wrote_too_much(tool.terms.limits.written));
            }
            self.running.answer(&traced.call);
            if let Err(error) = self
                .running
                .budget
                .check_room_for(overlay.shared_bytes_read())
            {
                self.running.stop(error);
            }
            self.running.budget.add_trace(&mut traced.trace);
            forget_reduced_values(&mut traced);
            self.calls.push(traced);
        };
        self.steps.attempt.work.put_changes(overlay.take_changes());
        Ok(last_step)
    }

    /// A call whose arguments do not fit its tool neither waits nor reaches outside, so it commits nothing.
    fn is_commit_point(&self, call: &ToolCall) -> bool {
        let toolbox = self.script.toolbox;
        self.script.scripts.tools.contains(&call.tool)
            && toolbox.commit_reason(&call.tool).is_some()
            && find_and_check(toolbox, call).is_ok()
    }

    /// Runs one call with its hooks, on what the stretch has written so far.
    async fn make_call(&mut self, call: ToolCall, overlay: &Arc<Overlay>) -> Result<TracedCall> {
        let toolbox = self.script.toolbox;
        let mut request = RequestedCall::new(call);
        request.script = Some(self.request.call.id.clone());
        let listed = self.check_listed(&request.call.tool);
        let tool = match listed.and_then(|()| find_and_check(toolbox, &request.call)) {
            Ok(tool) => tool,
            Err(error) => return Ok(TracedCall::without_trace(request.failed(error))),
        };
        let attempt = self.steps.attempt.within(&request, overlay.clone());
        let steps = CallSteps::new(toolbox, tool, attempt, &request);
        let UncommittedCall::Finished(mut traced) = steps.run().await? else {
            let message = "a call that is not a commit point began to wait";
            return Err(Error::new(ErrorKind::Run, message));
        };
        request.label(&mut traced.call);
        Ok(traced)
    }

    /// A script has functions only for the listed tools, but it can ask the host for any name.
    fn check_listed(&self, tool: &str) -> Result<(), CallError> {
        if self.script.scripts.tools.contains(tool) {
            return Ok(());
        }
        let message = format!("there is no tool `{tool}` that a script may call");
        Err(CallError::new(CallErrorKind::UnknownTool, message))
    }

    /// Ends the stretch at a commit point.
    fn reach(self, next: ToolCall) -> StretchEnd<'a> {
        let readings = &self.running.cell.readings;
        let journalled = self.request.progress.as_ref().map(|done| &done.readings);
        let args = &self.steps.request.call.args;
        let args = (*args != self.request.call.args).then(|| args.clone());
        let call_scope = self.steps.attempt.work.call_scope();
        let mut activity = self.steps.attempt.finish(true);
        activity.effect |= self.request.had_effect;
        let checkpoint = Checkpoint {
            script: self.request.call.id.clone(),
            args,
            call_scope,
            seed: self.script.seed,
            now: after(&readings.now, journalled.map_or(0, |old| old.now.len())),
            ticks: after(&readings.ticks, journalled.map_or(0, |old| old.ticks.len())),
            calls: self.calls,
            activity,
            next,
        };
        StretchEnd::Reached(Box::new(self.running), Arc::new(checkpoint))
    }

    /// Ends the stretch with the script, whose last expression or error is `value`.
    async fn end(mut self, value: ToolResult) -> Result<StretchEnd<'a>> {
        let own_result = self.own_result(value);
        let mut trace = self.running.cell.trace.take().unwrap_or_else(|| {
            let kind = own_result.as_ref().err().map(|error| error.kind);
            let kind = kind.unwrap_or(CallErrorKind::Interrupted);
            unreplayable(format!("the host ended it as {kind}"))
        });
        let own_call = Call::new(&self.steps.request.call, own_result.clone());
        trace.without_hooks = Some(Box::new(own_call));

        let mut calls = self.request.committed_calls().to_vec();
        let first_of_stretch = calls.len();
        let mut traces = Vec::new();
        for traced in self.calls {
            calls.push(traced.call);
            traces.push(traced.trace);
        }

        let work = &mut self.steps.attempt.work;
        work.add_time(self.running.cell.time_used);
        let mut had_effect = false;
        if let Some(progress) = &self.request.progress {
            work.add(Work::carried_over(&progress.call_scope, &progress.logs));
            had_effect = progress.effect;
        }

        let mut result = own_result;
        if let Err(error) = &mut result {
            work.take_changes();
            roll_back(&mut calls[first_of_stretch..], &mut traces);
            add_account(&mut error.message, &calls, true);
            add_printed(error, &self.running.cell.printed());
        }
        let has_account = result.is_err();
        let mut result = self.steps.run_after_hooks(result).await?;
        if let Err(error) = &mut result
            && (!has_account || error.kind == CallErrorKind::Rejected)
        {
            roll_back(&mut calls[first_of_stretch..], &mut traces);
            // The arguments may hold what the hook meant to keep from the model.
            add_account(&mut error.message, &calls, false);
        }

        let mut traced = self.steps.finish(result, trace);
        traced.call.effect |= had_effect;
        traced.trace.functions = self.script.scripts.functions_of(&calls);
        traced.call.calls = calls;
        traced.trace.inner = Some(traces);
        let own = &mut traced.trace.without_hooks;
        own.take_if(|own| own.outcome() == traced.call.outcome());
        Ok(StretchEnd::Over(Box::new(UncommittedCall::Finished(
            traced,
        ))))
    }

    /// The script's result, before its hooks have seen it.
    fn own_result(&mut self, value: ToolResult) -> ToolResult {
        let result = self.running.result(value?)?;
        self.script.tool.check_result(&result)?;
        self.steps.attempt.attachments = std::mem::take(&mut self.running.attachments);
        Ok(result)
    }
}

fn after(readings: &[u64], count: usize) -> Vec<u64> {
    readings.get(count..).unwrap_or_default().to_vec()
}

/// Keeps only the operands of a call's steps from large values, as the journal does. A script that
/// appends to a long list would otherwise hold every version of it.
fn forget_reduced_values(traced: &mut TracedCall) {
    let own = traced.trace.without_hooks.as_deref_mut();
    for call in own.into_iter().chain([&mut traced.call]) {
        call.writes.retain(|key, _| !call.reduced.contains_key(key));
    }
}

/// Marks calls whose writes are not to be committed. Their traces keep those writes, for replay.
fn roll_back(calls: &mut [Call], traces: &mut [Trace]) {
    for (call, trace) in calls.iter_mut().zip(traces) {
        if !call.ok || call.rolled_back {
            continue;
        }
        let changed = call.writes.len() + call.reduced.len() + call.deletes.len();
        if changed > 0 && trace.without_hooks.is_none() && trace.unreplayable.is_none() {
            trace.without_hooks = Some(Box::new(call.clone()));
        }
        call.rolled_back = true;
        call.writes.clear();
        call.reduced.clear();
        call.deletes.clear();
    }
}

fn add_printed(error: &mut CallError, printed: &str) {
    if !printed.is_empty() {
        error.message.push_str("\n\nIt printed:\n");
        error.message.push_str(printed.trim_end());
    }
}

fn wrote_too_much(limit: usize) -> CallError {
    let limit = ByteSize(limit as u64);
    let message = format!("what the script's calls wrote passed the limit of {limit}");
    CallError::new(CallErrorKind::Limit, message)
}
