//! The board on PostgreSQL. Each entry is a *lease*: a row that another host may take away once its
//! holder has stopped renewing it. Only the server's clock counts.
//!
//! A commit names the ids of the leases that it relies on, its *fences*, and fails if one has gone.
//!
//! The SQL here is formatted from numbers and has no parameters, so that it can share a round trip
//! with the statement that sets the isolation level.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{Object, Transaction};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

use super::fault::Fault;
use super::server::Server;
use crate::error::Result;
use crate::store::damaged;
use crate::store::group::{Group, Groups};
use crate::store::locks::{Board, Claim, Entry, Hold, Kind, Posted, Turn};

/// Makes the table and its functions.
pub(super) const SCHEMA: &str = include_str!("claims.sql");

/// The functions need each of their statements to see what was committed before it.
const READ_COMMITTED: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED";

/// How soon a renewal that failed is tried again.
const RENEWAL_RETRY: Duration = Duration::from_millis(200);

/// This host's leases.
pub(super) struct Leases {
    length: Duration,
    /// The leases to renew.
    ids: Mutex<BTreeSet<i64>>,
    start_renewing: Once,
    /// Entries that are posted or released while others are on their way share a statement.
    posts: Groups<Entry, Posted>,
    posting: Semaphore,
    releases: Groups<i64, ()>,
    releasing: Semaphore,
}

impl Leases {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            ids: Mutex::default(),
            start_renewing: Once::new(),
            posts: Groups::default(),
            posting: Semaphore::new(1),
            releases: Groups::default(),
            releasing: Semaphore::new(1),
        }
    }

    /// The SQL that starts a transaction of several round trips. Its time-out keeps a host that is
    /// paused inside one from shutting others out for longer than a lease.
    pub fn preamble(&self) -> String {
        let milliseconds = self.length.as_millis();
        format!("{READ_COMMITTED}; SET LOCAL idle_in_transaction_session_timeout = {milliseconds}")
    }

    /// Starts a transaction that writes records or values. See `toolcell_begin_write`.
    pub async fn start_write(
        &self,
        transaction: &Transaction<'_>,
        fences: &[i64],
    ) -> Result<(), Fault> {
        let preamble = self.preamble();
        let sql = format!("{preamble}; SELECT toolcell_begin_write({})", array(fences));
        Ok(transaction.batch_execute(&sql).await?)
    }

    fn interval(&self) -> String {
        format!("interval '{} milliseconds'", self.length.as_millis())
    }

    /// Stops renewing a lease, and says whether it was still being renewed.
    fn forget(&self, id: i64) -> bool {
        self.ids.lock().remove(&id)
    }
}

pub(in crate::store) struct LeaseBoard(pub(super) Arc<Server>);

#[async_trait]
impl Board for LeaseBoard {
    async fn post(&self, entry: &Entry) -> Result<Posted> {
        self.0.ensure_current_format().await?;
        let serve = |group| post_group(self.0.clone(), group);
        self.0.leases.posts.submit(entry.clone(), serve).await
    }

    async fn poll(&self, ids: &[i64]) -> Result<Vec<Turn>> {
        let sql = format!("SELECT id, is_held FROM toolcell_poll({})", array(ids));
        let mut turns = HashMap::new();
        for row in select(&self.0, &sql).await? {
            let turn = match is_true(&row, 1) {
                true => Turn::Held,
                false => Turn::Waiting,
            };
            turns.insert(number(&row, 0)?, turn);
        }
        let turn_of = |id| turns.get(id).copied().unwrap_or(Turn::Lost);
        Ok(ids.iter().map(turn_of).collect())
    }

    async fn entries(&self, space: i64) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT json_build_object('id', id, 'owner', owner, 'kind', kind, 'is_held', is_held,
                 'claim', json_build_object('space', space, 'marks', marks, 'blockers', blockers))
             FROM toolcell_claims WHERE space = {space} AND expires > clock_timestamp()
             ORDER BY arrival"
        );
        let mut entries = Vec::new();
        for row in select(&self.0, &sql).await? {
            entries.push(serde_json::from_str(text(&row, 0)).map_err(damaged)?);
        }
        Ok(entries)
    }

    async fn are_held(&self, spaces: &[i64]) -> Result<Vec<bool>> {
        let sql = format!(
            "SELECT space FROM toolcell_claims
             WHERE space = ANY ({}) AND is_held AND expires > clock_timestamp()",
            array(spaces)
        );
        let mut held = HashSet::new();
        for row in select(&self.0, &sql).await? {
            held.insert(number(&row, 0)?);
        }
        Ok(spaces.iter().map(|space| held.contains(space)).collect())
    }
}

async fn post_group(server: Arc<Server>, mut group: Group<Entry, Posted>) {
    let _turn = server.leases.posting.acquire().await;
    let mut waiting = group.take();
    // Every host locks spaces in this order, so there is no deadlock.
    waiting.sort_by_key(|(entry, _)| entry.claim.space);
    let rows: Vec<String> = waiting.iter().map(|(entry, _)| row_of(entry)).collect();
    let sql = format!(
        "SELECT toolcell_post(id, owner, kind, space, marks, blockers, {})
         FROM (VALUES {}) AS new (id, owner, kind, space, marks, blockers)",
        server.leases.interval(),
        rows.join(", ")
    );
    let answers = select(&server, &sql).await;

    for (index, (entry, reply)) in waiting.into_iter().enumerate() {
        // If the statement failed or the caller has gone, dropping the lease deletes any row.
        let hold = Box::new(Lease::new(&server, entry.id));
        let posted = match &answers {
            Ok(rows) => {
                let is_held = rows.get(index).is_some_and(|row| is_true(row, 0));
                Ok(Posted { hold, is_held })
            }
            Err(error) => Err(error.clone()),
        };
        let _ = reply.send(posted);
    }
}

