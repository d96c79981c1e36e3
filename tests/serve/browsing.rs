//! What the inspector asks of the server: searching sessions, paging runs, and what a call saw.

use reqwest::Method;
use toolcell::{
    CallRequest, FnTool, Json, KeyRule, Session, SessionQuery, SessionStatus, State, ToolSettings,
};

use super::client::{Client, assert_refused, eventually};
use crate::support::*;

on_both_stores!(
    sessions_are_searched_and_filtered,
    pages_of_runs_add_up_to_the_transcript,
);

async fn sessions_are_searched_and_filtered(db: Db) {
    let project = Project::new(&format!(
        "{}[context.note]\n[plugins.probe]\npath = '@probe@'\ntools = ['session_increment']\n\
         write = ['session:*']\napprove = ['session_increment']",
        db.setting()
    ));
    let (_server, client) = Client::of_new_server(&project, &[]);
    // The long messages are cut at each place in an escape.
    let long = |padding: usize| format!("hello{}{}", "x".repeat(padding), "\u{1}".repeat(3000));
    let mut messages = vec!["hello \"Émile\", 100%".to_owned()];
    messages.extend((0..6).map(long));
    for (index, message) in messages.iter().enumerate() {
        let path = format!("/v1/sessions/s{index}/runs");
        let user = (index == 2).then_some("Grace");
        for message in [message.as_str(), "hello again"] {
            let body = json!({"message": message, "user": user});
            assert_eq!(client.post(&path, body).await.status, 200);
        }
    }
    let call = json!({"tool": "session_increment", "args": {"key": "n"}, "id": "1"});
    client.post("/v1/sessions/waits/calls", call).await;

    let page = client.get("/v1/sessions").await.body;
    for (index, message) in messages.iter().enumerate() {
        let beginning: String = message.chars().take(200).collect();
        assert_eq!(page["sessions"][index]["first_message"], beginning);
    }
    assert_eq!(page["sessions"][7].get("first_message"), None);

    for (query, ids, next) in [
        ("search=%C3%A9MILE", json!(["s0"]), Value::Null),
        ("search=%25", json!(["s0"]), Value::Null),
        ("search=grace", json!(["s2"]), Value::Null),
        ("search=S3", json!(["s3"]), Value::Null),
        ("search=again", json!([]), Value::Null),
        ("search=message", json!([]), Value::Null),
        ("search=xxx&limit=2", json!(["s4", "s5"]), json!("s5")),
        ("search=xxx&limit=2&after=s5", json!(["s6"]), Value::Null),
        ("status=waiting&order=latest", json!(["waits"]), Value::Null),
        ("status=idle&search=waits", json!([]), Value::Null),
    ] {
        let page = client.get(&format!("/v1/sessions?{query}")).await.body;
        let sessions = page["sessions"].as_array().unwrap();
        let found: Value = sessions
            .iter()
            .map(|info| info["session"].clone())
            .collect();
        assert_eq!((&found, &page["next"]), (&ids, &next), "{query}");
    }
    let unknown = client.request(Method::GET, "/v1/sessions?status=busy");
    assert_refused(unknown, 400, "invalid").await;
}

#[tokio::test]
async fn a_search_of_many_sessions_says_where_it_stopped() {
    let db = Db::sqlite();
    let agent = obedient().db(db.url()).build().await.unwrap();
    agent.session("wanted").create().await.unwrap();
    let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10500)
                INSERT INTO toolcell_sessions SELECT 'test', 'other ' || n, NULL, n, 0, 0, 0, 0, 'idle' FROM numbers";
    db.connect().execute(fill, []).unwrap();

    let query = SessionQuery::new()
        .search("want")
        .status(SessionStatus::Idle);
    let first = agent.session_page(query.clone()).await.unwrap();
    assert!(first.sessions.is_empty());
    let second = agent.session_page(query.after(first.next.unwrap())).await;
    let second = second.unwrap();
    assert_eq!(second.sessions[0].session, "wanted");
    assert_eq!(second.next, None);
}

