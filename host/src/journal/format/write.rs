//! From a record to its stored text.

use std::collections::BTreeMap;

use super::attachments::{write_attachments, write_left_out};
use super::stored;
use crate::error::{Error, Result};
use crate::journal::{
    Activity, Actor, Blobs, Checkpoint, Compacted, HookRun, Record, Standalone, Start, Trace,
    TracedCall, Waiting,
};
use crate::types::{
    Call, CallError, Finish, Json, Key, Message, Native, Reduction, Reply, ToolCall, Values,
};

impl Record {
    /// The text to store. Its attachments, and the large values of its trace, are moved to `blobs`.
    pub fn to_stored(&self, blobs: &mut Blobs) -> Result<Json> {
        let record = match self {
            Self::Start(record) => stored::Record::Start(start(record, blobs)),
            Self::Reply(replied) => stored::Record::Reply(stored::Replied {
                reply: reply(&replied.reply),
                left_out: replied.left_out.as_ref().map(write_left_out),
                ms: replied.ms,
                plugins: replied.builds.clone(),
                request_bytes: replied.request_bytes,
                withheld: replied.withheld,
            }),
            Self::Direct(direct) => stored::Record::Direct(stored::Direct {
                call: tool_call(&direct.call),
                plugins: direct.builds.clone(),
            }),
            Self::Correction(text) => stored::Record::Correction(text.clone()),
            Self::Reminder(text) => stored::Record::Reminder(text.clone()),
            Self::Overflow(overflow) => stored::Record::Overflow(stored::Overflow {
                bytes: overflow.bytes,
                message: overflow.message.clone(),
            }),
            Self::FailedSummary(message) => stored::Record::FailedSummary(message.clone()),
            Self::Summary(summary) => stored::Record::Summary(stored::Summary {
                reply: reply(&summary.reply),
                ms: summary.ms,
                covered: summary.covered,
            }),
            Self::Compaction(record) => stored::Record::Compaction(Box::new(compaction(record))),
            Self::Hooks(record) => stored::Record::Hooks(Box::new(hooks(record))),
            Self::Effect(Actor::Call(id)) => stored::Record::Effect(id.clone()),
            Self::Effect(Actor::Hooks(point)) => stored::Record::HooksEffect(*point),
            Self::Waiting(record) => stored::Record::Waiting(waiting(record)),
            Self::Decision(decision) => stored::Record::Decision(stored::Decision {
                id: decision.call.clone(),
                approved: decision.approved,
                reason: decision.reason.clone(),
                args: decision.args.clone(),
            }),
            Self::Call(record) => stored::Record::Call(Box::new(traced_call(record, blobs))),
            Self::Checkpoint(record) => {
                stored::Record::Checkpoint(Box::new(checkpoint(record, blobs)))
            }
            Self::InnerCall(record) => {
                stored::Record::InnerCall(Box::new(traced_call(record, blobs)))
            }
            Self::Edit(edit) => stored::Record::Edit(stored::Edit {
                key: edit.key.clone(),
                value: edit.value.clone(),
            }),
            Self::Standalone(record) => stored::Record::Standalone(standalone(record, blobs)?),
            Self::End(end) => stored::Record::End(stored::End {
                at: end.at,
                output: end.output.clone(),
                error: end.error.as_ref().map(|error| stored::Failure {
                    kind: error.kind.to_string(),
                    message: error.message.clone(),
                }),
            }),
            Self::Unknown { kind } => {
                return Err(Error::invalid(format!(
                    "a `{kind}` record can only be copied"
                )));
            }
        };
        Json::wrap(&record)
    }
}

fn start(start: &Start, blobs: &mut Blobs) -> stored::Start {
    let opening = start.opening.as_ref();
    stored::Start {
        run: start.run.clone(),
        at: start.at,
        user: start.user.clone(),
        model: opening
            .map(|opening| opening.model.clone())
            .unwrap_or_default(),
        server: opening.and_then(|opening| opening.server.clone()),
        message: opening.map(|opening| opening.message.clone()),
        attachments: write_attachments(start.attachments(), blobs),
        given: start.given.clone(),
        secrets: start.secrets.clone(),
        output_schema: start.output_schema.clone(),
    }
}

fn standalone(standalone: &Standalone, blobs: &mut Blobs) -> Result<stored::Standalone> {
    let mut records = Vec::new();
    for record in &standalone.records {
        records.push(record.to_stored(blobs)?.to()?);
    }
    Ok(stored::Standalone {
        run: standalone.id.run.clone(),
        shared_run: standalone.id.shared_run.clone(),
        records,
    })
}

fn reply(reply: &Reply) -> stored::Reply {
    stored::Reply {
        text: reply.text.clone(),
        thinking: reply.thinking.clone(),
        calls: reply.calls.iter().map(tool_call).collect(),
        finish: match reply.finish {
            Finish::Complete => stored::Finish::Complete,
            Finish::Paused => stored::Finish::Paused,
            Finish::Cut => stored::Finish::Cut,
            Finish::Refused => stored::Finish::Refused,
        },
        finish_detail: reply.finish_detail.clone(),
        usage: stored::Usage {
            input_tokens: reply.usage.input_tokens,
            output_tokens: reply.usage.output_tokens,
            cached_tokens: reply.usage.cached_tokens,
            cache_write_tokens: reply.usage.cache_write_tokens,
            reasoning_tokens: reply.usage.reasoning_tokens,
        },
        native: reply.native.as_ref().map(native),
    }
}

fn native(native: &Native) -> stored::Native {
    stored::Native {
        model: native.model.clone(),
        turn: native.turn.clone(),
        call_ids: native.call_ids.clone(),
        prefix: native.prefix.clone(),
    }
}

