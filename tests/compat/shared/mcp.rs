//! The messages of an MCP client, for the tests of each transport.

use crate::support::*;

pub const INITIALIZED: &str = r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#;

/// Part of the answer to [`read_user_and_tenant`].
pub const USER_AND_TENANT: &str = r#""text":"[\"ada\",\"acme\"]""#;

pub fn initialize() -> String {
    let params = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "compat", "version": "1"},
    });
    json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}).to_string()
}

pub fn call(tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}).to_string()
}

pub fn read_user_and_tenant() -> String {
    let steps = json!([["get", "runtime:user_id"], ["get", "context:tenant"]]);
    call("access", json!({"steps": steps}))
}
