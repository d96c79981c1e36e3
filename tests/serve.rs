//! The HTTP server. Outside clients and a browser try it too, in `tests/clients` and `tests/browser`.

mod browsing;
pub mod client;
mod embedded;
mod limits;
pub mod mcp;
mod mcp_stdio;
pub mod spans;
mod state;
mod stopping;

use reqwest::Method;

use crate::support::*;
use client::{Client, assert_refused, send, streamed, text_of};

#[tokio::test]
async fn events_end_with_the_run_and_a_refusal_is_a_status() {
    let project = Project::probe("");
    let (_server, client) = Client::of_new_server(&project, &[]);

    let stream = text_of(streamed(client.run_request("increment session:n 0"))).await;
    let names: Vec<_> = stream
        .lines()
        .filter_map(|line| line.strip_prefix("event: "))
        .collect();
    assert_eq!(
        names,
        [
            "started",
            "step",
            "call_started",
            "call_finished",
            "text",
            "step",
            "done"
        ]
    );
    let (_, last_data) = stream.rsplit_once("data: ").unwrap();
    let session = client.get("/v1/sessions/s").await.body;
    assert_eq!(last_data.parse::<Value>().unwrap(), session["runs"][0]);

    let get = |path| client.request(Method::GET, path);
    let run = |body: Value| client.run_request("").json(&body);
    let delete_as_bob = client.request(Method::DELETE, "/v1/sessions/s?user=bob");
    let run_as_bob = run(json!({"message": "hello", "user": "bob"}));
    let resume = client.request(Method::POST, "/v1/sessions/s/resume");
    assert_refused(streamed(client.run_request(" ")), 400, "invalid").await;
    assert_refused(delete_as_bob, 400, "invalid").await;
    assert_refused(get("/v1/sessions?usr=bob"), 400, "invalid").await;
    assert_refused(run_as_bob, 403, "denied").await;
    assert_refused(run(json!({"mesage": "hello"})), 400, "invalid").await;
    assert_refused(client.run_request(&"x".repeat(4 << 20)), 413, "too-large").await;
    assert_refused(resume, 409, "conflict").await;
    assert_refused(get("/v1/sessions/gone"), 404, "not-found").await;
    assert_refused(get("/v1/sessions?limit=x"), 400, "invalid").await;
    assert_refused(get("/v2"), 404, "not-found").await;
    assert_refused(client.request(Method::PUT, "/v1/tools"), 405, "invalid").await;

    let metrics = text_of(get("/metrics")).await;
    for line in [
        r#"toolcell_calls_total{tool="increment",outcome="ok"} 1"#,
        r#"toolcell_runs_total{status="completed"} 1"#,
        r#"{route="/v1/sessions/{id}",status="404"} 1"#,
    ] {
        assert_has(&metrics, line);
    }
}

#[tokio::test]
async fn an_error_has_the_help_that_a_client_can_follow() {
    let agent = obedient().build().await.unwrap();
    let client = Client::of_embedded_server(toolcell::Server::new(agent)).await;
    let runs = "/v1/sessions/s/runs";
    let run = client
        .post(runs, json!({"message": "[]", "user": "ada"}))
        .await
        .body;

    let no_user = client.post(runs, json!({"message": "[]"})).await.body;
    assert_has(&no_user["error"]["help"], "name that user");
    let words = json!({"message": "[]", "user": "ada", "attachments": [{"data": "aGVsbG8="}]});
    let error = client.post(runs, words).await.body["error"].take();
    assert_eq!(error["kind"], "invalid");
    assert_has(&error["message"], "`attachments[0]`");
    assert!(!error["message"].to_string().contains("convert it"));
    assert_has(&error["help"], "convert it");

    // The library's help for each of these names a command or a flag.
    let fork = json!({"at": run["run"], "as": "s"});
    for refused in [
        client.get("/v1/sessions/gone").await,
        client.get("/v1/state/user:name").await,
        client.post("/v1/sessions/s/fork", fork).await,
        client.post("/v1/state/import", json!([])).await,
    ] {
        let error = refused.body["error"].as_object().unwrap();
        assert_eq!(error.get("help"), None);
    }
}

