//! Export and import of many keys, as one JSON object.

use std::fmt;

use serde::de::{self, Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::StoredState;
use super::write::Edits;
use crate::agent::Agent;
use crate::document::decode;
use crate::error::{Error, ErrorKind, Result, excerpt};
use crate::journal::Edit;
use crate::state::Pattern;
use crate::sync::blocking;
use crate::types::{Json, Key, Values};

/// The most keys that an import or an export may hold.
const MAX_KEYS: usize = 1_000_000;

/// The most that an error quotes of a name that may not be a key.
const MAX_QUOTED_BYTES: usize = 300;

const LIMITS: &str = "the limit of 1,000,000 keys or 256 MiB";

impl StoredState {
    /// The most bytes that [`StoredState::import`] takes.
    pub const MAX_IMPORT_BYTES: usize = 256 << 20;

    /// The values that are stored under a pattern at one moment, as a JSON object whose names are
    /// `scope:key`. Initial values are left out. An export that is too large to import is refused.
    pub async fn export(&self, pattern: &str) -> Result<String> {
        let pattern: Pattern = pattern.parse()?;
        let owner = self.owner_of_pattern(&pattern).await?;
        let store = self.agent.store();
        // The values are measured first, since those past the limit might not fit in memory.
        let size = store.measure_values(&owner, &pattern, MAX_KEYS + 1).await?;
        if size.keys > MAX_KEYS || size.bytes > Self::MAX_IMPORT_BYTES {
            return Err(export_too_large(&pattern));
        }
        // This is one query, so it sees one snapshot and needs no lock.
        let values = store.values(&owner, &pattern, MAX_KEYS + 1).await?;
        blocking(move || write_object(&pattern, &values)).await
    }

    /// Stores every key of a JSON object such as an export, or none, and returns how many there were.
    /// As with [`StoredState::set`], a value skips its key's reducer, but not its schema.
    ///
    /// It refuses a key that is given twice, and an object of over 1,000,000 keys or 256 MiB.
    pub async fn import(&self, object: impl Into<Vec<u8>>) -> Result<usize> {
        let bytes = object.into();
        if bytes.len() > Self::MAX_IMPORT_BYTES {
            return Err(import_too_large());
        }
        let agent = self.agent.clone();
        let values = blocking(move || read_object(&agent, &bytes)).await?;
        let count = values.len();
        let edits = values.into_iter().map(|(key, value)| Edit {
            key,
            value: Some(value),
        });
        let edits = blocking(move || Edits::new(edits)).await?;
        self.write(edits).await?;
        Ok(count)
    }
}

fn write_object(pattern: &Pattern, values: &Values) -> Result<String> {
    if values.len() > MAX_KEYS {
        return Err(export_too_large(pattern));
    }
    let text = serde_json::to_string(values).map_err(|error| Error::invalid(error.to_string()))?;
    // One byte is left for the line ending that a file adds.
    if text.len() >= StoredState::MAX_IMPORT_BYTES {
        return Err(export_too_large(pattern));
    }
    Ok(text)
}

/// Reads an import, and checks each of its keys and values.
fn read_object(agent: &Agent, bytes: &[u8]) -> Result<Values> {
    let text = decode(bytes).map_err(|error| error.with_kind(ErrorKind::Invalid))?;
    let mut values = Values::new();
    for (name, raw) in read_members(&text)? {
        let name_it = |error: Error| error.within(quoted(&name));
        let key: Key = name.parse().map_err(name_it)?;
        let value: Json = raw.get().parse().map_err(name_it)?;
        agent.check_storable(&key, &value)?;
        if values.insert(key.clone(), value).is_some() {
            return Err(Error::invalid(format!("`{key}` is given twice"))
                .help("keep one; a key with no scope is a `session` key"));
        }
    }
    Ok(values)
}

/// A name, and the text of its value.
type Member<'a> = (String, &'a RawValue);

/// The members of an object, in order. A map would hide those that are repeated.
fn read_members(text: &str) -> Result<Vec<Member<'_>>> {
    if !text.trim_start().starts_with('{') {
        let message = "the import is not a JSON object, since it does not start with `{`";
        return Err(Error::invalid(message)
            .local_help(r#"write it as {"app:key": VALUE, …}, as `state export` does"#));
    }
    let not_json = |error| Error::invalid(format!("the import is not JSON: {error}"));
    let mut reader = serde_json::Deserializer::from_str(text);
    let mut members = Vec::new();
    let outcome = reader.deserialize_map(MembersVisitor(&mut members));
    if members.len() > MAX_KEYS {
        return Err(import_too_large());
    }
    outcome.map_err(not_json)?;
    reader.end().map_err(not_json)?;
    Ok(members)
}

/// Collects an object's members, and stops at the first that is past the limit.
struct MembersVisitor<'a, 'de>(&'a mut Vec<Member<'de>>);

impl<'de> Visitor<'de> for MembersVisitor<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of keys and their values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while self.0.len() <= MAX_KEYS
            && let Some(name) = map.next_key::<String>()?
        {
            match map.next_value::<&'de RawValue>() {
                Ok(raw) => self.0.push((name, raw)),
                Err(error) => {
                    let message = format!("{}: {error}", quoted(&name));
                    return Err(de::Error::custom(message));
                }
            }
        }
        Ok(())
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", excerpt(name, MAX_QUOTED_BYTES))
}

fn export_too_large(pattern: &Pattern) -> Error {
    Error::invalid(format!("the export of `{pattern}` is over {LIMITS}"))
        .help("export it in parts, with narrower patterns")
}

fn import_too_large() -> Error {
    Error::invalid(format!("the import is over {LIMITS}")).help("import it in parts")
}
