//! What the tables hold: each session's status, its keyed runs, and values that are stored once.

use toolcell::{Agent, AgentBuilder, History, KeyRule, QueueModel, Reducer, Reply, Session};

use crate::support::*;

on_both_stores!(
    the_status_follows_the_latest_run,
    only_keyed_runs_are_indexed_and_only_while_they_are_stored,
    a_keyed_run_and_a_users_sessions_are_found_by_index,
    sessions_that_read_the_same_value_share_it,
    a_list_that_is_read_and_added_to_grows_the_database_in_proportion,
    erasure_leaves_only_what_another_session_uses
);

fn builder(db: &Db) -> AgentBuilder {
    obedient()
        .db(db.url())
        .history(History::all().runs(0))
        .plugin("probe", probe())
}

fn number(db: &Db, sql: &str) -> usize {
    select(db, sql).parse().unwrap()
}

/// A text that never repeats itself, and has characters of several lengths.
fn prose(word: &str, words: usize) -> String {
    let all: Vec<String> = (0..words).map(|nth| format!("{word}{nth}é😀")).collect();
    all.join(" ")
}

/// The call fails, which keeps the value that it read out of its result.
fn reading(key: &str) -> Value {
    json!(["ops", {"ops": [{"get": key}, {"fail": "no"}]}])
}

async fn read(session: &Session, key: &str) {
    let _ = calls(session, json!([reading(key)])).await;
}

/// The values that a session's records name, as its export has them.
async fn exported_values(session: &Session) -> Vec<Value> {
    let export: Value = session.export().await.unwrap().parse().unwrap();
    let blobs = export["blobs"].as_object().unwrap();
    blobs.values().cloned().collect()
}

fn bytes_of_texts(db: &Db) -> usize {
    let sql = "SELECT sum(octet_length(hash) + octet_length(coalesce(value, pieces))) FROM toolcell_texts";
    number(db, sql)
}

async fn the_status_follows_the_latest_run(db: Db) {
    let project = Project::probe(&db.setting());
    let agent_file = project.read("agent.toml");
    let approving = "[plugins.probe]\napprove = ['increment']";
    project.write(
        "agent.toml",
        agent_file.replace("[plugins.probe]", approving),
    );
    let status = |name: &str| {
        let sql = format!("SELECT status FROM toolcell_sessions WHERE name = '{name}'");
        select(&db, &sql)
    };
    let edit = || project.run(&["state", "set", "--session", "s", "m:=1"]);

    edit().succeeded();
    assert_eq!(status("s"), "idle");

    let waiting = project.say("increment session:n 600000");
    assert_eq!(status("s"), "waiting");
    edit().succeeded();
    assert_eq!(status("s"), "waiting");

    // A copy's last run is closed.
    let export = project.run(&["session", "export", "s"]).succeeded();
    project.write("s.json", export.stdout);
    let import = project.run(&["session", "import", "s.json", "--as", "copy"]);
    import.succeeded();
    assert_eq!(status("copy"), "idle");

    let id = pending_id(&waiting);
    let approved = project.spawn(&["resume", "--session", "s", "--approve", &id]);
    wait_until(|| status("s") == "open");
    drop(approved);

    assert_eq!(project.say("hello")["status"], "completed");
    assert_eq!(status("s"), "idle");
}

async fn only_keyed_runs_are_indexed_and_only_while_they_are_stored(db: Db) {
    let model = QueueModel::new();
    let builder = Agent::builder("test").db(db.url());
    let agent = builder.custom_model(model.clone()).build().await.unwrap();
    let keyed = |key: &str| agent.session("s").idempotency_key(key);
    let indexed = || select(&db, "SELECT run FROM toolcell_runs");

    model.push(Reply::text("one")).push(Reply::text("two"));
    let _ = agent.session("s").run("hello").await.unwrap();
    let first = keyed("a").run("hello").await.unwrap();
    assert_eq!(indexed(), "2");

    // The model has no reply, so this run is taken back.
    let _ = keyed("b").run("hello").await;
    assert_eq!(indexed(), "2");
    let head = "SELECT runs || ' ' || status FROM toolcell_sessions";
    assert_eq!(select(&db, head), "2 idle");

    let export = agent.session("s").export().await.unwrap();
    agent.session("s").delete().await.unwrap();
    assert_eq!(indexed(), "");

    let imported = agent.import(&export, None).await.unwrap();
    let repeated = keyed("a").run("hello").await.unwrap();
    assert_eq!(repeated.run, first.run);
    assert!(repeated.error.is_none());
    assert_eq!(imported.transcript().await.unwrap().runs.len(), 2);
}

fn plan(db: &Db, sql: &str) -> String {
    if let Db::Postgres(server) = db {
        return server.sql(&format!("EXPLAIN {sql}"));
    }
    let connection = db.connect();
    let explain = format!("EXPLAIN QUERY PLAN {sql}");
    let mut statement = connection.prepare(&explain).unwrap();
    let steps = statement.query_map([], |row| row.get::<_, String>(3));
    steps.unwrap().map(|step| step.unwrap() + "\n").collect()
}

