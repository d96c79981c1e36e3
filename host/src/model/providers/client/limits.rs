//! The limits on the size of a model's answer.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

use super::fault::Fault;
use crate::error::root_cause;
use crate::types::Reply;

/// The most that one response may hold. Most of a stream is framing.
const MAX_RESPONSE_BYTES: usize = 128 << 20;

/// The most that one event, unstreamed body or reply may hold. Once parsed, it can take thirty
/// times as much memory.
pub(super) const MAX_REPLY_BYTES: usize = 16 << 20;

/// The most calls, blocks and other parts in one reply. Each streamed piece is matched against them.
const MAX_PARTS: usize = 10_000;

pub(super) fn check_bytes(bytes: usize) -> Result<(), Fault> {
    if bytes > MAX_REPLY_BYTES {
        return Err(too_large(MAX_REPLY_BYTES));
    }
    Ok(())
}

pub(super) fn check_parts(parts: usize) -> Result<(), Fault> {
    if parts > MAX_PARTS {
        return Err(Fault::permanent(format!(
            "the model's answer is over the limit of {MAX_PARTS} calls and other parts"
        )));
    }
    Ok(())
}

/// Checks both forms of a reply, since each is stored and may be sent with every later request.
pub(super) fn check_reply(reply: &Reply) -> Result<(), Fault> {
    let mut bytes = reply.text.len();
    for call in &reply.calls {
        bytes += call.id.len() + call.tool.len() + call.args.len();
    }
    check_bytes(bytes)?;
    check_bytes(reply.native.as_ref().map_or(0, |native| native.turn.len()))
}

fn too_large(limit_bytes: usize) -> Fault {
    let limit = limit_bytes >> 20;
    Fault::permanent(format!(
        "the model's answer is over the limit of {limit} MiB"
    ))
}

/// Counts the bytes of a response, and breaks it off once they pass the limit.
#[derive(Default)]
pub(super) struct Meter {
    bytes: AtomicUsize,
}

impl Meter {
    pub fn count(&self, chunk: reqwest::Result<Bytes>) -> io::Result<Bytes> {
        let chunk = chunk.map_err(|error| io::Error::other(root_cause(&error)))?;
        self.bytes.fetch_add(chunk.len(), Ordering::Relaxed);
        if self.is_over_limit() {
            return Err(io::Error::other("it is too large"));
        }
        Ok(chunk)
    }

    /// The fault for a response that broke off, whether this meter or the connection ended it.
    pub fn fault(&self, error: &(dyn std::error::Error + 'static)) -> Fault {
        if self.is_over_limit() {
            return too_large(MAX_RESPONSE_BYTES);
        }
        let cause = root_cause(error);
        Fault::transient(format!("the model's answer broke off: {cause}"))
    }

    fn is_over_limit(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > MAX_RESPONSE_BYTES
    }
}
