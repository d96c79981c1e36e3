//! Putting a Chat Completions reply together, and what is done about one that fails.

use std::time::Duration;

use toolcell::{Agent, ModelSettings, PluginSettings, Provider, Run, RunErrorKind, Session};

use crate::support::*;

pub fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

pub fn says(text: &str) -> Answer {
    Answer::events(&[chunk(json!({"content": text})), finish("stop")])
}

/// A message whose calls come in these pieces.
pub fn calling(pieces: &[Value], reason: &str) -> Answer {
    Answer::events(
        &pieces
            .iter()
            .map(|piece| chunk(json!({"tool_calls": [piece]})))
            .chain([finish(reason)])
            .collect::<Vec<_>>(),
    )
}

pub fn piece(index: Option<u32>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
}

pub async fn shop(model: ModelSettings) -> Session {
    let cart = PluginSettings::path(guest("cart")).write("session:cart");
    Agent::builder("shop")
        .db(":memory:")
        .model(model)
        .plugin("cart", cart)
        .build()
        .await
        .unwrap()
        .session("s")
}

fn model_at(server: &Server) -> ModelSettings {
    ModelSettings::new(Provider::OpenAi, "m")
        .base_url(&server.url)
        .retries(1)
}

async fn run_against(server: &Server) -> Run {
    shop(model_at(server)).await.run("go").await.unwrap()
}

/// Checks that the model's failure ended the run, and that the request was not repeated.
#[track_caller]
fn assert_failed_once(run: Run, server: &Server, message: &str) {
    let error = run.error.unwrap();
    assert_has(&error.message, message);
    assert_eq!(error.kind, RunErrorKind::Model, "{message}");
    assert_eq!(run.output, None, "{message}");
    assert_eq!(run.calls, [], "{message}");
    assert_eq!(server.received().len(), 1, "{message}");
}

