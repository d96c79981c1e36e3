//! Reading and adding to a session's journal. Every write here needs the session's lock.

use std::collections::BTreeMap;

use super::commit::{CallRecord, Commit, KeyedRun, NewRecord};
use super::pieces::to_texts;
use super::recent::KnownJournal;
use super::sql::{Row, Statement, sql};
use super::standalone::STANDALONE_RUN;
use super::values::new_values;
use super::{Head, JournalPrefix, JournalStart, Lock, Stage, Store, compactions, damaged};
use crate::error::{Error, Result};
use crate::journal::{Blobs, Record, RecordReader};
use crate::types::{Json, Key, Scope, now, sha256};

/// Reading up to this many runs counts as a small query.
const FEW_RUNS: i64 = 16;

/// So does reading a whole journal of up to this many records.
const FEW_RECORDS: i64 = 128;

/// The length of an id that is made from an idempotency key. Only such runs are looked up by id, so
/// the others, whose ids are longer, are spared the cost of an index.
const KEYED_ID_BYTES: usize = 32;

/// A record's position in the journal, and its text.
pub(super) type PlacedText = (i64, String);

/// What one commit holds.
#[derive(Default)]
pub(crate) struct Batch {
    records: Vec<StoredRecord>,
    /// The keys' new values. Those of scopes that are not stored are passed over.
    pub values: Vec<(Key, Option<Json>)>,
    /// The same for each `run` scope that standalone calls share, by its name.
    pub shared_runs: BTreeMap<String, Vec<(Key, Option<Json>)>>,
    /// The values that the records name by hash.
    pub blobs: Blobs,
}

struct StoredRecord {
    text: Json,
    /// The id of the run that the record starts, if it starts one.
    started_run: Option<String>,
    /// The session's stage after the record, unless the record has no bearing on it.
    stage: Option<Stage>,
    is_compaction: bool,
    /// If the record is a standalone call's, the id of that call's run, and its stage afterwards.
    standalone: Option<(String, Stage)>,
}

/// The stage of a record's run after it, unless the record has no bearing on that.
fn stage_after(record: &Record) -> Option<Stage> {
    match record {
        Record::Edit(_) | Record::Standalone(_) | Record::Unknown { .. } => None,
        Record::End(_) => Some(Stage::Idle),
        Record::Waiting(_) => Some(Stage::Waiting),
        _ => Some(Stage::Open),
    }
}

impl Batch {
    /// Adds a new record, with the values that it wrote.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        let text = record.to_stored(&mut self.blobs)?;
        self.add_copy(record, text);
        let mut values = record.new_values();
        if let Record::Standalone(standalone) = record
            && let Some(name) = &standalone.id.shared_run
        {
            let of_the_run = values.extract_if(.., |(key, _)| key.scope() == Scope::Run);
            self.shared_runs
                .entry(name.clone())
                .or_default()
                .extend(of_the_run);
        }
        self.values.extend(values);
        Ok(())
    }

    /// Adds the text that a record was read from. Its values and blobs must be added separately.
    pub fn add_copy(&mut self, record: &Record, text: Json) {
        let started_run = match record {
            Record::Start(start) => Some(start.run.clone()),
            _ => None,
        };
        let mut standalone = None;
        if let Record::Standalone(call) = record {
            let stage = call.records.iter().rev().find_map(stage_after);
            standalone = Some((call.id.run.clone(), stage.unwrap_or(Stage::Open)));
        }
        self.records.push(StoredRecord {
            text,
            started_run,
            stage: stage_after(record),
            standalone,
            is_compaction: matches!(record, Record::Compaction(_)),
        });
    }
}

impl Head {
    /// Sets the time of the session's last change, for a run that is about to add this batch.
    ///
    /// Each new time moves the session in an index. So while a run goes on, the time is kept only to
    /// the second.
    pub fn note_change(&mut self, batch: &Batch) {
        let last_stage = batch.records.iter().rev().find_map(|record| record.stage);
        let now = now();
        if last_stage != Some(Stage::Open) || now.as_second() != self.info.updated.as_second() {
            self.info.updated = now;
        }
    }
}

impl Store {
    /// The records of the conversation's latest `runs` runs, or the whole journal, up to `head`.
    /// Only the whole journal has those of standalone calls.
    pub async fn records(&self, head: &Head, runs: Option<u64>) -> Result<Vec<Record>> {
        read_records(&self.record_texts(head, runs).await?)
    }

    /// As [`Store::records`], but as they are stored.
    pub async fn record_texts(&self, head: &Head, runs: Option<u64>) -> Result<Vec<String>> {
        if head.records == 0 {
            return Ok(Vec::new());
        }
        let Some(runs) = runs else {
            return self.whole_journal(head).await;
        };
        let after_run = head.info.run_count.saturating_sub(runs) as i64;
        let query = sql!(
            "SELECT record FROM toolcell_journal WHERE session = $1 AND run > $2 AND position < $3
             ORDER BY run, position",
            head.serial,
            after_run,
            head.records,
        );
        self.texts(query.small(head.latest_run() - after_run <= FEW_RUNS))
            .await
    }

