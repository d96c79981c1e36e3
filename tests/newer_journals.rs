//! Journals in which a newer Toolcell wrote records and fields that this one does not know.

use sha2::{Digest, Sha256};

use crate::support::*;

on_both_stores!(
    a_session_works_with_unknown_records_in_its_ended_runs,
    export_and_fork_keep_unknown_records,
    export_and_fork_keep_unknown_fields,
    import_keeps_unknown_records,
    import_keeps_unknown_fields,
    a_run_with_unknown_fields_is_resumed,
    an_open_run_with_an_unknown_record_is_left_for_a_newer_toolcell
);

/// Numbers that would lose digits if they were parsed and written again.
const DIGITS: &str = "[1.10,18446744073709551617]";

/// The blob that only the unknown records or fields name.
const BLOB: &str = r#"{"kept":"by its hash","price":19.90}"#;

/// The text that opens each object in which a field is planted, at every depth of known records.
const OPENINGS: [&str; 15] = [
    r#""edit":{"#,
    r#""start":{"#,
    r#""hooks":{"#,
    r#""activity":{"#,
    r#""reply":{"#,
    r#""calls":[{"#,
    r#""usage":{"#,
    r#""waiting":{"#,
    r#""decision":{"#,
    r#""call":{"#,
    r#""error":{"#,
    r#""trace":{"#,
    r#""http":[{"#,
    r#""request":{"#,
    r#""end":{"#,
];

fn blob_hash() -> String {
    format!("{:x}", Sha256::digest(BLOB))
}

