//! A database of the first release is migrated whole, or not at all.

use std::os::unix::fs::PermissionsExt;

use toolcell::{AgentBuilder, Status};

use crate::formats::{fixture, project};
use crate::support::*;

on_both_stores!(
    a_waiting_run_and_an_interrupted_run_finish,
    check_leaves_format_1_and_serve_migrates_it,
    the_first_release_can_write_nothing_afterwards
);

/// What the first release stores of a run with the idempotency key `m1`, before the model replies.
const INTERRUPTED_RUN: &str = r#"
INSERT INTO toolcell_journal VALUES (7, 1, 0, '{"start":{"run":"b999be10e5e958ea1c2ebe1e95c59ce3","at":"2026-12-25T15:37:24.483Z","model":"script//srv/shop/model.toml","message":"increment session:n 0"}}');
INSERT INTO toolcell_journal VALUES (7, 1, 1, '{"hook":{"id":"hook:before_run","tool":"before_run","args":{},"ok":true,"reads":["config:fail","config:verdict"],"writes":{"session:seen/before_run":{"on":"before_run","message":"increment session:n 0"}},"deletes":[],"logs":"hooked before_run\n","effect":false,"ms":5.471}}');
INSERT INTO toolcell_sessions VALUES ('test', 'interrupted', NULL, 7, 1, 2, 1798213044522, 1798213044554);
INSERT INTO toolcell_state VALUES ('test', 'session', 'interrupted', 'seen/before_run', '{"on":"before_run","message":"increment session:n 0"}');
"#;

/// Fills the database as the first release did, and returns an agent's folder that names it.
fn first_release(db: &Db) -> Project {
    let dump = match db {
        Db::Sqlite(_) => "sqlite.sql",
        Db::Postgres(_) => "postgres.sql",
    };
    execute(db, &fixture(dump));
    execute(db, INTERRUPTED_RUN);
    project(db)
}

fn format_of(db: &Db) -> String {
    match db {
        Db::Sqlite(_) => select(db, "SELECT user_version FROM pragma_user_version"),
        Db::Postgres(_) => select(db, "SELECT version FROM toolcell_format"),
    }
}

/// All that the database holds, in a form that is the same in both formats.
fn contents(db: &Db) -> [String; 4] {
    let (agent, blobs) = match &*format_of(db) {
        "1" => ("agent", "toolcell_blobs"),
        _ => (
            "agent_name",
            "toolcell_text_uses JOIN toolcell_texts USING (hash)",
        ),
    };
    let rows = |columns: &str, tables: &str| {
        let line = columns.replace(' ', " || ' ' || ");
        let found = select(db, &format!("SELECT {line} FROM {tables}"));
        let mut lines: Vec<&str> = found.lines().collect();
        lines.sort_unstable();
        lines.join("\n")
    };
    let head = format!("{agent} name coalesce(owner,'') serial runs records created updated");
    [
        rows(&head, "toolcell_sessions"),
        rows("session run position record", "toolcell_journal"),
        rows(&format!("{agent} scope owner name value"), "toolcell_state"),
        rows("session hash value", blobs),
    ]
}

fn statuses(db: &Db) -> String {
    select(db, "SELECT status FROM toolcell_sessions ORDER BY name").replace('\n', " ")
}

async fn a_waiting_run_and_an_interrupted_run_finish(db: Db) {
    let project = first_release(&db);
    let before = contents(&db);

    project.run(&["session", "list"]).succeeded();
    assert_eq!(format_of(&db), "2");
    assert_eq!(contents(&db), before);
    assert_eq!(statuses(&db), "open idle waiting");

    // The model asks for two payments, one after the other.
    let mut run = project.json(&["session", "show", "waiting"])["runs"][0].clone();
    for _ in 0..2 {
        let id = pending_id(&run);
        run = project.json(&["resume", "--session", "waiting", "--reject", &id]);
    }
    assert_eq!(run["status"], "completed", "{run}");

    // The key finds the interrupted run, which goes on. A new run would be the session's second.
    let builder = AgentBuilder::from_file(project.path("agent.toml"));
    let agent = builder.build().await.unwrap();
    let session = agent.session("interrupted").idempotency_key("m1");
    let run = session.run("increment session:n 0").await.unwrap();
    assert_eq!(run.status, Status::Completed);
    assert_eq!(results(&run), json!([1]));
    assert_eq!(session.transcript().await.unwrap().runs.len(), 1);
    assert_eq!(statuses(&db), "idle idle idle");
}