fn row_of(entry: &Entry) -> String {
    let Entry { id, owner, .. } = entry;
    let Claim {
        space,
        marks,
        blockers,
    } = &entry.claim;
    let kind = match entry.kind {
        Kind::Queued => "queued",
        Kind::Late => "late",
        Kind::Starved => "starved",
    };
    let marks = array(marks);
    let blockers = array(blockers);
    format!("({id}, {owner}, '{kind}', {space}, {marks}, {blockers})")
}

/// One lease, which is renewed until it is released or dropped.
struct Lease {
    server: Arc<Server>,
    id: i64,
}

impl Lease {
    fn new(server: &Arc<Server>, id: i64) -> Self {
        let leases = &server.leases;
        leases.start_renewing.call_once(|| {
            tokio::spawn(keep_renewing(Arc::downgrade(server), leases.length / 3));
        });
        leases.ids.lock().insert(id);
        Self {
            server: server.clone(),
            id,
        }
    }
}

#[async_trait]
impl Hold for Lease {
    async fn release(&self) {
        if self.server.leases.forget(self.id) {
            delete(self.server.clone(), self.id).await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.server.leases.forget(self.id)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(delete(self.server.clone(), self.id));
        }
    }
}

/// If this fails, the worst that follows is that others wait for the lease to run out.
async fn delete(server: Arc<Server>, id: i64) {
    let serve = |group| delete_group(server.clone(), group);
    let _ = server.leases.releases.submit(id, serve).await;
}

async fn delete_group(server: Arc<Server>, mut group: Group<i64, ()>) {
    let turn = server.leases.releasing.acquire().await;
    let waiting = group.take();
    let ids: Vec<i64> = waiting.iter().map(|(id, _)| *id).collect();
    let sql = format!("SELECT toolcell_release({})", array(&ids));
    let first_try = server.try_once(|client| run(client, &sql)).await;
    drop(turn);
    // The callers have answers to give, and so do not wait for the server to come back.
    for (_, reply) in waiting {
        let _ = reply.send(Ok(()));
    }
    if first_try.is_err() && select(&server, &sql).await.is_err() {
        tracing::debug!("cannot release leases in `{}`", server.name);
    }
}

/// Renews all of this host's leases at each interval, until the store is dropped.
async fn keep_renewing(server: Weak<Server>, interval: Duration) {
    let mut pause = interval;
    loop {
        tokio::time::sleep(pause).await;
        let Some(server) = server.upgrade() else {
            return;
        };
        pause = match renew(&server).await {
            Ok(()) => interval,
            Err(_) => {
                tracing::debug!("cannot renew the leases in `{}`", server.name);
                interval.min(RENEWAL_RETRY)
            }
        };
    }
}

/// It also clears away what dead hosts left, and nobody has wanted for a day.
async fn renew(server: &Server) -> Result<(), Fault> {
    let ids: Vec<i64> = server.leases.ids.lock().iter().copied().collect();
    if ids.is_empty() {
        return Ok(());
    }
    // Rows that are being changed are skipped, so that this waits for nobody and cannot deadlock.
    let sql = format!(
        "SET LOCAL synchronous_commit = off;
         UPDATE toolcell_claims SET expires = clock_timestamp() + {} WHERE id = ANY (ARRAY(
             SELECT id FROM toolcell_claims WHERE id = ANY ({}) FOR NO KEY UPDATE SKIP LOCKED));
         DELETE FROM toolcell_claims WHERE id = ANY (ARRAY(
             SELECT id FROM toolcell_claims WHERE expires < clock_timestamp() - interval '1 day'
             FOR UPDATE SKIP LOCKED))",
        server.leases.interval(),
        array(&ids)
    );
    server.try_once_aside(|client| run(client, &sql)).await?;
    Ok(())
}

async fn select(server: &Server, sql: &str) -> Result<Vec<SimpleQueryRow>> {
    server.with_retries(|client| run(client, sql)).await
}

/// Runs SQL as one transaction, in one round trip, and returns its rows.
async fn run(client: Object, sql: &str) -> Result<Vec<SimpleQueryRow>, Fault> {
    let mut rows = Vec::new();
    for message in client
        .simple_query(&format!("{READ_COMMITTED}; {sql}"))
        .await?
    {
        if let SimpleQueryMessage::Row(row) = message {
            rows.push(row);
        }
    }
    Ok(rows)
}

/// The SQL for an array, such as `'{1,2}'::bigint[]`.
fn array(numbers: &[i64]) -> String {
    let numbers: Vec<String> = numbers.iter().map(i64::to_string).collect();
    format!("'{{{}}}'::bigint[]", numbers.join(","))
}

fn text(row: &SimpleQueryRow, column: usize) -> &str {
    row.try_get(column).ok().flatten().unwrap_or_default()
}

fn number(row: &SimpleQueryRow, column: usize) -> Result<i64> {
    text(row, column).parse().map_err(damaged)
}

fn is_true(row: &SimpleQueryRow, column: usize) -> bool {
    text(row, column) == "t"
}
