//! The SQLite store, for any number of processes on one machine.

mod board;
mod claims;
mod commit;
mod errors;
mod file;
mod file_lock;
mod fork;
mod format;
mod group_commit;
mod quick_commit;
mod scrub;
mod spares;
#[cfg(test)]
mod tests;
mod writable;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell};

use super::group::Groups;
use super::sql::{Row, Statement};
use super::{Commit, Database, Dialect, Lock};
use crate::error::Result;
use crate::sync::blocking;
pub(super) use board::FileBoard;
use claims::Claims;
use file::DatabaseFile;
pub use fork::ForkGuard;
use group_commit::{QueuedWrite, commit_group};
use spares::Spares;

pub(super) struct Sqlite {
    /// The main connection, for commits and small reads.
    file: Arc<Mutex<DatabaseFile>>,
    spares: Arc<Spares>,
    writes: Groups<QueuedWrite, ()>,
    /// Set once the database is ready for writing. A database in memory has no lock file.
    lock_file: OnceCell<Option<Arc<Claims>>>,
}

impl Sqlite {
    /// With no path, the database is in memory. Nothing is opened until it is used.
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            file: Arc::new(Mutex::new(DatabaseFile::new(path))),
            spares: Arc::new(Spares::new()),
            writes: Groups::default(),
            lock_file: OnceCell::new(),
        }
    }

    /// Waits for the main connection, and uses it on a thread that may block.
    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut DatabaseFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut file = self.file.clone().lock_owned().await;
        blocking(move || work(&mut file)).await
    }

    /// Does slow work on a spare connection, or on the main one if there can be no spare.
    async fn on_spare_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut DatabaseFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match self.spares.take().await {
            Some(spare) => spare.run(work).await,
            None => self.on_blocking_thread(work).await,
        }
    }

    /// Makes the database ready for writing if it is not yet, and returns its lock file.
    async fn prepare_to_write(&self) -> Result<Option<&Arc<Claims>>> {
        let prepare = || {
            let spares = self.spares.clone();
            self.on_blocking_thread(move |file| {
                let lock_file = file.prepare_to_write()?;
                spares.enable(file);
                Ok(lock_file)
            })
        };
        let lock_file = self.lock_file.get_or_try_init(prepare).await?;
        Ok(lock_file.as_ref())
    }
}

#[async_trait]
impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        if statement.small {
            let mut file = match self.file.try_lock() {
                Ok(file) => file,
                // A commit holds the main connection while it waits for the disk.
                Err(_) => match self.spares.try_take().await {
                    Some(spare) => return spare.run_here(|file| file.query(&statement)),
                    None => self.file.lock().await,
                },
            };
            if file.is_open() {
                return file.query(&statement);
            }
        }
        self.on_spare_connection(move |file| file.query(&statement))
            .await
    }

    async fn commit(&self, commit: Commit, locks: Vec<Lock>) -> Result<()> {
        let statements = commit::statements(&commit);
        drop(commit);
        self.write(statements, locks).await
    }

    async fn write(&self, statements: Vec<Statement>, locks: Vec<Lock>) -> Result<()> {
        self.prepare_to_write().await?;
        if let Some(outcome) = self.write_here(&statements, &locks) {
            return outcome;
        }
        let serve = |group| commit_group(group, self.file.clone());
        self.writes
            .submit(QueuedWrite { statements, locks }, serve)
            .await
    }

    async fn check_writable(&self) -> Result<()> {
        self.on_blocking_thread(|file| file.check_writable()).await
    }

    async fn needs_migration(&self) -> Result<bool> {
        self.on_blocking_thread(|file| file.needs_migration()).await
    }

    async fn scrub(&self) -> Result<()> {
        self.empty_log().await
    }

    async fn prepare_to_fork(&self) -> ForkGuard {
        self.close_for_fork().await
    }
}
