//! Decides how much of a call's trace is kept.

use std::collections::BTreeMap;

use super::ToolResult;
use crate::journal::{DroppedWrite, Trace};
use crate::state::{Changes, Recording};
use crate::types::{CallErrorKind, Key, Scope};

/// A trace larger than this is not kept.
const MAX_TRACE_BYTES: usize = 32 << 20;

/// The most of one trace's values that is kept only for people to look at.
const MAX_SHOWN_BYTES: usize = 16 << 10;

/// The most keys that a trace lists among a failed tool's writes.
const MAX_DROPPED_KEYS: usize = 100;

/// Adds the answers from state to what the cell observed.
pub(super) fn complete_trace(mut trace: Trace, recording: Recording, result: &ToolResult) -> Trace {
    recording.write_to(&mut trace);
    if matches!(result, Err(error) if error.kind == CallErrorKind::Timeout) {
        trace.unreplayable = Some("it timed out".into());
    }
    let size: usize = trace.stored_values().iter().map(|value| value.len()).sum();
    if size > MAX_TRACE_BYTES {
        trace.unreplayable = Some(format!("its trace was over {} MiB", MAX_TRACE_BYTES >> 20));
    }
    if trace.unreplayable.is_none() {
        return trace;
    }
    without_replay_data(trace)
}

/// The trace of a call that cannot be replayed. It keeps the reason, and also the `user` and `app`
/// values that the call read if they are small, since the session's journal cannot tell what those were.
fn without_replay_data(mut trace: Trace) -> Trace {
    trace.values.retain(|key, _| key.scope().is_shared());
    let mut kept = Trace {
        unreplayable: trace.unreplayable,
        values: trace.values,
        unset: trace.unset,
        rules: trace.rules,
        ..Trace::default()
    };
    let size: usize = kept.stored_values().iter().map(|value| value.len()).sum();
    if size > MAX_SHOWN_BYTES {
        kept.values.clear();
        kept.rules = None;
    }
    kept
}

/// What a tool that failed had written. Values are kept for as long as there is room.
pub(super) fn dropped_writes(mut changes: Changes) -> BTreeMap<Key, DroppedWrite> {
    let mut room = MAX_SHOWN_BYTES;
    let mut dropped = BTreeMap::new();
    changes.retain(|key, _| key.scope() != Scope::Call);
    for (key, change) in changes.into_iter().take(MAX_DROPPED_KEYS) {
        let write = match change.value {
            None => DroppedWrite::Delete,
            Some(value) if value.len() > room => DroppedWrite::TooLarge,
            Some(value) => {
                room -= value.len();
                DroppedWrite::Set(value)
            }
        };
        dropped.insert(key, write);
    }
    dropped
}
