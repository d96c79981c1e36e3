//! The fixtures of format 2. A unit test in `journal/format/tests.rs` checks that their session `s`
//! has every kind of record.

use reqwest::Method;

use super::assert_covers;
use crate::serve::client::{Client, send};
use crate::source::with_new_cache;
use crate::streams::says;
use crate::support::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/formats/2").join(name)).unwrap()
}

fn parsed(name: &str) -> Value {
    fixture(name).parse().unwrap()
}

/// The fixtures' agent, with `model` in place of the server that answered it then.
fn project(db: &Db, model: &Server) -> Project {
    let project = Project::new(&(db.setting() + &fixture("agent.toml")));
    project.write("tools.py", fixture("tools.py"));
    project
        .with_env("MODEL_URL", &model.url)
        .with_env("OPENAI_API_KEY", "key")
        .with_env("TOOLCELL_CACHE", compiler_cache().display())
}

/// The history, keys, attachments and traces of `s` are all there.
fn assert_whole(project: &Project) {
    let shown = project.json(&["session", "show", "s"]);
    assert_covers(&shown, &parsed("shown.json"), "");

    let exported = parsed("export.json");
    assert_covers(&project.get("*"), &exported["state"], "state");
    let price = project.run(&["state", "get", "--session", "s", "price"]);
    assert_eq!(price.stdout, "19.90\n");
    let again = project.json(&["session", "export", "s"]);
    for part in ["journal", "blobs"] {
        assert_covers(&again[part], &exported[part], part);
    }

    let replayed = project.json(&["replay", "--session", "s", "--with", "tools.py"]);
    assert_eq!(replayed["same"], 15, "{replayed}");
    assert_eq!(replayed["differ"], 0, "{replayed}");
}

/// `s` knows its keyed run and its standalone calls again, and goes on from its compaction.
async fn assert_goes_on(client: &Client, model: &Server) {
    let keyed = client
        .request(Method::POST, "/v1/sessions/s/runs")
        .header("Idempotency-Key", "once")
        .json(&json!({"message": "Say it once.", "user": "ada"}));
    assert_eq!(send(keyed).await.body["output"], "Only once.");
    assert!(model.received().is_empty());

    for (id, counts) in [("second", [6, 2]), ("new", [7, 3])] {
        let call = json!({"tool": "count", "id": id, "run": "shared", "user": "ada"});
        let outcome = client.post("/v1/sessions/s/calls", call).await.body;
        assert_eq!(outcome["result"], json!(counts), "{outcome}");
    }

    let message = json!({"message": "Go on.", "user": "ada"});
    let run = client.post("/v1/sessions/s/runs", message).await.body;
    assert_eq!(run["output"], "Gone on.", "{run}");
    let sent = &model.received()[0].body;
    assert_has(sent, "Ada has used the shop.");
    assert_has(sent, "Only once.");
    assert!(!sent.contains("Pay twice."), "{sent}");
}

/// The waiting script and the waiting standalone call are answered by the build in the database.
async fn assert_waiting_calls_go_on(client: &Client) {
    let approval = json!({"approve": "w1/2", "secrets": {"bank": "a-new-token"}});
    let resumed = client.post("/v1/sessions/waiting/resume", approval).await;
    let script = &resumed.body["calls"][0];
    assert_eq!(
        script["result"]["value"], "refunded by the old build",
        "{}",
        resumed.body
    );
    assert_eq!(script["calls"][0]["result"], json!([1, 1]));

    let call = json!({"tool": "refund", "args": {"cents": 7}, "id": "open", "user": "ada", "approve": true});
    let outcome = client.post("/v1/sessions/waiting/calls", call).await.body;
    assert_eq!(outcome["result"], "refunded by the old build", "{outcome}");
}

async fn assert_database_whole(db: &Db) {
    let cut_values = "SELECT count(*) FROM toolcell_texts WHERE pieces IS NOT NULL";
    assert_eq!(select(db, cut_values), "1");
    let model = Server::answering([says("Gone on.")]);
    let project = project(db, &model);
    assert_whole(&project);

    let id = project.run(&["state", "get", "--user", "ada", "user:id"]);
    assert_eq!(id.stdout, "18446744073709551617\n");
    assert_eq!(project.get("app:total"), 1);
    let first_run = json!([parsed("shown.json")["runs"][0]]).to_string();
    let forked = first_run.replace(r#""session":"s""#, r#""session":"fork""#);
    let fork = project.json(&["session", "show", "fork"]);
    assert_covers(&fork["runs"], &forked.parse().unwrap(), "fork");

    let project = with_new_cache(project);
    let (_server, client) = Client::of_new_server(&project, &[]);
    assert_goes_on(&client, &model).await;
    assert_waiting_calls_go_on(&client).await;
    let keys = project.json(&["state", "get", "--session", "waiting"]);
    assert_eq!(keys, json!({"n": 1, "paid": -12}));
}

#[tokio::test]
async fn a_sqlite_database_opens_whole() {
    let db = Db::sqlite();
    execute(&db, &fixture("sqlite.sql"));
    assert_database_whole(&db).await;
}

#[tokio::test]
async fn a_postgres_database_opens_whole() {
    let db = Db::postgres();
    execute(&db, &fixture("postgres.sql"));
    assert_database_whole(&db).await;
}

#[tokio::test]
async fn an_export_imports_whole() {
    let db = Db::sqlite();
    let model = Server::answering([says("Gone on.")]);
    let project = project(&db, &model);
    project.write("s.json", fixture("export.json"));
    project.run(&["session", "import", "s.json"]).succeeded();

    assert_whole(&project);
    let (_server, client) = Client::of_new_server(&project, &[]);
    assert_goes_on(&client, &model).await;
}
