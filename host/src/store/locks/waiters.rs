//! Waits for entries on the board to be granted.
//!
//! One task polls for all of a store's waiters at once, so that their number barely loads the
//! database. The longer that one has waited, the less often it is asked about.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::board::{Board, Entry, Kind, Turn, deadlocked};
use crate::error::{Error, ErrorKind, Result};

/// A waiter is asked about again after this fraction of the time that it has waited.
const PAUSES_PER_WAIT: u32 = 32;
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// After a poll the task rests for this many times as long as the poll took.
const RESTS_PER_POLL: u32 = 3;

/// How often the board is searched for deadlocks, while a late entry waits.
const DEADLOCK_INTERVAL: Duration = Duration::from_millis(500);

/// How a wait ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum WaitEnd {
    Granted,
    /// The entry must be posted again.
    Lost,
    Deadlocked,
}

pub(super) struct Waiters {
    board: Arc<dyn Board>,
    state: Mutex<WaitList>,
    /// Tells the task that a waiter is due sooner than it thought.
    changed: Notify,
}

#[derive(Default)]
struct WaitList {
    by_id: HashMap<i64, Waiter>,
    has_task: bool,
}

struct Waiter {
    space: i64,
    is_late: bool,
    since: Instant,
    due: Instant,
    answer: oneshot::Sender<Result<WaitEnd>>,
}

impl Waiters {
    pub fn new(board: Arc<dyn Board>) -> Arc<Self> {
        Arc::new(Self {
            board,
            state: Mutex::default(),
            changed: Notify::new(),
        })
    }

    /// Waits for the turn of an entry that has been posted.
    pub async fn wait(self: &Arc<Self>, entry: &Entry) -> Result<WaitEnd> {
        let (answer, answered) = oneshot::channel();
        let now = Instant::now();
        let waiter = Waiter {
            space: entry.claim.space,
            is_late: entry.kind == Kind::Late,
            since: now,
            due: now + MIN_PAUSE,
            answer,
        };
        if self.add(entry.id, waiter) {
            self.changed.notify_one();
        } else {
            tokio::spawn(Poller(Some(self.clone())).run());
        }
        match answered.await {
            Ok(answer) => answer,
            Err(_) => Err(Error::new(
                ErrorKind::Store,
                "a wait for a lock was cut off",
            )),
        }
    }

    /// Adds a waiter, and says whether there was a task already.
    fn add(&self, id: i64, waiter: Waiter) -> bool {
        let mut state = self.state.lock();
        state.by_id.insert(id, waiter);
        std::mem::replace(&mut state.has_task, true)
    }

    /// Has a space's waiters asked about at once, because this host has released something there.
    pub fn poll_soon(&self, space: i64) {
        for waiter in self.state.lock().by_id.values_mut() {
            if waiter.space == space {
                waiter.due = waiter.since;
                self.changed.notify_one();
            }
        }
    }

    /// When the next poll is due. If nobody waits, the task must end.
    fn next_due(&self) -> Option<Instant> {
        let mut state = self.state.lock();
        state.by_id.retain(|_, waiter| !waiter.answer.is_closed());
        state.has_task = !state.by_id.is_empty();
        state.by_id.values().map(|waiter| waiter.due).min()
    }

    /// The waiters to ask about now. It takes in those that are nearly due, so that they share a poll.
    fn take_due(&self) -> Vec<i64> {
        let now = Instant::now();
        let mut ids = Vec::new();
        for (id, waiter) in &mut self.state.lock().by_id {
            let pause = ((now - waiter.since) / PAUSES_PER_WAIT).clamp(MIN_PAUSE, MAX_PAUSE);
            if waiter.due <= now + pause / 2 {
                waiter.due = now + pause;
                ids.push(*id);
            }
        }
        ids
    }

    async fn poll(&self) {
        let ids = self.take_due();
        if ids.is_empty() {
            return;
        }
        let turns = self.board.poll(&ids).await;
        for (index, id) in ids.into_iter().enumerate() {
            match turns.as_ref().map(|turns| turns.get(index)) {
                Ok(Some(Turn::Waiting)) => {}
                Ok(Some(Turn::Held)) => self.answer(id, Ok(WaitEnd::Granted)),
                Ok(Some(Turn::Lost) | None) => self.answer(id, Ok(WaitEnd::Lost)),
                Err(error) => self.answer(id, Err(error.clone())),
            }
        }
    }

    async fn end_deadlocks(&self) {
        let Some(space) = self.space_of_late_waiters() else {
            return;
        };
        // If the board cannot be read, the next poll says so.
        let entries = self.board.entries(space).await.unwrap_or_default();
        for id in deadlocked(&entries) {
            self.answer(id, Ok(WaitEnd::Deadlocked));
        }
    }

    /// A store has only one space of keys.
    fn space_of_late_waiters(&self) -> Option<i64> {
        let state = self.state.lock();
        let late = state.by_id.values().find(|waiter| waiter.is_late)?;
        Some(late.space)
    }

    fn answer(&self, id: i64, answer: Result<WaitEnd>) {
        if let Some(waiter) = self.state.lock().by_id.remove(&id) {
            // The waiter may have just given up.
            let _ = waiter.answer.send(answer);
        }
    }
}

/// Held by the task that polls. If a runtime stops and drops that task early, the waiters get an error.
struct Poller(Option<Arc<Waiters>>);

impl Poller {
    async fn run(mut self) {
        if let Some(waiters) = &self.0 {
            poll_until_nobody_waits(waiters).await;
        }
        self.0 = None;
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        if let Some(waiters) = &self.0 {
            *waiters.state.lock() = WaitList::default();
        }
    }
}

async fn poll_until_nobody_waits(waiters: &Waiters) {
    let mut rested = Instant::now();
    let mut next_search = Instant::now() + DEADLOCK_INTERVAL;
    while let Some(due) = waiters.next_due() {
        let due = due.max(rested);
        if due > Instant::now() {
            tokio::select! {
                () = tokio::time::sleep_until(due) => {}
                () = waiters.changed.notified() => continue,
            }
        }
        let started = Instant::now();
        waiters.poll().await;
        if started >= next_search {
            waiters.end_deadlocks().await;
            next_search = started + DEADLOCK_INTERVAL;
        }
        rested = Instant::now() + (started.elapsed() * RESTS_PER_POLL).min(MAX_PAUSE);
    }
}
