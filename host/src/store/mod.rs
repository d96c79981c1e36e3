//! Stores sessions, their journals and the current values of keys, and locks them.
//!
//! [`Store`] uses only the SQL that SQLite and PostgreSQL share. Whatever differs between the two is
//! behind the [`Database`] and [`Board`] traits.

mod builds;
mod commit;
mod compactions;
mod excerpts;
mod format;
mod group;
mod listing;
mod location;
mod locks;
mod pages;
mod pieces;
#[cfg(feature = "postgres")]
mod postgres;
mod read_ahead;
mod recent;
mod recheck;
mod records;
mod sessions;
mod sql;
mod sqlite;
mod standalone;
mod texts;
mod values;
mod withdraw;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use commit::Commit;
pub(crate) use compactions::JournalStart;
pub(crate) use excerpts::NumberedRun;
pub(crate) use listing::{Listing, Order};
pub(crate) use location::Location;
pub(crate) use locks::Lock;
use locks::{Board, Locks, MemoryBoard};
pub(crate) use pages::Pages;
pub(crate) use read_ahead::ReadAhead;
pub(crate) use recent::JournalPrefix;
pub(crate) use records::{Batch, read_records};
pub(crate) use sessions::{Head, Stage};
use sql::{Row, Statement};
pub use sqlite::ForkGuard;
pub(crate) use values::Owner;

use crate::error::{Error, ErrorKind, Result};

/// One kind of database. It connects on first use, and then makes or migrates its tables.
#[async_trait]
trait Database: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Runs a statement that only reads.
    async fn query(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Stores all of a commit durably, or none of it, and only while `locks` are still held.
    async fn commit(&self, commit: Commit, locks: Vec<Lock>) -> Result<()>;

    /// As [`Database::commit`], for the rarer changes. The statements must be safe to run twice.
    async fn write(&self, statements: Vec<Statement>, locks: Vec<Lock>) -> Result<()>;

    /// Refuses a database that is known not to take writes. It changes nothing.
    async fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the database has an older format. Unlike any other use, this does not migrate it.
    async fn needs_migration(&self) -> Result<bool>;

    /// Removes the copies of deleted rows that the database keeps.
    async fn scrub(&self) -> Result<()>;

    /// Closes whatever a forked child must not inherit, until the result is dropped.
    async fn prepare_to_fork(&self) -> ForkGuard {
        ForkGuard::default()
    }
}

/// Which SQL a database speaks, for the few statements that cannot be shared.
enum Dialect {
    Sqlite,
    #[cfg(feature = "postgres")]
    Postgres,
}

/// One agent's part of a database.
pub(crate) struct Store {
    agent: String,
    db: Arc<dyn Database>,
    locks: Locks,
    recent: Mutex<recent::Recent>,
}

impl Store {
    pub fn new(agent: &str, location: Location) -> Result<Self> {
        let db: Arc<dyn Database>;
        let board: Arc<dyn Board>;
        match location {
            Location::Memory => {
                db = Arc::new(sqlite::Sqlite::new(None));
                board = Arc::new(MemoryBoard::default());
            }
            Location::File(path) => {
                let sqlite = Arc::new(sqlite::Sqlite::new(Some(path.clone())));
                db = sqlite.clone();
                board = Arc::new(sqlite::FileBoard { sqlite, path });
            }
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                let postgres = postgres::Postgres::new(&url)?;
                board = Arc::new(postgres.board());
                db = Arc::new(postgres);
            }
        }
        Ok(Self {
            agent: agent.to_owned(),
            db,
            locks: Locks::new(board),
            recent: Mutex::default(),
        })
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// Refuses a database that is known not to take writes. It changes nothing.
    pub async fn check_writable(&self) -> Result<()> {
        self.db.check_writable().await
    }

    /// Whether the database has an older format. Unlike any other use, this does not migrate it.
    pub async fn needs_migration(&self) -> Result<bool> {
        self.db.needs_migration().await
    }

    /// Closes whatever a forked child must not inherit, until the result is dropped.
    pub async fn prepare_to_fork(&self) -> ForkGuard {
        self.db.prepare_to_fork().await
    }

    /// Chooses between the two forms of a statement that the databases cannot share.
    fn choose_sql(&self, on_sqlite: &'static str, on_postgres: &'static str) -> &'static str {
        if matches!(self.db.dialect(), Dialect::Sqlite) {
            on_sqlite
        } else {
            on_postgres
        }
    }
}

/// The error for stored data that no release of Toolcell could have written.
fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("the database is damaged: {what}"))
        .help("restore it from a backup")
}
