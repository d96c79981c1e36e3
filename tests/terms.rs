//! Native and built-in tools have approval and limits, as a plugin's do.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use toolcell::{ErrorKind, FnTool, Grants, Input, KeyRule, Limits, State, Status, ToolSettings};

use crate::support::*;

#[tokio::test]
async fn a_native_tool_waits_for_approval_and_keeps_its_grants() {
    let runs = Arc::new(AtomicU32::new(0));
    let counter = runs.clone();
    let pay = FnTool::new("pay", "", move |_: Value, state: State| {
        counter.fetch_add(1, Ordering::SeqCst);
        async move {
            state.set("paid", &true).await?;
            Ok(state.set("other", &true).await.is_ok())
        }
    });
    let settings = ToolSettings::new()
        .grants(Grants::new().write("paid"))
        .approve();
    let agent = obedient()
        .tool_with(pay.writes("*"), settings)
        .build()
        .await
        .unwrap();
    assert!(agent.tool("pay").unwrap().approve);
    let session = agent.session("s");

    let waiting = calls(&session, json!([["pay", {}]])).await;
    assert_eq!(waiting.status, Status::Waiting);
    let rejected = session
        .run(Input::reject(&waiting.pending[0].id))
        .await
        .unwrap();
    assert_eq!(results(&rejected), json!([{"failed": "rejected"}]));
    assert_eq!(runs.load(Ordering::SeqCst), 0);

    let waiting = calls(&session, json!([["pay", {}]])).await;
    let approved = session
        .run(Input::approve(&waiting.pending[0].id))
        .await
        .unwrap();
    assert_eq!(results(&approved), json!([false]));
    assert_eq!(runs.load(Ordering::SeqCst), 1);
    assert_eq!(
        json!(session.stored().list("*").await.unwrap()),
        json!({"paid": true})
    );
}

#[tokio::test]
async fn a_native_tool_is_held_to_its_own_limits() {
    let mut little_time = Limits::default();
    little_time.timeout = Duration::from_millis(50);
    let mut small_result = Limits::default();
    small_result.result = 10;
    let hang = FnTool::new("hang", "", |_: Value, state: State| async move {
        state.set("begun", &true).await?;
        std::future::pending::<()>().await;
        Ok(())
    });
    let talk = |name| FnTool::new(name, "", |_: Value, _: State| async { Ok("x".repeat(20)) });
    let agent = obedient()
        .tool_with(
            hang.writes("begun"),
            ToolSettings::new().limits(little_time),
        )
        .tool_with(talk("limited"), ToolSettings::new().limits(small_result))
        .tool(talk("free"));
    let session = agent.build().await.unwrap().session("s");

    let run = calls(
        &session,
        json!([["hang", {}], ["limited", {}], ["free", {}]]),
    )
    .await;
    assert_eq!(
        results(&run),
        json!([{"failed": "timeout"}, {"failed": "limit"}, "x".repeat(20)])
    );
    assert_eq!(session.get::<bool>("begun").await.unwrap(), None);
}

#[tokio::test]
async fn a_built_in_tool_has_approval_and_limits() {
    let mut limits = Limits::default();
    limits.value = 12;
    let agent = obedient()
        .state("todo", KeyRule::new().initial(json!([])))
        .update_state("todo")
        .approve_builtin("update_state")
        .builtin_limits(limits);
    let session = agent.build().await.unwrap().session("s");

    let mut outcomes = Vec::new();
    for item in ["shop", "clean the house"] {
        let patch = json!([{"op": "add", "path": "/-", "value": item}]);
        let waiting = calls(
            &session,
            json!([["update_state", {"key": "todo", "patch": patch}]]),
        )
        .await;
        let run = session
            .run(Input::approve(&waiting.pending[0].id))
            .await
            .unwrap();
        outcomes.push(results(&run));
    }
    assert_eq!(outcomes, [json!([["shop"]]), json!([{"failed": "tool"}])]);
    assert_eq!(session.get("todo").await.unwrap(), Some(json!(["shop"])));
}

#[test]
fn the_agent_file_gives_built_in_tools_their_terms() {
    let project = Project::new(
        "[builtins]\nget_chat_history = true\napprove = ['get_chat_history']\nlimits = { result = 1 }",
    );
    project.write(
        "model.toml",
        "[[rule]]\nmatch = '.'\nsteps = [[{ tool = 'get_chat_history' }]]",
    );
    let waiting = project.say("look back");
    let id = pending_id(&waiting);
    let run = project.json(&["resume", "--session", "s", "--approve", &id]);
    assert_eq!(run["calls"][0]["error"]["kind"], "limit");

    project.set_agent("[builtins]\nget_chat_history = true\napprove = ['get_chat_histroy']");
    project.run(&["check"]).refused(
        2,
        &[
            "no built-in tool `get_chat_histroy`",
            "agent.toml:4",
            "did you mean `get_chat_history`",
        ],
    );
}

/// A model that numbers its calls from the start on every turn, with no history to tell them apart.
#[tokio::test]
async fn an_approval_is_not_taken_for_a_later_call_with_the_same_id() {
    let pay = FnTool::new("pay", "", |_: Value, _: State| async { Ok(()) });
    let agent = toolcell::Agent::builder("test")
        .history(toolcell::History::all().runs(0))
        .tool_with(pay, ToolSettings::new().approve());
    let client = toolcell::TestClient::new(agent).await.unwrap();
    let mut reply = toolcell::Reply::default();
    reply
        .calls
        .push(toolcell::ToolCall::new("call_0", "pay", "{}"));
    let done = toolcell::Reply::text("done");

    let first = client.reply(reply.clone()).run("pay").await.unwrap();
    let approval = Input::approve(&first.pending[0].id);
    assert!(
        client
            .reply(done.clone())
            .run(approval.clone())
            .await
            .unwrap()
            .calls[0]
            .ok
    );
    let _ = client.reply(done).run("thanks").await.unwrap();

    let second = client.reply(reply).run("pay again").await.unwrap();
    assert_eq!(second.status, Status::Waiting);
    assert_eq!(
        client.run(approval).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}
