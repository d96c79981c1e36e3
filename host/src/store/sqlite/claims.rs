//! The board of a SQLite file, which is kept in its lock file.
//!
//! A session is one locked byte. Whoever is next for it holds a second byte, its *door*, so that a
//! host which has just left cannot slip back in.
//!
//! Claims on keys are the file's contents, which one host edits at a time. Each host holds a byte of
//! its own while it lives, so the entries of a dead one are seen for what they are, and dropped.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::file_lock::LockFile;
use crate::store::locks::{Entry, FIRST_SESSION_SPACE, Hold, Posted, Turn, grant};

/// A session's door is this far beyond its own byte.
const DOOR_DISTANCE: i64 = FIRST_SESSION_SPACE;

/// The byte that a host holds while it edits the contents. Those of the hosts follow it.
const EDIT_BYTE: i64 = 3 * FIRST_SESSION_SPACE;
const FIRST_HOST_BYTE: i64 = EDIT_BYTE + 1;
const HOST_BYTES: i64 = 1 << 60;

/// An edit takes microseconds, unless its host has been paused.
const MAX_EDIT_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Claims {
    file: LockFile,
    /// This store's own byte.
    host: i64,
    /// This store's entries on sessions, by id.
    sessions: Mutex<HashMap<i64, SessionClaim>>,
    keys: Mutex<OwnKeys>,
}

struct SessionClaim {
    byte: i64,
    place: Place,
}

#[derive(PartialEq)]
enum Place {
    Outside,
    AtDoor,
    Inside,
}

#[derive(Default)]
struct OwnKeys {
    /// The ids of the entries that are still wanted. Each edit removes this store's others.
    ids: HashSet<i64>,
    holds_host_byte: bool,
}

/// The file's contents, with the byte of each entry's host.
#[derive(Default, Serialize, Deserialize)]
struct SavedBoard {
    hosts: Vec<i64>,
    entries: Vec<Entry>,
}

