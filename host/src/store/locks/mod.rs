//! Locks on sessions and keys.
//!
//! A lock is taken in two steps. Its [`Claim`] first waits for its turn in this store's `queue`. It
//! is then posted on the `board` that all hosts share, where `waiters` watches for its turn again.
//!
//! All the keys of one request are granted together, and a session is locked before any key. So only
//! a call that asks for more keys while it holds some can deadlock. See [`Store::lock_late`].

mod board;
mod claim;
mod memory;
mod queue;
mod waiters;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{Instrument, debug_span};

pub(super) use board::{Board, Entry, Hold, Kind, Posted, Turn, grant};
pub(super) use claim::{Claim, FIRST_SESSION_SPACE};
pub(super) use memory::MemoryBoard;
use queue::{Queue, Ticket};
use waiters::{WaitEnd, Waiters};

use super::{Owner, Store};
use crate::error::Result;
use crate::state::Access;

/// How long one host's calls may pass a lock among themselves before other hosts get their turn.
const HOST_TURN: Duration = Duration::from_millis(50);

/// One store's locks.
pub(super) struct Locks {
    queue: Arc<Queue>,
    board: Arc<dyn Board>,
    waiters: Arc<Waiters>,
}

/// A held claim. It is released when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Lock(Arc<HeldClaim>);

/// The fields are dropped in order, so the entry is given up before the next in the queue is woken.
struct HeldClaim {
    granted: Granted,
    /// A late lock has none, since it does not queue.
    ticket: Option<Ticket>,
}

/// An entry on the board that has had its turn.
struct Granted {
    hold: Box<dyn Hold>,
    #[cfg(feature = "postgres")]
    id: i64,
    owner: i64,
    at: Instant,
    /// This comes after `hold`, so that it is dropped once the entry has gone.
    _wake: WakeOnDrop,
}

/// Has this store's waiters look at the board again.
struct WakeOnDrop {
    waiters: Arc<Waiters>,
    space: i64,
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.waiters.poll_soon(self.space);
    }
}

impl Lock {
    /// Releases the lock and waits until that is done. Prefer this to dropping it: a process that
    /// exits next then leaves no lease for others to wait out.
    pub async fn release(self) {
        self.0.granted.hold.release().await;
    }

    pub async fn release_all(locks: Vec<Self>) {
        for lock in locks {
            lock.release().await;
        }
    }

    /// Releases a call's locks after its commit has succeeded. The next call that waits for the very
    /// same keys may get the lock directly, which spares a busy key two changes to the board.
    ///
    /// After a failed commit that would be unsafe, since the commit might still arrive.
    pub async fn pass_on(locks: Vec<Self>) {
        // The first lock goes last, because the others' entries name it as their owner.
        for lock in locks.into_iter().rev() {
            let HeldClaim { granted, ticket } = match Arc::try_unwrap(lock.0) {
                Ok(held) => held,
                Err(shared) => {
                    shared.granted.hold.release().await;
                    continue;
                }
            };
            let unwanted = match &ticket {
                Some(ticket) if granted.at.elapsed() < HOST_TURN => ticket.pass_on(granted),
                _ => Some(granted),
            };
            if let Some(granted) = unwanted {
                granted.hold.release().await;
            }
        }
    }

    /// The number by which a commit shows that the lock has not been taken from it.
    #[cfg(feature = "postgres")]
    pub(super) fn fence(&self) -> i64 {
        self.0.granted.id
    }

    fn new(granted: Granted, ticket: Option<Ticket>) -> Self {
        Self(Arc::new(HeldClaim { granted, ticket }))
    }
}

impl Store {
    /// Waits until nobody else holds the session, and locks it.
    pub async fn lock_session(&self, session: &str) -> Result<Lock> {
        let claim = Claim::session(&self.agent, session);
        let span = debug_span!("wait_for_lock", on = "session");
        self.locks.in_turn(claim).instrument(span).await
    }

    /// Waits for all the `user` and `app` patterns of `access`. The caller must hold no other keys.
    pub async fn lock_keys(&self, owner: &Owner, access: &Access) -> Result<Vec<Lock>> {
        let claim = Claim::keys(&self.agent, owner, access);
        if claim.is_empty() {
            return Ok(Vec::new());
        }
        let span = debug_span!("wait_for_lock", on = "keys");
        Ok(vec![self.locks.in_turn(claim).instrument(span).await?])
    }

