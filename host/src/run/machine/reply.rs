//! The decisions about what came of a model request, before it is journalled.

use std::collections::HashSet;

use crate::config::History;
use crate::error::Error;
use crate::journal::Record;
use crate::tool::Toolbox;
use crate::types::{Finish, Reply, ToolCall, is_tool_name};

/// OpenAI refuses a longer id for a call.
const MAX_ID_BYTES: usize = 40;

/// A call that was cut off can look like a valid one, so none in such a reply is run.
pub(in crate::run) fn drop_unfinished_calls(reply: &mut Reply) {
    if matches!(reply.finish, Finish::Cut | Finish::Refused) {
        reply.calls.clear();
        reply.native = None;
    }
}

/// Replaces each id that came before in `records`, or that some provider would refuse.
/// `has_every_run` says whether those records go back to the session's first run.
pub(in crate::run) fn give_unique_ids(
    calls: &mut [ToolCall],
    records: &[Record],
    has_every_run: bool,
    toolbox: &Toolbox,
    new_id: impl Fn() -> String,
) {
    if calls.is_empty() {
        return;
    }
    let mut taken = HashSet::new();
    for record in records {
        if let Record::Call(traced) = record {
            taken.insert(traced.call.id.as_str());
        }
    }
    for call in calls {
        // An old approval must never match a new call. Some models give every call the same id,
        // and `taken` lacks the ids of runs that are not loaded.
        if toolbox.may_wait(&call.tool) && !has_every_run {
            call.id = new_id();
        }
        while !is_portable_id(&call.id) || taken.contains(call.id.as_str()) {
            call.id = new_id();
        }
        taken.insert(call.id.as_str());
    }
}

/// Whether providers take this as a call's id, and a command line does not take it for a flag.
fn is_portable_id(id: &str) -> bool {
    is_tool_name(id) && id.len() <= MAX_ID_BYTES && !id.starts_with('-')
}

/// Whether to try a failed request again with fewer attachments. One that is too long is left to
/// compaction, if the agent has that.
pub(in crate::run) fn may_pass_with_fewer(error: &Error, history: &History) -> bool {
    if error.is_too_long() {
        return history.compact_at.is_none();
    }
    error.is_refusal()
}
