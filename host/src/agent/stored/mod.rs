//! The caller's own reads and writes of stored state.

mod bulk;
mod write;

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Agent;
use super::session::check_user;
use crate::error::{Error, Result};
use crate::journal::Edit;
use crate::state::Pattern;
use crate::store::{Head, Owner};
use crate::types::{Json, Key, Scope, check_name};
use write::Edits;

/// The most that a message, or one context or state value, may hold.
pub(super) const MAX_INPUT_BYTES: usize = 1 << 20;

/// Stored `session`, `user` and `app` keys, written `scope:key` or bare for the session scope.
///
/// The caller needs no grant. Its writes wait for the same locks as a tool's.
#[derive(Clone)]
#[must_use]
pub struct StoredState {
    agent: Agent,
    owner: Owner,
}

/// Checks a value that a caller gives.
pub(super) fn check_size(key: &Key, value: &Json) -> Result<()> {
    if value.len() > MAX_INPUT_BYTES {
        return Err(Error::invalid(format!(
            "the value of `{key}` is over the limit of 1 MiB"
        )));
    }
    Ok(())
}

impl Agent {
    /// Checks a value that a caller wants stored.
    pub(super) fn check_storable(&self, key: &Key, value: &Json) -> Result<()> {
        check_size(key, value)?;
        self.setup().catalog.toolbox.rules.check(key, value)
    }
}

impl StoredState {
    pub(super) fn new(agent: Agent, owner: Owner) -> Self {
        Self { agent, owner }
    }

    /// Reaches this user's keys. A session's handle reaches its own user's without this.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.owner.user = Some(user.into());
        self
    }

    /// The stored value, else the key's initial value, else `None`.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let key: Key = key.parse()?;
        let owner = self.owner(key.scope(), key.name()).await?;
        let stored = self.agent.store().value(&owner, &key).await?;
        let Some(value) = stored.or_else(|| self.agent.setup().catalog.toolbox.rules.initial(&key))
        else {
            return Ok(None);
        };
        let value = value
            .to()
            .map_err(|error| error.within(format_args!("`{key}`")))?;
        Ok(Some(value))
    }

    /// Every value under a pattern such as `user:facts/*`, initial values included, by key without its scope.
    pub async fn list(&self, pattern: &str) -> Result<BTreeMap<String, Json>> {
        self.list_first(pattern, usize::MAX).await
    }

    /// As [`StoredState::list`], with only the first `limit` of the stored values.
    #[doc(hidden)]
    pub async fn list_first(&self, pattern: &str, limit: usize) -> Result<BTreeMap<String, Json>> {
        let pattern: Pattern = pattern.parse()?;
        let owner = self.owner_of_pattern(&pattern).await?;
        let stored = self.agent.store().values(&owner, &pattern, limit).await?;
        let setup = self.agent.setup();
        let all = setup.catalog.toolbox.rules.initials(&pattern).chain(stored);
        Ok(all
            .map(|(key, value)| (key.name().to_owned(), value))
            .collect())
    }

    /// Stores a value. It skips the key's reducer, but not its schema.
    pub async fn set(&self, key: &str, value: &(impl Serialize + Sync + ?Sized)) -> Result<()> {
        let key: Key = key.parse()?;
        let value = Json::new(value)?;
        self.agent.check_storable(&key, &value)?;
        let edit = Edit {
            key,
            value: Some(value),
        };
        self.write(Edits::new([edit])?).await
    }

    /// Deletes a key, which then shows its initial value.
    pub async fn delete(&self, key: &str) -> Result<()> {
        let edit = Edit {
            key: key.parse()?,
            value: None,
        };
        self.write(Edits::new([edit])?).await
    }

    /// The handle's session, if it has one and that is stored.
    async fn head(&self) -> Result<Option<Head>> {
        let Some(session) = &self.owner.session else {
            return Ok(None);
        };
        check_name("a session id", session)?;
        let head = self.agent.store().head(session).await?;
        if let (Some(head), Some(user)) = (&head, &self.owner.user) {
            check_user(head, Some(user))?;
        }
        Ok(head)
    }

    /// Whose key or pattern `scope:name` is meant.
    async fn owner(&self, scope: Scope, name: &str) -> Result<Owner> {
        let owner = self.find_owner().await?;
        check_scope(&owner, scope, name)?;
        Ok(owner)
    }

    async fn owner_of_pattern(&self, pattern: &Pattern) -> Result<Owner> {
        let star = if pattern.is_prefix { "*" } else { "" };
        let name = format!("{}{star}", pattern.stem);
        self.owner(pattern.scope, &name).await
    }

    /// The handle's session and user. A stored session also stands for its user.
    async fn find_owner(&self) -> Result<Owner> {
        if let Some(user) = &self.owner.user {
            check_name("a user id", user)?;
        }
        match self.head().await? {
            Some(head) => Ok(head.owner()),
            None => Ok(self.owner.clone()),
        }
    }
}

/// Checks that a scope is stored, and that `owner` says whose `scope:name` is meant.
fn check_scope(owner: &Owner, scope: Scope, name: &str) -> Result<()> {
    if !scope.is_stored() {
        return Err(Error::invalid(format!("the `{scope}` scope is not stored"))
            .help("use a `session`, `user` or `app` key"));
    }
    if owner.of(scope).is_some() {
        return Ok(());
    }
    let mut help = format!("name one, as with `--{scope} ID`");
    // A key with no scope is a session key, which may not be what was meant.
    if scope == Scope::Session {
        let other = if owner.user.is_some() { "user" } else { "app" };
        help += &format!(", or write `{other}:{name}` for the {other}'s key");
    }
    Err(Error::invalid(format!("a `{scope}` key needs a {scope}")).local_help(help))
}
