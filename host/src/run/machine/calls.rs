//! The decisions about a message's open calls: which run next, and which fail without running.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Action, Inputs};
use crate::journal::{End, Record, TracedCall};
use crate::run::progress::{CallStatus, OpenCall, RunProgress};
use crate::source::PinnedTools;
use crate::tool::{RequestedCall, Toolbox};
use crate::types::{Call, CallError, CallErrorKind, RunError};

pub(super) fn next(run: &RunProgress, inputs: &Inputs<'_>) -> Action {
    if let Some(spent) = run
        .open_calls
        .iter()
        .find(|call| call.status != CallStatus::Ready)
    {
        let mut answer = abandon(spent);
        // A script goes on after one of its calls is rejected, so only that call is answered.
        if matches!(spent.status, CallStatus::Rejected(_))
            && spent.request.has_unapproved_commit_point()
            && let Some(rejected) = answer.calls.pop()
        {
            answer = rejected;
        }
        return Action::FailCall(Box::new(answer));
    }
    let Some(PinnedTools { toolbox, missing }) = inputs.pinned else {
        return Action::FindBuilds(run.builds.clone());
    };
    let requests = || run.open_calls.iter().map(|call| &call.request);
    if let Some(why) = missing
        && let Some(lost) = requests().find(|request| !toolbox.has(&request.call.tool))
    {
        let message = format!(
            "the call cannot be answered by the build that it was made for: {}",
            why.message()
        );
        return Action::FailCall(Box::new(failed_call(
            lost,
            CallErrorKind::UnknownTool,
            &message,
        )));
    }
    if run.start.opening.is_some()
        && let Some(hidden) = requests().find(|request| is_only_for_scripts(request, toolbox))
    {
        let tool = &hidden.call.tool;
        let message = format!("only a script can call `{tool}`; use `run_python`");
        let answer = failed_call(hidden, CallErrorKind::UnknownTool, &message);
        return Action::FailCall(Box::new(answer));
    }
    // A script, or a call that needs approval, runs alone: after those before it and before those after it.
    let runs_alone = |request: &RequestedCall| {
        request.needs_approval(toolbox) || toolbox.scripts_of(&request.call.tool).is_some()
    };
    let count = match requests().position(runs_alone) {
        Some(0) => 1,
        Some(first) => first,
        None => run.open_calls.len(),
    };
    Action::RunCalls(requests().take(count).cloned().collect(), toolbox.clone())
}

/// A call that has waited was made before its tool was hidden, so it still runs.
fn is_only_for_scripts(request: &RequestedCall, toolbox: &Toolbox) -> bool {
    request.times_waited == 0 && toolbox.is_hidden(&request.call.tool)
}

/// The records that end a run where it stands, leaving no call without a result.
pub(crate) fn closing_records(run: &RunProgress, error: RunError, at: Timestamp) -> Vec<Record> {
    if run.has_ended {
        return Vec::new();
    }
    let mut records = Vec::new();
    for call in &run.open_calls {
        records.push(Record::Call(Arc::new(TracedCall::without_trace(abandon(
            call,
        )))));
    }
    records.push(Record::End(End {
        at,
        output: None,
        error: Some(error),
    }));
    records
}

/// The result of a call that is not to be run, or not again.
fn abandon(call: &OpenCall) -> Call {
    let (kind, message) = match &call.status {
        CallStatus::BeganEffect => (
            CallErrorKind::Interrupted,
            "the call was interrupted after it began to change something outside. \
             The outcome is unknown: check before trying again",
        ),
        CallStatus::Ready if call.request.had_effect => (
            CallErrorKind::Interrupted,
            "the run stopped before the call finished. One of its hooks had already changed something outside",
        ),
        CallStatus::Ready => (
            CallErrorKind::Interrupted,
            "the run stopped before the call finished",
        ),
        CallStatus::Waiting(_) => (CallErrorKind::Rejected, "the call was not approved"),
        CallStatus::Rejected(None) => (CallErrorKind::Rejected, "a person rejected the call"),
        CallStatus::Rejected(Some(reason)) => {
            let message = format!("a person rejected the call: {reason}");
            return failed_call(&call.request, CallErrorKind::Rejected, &message);
        }
    };
    failed_call(&call.request, kind, message)
}

fn failed_call(request: &RequestedCall, kind: CallErrorKind, message: &str) -> Call {
    request.failed(CallError::new(kind, message))
}
