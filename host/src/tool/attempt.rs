//! Runs a tool and its hooks in turn, and gathers their writes, which are kept or dropped together.
//! Nothing here commits them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::attachments::take_attachments;
use super::context::{EffectMarker, Invocation};
use super::isolation::Guard;
use super::trace::{complete_trace, dropped_writes};
use super::{
    AgentTool, BoundHook, CallContext, HookEvent, HookVerdict, RequestedCall, ToolResult, Toolbox,
};
use crate::error::Result;
use crate::journal::{Activity, Actor, Trace};
use crate::state::{Change, Changes, Quota, StateReader, Transaction, View, add_change};
use crate::types::{Attachment, Json, Key, Scope, ToolCall, Values, round_ms};

pub(super) struct Attempt<'a> {
    toolbox: &'a Toolbox,
    marker: Arc<EffectMarker>,
    /// What `runtime:call_id` holds.
    call_id: Option<String>,
    /// Where a call within a script's stretch reads, in place of the guard.
    overlay: Option<Arc<dyn StateReader>>,
    /// What the tool and its hooks have done so far.
    pub work: Work,
    /// The attachments that the latest result refers to.
    pub attachments: Vec<Attachment>,
}

/// What one hook decided.
pub(super) struct HookOutcome {
    pub verdict: HookVerdict,
    pub began_effect: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(toolbox: &'a Toolbox, guard: Arc<Guard>, actor: Actor) -> Self {
        Self {
            toolbox,
            marker: Arc::new(EffectMarker::new(guard, actor)),
            call_id: None,
            overlay: None,
            work: Work::default(),
            attachments: Vec::new(),
        }
    }

    pub fn of_call(toolbox: &'a Toolbox, guard: Arc<Guard>, request: &RequestedCall) -> Self {
        let actor = Actor::Call(request.journal_id().to_owned());
        Self {
            call_id: Some(request.call.id.clone()),
            ..Self::new(toolbox, guard, actor)
        }
    }

    /// An attempt at a call that this one, which is a script's, makes within its own transaction.
    pub fn within(&self, request: &RequestedCall, overlay: Arc<dyn StateReader>) -> Self {
        Self {
            overlay: Some(overlay),
            ..Self::of_call(self.toolbox, self.marker.guard.clone(), request)
        }
    }

    /// Where the attempt finds the keys that it has not written.
    pub fn reader(&self) -> Arc<dyn StateReader> {
        match &self.overlay {
            Some(overlay) => overlay.clone(),
            None => self.marker.guard.reader(),
        }
    }

    /// Runs the tool itself. Its writes join the transaction only if it succeeds.
    pub async fn run_tool(
        &mut self,
        tool: &AgentTool,
        call: &ToolCall,
    ) -> Result<(ToolResult, Trace)> {
        let Invocation {
            result,
            footprint,
            observed,
            ..
        } = self.invoke(tool, call.args.clone()).await?;
        let result = take_attachments(result, &mut self.attachments);
        let mut trace = complete_trace(observed.trace, footprint.recording, &result);
        trace.build = tool.body.build().cloned();

        let mut own = Work {
            reads: footprint.reads,
            changes: footprint.changes,
            logs: observed.logs,
            ms: observed.ms,
        };
        if result.is_err() {
            trace.dropped = dropped_writes(std::mem::take(&mut own.changes));
        }
        // A replay runs the tool without its hooks, so it needs to know what the tool alone did.
        if self.toolbox.with_hooks(&call.tool).count() > 1 {
            let activity = own.clone().into_activity();
            let mut own_call = activity.into_call(call, result.clone());
            own_call.attachments.clone_from(&self.attachments);
            trace.without_hooks = Some(Box::new(own_call));
        }
        self.work.add(own);
        Ok((result, trace))
    }

    /// Runs one hook, and puts its replacement, if it makes one, into `event`.
    pub async fn run_hook(
        &mut self,
        hook: &BoundHook,
        event: &mut HookEvent,
    ) -> Result<HookOutcome> {
        let args = hook.args(event)?;
        if let Err(error) = hook.tool.check_input_schema(&args) {
            return Ok(HookOutcome {
                verdict: Err(hook.failure(&error.message)),
                began_effect: false,
            });
        }
        let Invocation {
            result,
            footprint,
            observed,
            began_effect,
        } = self.invoke(&hook.tool, args).await?;
        self.work.add(Work {
            reads: footprint.reads,
            changes: footprint.changes,
            logs: observed.logs,
            ms: observed.ms,
        });

        let mut verdict = hook.verdict(result);
        if let Ok(Some(replacement)) = &verdict
            && let Err(error) = event.replace(replacement.clone())
        {
            verdict = Err(hook.failure(&format!("its replacement is unusable: {error}")));
        }
        Ok(HookOutcome {
            verdict,
            began_effect,
        })
    }

