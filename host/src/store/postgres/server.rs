//! The connections to one server, and the retrying of work while that server is away.

use std::time::{Duration, Instant};

use deadpool_postgres::{Object, Pool};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::connect::Settings;
use super::fault::Fault;
use super::format;
use super::lease::Leases;
use crate::error::Result;
use crate::store::format::FORMAT;

/// How long work goes on being tried while the server is away.
const RETRY_FOR: Duration = Duration::from_secs(10);

/// The bounds on how long a statement's first try may go unanswered, which is a third of a lease.
const MIN_PATIENCE: Duration = Duration::from_secs(1);
const MAX_PATIENCE: Duration = Duration::from_secs(5);

/// A slow statement looks like a dead connection. So each try after a silence waits this many times
/// as long, and there are this many tries.
const PATIENCE_GROWTH: u32 = 4;
const SILENT_TRIES: u32 = 4;

/// Migrating a large database, or waiting for the host that does, can rightly take a long time.
const SETUP_PATIENCE: Duration = Duration::from_hours(1);

pub(super) struct Server {
    /// What errors call the database. It holds no password.
    pub name: String,
    pub leases: Leases,
    pool: Pool,
    aside: Pool,
    patience: Duration,
    /// When a connection last went silent or led to a standby. Any other from before then may do the
    /// same, and is not used again.
    last_bad_connection: Mutex<Option<Instant>>,
    /// The format that the tables had when they were first used.
    first_format: OnceCell<i64>,
    /// Set once the tables are known to have the current format.
    upgraded: OnceCell<()>,
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        Self {
            name: settings.name,
            leases: Leases::new(settings.lease),
            pool: settings.pool,
            aside: settings.aside,
            patience: (settings.lease / 3).clamp(MIN_PATIENCE, MAX_PATIENCE),
            last_bad_connection: Mutex::new(None),
            first_format: OnceCell::new(),
            upgraded: OnceCell::new(),
        }
    }

    /// Takes a connection from the pool. Dropping it gives it back.
    async fn connection(&self, pool: &Pool) -> Result<Object, Fault> {
        loop {
            let client = pool.get().await.map_err(Fault::Connect)?;
            let created = Object::metrics(&client).created;
            let last_bad = *self.last_bad_connection.lock();
            if last_bad.is_none_or(|bad| created >= bad) {
                return Ok(client);
            }
            // A connection that is taken out of the pool is closed when it is dropped.
            drop(Object::take(client));
        }
    }

    /// Does `work` on a connection, and again on another if it meets a transient fault or gets no
    /// answer. The work must therefore be safe to do twice, even if the first try is still running.
    pub async fn with_retries<T, F>(&self, work: impl Fn(Object) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.retry(self.patience, work).await
    }

    async fn retry<T, F>(&self, first_patience: Duration, work: impl Fn(Object) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.open().await?;

        let mut silences = 0;
        let mut first_failure = None;
        loop {
            let patience = first_patience * PATIENCE_GROWTH.pow(silences);
            let fault = match self.attempt(&self.pool, patience, &work).await {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let may_retry = if matches!(fault, Fault::Silence(_)) {
                silences += 1;
                silences < SILENT_TRIES
            } else {
                let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
                fault.is_transient() && failing_for < RETRY_FOR
            };
            if !may_retry {
                return Err(fault.explain(&self.name));
            }
            let pause = Duration::from_millis(rand::random_range(20..200));
            tokio::time::sleep(pause).await;
        }
    }

    pub async fn try_once<T, F>(&self, work: impl Fn(Object) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.attempt(&self.pool, self.patience, work).await
    }

    /// As [`Server::try_once`], but on the connection that is kept aside.
    pub async fn try_once_aside<T, F>(&self, work: impl Fn(Object) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.attempt(&self.aside, self.patience, work).await
    }

    async fn attempt<T, F>(
        &self,
        pool: &Pool,
        patience: Duration,
        work: impl FnOnce(Object) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let client = self.connection(pool).await?;
        // This outlives the check below, so the connection is marked before it is back in the pool.
        let mut working = std::pin::pin!(work(client));
        let outcome = tokio::time::timeout(patience, &mut working).await;
        let outcome = outcome.unwrap_or(Err(Fault::Silence(patience)));
        if let Err(fault) = &outcome
            && (matches!(fault, Fault::Silence(_)) || fault.is_read_only())
        {
            *self.last_bad_connection.lock() = Some(Instant::now());
        }
        outcome
    }

    /// Upgrades the database if it has an older format. This must come before any other use of the tables.
    pub async fn ensure_current_format(&self) -> Result<()> {
        self.upgraded.get_or_try_init(|| self.upgrade()).await?;
        Ok(())
    }

    async fn upgrade(&self) -> Result<()> {
        if self.open().await? == FORMAT {
            return Ok(());
        }
        self.retry(SETUP_PATIENCE, |client| format::upgrade(self, client))
            .await
    }

    /// Makes or checks the tables on first use, and returns the format that they then had.
    ///
    /// This is not retried, because a server that has never answered is more likely to be misnamed
    /// than to be restarting.
    async fn open(&self) -> Result<i64> {
        let set_up = || {
            self.attempt(&self.pool, SETUP_PATIENCE, |client| {
                format::create_or_check(self, client)
            })
        };
        match self.first_format.get_or_try_init(set_up).await {
            Ok(found) => Ok(*found),
            Err(fault) => Err(fault.explain(&self.name)),
        }
    }
}