    /// As [`Store::lock_keys`], but gives `None` if it would have to wait.
    pub async fn try_lock_keys(&self, owner: &Owner, access: &Access) -> Result<Option<Vec<Lock>>> {
        let claim = Claim::keys(&self.agent, owner, access);
        if claim.is_empty() {
            return Ok(Some(Vec::new()));
        }
        Ok(self.locks.at_once(claim).await?.map(|lock| vec![lock]))
    }

    /// Locks more keys, ahead of the queue, for a call that cannot let go of those that it has `held`.
    /// It gives `None` if the call must give up to end a deadlock.
    pub async fn lock_late(
        &self,
        owner: &Owner,
        access: &Access,
        held: &[Lock],
    ) -> Result<Option<Lock>> {
        let claim = Claim::keys(&self.agent, owner, access);
        let span = debug_span!("wait_for_lock", on = "keys after an effect");
        let granted = self.locks.post_and_wait(Kind::Late, claim, held);
        let granted = granted.instrument(span).await?;
        Ok(granted.map(|granted| Lock::new(granted, None)))
    }

    /// Tells all hosts, until the result is released, that the call which has `held` can get no cell.
    pub async fn mark_starved(&self, held: &[Lock]) -> Result<Option<Lock>> {
        let nothing = Claim::keys(&self.agent, &Owner::default(), &Access::default());
        let granted = self.locks.post_and_wait(Kind::Starved, nothing, held);
        Ok(granted.await?.map(|granted| Lock::new(granted, None)))
    }

    /// Whether some host holds each session's lock now.
    pub async fn is_in_use(&self, sessions: &[&str]) -> Result<Vec<bool>> {
        let mut spaces = Vec::new();
        for session in sessions {
            spaces.push(Claim::session(&self.agent, session).space);
        }
        self.locks.board.are_held(&spaces).await
    }
}

impl Locks {
    pub fn new(board: Arc<dyn Board>) -> Self {
        Self {
            queue: Arc::default(),
            waiters: Waiters::new(board.clone()),
            board,
        }
    }

    async fn in_turn(&self, claim: Claim) -> Result<Lock> {
        let (ticket, mut granted) = self.queue.enter(&claim).await;
        loop {
            if let Some(granted) = granted {
                return Ok(Lock::new(granted, Some(ticket)));
            }
            granted = self.post_and_wait(Kind::Queued, claim.clone(), &[]).await?;
        }
    }

    async fn at_once(&self, claim: Claim) -> Result<Option<Lock>> {
        let Some(ticket) = self.queue.try_enter(&claim) else {
            return Ok(None);
        };
        let entry = Entry::new(Kind::Queued, claim, None);
        let Posted { hold, is_held } = self.board.post(&entry).await?;
        if !is_held {
            hold.release().await;
            return Ok(None);
        }
        Ok(Some(Lock::new(self.granted(&entry, hold), Some(ticket))))
    }

    /// Gives `None` only for a late entry that is deadlocked.
    async fn post_and_wait(
        &self,
        kind: Kind,
        claim: Claim,
        held: &[Lock],
    ) -> Result<Option<Granted>> {
        let owner = held.first().map(|lock| lock.0.granted.owner);
        loop {
            let entry = Entry::new(kind, claim.clone(), owner);
            let Posted { hold, is_held } = self.board.post(&entry).await?;
            let mut answer = WaitEnd::Granted;
            if !is_held {
                answer = self.waiters.wait(&entry).await?;
            }
            if answer == WaitEnd::Granted {
                return Ok(Some(self.granted(&entry, hold)));
            }
            hold.release().await;
            if answer == WaitEnd::Deadlocked {
                return Ok(None);
            }
        }
    }

    fn granted(&self, entry: &Entry, hold: Box<dyn Hold>) -> Granted {
        Granted {
            hold,
            #[cfg(feature = "postgres")]
            id: entry.id,
            owner: entry.owner,
            at: Instant::now(),
            _wake: WakeOnDrop {
                waiters: self.waiters.clone(),
                space: entry.claim.space,
            },
        }
    }
}
