//! Any host can answer a waiting call, because the database keeps the builds that it was made for.
//!
//! The old cart adds one item at a time and the new cart two, so a result shows which build ran.

use crate::serve::client::Client;
use crate::support::*;

on_both_stores!(
    a_host_that_never_had_the_build_answers_each_call_that_waits_for_it,
    a_call_behind_a_waiting_one_is_answered_by_its_own_build,
    hosts_whose_caches_cannot_be_written_keep_and_find_a_build,
    a_call_waits_even_if_its_build_cannot_be_kept_and_fails_where_that_is_missing,
    a_run_stays_open_while_its_build_cannot_be_stored_or_read,
);

const CART: &str = "[plugins.cart]\npath = 'cart.wasm'\nwrite = ['session:cart']\n";

/// A host with a cache of its own, and this build of the cart, whose `add_item` needs approval.
fn host(db: &Db, build: &str) -> Project {
    let project = Project::new(&format!("{}{CART}approve = ['add_item']", db.setting()));
    project.write("cart.wasm", std::fs::read(guest(build)).unwrap());
    let cache = project.path("cache");
    project.with_env("TOOLCELL_CACHE", cache.display())
}

/// Sends a message, and returns the id of the call that then waits.
fn ask(host: &Project, session: &str) -> String {
    let asked = host.run(&["run", "--json", "--session", session, "add apple"]);
    pending_id(&asked.exited(3).json())
}

/// Approves a call, and returns the run's calls.
fn approve(host: &Project, session: &str, id: &str) -> Value {
    let resumed = host.run(&["resume", "--json", "--session", session, "--approve", id]);
    resumed.succeeded().json()["calls"].clone()
}

async fn a_host_that_never_had_the_build_answers_each_call_that_waits_for_it(db: Db) {
    let old = host(&db, "cart");
    let new = host(&db, "recart");
    ask(&old, "first");
    let old_id = ask(&old, "second");
    // The second session still needs the build after the one that stored it has gone, and after
    // another build has been stored.
    old.run(&["session", "delete", "first"]).succeeded();
    let new_id = ask(&new, "third");

    let calls = approve(&new, "second", &old_id);
    assert_eq!(calls[0]["result"], json!({"apple": 1}));
    let calls = approve(&old, "third", &new_id);
    assert_eq!(calls[0]["result"], json!({"apple": 2}));
}

async fn a_call_behind_a_waiting_one_is_answered_by_its_own_build(db: Db) {
    let agent = format!(
        "{}{CART}[plugins.probe]\npath = '@probe@'\ntools = ['text']\napprove = ['text']",
        db.setting()
    );
    let script = "[[rule]]
        match = '^add'
        steps = [[
          { tool = 'text', args = { length = 1 } },
          { tool = 'add_item', args = { item = 'apple' } },
        ]]
        text = 'Done.'";
    let old = host(&db, "cart");
    let new = host(&db, "recart");
    for project in [&old, &new] {
        project.set_agent(&agent);
        project.write("model.toml", script);
    }

    let id = ask(&old, "s");
    assert_eq!(approve(&new, "s", &id)[1]["result"], json!({"apple": 1}));
}

async fn hosts_whose_caches_cannot_be_written_keep_and_find_a_build(db: Db) {
    let old = host(&db, "cart");
    let new = host(&db, "recart");
    for project in [&old, &new] {
        project.write("cache/compiled", "a file where the folder would be");
    }

    let id = ask(&old, "s");
    assert_eq!(approve(&new, "s", &id)[0]["result"], json!({"apple": 1}));
}

async fn a_call_waits_even_if_its_build_cannot_be_kept_and_fails_where_that_is_missing(db: Db) {
    let old = host(&db, "cart");
    let look = "[[rule]]\nmatch = '^look'\nsteps = [[{ tool = 'view_cart' }]]\ntext = 'Done.'";
    let script = std::fs::read_to_string(old.path("model.toml")).unwrap();
    old.write("model.toml", format!("{script}\n{look}"));
    let (server, client) = Client::of_new_server(&old, &[]);
    // A call makes sure that the code is loaded. The build is then only in the server's memory.
    let first = client.post("/v1/sessions/other/runs", json!({"message": "look"}));
    assert_eq!(first.await.body["calls"][0]["ok"], true);
    std::fs::remove_file(old.path("cart.wasm")).unwrap();
    std::fs::remove_dir_all(old.path("cache")).unwrap();

    let id = pending_id(&client.say("add apple").await.body);
    assert_has(server.stderr(), "only a host that has it can answer");
    let approval = json!({"approve": id});
    let run = client.post("/v1/sessions/s/resume", approval).await.body;
    assert_eq!(run["calls"][0]["result"], json!({"apple": 1}));

    let id = pending_id(&client.say("add apple").await.body);
    let new = host(&db, "recart");
    let calls = approve(&new, "s", &id);
    assert_eq!(calls[0]["error"]["kind"], "unknown-tool");
    assert_has(
        &calls[0]["error"]["message"],
        "of plugin `cart` is no longer in the cache",
    );
    assert_eq!(new.get("cart"), json!({"apple": 1}));
}

/// Runs a command while the table of builds is away. It must fail, and leave the call unanswered.
fn assert_is_left_open(db: &Db, host: &Project, args: &[&str]) {
    execute(db, "ALTER TABLE toolcell_texts RENAME TO mislaid");
    let output = host.run(args);
    execute(db, "ALTER TABLE mislaid RENAME TO toolcell_texts");
    assert_has(output.stderr, "error:");

    let session = host.json(&["session", "show", "s"]);
    let run = &session["runs"][0];
    assert_eq!(run["status"], "open");
    assert_eq!(run["steps"].as_array().unwrap().len(), 1);
    assert_eq!(run["calls"], json!([]));
}

async fn a_run_stays_open_while_its_build_cannot_be_stored_or_read(db: Db) {
    let old = host(&db, "cart");
    let new = host(&db, "recart");
    // This makes the tables.
    old.run(&["state", "set", "app:n:=1"]).succeeded();

    assert_is_left_open(&db, &old, &["run", "--session", "s", "add apple"]);
    let id = pending_id(&old.json(&["resume", "--session", "s"]));

    assert_is_left_open(&db, &new, &["resume", "--session", "s", "--approve", &id]);
    let run = new.json(&["resume", "--session", "s"]);
    assert_eq!(run["calls"][0]["result"], json!({"apple": 1}));
}
