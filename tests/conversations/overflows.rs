//! A model says that a request is too long.

use toolcell::{Agent, Error, History, Model, Provider, Reply, ReplySink, Request, Status};

use super::hosted;
use crate::support::*;

/// The error of a run whose model answers so, with no `compact_at`.
async fn error_for(status: u16, error: Value) -> String {
    let server = Server::answering([Answer::new(status, json!({"error": error}).to_string())]);
    let model = hosted::settings(Provider::OpenAi, &server).retries(0);
    let agent = Agent::builder("test").db(":memory:").model(model);
    let session = agent.build().await.unwrap().session("s");
    let run = session.run("hi").await.unwrap();
    assert!(!session.exists().await.unwrap());
    run.error.unwrap().message
}

#[tokio::test]
async fn each_providers_wording_leads_to_compact_at() {
    for message in [
        "This model's maximum context length is 8192 tokens.",
        "Your input exceeds the context window of this model.",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "The decoder prompt (length 5951) is longer than the maximum model length of 4096.",
        "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "Input is too long for requested model.",
    ] {
        let error = error_for(400, json!({"message": message})).await;
        assert_has(&error, message);
        assert_has(&error, "help: set `compact_at` under [history]");
    }
    for (status, error, is_too_long) in [
        (
            400,
            json!({"code": "context_length_exceeded", "message": "No."}),
            true,
        ),
        (
            500,
            json!({"type": "exceed_context_size_error", "message": "No."}),
            true,
        ),
        (
            400,
            json!({"details": {"error_code": "request_json_values_limit_exceeded"}}),
            true,
        ),
        (413, json!("Request Entity Too Large"), true),
        (
            429,
            json!({"message": "Too many tokens, please wait before trying again."}),
            false,
        ),
        (
            400,
            json!({"message": "max_tokens is too large: 99999."}),
            false,
        ),
    ] {
        let error = error_for(status, error).await;
        assert_eq!(error.contains("compact_at"), is_too_long, "{error}");
    }
}

/// A model of a program's own, which takes 10,000 bytes and counts no tokens.
struct Small;

#[toolcell::async_trait]
impl Model for Small {
    fn name(&self) -> String {
        "small".into()
    }

    async fn reply(&self, request: &Request, _: ReplySink<'_>) -> toolcell::Result<Reply> {
        if json!(request.messages).to_string().len() > 10_000 {
            return Err(Error::too_long("that is too much"));
        }
        Ok(Reply::text(
            request.messages[0].text.lines().next().unwrap(),
        ))
    }
}

#[tokio::test]
async fn a_custom_model_can_say_so_and_a_message_that_cannot_fit_spoils_nothing() {
    let agent = Agent::builder("test")
        .db(":memory:")
        .history(History::all().compact_at(100_000))
        .custom_model(Small);
    let session = agent.build().await.unwrap().session("s");
    let long = |bytes| format!("first\n{}", "x".repeat(bytes));
    assert_eq!(session.run(long(6000)).await.unwrap().text(), "first");

    let hopeless = session.run(long(11_000)).await.unwrap();
    assert!(!hopeless.compactions.is_empty());
    assert_has(
        hopeless.error.unwrap(),
        "that is too much\n  help: compaction could not make it fit",
    );
    assert_eq!(session.run("short").await.unwrap().text(), "first");

    let run = session.run(long(6000)).await.unwrap();
    assert_eq!((run.status, &*run.text()), (Status::Completed, "<summary>"));
}
