//! Reading a Chat Completions answer.

use serde_json::{Map, Value, json};

use super::calls::Calls;
use crate::model::ReplySink;
use crate::model::providers::loose_json::{append, count, items, string};
use crate::model::providers::wire::{Finished, ReplyReader, Unfinished, finish_reason};
use crate::types::{Finish, Reply, Usage};

#[derive(Default)]
pub(crate) struct Reader {
    text: String,
    /// What the model said in refusing. It is part of `text` too.
    refusal: String,
    calls: Calls,
    /// The reasoning, in DeepSeek's form.
    reasoning_content: Option<String>,
    /// The reasoning, in Ollama's form.
    reasoning: String,
    /// The reasoning, in Mistral's form.
    thinking_chunks: Vec<Value>,
    /// The reasoning, in OpenRouter's form.
    reasoning_details: Vec<Value>,
    finish_reason: Option<String>,
    usage: Usage,
}

impl ReplyReader for Reader {
    fn read_event(&mut self, event: &Value, sink: ReplySink<'_>) {
        self.read_usage(&event["usage"]);
        let choice = first_choice(event);
        self.read_message(&choice["delta"], sink);
        for piece in items(&choice["delta"]["tool_calls"]) {
            self.calls.add_piece(piece);
        }
        self.read_finish_reason(choice);
    }

    fn read_body(&mut self, body: &Value, sink: ReplySink<'_>) {
        self.read_usage(&body["usage"]);
        let choice = first_choice(body);
        self.read_message(&choice["message"], sink);
        for call in items(&choice["message"]["tool_calls"]) {
            self.calls.add_whole(call);
        }
        self.read_finish_reason(choice);
    }

    fn parts(&self) -> usize {
        self.calls.count() + self.thinking_chunks.len() + self.reasoning_details.len()
    }

    fn finish(self) -> Result<Finished, Unfinished> {
        let mut finish = finish_reason(self.finish_reason.as_deref())?;
        let mut finish_detail = None;
        if !self.refusal.is_empty() {
            finish = Finish::Refused;
            finish_detail = Some(self.refusal);
        } else if finish == Finish::Refused {
            finish_detail = self.finish_reason;
        }

        let mut extras = Map::new();
        if let Some(reasoning) = self.reasoning_content {
            extras.insert("reasoning_content".into(), reasoning.into());
        }
        if !self.reasoning_details.is_empty() {
            extras.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        if !self.thinking_chunks.is_empty() {
            extras.insert("thinking_chunks".into(), self.thinking_chunks.into());
        }
        // Servers that have one of the other forms repeat its text in this one.
        if extras.is_empty() && !self.reasoning.is_empty() {
            extras.insert("reasoning".into(), self.reasoning.into());
        }
        if let Some(extra_content) = self.calls.extra_content() {
            extras.insert("extra_content".into(), extra_content);
        }
        let native = if extras.is_empty() {
            None
        } else {
            Some(Value::Object(extras))
        };

        let reply = Reply {
            text: self.text,
            calls: self.calls.finish(),
            finish,
            finish_detail,
            usage: self.usage,
            ..Reply::default()
        };
        Ok(Finished { reply, native })
    }
}

impl Reader {
    fn read_usage(&mut self, usage: &Value) {
        if !usage.is_object() {
            return;
        }
        let input_tokens = count(&usage["prompt_tokens"]);
        let completion_tokens = count(&usage["completion_tokens"]);
        // xAI and Gemini count reasoning only in the total.
        let rest_of_total = count(&usage["total_tokens"]).saturating_sub(input_tokens);
        let cached_tokens = usage["prompt_tokens_details"]["cached_tokens"].as_u64();
        self.usage = Usage {
            input_tokens,
            output_tokens: completion_tokens.max(rest_of_total),
            cached_tokens: cached_tokens.or(usage["prompt_cache_hit_tokens"].as_u64()),
            cache_write_tokens: usage["prompt_tokens_details"]["cache_write_tokens"].as_u64(),
            reasoning_tokens: usage["completion_tokens_details"]["reasoning_tokens"].as_u64(),
        };
    }

