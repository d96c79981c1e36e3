//! Export, import, fork and erasure.

use crate::support::*;

on_both_stores!(
    a_bad_import_changes_nothing,
    a_fork_has_the_state_of_its_run,
    erasure_leaves_nothing_behind
);

/// A session with history, state, a trace that names a value by hash, and a `user` and an `app` write.
fn lived_in(db: &Db) -> Project {
    let project = Project::probe(&db.setting());
    project
        .run(&[
            "state",
            "set",
            "--session",
            "s",
            "--user",
            "ada",
            &format!("big={}", "private ".repeat(100)),
        ])
        .succeeded();
    for message in [
        "increment session:n 0",
        r#"ops [{"get": "session:big"}, {"set": "user:u", "value": "personal"}]"#,
        "increment app:n 0",
        "increment session:n 0",
    ] {
        project
            .run(&["run", "--session", "s", "--user", "ada", message])
            .succeeded();
    }
    project
}

#[test]
fn an_export_goes_from_sqlite_to_postgres_and_back_unchanged() {
    let [first, postgres, last] = [Db::sqlite(), Db::postgres(), Db::sqlite()];
    let project = lived_in(&first);
    let (export, shown) = (
        project.run(&["session", "export", "s"]).stdout,
        project.json(&["session", "show", "s"]),
    );
    project.write("s.json", &export);
    for url in [postgres.url(), last.url()] {
        project
            .run(&["--db", &url, "session", "import", "s.json"])
            .succeeded();
        project.write(
            "s.json",
            project
                .run(&["--db", &url, "session", "export", "s"])
                .stdout,
        );
        assert_eq!(project.read("s.json"), export);
        assert_eq!(project.json(&["--db", &url, "session", "show", "s"]), shown);
        assert_eq!(
            project.json(&["--db", &url, "state", "get", "--session", "s"]),
            project.get("*")
        );
        assert_eq!(
            [["--user", "ada"], ["--", "app:*"]].map(|whose| project
                .run(&[&["--db", &url, "state", "get"], &whose[..]].concat())
                .json()),
            [json!({}), json!({})]
        );
        assert_eq!(
            project.json(&["--db", &url, "replay", "--session", "s"])["same"],
            4
        );
    }
}

async fn a_bad_import_changes_nothing(db: Db) {
    let project = lived_in(&db);
    let export = project.json(&["session", "export", "s"]);
    let with = |change: &dyn Fn(&mut Value)| {
        let mut export = export.clone();
        change(&mut export);
        export.to_string()
    };
    for (text, message) in [
        (
            with(&|export| export["agent"] = json!("other")),
            "of agent `other`",
        ),
        (
            with(&|export| (export["version"], export["journal"]) = (json!(3), json!("new"))),
            "has version 3",
        ),
        (with(&|export| export["blobs"] = json!({})), "is missing"),
        (
            with(&|export| drop(export["journal"].as_array_mut().unwrap().remove(3))),
            "out of place",
        ),
        (export.to_string()[..500].to_owned(), "cut short"),
        (
            with(&|export| export["state"]["n"] = json!("x".repeat(1 << 20))),
            "over the limit",
        ),
        (
            with(&|export| export["journal"][1]["start"]["message"] = json!(null)),
            "out of place",
        ),
        (String::new(), "cut short"),
        ("{}".into(), "not a Toolcell session export"),
    ] {
        project.write("bad.json", text);
        project
            .run(&["session", "import", "bad.json", "--as", "new"])
            .refused(2, &[message]);
    }
    project.write(
        "same.json",
        with(&|export| export["state"]["n"] = json!(99)),
    );
    project
        .run(&["session", "import", "same.json"])
        .refused(2, &["session `s` already exists", "--as"]);
    assert_eq!(
        (
            project.json(&["session", "list"]).as_array().unwrap().len(),
            project.get("n")
        ),
        (1, json!(2))
    );

    project
        .run(&["session", "import", "same.json", "--as", "edited"])
        .succeeded();
    assert_eq!(
        project.json(&["session", "export", "edited"])["state"]["n"],
        99
    );
}

async fn a_fork_has_the_state_of_its_run(db: Db) {
    let project = lived_in(&db);
    let third = project.json(&["session", "show", "s"])["runs"][2]["run"]
        .as_str()
        .unwrap()
        .to_owned();
    project
        .run(&["session", "fork", "s", "--at", &third, "--as", "branch"])
        .succeeded();
    project
        .run(&["session", "fork", "s", "--at", "nope", "--as", "other"])
        .refused(2, &["has no run `nope`"]);
    project.run(&["session", "delete", "s"]).succeeded();
    assert_eq!(
        project.json(&[
            "run",
            "--session",
            "branch",
            "--user",
            "ada",
            "increment session:n 0"
        ])["output"],
        "2"
    );
    assert_eq!(
        (
            project.json(&["replay", "--session", "branch"])["same"].clone(),
            project.get("app:n")
        ),
        (json!(4), json!(1))
    );
}

async fn erasure_leaves_nothing_behind(db: Db) {
    let project = lived_in(&db);
    // While another process has a SQLite database open, its write-ahead log is not removed.
    let mut bystander = project.spawn(&["chat", "--session", "kept", "--user", "bob"]);
    bystander.ask(r#"ops [{"set": "user:u", "value": "bobs own"}]"#);
    project
        .run(&[
            "run",
            "--session",
            "second",
            "--user",
            "ada",
            "hello, this is confidential",
        ])
        .succeeded();
    let traces = ["private", "personal", "confidential", "\"ada\""];
    assert!(traces.iter().all(|text| db.holds(text)));
    assert_eq!(
        project.json(&["user", "delete", "ada"]),
        json!({"deleted": ["s", "second"]})
    );
    assert_eq!(traces.map(|text| db.holds(text)), [false; 4]);
    assert_eq!(
        (project.get("app:n"), db.holds("bobs own")),
        (json!(1), true)
    );

    bystander.ask("hello, this is stale");
    assert_eq!(
        project.json(&["session", "prune", "--older-than", "30d"]),
        json!({"deleted": []})
    );
    assert_eq!(
        project.json(&["session", "prune", "--older-than", "0s"]),
        json!({"deleted": ["kept"]})
    );
    assert!(!db.holds("this is stale"));
    assert_eq!(
        project.json(&["state", "get", "--user", "bob"]),
        json!({"u": "bobs own"})
    );
}