async fn check_leaves_format_1_and_serve_migrates_it(db: Db) {
    let project = first_release(&db);

    assert_has(
        project.run(&["check"]).succeeded().stdout,
        "will be migrated",
    );
    assert_eq!(project.json(&["check"])["needs_migration"], true);
    assert_eq!(format_of(&db), "1");

    let _server = project.serve(&[]);
    assert_eq!(format_of(&db), "2");
    assert_eq!(project.json(&["check"])["needs_migration"], false);
}

/// The first release's statements that write, but for two that change the journal. It sends those
/// only in a transaction with one that changes `toolcell_sessions`.
const OLD_WRITES: [&str; 7] = [
    "INSERT INTO toolcell_sessions VALUES ('test', 'new', NULL, 1, 0, 0, 0, 0)
     ON CONFLICT (agent, name) DO UPDATE SET owner = excluded.owner, runs = excluded.runs",
    "DELETE FROM toolcell_sessions WHERE agent = 'test' AND name = 's'",
    "INSERT INTO toolcell_state VALUES ('test', 'app', '', 'total', '2')
     ON CONFLICT (agent, scope, owner, name) DO UPDATE SET value = excluded.value",
    "DELETE FROM toolcell_state WHERE agent = 'test' AND scope = 'app' AND owner = '' AND name = 'total'",
    "DELETE FROM toolcell_state WHERE agent = 'test' AND scope = 'user' AND owner = 'ada'",
    "INSERT INTO toolcell_blobs VALUES (1, 'hash', 'null') ON CONFLICT DO NOTHING",
    "DELETE FROM toolcell_blobs WHERE session = 1",
];

async fn the_first_release_can_write_nothing_afterwards(db: Db) {
    let project = first_release(&db);
    for sql in OLD_WRITES {
        execute(&db, &format!("BEGIN; {sql}; ROLLBACK"));
    }

    project.run(&["session", "list"]).succeeded();

    for sql in OLD_WRITES {
        match &db {
            Db::Sqlite(_) => assert!(db.connect().execute_batch(sql).is_err(), "{sql}"),
            Db::Postgres(server) => {
                server.sql(&format!(
                    "DO $$ BEGIN {sql}; RAISE 'it was written';
                     EXCEPTION WHEN undefined_column OR undefined_table THEN NULL; END $$"
                ));
            }
        }
    }
}

/// Adds a megabyte of values, of which each is used by two sessions.
fn add_filler(db: &Db) {
    execute(
        db,
        "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 499)
         INSERT INTO toolcell_blobs SELECT n % 2, printf('%064d', n / 2), printf('1%02000d', n / 2) FROM numbers",
    );
}