async fn pages_of_runs_add_up_to_the_transcript(db: Db) {
    let builder = obedient().db(db.url()).plugin("probe", probe());
    let agent = builder
        .context("turn", Default::default())
        .build()
        .await
        .unwrap();
    let session = agent.session("s");
    session.stored().set("n", &0).await.unwrap();
    for (turn, kind) in "crrcccrcrrrc".chars().enumerate() {
        let session = session.clone().context(&json!({"turn": turn}));
        if kind == 'r' {
            ops(&session, json!([{"add": "n", "by": 1}])).await;
        } else {
            let args = Json::new(&json!({"key": "n"})).unwrap();
            let outcome = session.call(CallRequest::new("increment", args)).await;
            assert!(outcome.unwrap().call.unwrap().ok);
        }
    }
    let transcript = session.transcript().await.unwrap();

    for limit in [1, 2, 5, 12, 1000] {
        let mut page = session.run_page(None, limit).await.unwrap();
        let mut listed = page.runs;
        while let Some(earlier) = page.earlier {
            page = session.run_page(Some(&earlier), limit).await.unwrap();
            assert!((1..=limit as usize).contains(&page.runs.len()));
            listed.splice(0..0, page.runs);
        }
        let runs: Vec<_> = listed.iter().map(|listed| listed.run.clone()).collect();
        assert_eq!(runs, transcript.runs, "{limit}");
        let numbers: Vec<_> = listed.iter().map(|run| run.number.unwrap_or(0)).collect();
        assert_eq!(numbers, [0, 1, 2, 0, 0, 0, 3, 0, 4, 5, 6, 0]);
        for (turn, listed) in listed.iter().enumerate() {
            assert_eq!(json!(listed.context), json!({"turn": turn}));
        }
    }

    let client = Client::of_embedded_server(toolcell::Server::new(agent)).await;
    let page = client.get("/v1/sessions/s/runs?limit=2").await.body;
    assert_eq!(page["run_count"], 6);
    assert_eq!(page["runs"][0]["run"], json!(transcript.runs[10]));
    for query in ["limit=0", "limit=1001", "before=x", "user=ada"] {
        let request = client.request(Method::GET, &format!("/v1/sessions/s/runs?{query}"));
        assert_refused(request, 400, "invalid").await;
    }
    let start = client.request(Method::POST, "/v1/sessions/s/runs?limit=1");
    assert_refused(start.json(&json!({"message": "[]"})), 400, "invalid").await;
    assert_eq!(client.get("/v1/sessions/t/runs").await.status, 404);
}

#[tokio::test]
async fn a_page_shows_a_direct_call_of_format_1_as_the_transcript_does() {
    let db = Db::sqlite();
    let builder = obedient().db(db.url()).plugin("probe", probe());
    let session = builder.build().await.unwrap().session("s");
    let _ = calls(&session, json!([["text", {"length": 1}]])).await;
    // Format 1 stored a direct call as a run with no message or model, and its call as a reply.
    let start = r#"{"start":{"run":"r","at":"2026-01-01T00:00:00Z","model":"","message":null}}"#;
    execute(
        &db,
        &format!("UPDATE toolcell_journal SET record = '{start}' WHERE position = 0"),
    );

    let page = session.run_page(None, 1).await.unwrap();
    assert_eq!(
        page.runs[0].run,
        session.transcript().await.unwrap().runs[0]
    );
}

#[tokio::test]
async fn a_listed_run_has_the_requests_that_its_calls_do_not_show() {
    let tool = |name: &str| FnTool::new(name, "Agree.", |_: Value, _: State| async { Ok("yes") });
    let builder = obedient().tool(tool("plain"));
    let builder = builder.tool_with(tool("guarded"), ToolSettings::new().approve());
    let session = builder.build().await.unwrap().session("s");
    let args = |n: u8| Json::new(&json!({"n": n})).unwrap();
    let requested = async || {
        let page = session.run_page(None, 10).await.unwrap();
        let calls = page.runs.iter().flat_map(|listed| &listed.requested);
        calls.map(|call| call.args.clone()).collect::<Vec<_>>()
    };

    let asked = json!([["plain", {"n": 1}], ["guarded", {"n": 2}], ["plain", {"n": 3}]]);
    let waiting = calls(&session, asked).await;
    let standalone = session.call(CallRequest::new("guarded", args(4))).await;
    assert_eq!(standalone.unwrap().pending.len(), 1);
    assert_eq!(requested().await, [args(2), args(3), args(4)]);

    let approval = toolcell::Input::approve_with(&waiting.pending[0].id, args(5));
    assert_eq!(session.run(approval).await.unwrap().calls[1].args, args(5));
    assert_eq!(requested().await, [args(2), args(4)]);
}

/// The keys that the first call of the session's latest run touched.
async fn state_of_last_call(session: &Session) -> Value {
    let run = session.transcript().await.unwrap().runs.pop().unwrap();
    json!(
        session
            .call_state(&run.run, &run.calls[0].id)
            .await
            .unwrap()
    )
}