#[tokio::test]
async fn a_suggested_name_is_not_mistaken_for_a_command() {
    let required = toolcell::ContextRule::required();
    let agent = obedient().context("state code", required).build();
    let client = Client::of_embedded_server(toolcell::Server::new(agent.await.unwrap())).await;
    let runs = "/v1/sessions/s/runs";

    let misspelt = json!({"message": "[]", "context": {"state cod": "CA"}});
    let error = client.post(runs, misspelt).await.body["error"].take();
    assert_eq!(error["help"], "did you mean `state code`?");

    // This help names the flag `--context`.
    let error = client.post(runs, json!({"message": "[]"})).await.body["error"].take();
    assert_has(&error["message"], "`state code` is required");
    assert_eq!(error.get("help"), None);
}

#[tokio::test]
async fn sessions_and_their_state_are_managed() {
    let project = Project::probe("[state.session.log]\nreducer = 'append'");
    let (_server, client) = Client::of_new_server(&project, &[]);

    // A key can be stored, read with every digit, and deleted.
    let key = "/v1/sessions/s/state/app:a/b%20c";
    let number = "18446744073709551617";
    let stored = send(client.request(Method::PUT, key).body(number)).await;
    assert_eq!(stored.status, 204);
    assert_eq!(text_of(client.request(Method::GET, key)).await, number);
    assert_eq!(client.delete(key).await.status, 204);
    assert_eq!(client.get(key).await.status, 404);

    // A call shows what each key held before and after it.
    let long = "x".repeat(300);
    let put_log = client.request(Method::PUT, "/v1/sessions/s/state/log");
    send(put_log.json(&[&long])).await;
    let ops = json!([
        {"get": "app:r"},
        {"set": "app:w", "value": 1},
        {"set": "session:log", "value": [2]},
    ]);
    let run = client.say(&format!("ops {ops}")).await.body;
    let run_id = run["run"].as_str().unwrap();
    let call_id = run["calls"][0]["id"].as_str().unwrap();
    let call_state = format!("/v1/sessions/s/runs/{run_id}/calls/{call_id}/state");
    assert_eq!(
        client.get(&call_state).await.body["keys"],
        json!([
            {"key": "app:r", "before": {}, "after": {}, "written": false},
            {"key": "app:w", "after": {"value": 1}, "written": true},
            {
                "key": "session:log",
                "before": {"value": [long]},
                "after": {"value": [long, 2]},
                "written": true,
            },
        ])
    );
    assert_eq!(
        client.get("/v1/sessions/s/state").await.body,
        json!({"session": {"log": [long, 2]}, "user": null, "app": {"w": 1}})
    );

    // A session can be forked, exported, imported and replayed.
    let fork = json!({"at": run_id, "as": "t"});
    let forked = client.post("/v1/sessions/s/fork", fork).await;
    assert_eq!(forked.status, 201);
    assert_eq!(forked.body, json!({"session": "t"}));
    let export = client.get("/v1/sessions/s/export").await.body;
    assert_eq!(client.post("/v1/sessions?as=u", export).await.status, 201);
    let replay = client.post("/v1/sessions/u/replay", json!({})).await.body;
    assert_eq!(replay["calls"][0]["differences"], json!([]));

    // Sessions are listed in pages.
    assert_eq!(client.get("/v1/sessions?limit=2").await.body["next"], "t");
    assert_eq!(client.delete("/v1/sessions/t").await.status, 204);
    let page = client.get("/v1/sessions?after=s").await.body;
    assert_eq!(page["sessions"][0]["session"], "u");
    assert_eq!(page["next"], Value::Null);
}

on_both_stores!(a_repeated_idempotency_key_returns_the_earlier_run);

async fn a_repeated_idempotency_key_returns_the_earlier_run(db: Db) {
    let project = Project::probe(&db.setting());
    let (_server, client) = Client::of_new_server(&project, &[]);
    let say_with_key = |key: &str, message: &str| {
        let request = client.run_request(message);
        send(request.header("idempotency-key", key))
    };
    let increment = "increment session:n 50";

    let (first, concurrent) =
        tokio::join!(say_with_key("a", increment), say_with_key("a", increment));
    assert_eq!(concurrent, first);
    assert_eq!(say_with_key("b", increment).await.body["output"], "2");
    assert_eq!(say_with_key("a", increment).await, first);
    assert_eq!(say_with_key("a", "hello").await.status, 409);
    let repeat = streamed(client.run_request(increment)).header("idempotency-key", "a");
    let started = json!({"session": "s", "run": first.body["run"], "repeated": true});
    assert_has(
        text_of(repeat).await,
        &format!("event: started\ndata: {started}"),
    );
    assert_eq!(project.get("n"), 2);
}

