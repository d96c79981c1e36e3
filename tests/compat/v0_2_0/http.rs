//! `toolcell serve`: the new routes, parameters, headers, fields, events and metrics.

use std::time::Duration;

use super::{Fixture, PNG, RELEASE, TRACE_ID, TRACEPARENT, long_message, png, with_remote_model};
use crate::compat::shared::http::{Recorder, operations, series, text};
use crate::compat::shared::mcp;
use crate::support::*;

const FLAGS: &str =
    "--grace 1s --max-wait 1m --idle-timeout 1m --max-mcp-sessions 4 --mcp-expiry 1h";

async fn get(api: &Recorder, path: &str) -> Value {
    let request = api.request(&format!("GET {path}"));
    text(request, 200).await.parse().unwrap()
}

async fn post(api: &Recorder, path: &str, body: &Value) -> Value {
    let request = api.request(&format!("POST {path}")).json(body);
    text(request, 200).await.parse().unwrap()
}

#[tokio::test]
async fn routes_and_parameters() {
    let mut api = Recorder::start(Fixture::of(RELEASE), FLAGS);
    standalone_calls(&mut api).await;
    runs(&mut api).await;
    sessions(&mut api).await;
    state(&mut api).await;
    the_mcp_session_header(&api).await;
    tools(&mut api).await;

    let described = get(&api, "/openapi.json").await;
    api.surface.exact("openapi", operations(&described));
    api.surface.leave_out("v0_1_0/surface/http.txt");
    api.surface.assert_keeps("v0_2_0/surface/http.txt");
}

async fn standalone_calls(api: &mut Recorder) {
    let path = "/v1/sessions/c/calls";
    let line = format!("POST {path}");
    let steps = ["runtime:run_id", "runtime:user_id", "context:tenant"].map(|key| ["get", key]);
    let call = json!({
        "tool": "access",
        "args": {"steps": steps},
        "id": "one",
        "run": "group",
        "user": "ada",
        "context": {"tenant": "acme"},
    });
    let outcome = api.record_with("calls", &line, call.clone(), 200).await;
    assert_eq!(outcome["result"], json!(["group", "ada", "acme"]));
    assert_eq!(post(api, path, &call).await["repeated"], true);
    let run = &get(api, "/v1/sessions/c").await["runs"][0];
    api.surface
        .members("run, standalone", run, &["standalone", "shared_run"]);

    let stranger = json!({"tool": "count", "user": "bo"});
    api.record_with("403", &line, stranger, 403).await;

    let path = "/v1/sessions/d/calls";
    let line = format!("POST {path}");
    api.record_with("calls, failed", &line, json!({"tool": "fail"}), 200)
        .await;
    let args = json!({"url": api.fixture.server.url, "body": ""});
    let send = json!({"tool": "send", "args": args, "secrets": {"shop": "one"}});
    post(api, path, &send).await;
    assert_eq!(
        api.fixture.server.received()[0].headers["x-key"],
        "Bearer one"
    );

    let mut outcomes = Vec::new();
    for (id, field, answer) in [
        ("a", "approve", json!(true)),
        ("b", "approve", json!({"by": 40})),
        ("c", "reject", json!("enough")),
    ] {
        let mut call = json!({"tool": "guarded_count", "id": id});
        let waiting = post(api, path, &call).await;
        call[field] = answer;
        call["answering"] = waiting["pending"][0]["id"].clone();
        outcomes.push(post(api, path, &call).await);
    }
    assert_eq!(outcomes[0]["result"], 1);
    assert_eq!(outcomes[1]["result"], 41);
    assert_has(&outcomes[2]["error"]["message"], "enough");
    let guarded = json!({"tool": "guarded_count"});
    api.record_with("calls, waiting", &line, guarded, 200).await;
}

async fn runs(api: &mut Recorder) {
    let start = "/v1/sessions/s/runs";
    let resume = "/v1/sessions/s/resume";
    let secrets = json!({"shop": "two"});
    post(api, start, &json!({"message": "send", "secrets": secrets})).await;
    assert_eq!(
        api.fixture.server.received()[1].headers["x-key"],
        "Bearer two"
    );

    let guarded = json!({"message": "guarded"});
    let id = &post(api, start, &guarded).await["pending"][0]["id"];
    let approval = json!({"approve": id, "args": {"by": 7}, "secrets": secrets});
    assert_eq!(post(api, resume, &approval).await["calls"][0]["result"], 7);
    let id = &post(api, start, &guarded).await["pending"][0]["id"];
    let rejection = json!({"reject": id, "reason": "enough"});
    assert_has(&post(api, resume, &rejection).await["output"], "enough");

    let damaged = json!({"type": "image", "mimeType": "image/png", "data": &PNG[..40]});
    let body = json!({"message": "picture", "state": {"run:picture": damaged}});
    let call = &post(api, start, &body).await["calls"][0];
    api.surface
        .members("call, with a picture", call, &["attachments"]);

    let attachments = json!([{"data": PNG, "name": "dot.png"}]);
    let body = json!({"message": "profile", "attachments": attachments});
    let run = post(api, start, &body).await;
    assert_eq!(run["attachments"][0]["name"], "dot.png");
    let id = run["attachments"][0]["id"].as_str().unwrap();
    let download = api.request(&format!("GET /v1/sessions/s/attachments/{id}"));
    let download = download.send().await.unwrap();
    assert_eq!(download.headers()["content-type"], "image/png");
    assert_eq!(download.bytes().await.unwrap(), png());
}

