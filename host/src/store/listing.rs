//! Listing sessions, and telling what each is doing.

use super::sql::{Statement, sql};
use super::{Head, Stage, Store};
use crate::error::Result;
use crate::types::{SessionInfo, SessionStatus};

/// Which sessions to list.
#[derive(Debug, Clone, Default)]
pub(crate) struct Listing<'a> {
    pub user: Option<&'a str>,
    pub order: Order<'a>,
    pub limit: Option<u32>,
    pub with_first_messages: bool,
}

/// The order of a listing, and the place in that order after which it begins.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Order<'a> {
    ById {
        after: &'a str,
    },
    /// Latest first, and in reverse order of id among sessions that have the same time. If `id` is
    /// empty, the listing has just the sessions that last changed before `updated_ms`.
    Latest {
        updated_ms: i64,
        id: &'a str,
    },
}

impl Default for Order<'_> {
    fn default() -> Self {
        Self::ById { after: "" }
    }
}

impl Store {
    pub async fn sessions(&self, listing: Listing<'_>) -> Result<Vec<SessionInfo>> {
        let with_first_messages = listing.with_first_messages;
        let mut heads = Vec::new();
        for row in self.db.query(self.listing_statement(listing)).await? {
            heads.push(Head::from_row(row)?);
        }
        self.set_statuses(&mut heads).await?;
        if with_first_messages {
            self.set_first_messages(&mut heads).await?;
        }
        Ok(heads.into_iter().map(|head| head.info).collect())
    }

    /// Checks that the database can be read.
    pub async fn ping(&self) -> Result<()> {
        let listing = Listing {
            limit: Some(1),
            ..Listing::default()
        };
        self.db.query(self.listing_statement(listing)).await?;
        Ok(())
    }

    /// Each case has a statement of its own, so that both databases choose the index that suits it.
    fn listing_statement(&self, listing: Listing<'_>) -> Statement {
        let limit = listing.limit.map_or(i64::MAX, i64::from);
        match (listing.order, listing.user) {
            (Order::ById { after }, None) => sql!(
                "SELECT name, owner, serial, runs, records, created, updated, status FROM toolcell_sessions
                 WHERE agent_name = $1 AND name > $2 ORDER BY name LIMIT $3",
                self.agent(),
                after,
                limit,
            ),
            (Order::ById { after }, Some(user)) => sql!(
                "SELECT name, owner, serial, runs, records, created, updated, status FROM toolcell_sessions
                 WHERE agent_name = $1 AND owner = $2 AND name > $3 ORDER BY name LIMIT $4",
                self.agent(),
                user,
                after,
                limit,
            ),
            (Order::Latest { updated_ms, id }, None) => sql!(
                "SELECT name, owner, serial, runs, records, created, updated, status FROM toolcell_sessions
                 WHERE agent_name = $1 AND (updated, name) < ($2, $3)
                 ORDER BY updated DESC, name DESC LIMIT $4",
                self.agent(),
                updated_ms,
                id,
                limit,
            ),
            // Without `+ 0`, SQLite walks the index of times through every user's sessions. With
            // it, both databases find this user's sessions by their index, and sort those.
            (Order::Latest { updated_ms, id }, Some(user)) => sql!(
                "SELECT name, owner, serial, runs, records, created, updated, status FROM toolcell_sessions
                 WHERE agent_name = $1 AND owner = $2 AND (updated + 0, name) < ($3, $4)
                 ORDER BY updated + 0 DESC, name DESC LIMIT $5",
                self.agent(),
                user,
                updated_ms,
                id,
                limit,
            ),
        }
    }

    /// Sets the `info.status` of heads that have just been read.
    pub async fn set_statuses(&self, heads: &mut [Head]) -> Result<()> {
        let stages_of_calls = self.stages_of_calls(heads).await?;
        let mut open = Vec::new();
        for head in heads {
            // Standalone calls give the status only if the conversation has no open run.
            let stage = match stages_of_calls.get(&head.serial) {
                Some(stage) if head.stage == Stage::Idle => *stage,
                _ => head.stage,
            };
            match stage {
                Stage::Idle => head.info.status = SessionStatus::Idle,
                Stage::Waiting => head.info.status = SessionStatus::Waiting,
                Stage::Open => open.push(head),
            }
        }
        if open.is_empty() {
            return Ok(());
        }

        let mut ids = Vec::new();
        for head in &open {
            ids.push(head.info.session.as_str());
        }
        let in_use = self.is_in_use(&ids).await?;
        for (head, is_in_use) in open.into_iter().zip(in_use) {
            // A run may have ended, and released its session, since the head was read. It commits
            // before it releases, so reading the head again tells it from an interrupted run.
            if is_in_use || self.has_changed(head).await? {
                head.info.status = SessionStatus::Running;
            } else {
                head.info.status = SessionStatus::Interrupted;
            }
        }
        Ok(())
    }

    /// Whether the session has been written or deleted since `head` was read.
    async fn has_changed(&self, head: &Head) -> Result<bool> {
        let Some(latest) = self.head(&head.info.session).await? else {
            return Ok(true);
        };
        // The count of records is not enough, since a run can be withdrawn and another begun.
        Ok(latest.serial != head.serial
            || latest.records != head.records
            || latest.info.updated != head.info.updated)
    }
}
