//! The limits on the size of a model's answer.

use super::*;
use crate::streams::{chunk, finish};

/// The error of a run whose model sends this and never ends, so that only a limit can end the run.
async fn error_for_endless(provider: Provider, answer: Answer) -> String {
    let server = Server::answering([answer.then_stall()]);
    let model = model(provider, &server).retries(0);
    let run = run_once(model.idle_timeout(std::time::Duration::from_secs(20))).await;
    run.error.unwrap().message
}

fn repeated(event: &Value, times: usize) -> String {
    format!("data: {event}\n\n").repeat(times)
}

#[tokio::test]
async fn text_reasoning_or_a_whole_body_is_refused_as_soon_as_it_is_too_large() {
    let mebibyte = "x".repeat(1 << 20);
    for body in [
        repeated(&chunk(json!({"content": mebibyte})), 17),
        repeated(&chunk(json!({"reasoning_content": mebibyte})), 17),
        format!("{{\"id\": \"{}", mebibyte.repeat(17)),
    ] {
        let error = error_for_endless(Provider::OpenAi, Answer::new(200, body)).await;
        assert_has(error, "over the limit of 16 MiB");
    }
    let long_error = Answer::new(400, mebibyte.repeat(2));
    let error = error_for_endless(Provider::OpenAi, long_error).await;
    assert_has(error, "answered 400 Bad Request: xxx");
}

#[tokio::test]
async fn reasoning_that_is_never_shown_counts_too() {
    let sealed = json!({"type": "reasoning.encrypted", "data": "x".repeat(1 << 20)});
    let stream = repeated(&chunk(json!({"reasoning_details": [sealed]})), 17)
        + &repeated(&finish("stop"), 1);
    let server = Server::answering([Answer::new(200, stream)]);
    let run = run_once(model(Provider::OpenAi, &server)).await;
    assert_has(run.error.unwrap(), "over the limit of 16 MiB");
}

#[tokio::test]
async fn an_answer_of_too_many_parts_is_refused_in_every_format() {
    let function = json!({"name": "note", "arguments": "{}"});
    let call = chunk(json!({"tool_calls": [{"function": function}]}));
    let item = json!({"type": "response.output_item.done", "item": {"type": "message"}});
    let block = json!({"type": "content_block_start", "content_block": text_block("")});
    let citation = json!({"type": "content_block_delta", "delta": {"citation": {}}});
    for (provider, stream) in [
        (Provider::OpenAi, repeated(&call, 10_001)),
        (Provider::OpenAiResponses, repeated(&item, 10_001)),
        (Provider::Anthropic, repeated(&block, 10_001)),
        (
            Provider::Anthropic,
            repeated(&block, 1) + &repeated(&citation, 10_000),
        ),
    ] {
        let error = error_for_endless(provider, Answer::new(200, stream)).await;
        assert_has(error, "over the limit of 10000 calls and other parts");
    }
}
