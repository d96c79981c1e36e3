//! Plain data that the library hands to its users: JSON text, keys, messages, calls, runs and tool specs.

mod accumulator;
mod attachment;
mod call;
mod json;
mod key;
mod message;
mod reducer;
mod refusal;
mod run;
mod spec;

pub(crate) use accumulator::Accumulator;
pub use attachment::{Attachment, LeftOut};
pub(crate) use attachment::{
    Detached, MAX_ATTACHED_BYTES, MAX_ATTACHMENTS, detach, text_of_blocks,
};
pub use call::{Call, CallError, CallErrorKind, Pending};
pub use json::Json;
pub(crate) use json::{members_mean_the_same, present};
pub use key::{Key, Scope};
pub(crate) use key::{check_name, split_scope};
pub(crate) use message::Native;
pub(crate) use message::calls_have_results;
pub use message::{Finish, Message, Reply, Role, ToolCall, Usage};
pub use reducer::Reducer;
pub(crate) use reducer::Reduction;
pub use refusal::{Refusal, RefusalKind};
pub use run::{
    Compaction, Reminder, Run, RunError, RunErrorKind, SessionInfo, SessionStatus, Status, Step,
    Transcript,
};
pub(crate) use spec::is_tool_name;
pub use spec::{HookPoint, ToolSpec};

/// Values by key.
pub(crate) type Values = std::collections::BTreeMap<Key, Json>;

/// Gives a fieldless enum a `Display` that is its name in JSON.
macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_json;

display_as_json!(
    CallErrorKind,
    RunErrorKind,
    SessionStatus,
    Status,
    Role,
    HookPoint
);

/// A new id that sorts by time.
pub(crate) fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// The present, to the millisecond that stores keep.
pub(crate) fn now() -> jiff::Timestamp {
    let now = jiff::Timestamp::now();
    jiff::Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// Milliseconds since `start`, to the microsecond.
pub(crate) fn ms_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1000.0
}

/// A sum of milliseconds, to the microsecond.
pub(crate) fn round_ms(ms: f64) -> f64 {
    (ms * 1000.0).round() / 1000.0
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    use sha2::Digest;
    format!("{:x}", sha2::Sha256::digest(bytes))
}

/// Whether `text` is a SHA-256 in hexadecimal.
pub(crate) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// For leaving a field out of JSON while it has its default value.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
