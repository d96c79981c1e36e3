//! The records of a journal, as the host works with them. `format` says how they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Checkpoint, Compacted, Measurement, Overflow, Standalone, Summary, Trace};
use crate::types::{
    Attachment, Call, CallError, Finish, HookPoint, Json, Key, LeftOut, Pending, Reduction, Reply,
    RunError, Step, ToolCall, Values,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Record {
    /// A run began.
    Start(Start),
    /// The model replied.
    Reply(Replied),
    /// The caller asked for one call, with no model.
    Direct(DirectCall),
    /// The output did not fit its schema, and this is what the model was told.
    Correction(String),
    /// The model was given the agent's reminder, with this text.
    Reminder(String),
    /// The model refused a request as too long.
    Overflow(Overflow),
    /// The model wrote a summary for a compaction.
    Summary(Summary),
    /// A request for a summary failed, with this message.
    FailedSummary(String),
    /// The conversation was made smaller for the model.
    Compaction(Box<Compacted>),
    /// Hooks ran in a transaction of their own. Their writes were committed with this record.
    Hooks(Box<HookRun>),
    /// A call or a hook is about to change something outside.
    Effect(Actor),
    /// A call needs approval.
    Waiting(Waiting),
    /// A person approved or rejected a waiting call.
    Decision(Decision),
    /// A call finished. Its writes were committed with this record.
    Call(Arc<TracedCall>),
    /// A script reached a commit point.
    Checkpoint(Arc<Checkpoint>),
    /// A script's commit point finished. Its writes were committed with this record.
    InnerCall(Arc<TracedCall>),
    /// The caller set or deleted a session key.
    Edit(Edit),
    /// One commit of a standalone call, which is no part of the run around it.
    Standalone(Standalone),
    /// The run ended.
    End(End),
    /// A newer Toolcell wrote a record of this kind.
    Unknown { kind: String },
}

/// All that is needed to resume the run.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Start {
    pub run: String,
    pub at: jiff::Timestamp,
    pub user: Option<String>,
    /// `None` if the run is one direct call.
    pub opening: Option<Opening>,
    /// The run's context, its first `run` keys, and the `session` keys that lie over the stored ones.
    pub given: Values,
    /// The names of the secrets that the caller gave. Their values are never stored.
    pub secrets: Vec<String>,
    /// The schema of the output, if the caller chose it for this run.
    pub output_schema: Option<Json>,
}

/// The user's message that begins a run, and the model that is to answer it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Opening {
    pub message: String,
    pub attachments: Vec<Attachment>,
    /// `provider/name`.
    pub model: String,
    /// The base URL of the model's server, for a built-in provider. Format 1 did not record it.
    pub server: Option<String>,
}

/// The SHA-256 of some plugins, by name.
pub(crate) type Builds = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Replied {
    pub reply: Reply,
    /// The attachments without which the request had to be sent again.
    pub left_out: Option<LeftOut>,
    pub ms: f64,
    /// The builds whose tools the model was offered and now calls. They answer the calls.
    pub builds: Builds,
    /// The weight of the request, if the agent compacts.
    pub request_bytes: Option<u64>,
    /// Whether callers are not shown the text, because an `after_run` hook decides what they see.
    pub withheld: bool,
}

impl Replied {
    pub fn step(&self) -> Step {
        let reply = &self.reply;
        let is_answer = reply.calls.is_empty() && reply.finish == Finish::Complete;
        let shows_text = !is_answer && !self.withheld && !reply.text.trim().is_empty();
        Step {
            left_out: self.left_out.clone(),
            usage: reply.usage,
            ms: self.ms,
            thinking: if self.withheld {
                String::new()
            } else {
                reply.thinking.clone()
            },
            text: shows_text.then(|| reply.text.clone()),
            calls: reply.calls.iter().map(|call| call.id.clone()).collect(),
            summary: false,
        }
    }

    /// `None` if the host did not weigh the request, or the provider did not count it.
    pub fn measurement(&self) -> Option<Measurement> {
        let bytes = self.request_bytes?;
        let tokens = self.reply.usage.input_tokens;
        (tokens > 0).then_some(Measurement { bytes, tokens })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DirectCall {
    pub call: ToolCall,
    /// The build that answers the call, if the tool is a plugin's.
    pub builds: Builds,
}

/// What is having an effect.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Actor {
    /// The call with this id, or one of its hooks.
    Call(String),
    /// The hooks of a run or of a model request.
    Hooks(HookPoint),
}

/// What the tools and hooks of one transaction read, changed and printed.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Activity {
    pub reads: Vec<String>,
    /// New values. Once the record is stored, those that `reduced` gives are left out.
    pub writes: Values,
    pub reduced: BTreeMap<Key, Reduction>,
    pub deletes: Vec<Key>,
    pub logs: String,
    /// Whether something outside may have changed.
    pub effect: bool,
    pub ms: f64,
}

impl Activity {
    /// The report of a call that did this.
    pub fn into_call(self, request: &ToolCall, outcome: Result<Json, CallError>) -> Call {
        Call {
            reads: self.reads,
            writes: self.writes,
            reduced: self.reduced,
            deletes: self.deletes,
            logs: self.logs,
            effect: self.effect,
            ms: self.ms,
            ..Call::new(request, outcome)
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HookRun {
    pub point: HookPoint,
    /// The hooks' replacement for the point's value, if they made one, or their rejection.
    pub verdict: Result<Option<Json>, CallError>,
    pub activity: Activity,
    /// Set if these are a call's `before_call` hooks.
    pub before_wait: Option<BeforeWait>,
}

/// Marks `before_call` hooks that had an effect before their call began to wait for approval.
/// They must not run again, so they were committed then. Their writes include the `call` scope.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct BeforeWait {
    /// The call's id.
    pub call: String,
    pub hooks: HookNames,
}

/// The names of a call's `before_call` hooks, in the order that they run.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HookNames {
    /// Those up to the last that had an effect.
    pub finished: Vec<String>,
    /// Those after it, which run again.
    pub later: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Waiting {
    /// The call's id.
    pub call: String,
    /// What a person is shown.
    pub pending: Pending,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Decision {
    /// The call's id.
    pub call: String,
    pub approved: bool,
    /// Why the person rejected the call, if they said.
    pub reason: Option<String>,
    /// The arguments that the person approved in place of those that were shown.
    pub args: Option<Json>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TracedCall {
    pub call: Call,
    pub trace: Trace,
}

impl TracedCall {
    /// A call that was answered without its tool running to the end.
    pub fn without_trace(call: Call) -> Self {
        Self {
            call,
            trace: Trace::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edit {
    pub key: Key,
    /// `None` if the key was deleted.
    pub value: Option<Json>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct End {
    pub at: jiff::Timestamp,
    /// Left out when it is the text of the last reply.
    pub output: Option<Json>,
    pub error: Option<RunError>,
}
