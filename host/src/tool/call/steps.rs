//! The steps of one attempt at a call, in order.

use std::borrow::Cow;

use super::{RequestedCall, UncommittedCall};
use crate::error::Result;
use crate::journal::{HookRun, Record, Trace, TracedCall, Waiting};
use crate::tool::attempt::Attempt;
use crate::tool::{AgentTool, ToolResult, Toolbox};
use crate::types::{Call, CallError, Pending};

/// Why a call's tool is not to run.
pub(in crate::tool) enum Obstacle {
    Rejected(CallError),
    NeedsApproval(Pending),
}

/// Takes one attempt at a call through its hooks, its approval and its tool.
pub(in crate::tool) struct CallSteps<'a> {
    pub(super) toolbox: &'a Toolbox,
    pub(super) tool: &'a AgentTool,
    pub attempt: Attempt<'a>,
    /// It is copied only if hooks change its arguments.
    pub request: Cow<'a, RequestedCall>,
    /// What to commit if the call has to wait: the hooks up to the last that had an effect.
    pub(super) hooks_to_keep: Option<Box<HookRun>>,
}

impl<'a> CallSteps<'a> {
    pub fn new(
        toolbox: &'a Toolbox,
        tool: &'a AgentTool,
        attempt: Attempt<'a>,
        request: &'a RequestedCall,
    ) -> Self {
        Self {
            toolbox,
            tool,
            attempt,
            request: Cow::Borrowed(request),
            hooks_to_keep: None,
        }
    }

    pub async fn run(mut self) -> Result<UncommittedCall> {
        if let Some(obstacle) = self.admit().await? {
            return Ok(self.hold_back(obstacle));
        }
        let (result, trace) = self.attempt.run_tool(self.tool, &self.request.call).await?;
        let result = self.run_after_hooks(result).await?;
        Ok(UncommittedCall::Finished(self.finish(result, trace)))
    }

    /// Takes the call through its `before_call` hooks and its approval, and says if either stops it.
    pub async fn admit(&mut self) -> Result<Option<Obstacle>> {
        let models_args = self.request.call.args.clone();
        if let Some(rejection) = self.run_before_hooks().await? {
            self.request.to_mut().call.args = models_args;
            return Ok(Some(Obstacle::Rejected(rejection)));
        }
        let pending = self.request.missing_approval(self.toolbox, self.tool);
        Ok(pending.map(Obstacle::NeedsApproval))
    }

    /// Ends the attempt without running the tool.
    pub fn hold_back(self, obstacle: Obstacle) -> UncommittedCall {
        match obstacle {
            Obstacle::Rejected(error) => {
                UncommittedCall::Finished(self.finish(Err(error), Trace::default()))
            }
            Obstacle::NeedsApproval(pending) => self.wait(pending),
        }
    }

    /// The records which say that the call waits. Hooks that can run again after the approval keep nothing.
    fn wait(self, pending: Pending) -> UncommittedCall {
        let mut records = Vec::new();
        if let Some(hooks) = self.hooks_to_keep {
            records.push(Record::Hooks(hooks));
        }
        records.push(Record::Waiting(Waiting {
            call: self.request.journal_id().to_owned(),
            pending,
        }));
        UncommittedCall::Waiting(records)
    }

    pub fn finish(mut self, result: ToolResult, mut trace: Trace) -> TracedCall {
        let attachments = std::mem::take(&mut self.attempt.attachments);
        let mut activity = self.attempt.finish(result.is_ok());
        activity.effect |= self.request.had_effect;
        let mut call = activity.into_call(&self.request.call, result);
        if call.ok {
            call.attachments = attachments;
        }
        trace
            .without_hooks
            .take_if(|own| differs_only_in_cost(own, &call));
        TracedCall { call, trace }
    }
}

/// Whether the hooks added nothing to the tool's own outcome but time, or an effect.
fn differs_only_in_cost(own: &Call, whole: &Call) -> bool {
    *own == Call {
        ms: own.ms,
        waited_ms: own.waited_ms,
        effect: own.effect,
        ..whole.clone()
    }
}
