//! From stored text, of any format, to records.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::attachments::{read_attachments, read_left_out};
use super::{format_1, stored};
use crate::error::excerpt;
use crate::journal::{
    Activity, Actor, BeforeWait, Checkpoint, Compacted, Decision, DirectCall, Edit, End, HookNames,
    HookRun, Measurement, Opening, Overflow, PluginBuild, Record, Replied, Standalone,
    StandaloneId, Start, Summary, Trace, TracedCall, Waiting,
};
use crate::types::{
    Call, CallError, CallErrorKind, Compaction, Finish, Key, Message, Native, Pending, Reduction,
    Reply, RunError, RunErrorKind, ToolCall, Usage,
};

/// Reads the records of one journal, in order.
#[derive(Default)]
pub(crate) struct RecordReader {
    /// Whether the last record began a run with no model. Format 1 stored that run's call as a reply.
    follows_direct_start: bool,
    /// Whether these are the records inside a `standalone` record, which format 1 did not have.
    is_in_standalone: bool,
}

impl RecordReader {
    /// Reads the next record, or says why it is not one.
    pub fn read(&mut self, text: &str) -> Result<Record, String> {
        let record = match serde_json::from_str(text) {
            Ok(record) => self.convert(record)?,
            Err(error) => match unknown_kind(text) {
                Some(kind) => Record::Unknown { kind },
                None => return Err(error.to_string()),
            },
        };
        self.follows_direct_start =
            matches!(&record, Record::Start(start) if start.opening.is_none());
        Ok(record)
    }

    fn convert(&self, record: stored::Record) -> Result<Record, String> {
        Ok(match record {
            stored::Record::Start(record) => Record::Start(start(record)?),
            stored::Record::Reply(replied) if self.follows_direct_start => {
                Record::Direct(format_1::direct_call(replied)?)
            }
            stored::Record::Reply(replied) => Record::Reply(Replied {
                reply: reply(replied.reply),
                left_out: replied.left_out.map(read_left_out),
                ms: replied.ms,
                builds: replied.plugins,
                request_bytes: replied.request_bytes,
                withheld: replied.withheld,
            }),
            stored::Record::Direct(direct) => Record::Direct(DirectCall {
                call: tool_call(direct.call),
                builds: direct.plugins,
            }),
            stored::Record::Correction(text) => Record::Correction(text),
            stored::Record::Reminder(text) => Record::Reminder(text),
            stored::Record::Overflow(overflow) => Record::Overflow(Overflow {
                bytes: overflow.bytes,
                message: overflow.message,
            }),
            stored::Record::FailedSummary(message) => Record::FailedSummary(message),
            stored::Record::Summary(summary) => Record::Summary(Summary {
                reply: reply(summary.reply),
                ms: summary.ms,
                covered: summary.covered,
            }),
            stored::Record::Compaction(record) => Record::Compaction(Box::new(compacted(*record))),
            stored::Record::Hooks(record) => Record::Hooks(Box::new(hooks(*record))),
            stored::Record::Hook(record) => Record::Hooks(Box::new(format_1::hook_run(*record)?)),
            // The caller chose this id, so it may look like one of format 1's hooks.
            stored::Record::Effect(id) if self.is_in_standalone => Record::Effect(Actor::Call(id)),
            stored::Record::Effect(id) => match format_1::hook_point(&id) {
                Some(point) => Record::Effect(Actor::Hooks(point)),
                None => Record::Effect(Actor::Call(id)),
            },
            stored::Record::HooksEffect(point) => Record::Effect(Actor::Hooks(point)),
            stored::Record::Waiting(record) => Record::Waiting(waiting(record)),
            stored::Record::Decision(decision) => Record::Decision(Decision {
                call: decision.id,
                approved: decision.approved,
                reason: decision.reason,
                args: decision.args,
            }),
            stored::Record::Call(traced) => Record::Call(Arc::new(traced_call(*traced))),
            stored::Record::Checkpoint(record) => Record::Checkpoint(Arc::new(checkpoint(*record))),
            stored::Record::InnerCall(traced) => Record::InnerCall(Arc::new(traced_call(*traced))),
            stored::Record::Edit(edit) => Record::Edit(Edit {
                key: edit.key,
                value: edit.value,
            }),
            stored::Record::Standalone(_) if self.is_in_standalone => {
                return Err("a `standalone` record is inside another".to_owned());
            }
            stored::Record::Standalone(record) => Record::Standalone(standalone(record)?),
            stored::Record::End(end) => Record::End(End {
                at: end.at,
                output: end.output,
                error: end.error.map(run_error),
            }),
        })
    }
}

