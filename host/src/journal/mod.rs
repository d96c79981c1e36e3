//! A session's journal: its records, how they are stored, and what follows from them.
//!
//! The journal is the truth about a session. The values of its keys ([`KeyFold`]), what a caller is
//! told about its runs ([`RunRecords::report`]) and what a run does next are all worked out from it.

mod attachments;
mod compaction;
mod fold;
mod format;
mod record;
mod runs;
mod script;
mod standalone;
mod trace;

pub(crate) use compaction::{Compacted, Measurement, Overflow, Summary};
pub(crate) use fold::{KeyFold, Write};
pub(crate) use format::{
    RECORD_CHARS, RecordReader, hashes_in, message_beginning, message_beginning_in_part,
    replace_hashes,
};
pub(crate) use record::{
    Activity, Actor, BeforeWait, Builds, Decision, DirectCall, Edit, End, HookNames, HookRun,
    Opening, Record, Replied, Start, TracedCall, Waiting,
};
pub(crate) use runs::{RunRecords, split_runs, transcript};
pub(crate) use script::Checkpoint;
pub(crate) use standalone::{Standalone, StandaloneId};
pub(crate) use trace::{
    Blobs, Body, DroppedWrite, Exchange, HttpRequest, HttpResponse, PluginBuild, RecordedRefusal,
    RecordedRule, ScriptFunction, Seed, Stored, Trace,
};
