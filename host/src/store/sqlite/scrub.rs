//! Empties the write-ahead log, which holds copies of deleted rows.
//!
//! The log cannot be emptied under an open read, and SQLite keeps all writers out while it waits
//! for one to end. So each try is brief, and the waiting is done here, with nothing held.

use std::time::Duration;

use rusqlite::Connection;

use super::Sqlite;
use super::file::{DatabaseFile, wait_while_busy};
use crate::error::{Error, ErrorKind, Result};

const TRIES: u32 = 50;

/// The pause between two tries.
const PAUSE: Duration = Duration::from_millis(100);

/// How many times, a millisecond apart, one try looks for readers and writers to have finished.
const BRIEF_BUSY_TRIES: i32 = 20;

/// What SQLite says of a checkpoint. Both counts are -1 if another checkpoint was running.
struct LogCheckpoint {
    was_blocked: bool,
    pages_in_log: i64,
    /// How many of those are now in the database file too.
    pages_copied: i64,
}

impl Sqlite {
    pub(super) async fn empty_log(&self) -> Result<()> {
        let mut copied_before = None;
        for _ in 0..TRIES {
            let progress = self.on_spare_connection(copy_log).await?;
            // While an old read keeps the copy from advancing, it is no use to stop the writers.
            let is_stuck = progress.pages_copied < progress.pages_in_log
                && copied_before == Some(progress.pages_copied);
            // On the main connection, this process's own commits cannot get in the way.
            if !is_stuck && self.on_blocking_thread(truncate_log).await? {
                return Ok(());
            }
            copied_before = Some(progress.pages_copied);
            tokio::time::sleep(PAUSE).await;
        }
        let message = "the data is deleted, but an open read, such as a backup's, keeps a copy in \
                       the write-ahead log";
        let help = "let that read end; the copy goes with the next deletion, or when the database \
                    is next closed";
        Err(Error::new(ErrorKind::Store, message).help(help))
    }
}

/// Copies as much of the log into the database as open reads allow. It holds up nobody.
fn copy_log(file: &mut DatabaseFile) -> Result<LogCheckpoint> {
    let progress = checkpoint(file.connect()?, "PRAGMA wal_checkpoint(PASSIVE)");
    progress.map_err(|error| file.explain(&error))
}

/// Copies the rest of the log and empties it, and says whether it could.
fn truncate_log(file: &mut DatabaseFile) -> Result<bool> {
    match truncate_briefly(file.connect()?) {
        Ok(outcome) => Ok(!outcome.was_blocked),
        Err(error) => Err(file.explain(&error)),
    }
}

fn truncate_briefly(connection: &mut Connection) -> rusqlite::Result<LogCheckpoint> {
    connection.busy_handler(Some(wait_briefly))?;
    let outcome = checkpoint(connection, "PRAGMA wal_checkpoint(TRUNCATE)");
    connection.busy_handler(Some(wait_while_busy))?;
    outcome
}

fn wait_briefly(tries: i32) -> bool {
    tries < BRIEF_BUSY_TRIES && wait_while_busy(tries)
}

fn checkpoint(connection: &Connection, sql: &str) -> rusqlite::Result<LogCheckpoint> {
    connection.query_row(sql, [], |row| {
        Ok(LogCheckpoint {
            was_blocked: row.get(0)?,
            pages_in_log: row.get(1)?,
            pages_copied: row.get(2)?,
        })
    })
}
