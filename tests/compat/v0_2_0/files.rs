//! The files in `files/` have every new key. An unknown key is an error, so each that loads is still there.

use super::{Fixture, RELEASE};
use crate::support::*;

#[test]
fn the_agent_file_and_its_script() {
    let project = Fixture::of(RELEASE).project;
    let counted = project.say("count");
    assert_eq!(
        counted["output"],
        "The count is 1. Count what you are told to."
    );

    let local = project.say("local");
    assert_eq!(local["calls"][0]["result"], "hush");
    assert_eq!(local["calls"][0]["effect"], false);
    assert_eq!(local["pending"][0]["tool"], "local_poke");
}

#[test]
fn an_mcp_server_at_a_url() {
    let server = Server::new(|request| {
        let message: Value = request.body.parse().unwrap_or_default();
        let result = match message["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "compat", "version": "1"},
            }),
            Some("tools/list") => {
                json!({"tools": [{"name": "far", "inputSchema": {"type": "object"}}]})
            }
            _ => return Answer::new(202, ""),
        };
        let answer = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        Answer::new(200, answer.to_string()).header("content-type", "application/json")
    });
    let table = "mcp.remote = { url = '${MCP_URL}', headers = { x-key = 'hush' } }";
    let project = Project::new(table).with_env("MCP_URL", &server.url);
    assert_eq!(project.json(&["check"])["tools"][0]["name"], "far");
    assert_eq!(server.received()[0].headers["x-key"], "hush");
}

#[test]
fn a_source_file_is_a_plugin() {
    let python = "from toolcell import tool
@tool
def double(n: int) -> int:
    '''Double a number.'''
    return n * 2";
    let javascript = "import { tool } from 'toolcell';
        import { z } from 'zod';
        const input = z.object({ n: z.int() });
        export const double = tool({ description: 'Double a number.', input, run: ({ n }) => n * 2 });";
    let project = Project::empty().with_env("TOOLCELL_CACHE", compiler_cache().display());
    for (name, source) in [("a.py", python), ("b.ts", javascript), ("c.js", javascript)] {
        project.write(name, source);
        let call = project.json(&["call", name, "double", r#"{"n": 2}"#]);
        assert_eq!(call["result"], 4, "{name}: {call}");
    }
}

#[test]
fn the_test_files() {
    let report = Fixture::of(RELEASE).run("test --no-build --json");
    assert_eq!(report.succeeded().json()["passed"], 4);
}
