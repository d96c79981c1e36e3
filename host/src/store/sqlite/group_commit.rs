//! Commits writes in groups. Writes that arrive during a commit share the next one, and so share one
//! wait for the disk.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::file::DatabaseFile;
use crate::store::Lock;
use crate::store::group::{Group, Submitted};
use crate::store::sql::Statement;
use crate::sync::blocking;

pub(super) struct QueuedWrite {
    pub statements: Vec<Statement>,
    /// These are held until the write is committed, even if its caller has gone.
    pub locks: Vec<Lock>,
}

/// Waits for the connection, and commits all the writes that have gathered by then.
pub(super) async fn commit_group(
    mut group: Group<QueuedWrite, ()>,
    file: Arc<Mutex<DatabaseFile>>,
) {
    let mut file = file.lock_owned().await;
    blocking(move || commit(group.take(), &mut file)).await;
}

fn commit(writes: Vec<Submitted<QueuedWrite, ()>>, file: &mut DatabaseFile) {
    let statements: Vec<&[Statement]> = writes
        .iter()
        .map(|(write, _)| write.statements.as_slice())
        .collect();
    let outcomes = file.commit(&statements);
    for ((write, reply), outcome) in writes.into_iter().zip(outcomes) {
        // The locks go first, so that a caller who has its reply holds the only clones of them.
        drop(write.locks);
        // The caller may have gone.
        let _ = reply.send(outcome);
    }
}
