//! All that the host holds for a script's calls counts towards one limit.

use toolcell::{CallErrorKind, CallRequest, FnTool, Json, State};

use super::*;

/// A little under one value's limit, so that 33 such values fit in 32 MiB and 34 do not.
const VALUE_BYTES: usize = 1_000_000;

const TOOLS: &str = r#"
from toolcell import state, tool

@tool(writes=["session:*"])
def drop() -> None:
    """Delete over 600 KB of keys."""
    for number in range(2500):
        state.session.delete(str(number).ljust(250, "k"))

@tool(reads=["app:*"])
def size(number: int) -> int:
    """Measure a shared value."""
    return len(state.app.get(f"page/{number}"))
"#;

async fn session_with_tools(project: &Project) -> Session {
    let fill = FnTool::new("fill", "", |args: Arguments, state: State| async move {
        let key = format!("app:page/{}", args["number"]);
        Ok(state.set(&key, &"x".repeat(VALUE_BYTES)).await?)
    });
    project.write("tools.py", TOOLS);
    let tools = PluginSettings::path(project.path("tools.py"))
        .write("session:*")
        .read("app:*");
    let builder = shop().plugin("tools", tools).plugin("probe", probe());
    session_of(builder.tool(fill.writes("app:*"))).await
}

async fn assert_over_budget(session: &Session, code: &str, calls: usize) {
    let script = run(session, code).await.calls.remove(0);
    let error = script.result().unwrap_err();
    assert_eq!(error.kind, CallErrorKind::Limit, "{error}");
    assert_has(error.message, "passed the limit of 32.0 MiB");
    assert_eq!(script.calls.len(), calls);
}

#[tokio::test]
async fn deleted_keys_count() {
    let project = Project::empty();
    let session = session_with_tools(&project).await;
    let code = format!("for _ in range(33): text({VALUE_BYTES})\ndrop()");
    assert_over_budget(&session, &code, 34).await;
}

#[tokio::test]
async fn each_shared_value_counts_once() {
    let project = Project::empty();
    let session = session_with_tools(&project).await;
    for number in 0..34 {
        let args = Json::new(&json!({"number": number})).unwrap();
        let filled = session.call(CallRequest::new("fill", args)).await.unwrap();
        assert!(filled.call.unwrap().ok);
    }
    let again = value_of(&session, "sum(size(0) for _ in range(35))").await;
    assert_eq!(again, 35 * VALUE_BYTES);
    assert_over_budget(&session, "for n in range(34): size(n)", 34).await;
}
