//! Export, import and fork: a session's history and keys, copied under an id.
//!
//! Records are copied as text, so a copy keeps the kinds and fields that this version does not know.

mod check;
mod check_values;
mod document;
mod export;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

use super::{Agent, Session};
use crate::error::{Error, ErrorKind, Result, excerpt};
use crate::journal::{Blobs, Edit, KeyFold, Record, RunRecords, Standalone, hashes_in, split_runs};
use crate::run::{RunProgress, closing_records};
use crate::store::{Batch, Head, read_records};
use crate::types::{Json, RunError, RunErrorKind, SessionInfo, Values, now};

/// A session outside the store.
struct Snapshot {
    agent: String,
    info: SessionInfo,
    /// The session's keys.
    state: Values,
    records: Vec<Record>,
    /// The text of each record.
    texts: Vec<Json>,
    /// The values that the records name by hash.
    blobs: Blobs,
}

impl Session {
    /// Copies the session, as it was at the end of the run with the id `at`, to a new session.
    pub async fn fork(&self, at: &str, new_id: &str) -> Result<Session> {
        let mut snapshot = self.snapshot(at).await?;
        snapshot.info.created = now();
        snapshot.info.updated = snapshot.info.created;
        self.agent.restore(snapshot, new_id).await
    }

    /// As much of the session as there was at the end of the run `last_run`.
    async fn snapshot(&self, last_run: &str) -> Result<Snapshot> {
        let store = self.agent.store();
        let head = self.existing().await?;
        let mut texts = store.record_texts(&head, None).await?;
        let mut records = read_records(&texts)?;
        let Some(length) = length_through(&records, last_run) else {
            let message = format!("session `{}` has no run `{last_run}`", self.id);
            return Err(Error::new(ErrorKind::NotFound, message)
                .local_help("`toolcell session show` gives each run's id"));
        };
        texts.truncate(length);
        records.truncate(length);
        let mut blobs = store.blobs(&head).await?;
        let texts = texts
            .into_iter()
            .map(Json::from_record)
            .collect::<Result<Vec<_>>>()?;
        let named: HashSet<_> = texts
            .iter()
            .flat_map(|text| hashes_in(text.as_str()))
            .collect();
        blobs.retain(|hash, _| named.contains(hash.as_str()));
        Ok(Snapshot {
            agent: self.agent.name().to_owned(),
            info: head.info,
            // The keys are taken from the journal, so that they match it even if a run is going on.
            state: fold(&records)?.into_session_values()?,
            records,
            texts,
            blobs,
        })
    }
}

impl Agent {
    /// Stores an export as a new session, under its own id or `new_id`. No `user` or `app` key changes.
    ///
    /// It refuses another agent's export, a damaged one, or an id that exists, and then changes nothing.
    pub async fn import(&self, export: impl AsRef<[u8]>, new_id: Option<&str>) -> Result<Session> {
        let snapshot = Snapshot::from_document(export.as_ref())?;
        if snapshot.agent != self.name() {
            // The names are escaped, since two can differ only in how an accent is encoded.
            let theirs = excerpt(&snapshot.agent, 256);
            let message = format!(
                "the export is of agent `{}`, not `{}`",
                theirs.escape_default(),
                self.name().escape_default()
            );
            return Err(Error::invalid(message).help("import it with that agent's file"));
        }
        let id = new_id.unwrap_or(&snapshot.info.session).to_owned();
        self.restore(snapshot, &id).await
    }

    async fn restore(&self, snapshot: Snapshot, id: &str) -> Result<Session> {
        let mut keys = fold(&snapshot.records)?;
        let shared_runs = keys.take_shared_runs()?;
        let mut added = close_open_runs(&snapshot.records)?;
        added.extend(self.edits_to_match(&snapshot.state, &keys.into_session_values()?)?);

        let mut batch = Batch::default();
        batch.blobs = snapshot.blobs;
        for (record, text) in snapshot.records.iter().zip(snapshot.texts) {
            batch.add_copy(record, text);
        }
        for record in &added {
            batch.add(record)?;
        }
        batch.values = snapshot
            .state
            .into_iter()
            .map(|(key, value)| (key, Some(value)))
            .collect();

        for (name, values) in shared_runs {
            let values = values.into_iter().map(|(key, value)| (key, Some(value)));
            batch.shared_runs.insert(name, values.collect());
        }

        let mut session = self.session(id);
        session.user.clone_from(&snapshot.info.user);
        let mut head = Head::new(id, snapshot.info.user);
        head.info.created = snapshot.info.created;
        head.info.updated = snapshot.info.updated;
        session.store_as_new(head, batch).await?;
        Ok(session)
    }

    /// An export's `state` is the part that people edit, so where it differs from the journal, it
    /// wins. These records make the journal agree.
    fn edits_to_match(&self, state: &Values, journalled: &Values) -> Result<Vec<Record>> {
        let keys: BTreeSet<_> = state.keys().chain(journalled.keys()).collect();
        let mut edits = Vec::new();
        for key in keys {
            let value = state.get(key);
            if value == journalled.get(key) {
                continue;
            }
            if let Some(value) = value {
                self.check_storable(key, value)?;
            }
            edits.push(Record::Edit(Edit {
                key: key.clone(),
                value: value.cloned(),
            }));
        }
        Ok(edits)
    }
}

/// The records that end the last run and each standalone call, if they are open. Otherwise two
/// copies could each go on with them.
fn close_open_runs(records: &[Record]) -> Result<Vec<Record>> {
    let mut closing = close_if_open(split_runs(records).next_back())?;
    for (_, call) in Standalone::gather(records) {
        let own = close_if_open(call.run())?;
        if !own.is_empty() {
            closing.push(call.id.wrap(own));
        }
    }
    Ok(closing)
}

fn close_if_open(run: Option<RunRecords<'_>>) -> Result<Vec<Record>> {
    let Some(run) = run else {
        return Ok(Vec::new());
    };
    let progress = RunProgress::of(run);
    progress.check_understood()?;
    let error = RunError::new(
        RunErrorKind::Cancelled,
        "the session was copied before this run ended",
    );
    Ok(closing_records(&progress, error, now()))
}

/// How many records there are up to the end of a run, or in all if that run is open. For a
/// standalone call, it is how many there are up to its last.
fn length_through(records: &[Record], run: &str) -> Option<usize> {
    let is_its_part =
        |record: &Record| matches!(record, Record::Standalone(part) if part.id.run == run);
    if let Some(last) = records.iter().rposition(is_its_part) {
        return Some(last + 1);
    }
    let start = records
        .iter()
        .position(|record| matches!(record, Record::Start(start) if start.run == run))?;
    match records[start..]
        .iter()
        .position(|record| matches!(record, Record::End(_)))
    {
        Some(end) => Some(start + end + 1),
        None => Some(records.len()),
    }
}

fn fold(records: &[Record]) -> Result<KeyFold> {
    let mut keys = KeyFold::whole_session();
    for record in records {
        keys.apply_lazily(record)?;
    }
    Ok(keys)
}
