//! A SQLite file that is backed up, restored, full or in a read-only folder.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use toolcell::{Agent, ErrorKind};

use crate::support::*;

/// An agent with one session for each id. Each session holds the text `secret of ID`.
async fn agent_with_sessions(db: &Db, ids: &[&str]) -> Agent {
    let agent = obedient().db(db.url()).build().await.unwrap();
    for id in ids {
        let stored = agent.session(*id).stored();
        let secret = format!("secret of {id}");
        stored.set("note", &secret).await.unwrap();
    }
    agent
}

/// A connection in the middle of a read, as a backup has.
fn begin_backup(db: &Db) -> rusqlite::Connection {
    let backup = db.connect();
    backup.execute_batch("BEGIN").unwrap();
    let count = "SELECT count(*) FROM toolcell_journal";
    backup.query_row(count, [], |_| Ok(())).unwrap();
    backup
}

#[tokio::test(flavor = "multi_thread")]
async fn other_sessions_write_while_deletes_wait_for_a_backup() {
    let db = Db::sqlite();
    let ids = ["a", "b", "c"];
    let agent = agent_with_sessions(&db, &ids).await;
    let backup = begin_backup(&db);

    let deletes = ids.map(|id| {
        let session = agent.session(id);
        tokio::spawn(async move { session.delete().await })
    });
    let count = "SELECT count(*) FROM toolcell_sessions";
    let watcher = db.connect();
    wait_until(|| watcher.query_row(count, [], |row| row.get::<_, i64>(0)) == Ok(0));
    let other = agent.session("other").stored();
    other.set("note", "kept").await.unwrap();
    assert!(deletes.iter().all(|delete| !delete.is_finished()));

    backup.execute_batch("COMMIT").unwrap();
    for delete in deletes {
        delete.await.unwrap().unwrap();
    }
    assert!(!db.holds("secret of"));
    assert!(db.holds("kept"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delete_says_when_a_backup_keeps_a_copy() {
    let db = Db::sqlite();
    let agent = agent_with_sessions(&db, &["a", "b"]).await;
    let backup = begin_backup(&db);

    let error = agent.session("a").delete().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert_has(&error, "the data is deleted, but an open read");
    assert!(!agent.session("a").exists().await.unwrap());

    backup.execute_batch("COMMIT").unwrap();
    agent.session("b").delete().await.unwrap();
    assert!(!db.holds("secret of"));
}

#[test]
fn a_vacuumed_copy_returns_to_wal_when_it_is_written() {
    let original = Db::sqlite();
    let copy = Db::sqlite();
    Project::new(&original.setting()).say("hello");
    let backup = original.connect();
    backup.execute("VACUUM INTO ?1", [copy.url()]).unwrap();
    let journal_mode = || -> String {
        let connection = copy.connect();
        let mode = connection.query_row("PRAGMA journal_mode", [], |row| row.get(0));
        mode.unwrap()
    };

    let project = Project::new(&copy.setting());
    assert_eq!(project.json(&["session", "list"])[0]["run_count"], 1);
    assert_eq!(journal_mode(), "delete");

    assert_eq!(project.say("hello")["status"], "completed");
    assert_eq!(journal_mode(), "wal");
    assert_eq!(project.json(&["session", "list"])[0]["run_count"], 2);
}

#[test]
fn a_delete_on_a_full_disk_says_what_to_do_and_works_once_there_is_room() {
    let project = Project::new("");
    let note = format!("note={}", "x".repeat(100_000));
    let set = project.run(&["state", "set", "--session", "s", &note]);
    set.succeeded();

    // A limit on file size fails writes as a full disk does, and needs no root. The first leaves no
    // room for the log's index, and the second none for the log.
    for blocks in ["8", "128"] {
        let script = r#"trap '' XFSZ; ulimit -f "$1"; exec "$0" session delete s"#;
        let limited = ["-c", script, env!("CARGO_BIN_EXE_toolcell"), blocks];
        let output = Output::of(&mut project.program("sh", &limited));
        output.refused(1, &["state.db", "full", "needs free space too"]);
        assert_eq!(project.get("note").as_str().unwrap().len(), 100_000);
    }

    project.run(&["session", "delete", "s"]).succeeded();
    assert_eq!(project.json(&["session", "list"]), json!([]));
}

fn set_mode(project: &Project, name: &str, mode: u32) {
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn check_refuses_a_database_that_could_not_be_written_and_makes_nothing() {
    let project = Project::new("");
    let check = |db: &str| project.run(&["--db", db, "check"]);
    check("new/folder/state.db").succeeded();
    assert!(!project.path("new").exists());

    check("agent.toml/state.db").refused(2, &["agent.toml` is not a writable folder"]);

    let run = project.run(&["--db", "frozen.db", "run", "hello"]);
    run.succeeded();
    check("frozen.db").succeeded();
    set_mode(&project, "frozen.db", 0o444);
    check("frozen.db").refused(2, &["frozen.db` is read-only"]);
}

/// Runs a command with no capabilities, so that even root cannot write where permissions forbid it.
fn run_bound_by_permissions(mut command: Command) -> Output {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let give_up_capabilities = || {
        let this_process = [CAPABILITY_VERSION_3, 0];
        let no_capabilities = [0_u32; 6];
        // SAFETY: both arrays have the sizes that `capset` expects. Without the `prctl`, root would
        // get its capabilities back when the program starts.
        unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
            libc::syscall(
                libc::SYS_capset,
                this_process.as_ptr(),
                no_capabilities.as_ptr(),
            );
        }
        Ok(())
    };
    // SAFETY: the child only makes two system calls.
    unsafe { command.pre_exec(give_up_capabilities) };
    Output::of(&mut command)
}

#[test]
fn check_refuses_a_database_in_a_read_only_folder() {
    let project = Project::new("");
    let run = project.run(&["--db", "data/old.db", "run", "hello"]);
    run.succeeded();

    set_mode(&project, "data", 0o555);
    let touch = run_bound_by_permissions(project.program("touch", &["data/file"]));
    let checks = ["data/old.db", "data/new.db", "data/deeper/new.db"]
        .map(|db| run_bound_by_permissions(project.command(&["--db", db, "check"])));
    set_mode(&project, "data", 0o755);

    assert_eq!(touch.code, Some(1), "the folder was still writable");
    for check in checks {
        check.refused(2, &["data` is not a writable folder", "--db"]);
    }
}