    /// Ends the transaction. If it did not succeed, all of its writes are dropped.
    pub fn finish(mut self, succeeded: bool) -> Activity {
        if !succeeded {
            self.work.changes.clear();
        }
        Activity {
            effect: self.marker.is_journalled(),
            ..self.work.into_activity()
        }
    }

    /// Runs a tool or hook in a context of its own, which shows it what those before it wrote.
    async fn invoke(&self, tool: &AgentTool, args: Json) -> Result<Invocation> {
        let transaction = Transaction::new(self.view(tool)?);
        let context = CallContext::new(transaction, self.marker.clone(), tool.terms.limits);
        let mut invocation = context.run(&*tool.body, args).await?;
        let waited_ms = invocation.observed.waited_ms;
        if waited_ms > 0.0 {
            self.marker.guard.add_wait(waited_ms).await?;
        }
        if let Ok(result) = &invocation.result
            && let Err(error) = tool.check_result(result)
        {
            invocation.result = Err(error);
        }
        Ok(invocation)
    }

    fn view(&self, tool: &AgentTool) -> Result<View> {
        let ledger = &self.marker.guard.ledger;
        let limits = &tool.terms.limits;
        let mut view = View {
            reader: self.reader(),
            rules: self.toolbox.rules.clone(),
            access: tool.access(&**ledger)?,
            config: tool.terms.config.clone(),
            quota: Quota {
                value: limits.value,
                written: limits.written,
            },
            call_id: self.call_id.clone(),
            earlier: self.work.changes.clone(),
            playback: ledger.playback(),
        };
        // A recording that has its own rules holds every answer, so today's settings must add none.
        if let Some(rules) = view
            .playback
            .as_ref()
            .and_then(|playback| playback.rules.clone())
        {
            view.rules = rules;
            view.access = tool.asks.clone();
            view.config = Arc::default();
            view.call_id = None;
        }
        Ok(view)
    }
}

/// What some tools and hooks have read, changed and printed.
#[derive(Clone, Default)]
pub(super) struct Work {
    reads: BTreeSet<String>,
    changes: Changes,
    logs: String,
    ms: f64,
}

impl Work {
    /// The `call` scope and the logs of hooks that were committed before their call waited.
    pub fn carried_over(call_scope: &Values, logs: &str) -> Self {
        let mut work = Self {
            logs: logs.to_owned(),
            ..Self::default()
        };
        for (key, value) in call_scope {
            work.changes
                .insert(key.clone(), Change::to(Some(value.clone())));
        }
        work
    }

    pub fn add(&mut self, mut later: Self) {
        self.reads.append(&mut later.reads);
        self.logs.push_str(&later.logs);
        self.ms += later.ms;
        for (key, change) in later.changes {
            add_change(&mut self.changes, key, change);
        }
    }

    pub fn add_time(&mut self, time: Duration) {
        self.ms += time.as_secs_f64() * 1000.0;
    }

    /// Takes out the changes to every scope but `call`.
    pub fn take_changes(&mut self) -> Changes {
        let outlasts_call = |key: &Key, _: &mut Change| key.scope() != Scope::Call;
        self.changes.extract_if(.., outlasts_call).collect()
    }

    /// Puts back what [`Work::take_changes`] took, as it has since become.
    pub fn put_changes(&mut self, mut changes: Changes) {
        self.changes.append(&mut changes);
    }

    /// The keys of the `call` scope that have been written.
    pub fn call_scope(&self) -> Values {
        let mut values = Values::new();
        for (key, change) in &self.changes {
            if let (Scope::Call, Some(value)) = (key.scope(), &change.value) {
                values.insert(key.clone(), value.clone());
            }
        }
        values
    }

    /// The work as the journal keeps it. The `call` scope ends here.
    pub fn into_activity(self) -> Activity {
        let mut activity = Activity {
            reads: self.reads.into_iter().collect(),
            logs: self.logs,
            ms: round_ms(self.ms),
            ..Activity::default()
        };
        for (key, change) in self.changes {
            if key.scope() == Scope::Call {
                continue;
            }
            if let Some(reduction) = change.reduction {
                activity.reduced.insert(key.clone(), reduction);
            }
            if let Some(value) = change.value {
                activity.writes.insert(key, value);
            } else {
                activity.deletes.push(key);
            }
        }
        activity
    }
}