async fn sessions(api: &mut Recorder) {
    let page = get(api, "/v1/sessions/s/runs?limit=1").await;
    let earlier = page["earlier"].as_str().unwrap();
    let before = get(
        api,
        &format!("/v1/sessions/s/runs?limit=1&before={earlier}"),
    )
    .await;
    assert_eq!(before["runs"][0]["run"]["message"], "picture");
    api.surface.shape("runs, a page", &page);

    for (query, expected) in [
        ("order=latest", "s"),
        ("search=SEND", "s"),
        ("status=waiting", "d"),
    ] {
        let page = get(api, &format!("/v1/sessions?{query}")).await;
        assert_eq!(page["sessions"][0]["session"], expected, "{query}");
    }
    let listed = &get(api, "/v1/sessions?order=latest").await["sessions"][0];
    api.surface
        .members("a listed session", listed, &["status", "first_message"]);

    let line = "POST /v1/sessions/c/replay?builds=current";
    api.record("replay, current builds", line, 200).await;
}

async fn state(api: &mut Recorder) {
    let key = "/v1/state/user:name?user=ada";
    text(api.request(&format!("PUT {key}")).json("Ada"), 204).await;
    assert_eq!(get(api, key).await, "Ada");
    assert_eq!(get(api, "/v1/state?user=ada").await["user"]["name"], "Ada");
    text(api.request(&format!("DELETE {key}")), 204).await;
    text(api.request(&format!("GET {key}")), 404).await;

    let line = "POST /v1/state/import?session=e&user=bo";
    let values = json!({"app:a": 1, "user:b": 2, "session:c": 3});
    api.record_with("state import", line, values, 200).await;
    api.record("state, no user", "GET /v1/state", 200).await;
    let of_user = get(api, "/v1/state/export?pattern=user:*&user=bo").await;
    assert_eq!(of_user, json!({"user:b": 2}));
    let of_session = get(api, "/v1/state/export?pattern=session:*&session=e").await;
    assert_eq!(of_session, json!({"session:c": 3}));
}

async fn the_mcp_session_header(api: &Recorder) {
    let mut message: Value = mcp::call("count", json!({"by": 5})).parse().unwrap();
    message["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let request = api
        .request("POST /mcp")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "count")
        .header("toolcell-session", "chosen");
    text(request.json(&message), 200).await;
    assert_eq!(get(api, "/v1/sessions/chosen/state/count").await, 5);
}

async fn tools(api: &mut Recorder) {
    api.fixture.project.write("agent.toml", "broken");
    let mut described = Value::Null;
    for _ in 0..1000 {
        described = get(api, "/v1/tools").await;
        if described["reload_failed"] == true {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    api.surface
        .members("tools", &described, &["mcp", "plugins", "reload_failed"]);
    let tools = described["tools"].as_array().unwrap();
    assert!(tools.iter().any(|tool| tool["mcp"] == "local"));
}

#[tokio::test]
async fn a_write_that_a_script_rolled_back() {
    let mut fixture = Fixture::of(RELEASE);
    fixture.project = fixture
        .project
        .with_env("TOOLCELL_CACHE", compiler_cache().display());
    let api = Recorder::start(fixture, "-a code.toml");
    let body = json!({"message": "script count(); fail()"});
    let run = post(&api, "/v1/sessions/s/runs", &body).await;
    let run_id = run["run"].as_str().unwrap();
    let call = run["calls"][0]["calls"][0]["id"]
        .as_str()
        .unwrap()
        .replace('/', "%2F");
    let state = get(
        &api,
        &format!("/v1/sessions/s/runs/{run_id}/calls/{call}/state"),
    )
    .await;
    assert_eq!(state["keys"][0]["dropped"], true);
    assert_eq!(state["keys"][0]["attempted"], json!({"value": 1}));
}

#[tokio::test]
async fn events_metrics_and_a_callers_trace() {
    let (mut fixture, model) = with_remote_model();
    let collector = Server::answering([Answer::new(200, "")]);
    fixture.project = fixture
        .project
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .with_env("OTEL_BSP_SCHEDULE_DELAY", 10);
    let mut api = Recorder::start(fixture, FLAGS);
    let start = "POST /v1/sessions/s/runs";
    let message = json!({"message": long_message()});

    let request = api
        .request(start)
        .header("traceparent", TRACEPARENT)
        .header("tracestate", "shop=1");
    text(request.json(&message), 200).await;
    assert_has(&model.received()[0].headers["traceparent"], TRACE_ID);
    wait_until(|| {
        let exports = collector.received();
        exports.iter().any(|export| export.body.contains("shop=1"))
    });

    let mut events = api.events(start, message).await;
    let new_events = ["thinking", "step", "reminder", "compaction"];
    events.retain(|event| new_events.iter().any(|name| event.get(name).is_some()));
    api.surface.shape("events", &json!(events));

    let metrics = text(api.request("GET /metrics"), 200).await;
    api.surface.exact("metrics", series(&metrics));
    api.surface.leave_out("v0_1_0/surface/http.txt");
    api.surface.assert_keeps("v0_2_0/surface/events.txt");
}
