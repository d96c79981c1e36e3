//! A model is sent back its reasoning and its history in the form that its format needs.

use super::*;
use crate::streams::{calling, chunk, finish, piece, shop};

#[tokio::test]
async fn chat_completions_reasoning_is_sent_back() {
    let mut call = piece(Some(0), Some("a"), Some("view_cart"), "{}");
    call["extra_content"] = json!({"google": {"thought_signature": "sig"}});
    let think = |text: &str| {
        chunk(
            json!({"reasoning_content": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]}),
        )
    };
    let server = Server::answering([
        Answer::events(&[
            think("Let me "),
            think("look."),
            chunk(json!({"tool_calls": [call]})),
            finish("tool_calls"),
        ]),
        says("Empty."),
    ]);
    assert_eq!(
        shop(model(Provider::OpenAi, &server))
            .await
            .run("go")
            .await
            .unwrap()
            .text(),
        "Empty."
    );
    let turn = &server.bodies()[1]["messages"][1];
    assert_eq!(turn["reasoning_content"], "Let me look.");
    assert_eq!(
        turn["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "Let me look."}])
    );
    assert_eq!(
        turn["tool_calls"][0]["extra_content"],
        call["extra_content"]
    );
}

#[tokio::test]
async fn deepseek_and_mistral_are_sent_an_interrupted_history_in_the_form_that_each_needs() {
    let sent = async |name: &str| {
        let call = calling(
            &[piece(Some(0), Some("toolu_01"), Some("view_cart"), "{}")],
            "tool_calls",
        );
        let server = Server::answering([call, Answer::new(400, "no"), says("ok")]);
        let session = shop(ModelSettings::new(Provider::OpenAi, name).base_url(&server.url)).await;
        let _ = (
            session.run("first").await.unwrap(),
            session.run("second").await.unwrap(),
        );
        server.bodies()[2]["messages"].as_array().unwrap().clone()
    };
    let (plain, deepseek, mistral) = (
        sent("gpt").await,
        sent("deepseek-chat").await,
        sent("mistral-small").await,
    );
    assert_eq!(
        [
            plain[1].get("reasoning_content"),
            deepseek[1].get("reasoning_content")
        ],
        [None, Some(&json!(""))]
    );
    assert_eq!(
        (&plain[2]["tool_call_id"], &plain[3]["role"]),
        (&json!("toolu_01"), &json!("user"))
    );
    let id = mistral[1]["tool_calls"][0]["id"].as_str().unwrap();
    assert_eq!(
        (id.len(), &mistral[2]["tool_call_id"], &mistral[3]["role"]),
        (9, &json!(id), &json!("assistant"))
    );
}

#[tokio::test]
async fn anthropic_thinking_is_sent_back_in_order_and_a_paused_turn_goes_on() {
    let text = |text: &str, reason| {
        anthropic_turn(&[(json!({"type": "text", "text": text}), &[])], reason)
    };
    let server = Server::answering([
        thinking_then_call(),
        text("Wait.", "pause_turn"),
        text("Empty.", "end_turn"),
    ]);
    let run = shop(model(Provider::Anthropic, &server))
        .await
        .run("go")
        .await
        .unwrap();
    assert_eq!(
        (
            run.text(),
            run.steps[0].usage.input_tokens,
            run.steps[0].usage.output_tokens
        ),
        ("Empty.".into(), 7, 9)
    );
    let (bodies, received) = (server.bodies(), server.received());
    assert_eq!(
        [&bodies[0]["thinking"], &bodies[0]["max_tokens"]],
        [&json!(null), &json!(8192)]
    );
    let call = json!({"type": "tool_use", "id": "a", "name": "view_cart", "input": {}});
    assert_eq!(
        bodies[1]["messages"][1]["content"],
        json!([{"type": "thinking", "thinking": "Hmm.", "signature": "sig"}, call])
    );
    assert_eq!(
        bodies[1]["thinking"]["block_binding"],
        json!({"prefix_mismatch_behavior": "drop_block"})
    );
    assert_has(
        &received[1].headers["anthropic-beta"],
        "thinking-binding-controls",
    );
    assert_eq!(
        bodies[2]["messages"][3],
        json!({"role": "assistant", "content": "Wait."})
    );
}

#[tokio::test]
async fn block_binding_is_left_out_where_it_would_be_refused() {
    for (given, sent) in [
        (
            json!({"type": "between_tools"}),
            json!({"type": "between_tools"}),
        ),
        (
            json!({"type": "adaptive", "block_binding": false}),
            json!({"type": "adaptive"}),
        ),
    ] {
        let server = Server::answering([thinking_then_call(), anthropic_turn(&[], "end_turn")]);
        let _ = shop(model(Provider::Anthropic, &server).option("thinking", given))
            .await
            .run("go")
            .await
            .unwrap();
        assert_eq!(
            server
                .bodies()
                .iter()
                .map(|body| &body["thinking"])
                .collect::<Vec<_>>(),
            [&sent; 2]
        );
        assert!(!server.received()[1].headers.contains_key("anthropic-beta"));
    }
}

#[tokio::test]
async fn a_responses_reasoning_item_goes_with_its_call() {
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "view_cart", "arguments": "{}"});
    let done = |item: &Value| json!({"type": "response.output_item.done", "item": item});
    let end = |status: &str| json!({"type": format!("response.{status}"), "response": {"status": status}});
    let server = Server::answering([
        Answer::events(&[done(&reasoning), done(&call), end("completed")]),
        Answer::events(&[done(&reasoning), done(&call), end("incomplete")]),
    ]);
    let session = shop(model(Provider::OpenAiResponses, &server)).await;
    assert_eq!(session.run("go").await.unwrap().calls.len(), 1);
    let _ = session.run("again").await.unwrap();
    let input = server.bodies()[2]["input"].as_array().unwrap().clone();
    assert_eq!((&input[1..3], input.len()), (&[reasoning, call][..], 5));
}

#[tokio::test]
async fn a_turn_too_deep_to_keep_leaves_the_session_readable() {
    let input: Value = format!(r#"{{"a": {}{}}}"#, "[".repeat(98), "]".repeat(98))
        .parse()
        .unwrap();
    let blocks = [
        (json!({"type": "redacted_thinking"}), &[][..]),
        (
            json!({"type": "tool_use", "id": "a", "name": "view_cart", "input": input}),
            &[],
        ),
    ];
    let server = Server::answering([
        anthropic_turn(&blocks, "tool_use"),
        anthropic_turn(&[], "end_turn"),
    ]);
    let session = shop(model(Provider::Anthropic, &server)).await;
    let _ = session.run("go").await.unwrap();
    assert_eq!(
        session.transcript().await.unwrap().runs[0].calls[0].args,
        input
    );
}
