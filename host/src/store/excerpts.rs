//! Reads the small parts of journals that a person browses: first messages, and pages of runs.

use std::collections::HashMap;

use super::records::unreadable;
use super::sql::sql;
use super::{Head, Store};
use crate::error::Result;
use crate::journal::{
    RECORD_CHARS, Record, RecordReader, message_beginning, message_beginning_in_part,
};
use crate::types::Json;

const FIRST_RECORDS_ON_SQLITE: &str = "
    SELECT wanted.value, (SELECT substr(record, 1, $1) FROM toolcell_journal
                          WHERE session = wanted.value AND run = 1 ORDER BY position LIMIT 1)
    FROM json_each($2) AS wanted";

const FIRST_RECORDS_ON_POSTGRES: &str = "
    SELECT wanted.value::bigint, (SELECT substr(record, 1, $1::bigint::integer) FROM toolcell_journal
                                  WHERE session = wanted.value::bigint AND run = 1 ORDER BY position LIMIT 1)
    FROM json_array_elements_text($2::json) AS wanted (value)";

/// One run of a session's conversation.
pub(crate) struct NumberedRun {
    pub number: u64,
    /// The position of its first record.
    pub position: i64,
    pub records: Vec<Record>,
}

impl Store {
    /// Sets the `info.first_message` of these heads.
    pub(super) async fn set_first_messages(&self, heads: &mut [Head]) -> Result<()> {
        let text = self.choose_sql(FIRST_RECORDS_ON_SQLITE, FIRST_RECORDS_ON_POSTGRES);
        let serials: Vec<i64> = heads.iter().map(|head| head.serial).collect();
        let query = sql!(text, RECORD_CHARS as i64, Json::wrap(&serials)?.as_str());
        let mut messages = HashMap::new();
        for mut row in self.db.query(query).await? {
            let serial = row.integer()?;
            if let Some(part) = row.optional_text()? {
                messages.insert(serial, self.first_message(serial, &part).await?);
            }
        }
        for head in heads {
            head.info.first_message = messages.remove(&head.serial).flatten();
        }
        Ok(())
    }

    /// The beginning of a session's first message, given the beginning of its first run's record.
    async fn first_message(&self, serial: i64, part: &str) -> Result<Option<String>> {
        if part.chars().count() < RECORD_CHARS {
            return Ok(message_beginning(part));
        }
        if let Some(beginning) = message_beginning_in_part(part) {
            return Ok(Some(beginning));
        }
        // Large values can come before the message, as in an import whose members were sorted.
        let query = sql!(
            "SELECT record FROM toolcell_journal WHERE session = $1 AND run = 1 ORDER BY position LIMIT 1",
            serial,
        );
        match self.db.query(query).await?.pop() {
            Some(mut row) => Ok(message_beginning(&row.text()?)),
            None => Ok(None),
        }
    }

    /// Up to `limit` runs of the conversation, oldest first, ending with run number `last`.
    pub async fn runs_up_to(&self, head: &Head, last: u64, limit: u32) -> Result<Vec<NumberedRun>> {
        let query = sql!(
            "SELECT run, position, record FROM toolcell_journal
             WHERE session = $1 AND run > $2 AND run <= $3 AND position < $4 ORDER BY run, position",
            head.serial,
            last.saturating_sub(limit.into()) as i64,
            last as i64,
            head.records,
        );
        let mut runs: Vec<NumberedRun> = Vec::new();
        let mut reader = RecordReader::default();
        for mut row in self.db.query(query).await? {
            let number = row.integer()? as u64;
            let position = row.integer()?;
            let record = reader.read(&row.text()?).map_err(unreadable)?;
            match runs.last_mut() {
                Some(run) if run.number == number => run.records.push(record),
                _ => runs.push(NumberedRun {
                    number,
                    position,
                    records: vec![record],
                }),
            }
        }
        Ok(runs)
    }

    /// The last `limit` standalone calls that began before a position. Each is given as the position
    /// of its first record, and the id of its run.
    pub async fn calls_before(
        &self,
        head: &Head,
        position: i64,
        limit: u32,
    ) -> Result<Vec<(i64, String)>> {
        let query = sql!(
            "SELECT min(position), id FROM toolcell_calls WHERE session = $1 AND position < $2
             GROUP BY id ORDER BY 1 DESC LIMIT $3",
            head.serial,
            position.min(head.records),
            i64::from(limit),
        );
        let mut calls = Vec::new();
        for mut row in self.db.query(query).await? {
            calls.push((row.integer()?, row.text()?));
        }
        Ok(calls)
    }
}
