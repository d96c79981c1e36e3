//! SQLite, in WAL mode with `synchronous=FULL`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter};
use tokio::sync::{Mutex, OnceCell, oneshot};

use super::file_lock::LockFile;
use super::sql::{Field, Row, Statement, TABLES};
use super::{Claim, Database, FORMAT, Hold, Lock, back_off, damaged, newer_format};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{blocking, lock};

/// "Tcel", in the file's header.
const APPLICATION_ID: i64 = 0x5463_656c;

/// How many times, a millisecond apart, to try for a database that another connection is writing.
const BUSY_TRIES: i32 = 5000;

pub(super) struct Sqlite {
    file: Arc<Mutex<DatabaseFile>>,
    /// Writes that arrive during a commit share the next one, and its wait for the disk.
    waiting: Arc<std::sync::Mutex<Vec<Write>>>,
    locks: OnceCell<Option<Arc<LockFile>>>,
}

struct Write {
    statements: Vec<Statement>,
    /// Held until it is committed, even if the caller has gone.
    locks: Vec<Lock>,
    done: oneshot::Sender<Result<()>>,
}

struct DatabaseFile {
    /// `None` for a database in memory.
    path: Option<PathBuf>,
    connection: Option<Connection>,
}

impl Sqlite {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            file: Arc::new(Mutex::new(DatabaseFile { path, connection: None })),
            waiting: Arc::default(),
            locks: OnceCell::new(),
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut DatabaseFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut file = self.file.clone().lock_owned().await;
        blocking(move || work(&mut file)).await
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        if statement.brief {
            let mut file = self.file.lock().await;
            if file.connection.is_some() {
                return file.query(&statement);
            }
        }
        self.with(move |file| file.query(&statement)).await
    }

    async fn write(&self, statements: Vec<Statement>, locks: Vec<Lock>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let is_first = {
            let mut waiting = lock(&self.waiting);
            waiting.push(Write { statements, locks, done });
            waiting.len() == 1
        };
        if is_first {
            let (file, waiting) = (self.file.clone(), self.waiting.clone());
            tokio::task::spawn_blocking(move || {
                let mut file = file.blocking_lock();
                let writes = std::mem::take(&mut *lock(&waiting));
                let committed = file.commit(writes.iter().flat_map(|write| &write.statements));
                drop(file);
                for Write { locks, done, .. } in writes {
                    drop(locks);
                    // The caller may have gone.
                    let _ = done.send(committed.clone());
                }
            });
        }
        outcome.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Store, "a commit did not finish")))
    }

    async fn lock(&self, claim: &Claim) -> Result<Box<dyn Hold>> {
        let Some(locks) = self.locks.get_or_try_init(|| self.with(DatabaseFile::open_locks)).await? else {
            return Ok(Box::new(Alone));
        };
        let mut tries = 0;
        loop {
            match locks.try_lock(claim) {
                Ok(Some(hold)) => return Ok(Box::new(hold)),
                Ok(None) => back_off(tries).await,
                Err(error) => {
                    return Err(Error::new(ErrorKind::Store, format!("cannot lock the database: {error}"))
                        .help("keep it on a local file system"));
                }
            }
            tries = tries.saturating_add(1);
        }
    }

    async fn scrub(&self) -> Result<()> {
        let checkpoint = |connection: &mut Connection| {
            let mut tries = 0..;
            loop {
                let (busy, pages): (bool, i64) =
                    connection
                        .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
                // It counts no pages, and does not call the busy handler, while another checkpoint runs.
                if !(busy && pages < 0 && tries.next().is_some_and(wait_while_busy)) {
                    return Ok(busy);
                }
            }
        };
        if self.with(move |file| file.run(checkpoint)).await? {
            return Err(Error::new(
                ErrorKind::Store,
                "the data is deleted, but another program's open read keeps a copy in the write-ahead log",
            )
            .help("close that program; the copy goes when the database is next closed"));
        }
        Ok(())
    }
}

/// No other process can reach a database in memory.
struct Alone;

impl Hold for Alone {}