    async fn whole_journal(&self, head: &Head) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT position, record FROM toolcell_journal WHERE session = $1 AND position < $2
             ORDER BY run, position",
            head.serial,
            head.records,
        );
        let query = query.small(head.records <= FEW_RECORDS);
        Ok(in_journal_order(self.placed_texts(query).await?))
    }

    /// The conversation's records, from `start` on, of a session whose lock is held. Give it back with [`Store::remember`].
    pub async fn journal_from(
        &self,
        head: &Head,
        start: JournalStart,
    ) -> Result<(JournalPrefix, Vec<Record>)> {
        let known = self.recent.lock().take(head.serial);
        let (known, added) = match known {
            Some(known) if known.prefix.start == start => self.added_since(head, known).await?,
            _ => (KnownJournal::default(), self.texts_from(head, start).await?),
        };
        let KnownJournal {
            mut prefix,
            mut records,
        } = known;
        let (positions, added): (Vec<i64>, Vec<String>) = added.into_iter().unzip();
        records.extend(read_records(&added)?);
        prefix.serial = head.serial;
        prefix.start = start;
        prefix.run = head.latest_run();
        prefix.length = records.len();
        prefix.bytes += added.iter().map(String::len).sum::<usize>();
        if let (Some(position), Some(last)) = (positions.last(), added.last()) {
            prefix.end = position + 1;
            prefix.last_hash = sha256(last.as_bytes());
        }
        Ok((prefix, records))
    }

    /// What is still true of a journal that was read before, and the records that follow that.
    async fn added_since(
        &self,
        head: &Head,
        known: KnownJournal,
    ) -> Result<(KnownJournal, Vec<PlacedText>)> {
        let last_known = JournalStart {
            run: known.prefix.run,
            position: known.prefix.end - 1,
        };
        let mut texts = self.texts_from(head, last_known).await?;
        // The database may have been restored from a backup, and have grown differently since.
        if texts
            .first()
            .is_none_or(|(_, text)| sha256(text.as_bytes()) != known.prefix.last_hash)
        {
            let texts = self.texts_from(head, known.prefix.start).await?;
            return Ok((KnownJournal::default(), texts));
        }
        texts.remove(0);
        Ok((known, texts))
    }

    async fn texts_from(&self, head: &Head, start: JournalStart) -> Result<Vec<PlacedText>> {
        if head.records == 0 {
            return Ok(Vec::new());
        }
        let query = sql!(
            "SELECT position, record FROM toolcell_journal WHERE session = $1 AND run >= $2 AND position >= $3
             ORDER BY run, position",
            head.serial,
            start.run,
            start.position,
        );
        self.placed_texts(query.small(head.latest_run() - start.run <= FEW_RUNS))
            .await
    }

    /// Keeps what [`Store::journal_from`] gave for its next use. Records that were added since are dropped.
    pub fn remember(&self, prefix: JournalPrefix, records: Vec<Record>) {
        self.recent.lock().put(prefix, records);
    }

    /// The records of the run with this id, which was made from an idempotency key. There are none
    /// if there is no such run.
    pub async fn records_of_run(&self, head: &Head, id: &str) -> Result<Vec<Record>> {
        let query = sql!(
            "SELECT record FROM toolcell_journal WHERE session = $1
             AND run = (SELECT run FROM toolcell_runs WHERE session = $1 AND id = $2) ORDER BY position",
            head.serial,
            id,
        );
        read_records(&self.texts(query.small(true)).await?)
    }

    /// Commits records and values in one database transaction, and returns the new head.
    pub async fn append(&self, mut head: Head, batch: Batch, locks: Vec<Lock>) -> Result<Head> {
        let mut records = Vec::new();
        let mut keyed_runs = Vec::new();
        let mut call_records = Vec::new();
        for record in batch.records {
            if let Some(id) = record.started_run {
                head.info.run_count += 1;
                if id.len() == KEYED_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                    let run = head.latest_run();
                    keyed_runs.push(KeyedRun { id, run });
                }
            }
            if record.is_compaction {
                keyed_runs.push(compactions::index_row(&head));
            }
            let mut run = head.latest_run();
            if let Some((id, stage)) = record.standalone {
                run = STANDALONE_RUN;
                call_records.push(CallRecord {
                    id,
                    position: head.records,
                    status: (stage != Stage::Idle).then_some(stage.as_str()),
                });
            }
            records.push(NewRecord {
                run,
                position: head.records,
                text: record.text,
            });
            head.records += 1;
            head.stage = record.stage.unwrap_or(head.stage);
        }
        let mut values = new_values(&head.owner(), &batch.values);
        for (name, changes) in &batch.shared_runs {
            values.extend(new_values(&head.owner_with_run(Some(name)), changes));
        }
        let commit = Commit {
            agent: self.agent.clone(),
            head: Some(head.clone()),
            records,
            keyed_runs,
            call_records,
            texts: to_texts(batch.blobs),
            values,
        };
        self.db.commit(commit, locks).await?;
        Ok(head)
    }

    /// The rows of a query for `record`.
    pub(super) async fn texts(&self, query: Statement) -> Result<Vec<String>> {
        self.db
            .query(query)
            .await?
            .iter_mut()
            .map(Row::text)
            .collect()
    }

    /// The rows of a query for `position, record`.
    pub(super) async fn placed_texts(&self, query: Statement) -> Result<Vec<PlacedText>> {
        let mut texts = Vec::new();
        for mut row in self.db.query(query).await? {
            texts.push((row.integer()?, row.text()?));
        }
        Ok(texts)
    }
}

/// Merges the records of standalone calls with the conversation's, from which they are filed apart.
pub(super) fn in_journal_order(mut texts: Vec<PlacedText>) -> Vec<String> {
    texts.sort_by_key(|(position, _)| *position);
    texts.into_iter().map(|(_, text)| text).collect()
}

/// Reads records from the text that the database holds.
pub(crate) fn read_records(texts: &[String]) -> Result<Vec<Record>> {
    let mut reader = RecordReader::default();
    texts
        .iter()
        .map(|text| reader.read(text).map_err(unreadable))
        .collect()
}

pub(super) fn unreadable(why: String) -> Error {
    damaged(format_args!("a record cannot be read: {why}"))
        .help("if a newer Toolcell wrote it, upgrade; otherwise restore the database from a backup")
}
