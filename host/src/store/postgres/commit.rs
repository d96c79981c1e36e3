//! Stores commits in one statement and one round trip, by calling the function in `commit.sql`.
//!
//! The statement has no name and is its own transaction, so a transaction pooler is safe. The server
//! keeps the plans of the statements inside the function. Commits that arrive while others are on
//! their way go together, which saves the server most of its work on each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use deadpool_postgres::Object;
use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio_postgres::error::SqlState;

use super::arguments::{Arguments, size_of_commit};
use super::fault::Fault;
use super::server::Server;
use crate::error::{Error, Result};
use crate::store::commit::Commit;
use crate::store::group::{Group, Groups, Submitted};
use crate::store::texts::TEXTS_LOCK;

/// The server takes no message of over 1 GiB, and a commit is one message.
const MAX_BYTES: usize = 1000 << 20;

/// A larger commit goes alone, so that it holds up no others.
const MAX_GROUPED_BYTES: usize = 64 << 10;

/// How many groups may be on their way at once.
const GROUPS_AT_ONCE: usize = 2;

/// The SQL that makes the function.
pub(super) fn function() -> String {
    include_str!("commit.sql").replace("{texts_lock}", &TEXTS_LOCK.to_string())
}

/// A commit, and the leases that must be held for it.
pub(super) struct Fenced {
    pub commit: Commit,
    pub fences: Vec<i64>,
}

pub(super) struct Commits {
    groups: Groups<Fenced, ()>,
    turns: Arc<Semaphore>,
}

impl Commits {
    pub fn new() -> Self {
        Self {
            groups: Groups::default(),
            turns: Arc::new(Semaphore::new(GROUPS_AT_ONCE)),
        }
    }

    /// Stores all of a commit or none of it.
    pub async fn store(&self, server: &Arc<Server>, fenced: Fenced) -> Result<()> {
        let bytes = size_of_commit(&fenced.commit);
        if bytes > MAX_BYTES {
            let message =
                "this is too much to store at once: PostgreSQL takes up to 1,000 MiB in a commit";
            return Err(Error::invalid(message).help("store it in smaller parts"));
        }
        if bytes > MAX_GROUPED_BYTES {
            return store_alone(server, &fenced, false).await;
        }
        let serve = |group| store_group(server.clone(), self.turns.clone(), group);
        self.groups.submit(fenced, serve).await
    }
}

async fn store_group(server: Arc<Server>, turns: Arc<Semaphore>, mut group: Group<Fenced, ()>) {
    let turn = turns.acquire().await;
    let waiting = group.take();
    let arguments = Arguments::new(waiting.iter().map(|(fenced, _)| fenced));
    let outcome = server.try_once(|client| call(client, &arguments)).await;
    drop(turn);

    let Err(fault) = outcome else {
        for (_, reply) in waiting {
            // The caller may have gone.
            let _ = reply.send(Ok(()));
        }
        return;
    };
    // One commit's fault must not fail the others, so each is tried alone.
    let may_be_stored = fault.is_transient();
    let retry = async |(fenced, reply): Submitted<Fenced, ()>| {
        let _ = reply.send(store_alone(&server, &fenced, may_be_stored).await);
    };
    join_all(waiting.into_iter().map(retry)).await;
}

async fn store_alone(server: &Server, fenced: &Fenced, was_tried: bool) -> Result<()> {
    let arguments = Arguments::new([fenced]);
    let was_tried = AtomicBool::new(was_tried);
    server
        .with_retries(|client| attempt(client, &arguments, &was_tried))
        .await
}

async fn attempt(
    client: Object,
    arguments: &Arguments<'_>,
    was_tried: &AtomicBool,
) -> Result<(), Fault> {
    let is_retry = was_tried.swap(true, Ordering::Relaxed);
    match call(client, arguments).await {
        // Only the holder of a session's lease writes its journal. If the records are already there,
        // an earlier try committed them and its answer was lost.
        Err(fault) if is_retry && fault.code() == Some(&SqlState::UNIQUE_VIOLATION) => Ok(()),
        outcome => outcome,
    }
}

async fn call(client: Object, arguments: &Arguments<'_>) -> Result<(), Fault> {
    client
        .execute_typed(Arguments::CALL, &arguments.params())
        .await?;
    Ok(())
}
