//! MCP over HTTP, as plain JSON-RPC. The official clients are tried in `tests/clients`.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use toolcell::{CallError, FnTool, Json, Server, State, Tool, ToolSettings, ToolSpec};

use super::client::{Client, accepted, eventually, send, text_of};
use crate::support::*;

pub fn mcp_request(client: &Client, method: Method) -> RequestBuilder {
    let request = client.request(method, "/mcp");
    request.header("accept", "application/json, text/event-stream")
}

/// The first message of the handshake in revision 2025-11-25.
pub fn initialize() -> Value {
    json!({
        "jsonrpc": "2.0",
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        },
    })
}

/// Makes that handshake, and returns the id of the protocol's session.
pub async fn open_mcp_session(client: &Client) -> String {
    let response = accepted(mcp_request(client, Method::POST).json(&initialize())).await;
    let id = response.headers()["mcp-session-id"].to_str().unwrap();

    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let request = mcp_request(client, Method::POST).header("mcp-session-id", id);
    accepted(request.json(&initialized)).await;
    id.to_owned()
}

/// A request in revision 2026-07-28, which has no handshake.
pub fn modern_request(client: &Client, method: &str, mut params: Value) -> RequestBuilder {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    mcp_request(client, Method::POST)
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method)
        .json(&message)
}

/// Subscribes to changes of the tools, in revision 2026-07-28.
pub async fn open_mcp_subscription(client: &Client) -> Response {
    let params = json!({"notifications": {"toolsListChanged": true}});
    let response = accepted(modern_request(client, "subscriptions/listen", params)).await;
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    response
}

/// The result in the last event of a response.
pub async fn result_of(request: RequestBuilder) -> Value {
    let events = text_of(request).await;
    let mut data = events
        .lines()
        .filter_map(|line| line.strip_prefix("data: "));
    let mut message: Value = data.next_back().unwrap().parse().unwrap();
    message["result"].take()
}

fn parameters_of_first_tool(list: &Value) -> Vec<&str> {
    let properties = &list["tools"][0]["inputSchema"]["properties"];
    let names = properties.as_object().unwrap().keys();
    names.map(String::as_str).collect()
}

/// A tool that returns its arguments, and whose parameters are not in alphabetical order.
struct Echo;

#[toolcell::async_trait]
impl Tool for Echo {
    fn spec(&self) -> ToolSpec {
        let schema = r#"{"properties": {"url": {}, "method": {}, "headers": true, "body": {}}}"#;
        let mut spec = ToolSpec::new("echo", "Return the arguments.", schema.parse().unwrap());
        spec.reads.push("session:*".to_owned());
        spec
    }

    async fn call(&self, args: Json, _: State) -> Result<Json, CallError> {
        Ok(args)
    }
}

#[tokio::test]
async fn parameters_and_arguments_keep_their_order() {
    let agent = obedient().tool(Echo).build().await.unwrap();
    let client = Client::of_embedded_server(Server::new(agent)).await;

    let session = open_mcp_session(&client).await;
    let request = mcp_request(&client, Method::POST).header("mcp-session-id", session);
    let message = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"});
    let legacy_list = result_of(request.json(&message)).await;
    assert_eq!(
        parameters_of_first_tool(&legacy_list),
        ["url", "method", "headers", "body"]
    );

    let modern_list = result_of(modern_request(&client, "tools/list", json!({}))).await;
    assert_eq!(
        parameters_of_first_tool(&modern_list),
        ["url", "method", "headers", "body", "toolcell_session"]
    );

    // Taking the handle out of the arguments leaves the others where they were.
    let call = |tool: &str, args: Value| {
        let params = json!({"name": tool, "arguments": args});
        result_of(modern_request(&client, "tools/call", params).header("mcp-name", tool))
    };
    let created = call("toolcell_new_session", json!({})).await;
    let handle = &created["structuredContent"]["toolcell_session"];
    let args = json!({"toolcell_session": handle, "url": 1, "method": 2, "body": 3});
    let echoed = call("echo", args).await;
    assert_eq!(
        echoed["content"][0]["text"],
        r#"{"url":1,"method":2,"body":3}"#
    );
}

