//! The stored form of each record. These structs are the format: add to them, and never change them.
//!
//! They repeat the fields of some public types on purpose, so that those can change freely.
//! Reading passes over a field that is not named here.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::attachments::{StoredAttachment, StoredLeftOut};
use crate::journal::{
    Builds, DroppedWrite, Exchange, RecordedRefusal, RecordedRule, ScriptFunction, Seed, Stored,
};
use crate::types::{HookPoint, Json, Key, Role, Values, is_default, present};

/// A record is an object with one member, whose name is the record's kind.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Start(Start),
    Reply(Replied),
    Direct(Direct),
    Correction(String),
    Reminder(String),
    Overflow(Overflow),
    Summary(Summary),
    FailedSummary(String),
    Compaction(Box<Compaction>),
    Hooks(Box<Hooks>),
    /// The id of the call that has the effect.
    Effect(String),
    HooksEffect(HookPoint),
    Waiting(Waiting),
    Decision(Decision),
    Call(Box<TracedCall>),
    Checkpoint(Box<Checkpoint>),
    InnerCall(Box<TracedCall>),
    Edit(Edit),
    Standalone(Standalone),
    End(End),
    /// Format 1 stored hooks as a call of a tool that was named after their point.
    Hook(Box<Call>),
}

/// The name of each variant of [`Record`].
pub(super) const KINDS: &[&str] = &[
    "start",
    "reply",
    "direct",
    "correction",
    "reminder",
    "overflow",
    "summary",
    "failed_summary",
    "compaction",
    "hooks",
    "effect",
    "hooks_effect",
    "waiting",
    "decision",
    "call",
    "checkpoint",
    "inner_call",
    "edit",
    "standalone",
    "end",
    "hook",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub run: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Empty for a direct call.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredAttachment>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub given: Values,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Replied {
    pub reply: Reply,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<StoredLeftOut>,
    pub ms: f64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plugins: Builds,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub finish: Finish,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_detail: Option<String>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ToolCall {
    pub id: String,
    pub tool: String,
    pub args: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken: Option<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Finish {
    #[default]
    Complete,
    Paused,
    Cut,
    Refused,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Native {
    pub model: String,
    pub turn: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_ids: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Overflow {
    pub bytes: u64,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub reply: Reply,
    pub ms: f64,
    pub covered: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Compaction {
    pub before_step: usize,
    pub tokens_before: u64,
    pub tokens_after: u64,
    pub results_cut: usize,
    pub messages_summarised: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub measured_bytes: u64,
    pub measured_tokens: u64,
    pub messages: Vec<Message>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    pub role: Role,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredAttachment>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Direct {
    pub call: ToolCall,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plugins: Builds,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hooks {
    pub on: HookPoint,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub replace: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_wait: Option<BeforeWait>,
    pub activity: Activity,
}

/// What the tools and hooks of one transaction did. A [`Call`] has the same fields, as in format 1.
#[derive(Serialize, Deserialize)]
pub(super) struct Activity {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub writes: Values,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reduced: BTreeMap<Key, Reduction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<Key>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub logs: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub effect: bool,
    pub ms: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct BeforeWait {
    pub call: String,
    pub finished: Vec<String>,
    pub later: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    /// The call's id.
    pub id: String,
    /// The id under which it waits, if that is not the call's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    pub tool: String,
    pub args: Json,
    pub digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Decision {
    /// The call's id.
    pub id: String,
    pub approved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct TracedCall {
    pub call: Call,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub id: String,
    pub tool: String,
    pub args: Json,
    pub ok: bool,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub result: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredAttachment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    pub reads: Vec<String>,
    pub writes: Values,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reduced: BTreeMap<Key, Reduction>,
    pub deletes: Vec<Key>,
    pub logs: String,
    pub effect: bool,
    pub ms: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waited_ms: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rolled_back: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub script: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub call_scope: Values,
    pub seed: Seed,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub now: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ticks: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<TracedCall>,
    pub activity: Activity,
    pub next: ToolCall,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reduction {
    Append(Json),
    Merge(Json),
}

/// The error of a call or a run. Its kind is text, since later releases add kinds.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    pub kind: String,
    pub message: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trace {
    /// The plugin's name, and then its SHA-256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<[String; 2]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<Key, Stored>,
    #[serde(rename = "listed", skip_serializing_if = "BTreeSet::is_empty")]
    pub unread: BTreeSet<Key>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unset: BTreeSet<Key>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped: BTreeMap<Key, DroppedWrite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<BTreeMap<String, RecordedRule<Stored>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<RecordedRefusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub now: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ticks: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<Exchange<Stored>>,
    #[serde(rename = "alone", skip_serializing_if = "Option::is_none")]
    pub without_hooks: Option<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreplayable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner: Option<Vec<Trace>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<ScriptFunction>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Edit {
    pub key: Key,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub value: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Standalone {
    pub run: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_run: Option<String>,
    /// These are read one by one, since some may be of kinds that this version lacks.
    pub records: Vec<Box<RawValue>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct End {
    pub at: Timestamp,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub output: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}