async fn a_keyed_run_and_a_users_sessions_are_found_by_index(db: Db) {
    let agent = obedient().db(db.url()).build().await.unwrap();
    agent.session("s").create().await.unwrap();
    let numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)";
    execute(
        &db,
        &format!(
            "{numbers} INSERT INTO toolcell_journal SELECT 1, n, n, 'record' FROM numbers;
             {numbers} INSERT INTO toolcell_runs SELECT 1, 'id' || n, n FROM numbers;
             {numbers} INSERT INTO toolcell_sessions
                 SELECT 'test', 's' || n, 'user' || n, n, 0, 0, 0, 0, 'idle' FROM numbers;
             ANALYZE"
        ),
    );

    let keyed = plan(
        &db,
        "SELECT record FROM toolcell_journal WHERE session = 1
         AND run = (SELECT run FROM toolcell_runs WHERE session = 1 AND id = 'id7') ORDER BY position",
    );
    assert!(
        !keyed.contains("SCAN") && !keyed.contains("Seq Scan"),
        "{keyed}"
    );
    let users = plan(
        &db,
        "SELECT serial FROM toolcell_sessions WHERE agent_name = 'test' AND owner = 'user7' ORDER BY name",
    );
    assert_has(users, "toolcell_sessions_by_owner");
}

async fn sessions_that_read_the_same_value_share_it(db: Db) {
    let agent = builder(&db).build().await.unwrap();
    let value = prose("fare", 4000);
    agent.stored().set("app:fares", &value).await.unwrap();

    for nth in 0..73 {
        read(&agent.session(format!("s{nth}")), "app:fares").await;
    }

    let stored = bytes_of_texts(&db);
    assert!(stored < value.len() * 11 / 10, "{stored}");
    assert_eq!(exported_values(&agent.session("s72")).await, [json!(value)]);
}

async fn a_list_that_is_read_and_added_to_grows_the_database_in_proportion(db: Db) {
    let builder = builder(&db).state("log", KeyRule::new().reducer(Reducer::Append));
    let session = builder.build().await.unwrap().session("s");
    let journal = "SELECT sum(octet_length(record)) FROM toolcell_journal";
    let mut items = Vec::new();
    let mut sizes = Vec::new();
    for turn in 1..=200 {
        let item = prose(&format!("{turn}:"), 24);
        let append = json!(["ops", {"ops": [{"set": "session:log", "value": [item]}]}]);
        let _ = calls(&session, json!([append, reading("session:log")])).await;
        items.push(item);
        if turn == 20 || turn == 200 {
            sizes.push(bytes_of_texts(&db) + number(&db, journal));
        }
    }

    // With each version stored whole, ten times the turns take about 50 times the space.
    assert!(sizes[1] < 18 * sizes[0], "{sizes:?}");
    let versions = exported_values(&session).await;
    assert!(versions.contains(&json!(items)));
    assert!(versions.contains(&json!(items[..100])));
}

async fn erasure_leaves_only_what_another_session_uses(db: Db) {
    let agent = builder(&db).build().await.unwrap();
    let ada = agent.session("ada");
    let bob = agent.session("bob");
    let common = prose("common", 3000);
    let adas = format!("{common} {}", prose("secret", 1000));
    let bobs = format!("{common} {}", prose("public", 1000));
    for (session, value) in [
        (&ada, &adas),
        (&ada, &common),
        (&bob, &common),
        (&bob, &bobs),
    ] {
        agent.stored().set("app:list", value).await.unwrap();
        read(session, "app:list").await;
    }
    agent.stored().delete("app:list").await.unwrap();
    assert!(db.holds("secret"));

    ada.delete().await.unwrap();
    assert!(!db.holds("secret"));
    let kept = exported_values(&bob).await;
    assert_eq!(kept.len(), 2);
    assert!(kept.contains(&json!(common)) && kept.contains(&json!(bobs)));

    bob.delete().await.unwrap();
    assert!(!db.holds("common"));
    for table in ["toolcell_texts", "toolcell_text_uses"] {
        assert_eq!(number(&db, &format!("SELECT count(*) FROM {table}")), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn erasure_on_postgres_waits_for_a_commit_that_is_about_to_use_its_value() {
    let server = Postgres::start(&[]);
    let builder = obedient().db(server.url("")).plugin("probe", probe());
    let agent = builder.build().await.unwrap();
    let value = prose("fare", 100);
    agent.stored().set("app:fares", &value).await.unwrap();
    let old = agent.session("old");
    read(&old, "app:fares").await;
    // This holds a commit once it has found the value to be stored, and before it notes its use.
    server.sql(
        "CREATE TABLE go_on ();
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM go_on) LOOP PERFORM pg_sleep(0.05); END LOOP;
             RETURN NEW;
         END $$;
         CREATE TRIGGER hold BEFORE INSERT ON toolcell_text_uses FOR EACH ROW EXECUTE FUNCTION hold()",
    );
    let someone_waits_for = |event: &str| {
        let sql = format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'");
        server.sql(&sql) != "0"
    };

    let new = agent.session("new");
    let reader = tokio::spawn(async move { read(&new, "app:fares").await });
    wait_until(|| someone_waits_for("PgSleep"));
    let eraser = tokio::spawn(async move { old.delete().await });
    wait_until(|| eraser.is_finished() || someone_waits_for("advisory"));
    server.sql("INSERT INTO go_on DEFAULT VALUES");
    reader.await.unwrap();
    eraser.await.unwrap().unwrap();

    assert_eq!(exported_values(&agent.session("new")).await, [json!(value)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_on_postgres_takes_few_statements() {
    let server = Postgres::start(&["log_statement=all"]);
    let builder = obedient()
        .db(server.url("lease=1h"))
        .plugin("probe", probe());
    let session = builder.build().await.unwrap().session("s");

    let mut counts = Vec::new();
    for _ in 0..6 {
        let before = server.statements_logged();
        let _ = calls(
            &session,
            json!([["session_increment", {"key": "session:n"}]]),
        )
        .await;
        counts.push(server.statements_logged() - before);
    }

    // A turn that opens a connection, or makes the tables, takes more.
    let fewest = *counts.iter().min().unwrap();
    assert!((1..=12).contains(&fewest), "{counts:?}");
}