#[tokio::test]
async fn parallel_calls_are_told_apart_however_they_are_numbered() {
    let (add, whole) = (Some("add_item"), [r#"{"item":"a"}"#, r#"{"item":"b"}"#]);
    let split = |indexes: [Option<u32>; 2], ids: [Option<&str>; 2]| {
        (0..2)
            .flat_map(|at| {
                [
                    piece(indexes[at], ids[at], add, &whole[at][..5]),
                    piece(indexes[at], None, None, &whole[at][5..]),
                ]
            })
            .collect::<Vec<_>>()
    };
    let mut interleaved = split([Some(0), Some(1)], [Some("x"), Some("y")]);
    interleaved.swap(1, 2);
    for pieces in [
        split([None, None], [Some("x"), Some("y")]),
        split([Some(0), Some(0)], [Some("x"), Some("y")]),
        split([Some(0), Some(1)], [Some("x"), Some("x")]),
        split([Some(0), Some(1)], [Some(""), Some("not valid!")]),
        split([None, None], [None, None]),
        // Each call is opened with no arguments, and the last piece repeats the name.
        [
            (add, ""),
            (None, whole[0]),
            (add, ""),
            (None, whole[1]),
            (add, ""),
        ]
        .map(|(name, args)| piece(Some(0), Some("x"), name, args))
        .into(),
        interleaved,
    ] {
        let server = Server::answering([calling(&pieces, "stop"), says("ok")]);
        let run = run_against(&server).await;
        assert_eq!(
            results(&run),
            json!([{"a": 1}, {"a": 1, "b": 1}]),
            "{pieces:?}"
        );
        let (sent, ids) = (
            &server.bodies()[1]["messages"],
            [&run.calls[0].id, &run.calls[1].id],
        );
        assert!(
            ids[0] != ids[1]
                && ids
                    .iter()
                    .all(|id| !id.is_empty() && id.chars().all(char::is_alphanumeric))
        );
        // The model gets back an id of its own, even one that the host replaced.
        let mut expected = ids.map(String::as_str);
        if pieces.iter().any(|piece| piece["id"] == "not valid!") {
            expected[1] = "not valid!";
        }
        assert_eq!(
            json!([
                [
                    &sent[1]["tool_calls"][0]["id"],
                    &sent[1]["tool_calls"][1]["id"]
                ],
                [&sent[2]["tool_call_id"], &sent[3]["tool_call_id"]]
            ]),
            json!([expected, expected])
        );
    }
}

#[tokio::test]
async fn broken_arguments_and_invented_tools_are_answered_and_never_sent_back() {
    let bad = [
        piece(Some(0), Some("a"), Some("add_item"), r#"{"item": "a"#),
        piece(Some(1), Some("b"), Some("my.tool!"), "{}"),
    ];
    let again = [piece(Some(0), Some("a"), Some("view_cart"), "")];
    let server = Server::answering([
        calling(&bad, "tool_calls"),
        calling(&again, "something_new"),
        says("ok"),
    ]);
    let run = run_against(&server).await;
    assert_eq!(
        results(&run),
        json!([{"failed": "invalid-args"}, {"failed": "unknown-tool"}, {}])
    );
    let sent = &server.bodies()[2]["messages"];
    assert_eq!(sent[1]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(sent[1]["tool_calls"][1]["function"]["name"], "unknown_tool");
    assert_has(&sent[2]["content"], "invalid-args");
    assert_ne!(sent[4]["tool_calls"][0]["id"], "a");
}

#[tokio::test]
async fn a_stream_that_fails_is_never_a_short_answer() {
    let text = chunk(json!({"content": "The answer is"}));
    for (answer, message) in [
        (
            Answer::events(std::slice::from_ref(&text)),
            "stopped before its end",
        ),
        (
            Answer::events(&[
                text.clone(),
                json!({"error": {"message": "overloaded", "code": 503}}),
            ]),
            "overloaded",
        ),
        (
            Answer::events(&[text.clone(), finish("error")]),
            "ended with `error`",
        ),
        (
            Answer::events(&[text.clone(), finish("length")]),
            "ran out of tokens",
        ),
        (
            Answer::events(&[text.clone(), finish("content_filter")]),
            "refused",
        ),
        (
            Answer::events(&[text.clone(), finish("content_filter: PROHIBITED_CONTENT")]),
            "refused",
        ),
        (
            Answer::events(&[
                text.clone(),
                finish("function_call_filter: MALFORMED_FUNCTION_CALL"),
            ]),
            "MALFORMED",
        ),
        (
            calling(
                &[piece(Some(0), Some("a"), Some("clear_cart"), "")],
                "length",
            ),
            "ran out of tokens",
        ),
        (
            Answer::new(200, r#"[{"error": {"message": "bad key"}}]"#),
            "bad key",
        ),
        (Answer::new(200, "<html>a login page"), "not JSON"),
        (
            Answer::new(
                400,
                r#"{"error": {"message": "exceeds the context window"}}"#,
            ),
            "[history]",
        ),
        (
            Answer::new(
                429,
                r#"{"error": {"message": "pay up", "code": "insufficient_quota"}}"#,
            ),
            "pay up",
        ),
        (
            Answer::new(503, "down").header("x-should-retry", "false"),
            "down",
        ),
        (
            Answer::new(429, "later").header("retry-after", "3600"),
            "later",
        ),
    ] {
        let server = Server::answering([answer, says("never asked for")]);
        assert_failed_once(run_against(&server).await, &server, message);
    }
}

#[tokio::test]
async fn a_stream_that_stalls_is_never_a_short_answer() {
    let stalling = Answer::events(&[chunk(json!({"content": "The answer is"}))]).then_stall();
    let server = Server::answering([stalling, says("never asked for")]);
    let model = model_at(&server).idle_timeout(Duration::from_secs(2));
    let run = shop(model).await.run("go").await.unwrap();
    assert_failed_once(run, &server, "timed out");
}

#[tokio::test]
async fn what_may_pass_is_tried_again_a_bounded_number_of_times() {
    let failing = |status| Answer::new(status, "busy").header("retry-after-ms", "1");
    let unseen = Answer::events(&[chunk(json!({"role": "assistant"}))]);
    let overloaded =
        Answer::events(&[json!({"type": "error", "error": {"code": "server_is_overloaded"}})]);
    for first in [
        failing(408),
        failing(409),
        failing(429),
        failing(529),
        failing(400).header("x-should-retry", "true"),
        unseen,
        overloaded,
    ] {
        assert_eq!(
            run_against(&Server::answering([first, says("ok")]))
                .await
                .text(),
            "ok"
        );
    }
    let server = Server::answering([failing(500)]);
    assert_has(
        run_against(&server).await.error.unwrap(),
        "500 Internal Server Error: busy",
    );
    assert_eq!(server.received().len(), 2);
}

#[tokio::test]
async fn comments_pings_and_usage_after_the_finish_are_understood() {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 2}}});
    let stream = format!(
        ": hello\r\n\r\nevent: ping\r\ndata: ?\r\n\r\ndata: {}\r\n\r\ndata:{}\n\ndata: {usage}\n\n",
        chunk(json!({"content": "é"})),
        finish("tool_calls")
    );
    let run = run_against(&Server::answering([Answer::new(200, stream)])).await;
    assert_eq!(
        (run.text(), json!(run.usage)),
        (
            "é".into(),
            json!({"input_tokens": 7, "output_tokens": 3, "cached_tokens": null, "cache_write_tokens": null, "reasoning_tokens": 2})
        )
    );
}

#[test]
fn a_server_that_is_away_or_refuses_changes_nothing_and_the_key_is_never_shown() {
    let refusing = Server::new(|request| {
        Answer::new(
            401,
            json!({"error": {"message": format!("bad {}", request.headers["authorization"])}})
                .to_string(),
        )
    });
    for (url, parts) in [
        (
            format!("http://127.0.0.1:{}", free_port()),
            ["cannot reach the model", "base_url"],
        ),
        (refusing.url.clone(), ["bad Bearer [key]", "`KEY`"]),
    ] {
        let project = Project::new(&format!(
            "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{url}'\napi_key_env = 'KEY'\nretries = 0"
        ))
        .with_env("KEY", "sk-very-secret");
        project
            .run(&[
                "run",
                "--model",
                "script/model.toml",
                "--session",
                "s",
                "hello",
            ])
            .succeeded();
        let before = project.json(&["session", "export", "s"]);
        project
            .run(&["run", "--session", "s", "hello"])
            .refused(1, &parts);
        project.run(&["run", "hello"]).refused(1, &parts);
        assert_eq!(project.json(&["session", "export", "s"]), before);
        assert_eq!(
            project.json(&["session", "list"]).as_array().unwrap().len(),
            1
        );
        assert!(!any_file_holds(project.folder.path(), "sk-very-secret"));
    }
}