#[tokio::test]
async fn a_call_shows_what_it_saw_whatever_the_initial_value_is_now() {
    let db = Db::sqlite();
    let session_with = async |id: &str, initial: i64| {
        let peek = FnTool::new("peek", "Reads.", |_: Value, state: State| async move {
            state.get::<i64>("given").await?;
            Ok(state.get::<i64>("user:visits").await?)
        });
        let rule = || KeyRule::new().initial(json!(initial));
        let mut builder = obedient().db(db.url()).plugin("probe", probe());
        builder = builder.tool(peek.reads("session:given").reads("user:visits"));
        builder = builder.state("session:given", rule());
        if initial == 2 {
            builder = builder.state("session:n", rule());
        }
        builder.build().await.unwrap().session(id).user("ada")
    };
    let count = json!([{"add": "n", "by": 1}, {"get": "given"}, {"add": "user:visits", "by": 1}]);
    ops(&session_with("plugin", 1).await, count).await;
    let native = session_with("native", 1).await;
    assert!(calls(&native, json!([["peek", {}]])).await.calls[0].ok);

    let one = json!({"value": 1});
    let only_read = |key| json!({"key": key, "before": one, "after": one, "written": false});
    let first_written = |key| json!({"key": key, "before": {}, "after": one, "written": true});
    assert_eq!(
        state_of_last_call(&session_with("plugin", 2).await).await,
        json!([
            only_read("session:given"),
            first_written("session:n"),
            first_written("user:visits")
        ])
    );
    assert_eq!(
        state_of_last_call(&session_with("native", 2).await).await,
        json!([only_read("session:given"), only_read("user:visits")])
    );
}

#[tokio::test]
async fn a_call_shows_a_large_value_that_is_stored_apart_from_it() {
    let agent = obedient().plugin("probe", probe()).build().await.unwrap();
    let session = agent.session("s");
    let large = "x".repeat(5000);
    agent.stored().set("app:large", &large).await.unwrap();
    ops(&session, json!([{"get": "app:large"}])).await;
    assert_eq!(
        state_of_last_call(&session).await[0]["before"]["value"],
        large
    );
}

#[tokio::test]
async fn a_failed_call_shows_the_writes_that_were_dropped() {
    let agent = obedient().plugin("probe", probe()).build().await.unwrap();
    let session = agent.session("s");
    session.stored().set("gone", &1).await.unwrap();
    let steps = json!([
        {"delete": "gone"},
        {"set": "large", "value": "x".repeat(20_000)},
        {"set": "null", "value": null},
        {"fail": "no"},
    ]);
    let run = calls(&session, json!([["ops", {"ops": steps}]])).await;
    assert!(run.calls[0].writes.is_empty());

    let one = json!({"value": 1});
    let expected = json!([
        {"key": "session:gone", "before": one, "after": one, "written": false, "dropped": true, "attempted": {}},
        {"key": "session:large", "before": {}, "after": {}, "written": false, "dropped": true},
        {"key": "session:null", "before": {}, "after": {}, "written": false, "dropped": true, "attempted": {"value": null}},
    ]);
    assert_eq!(state_of_last_call(&session).await, expected);
    let export = session.export().await.unwrap();
    let copy = agent.import(export, Some("copy")).await.unwrap();
    assert_eq!(state_of_last_call(&copy).await, expected);

    let mut many: Vec<_> = (0..150)
        .map(|n| json!({"set": format!("k{n}"), "value": n}))
        .collect();
    many.push(json!({"fail": "no"}));
    assert!(!calls(&session, json!([["ops", {"ops": many}]])).await.calls[0].ok);
    let shown = state_of_last_call(&session).await;
    assert_eq!(shown.as_array().unwrap().len(), 100);
}

#[tokio::test]
async fn a_replay_uses_either_build_and_a_broken_file_is_reported() {
    let agent = |guest: &str| format!("[plugins.cart]\npath = '@{guest}@'\nwrite = ['session:*']");
    let project = Project::new(&agent("cart"));
    let (_server, client) = Client::of_new_server(&project, &[]);
    let run = client.say("add apples").await.body;
    let tools = async || client.get("/v1/tools").await.body;
    let old = tools().await["plugins"][0]["digest"].clone();
    assert_eq!(tools().await.get("reload_failed"), None);

    project.set_agent("[broken");
    eventually(async || tools().await["reload_failed"] == true).await;
    project.set_agent(&agent("recart"));
    eventually(async || tools().await["plugins"][0]["digest"] != old).await;
    assert_eq!(tools().await.get("reload_failed"), None);

    let new = tools().await["plugins"][0]["digest"].clone();
    for (query, is_same) in [
        ("", true),
        ("?builds=recorded", true),
        ("?builds=current", false),
    ] {
        let path = format!("/v1/sessions/s/replay{query}");
        let report = client.post(&path, json!({})).await.body;
        let call = &report["calls"][0];
        assert_eq!(call["differences"] == json!([]), is_same, "{report}");
        assert_eq!(call["run"], run["run"]);
        assert_eq!(
            (&call["recorded_build"], &call["current_build"]),
            (&old, &new)
        );
    }
    let unknown = client.request(Method::POST, "/v1/sessions/s/replay?builds=new");
    assert_refused(unknown, 400, "invalid").await;
}