#[tokio::test]
async fn a_header_names_the_session_in_place_of_a_handle() {
    let agent = obedient().plugin("probe", probe().tools(["increment"]));
    let agent = agent.build().await.unwrap();
    let client = Client::of_embedded_server(Server::new(agent.clone())).await;
    let in_session =
        |request: RequestBuilder, id: &str| result_of(request.header("toolcell-session", id));

    let list = in_session(modern_request(&client, "tools/list", json!({})), "a").await;
    assert_eq!(list["tools"].as_array().unwrap().len(), 1);
    assert_eq!(parameters_of_first_tool(&list), ["key", "sleep_ms"]);

    let params = json!({"name": "increment", "arguments": {"key": "n"}});
    let modern =
        || modern_request(&client, "tools/call", params.clone()).header("mcp-name", "increment");
    for (id, count) in [("a", "1"), ("b", "1"), ("a", "2")] {
        assert_eq!(in_session(modern(), id).await["content"][0]["text"], count);
    }
    assert_eq!(in_session(modern(), "").await["isError"], true);

    let legacy = mcp_request(&client, Method::POST)
        .header("mcp-session-id", open_mcp_session(&client).await)
        .json(&json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}));
    assert_eq!(in_session(legacy, "a").await["content"][0]["text"], "3");
    assert_eq!(agent.session("a").get("n").await.unwrap(), Some(3));
}

/// A tool that returns its arguments, and uses its session if it has these `reads`.
struct Awkward {
    name: &'static str,
    reads: &'static [&'static str],
}

#[toolcell::async_trait]
impl Tool for Awkward {
    fn spec(&self) -> ToolSpec {
        let pair = json!({"type": "array", "prefixItems": [{"type": "string"}, {}]});
        let schema = json!({
            "type": "object",
            "properties": {
                "toolcell_session": {"type": "string"},
                "default": {"anyOf": [pair, {"type": "null"}]},
                "closed": {"type": ["array", "null"], "prefixItems": [pair], "items": false},
            },
        });
        let mut spec = ToolSpec::new(
            self.name,
            "Return the arguments.",
            Json::new(&schema).unwrap(),
        );
        spec.reads
            .extend(self.reads.iter().map(ToString::to_string));
        spec
    }

    async fn call(&self, args: Json, _: State) -> Result<Json, CallError> {
        Ok(args)
    }
}

async fn server_of_awkward_tools() -> Client {
    let stateful = Awkward {
        name: "stateful",
        reads: &["session:*"],
    };
    let stateless = Awkward {
        name: "stateless",
        reads: &[],
    };
    let agent = obedient()
        .tool(stateful)
        .tool(stateless)
        .build()
        .await
        .unwrap();
    Client::of_embedded_server(Server::new(agent)).await
}

async fn modern_call(client: &Client, tool: &str, args: Value) -> Value {
    let params = json!({"name": tool, "arguments": args});
    result_of(modern_request(client, "tools/call", params).header("mcp-name", tool)).await
}

#[tokio::test]
async fn every_array_parameter_has_items() {
    let client = server_of_awkward_tools().await;
    let list = result_of(modern_request(&client, "tools/list", json!({}))).await;
    let properties = &list["tools"][0]["inputSchema"]["properties"];
    assert_eq!(properties["default"]["anyOf"][0]["items"], json!({}));

    let closed = &properties["closed"];
    assert_eq!(closed["items"], json!({}));
    assert_eq!(closed["maxItems"], 1);
    assert_eq!(closed["prefixItems"][0]["items"], json!({}));
}

