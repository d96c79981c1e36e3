//! The table of sessions, which says where each one's journal ends.

use jiff::Timestamp;

use super::sql::{Row, Statement, sql};
use super::{Lock, Owner, Store, damaged};
use crate::error::Result;
use crate::types::{Scope, SessionInfo, SessionStatus, now};

/// A session, and where its journal ends.
#[derive(Debug, Clone)]
pub(crate) struct Head {
    /// Its `status` means nothing until [`Store::set_statuses`] has set it.
    pub info: SessionInfo,
    pub stage: Stage,
    /// What its journal is filed under. It is shorter than the id, and new if the id is used again.
    pub(super) serial: i64,
    /// How many records its journal has.
    pub(super) records: i64,
}

/// Where a session's latest run stands. It is the column `status`, which every commit keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The run has ended, or there has been none.
    Idle,
    /// The run is in progress, or was interrupted.
    Open,
    /// The run waits for approval.
    Waiting,
}

impl Stage {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Open => "open",
            Self::Waiting => "waiting",
        }
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        match text {
            "idle" => Ok(Self::Idle),
            "open" => Ok(Self::Open),
            "waiting" => Ok(Self::Waiting),
            _ => Err(damaged("a session has an unknown status")),
        }
    }
}

impl Head {
    /// A session that is not stored until something is appended to it.
    pub fn new(session: &str, user: Option<String>) -> Self {
        let created = now();
        Self {
            info: SessionInfo {
                session: session.to_owned(),
                user,
                status: SessionStatus::Idle,
                run_count: 0,
                created,
                updated: created,
                first_message: None,
            },
            stage: Stage::Idle,
            serial: rand::random_range(0..i64::MAX),
            records: 0,
        }
    }

    pub fn owner(&self) -> Owner {
        Owner {
            session: Some(self.info.session.clone()),
            user: self.info.user.clone(),
            run: None,
        }
    }

    /// The number of its latest run. Runs are numbered from 1.
    pub(super) fn latest_run(&self) -> i64 {
        self.info.run_count as i64
    }

    pub(super) fn from_row(mut row: Row) -> Result<Self> {
        let session = row.text()?;
        let user = row.optional_text()?;
        let serial = row.integer()?;
        let run_count = row.integer()? as u64;
        let records = row.integer()?;
        let created = Timestamp::from_millisecond(row.integer()?).map_err(damaged)?;
        let updated = Timestamp::from_millisecond(row.integer()?).map_err(damaged)?;
        let stage = Stage::parse(&row.text()?)?;
        Ok(Self {
            info: SessionInfo {
                session,
                user,
                status: SessionStatus::Idle,
                run_count,
                created,
                updated,
                first_message: None,
            },
            stage,
            serial,
            records,
        })
    }
}

impl Store {
    pub async fn head(&self, session: &str) -> Result<Option<Head>> {
        let query = sql!(
            "SELECT name, owner, serial, runs, records, created, updated, status FROM toolcell_sessions
             WHERE agent_name = $1 AND name = $2",
            self.agent(),
            session,
        );
        let row = self.db.query(query.small(true)).await?.pop();
        row.map(Head::from_row).transpose()
    }

    /// Deletes a session with its journal and keys. [`Store::scrub`] then removes the last copies.
    pub async fn erase_session(&self, head: &Head, lock: Lock) -> Result<()> {
        self.recent.lock().take(head.serial);
        let mut statements = vec![
            sql!(
                "DELETE FROM toolcell_journal WHERE session = $1",
                head.serial
            ),
            sql!("DELETE FROM toolcell_runs WHERE session = $1", head.serial),
            self.clear_statement(Scope::Session, &head.info.session),
            self.delete_head_statement(head),
        ];
        statements.extend(self.erase_calls_statements(head));
        statements.extend(self.release_texts_statements(head));
        self.db.write(statements, vec![lock]).await
    }

    /// Removes the copies of deleted rows that the database keeps.
    pub async fn scrub(&self) -> Result<()> {
        self.db.scrub().await
    }

    /// The statement that puts a stored session back to an earlier head.
    pub(super) fn restore_head_statement(&self, head: &Head) -> Statement {
        sql!(
            "UPDATE toolcell_sessions SET runs = $1, records = $2, updated = $3, status = $4
             WHERE agent_name = $5 AND name = $6",
            head.latest_run(),
            head.records,
            head.info.updated.as_millisecond(),
            head.stage.as_str(),
            self.agent(),
            head.info.session.as_str(),
        )
    }

    pub(super) fn delete_head_statement(&self, head: &Head) -> Statement {
        sql!(
            "DELETE FROM toolcell_sessions WHERE agent_name = $1 AND name = $2",
            self.agent(),
            head.info.session.as_str()
        )
    }
}
