//! What keys held before and after one call, as far as the journal can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Blobs, DroppedWrite, KeyFold, Record, Trace, TracedCall, Write};
use crate::state::Rules;
use crate::types::{Call, Json, Key, Scope, is_default};

/// One key that a call read, wrote or deleted.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KeyChange {
    /// The key.
    pub key: Key,
    /// What it held, or else the initial value that the call was given. `None` if that was not recorded,
    /// as for a `user` or `app` key that the tool did not read, since other sessions write those too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Held>,
    /// What it then held. `None` if that depends on an unknown `before`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Held>,
    /// Whether the call wrote or deleted it.
    pub written: bool,
    /// Whether the tool wrote or deleted it, and that was undone because the call or its script failed.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: bool,
    /// What it would have held but for that. A failed tool's values are kept up to 16 KiB in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempted: Option<Held>,
}

/// What a key held.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Held {
    /// `None` if it was unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
}

impl Session {
    /// The keys that a call touched, before and after it. The call may be one that a script made.
    pub async fn call_state(&self, run: &str, call: &str) -> Result<Vec<KeyChange>> {
        let store = self.agent.store();
        let head = self.existing().await?;
        let records = store.records(&head, None).await?;
        let Some((record, mut keys)) = find_record(&records, run, call)? else {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("session `{}` has no such run and call", self.id),
            ));
        };
        let todays_rules = &self.agent.setup().catalog.toolbox.rules;

        let calls = record.traced_calls();
        // A script's calls see what those before them wrote, though none of it is committed yet.
        let is_inner = calls
            .iter()
            .any(|(found, _)| found.id == call && found.script.is_some());
        for (other, trace) in calls {
            if other.id == call {
                keys.catch_up()?;
                let hashes = trace.hashes();
                let hashes = hashes.iter().map(String::as_str).collect();
                let blobs = store.blobs_named(&head, hashes).await?;
                let found = FoundCall {
                    call: other,
                    trace,
                    keys_before: &keys,
                    blobs: &blobs,
                    recorded_rules: match trace.load_rules(&blobs)? {
                        Some(recorded) => Some(Rules::recorded(&recorded)?),
                        None => None,
                    },
                    todays_rules,
                };
                return found.changes();
            }
            if is_inner {
                let written = rolled_back_part(other, trace).filter(|_| other.rolled_back);
                let traced = TracedCall::without_trace(written.unwrap_or(other).clone());
                keys.apply_lazily(&Record::Call(Arc::new(traced)))?;
            }
        }
        Ok(Vec::new())
    }
}

/// The record that has the trace of a run's call, and the session's keys just before that record.
fn find_record<'a>(
    records: &'a [Record],
    run: &str,
    call: &str,
) -> Result<Option<(&'a Record, KeyFold)>> {
    let has_call = |record: &Record| {
        let calls = record.traced_calls();
        calls.iter().any(|(found, _)| found.id == call)
    };
    let mut keys = KeyFold::whole_session();
    let mut is_in_run = false;
    // The run's records so far, if it is a standalone call.
    let mut earlier = Vec::new();
    for record in records {
        match record {
            Record::Start(start) => is_in_run = start.run == run,
            Record::Standalone(part) if part.id.run == run => {
                for inner in &part.records {
                    if has_call(inner) {
                        keys.enter(&part.id, &earlier)?;
                        return Ok(Some((inner, keys)));
                    }
                    earlier.push(inner);
                }
            }
            _ if is_in_run && has_call(record) => return Ok(Some((record, keys))),
            _ => {}
        }
        keys.apply_lazily(record)?;
    }
    Ok(None)
}

/// What the tool itself did, if a hook or its script's failure then undid that.
fn rolled_back_part<'a>(call: &Call, trace: &'a Trace) -> Option<&'a Call> {
    let was_undone = call.rolled_back || !call.ok;
    trace.without_hooks.as_deref().filter(|_| was_undone)
}

