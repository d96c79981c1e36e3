//! A session whose turn it is: its latest records, and the one way to add to them.

mod ledger;
mod standalone;

use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::{RunProgress, closing_records};
use crate::config::History;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{KeyFold, Record, StandaloneId, split_runs};
use crate::prompt::fills_window;
use crate::sandbox::{RunSecrets, StandIns};
use crate::store::{Batch, Head, JournalPrefix, JournalStart, Lock, Owner, Store};
use crate::tool::{HookVerdict, Ledger};
use crate::types::{HookPoint, Run, RunError, now};

/// Clones are the same session. Its lock is held until the last one is dropped.
#[derive(Clone)]
pub(crate) struct OpenSession(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    lock: Lock,
    id: String,
    owner: Owner,
    /// The most of one result that `runtime:messages` shows.
    result_bytes: usize,
    /// Where the stored journal ends. It is held from choosing what to write until that is written.
    head: Arc<tokio::sync::Mutex<Head>>,
    memory: Mutex<Memory>,
    /// Set unless a window chose what was loaded, so that the store can keep that for the next run.
    prefix: Option<JournalPrefix>,
    /// Set if the latest run is a standalone call, whose records are wrapped as they are stored.
    standalone: Option<StandaloneId>,
    stand_ins: StandIns,
    secrets: RunSecrets,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(prefix) = self.prefix.take() {
            let records = std::mem::take(&mut self.memory.get_mut().records);
            self.store.remember(prefix, records);
        }
    }
}

struct Memory {
    /// The runs that history can reach, and the latest run.
    records: Vec<Record>,
    /// How many records at the end wait to be saved with the next write.
    staged: usize,
    /// `None` if the session has no run.
    progress: Option<RunProgress>,
    keys: KeyFold,
}

impl Memory {
    fn new(mut records: Vec<Record>, keys: KeyFold) -> Result<Self> {
        let latest_start = records
            .iter()
            .rposition(|record| matches!(record, Record::Start(_)));
        let latest_run = records.split_off(latest_start.unwrap_or(0));
        let mut memory = Self {
            records,
            staged: 0,
            progress: None,
            keys,
        };
        for record in latest_run {
            memory.add(record)?;
        }
        Ok(memory)
    }

    fn add(&mut self, record: Record) -> Result<()> {
        if let Record::Start(start) = &record {
            self.progress = Some(RunProgress::new(start.clone()));
        } else if let Some(progress) = &mut self.progress {
            progress.apply(&record);
        }
        self.keys.apply(&record)?;
        self.records.push(record);
        Ok(())
    }

    fn staged(&self) -> &[Record] {
        &self.records[self.records.len() - self.staged..]
    }

    fn open_run(&self) -> Option<&RunProgress> {
        self.progress.as_ref().filter(|run| !run.has_ended)
    }
}

