//! A SQLite file, or a PostgreSQL server of the test's own.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;

use super::{Output, Process, free_port, wait_until};

/// The user and group that own a server which root starts.
const NOBODY: u32 = 65534;

pub enum Db {
    Sqlite(TempDir),
    Postgres(Postgres),
}

impl Db {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start(&[]))
    }

    /// A `db` setting. The lease is short, so that a killed host is soon taken over.
    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => folder.path().join("state.db").display().to_string(),
            Self::Postgres(server) => server.url("lease=3s"),
        }
    }

    /// The line of an agent file that names it.
    pub fn setting(&self) -> String {
        format!("db = '{}'\n", self.url())
    }

    pub fn connect(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.url()).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();
        connection
    }

    /// Whether the text can be found in the database's files or, for a server, in its tables.
    pub fn holds(&self, text: &str) -> bool {
        match self {
            Self::Sqlite(folder) => super::any_file_holds(folder.path(), text),
            Self::Postgres(server) => {
                let dump = Output::of(Command::new(program("pg_dump")).arg(server.url("")));
                dump.succeeded().stdout.contains(text)
            }
        }
    }
}

/// Runs statements on either kind of database.
pub fn execute(db: &Db, sql: &str) {
    match db {
        Db::Sqlite(_) => db.connect().execute_batch(sql).unwrap(),
        Db::Postgres(server) => {
            server.sql(sql);
        }
    }
}

/// Runs a query of one column on either kind of database, and returns a line for each row.
pub fn select(db: &Db, sql: &str) -> String {
    if let Db::Postgres(server) = db {
        return server.sql(sql);
    }
    let connection = db.connect();
    let as_text = format!("WITH found (it) AS ({sql}) SELECT CAST(it AS TEXT) FROM found");
    let mut statement = connection.prepare(&as_text).unwrap();
    let rows = statement.query_map([], |row| row.get::<_, String>(0));
    let lines: Vec<String> = rows.unwrap().map(Result::unwrap).collect();
    lines.join("\n")
}

/// An archive of the folder `data` as `initdb` leaves it. To unpack it is far quicker than `initdb`.
static NEW_DATA_FOLDER: OnceLock<Vec<u8>> = OnceLock::new();

pub struct Postgres {
    process: Option<Process>,
    pub folder: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start(settings: &[&str]) -> Self {
        let mut server = Self {
            folder: server_folder(),
            port: free_port(),
            process: None,
        };
        let mut tar = Process::spawn(server.command("tar").args(["-xf", "-"]));
        tar.send_bytes(NEW_DATA_FOLDER.get_or_init(archive_new_data_folder));
        tar.finish().succeeded();
        server.restart(settings);
        server
    }

    /// A command that runs in the server's folder, as the server's user.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        as_owner_of(&self.folder, program.as_ref())
    }

    /// Stops the server as a crash would.
    pub fn crash(&mut self) {
        if let Some(process) = self.process.take() {
            process.signal(libc::SIGQUIT);
            process.finish();
        }
    }

    pub fn restart(&mut self, settings: &[&str]) {
        self.crash();
        let mut command = self.command(program("postgres"));
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", ""]);
        command.args(["-p", &self.port.to_string()]);
        for setting in settings {
            command.args(["-c", setting]);
        }
        let mut process = Process::spawn(&mut command);
        wait_until(|| {
            assert!(process.is_running(), "{}", process.stderr());
            // A standby says "read-only connections".
            process.stderr().contains("ready to accept")
        });
        self.process = Some(process);
    }

    pub fn url(&self, query: &str) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres?{query}", self.port)
    }

    /// What the server has logged since it last started.
    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().stderr()
    }

    /// How many statements it has logged, under `log_statement=all`. Several in one simple query count as one.
    pub fn statements_logged(&self) -> usize {
        let log = self.log();
        log.matches("LOG:  statement: ").count() + log.matches("LOG:  execute ").count()
    }

    /// Runs SQL, and returns its rows with no heading.
    pub fn sql(&self, sql: &str) -> String {
        let mut psql = Command::new(program("psql"));
        psql.args([&self.url(""), "-XAtqc", sql]);
        Output::of(&mut psql).succeeded().stdout.trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// A temporary folder whose owner is not root, since the server will not run as root.
fn server_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    if folder.path().metadata().unwrap().uid() == 0 {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

fn as_owner_of(folder: &TempDir, program: &Path) -> Command {
    let owner = folder.path().metadata().unwrap();
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .uid(owner.uid())
        .gid(owner.gid());
    command
}

fn archive_new_data_folder() -> Vec<u8> {
    let folder = server_folder();
    let mut initdb = as_owner_of(&folder, &program("initdb"));
    initdb.args(["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8"]);
    initdb.arg("--no-sync");
    // Like that of most real servers, this collation does not sort by bytes.
    initdb.args(["--locale=C", "--locale-provider=icu", "--icu-locale=en"]);
    Output::of(&mut initdb).succeeded();

    let mut tar = as_owner_of(&folder, Path::new("tar"));
    Output::of(tar.args(["-cf", "data.tar", "data"])).succeeded();
    std::fs::read(folder.path().join("data.tar")).unwrap()
}

/// One of PostgreSQL's programs. Debian keeps them off the path, in a folder for each version.
fn program(name: &str) -> PathBuf {
    let Ok(versions) = Path::new("/usr/lib/postgresql").read_dir() else {
        return name.into();
    };
    let newest = versions
        .map(|version| version.unwrap().path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max();
    match newest {
        Some(bin) => bin.join(name),
        None => name.into(),
    }
}