/// The kind of a record that is well formed, but of no kind that this version has.
fn unknown_kind(text: &str) -> Option<String> {
    let mut members: BTreeMap<String, IgnoredAny> = serde_json::from_str(text).ok()?;
    let (kind, _) = members.pop_first()?;
    let is_unknown = members.is_empty() && !stored::KINDS.contains(&kind.as_str());
    is_unknown.then(|| excerpt(&kind, 80))
}

/// The variant of a fieldless enum that has this name in JSON.
pub(super) fn variant_named<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}

fn start(start: stored::Start) -> Result<Start, String> {
    let opening = match start.message {
        Some(message) => Some(Opening {
            message,
            attachments: read_attachments(start.attachments),
            model: start.model,
            server: start.server,
        }),
        None if start.model.is_empty() => None,
        None => return Err("a run with a model has no message".to_owned()),
    };
    Ok(Start {
        run: start.run,
        at: start.at,
        user: start.user,
        opening,
        given: start.given,
        secrets: start.secrets,
        output_schema: start.output_schema,
    })
}

fn standalone(standalone: stored::Standalone) -> Result<Standalone, String> {
    let mut reader = RecordReader {
        is_in_standalone: true,
        ..RecordReader::default()
    };
    let mut records = Vec::new();
    for text in &standalone.records {
        records.push(reader.read(text.get())?);
    }
    let id = StandaloneId {
        run: standalone.run,
        shared_run: standalone.shared_run,
    };
    Ok(Standalone { id, records })
}

fn reply(reply: stored::Reply) -> Reply {
    Reply {
        text: reply.text,
        thinking: reply.thinking,
        calls: reply.calls.into_iter().map(tool_call).collect(),
        finish: match reply.finish {
            stored::Finish::Complete => Finish::Complete,
            stored::Finish::Paused => Finish::Paused,
            stored::Finish::Cut => Finish::Cut,
            stored::Finish::Refused => Finish::Refused,
        },
        finish_detail: reply.finish_detail,
        usage: Usage {
            input_tokens: reply.usage.input_tokens,
            output_tokens: reply.usage.output_tokens,
            cached_tokens: reply.usage.cached_tokens,
            cache_write_tokens: reply.usage.cache_write_tokens,
            reasoning_tokens: reply.usage.reasoning_tokens,
        },
        native: reply.native.map(native),
    }
}

fn native(native: stored::Native) -> Native {
    Native {
        model: native.model,
        turn: native.turn,
        call_ids: native.call_ids,
        prefix: native.prefix,
    }
}

fn compacted(record: stored::Compaction) -> Compacted {
    Compacted {
        messages: record.messages.into_iter().map(message).collect(),
        measurement: Measurement {
            bytes: record.measured_bytes,
            tokens: record.measured_tokens,
        },
        report: Compaction {
            before_step: record.before_step,
            tokens_before: record.tokens_before,
            tokens_after: record.tokens_after,
            results_cut: record.results_cut,
            messages_summarised: record.messages_summarised,
            summary: record.summary,
        },
    }
}

fn message(message: stored::Message) -> Message {
    Message {
        role: message.role,
        text: message.text,
        calls: message.calls.into_iter().map(tool_call).collect(),
        call_id: message.call_id,
        attachments: read_attachments(message.attachments),
        failed: message.failed,
        native: message.native.map(native),
    }
}

pub(super) fn tool_call(call: stored::ToolCall) -> ToolCall {
    ToolCall {
        id: call.id,
        tool: call.tool,
        args: call.args,
        broken: call.broken,
    }
}