fn compaction(compacted: &Compacted) -> stored::Compaction {
    let report = &compacted.report;
    stored::Compaction {
        before_step: report.before_step,
        tokens_before: report.tokens_before,
        tokens_after: report.tokens_after,
        results_cut: report.results_cut,
        messages_summarised: report.messages_summarised,
        summary: report.summary.clone(),
        measured_bytes: compacted.measurement.bytes,
        measured_tokens: compacted.measurement.tokens,
        messages: compacted.messages.iter().map(message).collect(),
    }
}

fn message(message: &Message) -> stored::Message {
    stored::Message {
        role: message.role,
        text: message.text.clone(),
        calls: message.calls.iter().map(tool_call).collect(),
        call_id: message.call_id.clone(),
        // Their bytes were stored with the records that brought them.
        attachments: write_attachments(&message.attachments, &mut Blobs::new()),
        failed: message.failed,
        native: message.native.as_ref().map(native),
    }
}

fn tool_call(call: &ToolCall) -> stored::ToolCall {
    stored::ToolCall {
        id: call.id.clone(),
        tool: call.tool.clone(),
        args: call.args.clone(),
        broken: call.broken.clone(),
    }
}

fn hooks(hooks: &HookRun) -> stored::Hooks {
    stored::Hooks {
        on: hooks.point,
        replace: hooks.verdict.clone().unwrap_or_default(),
        error: hooks.verdict.as_ref().err().map(failure),
        before_wait: hooks.before_wait.as_ref().map(|before| stored::BeforeWait {
            call: before.call.clone(),
            finished: before.hooks.finished.clone(),
            later: before.hooks.later.clone(),
        }),
        activity: activity(&hooks.activity),
    }
}

fn activity(activity: &Activity) -> stored::Activity {
    stored::Activity {
        reads: activity.reads.clone(),
        writes: whole_values(&activity.writes, &activity.reduced),
        reduced: reductions(&activity.reduced),
        deletes: activity.deletes.clone(),
        logs: activity.logs.clone(),
        effect: activity.effect,
        ms: activity.ms,
    }
}

fn waiting(waiting: &Waiting) -> stored::Waiting {
    let pending = &waiting.pending;
    stored::Waiting {
        id: waiting.call.clone(),
        approval: (pending.id != waiting.call).then(|| pending.id.clone()),
        tool: pending.tool.clone(),
        args: pending.args.clone(),
        digest: pending.digest.clone(),
    }
}

fn checkpoint(checkpoint: &Checkpoint, blobs: &mut Blobs) -> stored::Checkpoint {
    let calls = checkpoint.calls.iter();
    stored::Checkpoint {
        script: checkpoint.script.clone(),
        args: checkpoint.args.clone(),
        call_scope: checkpoint.call_scope.clone(),
        seed: checkpoint.seed,
        now: checkpoint.now.clone(),
        ticks: checkpoint.ticks.clone(),
        calls: calls.map(|traced| traced_call(traced, blobs)).collect(),
        activity: activity(&checkpoint.activity),
        next: tool_call(&checkpoint.next),
    }
}

fn traced_call(traced: &TracedCall, blobs: &mut Blobs) -> stored::TracedCall {
    let has_trace = traced.trace != Trace::default();
    stored::TracedCall {
        call: call(&traced.call, blobs),
        trace: has_trace.then(|| trace(traced.trace.clone(), blobs)),
    }
}

fn call(call: &Call, blobs: &mut Blobs) -> stored::Call {
    let inner = call.calls.iter();
    let inner_calls = inner.map(|inner| self::call(inner, blobs)).collect();
    stored::Call {
        id: call.id.clone(),
        tool: call.tool.clone(),
        args: call.args.clone(),
        ok: call.ok,
        result: call.result.clone(),
        attachments: write_attachments(&call.attachments, blobs),
        error: call.error.as_ref().map(failure),
        reads: call.reads.clone(),
        writes: whole_values(&call.writes, &call.reduced),
        reduced: reductions(&call.reduced),
        deletes: call.deletes.clone(),
        logs: call.logs.clone(),
        effect: call.effect,
        ms: call.ms,
        waited_ms: call.waited_ms,
        calls: inner_calls,
        script: call.script.clone(),
        rolled_back: call.rolled_back,
        asked: call.asked.clone(),
    }
}

fn trace(mut trace: Trace, blobs: &mut Blobs) -> stored::Trace {
    for value in trace.stored_values() {
        value.store(blobs);
    }
    stored::Trace {
        plugin: trace.build.map(|build| [build.plugin, build.digest]),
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
        without_hooks: trace.without_hooks.map(|own| call(&own, blobs)),
        unreplayable: trace.unreplayable,
        functions: trace.functions,
        inner: trace.inner.map(|inner| {
            let traces = inner.into_iter();
            traces.map(|inner| self::trace(inner, blobs)).collect()
        }),
    }
}

fn failure(error: &CallError) -> stored::Failure {
    stored::Failure {
        kind: error.kind.to_string(),
        message: error.message.clone(),
    }
}

/// The writes that are stored as values. A step from a large value is stored as its reduction only.
fn whole_values(writes: &Values, reduced: &BTreeMap<Key, Reduction>) -> Values {
    let mut writes = writes.clone();
    writes.retain(|key, _| !reduced.contains_key(key));
    writes
}

fn reductions(reduced: &BTreeMap<Key, Reduction>) -> BTreeMap<Key, stored::Reduction> {
    let mut all = BTreeMap::new();
    for (key, reduction) in reduced {
        let reduction = match reduction {
            Reduction::Append(operand) => stored::Reduction::Append(operand.clone()),
            Reduction::Merge(operand) => stored::Reduction::Merge(operand.clone()),
        };
        all.insert(key.clone(), reduction);
    }
    all
}
