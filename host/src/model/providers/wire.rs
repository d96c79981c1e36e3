//! What a wire format must provide for the shared client to speak it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::turn::Turn;
use super::vendor::Vendor;
use crate::error::Result;
use crate::model::{Quirks, ReplySink};
use crate::types::{Attachment, Finish, Json, Native, Reply, ToolSpec};

/// One way of writing requests to a model and reading its answers.
pub(super) trait WireFormat: 'static {
    const VENDOR: Vendor;

    type Reader: ReplyReader;

    /// The path that requests go to, given the base URL's path without its trailing slash.
    fn path(base_path: &str) -> String;

    /// The headers that every request has, apart from its key.
    fn headers() -> Vec<Header> {
        Vec::new()
    }

    /// Fails if the provider is known to refuse an attachment.
    fn check_attachment(_attachment: &Attachment) -> Result<()> {
        Ok(())
    }

    /// A tool, as it is offered to the model.
    fn tool(tool: &ToolSpec) -> Value;

    /// Adds the conversation to a request that already holds the model's name, the user's options
    /// and the tools.
    fn add_conversation(
        request: &mut WireRequest,
        instructions: &str,
        turns: &[Turn<'_>],
    ) -> Result<()>;
}

/// The top-level fields of a request's body.
pub(super) type Fields = BTreeMap<String, Json>;

/// An HTTP request that is being put together.
#[derive(Default)]
pub(super) struct WireRequest {
    pub fields: Fields,
    pub headers: Vec<Header>,
    /// The server's quirks, if they were set or could be guessed.
    pub quirks: Option<Quirks>,
    /// Whether the server is Mistral's own, or the settings say that it has the same rules.
    pub is_mistrals_api: bool,
    /// Stands for the conversation, if the provider should cache its prompt.
    pub cache_key: Option<String>,
    /// A digest of the whole prompt, if the format needs it kept with the reply.
    pub digest: Option<String>,
}

impl WireRequest {
    /// A field's value, or null if the request has no such field.
    pub fn field(&self, name: &str) -> Value {
        match self.fields.get(name) {
            Some(field) => field.to().unwrap_or_default(),
            None => Value::Null,
        }
    }

    /// Sets a field, even if the user's options have it.
    pub fn set(&mut self, name: &str, value: Json) {
        self.fields.insert(name.to_owned(), value);
    }

    /// Has OpenAI send a conversation's requests to the machine that has cached their start.
    pub fn set_prompt_cache_key(&mut self) {
        if let Some(key) = self.cache_key.clone() {
            self.set_default("prompt_cache_key", &key.into());
        }
    }

    /// Sets a field, unless the user's options have it.
    pub fn set_default(&mut self, name: &str, value: &Value) {
        if !self.fields.contains_key(name) {
            self.set(name, Json::from_value(value));
        }
    }
}

pub(super) struct Header {
    pub name: &'static str,
    pub value: &'static str,
}

impl Header {
    pub fn new(name: &'static str, value: &'static str) -> Self {
        Self { name, value }
    }
}

/// Puts one reply together from a server's answer, and sends its text and thinking to a
/// sink as they come.
pub(super) trait ReplyReader: Default + Send {
    /// Takes one event of a stream.
    fn read_event(&mut self, event: &Value, sink: ReplySink<'_>);

    /// Takes the whole answer of a server that did not stream.
    fn read_body(&mut self, body: &Value, sink: ReplySink<'_>);

    /// How many calls, blocks and other separate parts it holds so far.
    fn parts(&self) -> usize;

    fn finish(self) -> Result<Finished, Unfinished>;
}

/// Shows the parts of a model's thinking as paragraphs of one text.
#[derive(Default)]
pub(super) struct Thinking {
    has_text: bool,
    needs_break: bool,
}

impl Thinking {
    pub fn start_paragraph(&mut self) {
        self.needs_break = self.has_text;
    }

    pub fn add(&mut self, piece: &str, sink: ReplySink<'_>) {
        if piece.is_empty() {
            return;
        }
        if self.needs_break {
            self.needs_break = false;
            sink.thinking("\n\n");
        }
        self.has_text = true;
        sink.thinking(piece);
    }
}

/// An answer that came to its end.
pub(super) struct Finished {
    pub reply: Reply,
    /// The turn in the provider's own JSON, if that holds more than the reply does.
    pub native: Option<Value>,
}

impl Finished {
    /// The reply, with the provider's own JSON and ids marked as the work of `model`.
    pub fn into_reply(self, model: &str) -> Reply {
        let mut reply = self.reply;
        // A turn that breaks the rules of `Json`, as by nesting too deep, could not be read back
        // from the journal. The reply is still good without it.
        let turn = self.native.and_then(|native| Json::new(&native).ok());
        if turn.is_some() || !reply.calls.is_empty() {
            reply.native = Some(Native {
                model: model.to_owned(),
                turn: turn.unwrap_or_else(Json::null),
                call_ids: reply.calls.iter().map(|call| call.id.clone()).collect(),
                prefix: None,
            });
        }
        reply
    }
}

/// Why an answer is not a reply.
pub(super) enum Unfinished {
    /// No finish reason came.
    Stopped,
    /// The finish reason is that of an error.
    Failed(String),
}

/// What a finish reason means, in any of the formats. An unknown reason is taken for success.
pub(super) fn finish_reason(reason: Option<&str>) -> Result<Finish, Unfinished> {
    let Some(reason) = reason else {
        return Err(Unfinished::Stopped);
    };
    // Gemini adds a detail after a colon.
    let name = match reason.split_once(':') {
        Some((name, _detail)) => name,
        None => reason,
    };
    match name.to_lowercase().as_str() {
        "length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_length"
        | "model_context_window_exceeded"
        | "incomplete" => Ok(Finish::Cut),
        "content_filter" | "refusal" | "safety" => Ok(Finish::Refused),
        "pause_turn" => Ok(Finish::Paused),
        "error"
        | "function_call_filter"
        | "failed"
        | "abort"
        | "cancelled"
        | "insufficient_system_resource"
        | "schema_enforcement_failed" => Err(Unfinished::Failed(reason.to_owned())),
        _ => Ok(Finish::Complete),
    }
}
