//! Listing an agent's sessions.

use serde::Serialize;

use super::Agent;
use crate::error::{Error, Result};
use crate::store::{Listing, Order};
use crate::types::{SessionInfo, SessionStatus, check_name};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

/// How many times one page may read a batch of sessions, to find those that match a filter.
const MAX_BATCHES: usize = 10;

/// Which sessions [`Agent::session_page`] gives.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SessionQuery {
    user: Option<String>,
    /// In lower case.
    search: Option<String>,
    status: Option<SessionStatus>,
    latest_first: bool,
    after: Option<String>,
    limit: Option<u32>,
}

impl SessionQuery {
    /// The first 100 sessions, in order of id.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this user's sessions.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.user = Some(user.into());
        self
    }

    /// Only sessions whose id, user or [first message](SessionInfo::first_message) holds this text, in any case.
    ///
    /// One page looks through about 10,000 sessions. It may therefore be short or empty, and still have a `next`.
    pub fn search(mut self, text: impl AsRef<str>) -> Self {
        self.search = Some(text.as_ref().to_lowercase());
        self
    }

    /// Only sessions that have this status. As with [`SessionQuery::search`], a page may be short.
    pub fn status(mut self, status: SessionStatus) -> Self {
        self.status = Some(status);
        self
    }

    /// The sessions that changed last come first.
    ///
    /// A session that changes while you page moves to the front, so later pages do not have it.
    pub fn latest_first(mut self) -> Self {
        self.latest_first = true;
        self
    }

    /// Goes on from the page whose [`SessionPage::next`] this is. The order must be that page's.
    pub fn after(mut self, next: impl Into<String>) -> Self {
        self.after = Some(next.into());
        self
    }

    /// At most this many sessions, from 1 to 1,000.
    pub fn limit(mut self, limit: u32) -> Self {
        self.limit = Some(limit);
        self
    }

    fn matches(&self, info: &SessionInfo) -> bool {
        if self.status.is_some_and(|status| status != info.status) {
            return false;
        }
        let Some(wanted) = &self.search else {
            return true;
        };
        [
            Some(&info.session),
            info.user.as_ref(),
            info.first_message.as_ref(),
        ]
        .into_iter()
        .flatten()
        .any(|text| text.to_lowercase().contains(wanted))
    }

    /// The order, and where in it the page begins.
    fn order(&self) -> Result<Order<'_>> {
        match (self.latest_first, self.after.as_deref()) {
            (false, None) => Ok(Order::default()),
            (false, Some(after)) => {
                check_name("an id", after)?;
                Ok(Order::ById { after })
            }
            (true, None) => Ok(Order::Latest {
                updated_ms: i64::MAX,
                id: "",
            }),
            (true, Some(after)) => parse_time_and_id(after).ok_or_else(|| {
                Error::invalid("`after` is not from a page that lists the latest first")
                    .help("give the `next` of a page in the same order, or leave it out")
            }),
        }
    }

    /// The `next` of a page that ends with this session.
    fn next_after(&self, last: &SessionInfo) -> String {
        if self.latest_first {
            format!("{}:{}", last.updated.as_millisecond(), last.session)
        } else {
            last.session.clone()
        }
    }
}

/// Reads the `next` of a page that lists the latest first.
fn parse_time_and_id(next: &str) -> Option<Order<'_>> {
    let (time, id) = next.split_once(':')?;
    let updated_ms = time.parse().ok()?;
    check_name("an id", id).ok()?;
    Some(Order::Latest { updated_ms, id })
}

/// Some of an agent's sessions.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SessionPage {
    /// What to give [`SessionQuery::after`] for the next page, if there is one.
    pub next: Option<String>,
    /// The sessions of this page.
    pub sessions: Vec<SessionInfo>,
}

impl Agent {
    /// All the stored sessions, or all of one user's, in order of id.
    pub async fn sessions(&self, user: Option<&str>) -> Result<Vec<SessionInfo>> {
        self.store()
            .sessions(Listing {
                user,
                ..Listing::default()
            })
            .await
    }

    /// One page of the stored sessions.
    pub async fn session_page(&self, mut query: SessionQuery) -> Result<SessionPage> {
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
        check_limit(limit)?;
        if let Some(user) = &query.user {
            check_name("an id", user)?;
        }
        // The extra session shows whether there is another page.
        let is_filtered = query.search.is_some() || query.status.is_some();
        let batch_size = if is_filtered { MAX_LIMIT } else { limit } + 1;

        let mut sessions = Vec::new();
        for _ in 0..MAX_BATCHES {
            let listing = Listing {
                user: query.user.as_deref(),
                order: query.order()?,
                limit: Some(batch_size),
                with_first_messages: true,
            };
            let batch = self.store().sessions(listing).await?;
            let is_last_batch = batch.len() < batch_size as usize;
            if let Some(last) = batch.last() {
                query.after = Some(query.next_after(last));
            }
            sessions.extend(batch.into_iter().filter(|info| query.matches(info)));
            if sessions.len() > limit as usize {
                sessions.truncate(limit as usize);
                query.after = sessions.last().map(|last| query.next_after(last));
                break;
            }
            if is_last_batch {
                query.after = None;
                break;
            }
        }
        Ok(SessionPage {
            next: query.after,
            sessions,
        })
    }
}

pub(super) fn check_limit(limit: u32) -> Result<()> {
    if (1..=MAX_LIMIT).contains(&limit) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`limit` must be from 1 to {MAX_LIMIT}"
    )))
}
