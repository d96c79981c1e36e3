//! What each release stored must open whole in every later one. The files in `formats/N` were written in format N,
//! and hold every kind of record. Never change them: a new format gets a new folder.

mod format_2;

use crate::support::*;

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/formats/1").join(name)).unwrap()
}

/// A later release may show more fields, and no fewer.
#[track_caller]
fn assert_covers(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(members)) => {
            for (name, then) in members {
                assert_covers(
                    now.get(name)
                        .unwrap_or_else(|| panic!("{at}/{name} is gone")),
                    then,
                    &format!("{at}/{name}"),
                );
            }
        }
        (Value::Array(items), Value::Array(before)) if items.len() == before.len() => {
            items
                .iter()
                .zip(before)
                .enumerate()
                .for_each(|(nth, (now, then))| assert_covers(now, then, &format!("{at}/{nth}")));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

pub fn project(db: &Db) -> Project {
    Project::new(&(db.setting() + &fixture("agent.toml")))
}

/// The session's history, keys and traces are all there, and it can go on.
fn assert_whole(project: &Project) {
    assert_covers(
        &project.json(&["session", "show", "s"]),
        &fixture("shown.json").parse().unwrap(),
        "",
    );
    assert_covers(
        &project.get("*"),
        &fixture("export.json").parse::<Value>().unwrap()["state"],
        "state",
    );
    let [probe, world] = ["probe", "world/rust"].map(|name| guest(name).display().to_string());
    assert_eq!(
        project.json(&[
            "replay",
            "--session",
            "s",
            "--with",
            &probe,
            "--with",
            &world
        ])["same"],
        4
    );
    assert_eq!(
        project.json(&[
            "run",
            "--session",
            "s",
            "--user",
            "ada",
            "increment session:n 0"
        ])["output"],
        "2"
    );
}

fn assert_database_whole(db: &Db) {
    let project = project(db);
    assert_whole(&project);
    assert_eq!(
        project
            .run(&["state", "get", "--user", "ada", "user:id"])
            .stdout,
        "18446744073709551617\n"
    );
    assert_eq!(project.get("app:total"), 1);
    let waiting = &project.json(&["session", "show", "waiting"])["runs"][0]["pending"][0];
    let resumed = project.json(&[
        "resume",
        "--session",
        "waiting",
        "--reject",
        waiting["id"].as_str().unwrap(),
    ]);
    assert_eq!(resumed["calls"][0]["error"]["kind"], "rejected");
}

#[test]
fn a_sqlite_database_of_format_1_opens_whole() {
    let db = Db::sqlite();
    db.connect().execute_batch(&fixture("sqlite.sql")).unwrap();
    assert_database_whole(&db);
}

#[test]
fn a_postgres_database_of_format_1_opens_whole() {
    let server = Postgres::start(&[]);
    server.sql(&fixture("postgres.sql"));
    assert_database_whole(&Db::Postgres(server));
}

#[test]
fn an_export_of_version_1_imports_whole_even_after_a_json_tool_has_saved_it() {
    let reformatted = format!("{:#}", fixture("export.json").parse::<Value>().unwrap());
    for export in [fixture("export.json"), reformatted] {
        let db = Db::sqlite();
        let project = project(&db);
        project.write("s.json", export);
        project.run(&["session", "import", "s.json"]).succeeded();
        assert_whole(&project);
    }
}