/// A call, and what is known of the moment before it.
struct FoundCall<'a> {
    call: &'a Call,
    trace: &'a Trace,
    keys_before: &'a KeyFold,
    blobs: &'a Blobs,
    /// `None` if the trace did not record them.
    recorded_rules: Option<Rules>,
    todays_rules: &'a Rules,
}

impl FoundCall<'_> {
    fn changes(&self) -> Result<Vec<KeyChange>> {
        let writes: BTreeMap<_, _> = Write::all_of(self.call).into_iter().collect();
        let dropped = self.dropped_writes();

        // A listing is among the reads, but is not a key.
        let reads = self.call.reads.iter();
        let mut keys: BTreeSet<Key> = reads.filter_map(|read| read.parse().ok()).collect();
        keys.extend(writes.keys().copied().cloned());
        keys.extend(dropped.keys().copied().cloned());

        let mut changes = Vec::new();
        for key in keys {
            let write = writes.get(&key).copied();
            let dropped_write = dropped.get(&key).copied();
            let before = self.before(&key, write.is_some() || dropped_write.is_some())?;
            let after = match write {
                Some(write) => held_after(write, before.as_ref())?,
                None => before.clone(),
            };
            let attempted = match dropped_write {
                Some(Some(write)) => held_after(write, before.as_ref())?,
                _ => None,
            };
            changes.push(KeyChange {
                key,
                before,
                after,
                written: write.is_some(),
                dropped: dropped_write.is_some(),
                attempted,
            });
        }
        Ok(changes)
    }

    /// The tool's writes that were not committed. One is `None` if its value was too large to keep.
    fn dropped_writes(&self) -> BTreeMap<&Key, Option<Write<'_>>> {
        let mut writes = BTreeMap::new();
        if let Some(own) = rolled_back_part(self.call, self.trace) {
            for (key, write) in Write::all_of(own) {
                writes.insert(key, Some(write));
            }
        }
        for (key, dropped) in &self.trace.dropped {
            let write = match dropped {
                DroppedWrite::Set(value) => Some(Write::Set(value)),
                DroppedWrite::Delete => Some(Write::Delete),
                DroppedWrite::TooLarge => None,
            };
            writes.insert(key, write);
        }
        writes
    }

    /// What the key held before the call, if that is known.
    fn before(&self, key: &Key, was_written: bool) -> Result<Option<Held>> {
        let trace = self.trace;
        if matches!(key.scope(), Scope::Session | Scope::Run | Scope::Context) {
            return Ok(match self.keys_before.get(key) {
                Some(value) => Some(Held {
                    value: Some(value.clone()),
                }),
                None => self.in_place_of_unset(key),
            });
        }
        if let Some(value) = trace.values.get(key) {
            return Ok(Some(Held {
                value: Some(value.load(self.blobs)?.clone()),
            }));
        }
        // Format 1 left an unset key out. A trace also leaves out a key that only a hook read, or
        // that the tool read only after writing it, or that a script's calls read.
        let has_all_reads = trace.without_hooks.is_none()
            && trace.unreplayable.is_none()
            && trace.inner.is_none()
            && !key.is_messages();
        let was_unset = trace.unset.contains(key)
            || (has_all_reads && !was_written && !trace.unread.contains(key));
        Ok(self.in_place_of_unset(key).filter(|_| was_unset))
    }

    /// What the call found in a key that had no stored value, if that is known. Today's initial
    /// value may not be the one that it was given, so it is never shown.
    fn in_place_of_unset(&self, key: &Key) -> Option<Held> {
        match &self.recorded_rules {
            Some(rules) => Some(Held {
                value: rules.initial(key),
            }),
            None if self.todays_rules.initial(key).is_some() => None,
            None => Some(Held { value: None }),
        }
    }
}

/// What a key holds after a write, unless that depends on an unknown `before`.
fn held_after(write: Write<'_>, before: Option<&Held>) -> Result<Option<Held>> {
    if before.is_none() && matches!(write, Write::Reduce(_)) {
        return Ok(None);
    }
    let value = write.apply(before.and_then(|held| held.value.as_ref()))?;
    Ok(Some(Held { value }))
}
