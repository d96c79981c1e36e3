//! What hosted models need of a client: keys, caches, thinking, ids, errors and spans.
//!
//! Each provider is stood in for by a server on loopback.

mod caches;
mod calls;
mod errors;
mod keys;
mod names;
mod quirks;
mod request_log;
mod sizes;
mod spans;
mod stale_thinking;
mod thinking;
mod tools;

use toolcell::{Agent, AgentBuilder, FnTool, ModelSettings, Provider, Run, Session, State};

use crate::support::*;

const FORMATS: [Provider; 3] = [
    Provider::OpenAi,
    Provider::OpenAiResponses,
    Provider::Anthropic,
];

fn model(provider: Provider, server: &Server) -> ModelSettings {
    ModelSettings::new(provider, "m").base_url(&server.url)
}

/// A `[model]` table, which more keys may follow.
fn model_table(provider: Provider, server: &Server) -> String {
    let url = &server.url;
    format!("[model]\nprovider = '{provider}'\nname = 'm'\nbase_url = '{url}'\n")
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

/// An agent with one tool, `note`, which stores its text as `session:note` and returns it.
fn agent(model: ModelSettings) -> AgentBuilder {
    let note = FnTool::new("note", "Note it.", |note: Note, state: State| async move {
        state.set("note", &note.text).await?;
        Ok(note.text)
    });
    Agent::builder("test")
        .db(":memory:")
        .model(model)
        .tool(note.writes("session:note"))
}

async fn open(agent: AgentBuilder) -> Session {
    agent.build().await.unwrap().session("s")
}

async fn run_once(model: ModelSettings) -> Run {
    open(agent(model)).await.run("go").await.unwrap()
}

/// A request for a run, to the `toolcell serve` at `url`.
fn post_run(url: &str) -> reqwest::RequestBuilder {
    http_client()
        .post(format!("{url}/v1/sessions/s/runs"))
        .json(&json!({"message": "go"}))
}

fn body(status: u16, body: &Value) -> Answer {
    Answer::new(status, body.to_string())
}

/// A whole answer in Chat Completions.
fn completion(message: &Value) -> Answer {
    let choice = json!({"message": message, "finish_reason": "stop"});
    body(200, &json!({"choices": [choice]}))
}

/// A whole answer in Responses.
fn response(output: &[Value]) -> Answer {
    body(200, &json!({"status": "completed", "output": output}))
}

/// A whole answer in Anthropic's Messages.
fn message(blocks: &[Value]) -> Answer {
    body(200, &json!({"content": blocks, "stop_reason": "end_turn"}))
}

/// A request to Anthropic, less its cache marks.
fn without_marks(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_marks).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(name, _)| name != "cache_control")
            .map(|(name, member)| (name, without_marks(member)))
            .collect(),
        other => other,
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn note_block(id: &str, text: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "note", "input": {"text": text}})
}

fn says(provider: Provider, text: &str) -> Answer {
    match provider {
        Provider::Anthropic => message(&[text_block(text)]),
        Provider::OpenAiResponses => {
            let part = json!({"type": "output_text", "text": text});
            response(&[json!({"type": "message", "content": [part]})])
        }
        _ => completion(&json!({"content": text})),
    }
}

/// An answer that calls `note`.
fn notes(provider: Provider, id: &str, text: &str) -> Answer {
    let args = json!({"text": text}).to_string();
    match provider {
        Provider::Anthropic => message(&[note_block(id, text)]),
        Provider::OpenAiResponses => response(&[
            json!({"type": "function_call", "call_id": id, "name": "note", "arguments": args}),
        ]),
        _ => {
            let call = json!({"id": id, "function": {"name": "note", "arguments": args}});
            completion(&json!({"tool_calls": [call]}))
        }
    }
}

/// An empty answer to 100 tokens, of which 70 were read from the cache and 20 written to it.
fn uses_the_cache(provider: Provider) -> Answer {
    let details = json!({"cached_tokens": 70, "cache_write_tokens": 20});
    let mut answer = match provider {
        Provider::Anthropic => json!({
            "stop_reason": "end_turn",
            "usage": {
                "input_tokens": 10,
                "cache_read_input_tokens": 70,
                "cache_creation_input_tokens": 20,
                "output_tokens": 5,
            },
        }),
        Provider::OpenAiResponses => json!({
            "status": "completed",
            "usage": {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": details},
        }),
        _ => json!({
            "choices": [{"finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details},
        }),
    };
    answer["id"] = json!("answer_1");
    answer["model"] = json!("m-2026");
    body(200, &answer)
}
