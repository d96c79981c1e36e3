//! `toolcell serve`: each route with each of its parameters, and what it answers.

use regex::Regex;

use super::{Fixture, RELEASE, lasting_part};
use crate::compat::shared::http::{Recorder, operations, series, text};
use crate::compat::shared::mcp;
use crate::support::*;

fn start() -> Recorder {
    let flags = "--allow-host agents.test --max-requests 16 --model script/model.toml";
    Recorder::start(Fixture::of(RELEASE), flags)
}

#[tokio::test]
async fn routes_events_and_metrics() {
    let mut api = start();
    let run = runs(&mut api).await;
    state(&mut api, &run).await;
    sessions(&mut api, &run).await;
    errors(&mut api).await;

    api.record("tools", "GET /v1/tools", 200).await;
    api.record_request("health", api.anonymous("GET /healthz"), 200)
        .await;
    assert_has(text(api.anonymous("GET /"), 200).await, "<html");
    let described = text(api.anonymous("GET /openapi.json"), 200).await;
    api.surface
        .exact("openapi", operations(&described.parse().unwrap()));
    let metrics = text(api.request("GET /metrics"), 200).await;
    api.surface.exact("metrics", series(&metrics));
    api.surface.assert_keeps("v0_1_0/surface/http.txt");
}

/// Returns the first run of the session `s`.
async fn runs(api: &mut Recorder) -> Value {
    let body = json!({
        "message": "everything",
        "user": "ada",
        "context": {"tenant": "acme"},
        "state": {"run:step": 2},
    });
    let request = api
        .request("POST /v1/sessions/s/runs")
        .header("idempotency-key", "once");
    let request = request.json(&body);
    let run = api
        .record_request("runs", request.try_clone().unwrap(), 200)
        .await;
    let repeated = api.record_request("runs, repeated", request, 200).await;
    assert_eq!(repeated["run"], run["run"]);

    let start = "POST /v1/sessions/t/runs";
    let resume = "POST /v1/sessions/t/resume";
    let guarded = json!({"message": "guarded"});
    api.record_events("runs, events", start, json!({"message": "count-1"}))
        .await;
    api.record_with("runs, failed", start, json!({"message": "forever"}), 200)
        .await;

    let waiting = api
        .record_with("runs, waiting", start, guarded.clone(), 200)
        .await;
    let approval = json!({"approve": waiting["pending"][0]["id"]});
    api.record_events("resume, events", resume, approval).await;

    let waiting = api
        .record_events("runs, events, waiting", start, guarded.clone())
        .await;
    let rejection = json!({"reject": waiting["pending"][0]["id"]});
    api.record_with("resume", resume, rejection, 200).await;

    text(api.request(start).json(&guarded), 200).await;
    api.record("resume, no body", resume, 200).await;
    let cancel = api
        .record("cancel", "POST /v1/sessions/t/cancel", 200)
        .await;
    assert_eq!(cancel["cancelled"], true);
    run
}

async fn state(api: &mut Recorder, run: &Value) {
    api.record("state", "GET /v1/sessions/s/state", 200).await;
    api.record("state, no user", "GET /v1/sessions/t/state", 200)
        .await;

    let key = "/v1/sessions/s/state/user:facts/diet?user=ada";
    text(api.request(&format!("PUT {key}")).json("fruit"), 204).await;
    assert_eq!(api.record("key", &format!("GET {key}"), 200).await, "fruit");
    text(api.request(&format!("DELETE {key}")), 204).await;
    api.record("key, unset", &format!("GET {key}"), 404).await;

    let run_id = run["run"].as_str().unwrap();
    for position in [0, 3] {
        let call = run["calls"][position]["id"].as_str().unwrap();
        let line = format!("GET /v1/sessions/s/runs/{run_id}/calls/{call}/state");
        api.record(&format!("state of call {position}"), &line, 200)
            .await;
    }
}

