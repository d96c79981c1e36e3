//! What release 0.2.0 added to 0.1.0.

// What is deprecated must still work.
#![allow(deprecated)]

mod commands;
mod environment;
mod files;
mod http;
mod library;
mod sdks;
mod wit;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::shared::Fixture;
use crate::support::*;

const RELEASE: &str = "v0_2_0";

/// A picture of one pixel, as base64.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn png() -> Vec<u8> {
    BASE64.decode(PNG).unwrap()
}

/// A message that nearly fills the `compact_at` of `remote.toml`, so that a second one passes it.
fn long_message() -> String {
    "x".repeat(8000)
}

/// A fixture whose default agent is `remote.toml`, with the server of that agent's model.
fn with_remote_model() -> (Fixture, Server) {
    let model = Server::new(|request| answer_as_model(&request.body));
    let mut fixture = Fixture::of(RELEASE);
    fixture.project = fixture.project.with_env("MODEL_URL", &model.url);
    let agent = fixture.project.read("remote.toml");
    fixture.project.write("agent.toml", agent);
    fixture.project.write("dot.png", png());
    (fixture, model)
}

/// Thinks, and calls `count` if no result is in sight. Once it is told "refuse", it takes no picture.
fn answer_as_model(request: &str) -> Answer {
    if request.contains("image_url") && request.contains("refuse") {
        return Answer::new(400, "the image is bad");
    }
    let mut delta = json!({"reasoning_content": "Hmm.", "content": "Yes."});
    if request.contains(r#""tools":"#) && !request.contains(r#""role":"tool""#) {
        let function = json!({"name": "count", "arguments": "{}"});
        delta["tool_calls"] = json!([{"index": 0, "id": "c", "function": function}]);
    }
    let usage = json!({
        "prompt_tokens": request.len() / 4,
        "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 3},
        "completion_tokens_details": {"reasoning_tokens": 1},
    });
    let choices = json!([{"delta": delta, "finish_reason": "stop"}]);
    Answer::events(&[json!({"id": "r", "model": "small", "choices": choices, "usage": usage})])
}
