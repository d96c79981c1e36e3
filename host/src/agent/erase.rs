//! Deleting sessions and users, so that nothing of them is left in the database.

use std::time::Duration;

use jiff::Timestamp;

use super::{Agent, Session};
use crate::error::Result;
use crate::state::{Access, Pattern};
use crate::store::{Listing, Lock, Order, Owner};
use crate::types::{Scope, SessionInfo, check_name, now};

/// How many sessions [`Agent::expire`] looks at in one query.
const EXPIRY_PAGE: u32 = 500;

impl Session {
    /// Deletes the session's history and keys, once any run on it has ended. Its user's keys stay.
    pub async fn delete(&self) -> Result<()> {
        let info = self.existing().await?.info;
        self.agent
            .erase_if(&info.session, |found| found.user == info.user)
            .await?;
        self.agent.store().scrub().await
    }
}

impl Agent {
    /// Deletes a user's keys and all of their sessions, and returns the sessions' ids. `app` keys stay.
    pub async fn delete_user(&self, user: &str) -> Result<Vec<String>> {
        check_name("a user id", user)?;
        let sessions = self.sessions(Some(user)).await?;
        let erased = self
            .erase_each_if(sessions, |found| found.user.as_deref() == Some(user))
            .await?;

        let store = self.store();
        let owner = Owner {
            user: Some(user.to_owned()),
            ..Owner::default()
        };
        let all_of_theirs = Access::new(Vec::new(), vec![Pattern::all(Scope::User)]);
        let locks = store.lock_keys(&owner, &all_of_theirs).await?;
        let outcome = store.erase_user_state(user, locks.clone()).await;
        Lock::release_all(locks).await;
        outcome?;
        store.scrub().await?;
        Ok(erased)
    }

    /// Deletes the sessions that have not changed for `idle`, and returns their ids.
    pub async fn prune(&self, idle: Duration) -> Result<Vec<String>> {
        let since = now().checked_sub(idle).unwrap_or(Timestamp::MIN);
        let listing = Listing {
            order: Order::Latest {
                updated_ms: since.as_millisecond(),
                id: "",
            },
            ..Listing::default()
        };
        let mut sessions = self.store().sessions(listing).await?;
        sessions.sort_by(|a, b| a.session.cmp(&b.session));
        let erased = self
            .erase_each_if(sessions, |found| found.updated < since)
            .await?;
        if !erased.is_empty() {
            self.store().scrub().await?;
        }
        Ok(erased)
    }

    /// Deletes the sessions whose id is `prefix` and more, and that have not changed for `idle`.
    ///
    /// It is meant for a busy server. Unlike [`prune`](Self::prune), it does not empty SQLite's
    /// write-ahead log, so copies stay there until the log is next reused.
    #[doc(hidden)]
    pub async fn expire(&self, prefix: &str, idle: Duration) -> Result<()> {
        check_name("a prefix of session ids", prefix)?;
        let since = now().checked_sub(idle).unwrap_or(Timestamp::MIN);
        let mut after = prefix.to_owned();
        loop {
            let listing = Listing {
                order: Order::ById { after: &after },
                limit: Some(EXPIRY_PAGE),
                ..Listing::default()
            };
            let mut page = self.store().sessions(listing).await?;
            page.retain(|found| found.session.starts_with(prefix));
            let Some(last) = page.last() else {
                return Ok(());
            };
            after.clone_from(&last.session);

            page.retain(|found| found.updated < since);
            self.erase_each_if(page, |found| found.updated < since)
                .await?;
        }
    }

    async fn erase_each_if(
        &self,
        sessions: Vec<SessionInfo>,
        is_unwanted: impl Fn(&SessionInfo) -> bool,
    ) -> Result<Vec<String>> {
        let mut erased = Vec::new();
        for SessionInfo { session, .. } in sessions {
            if self.erase_if(&session, &is_unwanted).await? {
                erased.push(session);
            }
        }
        Ok(erased)
    }

    /// Waits for a session's turn, and deletes it if it is unwanted still, since it may have changed meanwhile.
    async fn erase_if(
        &self,
        session: &str,
        is_unwanted: impl Fn(&SessionInfo) -> bool,
    ) -> Result<bool> {
        let store = self.store();
        let lock = self.lock_session(session).await?;
        let outcome = match store.head(session).await {
            Ok(Some(head)) if is_unwanted(&head.info) => store
                .erase_session(&head, lock.clone())
                .await
                .map(|()| true),
            Ok(_) => Ok(false),
            Err(error) => Err(error),
        };
        lock.release().await;
        outcome
    }
}