impl DatabaseFile {
    fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        let is_missing = |path: &PathBuf| {
            matches!(path.try_exists(), Ok(false)) || path.metadata().is_ok_and(|file| file.len() == 0)
        };
        if self.connection.is_none() && self.path.as_ref().is_some_and(is_missing) {
            return Ok(Vec::new());
        }
        self.run(|connection| {
            let mut prepared = connection.prepare_cached(statement.sql)?;
            let columns = prepared.column_count();
            let fields =
                |row: &rusqlite::Row<'_>| (0..columns).map(|index| row.get(index)).collect::<Result<Vec<_>, _>>();
            prepared.query_map(params_from_iter(&statement.params), |row| Ok(Row(fields(row)?.into_iter())))?.collect()
        })
    }

    fn commit<'a>(&mut self, statements: impl Iterator<Item = &'a Statement>) -> Result<()> {
        self.run(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for statement in statements {
                transaction.prepare_cached(statement.sql)?.execute(params_from_iter(&statement.params))?;
            }
            transaction.commit()
        })
    }

    /// Every write begins with a lock, so this is where an unwritable database is found, before anything is made.
    fn open_locks(&mut self) -> Result<Option<Arc<LockFile>>> {
        let Some(path) = self.path.clone() else { return Ok(None) };
        if path.metadata().is_ok_and(|file| file.permissions().readonly())
            || self.run(|connection| connection.is_readonly(rusqlite::MAIN_DB))?
        {
            return Err(read_only(&path));
        }
        let mut name = path.canonicalize().map_err(|error| Error::file("open", &path, error))?.into_os_string();
        name.push("-lock");
        let file = LockFile::open(name.as_ref()).map_err(|error| Error::file("open", name.as_ref(), error))?;
        Ok(Some(file.into()))
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let path = self.path.as_deref().unwrap_or(Path::new(":memory:"));
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(connect(path, self.path.is_none())?),
        };
        work(connection).map_err(|error| explain(path, &error))
    }
}

fn connect(path: &Path, in_memory: bool) -> Result<Connection> {
    let failed = |error| explain(path, &error);
    let mut connection = if in_memory {
        Connection::open_in_memory().map_err(failed)?
    } else {
        // An absolute path is never taken for a `file:` URI.
        let absolute = std::path::absolute(path).map_err(|error| Error::file("open", path, error))?;
        absolute
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|error| Error::file("make the folder of", path, error))?;
        Connection::open(absolute).map_err(failed)?
    };
    connection.busy_handler(Some(wait_while_busy)).map_err(failed)?;
    let is_ours = identify(&connection, path)?;
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")
        .map_err(failed)?;
    if !is_ours {
        // SQLite does not call the busy handler for this when two processes race to do it.
        let mut tries = 0..;
        while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || !tries.next().is_some_and(|count| count < 100 && wait_while_busy(count))
            {
                return Err(failed(error));
            }
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        if !identify(&transaction, path)? {
            let tables = TABLES.replace("{text}", "TEXT");
            let create = format!("{tables} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};");
            transaction.execute_batch(&create).map_err(failed)?;
        }
        transaction.commit().map_err(failed)?;
    }
    Ok(connection)
}

/// Whether the database has our tables. It is an error if it has anyone else's.
fn identify(connection: &Connection, path: &Path) -> Result<bool> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let found =
        connection.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row)).map_err(|error| explain(path, &error))?;
    match found {
        (APPLICATION_ID, FORMAT, _) => Ok(true),
        (APPLICATION_ID, version, _) => Err(newer_format(path.display(), version)),
        (0, 0, 0) => Ok(false),
        _ => Err(not_ours(path)),
    }
}

fn wait_while_busy(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    tries < BUSY_TRIES
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let name = path.display();
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Error::new(ErrorKind::Store, format!("the database `{name}` is locked by another program"))
                .help("close that program, or end its transaction, and try again")
        }
        Some(ErrorCode::DiskFull) => Error::new(ErrorKind::Store, format!("the disk that holds `{name}` is full"))
            .help("free some space, then resume the session"),
        Some(ErrorCode::ReadOnly) => read_only(path),
        Some(ErrorCode::NotADatabase) => not_ours(path),
        Some(ErrorCode::DatabaseCorrupt) => damaged(format_args!("`{name}`: {error}")),
        Some(ErrorCode::CannotOpen) => Error::config(format!("cannot open the database `{name}`"))
            .help("it must be a file, in a folder that you can write"),
        _ => Error::new(ErrorKind::Store, format!("the database `{name}` failed: {error}"))
            .help("check its disk, then resume the session"),
    }
}

fn read_only(path: &Path) -> Error {
    Error::config(format!("the database `{}` is read-only", path.display()))
        .help("make it and its folder writable, or name another with `db` or `--db`")
}

fn not_ours(path: &Path) -> Error {
    Error::config(format!("`{}` is not a Toolcell database", path.display()))
        .help("name another file with `db` or `--db`; this one was not changed")
}

impl ToSql for Field {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(slot),
            Self::Text(text) => text.to_sql(slot),
        }
    }
}

impl FromSql for Field {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Integer(number) => Ok(Self::Integer(number)),
            other => FromSql::column_result(other).map(Self::Text),
        }
    }
}
