//! A plugin that is built on the frozen WIT still loads, and each function does what it did.

use super::{Fixture, RELEASE};
use crate::support::*;

fn call(fixture: &Fixture, tool: &str, args: Value) -> Value {
    let args = args.to_string();
    let flags = ["-a", "agent.toml", "--state", "context:tenant=acme"];
    let command = ["call", "main", tool, &args];
    fixture.project.json(&[command, flags].concat())
}

#[test]
fn list_tools() {
    let inspected = Fixture::of(RELEASE)
        .run("inspect --json plugin.wasm")
        .json();
    let imports = inspected["imports"].to_string();
    assert_has(&imports, "toolcell:plugin/state");
    assert_has(&imports, "toolcell:plugin/http");

    let tools = inspected["tools"].as_array().unwrap();
    let named = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap();
    let count = named("count");
    assert_eq!(count["description"], "Add to a counter.");
    assert_eq!(count["input_schema"]["properties"]["by"]["type"], "integer");
    assert_eq!(count["output_schema"], json!({"type": "integer"}));
    assert_eq!(count["annotations"], json!({"title": "Count"}));
    assert_eq!(count["writes"], json!(["session:count"]));
    assert_has(&named("access")["reads"], "context:*");
    assert_eq!(named("send")["origins"], json!(["*"]));
}

#[test]
fn call_tool() {
    let fixture = Fixture::of(RELEASE);
    assert_eq!(call(&fixture, "count", json!({"by": 2}))["result"], 2);
    let error = &call(&fixture, "fail", json!({}))["error"];
    assert_eq!(error["kind"], "tool");
    assert_eq!(error["message"], "it failed on purpose");
}

#[test]
fn get_state_and_set_state() {
    let fixture = Fixture::of(RELEASE);
    let access = |steps: Value| call(&fixture, "access", json!({"steps": steps}))["result"].clone();
    for scope in ["call", "run", "session", "user", "app"] {
        let key = format!("{scope}:a/b");
        let steps = json!([
            ["set", key, {"n": 1}],
            ["get", key],
            ["get", format!("{scope}:a/*")],
            ["delete", key],
            ["get", key],
        ]);
        assert_eq!(access(steps), json!([null, {"n": 1}, ["a/b"], null, null]));
    }

    let read_only = json!([
        ["get", "context:tenant"],
        ["get", "config:colour"],
        ["get", "runtime:session_id"],
        ["get", "runtime:user_id"],
        ["get", "runtime:run_id"],
    ]);
    assert_eq!(
        access(read_only),
        json!(["acme", "red", "test", "test", "test"])
    );
    let runtime = access(json!([
        ["get", "runtime:call_id"],
        ["get", "runtime:messages"]
    ]));
    assert!(runtime[0].is_string() && runtime[1].is_array(), "{runtime}");

    let reduced = json!([
        ["set", "user:visits", 2],
        ["set", "user:visits", 3],
        ["get", "user:visits"],
    ]);
    assert_eq!(access(reduced)[2], 5);

    let refused = json!([
        ["set", "context:tenant", "other"],
        ["set", "session:count", "not a number"],
        ["set", "session:large", "x".repeat(2000)],
    ]);
    assert_eq!(access(refused), json!(["denied", "invalid", "limit"]));
}

#[test]
fn send() {
    let fixture = Fixture::of(RELEASE);
    let sent = call(
        &fixture,
        "send",
        json!({"url": fixture.server.url, "body": "hello"}),
    );
    assert_eq!(
        sent["result"],
        json!({"status": 201, "answer": "pong", "body": "made"})
    );
    let request = &fixture.server.received()[0];
    assert_eq!(request.method, "POST");
    assert_eq!(request.headers["x-question"], "ping");
    assert_eq!(request.body, "hello");

    let not_granted = Server::answering([Answer::new(200, "")]);
    let refused = call(
        &fixture,
        "send",
        json!({"url": not_granted.url, "body": ""}),
    );
    assert_eq!(refused["error"]["kind"], "tool");
    assert_eq!(not_granted.connections(), 0);
}