impl OpenSession {
    /// Loads the latest run of a session whose `lock` is held, and the earlier ones that `history` can reach.
    pub async fn load(
        store: &Arc<Store>,
        head: Head,
        lock: Lock,
        history: &History,
        stand_ins: StandIns,
        secrets: RunSecrets,
    ) -> Result<Self> {
        let start = match history.compact_at {
            Some(_) if history.most_runs() != Some(0) => store.latest_compaction(&head).await?,
            _ => JournalStart::default(),
        };
        let (prefix, records) = match history.most_runs() {
            Some(most_runs) if !start.is_within(most_runs + 1, &head) => {
                (None, latest_runs(store, &head, history, most_runs).await?)
            }
            _ => {
                let (prefix, records) = store.journal_from(&head, start).await?;
                (Some(prefix), records)
            }
        };
        let memory = Memory::new(records, KeyFold::runs_only())?;
        if let Some(run) = &memory.progress {
            run.check_understood()?;
        }
        Ok(Self(Arc::new(Shared {
            store: store.clone(),
            lock,
            id: head.info.session.clone(),
            owner: head.owner(),
            result_bytes: history.result_bytes,
            head: Arc::new(head.into()),
            memory: Mutex::new(memory),
            prefix,
            standalone: None,
            stand_ins,
            secrets,
        })))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub(super) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(super) fn session_lock(&self) -> Lock {
        self.0.lock.clone()
    }

    pub(super) fn ledger(&self) -> Arc<dyn Ledger> {
        Arc::new(self.clone())
    }

    pub async fn head(&self) -> Head {
        self.0.head.lock().await.clone()
    }

    pub fn has_open_run(&self) -> bool {
        self.0.memory.lock().open_run().is_some()
    }

    /// Whether all of the session's runs were loaded, as against those that a window or a compaction leaves.
    pub(super) fn has_every_run(&self) -> bool {
        self.0
            .prefix
            .as_ref()
            .is_some_and(JournalPrefix::is_from_first_record)
    }

    /// Looks at the loaded records.
    pub fn records<T>(&self, look: impl FnOnce(&[Record]) -> T) -> T {
        look(&self.0.memory.lock().records)
    }

    /// Looks at where the latest run stands.
    pub fn progress<T>(&self, look: impl FnOnce(&RunProgress) -> T) -> Result<T> {
        self.0
            .memory
            .lock()
            .progress
            .as_ref()
            .map(look)
            .ok_or_else(no_run)
    }

    /// What a caller is told of the latest run.
    pub fn report(&self) -> Result<Run> {
        let memory = self.0.memory.lock();
        let latest = split_runs(&memory.records).next_back().ok_or_else(no_run)?;
        let mut run = latest.report(self.id());
        if let Some(standalone) = &self.0.standalone {
            standalone.mark(&mut run);
        }
        Ok(run)
    }

    pub(super) fn note_verdict(&self, point: HookPoint, verdict: HookVerdict) {
        if let Some(progress) = &mut self.0.memory.lock().progress {
            progress.note_verdict(point, verdict);
        }
    }

    /// Adds a record that nothing has yet been done about, to be saved with the next write.
    pub fn stage(&self, record: Record) -> Result<()> {
        let mut memory = self.0.memory.lock();
        memory.add(record)?;
        memory.staged += 1;
        Ok(())
    }

    /// Saves what is staged.
    pub(super) async fn flush(&self) -> Result<()> {
        self.append(Vec::new()).await
    }

    pub async fn append(&self, records: Vec<Record>) -> Result<()> {
        let head = self.turn_to_write().await;
        self.write(head, records, Vec::new()).await
    }

    /// Ends the latest run where it stands, unless it has ended.
    pub async fn close(&self, error: RunError) -> Result<()> {
        let head = self.turn_to_write().await;
        let records = match self.0.memory.lock().open_run() {
            Some(run) => closing_records(run, error, now()),
            None => Vec::new(),
        };
        self.write(head, records, Vec::new()).await
    }

    /// Takes back all that was stored after `before`. The run then ends with `error` in memory only.
    pub(super) async fn withdraw(&self, before: &Head, error: RunError) -> Result<()> {
        self.0.store.withdraw(before, self.0.lock.clone()).await?;
        for record in self.progress(|run| closing_records(run, error, now()))? {
            self.stage(record)?;
        }
        Ok(())
    }

    async fn turn_to_write(&self) -> OwnedMutexGuard<Head> {
        self.0.head.clone().lock_owned().await
    }

    /// Commits the staged records, then `records`, and the values that they wrote. Every write of a run ends here.
    async fn write(
        &self,
        mut head: OwnedMutexGuard<Head>,
        records: Vec<Record>,
        mut locks: Vec<Lock>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        let staged = {
            let memory = self.0.memory.lock();
            let unsaved = memory.staged().iter().chain(&records);
            if let Some(standalone) = &self.0.standalone {
                batch.add(&standalone.wrap(unsaved.cloned().collect()))?;
            } else {
                for record in unsaved {
                    batch.add(record)?;
                }
            }
            memory.staged
        };
        if staged == 0 && records.is_empty() {
            return Ok(());
        }
        locks.push(self.0.lock.clone());

        let session = self.0.clone();
        finish_even_if_cancelled(async move {
            let mut updated = head.clone();
            updated.note_change(&batch);
            *head = session.store.append(updated, batch, locks).await?;
            let mut memory = session.memory.lock();
            memory.staged -= staged;
            for record in records {
                memory.add(record)?;
            }
            Ok(())
        })
        .await
    }
}

/// Gives a commit that has to wait a task of its own, so that the store and the session's memory
/// agree even if the caller is dropped.
async fn finish_even_if_cancelled(
    commit: impl Future<Output = Result<()>> + Send + 'static,
) -> Result<()> {
    let mut commit = Box::pin(commit);
    if let Poll::Ready(outcome) = futures::poll!(&mut commit) {
        return outcome;
    }
    match tokio::spawn(commit).await {
        Ok(outcome) => outcome,
        Err(error) => Err(Error::new(
            ErrorKind::Store,
            format!("a commit did not finish: {error}"),
        )),
    }
}

/// The latest run, and enough earlier ones to fill a window of at most `most_runs`.
async fn latest_runs(
    store: &Store,
    head: &Head,
    history: &History,
    most_runs: u64,
) -> Result<Vec<Record>> {
    let mut runs = most_runs + 1;
    loop {
        let records = store.records(head, Some(runs)).await?;
        // Direct calls and rejected messages are runs too, but take no place in the window.
        if runs >= head.info.run_count || fills_window(history, &records) {
            return Ok(records);
        }
        runs *= 4;
    }
}

fn no_run() -> Error {
    Error::new(ErrorKind::Conflict, "the session has no run")
}
