//! Commits a caller's edits together, under the locks that a tool would take.

use std::collections::BTreeMap;

use super::{StoredState, check_scope};
use crate::error::Result;
use crate::journal::{Edit, Record};
use crate::state::{Access, Pattern};
use crate::store::{Batch, Head, Lock, Owner};
use crate::types::{Key, Scope, now};

/// Up to this many keys of a scope are locked one by one. More are locked by their common prefix.
const MAX_LOCKED_KEYS: usize = 32;

/// Edits that are ready to be committed.
pub(super) struct Edits {
    /// The new values, and a record for each that is a session key's.
    batch: Batch,
    /// The keys of each scope that has any.
    keys: BTreeMap<Scope, Vec<Key>>,
    /// What to lock.
    access: Access,
}

impl Edits {
    pub fn new(edits: impl IntoIterator<Item = Edit>) -> Result<Self> {
        let mut batch = Batch::default();
        let mut keys: BTreeMap<Scope, Vec<Key>> = BTreeMap::new();
        for edit in edits {
            let scope = edit.key.scope();
            keys.entry(scope).or_default().push(edit.key.clone());
            // A session's keys change only through its journal, so that a fork can tell what they were.
            if scope == Scope::Session {
                batch.add(&Record::Edit(edit))?;
            } else {
                batch.values.push((edit.key, edit.value));
            }
        }

        let mut patterns = Vec::new();
        for (scope, keys) in &keys {
            patterns.extend(covering_patterns(*scope, keys));
        }
        Ok(Self {
            batch,
            keys,
            access: Access::new(Vec::new(), patterns),
        })
    }

    /// Checks that each key has a place to be stored.
    fn check_scopes(&self, owner: &Owner) -> Result<()> {
        for key in self.keys.values().filter_map(|keys| keys.first()) {
            check_scope(owner, key.scope(), key.name())
                .map_err(|error| error.within(format_args!("`{key}`")))?;
        }
        Ok(())
    }

    fn only_deletes(&self) -> bool {
        self.batch.values.iter().all(|(_, value)| value.is_none())
    }
}

impl StoredState {
    /// Commits all of the edits, or none.
    pub(super) async fn write(&self, edits: Edits) -> Result<()> {
        let store = self.agent.store();
        let owner = self.find_owner().await?;
        edits.check_scopes(&owner)?;
        if edits.keys.is_empty() {
            return Ok(());
        }

        if let Some(session) = &owner.session
            && edits.keys.contains_key(&Scope::Session)
        {
            let lock = self.agent.lock_session(session).await?;
            let outcome = self.write_with_journal(session, edits, &lock).await;
            lock.release().await;
            return outcome;
        }
        let locks = store.lock_keys(&owner, &edits.access).await?;
        let outcome = store.put(&owner, &edits.batch.values, locks.clone()).await;
        Lock::release_all(locks).await;
        outcome
    }

    async fn write_with_journal(
        &self,
        session: &str,
        edits: Edits,
        session_lock: &Lock,
    ) -> Result<()> {
        let store = self.agent.store();
        let mut head = match self.head().await? {
            Some(head) => head,
            None if edits.only_deletes() => return Ok(()),
            None => Head::new(session, self.owner.user.clone()),
        };
        // The session may have been deleted while its lock was awaited, and so have lost its user.
        let owner = head.owner();
        edits.check_scopes(&owner)?;

        let key_locks = store.lock_keys(&owner, &edits.access).await?;
        let mut locks = key_locks.clone();
        locks.push(session_lock.clone());
        head.info.updated = now();
        let outcome = store.append(head, edits.batch, locks).await;
        Lock::release_all(key_locks).await;
        outcome?;
        Ok(())
    }
}

/// A few patterns that together match all of these keys of one scope.
fn covering_patterns(scope: Scope, keys: &[Key]) -> Vec<Pattern> {
    if keys.len() <= MAX_LOCKED_KEYS {
        return keys.iter().map(Pattern::from).collect();
    }
    let mut pattern = Pattern::all(scope);
    pattern.stem.push_str(keys[0].name());
    for key in keys {
        while !pattern.matches(key) {
            pattern.stem.pop();
        }
    }
    vec![pattern]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The patterns for `count` numbered keys under each prefix.
    fn covering(prefixes: &[&str], count: usize) -> Vec<String> {
        let mut keys: Vec<Key> = Vec::new();
        for prefix in prefixes {
            for index in 0..count {
                keys.push(format!("app:{prefix}{index}").parse().unwrap());
            }
        }
        let patterns = covering_patterns(Scope::App, &keys);
        patterns.iter().map(Pattern::to_string).collect()
    }

    #[test]
    fn a_few_keys_are_locked_alone_and_many_by_their_prefix() {
        assert_eq!(covering(&["a/", "b/"], 1), ["app:a/0", "app:b/0"]);
        assert_eq!(covering(&["orders/"], 100), ["app:orders/*"]);
        assert_eq!(covering(&["t/é", "t/è"], 100), ["app:t/*"]);
        assert_eq!(covering(&["a/", "b/"], 100), ["app:*"]);
    }
}
