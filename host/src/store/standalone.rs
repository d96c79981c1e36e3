//! Finds standalone calls by index, and keeps the `run` scopes that they share.
//!
//! `toolcell_calls` has a row for each record of such a call, which gives its position in the
//! journal. A call's last row also has its `status`, until the call ends. A shared `run` scope is in
//! `toolcell_state`, with an owner that begins with the session's serial.

use std::collections::HashMap;

use super::sql::{Row, Statement, sql};
use super::{Head, Owner, Stage, Store, read_records};
use crate::error::Result;
use crate::journal::Standalone;
use crate::types::{Json, Scope};

/// The journal files the records of all standalone calls under this number, which no run of the
/// conversation has. So loading a conversation costs nothing for them.
pub(super) const STANDALONE_RUN: i64 = -1;

const STAGES_ON_SQLITE: &str = "
    SELECT DISTINCT session, status FROM toolcell_calls
    WHERE status IS NOT NULL AND session IN (SELECT value FROM json_each($1))";

const STAGES_ON_POSTGRES: &str = "
    SELECT DISTINCT session, status FROM toolcell_calls
    WHERE status IS NOT NULL AND session = ANY (ARRAY(SELECT json_array_elements_text($1::json)::bigint))";

/// A standalone call that has not ended.
pub(crate) struct UnfinishedCall {
    /// The id of its run.
    pub run: String,
    pub stage: Stage,
}

impl Head {
    /// The session's owner, with the shared `run` scope of this name.
    pub fn owner_with_run(&self, name: Option<&str>) -> Owner {
        Owner {
            run: name.map(|name| format!("{}/{name}", self.serial)),
            ..self.owner()
        }
    }
}

impl Store {
    /// All the records of the standalone call whose run has this id.
    pub async fn standalone_call(&self, head: &Head, run: &str) -> Result<Option<Standalone>> {
        if head.records == 0 {
            return Ok(None);
        }
        // A subquery makes both databases look each record up by its whole key.
        let query = sql!(
            "SELECT (SELECT record FROM toolcell_journal AS journal WHERE journal.session = calls.session
                     AND journal.run = $1 AND journal.position = calls.position)
             FROM toolcell_calls AS calls WHERE calls.session = $2 AND calls.id = $3 ORDER BY calls.position",
            STANDALONE_RUN,
            head.serial,
            run,
        );
        let mut rows = self.db.query(query.small(true)).await?;
        let texts = rows.iter_mut().map(Row::text).collect::<Result<Vec<_>>>()?;
        let mut calls = Standalone::gather(&read_records(&texts)?);
        Ok(calls.pop().map(|(_, call)| call))
    }

    pub async fn has_standalone_calls(&self, head: &Head) -> Result<bool> {
        if head.records == 0 {
            return Ok(false);
        }
        let query = sql!(
            "SELECT id FROM toolcell_calls WHERE session = $1 LIMIT 1",
            head.serial
        );
        let rows = self.db.query(query.small(true)).await?;
        Ok(!rows.is_empty())
    }

    /// The session's standalone calls that have not ended, in the order of their last records.
    pub async fn unfinished_calls(&self, head: &Head) -> Result<Vec<UnfinishedCall>> {
        let query = sql!(
            "SELECT id, status FROM toolcell_calls WHERE session = $1 AND status IS NOT NULL ORDER BY position",
            head.serial,
        );
        let mut calls = Vec::new();
        for mut row in self.db.query(query).await? {
            let run = row.text()?;
            let stage = Stage::parse(&row.text()?)?;
            calls.push(UnfinishedCall { run, stage });
        }
        Ok(calls)
    }

    /// The stage of each of these sessions that has unfinished standalone calls, by serial. It is
    /// `Open` if any of its calls is.
    pub(super) async fn stages_of_calls(&self, heads: &[Head]) -> Result<HashMap<i64, Stage>> {
        let text = self.choose_sql(STAGES_ON_SQLITE, STAGES_ON_POSTGRES);
        let serials: Vec<i64> = heads.iter().map(|head| head.serial).collect();
        let query = sql!(text, Json::wrap(&serials)?.as_str());
        let mut stages = HashMap::new();
        for mut row in self.db.query(query).await? {
            let known = stages.entry(row.integer()?).or_insert(Stage::Waiting);
            if Stage::parse(&row.text()?)? == Stage::Open {
                *known = Stage::Open;
            }
        }
        Ok(stages)
    }

    /// The statements that delete a session's index of calls, and its shared `run` scopes.
    pub(super) fn erase_calls_statements(&self, head: &Head) -> [Statement; 2] {
        let index = sql!("DELETE FROM toolcell_calls WHERE session = $1", head.serial);
        // The character after `/` is `0`, so the range holds this session's owners and no other's.
        let shared_runs = sql!(
            "DELETE FROM toolcell_state WHERE agent_name = $1 AND scope = $2 AND owner >= $3 AND owner < $4",
            self.agent(),
            Scope::Run.as_str(),
            format!("{}/", head.serial),
            format!("{}0", head.serial),
        );
        [index, shared_runs]
    }
}