impl Claims {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: LockFile::open(path)?,
            host: FIRST_HOST_BYTE + rand::random_range(0..HOST_BYTES),
            sessions: Mutex::default(),
            keys: Mutex::default(),
        })
    }

    /// In a forked child, lets go of the file, whose locks are the parent's.
    pub fn disown(&self) {
        self.file.disown();
    }

    /// How many sessions this store holds or waits for.
    pub fn session_count(&self) -> usize {
        self.sessions.lock().len()
    }

    pub async fn post(self: &Arc<Self>, entry: &Entry) -> io::Result<Posted> {
        // The hold is made first, so that an early return drops it and takes the entry back.
        let hold = Box::new(FileHold {
            claims: self.clone(),
            id: entry.id,
        });
        if entry.claim.is_session() {
            let mut claim = SessionClaim {
                byte: entry.claim.space,
                place: Place::Outside,
            };
            let entered = self.try_enter(&mut claim);
            self.sessions.lock().insert(entry.id, claim);
            let is_held = entered?;
            return Ok(Posted { hold, is_held });
        }
        self.keys.lock().ids.insert(entry.id);
        let entries = self.edit(Some(entry)).await?;
        let is_held = Turn::of(entry.id, &entries) == Turn::Held;
        Ok(Posted { hold, is_held })
    }

    pub async fn poll(&self, ids: &[i64]) -> io::Result<Vec<Turn>> {
        let mut entries = Vec::new();
        if ids.iter().any(|id| self.keys.lock().ids.contains(id)) {
            entries = self.edit(None).await?;
        }
        let mut turns = Vec::new();
        for id in ids {
            let turn = match self.sessions.lock().get_mut(id) {
                None => Turn::of(*id, &entries),
                Some(claim) => match self.try_enter(claim)? {
                    true => Turn::Held,
                    false => Turn::Waiting,
                },
            };
            turns.push(turn);
        }
        Ok(turns)
    }

    fn try_enter(&self, claim: &mut SessionClaim) -> io::Result<bool> {
        let door = claim.byte + DOOR_DISTANCE;
        if claim.place == Place::Outside && self.file.try_lock(door)? {
            claim.place = Place::AtDoor;
        }
        if claim.place == Place::AtDoor && self.file.try_lock(claim.byte)? {
            claim.place = Place::Inside;
            self.file.unlock(door);
        }
        Ok(claim.place == Place::Inside)
    }

    /// Drops the entries that nobody wants, adds any new one, grants what it can, and returns them all.
    pub async fn edit(&self, new: Option<&Entry>) -> io::Result<Vec<Entry>> {
        let started = Instant::now();
        while started.elapsed() < MAX_EDIT_WAIT {
            if let Some(entries) = self.try_edit(new)? {
                return Ok(entries);
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Err(io::Error::other(
            "another process has stopped while it used the lock file",
        ))
    }

    fn try_edit(&self, new: Option<&Entry>) -> io::Result<Option<Vec<Entry>>> {
        let mut own = self.keys.lock();
        if !self.file.try_lock(EDIT_BYTE)? {
            return Ok(None);
        }
        let outcome = self.rewrite(&mut own, new);
        self.file.unlock(EDIT_BYTE);
        outcome.map(Some)
    }

    fn rewrite(&self, own: &mut OwnKeys, new: Option<&Entry>) -> io::Result<Vec<Entry>> {
        if !own.holds_host_byte {
            // The contents are never synced, so after a power cut they may be anything.
            if !self.file.is_locked(FIRST_HOST_BYTE, HOST_BYTES)? {
                self.file.clear()?;
            }
            own.holds_host_byte = self.file.try_lock(self.host)?;
        }
        let old = self.file.read()?;
        let mut stored = SavedBoard::default();
        if !old.bytes.is_empty() {
            stored = postcard::from_bytes(&old.bytes).map_err(io::Error::other)?;
        }

        let mut stored = self.without_unwanted(stored, own)?;
        if let Some(entry) = new {
            stored.hosts.push(self.host);
            stored.entries.push(entry.clone());
        }
        grant(&mut stored.entries);

        let bytes = postcard::to_stdvec(&stored).map_err(io::Error::other)?;
        if bytes != old.bytes {
            self.file.write(&old, &bytes)?;
        }
        Ok(stored.entries)
    }

    fn without_unwanted(&self, stored: SavedBoard, own: &OwnKeys) -> io::Result<SavedBoard> {
        let mut living = HashSet::new();
        let mut kept = SavedBoard::default();
        for (host, entry) in stored.hosts.into_iter().zip(stored.entries) {
            let is_wanted = if host == self.host {
                own.ids.contains(&entry.id)
            } else {
                living.contains(&host) || self.file.is_locked(host, 1)?
            };
            if is_wanted {
                living.insert(host);
                kept.hosts.push(host);
                kept.entries.push(entry);
            }
        }
        Ok(kept)
    }

    fn remove(self: &Arc<Self>, id: i64) {
        if let Some(claim) = self.sessions.lock().remove(&id) {
            match claim.place {
                Place::Outside => {}
                Place::AtDoor => self.file.unlock(claim.byte + DOOR_DISTANCE),
                Place::Inside => self.file.unlock(claim.byte),
            }
            return;
        }
        self.keys.lock().ids.remove(&id);
        if matches!(self.try_edit(None), Ok(Some(_))) {
            return;
        }
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(self.clone().edit_when_possible());
        }
    }

    async fn edit_when_possible(self: Arc<Self>) {
        while let Err(error) = self.edit(None).await {
            tracing::warn!("cannot release a lock yet: {error}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

struct FileHold {
    claims: Arc<Claims>,
    id: i64,
}

impl Hold for FileHold {}

impl Drop for FileHold {
    fn drop(&mut self) {
        self.claims.remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::locks::{Claim, Kind};

    async fn post(host: &Arc<Claims>, claim: &Claim) -> (i64, Posted) {
        let entry = Entry::new(Kind::Queued, claim.clone(), None);
        (entry.id, host.post(&entry).await.unwrap())
    }

    #[tokio::test]
    async fn a_host_that_waits_goes_before_one_that_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        std::fs::write(&path, "what a power cut left").unwrap();
        let [ours, theirs] = [(); 2].map(|()| Arc::new(Claims::open(&path).unwrap()));

        for claim in [Claim::session("shop", "s"), Claim::of(&[], &["app:a"])] {
            let (_, first) = post(&ours, &claim).await;
            let (waiter, waiting) = post(&theirs, &claim).await;
            assert!(first.is_held && !waiting.is_held);

            drop(first);
            let (back, _again) = post(&ours, &claim).await;
            assert_eq!(ours.poll(&[back]).await.unwrap(), [Turn::Waiting]);
            assert_eq!(theirs.poll(&[waiter]).await.unwrap(), [Turn::Held]);

            drop(waiting);
            assert_eq!(ours.poll(&[back]).await.unwrap(), [Turn::Held]);
        }
    }
}