#[tokio::test]
async fn a_client_that_leaves_loses_no_run_and_neither_does_a_stop() {
    let project = Project::probe("");
    let (server, client) = Client::of_new_server(&project, &[]);
    let message = "increment session:n 500";
    let stream = client.stream_until(message, "call_started").await;
    drop(stream);
    server.signal(libc::SIGTERM);
    server.finish().succeeded();

    assert_eq!(project.get("n"), 1);
    let session = project.json(&["session", "show", "s"]);
    assert_eq!(session["runs"][0]["status"], "completed");
}

#[tokio::test]
async fn a_full_server_refuses_at_once_and_can_still_cancel() {
    let project = Project::probe("");
    let (_server, client) = Client::of_new_server(&project, &["--max-requests", "1"]);
    let message = "increment then hang";
    let stream = client.stream_until(message, "call_finished").await;
    assert_eq!(client.say("hello").await.status, 429);
    assert_eq!(client.get("/healthz").await.status, 200);

    let cancel = || client.post("/v1/sessions/s/cancel", json!({}));
    assert_eq!(cancel().await.body, json!({"cancelled": true}));
    let last_events = stream.text().await.unwrap();
    assert_has(last_events, r#""error":{"kind":"cancelled""#);
    assert_eq!(cancel().await.body, json!({"cancelled": false}));

    let run = client.say("increment session:n 0").await.body;
    assert_eq!(run["output"], "2");
}

#[tokio::test]
async fn foreign_hosts_and_origins_and_wrong_tokens_are_refused() {
    let project = Project::probe("");
    project
        .run(&["serve", "--listen", "0.0.0.0:0"])
        .refused(2, &["needs a bearer token", "TOOLCELL_TOKEN"]);

    let project = project.with_env("TOOLCELL_TOKEN", "sesame");
    let (_server, client) = Client::of_new_server(&project, &["--allow-host", "agent.test"]);
    for (header, value, status) in [
        ("host", "evil.test", 403),
        ("host", "localhost.evil.test", 403),
        ("origin", "http://evil.test", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("origin", &client.url, 200),
        ("origin", "https://agent.test", 200),
        ("host", "Agent.test:8443", 200),
    ] {
        let request = client.request(Method::GET, "/metrics");
        let received = send(request.bearer_auth("sesame").header(header, value)).await;
        assert_eq!(received.status, status, "{header}: {value}");
    }

    for path in ["/v1/tools", "/v1/sessions", "/metrics", "/mcp"] {
        assert_eq!(client.get(path).await.status, 401, "{path}");
        let wrong_token = client.request(Method::GET, path).bearer_auth("sesam");
        assert_eq!(send(wrong_token).await.status, 401, "{path}");
    }

    let mcp = client.request(Method::POST, "/mcp").bearer_auth("sesame");
    assert_refused(mcp.header("origin", "http://evil.test"), 403, "denied").await;
    assert_eq!(client.get("/openapi.json").await.body["openapi"], "3.1.0");
}

#[tokio::test]
async fn two_hosts_on_postgres_share_a_session_and_killing_one_loses_nothing() {
    let db = Db::postgres();
    let project = Project::probe(&db.setting());
    let (first_server, first) = Client::of_new_server(&project, &[]);
    let (_second_server, second) = Client::of_new_server(&project, &[]);
    for (client, count) in [(&first, "1"), (&second, "2"), (&first, "3"), (&second, "4")] {
        let run = client.say("increment session:n 0").await.body;
        assert_eq!(run["output"], count);
    }

    let message = "increment session:n 1000";
    let _stream = first.stream_until(message, "call_started").await;
    drop(first_server);
    let resumed = second.post("/v1/sessions/s/resume", json!({})).await.body;
    assert_eq!(resumed["output"], "5");

    let session = second.get("/v1/sessions/s").await.body;
    let runs = session["runs"].as_array().unwrap();
    let outputs: Vec<_> = runs.iter().map(|run| &run["output"]).collect();
    assert_eq!(outputs, ["1", "2", "3", "4", "5"]);
}