/// Lists the sessions, under a limit on the size of files. `prelude` is the shell's first command.
fn list_with_file_limit(project: &Project, prelude: &str, blocks: usize) -> Output {
    let script = format!(r#"{prelude}; ulimit -f {blocks}; exec "$0" session list --json"#);
    let args = ["-c", &script, env!("CARGO_BIN_EXE_toolcell")];
    Output::of(&mut project.program("sh", &args))
}

/// The system kills a process that writes past its limit on file size. Raising that limit step by
/// step therefore kills the migration at points all through its temporary file and its log.
#[test]
fn killing_a_migration_of_sqlite_loses_nothing() {
    let db = Db::sqlite();
    let project = first_release(&db);
    add_filler(&db);
    let before = contents(&db);

    let mut kills_inside = 0;
    let mut kills_with_a_log = 0;
    let mut blocks = 96;
    while format_of(&db) == "1" {
        let output = list_with_file_limit(&project, "ulimit -c 0", blocks);
        assert!(matches!(output.code, None | Some(0)), "{output:?}");
        let log = std::fs::metadata(format!("{}-wal", db.url()));
        let has_a_log = log.is_ok_and(|log| log.len() > 0);
        if output.code.is_none() && format_of(&db) == "1" {
            kills_inside += 1;
            kills_with_a_log += usize::from(has_a_log);
        }
        assert!(contents(&db) == before, "at {blocks} blocks");
        blocks += blocks / 2;
    }

    assert!(kills_inside >= 5, "{kills_inside}");
    assert!(kills_with_a_log > 0);
    assert_eq!(select(&db, "SELECT * FROM pragma_integrity_check"), "ok");
    assert_eq!(statuses(&db), "open idle waiting");
}

/// Stalls whichever change to the tables' shape brings the sequence to 0.
const STALL: &str = "
    CREATE SEQUENCE steps_left INCREMENT -1 MINVALUE -1000 MAXVALUE 1000;
    CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('steps_left') = 0 THEN PERFORM pg_sleep(600); END IF;
    END $$;
    CREATE EVENT TRIGGER stall ON ddl_command_end EXECUTE FUNCTION stall()";

#[test]
fn killing_a_migration_of_postgres_at_each_step_loses_nothing() {
    let db = Db::postgres();
    let project = first_release(&db);
    let before = contents(&db);
    execute(&db, STALL);
    let stalled = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

    let mut kills = 0;
    loop {
        execute(&db, &format!("SELECT setval('steps_left', {})", kills + 1));
        let mut process = project.spawn(&["session", "list"]);
        let is_stalled = || select(&db, &format!("SELECT count(*) {stalled}")) != "0";
        wait_until(|| !process.is_running() || is_stalled());
        if !process.is_running() {
            process.finish().succeeded();
            break;
        }
        drop(process);
        execute(
            &db,
            &format!("SELECT pg_terminate_backend(pid, 60000) {stalled}"),
        );
        kills += 1;
        assert_eq!(format_of(&db), "1");
    }

    // Each try began from what the one before it left, so a loss at any step would show here.
    assert!(kills >= 10, "{kills}");
    assert_eq!(format_of(&db), "2");
    assert_eq!(contents(&db), before);
    assert_eq!(statuses(&db), "open idle waiting");
}

#[test]
fn a_sqlite_file_that_cannot_be_migrated_can_be_read() {
    let db = Db::sqlite();
    let project = first_release(&db);
    add_filler(&db);
    // With no log, SQLite makes no other file that would share this one's mode.
    execute(&db, "PRAGMA journal_mode = DELETE");
    let set_mode = |mode| std::fs::set_permissions(db.url(), PermissionsExt::from_mode(mode));
    let export = || project.run(&["session", "export", "s"]).succeeded().stdout;

    set_mode(0o444).unwrap();
    let before = std::fs::read(db.url()).unwrap();
    let exported = export();
    let listed = project.json(&["session", "list"]);
    project.run(&["run", "hello"]).refused(2, &["is read-only"]);
    assert!(std::fs::read(db.url()).unwrap() == before);

    // With its signal ignored, a limit on file size fails writes as a full disk does.
    set_mode(0o644).unwrap();
    execute(&db, "PRAGMA journal_mode = WAL");
    let on_a_full_disk = list_with_file_limit(&project, "trap '' XFSZ", 128);
    assert_eq!(on_a_full_disk.succeeded().json(), listed);
    assert_eq!(format_of(&db), "1");

    assert_eq!(export(), exported);
    assert_eq!(format_of(&db), "2");
}

#[test]
fn a_postgres_connection_that_may_not_migrate_is_told_what_to_do() {
    let db = Db::postgres();
    let project = first_release(&db);
    execute(
        &db,
        "CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
         CREATE ROLE frozen LOGIN SUPERUSER;
         ALTER ROLE frozen SET default_transaction_read_only = on",
    );
    let reader = db.url().replace("test@", "reader@");
    let frozen = db.url().replace("test@", "frozen@") + "&target_session_attrs=read-only";

    for url in [reader, frozen] {
        let output = project.run(&["--db", &url, "session", "list"]);
        output.refused(2, &["has format 1", "on the primary"]);
    }
    assert_eq!(format_of(&db), "1");
}
