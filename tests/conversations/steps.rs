//! A finished run keeps what the model wrote between its calls.

use toolcell::{Agent, Finish, Hook, HookEvent, HookPoint, Reply, State, TestClient, Verdict};

use crate::streams::{chunk, finish, piece, says};
use crate::support::*;

fn says_and_calls(text: &str, id: &str, tool: &str) -> Answer {
    let call = piece(Some(0), Some(id), Some(tool), "{}");
    Answer::events(&[
        chunk(json!({"content": text})),
        chunk(json!({"tool_calls": [call]})),
        finish("tool_calls"),
    ])
}

#[tokio::test(flavor = "multi_thread")]
async fn text_between_calls_is_kept_in_order_for_json_the_terminal_and_http() {
    let server = Server::answering([
        says_and_calls("Let me look.", "a", "view_cart"),
        says_and_calls("Now I \u{1b}count.", "b", "clear_cart"),
        says("It is empty."),
    ]);
    let project = Project::new(&format!(
        "reminder = 'Be kind.'\n[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']\n\
         [model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'",
        server.url
    ));
    let run = project.say("go");
    let steps = run["steps"].as_array().unwrap().iter();
    let said: Value = steps
        .map(|step| json!([step["text"], step["calls"]]))
        .collect();
    let expected = json!([
        ["Let me look.", ["a"]],
        ["Now I \u{1b}count.", ["b"]],
        [null, null]
    ]);
    assert_eq!(said, expected);

    assert_has(
        project.run(&["session", "show", "s"]).stdout,
        "Let me look.\n  view_cart {} → {}\nNow I \\u001bcount.\n  clear_cart {}",
    );

    let (_process, url) = project.serve(&[]);
    let stored = http_client().get(format!("{url}/v1/sessions/s")).send();
    let stored: Value = stored.await.unwrap().json().await.unwrap();
    assert_eq!(stored["runs"][0]["steps"], run["steps"]);

    let streamed = http_client()
        .post(format!("{url}/v1/sessions/new/runs"))
        .header("accept", "text/event-stream")
        .json(&json!({"message": "go"}));
    assert_has(
        streamed.send().await.unwrap().text().await.unwrap(),
        "event: reminder\ndata: {\"before_step\":0,\"text\":\"Be kind.\"}",
    );
}

#[tokio::test]
async fn text_that_was_cut_off_is_kept_unless_an_after_run_hook_decides_what_is_shown() {
    let pass = Hook::new(HookPoint::AfterRun, |_: HookEvent, _: State| async {
        Ok(Verdict::Continue)
    });
    let plain = Agent::builder("test");
    for (agent, expected) in [(plain.clone(), Some("Half an")), (plain.hook(pass), None)] {
        let mut reply = Reply::text("Half an");
        reply.finish = Finish::Cut;
        let client = TestClient::new(agent).await.unwrap();
        let _ = client.reply(reply).run("go").await.unwrap();
        let stored = client.session().transcript().await.unwrap();
        assert_eq!(stored.runs[0].steps[0].text.as_deref(), expected);
    }
}
