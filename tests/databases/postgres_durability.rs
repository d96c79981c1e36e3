//! What was reported done survives a paused host, and a PostgreSQL that restarts or crashes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use toolcell::ErrorKind;

use crate::support::*;

#[test]
fn a_host_paused_past_its_lease_cannot_commit() {
    let db = Db::postgres();
    let gate = Arc::new(std::sync::Barrier::new(2));
    let (held, is_first) = (gate.clone(), AtomicBool::new(true));
    let site = Server::new(move |_| {
        if is_first.swap(false, SeqCst) {
            held.wait();
        }
        Answer::new(200, "")
    });
    let project = Project::new(&format!(
        "{}[plugins.world]\npath = '@world/rust@'\ntools = ['sample']\nwrite = ['session:n']\nhttp = ['{}']",
        db.setting(),
        site.url
    ));
    let paused = project.spawn(&["run", "--session", "s", &format!("sample {}", site.url)]);
    wait_until(|| site.received().len() == 1);
    paused.signal(libc::SIGSTOP);
    gate.wait();

    assert_eq!(
        project.json(&["resume", "--session", "s"])["status"],
        "completed"
    );
    project
        .run(&["state", "set", "--session", "s", "n:=100"])
        .succeeded();
    let before = project.json(&["session", "export", "s"]);
    paused.signal(libc::SIGCONT);
    paused.finish().refused(1, &["lease ran out"]);
    assert_eq!(
        (project.get("n"), project.json(&["session", "export", "s"])),
        (json!(100), before)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn restarting_postgres_under_load_loses_nothing_that_was_reported_done() {
    let mut server = Postgres::start(&[]);
    let agent = obedient()
        .db(server.url("lease=2s"))
        .history(toolcell::History::all().runs(0))
        .plugin("probe", probe())
        .build()
        .await
        .unwrap();
    let (done, stop) = (
        Arc::new(AtomicU64::new(0)),
        Arc::new(AtomicBool::new(false)),
    );
    let work = |index| {
        let (session, done, stop) = (
            agent.session(format!("s{index}")),
            done.clone(),
            stop.clone(),
        );
        tokio::spawn(async move {
            let mut reported = Vec::new();
            while !stop.load(SeqCst) {
                match session
                    .run(json!([["increment", {"key": "app:n"}]]).to_string())
                    .await
                {
                    Ok(run) => reported.extend(
                        run.calls
                            .into_iter()
                            .inspect(|_| _ = done.fetch_add(1, SeqCst)),
                    ),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Store, "{error}"),
                }
            }
            (session, reported)
        })
    };
    let workers: Vec<_> = (0..4).map(work).collect();
    for restarts_left in (0..4).rev() {
        let goal = done.load(SeqCst) + 20;
        wait_until(|| done.load(SeqCst) >= goal);
        if restarts_left > 0 {
            server.restart(&[]);
        }
    }
    stop.store(true, SeqCst);
    let mut counts = Vec::new();
    for worker in workers {
        let (session, reported) = worker.await.unwrap();
        let stored: Vec<_> = session
            .transcript()
            .await
            .unwrap()
            .runs
            .into_iter()
            .flat_map(|run| run.calls)
            .collect();
        assert!(reported.iter().all(|call| stored.contains(call)));
        counts.extend(stored.iter().flat_map(|call| call.result().ok()?.as_u64()));
    }
    counts.sort_unstable();
    assert_eq!(
        counts,
        Vec::from_iter(1..=agent.stored().get("app:n").await.unwrap().unwrap())
    );
}

#[test]
fn a_completed_run_survives_a_crash_of_a_postgres_that_does_not_wait_for_the_disk() {
    let lazy = ["synchronous_commit=off", "wal_writer_delay=10s"];
    let mut server = Postgres::start(&lazy);
    let project = Project::probe(&format!("db = '{}'", server.url("lease=3s")));
    // The server writes its log early now and then, so one crash might lose nothing by luck.
    for session in ["first", "second", "third", "fourth"] {
        project
            .run(&["run", "--session", session, "increment session:n 0"])
            .succeeded();
        server.crash();

        server.restart(&lazy);
        let shown = project.json(&["session", "show", session]);
        assert_eq!(shown["runs"][0]["status"], "completed", "{shown}");
        let stored = project.json(&["state", "get", "--session", session]);
        assert_eq!(stored, json!({"n": 1}));
    }
}

#[test]
fn postgres_commits_wait_for_the_disk_and_keep_a_stricter_default() {
    let server = Postgres::start(&[]);
    let project = Project::probe(&format!("db = '{}'", server.url("")));
    project.say("hello");
    // A deferred trigger runs as its transaction commits, so it sees the setting that counts.
    server.sql(
        "CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (current_setting('synchronous_commit'));
            RETURN NULL;
        END $$",
    );
    for table in ["toolcell_journal", "toolcell_state"] {
        server.sql(&format!(
            "CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON {table}
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()"
        ));
    }
    let settings_used = |default: &str| {
        server.sql(&format!(
            "TRUNCATE seen; ALTER ROLE test SET synchronous_commit = '{default}'"
        ));
        project.say("increment session:n 0");
        project.run(&["state", "set", "app:n:=1"]).succeeded();
        project.run(&["session", "delete", "s"]).succeeded();
        server.sql("SELECT DISTINCT setting FROM seen")
    };

    assert_eq!(settings_used("remote_apply"), "remote_apply");
    assert_eq!(settings_used("on"), "on");
    let raised = settings_used("off");
    assert!(matches!(&*raised, "local" | "on"), "it was `{raised}`");
}