#[tokio::test]
async fn null_arguments_are_no_arguments() {
    let client = server_of_awkward_tools().await;
    let echoed = modern_call(&client, "stateless", json!(null)).await;
    assert_eq!(echoed["content"][0]["text"], "{}");

    let echoed = modern_call(&client, "stateless", json!({"default": null})).await;
    assert_eq!(echoed["content"][0]["text"], r#"{"default":null}"#);
}

#[tokio::test]
async fn a_tool_keeps_a_parameter_that_has_the_handles_name() {
    let client = server_of_awkward_tools().await;
    let list = result_of(modern_request(&client, "tools/list", json!({}))).await;
    assert_has(&list, r#""required":["toolcell_session_"]"#);

    let own = json!({"toolcell_session": "mine"});
    let echoed = modern_call(&client, "stateless", own.clone()).await;
    assert_eq!(echoed["structuredContent"], own);
    let refused = modern_call(&client, "stateful", own.clone()).await;
    assert_has(refused, "`toolcell_session_` is missing");

    let created = modern_call(&client, "toolcell_new_session", json!({})).await;
    let handle = &created["structuredContent"]["toolcell_session"];
    let args = json!({"toolcell_session": "mine", "toolcell_session_": handle});
    let echoed = modern_call(&client, "stateful", args).await;
    assert_eq!(echoed["structuredContent"], own);
}

#[tokio::test]
async fn a_new_protocol_session_ends_the_one_that_has_gone_unused_for_longest() {
    let agent = obedient().build().await.unwrap();
    let client = Client::of_embedded_server(Server::new(agent).max_mcp_sessions(3)).await;
    let in_session = |method, id: &str| mcp_request(&client, method).header("mcp-session-id", id);
    let ping = json!({"jsonrpc": "2.0", "id": 2, "method": "ping"});
    let status_of = async |id: &str| send(in_session(Method::POST, id).json(&ping)).await.status;

    let listening = open_mcp_session(&client).await;
    let _notifications = accepted(in_session(Method::GET, &listening)).await;
    let busy = open_mcp_session(&client).await;
    let mut abandoned = Vec::new();
    for _ in 0..5 {
        abandoned.push(open_mcp_session(&client).await);
        assert_eq!(status_of(&busy).await, 200);
    }

    let newest = abandoned.pop().unwrap();
    for id in &abandoned {
        assert_eq!(status_of(id).await, 404);
    }
    assert_eq!(status_of(&newest).await, 200);
    assert_eq!(status_of(&listening).await, 200);
}

#[tokio::test]
async fn streams_of_notifications_are_limited_apart_from_requests() {
    let agent = obedient().build().await.unwrap();
    let client = Client::of_embedded_server(Server::new(agent).max_requests(1)).await;
    let session = open_mcp_session(&client).await;
    let listen = || mcp_request(&client, Method::GET).header("mcp-session-id", &session);

    let notifications = accepted(listen()).await;
    assert_eq!(send(listen()).await.status, 429);
    let subscription = open_mcp_subscription(&client).await;
    assert_has(subscription.text().await.unwrap(), "at its limit");
    assert_eq!(client.say("[]").await.status, 200);

    drop(notifications);
    eventually(async || listen().send().await.unwrap().status() == 200).await;
}

on_both_stores!(the_session_of_a_call_that_names_none_expires);

async fn the_session_of_a_call_that_names_none_expires(db: Db) {
    let tool = |name: &str| FnTool::new(name, "Agree.", |_: Value, _: State| async { Ok("yes") });
    let builder = obedient().db(db.url()).tool(tool("plain"));
    let builder = builder.tool_with(tool("guarded"), ToolSettings::new().approve());
    let agent = builder.build().await.unwrap();
    let server = Server::new(agent.clone()).mcp_expiry(Duration::from_secs(1));
    let client = Client::of_embedded_server(server).await;
    let call = |tool: &str, mut params: Value| {
        params["name"] = tool.into();
        result_of(modern_request(&client, "tools/call", params).header("mcp-name", tool))
    };

    // These three sessions are the oldest, and must all stay.
    client.say("[]").await;
    call("toolcell_new_session", json!({})).await;
    let asked = call("guarded", json!({})).await;
    for _ in 0..3 {
        assert_eq!(call("plain", json!({})).await["content"][0]["text"], "yes");
    }
    eventually(async || agent.sessions(None).await.unwrap().len() == 3).await;

    let approval = json!({
        "requestState": asked["requestState"],
        "inputResponses": {"approval": {"action": "accept", "content": {}}},
    });
    let approved = call("guarded", approval.clone()).await;
    assert_eq!(approved["content"][0]["text"], "yes");

    // An answer that comes after its session has gone runs nothing.
    tokio::time::sleep(Duration::from_millis(10)).await;
    let prefix = "mcp-stateless-approval-";
    agent.expire(prefix, Duration::ZERO).await.unwrap();
    assert_has(call("guarded", approval).await, "no longer waits");
    assert_eq!(agent.sessions(None).await.unwrap().len(), 2);
}

#[tokio::test]
async fn an_approval_finds_its_call_behind_later_standalone_calls() {
    let tool = |name: &str| FnTool::new(name, "Agree.", |_: Value, _: State| async { Ok("yes") });
    let builder = obedient().tool(tool("plain"));
    let builder = builder.tool_with(tool("guarded"), ToolSettings::new().approve());
    let client = Client::of_embedded_server(Server::new(builder.build().await.unwrap())).await;
    let call = |params: Value| {
        let request = modern_request(&client, "tools/call", params).header("mcp-name", "guarded");
        result_of(request.header("toolcell-session", "s"))
    };

    let asked = call(json!({"name": "guarded"})).await;
    for _ in 0..10 {
        let outcome = client.post("/v1/sessions/s/calls", json!({"tool": "plain"}));
        assert_eq!(outcome.await.status, 200);
    }
    let approval = json!({
        "name": "guarded",
        "requestState": asked["requestState"],
        "inputResponses": {"approval": {"action": "accept", "content": {}}},
    });
    assert_eq!(call(approval).await["content"][0]["text"], "yes");
}
