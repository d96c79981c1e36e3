//! A call that has been asked for, and the approval that it needs.

use crate::journal::HookNames;
use crate::tool::script::ScriptProgress;
use crate::tool::{AgentTool, Toolbox};
use crate::types::{Json, Pending, ToolCall, Values};

/// A call to run, with what happened to it before if it has waited for approval.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RequestedCall {
    pub call: ToolCall,
    pub approval: Approval,
    pub times_waited: u32,
    /// Whether the call or one of its hooks has begun an effect.
    pub had_effect: bool,
    pub finished_hooks: Option<FinishedHooks>,
    /// The id of the script that makes the call, if one does.
    pub script: Option<String>,
    /// Set if the call is itself a script, which has reached a commit point.
    pub progress: Option<Box<ScriptProgress>>,
}

impl RequestedCall {
    pub fn new(call: ToolCall) -> Self {
        Self {
            call,
            approval: Approval::NotGiven,
            times_waited: 0,
            had_effect: false,
            finished_hooks: None,
            script: None,
            progress: None,
        }
    }

    /// A call that has waited still needs approval, even if the agent has stopped requiring it.
    pub fn needs_approval(&self, toolbox: &Toolbox) -> bool {
        self.times_waited > 0 || toolbox.needs_approval(&self.call.tool)
    }

    /// What a person must be asked, unless the call needs no approval or has it for exactly these
    /// arguments and this build of `tool`.
    pub(super) fn missing_approval(&self, toolbox: &Toolbox, tool: &AgentTool) -> Option<Pending> {
        if !self.needs_approval(toolbox) {
            return None;
        }
        let call = &self.call;
        let digest = tool.body.digest().map(str::to_owned);
        let is_approved = match &self.approval {
            Approval::NotGiven => false,
            Approval::Of(shown) => shown.args == call.args && shown.digest == digest,
            Approval::OfAnything => true,
        };
        if is_approved {
            return None;
        }
        let id = match self.times_waited {
            0 => call.id.clone(),
            times => format!("{}.{}", call.id, times + 1),
        };
        Some(Pending {
            id,
            tool: call.tool.clone(),
            args: call.args.clone(),
            digest,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Approval {
    NotGiven,
    /// A person approved exactly these arguments and this build.
    Of(Pending),
    /// A test approves whatever it calls.
    OfAnything,
}

/// The `before_call` hooks that must not run again, since one had an effect before the call waited.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct FinishedHooks {
    /// Which they were. `None` means all of them, since format 1 did not record which had the effect.
    pub names: Option<HookNames>,
    /// The arguments as they left them.
    pub args: Json,
    /// What they left in the `call` scope.
    pub call_scope: Values,
    pub logs: String,
}