    /// Takes the text and the reasoning from a whole message, or from a streamed piece of one.
    fn read_message(&mut self, message: &Value, sink: ReplySink<'_>) {
        sink.thinking(&thinking_text(message));
        self.add_text(string(&message["content"]), sink);

        let refusal = string(&message["refusal"]);
        if !refusal.is_empty() {
            self.refusal.push_str(refusal);
            self.add_text(refusal, sink);
        }

        // Mistral gives the content as a list of parts.
        for part in items(&message["content"]) {
            self.add_text(string(&part["text"]), sink);
            if part["type"] == "thinking" {
                self.add_thinking_chunk(part);
            }
        }

        self.reasoning.push_str(string(&message["reasoning"]));
        if let Some(piece) = message["reasoning_content"].as_str() {
            let reasoning = self.reasoning_content.get_or_insert_default();
            reasoning.push_str(piece);
        }
        for piece in items(&message["reasoning_details"]) {
            self.add_reasoning_detail(piece);
        }
    }

    fn read_finish_reason(&mut self, choice: &Value) {
        let reason = string(&choice["finish_reason"]);
        if !reason.is_empty() {
            self.finish_reason = Some(reason.to_owned());
        }
    }

    fn add_text(&mut self, text: &str, sink: ReplySink<'_>) {
        self.text.push_str(text);
        sink.text(text);
    }

    /// Joins the streamed pieces of one thought, which ends with its signature if it has one.
    fn add_thinking_chunk(&mut self, piece: &Value) {
        let is_open = |chunk: &Value| chunk["signature"].is_null();
        if !self.thinking_chunks.last().is_some_and(is_open) {
            let text = json!({"type": "text", "text": ""});
            self.thinking_chunks
                .push(json!({"type": "thinking", "thinking": [text]}));
        }
        let Some(chunk) = self.thinking_chunks.last_mut() else {
            return;
        };
        for part in items(&piece["thinking"]) {
            append(&mut chunk["thinking"][0], "text", string(&part["text"]));
        }
        if !string(&piece["signature"]).is_empty() {
            chunk["signature"] = piece["signature"].clone();
        }
    }

    /// Joins the pieces of one text or summary, since they must be sent back as one detail.
    fn add_reasoning_detail(&mut self, piece: &Value) {
        let Value::Object(fields) = piece else {
            return;
        };
        let detail = match self.reasoning_details.last_mut() {
            Some(last) if continues_detail(piece, last) => last,
            _ => {
                self.reasoning_details.push(piece.clone());
                return;
            }
        };
        for (name, value) in fields {
            if name == "text" || name == "summary" {
                append(detail, name, string(value));
            } else if !value.is_null() && value != "" {
                detail[name] = value.clone();
            }
        }
    }
}

/// The thinking in a message or a piece of one. Some servers give the same text in two forms.
fn thinking_text(message: &Value) -> String {
    for name in ["reasoning_content", "reasoning"] {
        let text = string(&message[name]);
        if !text.is_empty() {
            return text.to_owned();
        }
    }
    let mut text = String::new();
    for detail in items(&message["reasoning_details"]) {
        text.push_str(string(&detail["text"]));
        text.push_str(string(&detail["summary"]));
    }
    for chunk in items(&message["content"]) {
        for part in items(&chunk["thinking"]) {
            text.push_str(string(&part["text"]));
        }
    }
    text
}

/// The choice with index 0, or null if this chunk or completion has none.
fn first_choice(body: &Value) -> &Value {
    items(&body["choices"])
        .iter()
        .find(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        .unwrap_or(&Value::Null)
}

fn continues_detail(piece: &Value, detail: &Value) -> bool {
    piece["type"] == detail["type"]
        && piece["index"] == detail["index"]
        && piece["type"] != "reasoning.encrypted"
}
