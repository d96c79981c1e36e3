//! One tool's reads and writes. No write here reaches the store: whoever began it commits it.

mod list;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytesize::ByteSize;

pub(crate) use write::WriteRequest;

use super::recording::RequestId;
use super::{Access, Changes, Pattern, Playback, Recording, Rules};
use crate::error::{Error, Result, excerpt};
use crate::types::{Json, Key, Refusal, Scope, Values};

/// The most keys that one call may touch, or one listing show.
const MAX_KEYS: usize = 10_000;

/// The most that one call may read, counting each key once.
const MAX_READ_BYTES: usize = 128 << 20;

/// Committed values, as one run sees them.
#[async_trait]
pub(crate) trait StateReader: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Json>>;

    /// Up to `limit` keys that match.
    async fn keys(&self, pattern: &Pattern, limit: usize) -> Result<Vec<Key>>;

    /// Is told of each key before a transaction writes it, so that it can lock the key.
    async fn before_write(&self, _key: &Key) -> Result<()> {
        Ok(())
    }

    fn has_user(&self) -> bool;

    /// Whether the run was given a value that lies over this stored key.
    fn is_laid_over(&self, _key: &Key) -> bool {
        false
    }
}

/// Why a read or write was not done.
#[derive(Debug)]
pub(crate) enum StateError {
    /// The tool asked for something that it may not have. It is told, and may carry on.
    Refused(Refusal),
    /// The store failed. The tool is not told, and must be stopped.
    Fault(Error),
}

impl From<Refusal> for StateError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The most bytes that a tool may write.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quota {
    /// In one value.
    pub value: usize,
    /// In all of its values together.
    pub written: usize,
}

/// What one tool may see and do.
pub(crate) struct View {
    pub reader: Arc<dyn StateReader>,
    pub rules: Arc<Rules>,
    pub access: Arc<Access>,
    pub config: Arc<Values>,
    pub quota: Quota,
    /// What `runtime:call_id` holds.
    pub call_id: Option<String>,
    /// What the hooks and the tool before this one did in the same call.
    pub earlier: Changes,
    /// Set if the call is being replayed.
    pub playback: Option<Arc<Playback>>,
}

/// What one tool did.
#[derive(Debug, Default)]
pub(crate) struct Footprint {
    /// The keys that it read and the patterns that it listed.
    pub reads: BTreeSet<String>,
    pub changes: Changes,
    pub recording: Recording,
}

pub(crate) struct Transaction {
    view: View,
    footprint: Footprint,
    /// What each key that was looked up held before this tool's writes.
    loaded: BTreeMap<Key, Option<Json>>,
    read_bytes: usize,
    written_bytes: usize,
    accepted_writes: u64,
}

impl Transaction {
    pub fn new(view: View) -> Self {
        Self {
            view,
            footprint: Footprint::default(),
            loaded: BTreeMap::new(),
            read_bytes: 0,
            written_bytes: 0,
            accepted_writes: 0,
        }
    }

    /// Answers `get-state`.
    pub async fn get(&mut self, scope: Scope, name: &str) -> Result<Option<Json>, StateError> {
        let describe = || format!("get {scope}:{}", excerpt(name, 300));
        self.refuse_as_recorded(describe)?;
        let outcome = self.read_or_list(scope, name).await;
        self.note_if_refused(&outcome, describe);
        outcome
    }

    /// Answers `set-state`.
    pub async fn set(
        &mut self,
        scope: Scope,
        name: &str,
        request: WriteRequest<'_>,
    ) -> Result<(), StateError> {
        let describe = || request.describe(scope, name);
        self.refuse_as_recorded(describe)?;
        let outcome = self.write(scope, name, request).await;
        self.note_if_refused(&outcome, describe);
        outcome
    }

    pub fn finish(mut self) -> Footprint {
        let recording = &mut self.footprint.recording;
        for (key, change) in &self.footprint.changes {
            // A key that was written and also loaded went through a reducer, or was read.
            let Some(Some(held)) = self.loaded.get(key) else {
                continue;
            };
            if change.reduction.is_some() {
                // Keeping each version of a growing value would make the journal grow with its square.
                recording.existing.insert(key.clone());
            } else {
                recording.values.insert(key.clone(), held.clone());
            }
        }
        for (key, held) in self.loaded {
            if held.is_none() && key.scope().is_shared() {
                recording.unset.insert(key);
            }
        }
        self.footprint
    }

