//! The writes of one stretch, which its later calls see in place of what is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::budget::size_of_key;
use crate::error::Result;
use crate::state::{Change, Changes, Pattern, StateReader, add_change};
use crate::types::{Call, Json, Key};

pub(super) struct Overlay {
    stored: Arc<dyn StateReader>,
    written: Mutex<Written>,
    shared_reads: Mutex<SharedReads>,
}

/// The `user` and `app` keys and listings that the stretch has read. Its guard holds each answer
/// until the commit, to check that it has not changed.
#[derive(Default)]
struct SharedReads {
    patterns: BTreeSet<Pattern>,
    /// The size of all the answers.
    bytes: usize,
}

#[derive(Default)]
struct Written {
    changes: Changes,
    /// The size of all their values.
    bytes: usize,
}

impl Written {
    fn add(&mut self, key: &Key, change: Change) {
        self.bytes += change.size();
        self.bytes -= self.changes.get(key).map_or(0, Change::size);
        add_change(&mut self.changes, key.clone(), change);
    }
}

impl Overlay {
    pub fn new(stored: Arc<dyn StateReader>, changes: Changes) -> Self {
        let bytes = changes.values().map(Change::size).sum();
        Self {
            stored,
            written: Mutex::new(Written { changes, bytes }),
            shared_reads: Mutex::default(),
        }
    }

    /// Adds what a call changed, and gives the size of all the values that are now here.
    pub fn add(&self, call: &Call) -> usize {
        let mut written = self.written.lock();
        for (key, value) in &call.writes {
            let change = Change {
                value: Some(value.clone()),
                reduction: call.reduced.get(key).cloned(),
            };
            written.add(key, change);
        }
        for key in &call.deletes {
            written.add(key, Change::to(None));
        }
        written.bytes
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut *self.written.lock()).changes
    }

    pub fn shared_bytes_read(&self) -> usize {
        self.shared_reads.lock().bytes
    }

    /// Counts an answer of the store, if it is the first for a shared key or listing.
    fn count_read(&self, pattern: Pattern, bytes: usize) {
        let mut reads = self.shared_reads.lock();
        if pattern.scope.is_shared() && reads.patterns.insert(pattern) {
            reads.bytes += bytes;
        }
    }
}

#[async_trait]
impl StateReader for Overlay {
    async fn get(&self, key: &Key) -> Result<Option<Json>> {
        let change = self.written.lock().changes.get(key).cloned();
        if let Some(change) = change {
            return Ok(change.value);
        }
        let value = self.stored.get(key).await?;
        self.count_read(Pattern::from(key), value.as_ref().map_or(0, Json::len));
        Ok(value)
    }

    async fn keys(&self, pattern: &Pattern, limit: usize) -> Result<Vec<Key>> {
        let stored = self.stored.keys(pattern, limit).await?;
        self.count_read(pattern.clone(), stored.iter().map(size_of_key).sum());
        // Taking deleted keys out of a listing that was cut short would make it look whole.
        if stored.len() >= limit {
            return Ok(stored);
        }
        let mut keys = BTreeSet::from_iter(stored);
        for (key, change) in &self.written.lock().changes {
            if change.value.is_none() {
                keys.remove(key);
            } else if pattern.matches(key) {
                keys.insert(key.clone());
            }
        }
        Ok(keys.into_iter().take(limit).collect())
    }

    async fn before_write(&self, key: &Key) -> Result<()> {
        self.stored.before_write(key).await
    }

    fn has_user(&self) -> bool {
        self.stored.has_user()
    }

    fn is_laid_over(&self, key: &Key) -> bool {
        !self.written.lock().changes.contains_key(key) && self.stored.is_laid_over(key)
    }
}
