//! Sessions are listed latest first, and each has a status.

use std::future::pending;
use std::time::Duration;

use futures::StreamExt;
use toolcell::{
    Agent, ErrorKind, Event, FnTool, Input, Server, SessionQuery, SessionStatus, State, Status,
};

use crate::serve::client::Client;
use crate::support::*;

on_both_stores!(
    pages_of_the_latest_neither_repeat_nor_skip_sessions_of_one_time,
    the_server_and_the_command_line_list_the_latest_first,
    pruning_names_the_old_sessions_in_order_of_id,
    the_first_message_is_found_wherever_its_record_has_it,
    a_session_is_running_interrupted_waiting_or_idle,
    a_run_that_ends_during_a_listing_is_not_called_interrupted,
);

const BY_ID: [&str; 7] = ["D", "a", "b", "c:1", "e", "f", "g"];
const LATEST_FIRST: [&str; 7] = ["g", "b", "e", "c:1", "a", "D", "f"];
const ADAS_LATEST_FIRST: [&str; 4] = ["c:1", "a", "D", "f"];

/// An agent with seven sessions. `g` is new, the rest are from 1970, and four have the same time.
async fn agent_with_sessions(db: &Db) -> Agent {
    let agent = obedient().db(db.url()).build().await.unwrap();
    for id in BY_ID {
        let is_adas = ADAS_LATEST_FIRST.contains(&id);
        let user = if is_adas { "ada" } else { "bob" };
        agent.session(id).user(user).create().await.unwrap();
    }
    execute(
        db,
        "UPDATE toolcell_sessions
         SET updated = CASE name WHEN 'b' THEN 3000 WHEN 'f' THEN 1000 ELSE 2000 END
         WHERE name <> 'g'",
    );
    agent
}

async fn ids_on_every_page(agent: &Agent, mut query: SessionQuery) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = agent.session_page(query.clone()).await.unwrap();
        ids.extend(page.sessions.into_iter().map(|info| info.session));
        assert!(ids.len() <= BY_ID.len(), "{ids:?}");
        let Some(next) = page.next else {
            return ids;
        };
        query = query.after(next);
    }
}

fn ids_in(sessions: &Value) -> Vec<&str> {
    let mut ids = Vec::new();
    for info in sessions.as_array().unwrap() {
        ids.push(info["session"].as_str().unwrap());
    }
    ids
}

async fn pages_of_the_latest_neither_repeat_nor_skip_sessions_of_one_time(db: Db) {
    let agent = agent_with_sessions(&db).await;
    for limit in [1, 2, 3, 7] {
        let by_id = SessionQuery::new().limit(limit);
        let latest = by_id.clone().latest_first();
        let adas = latest.clone().user("ada");
        assert_eq!(ids_on_every_page(&agent, by_id).await, BY_ID);
        assert_eq!(ids_on_every_page(&agent, latest).await, LATEST_FIRST);
        assert_eq!(ids_on_every_page(&agent, adas).await, ADAS_LATEST_FIRST);
    }

    // The last session of a page may be gone by the time that the next page is asked for.
    let query = SessionQuery::new().latest_first().limit(3);
    let first_page = agent.session_page(query.clone()).await.unwrap();
    agent.session("e").delete().await.unwrap();
    let rest = query.clone().after(first_page.next.unwrap());
    assert_eq!(ids_on_every_page(&agent, rest).await, LATEST_FIRST[3..]);

    for after in ["a", "c:1", "2000:", "2000:a\0"] {
        let outcome = agent.session_page(query.clone().after(after)).await;
        let refusal = outcome.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Invalid);
        assert_has(refusal, "`after`");
    }
}

async fn the_server_and_the_command_line_list_the_latest_first(db: Db) {
    let agent = agent_with_sessions(&db).await;
    let client = Client::of_embedded_server(Server::new(agent)).await;
    for path in ["/v1/sessions", "/v1/sessions?order=id"] {
        let page = client.get(path).await.body;
        assert_eq!(ids_in(&page["sessions"]), BY_ID);
    }
    let page = client.get("/v1/sessions?order=latest&limit=4").await.body;
    assert_eq!(ids_in(&page["sessions"]), LATEST_FIRST[..4]);
    assert_eq!(page["sessions"][0]["status"], "idle");
    let next = page["next"].as_str().unwrap();
    let path = format!("/v1/sessions?order=latest&after={next}");
    let page = client.get(&path).await.body;
    assert_eq!(ids_in(&page["sessions"]), LATEST_FIRST[4..]);
    assert_eq!(page["next"], Value::Null);
    for path in [
        "/v1/sessions?order=newest",
        "/v1/sessions?order=latest&after=a",
    ] {
        assert_eq!(client.get(path).await.status, 400);
    }

    let project = Project::new(&db.setting());
    assert_eq!(ids_in(&project.json(&["session", "list"])), BY_ID);
    let latest = project.json(&["session", "list", "--order", "latest"]);
    assert_eq!(ids_in(&latest), LATEST_FIRST);
    let adas = project.json(&["session", "list", "--order", "latest", "--user", "ada"]);
    assert_eq!(ids_in(&adas), ADAS_LATEST_FIRST);
}

