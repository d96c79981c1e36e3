//! The three wire formats, and sessions that move between them.

mod changing_model;
mod parameter_order;
mod reasoning;
mod recorded;

use toolcell::{ModelSettings, Provider};

use crate::streams::says;
use crate::support::*;

fn recording(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/wire").join(name)).unwrap()
}

fn model(provider: Provider, server: &Server) -> ModelSettings {
    ModelSettings::new(provider, "smol").base_url(format!("{}/v1", server.url))
}

fn anthropic_turn(blocks: &[(Value, &[Value])], reason: &str) -> Answer {
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_creation_input_tokens": 2, "output_tokens": 1}}}),
    ];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}));
    Answer::events(&events)
}

fn thinking_then_call() -> Answer {
    let thinking = [
        json!({"thinking": "Hm"}),
        json!({"thinking": "m."}),
        json!({"signature": "sig"}),
    ];
    let call = json!({"type": "tool_use", "id": "a", "name": "view_cart", "input": {}});
    anthropic_turn(
        &[
            (
                json!({"type": "thinking", "thinking": "", "signature": "draft"}),
                &thinking,
            ),
            (json!({"type": "text", "text": " "}), &[]),
            (call, &[]),
        ],
        "tool_use",
    )
}

const WIRE_FORMATS: [Provider; 3] = [
    Provider::OpenAi,
    Provider::OpenAiResponses,
    Provider::Anthropic,
];

/// An answer that ends the run.
fn concludes(provider: Provider) -> Answer {
    match provider {
        Provider::Anthropic => Answer::new(200, recording("ant-final-stream.sse")),
        Provider::OpenAiResponses => {
            let text = json!({"type": "output_text", "text": "Done."});
            let message = json!({"type": "message", "content": [text]});
            let response = json!({"status": "completed", "output": [message]});
            Answer::events(&[json!({"type": "response.completed", "response": response})])
        }
        _ => says("Done."),
    }
}
