//! Exchanges that were recorded from llama.cpp, and are kept in `tests/wire`.

use toolcell::RunErrorKind;

use super::*;
use crate::streams::shop;

fn replaying(names: &[&str]) -> Server {
    Server::answering(
        names
            .iter()
            .map(|name| Answer::new(200, recording(name)))
            .collect::<Vec<_>>(),
    )
}

/// A request's top-level keys, and those of each message, sorted.
fn shape(body: &Value) -> Value {
    let keys = |value: &Value| {
        let mut keys: Vec<String> = value.as_object().unwrap().keys().cloned().collect();
        keys.sort();
        keys
    };
    json!([
        keys(body),
        body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(keys)
            .collect::<Vec<_>>()
    ])
}

#[tokio::test]
async fn recorded_calls_reach_the_cart_and_the_next_request_is_as_recorded() {
    for (provider, call, format, path) in [
        (
            Provider::OpenAi,
            "oai-call-stream.sse",
            "oai",
            "/v1/chat/completions",
        ),
        (
            Provider::OpenAi,
            "oai-call.json",
            "oai",
            "/v1/chat/completions",
        ),
        (
            Provider::Anthropic,
            "ant-call-stream.sse",
            "ant",
            "/v1/messages",
        ),
        (Provider::Anthropic, "ant-call.json", "ant", "/v1/messages"),
    ] {
        let server = replaying(&[call, &format!("{format}-final-stream.sse")]);
        let session = shop(
            model(provider, &server)
                .option("temperature", json!(0))
                .option("max_tokens", json!(60)),
        )
        .await;
        let run = session.run("Add 2 apples to my cart.").await.unwrap();
        assert_eq!(
            (results(&run), run.text()),
            (
                json!([{"apples": 2}]),
                "I added 2 apples to your cart.".into()
            ),
            "{call}"
        );
        assert_eq!(
            (
                run.steps[0].usage.input_tokens,
                run.steps[0].usage.output_tokens
            ),
            (372, 36)
        );
        assert_eq!(server.received()[1].path, path);
        assert_eq!(
            shape(&server.bodies()[1]),
            shape(
                &recording(&format!("{format}-final-stream.req.json"))
                    .parse()
                    .unwrap()
            )
        );
    }
}

#[tokio::test]
async fn a_recorded_responses_call_reaches_the_cart() {
    let done = json!({"type": "response.completed", "response": {"status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": "Added."}]}]}});
    let server = Server::answering([
        Answer::new(200, recording("responses-call-stream.sse")),
        Answer::events(&[done]),
    ]);
    let run = shop(model(Provider::OpenAiResponses, &server))
        .await
        .run("Add 2 apples to my cart.")
        .await
        .unwrap();
    assert_eq!(
        (results(&run), run.text(), run.usage.cached_tokens),
        (json!([{"apples": 2}]), "Added.".into(), Some(371))
    );
    let sent = &server.bodies()[1];
    assert_eq!(
        [
            &sent["store"],
            &sent["tools"][0]["strict"],
            &sent["temperature"]
        ],
        [&json!(false), &json!(false), &json!(null)]
    );
    assert_eq!(
        sent["input"][2],
        json!({"type": "function_call_output", "call_id": sent["input"][1]["call_id"], "output": r#"{"apples":2}"#})
    );
}

#[tokio::test]
async fn no_call_of_a_recorded_cut_turn_is_run_and_a_recorded_error_is_shown() {
    for (provider, name, message) in [
        (Provider::OpenAi, "oai-truncated.json", "ran out of tokens"),
        (
            Provider::Anthropic,
            "ant-truncated.json",
            "ran out of tokens",
        ),
        (
            Provider::OpenAi,
            "oai-bad-history.json",
            "Failed to parse tool call arguments",
        ),
    ] {
        let server = replaying(&[name]);
        let session = shop(model(provider, &server).retries(0)).await;
        let run = session.run("first").await.unwrap();
        assert_eq!(
            (run.calls.len(), run.error.as_ref().unwrap().kind),
            (0, RunErrorKind::Model)
        );
        assert_has(run.error.unwrap(), message);
        let _ = session.run("second").await.unwrap();
        assert!(
            !server.received()[1].body.contains("assistant"),
            "the empty turn was sent"
        );
    }
}