pub(super) fn hooks(hooks: stored::Hooks) -> HookRun {
    HookRun {
        point: hooks.on,
        verdict: match hooks.error {
            Some(error) => Err(call_error(error)),
            None => Ok(hooks.replace),
        },
        activity: activity(hooks.activity),
        before_wait: hooks.before_wait.map(|before| BeforeWait {
            call: before.call,
            hooks: HookNames {
                finished: before.finished,
                later: before.later,
            },
        }),
    }
}

fn activity(activity: stored::Activity) -> Activity {
    Activity {
        reads: activity.reads,
        writes: activity.writes,
        reduced: reductions(activity.reduced),
        deletes: activity.deletes,
        logs: activity.logs,
        effect: activity.effect,
        ms: activity.ms,
    }
}

fn waiting(waiting: stored::Waiting) -> Waiting {
    Waiting {
        pending: Pending {
            id: waiting.approval.unwrap_or_else(|| waiting.id.clone()),
            tool: waiting.tool,
            args: waiting.args,
            digest: waiting.digest,
        },
        call: waiting.id,
    }
}

fn checkpoint(checkpoint: stored::Checkpoint) -> Checkpoint {
    Checkpoint {
        script: checkpoint.script,
        args: checkpoint.args,
        call_scope: checkpoint.call_scope,
        seed: checkpoint.seed,
        now: checkpoint.now,
        ticks: checkpoint.ticks,
        calls: checkpoint.calls.into_iter().map(traced_call).collect(),
        activity: activity(checkpoint.activity),
        next: tool_call(checkpoint.next),
    }
}

fn traced_call(traced: stored::TracedCall) -> TracedCall {
    TracedCall {
        call: call(traced.call),
        trace: traced.trace.map(trace).unwrap_or_default(),
    }
}

fn call(call: stored::Call) -> Call {
    Call {
        id: call.id,
        tool: call.tool,
        args: call.args,
        ok: call.ok,
        result: call.result,
        attachments: read_attachments(call.attachments),
        error: call.error.map(call_error),
        reads: call.reads,
        writes: call.writes,
        reduced: reductions(call.reduced),
        deletes: call.deletes,
        logs: call.logs,
        effect: call.effect,
        ms: call.ms,
        waited_ms: call.waited_ms,
        calls: call.calls.into_iter().map(self::call).collect(),
        script: call.script,
        rolled_back: call.rolled_back,
        asked: call.asked,
    }
}

fn trace(trace: stored::Trace) -> Trace {
    Trace {
        build: trace
            .plugin
            .map(|[plugin, digest]| PluginBuild { plugin, digest }),
        values: trace.values,
        unread: trace.unread,
        unset: trace.unset,
        dropped: trace.dropped,
        rules: trace.rules,
        refusals: trace.refusals,
        seed: trace.seed,
        now: trace.now,
        ticks: trace.ticks,
        http: trace.http,
        without_hooks: trace.without_hooks.map(|own| Box::new(call(own))),
        unreplayable: trace.unreplayable,
        functions: trace.functions,
        inner: trace
            .inner
            .map(|inner| inner.into_iter().map(self::trace).collect()),
    }
}

/// A kind that this version lacks is shown as `tool`, with its name before the message.
fn call_error(error: stored::Failure) -> CallError {
    match variant_named(&error.kind) {
        Some(kind) => CallError {
            kind,
            message: error.message,
        },
        None => CallError::new(
            CallErrorKind::Tool,
            format!("{}: {}", error.kind, error.message),
        ),
    }
}

/// A kind that this version lacks is shown as `cancelled`, with its name before the message.
fn run_error(error: stored::Failure) -> RunError {
    match variant_named(&error.kind) {
        Some(kind) => RunError {
            kind,
            message: error.message,
        },
        None => RunError::new(
            RunErrorKind::Cancelled,
            format!("{}: {}", error.kind, error.message),
        ),
    }
}

fn reductions(reduced: BTreeMap<Key, stored::Reduction>) -> BTreeMap<Key, Reduction> {
    let mut all = BTreeMap::new();
    for (key, reduction) in reduced {
        let reduction = match reduction {
            stored::Reduction::Append(operand) => Reduction::Append(operand),
            stored::Reduction::Merge(operand) => Reduction::Merge(operand),
        };
        all.insert(key, reduction);
    }
    all
}
