//! The JSON document that a session is exported as. It is a stored format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Snapshot;
use super::check::check_journal;
use crate::document::decode;
use crate::error::{Error, Result};
use crate::journal::{Blobs, RecordReader, hashes_in, replace_hashes};
use crate::types::{Json, Key, Scope, SessionInfo, SessionStatus, Values, sha256};

const FORMAT: &str = "toolcell-session";

/// Version 2 differs from version 1 only in having more kinds of record.
const VERSION: u32 = 2;

/// What is read first, so that a newer export is refused by name and not by its first unknown field.
#[derive(Deserialize)]
struct Label {
    format: Option<String>,
    version: Option<u32>,
}

/// The members of an [`Export`] that come before `journal`.
#[derive(Serialize)]
struct Opening<'a> {
    format: &'a str,
    version: u32,
    agent: &'a str,
    session: &'a str,
    user: Option<&'a str>,
    created: Timestamp,
    updated: Timestamp,
    state: BTreeMap<&'a str, &'a Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export<'a> {
    #[serde(rename = "format")]
    _format: String,
    #[serde(rename = "version")]
    _version: u32,
    agent: String,
    session: String,
    user: Option<String>,
    created: Timestamp,
    updated: Timestamp,
    /// The session's keys, without their scope.
    state: BTreeMap<String, Json>,
    #[serde(borrow)]
    journal: Vec<&'a RawValue>,
    /// The values that records name, by SHA-256.
    blobs: Blobs,
}

/// The text of an export up to the end of its `state`.
pub(super) fn opening_text(agent: &str, info: &SessionInfo, state: &Values) -> Result<String> {
    let opening = Opening {
        format: FORMAT,
        version: VERSION,
        agent,
        session: &info.session,
        user: info.user.as_deref(),
        created: info.created,
        updated: info.updated,
        state: state
            .iter()
            .map(|(key, value)| (key.name(), value))
            .collect(),
    };
    let mut text = serde_json::to_string(&opening)
        .map_err(|error| Error::invalid(format!("cannot write the export: {error}")))?;
    // More members follow, so the closing brace is taken off.
    text.pop();
    Ok(text)
}

impl Snapshot {
    /// Reads an export of this version or an earlier one, and checks that it is whole.
    pub fn from_document(bytes: &[u8]) -> Result<Self> {
        let text = decode(bytes).map_err(|error| damaged(error.message()))?;
        check_label(&text)?;
        let export: Export<'_> = serde_json::from_str(&text).map_err(damaged)?;

        let Rehashed { blobs, new_hashes } = rehash(export.blobs);
        let mut reader = RecordReader::default();
        let mut records = Vec::new();
        let mut texts = Vec::new();
        for (index, raw) in export.journal.into_iter().enumerate() {
            let unreadable = |why: &dyn Display| {
                damaged(format_args!(
                    "record {} of the journal is out of place or unreadable: {why}",
                    index + 1
                ))
            };
            let text = rename_hashes(raw, &new_hashes).map_err(|error| unreadable(&error))?;
            records.push(reader.read(text.as_str()).map_err(|why| unreadable(&why))?);
            texts.push(text);
        }
        check_journal(&records, &blobs, export.user.as_deref()).map_err(damaged)?;

        let mut state = Values::new();
        for (name, value) in export.state {
            state.insert(Key::new(Scope::Session, &name)?, value);
        }
        let info = SessionInfo {
            session: export.session,
            user: export.user,
            status: SessionStatus::Idle,
            run_count: 0,
            created: export.created,
            updated: export.updated,
            first_message: None,
        };
        Ok(Self {
            agent: export.agent,
            info,
            state,
            records,
            texts,
            blobs,
        })
    }
}

fn check_label(text: &str) -> Result<()> {
    let label: Label = serde_json::from_str(text).map_err(damaged)?;
    match (label.format.as_deref(), label.version) {
        (Some(FORMAT), Some(1..=VERSION)) => Ok(()),
        (Some(FORMAT), Some(version)) => {
            let message = format!(
                "the export has version {version}, and this Toolcell reads up to version {VERSION}"
            );
            Err(Error::invalid(message).help("upgrade Toolcell"))
        }
        _ => Err(Error::invalid("this is not a Toolcell session export")
            .local_help("make one with `toolcell session export`")),
    }
}

struct Rehashed {
    blobs: Blobs,
    /// The true hash of each value that the export filed under another.
    new_hashes: HashMap<String, String>,
}

/// Files each value under the hash of its text, which changes if a JSON tool has saved the export with other escapes.
fn rehash(given: Blobs) -> Rehashed {
    let mut blobs = Blobs::new();
    let mut new_hashes = HashMap::new();
    for (given_hash, mut value) in given {
        let mut hash = sha256(value.as_str().as_bytes());
        // An attachment's hash is also its id, so it is given back the escapes that it had.
        if hash != given_hash
            && let Some(text) = value.as_string()
        {
            let plain = Json::string(&text);
            if sha256(plain.as_str().as_bytes()) == given_hash {
                value = plain;
                hash.clone_from(&given_hash);
            }
        }
        if hash != given_hash {
            new_hashes.insert(given_hash, hash.clone());
        }
        blobs.insert(hash, value);
    }
    Rehashed { blobs, new_hashes }
}

/// A record's text without white space, naming each value by its true hash.
fn rename_hashes(raw: &RawValue, new_hashes: &HashMap<String, String>) -> Result<Json> {
    let compact = Json::from_record(raw.get().to_owned())?;
    if !hashes_in(compact.as_str()).any(|hash| new_hashes.contains_key(hash)) {
        return Ok(compact);
    }
    Json::from_record(replace_hashes(compact.as_str(), new_hashes))
}

fn damaged(why: impl Display) -> Error {
    Error::invalid(format!("the export is cut short or damaged: {why}"))
        .help("export the session again")
}
