//! Orders the claims of one store, first come first served.
//!
//! Only a claim that has its turn here goes on to the board. A thousand calls that want one key
//! therefore put one entry there.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Claim, Granted};

/// A claim has its turn once no earlier claim conflicts with it, whether that one is held or is
/// still waiting. A stream of readers therefore cannot starve a writer.
#[derive(Default)]
pub(super) struct Queue {
    /// For each space, the claims that are held or waiting, in order of arrival.
    spaces: Mutex<HashMap<i64, Vec<QueuedClaim>>>,
    next_id: AtomicU64,
}

struct QueuedClaim {
    ticket_id: u64,
    claim: Claim,
    /// Wakes the task that waits for the claim. It is `None` once the claim has its turn.
    wake: Option<oneshot::Sender<Option<Granted>>>,
}

/// A place in the queue, which is given up when this is dropped.
pub(super) struct Ticket {
    queue: Arc<Queue>,
    space: i64,
    id: u64,
}

impl Queue {
    /// Waits for the claim's turn. The one before may pass on its entry on the board.
    pub async fn enter(self: &Arc<Self>, claim: &Claim) -> (Ticket, Option<Granted>) {
        let (ticket, turn) = self.join(claim);
        let passed_on = match turn {
            // This cannot fail: the sender stays queued until it is used or the ticket is dropped.
            Some(turn) => turn.await.ok().flatten(),
            None => None,
        };
        (ticket, passed_on)
    }

    /// Enters only if the claim would not have to wait.
    pub fn try_enter(self: &Arc<Self>, claim: &Claim) -> Option<Ticket> {
        let (ticket, turn) = self.join(claim);
        turn.is_none().then_some(ticket)
    }

    /// Adds a claim to the end of the queue. If it must wait, returns the channel to wait on.
    fn join(self: &Arc<Self>, claim: &Claim) -> (Ticket, Option<Wakeup>) {
        let ticket = Ticket {
            queue: self.clone(),
            space: claim.space,
            id: self.next_id.fetch_add(1, Ordering::Relaxed),
        };
        let mut queued = QueuedClaim {
            ticket_id: ticket.id,
            claim: claim.clone(),
            wake: None,
        };
        let mut spaces = self.spaces.lock();
        let claims = spaces.entry(claim.space).or_default();
        let mut turn = None;
        if is_blocked(claim, claims) {
            let (sender, receiver) = oneshot::channel();
            queued.wake = Some(sender);
            turn = Some(receiver);
        }
        claims.push(queued);
        (ticket, turn)
    }
}

/// Tells a claim that it has its turn, and may bring the entry of the claim before it.
type Wakeup = oneshot::Receiver<Option<Granted>>;

impl Ticket {
    /// If the claim that is next in line is the same as this one, gives it the entry and its turn.
    /// Otherwise the entry comes back.
    pub fn pass_on(&self, granted: Granted) -> Option<Granted> {
        let Some(wake) = self.swap_with_twin() else {
            return Some(granted);
        };
        // The task may have just stopped waiting.
        wake.send(Some(granted)).err().flatten()
    }

    /// Takes this ticket's claim out, if an equal one then has its turn, and returns what wakes that.
    fn swap_with_twin(&self) -> Option<oneshot::Sender<Option<Granted>>> {
        let mut spaces = self.queue.spaces.lock();
        let claims = spaces.get_mut(&self.space)?;
        let own = self.position(claims)?;
        let claim = &claims[own].claim;
        let next = (own + 1..claims.len()).find(|at| claim.conflicts_with(&claims[*at].claim))?;
        if claims[next].claim != *claim {
            return None;
        }
        let wake = claims[next].wake.take();
        claims.remove(own);
        wake
    }

    fn position(&self, claims: &[QueuedClaim]) -> Option<usize> {
        claims.iter().position(|queued| queued.ticket_id == self.id)
    }
}

impl Drop for Ticket {
    /// Removes the claim, and wakes those that nothing blocks any longer.
    fn drop(&mut self) {
        let mut spaces = self.queue.spaces.lock();
        let Some(claims) = spaces.get_mut(&self.space) else {
            return;
        };
        let Some(own) = self.position(claims) else {
            return;
        };
        let gone = claims.remove(own).claim;
        for index in own..claims.len() {
            let queued = &claims[index];
            let was_behind = queued.wake.is_some() && gone.conflicts_with(&queued.claim);
            if was_behind
                && !is_blocked(&queued.claim, &claims[..index])
                && let Some(wake) = claims[index].wake.take()
            {
                // The task may have just stopped waiting, and is then about to drop its ticket.
                let _ = wake.send(None);
            }
        }
        if claims.is_empty() {
            spaces.remove(&self.space);
        }
    }
}

/// It looks from the back, since in a long line for one key the nearest claim is a blocker.
fn is_blocked(claim: &Claim, earlier: &[QueuedClaim]) -> bool {
    let mut nearest_first = earlier.iter().rev();
    nearest_first.any(|queued| queued.claim.conflicts_with(claim))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_waiting_writer_goes_before_a_later_reader() {
        let queue = Arc::new(Queue::default());
        let read = Claim::of(&["app:a"], &[]);
        let write = Claim::of(&[], &["app:a"]);

        let first_reader = queue.enter(&read).now_or_never().unwrap();
        let second_reader = queue.enter(&read).now_or_never().unwrap();
        let mut writer = queue.enter(&write).boxed();
        let mut late_reader = queue.enter(&read).boxed();
        assert!((&mut writer).now_or_never().is_none());
        assert!((&mut late_reader).now_or_never().is_none());
        assert!(queue.try_enter(&read).is_none());

        drop(first_reader);
        drop(second_reader);
        let writer = writer.now_or_never().unwrap();
        assert!((&mut late_reader).now_or_never().is_none());

        drop(writer);
        assert!(late_reader.now_or_never().is_some());
        assert!(queue.spaces.lock().is_empty());
    }
}
