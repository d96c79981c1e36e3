//! SQLite files that are foreign, read-only, locked or full.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_file_that_is_not_ours_is_left_alone() {
    let project = Project::new("");
    project.write("notes.db", "Dear diary, this is not a database at all.");
    rusqlite::Connection::open(project.path("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE accounts (id)")
        .unwrap();
    project
        .run(&["--db", "newer.db", "run", "hello"])
        .succeeded();
    rusqlite::Connection::open(project.path("newer.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    project
        .run(&["--db", "frozen.db", "run", "hello"])
        .succeeded();
    std::fs::set_permissions(project.path("frozen.db"), PermissionsExt::from_mode(0o444)).unwrap();

    let files = || {
        project
            .folder
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .map(|path| (path.clone(), std::fs::read(path).unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    for (db, message) in [
        ("notes.db", "not a Toolcell database"),
        ("other.db", "not a Toolcell database"),
        ("newer.db", "has format 99"),
        ("frozen.db", "is read-only"),
        (".", "cannot open"),
    ] {
        project
            .run(&["--db", db, "run", "hello"])
            .refused(2, &[db, message]);
    }
    assert!(files() == before);
}

#[test]
fn a_locked_database_is_reported_and_unchanged() {
    let db = Db::sqlite();
    let project = Project::new(&db.setting());
    project.say("hello");
    let other = db.connect();
    assert_eq!(
        other
            .query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "wal"
    );
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    project
        .run(&["run", "--session", "s", "hello"])
        .refused(1, &["locked by another program"]);
    assert_eq!(project.json(&["session", "list"])[0]["run_count"], 1);
}

#[test]
fn a_full_disk_loses_nothing_that_was_reported_done() {
    let project = Project::probe("");
    project.say("increment session:n 0");
    let message = format!("increment session:n 0 {}", "padding ".repeat(2000));
    // A limit on file size fails writes as a full disk does, and needs no root.
    let limited = [
        "-c",
        r#"trap '' XFSZ; ulimit -f 400; exec "$0" run --json --session s "$1""#,
        env!("CARGO_BIN_EXE_toolcell"),
        &message,
    ];
    let mut runs = std::iter::repeat_with(|| Output::of(&mut project.program("sh", &limited)))
        .take(100)
        .enumerate();
    let (done, failure) = runs.find(|(_, output)| output.code != Some(0)).unwrap();
    assert_eq!(failure.json()["error"]["kind"], "store");
    assert_has(failure.exited(1).stderr, "state.db");
    project.run(&["resume", "--session", "s"]);
    let runs = project.json(&["session", "list"])[0]["run_count"]
        .as_u64()
        .unwrap() as usize;
    assert!(done > 0 && runs > done);
    assert_eq!(project.get("n"), runs);
}