    async fn read_or_list(&mut self, scope: Scope, name: &str) -> Result<Option<Json>, StateError> {
        self.check_user(scope)?;
        if name.ends_with('*') {
            let pattern = Pattern::new(scope, name).map_err(Refusal::from)?;
            return self.list(&pattern).await.map(Some);
        }
        let key = Key::new(scope, name).map_err(Refusal::from)?;
        if !self.view.access.can_read(&key) {
            return Err(not_granted("reading", &key).into());
        }
        let value = self.current(&key).await?;
        if let Some(Some(held)) = self.loaded.get(&key) {
            self.footprint
                .recording
                .values
                .insert(key.clone(), held.clone());
        }
        let value = self.or_initial(&key, value);
        self.footprint.reads.insert(key.into());
        Ok(value)
    }

    /// What a key holds now, leaving its initial value aside.
    async fn current(&mut self, key: &Key) -> Result<Option<Json>, StateError> {
        if let Some(change) = self.footprint.changes.get(key) {
            return Ok(change.value.clone());
        }
        if let Some(held) = self.loaded.get(key) {
            return Ok(held.clone());
        }
        self.check_room(key)?;
        if self.read_bytes > MAX_READ_BYTES {
            let limit = ByteSize(MAX_READ_BYTES as u64);
            return Err(Refusal::limit("what this call read", limit).into());
        }
        let held = self.view.load(key).await.map_err(StateError::Fault)?;
        self.read_bytes += held.as_ref().map_or(0, Json::len);
        self.loaded.insert(key.clone(), held.clone());
        Ok(held)
    }

    /// The value, or else the key's initial one. The rule that was used is recorded.
    fn or_initial(&mut self, key: &Key, value: Option<Json>) -> Option<Json> {
        let rules = &self.view.rules;
        let initial = match value {
            Some(_) => None,
            None => rules.initial(key),
        };
        self.footprint
            .recording
            .note_rule(rules, key, initial.as_ref());
        value.or(initial)
    }

    fn check_user(&self, scope: Scope) -> Result<(), Refusal> {
        if scope == Scope::User && !self.view.reader.has_user() {
            return Err(Refusal::denied(
                "the `user` scope is denied: this run has no user",
            ));
        }
        Ok(())
    }

    /// Checks that the call may touch this key without passing its limit on keys.
    fn check_room(&self, key: &Key) -> Result<(), Refusal> {
        let changes = &self.footprint.changes;
        let is_full = self.loaded.len().max(changes.len()) >= MAX_KEYS;
        if is_full && !self.loaded.contains_key(key) && !changes.contains_key(key) {
            return Err(Refusal::limit(
                "what this call touched",
                format_args!("{MAX_KEYS} keys"),
            ));
        }
        Ok(())
    }

    /// In a replay, refuses a request that was refused when the call was recorded.
    fn refuse_as_recorded(&self, describe: impl Fn() -> String) -> Result<(), Refusal> {
        let Some(playback) = &self.view.playback else {
            return Ok(());
        };
        match playback.refusal(&self.request_id(describe())) {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(()),
        }
    }

    fn note_if_refused<T>(
        &mut self,
        outcome: &Result<T, StateError>,
        describe: impl Fn() -> String,
    ) {
        if let Err(StateError::Refused(refusal)) = outcome {
            let id = self.request_id(describe());
            self.footprint.recording.note_refusal(id, refusal);
        }
    }

    fn request_id(&self, request: String) -> RequestId {
        RequestId {
            after_writes: self.accepted_writes,
            request,
        }
    }
}

impl View {
    /// What a key held when this tool began.
    async fn load(&self, key: &Key) -> Result<Option<Json>> {
        if let Some(change) = self.earlier.get(key) {
            return Ok(change.value.clone());
        }
        if let Some(value) = self.reader.get(key).await? {
            return Ok(Some(value));
        }
        if key.scope() == Scope::Runtime && key.name() == "call_id" {
            return Ok(self.call_id.as_deref().map(Json::string));
        }
        Ok(self.config.get(key).cloned())
    }

    /// Whether this is a replay in which the key has a value that was not recorded.
    fn is_unread(&self, key: &Key) -> bool {
        self.playback
            .as_ref()
            .is_some_and(|playback| playback.unread.contains(key))
    }
}

fn not_granted(action: &str, key: &Key) -> Refusal {
    Refusal::denied(format!(
        "{action} `{key}` is denied: the tool must ask for it, and the agent must grant it"
    ))
}
