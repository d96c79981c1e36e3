//! Records as stored text.
//!
//! A record is never rewritten. Forks and exports copy its text, so they keep the kinds and fields
//! that a newer Toolcell wrote. The shapes of format 1 stay valid, and are converted as they are read.

mod attachments;
mod first_message;
mod format_1;
mod read;
mod stored;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;

pub(crate) use first_message::{RECORD_CHARS, message_beginning, message_beginning_in_part};
pub(crate) use read::RecordReader;

/// What comes before a hash by which a record names a value.
const BEFORE_HASH: &str = r#"{"sha256":""#;

/// Each hash by which a record's text names a value. This works on kinds of record that are unknown.
pub(crate) fn hashes_in(record: &str) -> impl Iterator<Item = &str> {
    record
        .split(BEFORE_HASH)
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('"')?.0))
}

/// A record's text, with each hash that is a key of `new_hashes` replaced by its value.
pub(crate) fn replace_hashes(record: &str, new_hashes: &HashMap<String, String>) -> String {
    let mut pieces = record.split(BEFORE_HASH);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (hash, rest) = piece.split_at(piece.find('"').unwrap_or(0));
        replaced.push_str(BEFORE_HASH);
        replaced.push_str(new_hashes.get(hash).map_or(hash, String::as_str));
        replaced.push_str(rest);
    }
    replaced
}
