//! Limits what the host holds for one script, however many calls it makes.

use bytesize::ByteSize;

use crate::journal::{DroppedWrite, Trace};
use crate::types::{Call, CallError, CallErrorKind, Json, Key};

/// The most that a script's calls may have in arguments, results, changes, logs and shared values
/// read, all together.
const MAX_CALL_BYTES: usize = 32 << 20;

/// Once the traces of a script's calls have this much, later ones are not kept.
const MAX_TRACE_BYTES: usize = 32 << 20;

/// About what it takes to hold a key, beyond its name. Many short keys would otherwise cost nothing.
const KEY_OVERHEAD: usize = 32;

/// What a script's calls have used so far.
#[derive(Default)]
pub(super) struct Budget {
    call_bytes: usize,
    trace_bytes: usize,
}

impl Budget {
    /// Fails unless there is room for this much beside the calls so far.
    pub fn check_room_for(&self, bytes: usize) -> Result<(), CallError> {
        if self.call_bytes + bytes <= MAX_CALL_BYTES {
            return Ok(());
        }
        let limit = ByteSize(MAX_CALL_BYTES as u64);
        let message = format!(
            "the arguments, results, reads, writes and logs of the script's calls passed the \
             limit of {limit}; split the work among several scripts"
        );
        Err(CallError::new(CallErrorKind::Limit, message))
    }

    /// Counts a call that has ended, and fails if the calls are now over the limit.
    pub fn add_call(&mut self, call: &Call) -> Result<(), CallError> {
        self.call_bytes += size_of_call(call);
        self.check_room_for(0)
    }

    /// Counts a call's trace, and empties it if there is no room left for it.
    pub fn add_trace(&mut self, trace: &mut Trace) {
        self.trace_bytes += size_of_trace(trace);
        if self.trace_bytes > MAX_TRACE_BYTES {
            let limit = ByteSize(MAX_TRACE_BYTES as u64);
            *trace = unreplayable(format!(
                "the traces of its script's calls were over {limit}"
            ));
        }
    }
}

pub(super) fn unreplayable(why: String) -> Trace {
    Trace {
        unreplayable: Some(why),
        ..Trace::default()
    }
}

pub(super) fn size_of_key(key: &Key) -> usize {
    KEY_OVERHEAD + key.name().len()
}

/// About as much as the journal keeps of a call, leaving its trace aside.
fn size_of_call(call: &Call) -> usize {
    let mut size = call.args.len() + call.logs.len();
    size += call.asked.as_ref().map_or(0, Json::len);
    size += call.result.as_ref().map_or(0, Json::len);
    size += call.error.as_ref().map_or(0, |error| error.message.len());
    for attachment in &call.attachments {
        size += attachment.size() as usize;
    }
    for read in &call.reads {
        size += KEY_OVERHEAD + read.len();
    }
    for (key, value) in &call.writes {
        if !call.reduced.contains_key(key) {
            size += size_of_key(key) + value.len();
        }
    }
    for (key, reduction) in &call.reduced {
        size += size_of_key(key) + reduction.operand().len();
    }
    size + call.deletes.iter().map(size_of_key).sum::<usize>()
}

/// About as much as the journal keeps of a trace.
fn size_of_trace(trace: &mut Trace) -> usize {
    let mut size: usize = trace.stored_values().iter().map(|value| value.len()).sum();
    for key in trace.values.keys().chain(&trace.unread).chain(&trace.unset) {
        size += size_of_key(key);
    }
    for (key, write) in &trace.dropped {
        size += size_of_key(key);
        if let DroppedWrite::Set(value) = write {
            size += value.len();
        }
    }
    for refusal in &trace.refusals {
        size += refusal.request.len() + refusal.message.len();
    }
    size += (trace.now.len() + trace.ticks.len()) * size_of::<u64>();
    size + trace.without_hooks.as_deref().map_or(0, size_of_call)
}