async fn sessions(api: &mut Recorder, run: &Value) {
    api.record("session", "GET /v1/sessions/s", 200).await;
    api.record("replay", "POST /v1/sessions/t/replay", 200)
        .await;
    let fork = json!({"at": run["run"], "as": "s2"});
    api.record_with("fork", "POST /v1/sessions/s/fork", fork, 201)
        .await;

    let export = text(api.request("GET /v1/sessions/s/export"), 200).await;
    api.surface
        .shape("export", &lasting_part(export.parse().unwrap()));
    let import = api.request("POST /v1/sessions?as=s3").body(export.clone());
    api.record_request("import", import, 201).await;
    let again = api.request("POST /v1/sessions").body(export);
    api.record_request("import, conflict", again, 409).await;

    api.record("sessions", "GET /v1/sessions", 200).await;
    let line = "GET /v1/sessions?user=ada&after=s&limit=1";
    assert_eq!(
        api.record("sessions, a page", line, 200).await["next"],
        "s2"
    );
    text(api.request("DELETE /v1/sessions/s3"), 204).await;
}

async fn errors(api: &mut Recorder) {
    api.record("400", "GET /v1/sessions?limit=0", 400).await;
    api.record_request("401", api.anonymous("GET /v1/tools"), 401)
        .await;
    let foreign = api.request("GET /v1/tools").header("host", "other.test");
    api.record_request("403", foreign, 403).await;
    text(
        api.request("GET /v1/tools").header("host", "agents.test"),
        200,
    )
    .await;
    api.record("404", "GET /v1/sessions/missing", 404).await;
    api.record("405", "PUT /v1/tools", 405).await;
}

#[tokio::test]
async fn a_database_that_fails_during_a_run() {
    let database = Postgres::start(&[]);
    let flags = format!("--model openai/m --db {}", database.url(""));
    let database = parking_lot::Mutex::new(database);
    let model = Server::new(move |_| {
        database.lock().crash();
        let answer = json!({"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]});
        Answer::events(&[answer])
    });
    let mut fixture = Fixture::of(RELEASE);
    fixture.project = fixture.project.with_env("OPENAI_BASE_URL", &model.url);

    let mut api = Recorder::start(fixture, &flags);
    let message = json!({"message": "hello"});
    let events = api.events("POST /v1/sessions/s/runs", message).await;
    api.surface.shape("the last event", events.last().unwrap());
    api.record("health", "GET /healthz", 503).await;
    api.surface.assert_keeps("v0_1_0/surface/outage.txt");
}

#[tokio::test]
async fn mcp_and_its_headers() {
    let api = start();
    let post = |message: String| {
        api.request("POST /mcp")
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .header("toolcell-user", "ada")
            .header("toolcell-context", r#"{"tenant": "acme"}"#)
            .body(message)
    };
    let response = post(mcp::initialize()).send().await.unwrap();
    let session = response.headers()["mcp-session-id"].clone();
    let in_session = |message: String| post(message).header("mcp-session-id", &session);
    text(in_session(mcp::INITIALIZED.into()), 202).await;
    let answer = text(in_session(mcp::read_user_and_tenant()), 200).await;
    assert_has(answer, mcp::USER_AND_TENANT);

    // The later revision has no sessions of its own, so a tool gives a handle.
    let stateless = |tool: &str, arguments: Value| {
        let mut message: Value = mcp::call(tool, arguments).parse().unwrap();
        message["params"]["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        post(message.to_string())
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", tool)
    };
    let answer = text(stateless("toolcell_new_session", json!({})), 200).await;
    let handle = Regex::new(r#""toolcell_session":"([^"]+)""#).unwrap();
    let handle = &handle.captures(&answer).unwrap()[1];
    let arguments = json!({"by": 41, "toolcell_session": handle});
    assert_has(
        text(stateless("count", arguments), 200).await,
        r#""text":"41""#,
    );
}
