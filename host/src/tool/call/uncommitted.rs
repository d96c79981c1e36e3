//! The outcome of one attempt at a call, before it is committed.

use std::sync::Arc;

use super::{CallEnd, RequestedCall};
use crate::journal::{Record, TracedCall};
use crate::tool::isolation::Uncommitted;
use crate::types::{Call, CallError, Key, round_ms};

/// What one attempt at a call would commit.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every call has the large variant"
)]
pub(in crate::tool) enum UncommittedCall {
    Finished(TracedCall),
    Waiting(Vec<Record>),
}

impl Uncommitted for UncommittedCall {
    fn changed_keys(&self) -> Vec<&Key> {
        match self {
            Self::Finished(TracedCall { call, .. }) => {
                call.writes.keys().chain(&call.deletes).collect()
            }
            Self::Waiting(records) => records
                .iter()
                .flat_map(Record::writes)
                .map(|(key, _)| key)
                .collect(),
        }
    }
}

impl UncommittedCall {
    /// A call that ends without its tool running to the end.
    pub fn failed(request: &RequestedCall, error: CallError) -> Self {
        Self::Finished(TracedCall::without_trace(request.failed(error)))
    }

    /// A call that met a deadlock, which it can do only after an effect.
    pub fn deadlocked(request: &RequestedCall, error: CallError) -> Self {
        let call = Call {
            effect: true,
            ..request.failed(error)
        };
        Self::Finished(TracedCall::without_trace(call))
    }

    /// The records to commit, and what to tell the caller once they are.
    pub fn seal(self, request: &RequestedCall, waited_ms: f64) -> (Vec<Record>, CallEnd) {
        match self {
            Self::Finished(mut traced) => {
                traced.call.waited_ms = round_ms(waited_ms);
                request.label(&mut traced.call);
                let traced = Arc::new(traced);
                (
                    vec![Record::of_finished(traced.clone())],
                    CallEnd::Finished(traced),
                )
            }
            Self::Waiting(records) => (records, CallEnd::Waiting),
        }
    }
}
