//! Reads and writes the current values of `session`, `user` and `app` keys.

use std::collections::BTreeMap;

use super::commit::{Commit, NewValue};
use super::sql::{Row, Statement, sql};
use super::{Lock, Store, damaged};
use crate::error::Result;
use crate::state::Pattern;
use crate::types::{Json, Key, Scope, Values};

/// No key is long enough to sort after its prefix followed by this many of the highest character,
/// which takes four bytes.
const PADDING_CHARACTERS: usize = 64;

/// Whose `session`, `user` and `run` keys are meant.
#[derive(Debug, Clone, Default)]
pub(crate) struct Owner {
    pub session: Option<String>,
    pub user: Option<String>,
    /// Set for a `run` scope that standalone calls share, which is the only kind that is stored.
    pub run: Option<String>,
}

impl Owner {
    /// The `owner` column of the keys of `scope`. It is `None` if that scope is not stored, or if
    /// its session or user is not known.
    pub fn of(&self, scope: Scope) -> Option<&str> {
        match scope {
            Scope::Session => self.session.as_deref(),
            Scope::User => self.user.as_deref(),
            Scope::Run => self.run.as_deref(),
            Scope::App => Some(""),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct ValuesSize {
    pub keys: usize,
    /// The bytes of the keys' names and values.
    pub bytes: usize,
}

impl Store {
    pub async fn value(&self, owner: &Owner, key: &Key) -> Result<Option<Json>> {
        let Some(owner) = owner.of(key.scope()) else {
            return Ok(None);
        };
        let query = sql!(
            "SELECT value FROM toolcell_state WHERE agent_name = $1 AND scope = $2 AND owner = $3 AND name = $4",
            self.agent(),
            key.scope().as_str(),
            owner,
            key.name(),
        );
        let mut rows = self.db.query(query.small(true)).await?;
        match rows.pop() {
            Some(mut row) => Ok(Some(row.json()?)),
            None => Ok(None),
        }
    }

    /// The first `limit` keys that match.
    pub async fn keys(&self, owner: &Owner, pattern: &Pattern, limit: usize) -> Result<Vec<Key>> {
        let query = "SELECT name FROM toolcell_state
             WHERE agent_name = $1 AND scope = $2 AND owner = $3 AND name BETWEEN $4 AND $5
             ORDER BY name LIMIT $6";
        let mut keys = Vec::new();
        for mut row in self.matching_rows(query, owner, pattern, limit).await? {
            keys.push(take_key(&mut row, pattern.scope)?);
        }
        Ok(keys)
    }

    /// The first `limit` keys that match, with their values.
    pub async fn values(&self, owner: &Owner, pattern: &Pattern, limit: usize) -> Result<Values> {
        let query = "SELECT name, value FROM toolcell_state
             WHERE agent_name = $1 AND scope = $2 AND owner = $3 AND name BETWEEN $4 AND $5
             ORDER BY name LIMIT $6";
        let mut values = Values::new();
        for mut row in self.matching_rows(query, owner, pattern, limit).await? {
            let key = take_key(&mut row, pattern.scope)?;
            values.insert(key, row.json()?);
        }
        Ok(values)
    }

    /// The size of what [`Store::values`] would give. It reads no value.
    pub async fn measure_values(
        &self,
        owner: &Owner,
        pattern: &Pattern,
        limit: usize,
    ) -> Result<ValuesSize> {
        let query = "SELECT count(*), coalesce(sum(bytes), 0) FROM (
                 SELECT octet_length(name) + octet_length(value) AS bytes FROM toolcell_state
                 WHERE agent_name = $1 AND scope = $2 AND owner = $3 AND name BETWEEN $4 AND $5
                 ORDER BY name LIMIT $6) AS matching";
        let mut size = ValuesSize::default();
        if let Some(mut row) = self
            .matching_rows(query, owner, pattern, limit)
            .await?
            .pop()
        {
            size.keys = row.integer()? as usize;
            size.bytes = row.integer()? as usize;
        }
        Ok(size)
    }

    /// Runs a query whose parameters are the agent, the scope, the owner, the lowest and highest
    /// names that match `pattern`, and the limit.
    async fn matching_rows(
        &self,
        query: &'static str,
        owner: &Owner,
        pattern: &Pattern,
        limit: usize,
    ) -> Result<Vec<Row>> {
        let Some(owner) = owner.of(pattern.scope) else {
            return Ok(Vec::new());
        };
        let query = sql!(
            query,
            self.agent(),
            pattern.scope.as_str(),
            owner,
            pattern.stem.as_str(),
            highest_name(pattern),
            i64::try_from(limit).unwrap_or(i64::MAX),
        );
        self.db.query(query).await
    }

    /// Sets or deletes `user` or `app` keys, which have no journal of their own.
    pub async fn put(
        &self,
        owner: &Owner,
        values: &[(Key, Option<Json>)],
        locks: Vec<Lock>,
    ) -> Result<()> {
        let commit = Commit {
            agent: self.agent.clone(),
            values: new_values(owner, values),
            ..Commit::default()
        };
        self.db.commit(commit, locks).await
    }

    /// Deletes all of a user's keys. [`Store::scrub`] then removes the last copies.
    pub async fn erase_user_state(&self, user: &str, locks: Vec<Lock>) -> Result<()> {
        let statement = self.clear_statement(Scope::User, user);
        self.db.write(vec![statement], locks).await
    }

    /// The statement that deletes all of one owner's keys in a scope.
    pub(super) fn clear_statement(&self, scope: Scope, owner: &str) -> Statement {
        sql!(
            "DELETE FROM toolcell_state WHERE agent_name = $1 AND scope = $2 AND owner = $3",
            self.agent(),
            scope.as_str(),
            owner
        )
    }
}

/// The last change to each of these keys. Keys that are not stored are passed over.
pub(super) fn new_values(owner: &Owner, values: &[(Key, Option<Json>)]) -> Vec<NewValue> {
    let mut latest = BTreeMap::new();
    for (key, value) in values {
        latest.insert(key, value);
    }

    let mut changes = Vec::new();
    for (key, value) in latest {
        let Some(owner) = owner.of(key.scope()) else {
            continue;
        };
        changes.push(NewValue {
            scope: key.scope().as_str(),
            owner: owner.to_owned(),
            name: key.name().to_owned(),
            value: value.clone(),
        });
    }
    changes
}

/// Takes a row's next column as the name of a key in `scope`.
fn take_key(row: &mut Row, scope: Scope) -> Result<Key> {
    Key::new(scope, &row.text()?).map_err(damaged)
}

/// A name that no key which matches `pattern` sorts after.
pub(super) fn highest_name(pattern: &Pattern) -> String {
    let mut name = pattern.stem.clone();
    if pattern.is_prefix {
        name.extend(std::iter::repeat_n(char::MAX, PADDING_CHARACTERS));
    }
    name
}
