//! Typed output, budgets and the event stream.

use std::time::Duration;

use futures::StreamExt;
use toolcell::{Agent, ErrorKind, Event, Reply, Role, RunErrorKind, TestClient};

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Total {
    total: u32,
}

#[tokio::test]
async fn output_that_does_not_fit_is_asked_for_again_a_bounded_number_of_times() {
    let client = TestClient::new(Agent::builder("test")).await.unwrap();
    client
        .reply(Reply::text("Twelve!"))
        .reply(Reply::text(r#"{"total": "12"}"#))
        .reply(Reply::text("```json\n{\"total\": 12}\n```"));
    assert_eq!(
        client.session().run_typed::<Total>("sum").await.unwrap(),
        Total { total: 12 }
    );
    let last = client.requests().pop().unwrap();
    assert_has(&last.instructions, r#""required":["total"]"#);
    assert_eq!(last.messages[4].role, Role::System);
    assert_has(&last.messages[4].text, "at /total");

    (0..4).for_each(|_| _ = client.reply(Reply::text("no")));
    assert_eq!(
        client
            .session()
            .run_typed::<Total>("sum")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Run
    );
    assert_eq!(
        client.session().transcript().await.unwrap().runs[1]
            .error
            .as_ref()
            .unwrap()
            .kind,
        RunErrorKind::Output
    );
    assert_eq!(client.requests().len(), 6);
}

#[test]
fn output_schema_is_a_file_or_a_table_and_only_the_checked_value_is_printed() {
    for schema in ["'schema.json'", "{ type = 'integer' }"] {
        let project = Project::probe(&format!("output_schema = {schema}"));
        project.write("schema.json", r#"{"type": "integer"}"#);
        assert_eq!(project.say("increment session:n 0")["output"], 1);
        assert_eq!(project.run(&["run", "increment session:n 0"]).stdout, "1\n");
        project
            .run(&["run", "hello"])
            .refused(1, &["does not fit the output schema"]);
    }
}

#[test]
fn a_run_stops_at_its_budget_and_keeps_what_it_committed() {
    let project = Project::probe("max_run_tokens = 10");
    let run = project.say("increment session:n 0");
    assert_eq!(
        (
            &run["error"]["kind"],
            run["steps"].as_array().unwrap().len(),
            project.get("n")
        ),
        (&json!("budget"), 1, json!(1))
    );
}

#[tokio::test]
async fn a_run_stops_at_its_timeout_with_every_call_answered() {
    let session = obedient()
        .plugin("probe", probe())
        .run_timeout(Duration::from_secs(1))
        .build()
        .await
        .unwrap()
        .session("s");
    let run = calls(
        &session,
        json!([["increment", {"key": "session:n", "sleep_ms": 600_000}], ["increment", {"key": "session:n"}]]),
    )
    .await;
    assert_eq!(
        results(&run),
        json!([{"failed": "interrupted"}, {"failed": "interrupted"}])
    );
    assert_eq!(
        (
            run.error.unwrap().kind,
            session.get::<u32>("n").await.unwrap()
        ),
        (RunErrorKind::Budget, None)
    );
}

#[tokio::test]
async fn events_come_in_order_and_a_finished_call_is_already_stored() {
    let client = TestClient::new(Agent::builder("test").plugin("probe", probe()))
        .await
        .unwrap();
    client
        .reply(Reply::call("increment", json!({"key": "session:n"})))
        .reply(Reply::text("One."));
    let (mut events, mut seen) = (client.session().stream("count"), Vec::new());
    while let Some(event) = events.next().await {
        seen.push(match event {
            Event::Started { .. } => "started".into(),
            Event::Text(text) => text,
            Event::CallStarted(call) => call.tool,
            Event::CallFinished(call) => {
                format!(
                    "{} {:?}",
                    call.writes["session:n"],
                    client.session().get::<u32>("n").await.unwrap()
                )
            }
            _ => "step".into(),
        });
    }
    assert_eq!(
        seen,
        ["started", "step", "increment", "1 Some(1)", "One.", "step"]
    );
    assert_eq!(events.finish().await.unwrap().text(), "One.");
}

#[tokio::test]
async fn a_typed_run_that_waits_names_the_call_to_approve() {
    let agent = obedient().plugin("probe", probe().approve("text"));
    let session = agent.build().await.unwrap().session("s");
    let message = json!([["text", {"length": 1}]]).to_string();
    let error = session.run_typed::<u32>(message).await.unwrap_err();
    let waiting = session.transcript().await.unwrap().runs.remove(0);
    assert_has(&error, "approval of a call of `text`");
    assert_has(
        &error,
        &format!("`Input::approve({:?})`", waiting.pending[0].id),
    );
}