async fn pruning_names_the_old_sessions_in_order_of_id(db: Db) {
    let agent = agent_with_sessions(&db).await;
    let pruned = agent.prune(Duration::from_hours(24)).await.unwrap();
    assert_eq!(pruned, BY_ID[..6]);
    assert_eq!(ids_on_every_page(&agent, SessionQuery::new()).await, ["g"]);
}

async fn the_first_message_is_found_wherever_its_record_has_it(db: Db) {
    let builder = obedient().db(db.url()).context("note", Default::default());
    let agent = builder.build().await.unwrap();
    for (id, padding) in [("large", 5000), ("small", 0)] {
        let note = json!({"a": "x".repeat(padding), "message": "not this one"});
        let session = agent.session(id).context(&json!({"note": note}));
        let _ = calls(&session, json!([])).await;

        // Sorting the members, as `jq -S` does, puts the context before the message.
        let mut export: Value = session.export().await.unwrap().parse().unwrap();
        export.sort_all_objects();
        let copy = format!("{id}, sorted");
        let _ = agent.import(export.to_string(), Some(&copy)).await.unwrap();
    }

    let page = agent.session_page(SessionQuery::new()).await.unwrap();
    let messages = page
        .sessions
        .iter()
        .map(|info| info.first_message.as_deref());
    assert_eq!(messages.collect::<Vec<_>>(), [Some("[]"); 4]);
}

/// Checks the status of the session `s`, as its own host and another process list it and show it.
async fn assert_status(agent: &Agent, other: &Project, status: &str) {
    let listed = agent.sessions(None).await.unwrap();
    assert_eq!(listed[0].status.to_string(), status);
    let shown = agent.session("s").transcript().await.unwrap();
    assert_eq!(shown.info, listed[0]);
    assert_eq!(other.json(&["session", "show", "s"])["status"], status);
    assert_has(other.run(&["session", "list"]).stdout, status);
}

async fn a_session_is_running_interrupted_waiting_or_idle(db: Db) {
    let hang = FnTool::new("hang", "Never return.", |_: Value, _: State| async {
        Ok(pending::<bool>().await)
    });
    let builder = obedient()
        .db(db.url())
        .plugin("probe", probe().approve("text"))
        .tool(hang);
    let agent = builder.build().await.unwrap();
    let other = Project::new(&db.setting());
    let session = agent.session("s");

    let mut stream = session.stream(r#"[["hang", {}]]"#);
    while !matches!(stream.next().await.unwrap(), Event::CallStarted(_)) {}
    // The reply is saved a moment after its call starts, and nothing is written after that.
    wait_until(|| other.json(&["session", "show", "s"])["runs"][0]["steps"][0].is_object());
    assert_status(&agent, &other, "running").await;

    stream.canceller().interrupt();
    let error = stream.finish().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    assert_status(&agent, &other, "interrupted").await;
    let transcript = session.transcript().await.unwrap();
    assert_eq!(transcript.runs[0].status, Status::Open);
    let export: Value = session.export().await.unwrap().parse().unwrap();
    assert_eq!(export.get("status"), None);

    let waiting = calls(&session, json!([["text", {"length": 1}]])).await;
    assert_status(&agent, &other, "waiting").await;

    let approval = Input::approve(&waiting.pending[0].id);
    let run = session.run(approval).await.unwrap();
    assert_eq!(run.status, Status::Completed);
    assert_status(&agent, &other, "idle").await;
}

async fn a_run_that_ends_during_a_listing_is_not_called_interrupted(db: Db) {
    let agent = obedient().db(db.url()).build().await.unwrap();
    let session = agent.session("s");
    session.create().await.unwrap();
    let runs = tokio::spawn(async move {
        for _ in 0..50 {
            let run = calls(&session, json!([["no_such_tool", {}]])).await;
            assert_eq!(run.status, Status::Completed);
        }
    });
    while !runs.is_finished() {
        let listed = agent.sessions(None).await.unwrap();
        assert_ne!(listed[0].status, SessionStatus::Interrupted);
    }
    runs.await.unwrap();
}
