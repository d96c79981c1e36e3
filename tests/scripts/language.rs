//! What a script's Python is like: its functions, its value and its errors.

use toolcell::{CallError, Json, McpSettings, Replay, State, Tool, ToolSpec};

use super::*;
use crate::mcp_servers::unruly;

/// A tool of this name that returns its arguments.
struct Echo(String);

#[toolcell::async_trait]
impl Tool for Echo {
    fn spec(&self) -> ToolSpec {
        let schema = json!({
            "type": "object",
            "properties": {"reply-to": {"type": "string"}, "from": {"type": "string"}},
            "required": ["from"],
            "additionalProperties": true,
        });
        ToolSpec::new(&self.0, "Echo.", Json::new(&schema).unwrap())
    }

    async fn call(&self, args: Json, _: State) -> Result<Json, CallError> {
        Ok(args)
    }
}

#[tokio::test]
async fn a_function_passes_on_whatever_its_schema_allows() {
    let session = session_of(shop().tool(Echo("send-mail".into()))).await;
    let description = session.agent().tool("run_python").unwrap().spec.description;
    assert_has(
        &description,
        "def add_item(item: str, quantity: int = 1) -> dict[str, int]:\n    \"\"\"Add an item to the cart.\n    item: The name of the item.",
    );
    assert_has(
        &description,
        "def send_mail(from_: str, reply_to: str = ..., **keywords) -> Any:  # commit point: it is not sandboxed",
    );

    let code = "[send_mail('a', 'b'), send_mail(from_='a', keywords=2 ** 70, self=None), send_mail(**{'from': 'é'})]";
    let expected = r#"{"value":[{"from":"a","reply-to":"b"},{"from":"a","keywords":1180591620717411303424,"self":null},{"from":"é"}],"printed":""}"#;
    assert_eq!(run(&session, code).await.text(), expected);

    for (code, error) in [
        (
            "send_mail('a', from_='b')",
            "TypeError: send_mail() got multiple values for argument 'from_'",
        ),
        (
            "view_cart(1)",
            "TypeError: view_cart() takes at most 0 positional arguments, not 1",
        ),
        (
            "send_mail(object())",
            "TypeError: a value of type `object` is not JSON",
        ),
        (
            "send_mail('\\ud800')",
            "ToolError: the arguments are unusable",
        ),
        (
            "send_mail()",
            "\nToolError: the arguments do not fit the schema of `send-mail`",
        ),
        ("add_item('fig')\n(yield)", "SyntaxError"),
        ("'\0'", "SyntaxError"),
    ] {
        let told = run(&session, code).await.text();
        assert_has(&told, error);
        assert!(
            !told.contains(".py") && !told.contains("rolled back"),
            "{told}"
        );
    }
}

/// The host has its own list of these names, which a new Python could outgrow.
#[tokio::test]
async fn no_tool_hides_a_keyword_or_a_builtin() {
    let list_them = "import builtins, keyword\n{*dir(builtins), *keyword.kwlist, 'ToolError'}";
    let reserved = value_of(&session_of(shop()).await, list_them).await;
    let mut builder = shop();
    for name in reserved.as_array().unwrap() {
        builder = builder.tool(Echo(name.as_str().unwrap().to_owned()));
    }
    let code =
        format!("[[name for name in {reserved} if name + '_' not in globals()], import_('x')]");
    let missing = value_of(&session_of(builder).await, &code).await;
    assert_eq!(missing, json!([[], {"from": "x"}]));
}

#[tokio::test]
async fn the_value_is_that_of_the_last_expression() {
    let session = session_of(shop()).await;
    let dataclass = "
from __future__ import annotations
import dataclasses, datetime, statistics
@dataclasses.dataclass
class Day:
    on: datetime.date
    mean: float
if __name__ == '__main__':
    day = Day(datetime.date(2026, 1, 2), statistics.mean([1, 2]))
day";
    for (code, value) in [
        ("x = 1", json!(null)),
        ("# nothing", json!(null)),
        ("x = 2\r\nx * 3  # six\r\n", json!(6)),
        ("{3, 1}, (None,)", json!([[1, 3], [null]])),
        ("range(3)", json!("range(0, 3)")),
        ("float('nan')", json!("nan")),
        (dataclass, json!({"on": "2026-01-02", "mean": 1.5})),
    ] {
        assert_eq!(value_of(&session, code).await, value, "{code}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_calls_tools_of_every_source_and_replays_without_them() {
    let db = Db::sqlite();
    let project = Project::empty();
    let server = McpSettings::command(unruly(&project));
    let server = server.tools(["pid", "fail"]).prefix("my-").read_only("pid");
    let builder = shop().db(db.url()).update_state("session:cart");
    let session = session_of(
        builder
            .clone()
            .mcp("mine", server)
            .tool(Echo("echo".into())),
    )
    .await;
    let code = "
add_item('fig')
try: my_fail()
except ToolError as error: print(error)
update_state('cart', [{'op': 'add', 'path': '/pear', 'value': 2}])
[echo('me'), my_pid().isdigit(), view_cart()]";
    let result = run(&session, code).await.calls[0].result().unwrap();
    assert_eq!(
        result["value"],
        json!([{"from": "me"}, true, {"fig": 1, "pear": 2}])
    );
    assert_has(
        &result["printed"],
        "may already have changed something outside",
    );

    let mut notes = session.agent().notes();
    notes.retain(|note| note.contains("is a commit point"));
    let tools: Vec<_> = notes
        .iter()
        .filter_map(|note| note.split('`').nth(1))
        .collect();
    assert_eq!(tools, ["echo", "my-fail", "my-pid"]);

    let script = Replay::open(builder, "s")
        .await
        .unwrap()
        .run()
        .await
        .pop()
        .unwrap();
    assert_eq!(script.tool, "run_python");
    assert_eq!((script.skipped, script.differences), (None, vec![]));
}

#[tokio::test]
async fn a_long_traceback_keeps_its_first_line_and_its_exception() {
    let session = session_of(shop()).await;
    let code = "
def even(n): return odd(n - 1) if n else {}['é']
def odd(n): return even(n - 1)
even(200)";
    let told = run(&session, code).await.text();
    assert_has(&told, "line 4, in <module>");
    assert!(told.ends_with("KeyError: 'é'"), "{told}");
    assert!(told.len() < 9000, "{told}");
}