/// What each unknown record and field holds.
fn contents() -> String {
    let hash = blob_hash();
    format!(r#"{{"digits":{DIGITS},"nested":[{{"sha256":"{hash}"}}]}}"#)
}

fn unknown_record() -> String {
    format!(r#"{{"novelty":{}}}"#, contents())
}

fn with_unknown_field(opening: &str) -> String {
    format!(r#"{opening}"novelty":{},"#, contents())
}

fn export(project: &Project, session: &str) -> String {
    project
        .run(&["session", "export", session])
        .succeeded()
        .stdout
}

fn records(export: &str) -> Vec<Value> {
    let export: Value = export.parse().unwrap();
    export["journal"].as_array().unwrap().clone()
}

/// An agent whose session `s` has three ended runs of one call each, and all of the [`OPENINGS`].
fn lived_in(db: &Db) -> Project {
    let site = Server::answering([Answer::new(200, "long ".repeat(100))]);
    let project = Project::probe(&format!(
        "{}
        [[hooks]]
        on = 'before_run'
        tool = 'hook'

        [plugins.world]
        path = '@world/rust@'
        tools = ['request']
        approve = ['request']
        http = ['{}']",
        db.setting(),
        site.url
    ));
    project
        .run(&["state", "set", "--session", "s", "n:=1"])
        .succeeded();
    project.say("increment session:n 0");
    project.say(r#"ops [{"fail": "no"}]"#);
    let waiting = project.say(&format!("GET {}", site.url));
    let id = pending_id(&waiting);
    project
        .run(&["resume", "--session", "s", "--approve", &id])
        .succeeded();

    let export = export(&project, "s");
    for opening in OPENINGS {
        assert_has(&export, opening);
    }
    project
}

/// What a newer Toolcell added to a journal.
#[derive(Clone, Copy)]
enum Novelty {
    /// A record of an unknown kind, before the end of each run.
    Records,
    /// An unknown field in each of the [`OPENINGS`].
    Fields,
}

impl Novelty {
    /// Adds it to the text of an export that already has some blob.
    fn plant_in_export(self, export: &str) -> String {
        let blobs = format!(r#""blobs":{{"{}":{BLOB},"#, blob_hash());
        let mut export = export.replace(r#""blobs":{"#, &blobs);
        match self {
            Self::Records => {
                let before_the_end = format!(r#"{},{{"end":"#, unknown_record());
                export = export.replace(r#"{"end":"#, &before_the_end);
            }
            Self::Fields => {
                for opening in OPENINGS {
                    export = export.replace(opening, &with_unknown_field(opening));
                }
            }
        }
        export
    }

    /// Adds it to the only session of a database. Returns the export that the session should have.
    fn plant_in_database(self, db: &Db, project: &Project) -> String {
        let before = export(project, "s");
        insert_blob(db);
        match self {
            Self::Records => {
                for (position, record) in records(&before).iter().enumerate().rev() {
                    if record.get("end").is_some() {
                        insert_unknown_record(db, position);
                    }
                }
            }
            Self::Fields => {
                for opening in OPENINGS {
                    let planted = with_unknown_field(opening);
                    execute(
                        db,
                        &format!(
                            "UPDATE toolcell_journal SET record = replace(record, '{opening}', '{planted}')"
                        ),
                    );
                }
            }
        }
        self.plant_in_export(&before)
    }
}

fn insert_blob(db: &Db) {
    let hash = blob_hash();
    let sql = format!(
        "INSERT INTO toolcell_texts (hash, value) VALUES ('{hash}', '{BLOB}') ON CONFLICT DO NOTHING;
        INSERT INTO toolcell_text_uses (session, hash) SELECT serial, '{hash}' FROM toolcell_sessions"
    );
    execute(db, &sql);
}

/// Puts the record at a position of the only session, in the run of the record before it.
fn insert_unknown_record(db: &Db, position: usize) {
    let record = unknown_record();
    // The later records move up by way of negative positions, so that no two ever share one.
    let sql = format!(
        "UPDATE toolcell_journal SET position = -position - 1 WHERE position >= {position};
        UPDATE toolcell_journal SET position = -position WHERE position < 0;
        INSERT INTO toolcell_journal (session, run, position, record)
            SELECT session, run, {position}, '{record}' FROM toolcell_journal
            WHERE position = {position} - 1;
        UPDATE toolcell_sessions SET records = records + 1"
    );
    execute(db, &sql);
}

/// Checks that a session's journal begins with that of the export `planted`, to the digit, and
/// that it has the blob.
#[track_caller]
fn assert_kept(project: &Project, session: &str, planted: &str) {
    let export = export(project, session);
    let kept = records(&export);
    for (position, record) in records(planted).iter().enumerate() {
        assert_eq!(kept.get(position), Some(record), "record {position}");
    }
    assert_eq!(
        export.matches(DIGITS).count(),
        planted.matches(DIGITS).count()
    );
    assert_has(&export, &format!(r#""{}":{BLOB}"#, blob_hash()));
}

/// Checks that a copy of the lived-in session is shown, is replayed, and takes a new message.
#[track_caller]
fn assert_works(project: &Project, session: &str, runs: &Value) {
    project.run(&["session", "show", session]).succeeded();
    let shown = project.json(&["session", "show", session]);
    assert_eq!(shown["runs"].as_array().unwrap().len(), 3);
    for (index, run) in runs.as_array().unwrap().iter().enumerate() {
        for field in ["run", "status", "output", "calls"] {
            assert_eq!(shown["runs"][index][field], run[field]);
        }
    }
    assert_eq!(project.json(&["replay", "--session", session])["same"], 3);
    let run = project.json(&["run", "--session", session, "increment session:n 0"]);
    assert_eq!(run["output"], "3");
}

fn runs(project: &Project) -> Value {
    project.json(&["session", "show", "s"])["runs"].clone()
}

async fn a_session_works_with_unknown_records_in_its_ended_runs(db: Db) {
    let project = lived_in(&db);
    let runs = runs(&project);
    let planted = Novelty::Records.plant_in_database(&db, &project);
    assert_works(&project, "s", &runs);
    assert_kept(&project, "s", &planted);
}

fn assert_export_and_fork_keep(db: &Db, novelty: Novelty) {
    let project = lived_in(db);
    let runs = runs(&project);
    let planted = novelty.plant_in_database(db, &project);
    assert_kept(&project, "s", &planted);

    let last_run = runs[2]["run"].as_str().unwrap();
    project
        .run(&["session", "fork", "s", "--at", last_run, "--as", "fork"])
        .succeeded();
    project.run(&["session", "delete", "s"]).succeeded();
    assert_works(&project, "fork", &runs);
    assert_kept(&project, "fork", &planted);
}

async fn export_and_fork_keep_unknown_records(db: Db) {
    assert_export_and_fork_keep(&db, Novelty::Records);
}

async fn export_and_fork_keep_unknown_fields(db: Db) {
    assert_export_and_fork_keep(&db, Novelty::Fields);
}

fn assert_import_keeps(db: &Db, novelty: Novelty) {
    let project = lived_in(db);
    let runs = runs(&project);
    let planted = novelty.plant_in_export(&export(&project, "s"));
    project.write("newer.json", &planted);
    project
        .run(&["session", "import", "newer.json", "--as", "copy"])
        .succeeded();
    assert_works(&project, "copy", &runs);
    assert_kept(&project, "copy", &planted);
}

async fn import_keeps_unknown_records(db: Db) {
    assert_import_keeps(&db, Novelty::Records);
}

async fn import_keeps_unknown_fields(db: Db) {
    assert_import_keeps(&db, Novelty::Fields);
}

/// Starts a run of the lived-in session that waits to reach its site, and returns the call's id.
fn begin_waiting(project: &Project) -> String {
    let url = runs(project)[2]["calls"][0]["args"]["url"].clone();
    let waiting = project.say(&format!("GET {}", url.as_str().unwrap()));
    pending_id(&waiting)
}

async fn a_run_with_unknown_fields_is_resumed(db: Db) {
    let project = lived_in(&db);
    let id = begin_waiting(&project);
    let planted = Novelty::Fields.plant_in_database(&db, &project);
    let run = project.json(&["resume", "--session", "s", "--reject", &id]);
    assert_eq!(run["status"], "completed");
    assert_kept(&project, "s", &planted);
}

async fn an_open_run_with_an_unknown_record_is_left_for_a_newer_toolcell(db: Db) {
    let project = lived_in(&db);
    let id = begin_waiting(&project);
    let length = records(&export(&project, "s")).len();
    insert_blob(&db);
    // The record is not the run's last, so a host cannot find it by looking only there.
    insert_unknown_record(&db, length - 1);
    let export_before = project.run(&["session", "export", "s"]);
    let state_before = project.get("*");

    for command in [
        &["resume", "--session", "s"][..],
        &["resume", "--session", "s", "--approve", &id],
        &["resume", "--session", "s", "--reject", &id],
        &["run", "--session", "s", "increment session:n 0"],
    ] {
        let output = project.run(command);
        assert_has(&output.stderr, "a newer Toolcell");
        assert_ne!(output.code, Some(0), "{command:?}");
    }
    assert_eq!(export(&project, "s"), export_before.succeeded().stdout);
    assert_eq!(project.get("*"), state_before);
}

#[test]
fn an_export_has_version_2() {
    let project = Project::new("");
    project.say("hello");
    assert_eq!(project.json(&["session", "export", "s"])["version"], 2);
}
