//! Reading an answer from Anthropic, which is a list of content blocks.

use serde_json::{Map, Value};

use crate::model::ReplySink;
use crate::model::providers::loose_json::{append, arguments, count, items, string};
use crate::model::providers::wire::{Finished, ReplyReader, Thinking, Unfinished, finish_reason};
use crate::types::{Reply, ToolCall, Usage};

#[derive(Default)]
pub(crate) struct Reader {
    blocks: Vec<Block>,
    /// How many citations have been streamed into the blocks.
    citations: usize,
    thinking: Thinking,
    stop_reason: Option<String>,
    /// Why the model refused, if it did and the provider says.
    refusal: Option<String>,
    /// The latest value of each token count.
    counts: Map<String, Value>,
}

impl ReplyReader for Reader {
    fn read_event(&mut self, event: &Value, sink: ReplySink<'_>) {
        let index = event["index"].as_u64();
        match string(&event["type"]) {
            "message_start" => self.read_usage(&event["message"]["usage"]),
            "message_delta" => {
                self.read_stop_reason(&event["delta"]);
                self.read_usage(&event["usage"]);
            }
            "content_block_start" => self.open_block(index, &event["content_block"], sink),
            "content_block_delta" => {
                if let Some(block) = self.blocks.iter_mut().rfind(|block| block.index == index) {
                    block.add(&event["delta"], sink);
                    self.citations += usize::from(event["delta"]["citation"].is_object());
                    self.thinking.add(string(&event["delta"]["thinking"]), sink);
                }
            }
            _ => {}
        }
    }

    fn read_body(&mut self, body: &Value, sink: ReplySink<'_>) {
        for block in items(&body["content"]) {
            self.open_block(None, block, sink);
        }
        self.read_stop_reason(body);
        self.read_usage(&body["usage"]);
    }

    fn parts(&self) -> usize {
        self.blocks.len() + self.citations
    }

    fn finish(self) -> Result<Finished, Unfinished> {
        let mut reply = Reply {
            finish: finish_reason(self.stop_reason.as_deref())?,
            finish_detail: self.refusal,
            usage: usage(&Value::Object(self.counts)),
            ..Reply::default()
        };

        let mut contents = Vec::new();
        let mut has_other_blocks = false;
        for mut block in self.blocks {
            match string(&block.content["type"]) {
                "text" => reply.text.push_str(string(&block.content["text"])),
                "tool_use" => reply.calls.push(block.to_call()),
                _ => {
                    has_other_blocks = true;
                    // A tool that runs on the provider's side has its input streamed too.
                    if let Ok(input) = serde_json::from_str(&block.streamed_input) {
                        block.content["input"] = input;
                    }
                }
            }
            contents.push(block.content);
        }

        let native = if has_other_blocks {
            Some(Value::Array(contents))
        } else {
            None
        };
        Ok(Finished { reply, native })
    }
}

impl Reader {
    fn open_block(&mut self, index: Option<u64>, content: &Value, sink: ReplySink<'_>) {
        if !content.is_object() {
            return;
        }
        sink.text(string(&content["text"]));
        self.thinking.start_paragraph();
        self.thinking.add(string(&content["thinking"]), sink);
        self.blocks.push(Block {
            index,
            content: content.clone(),
            streamed_input: String::new(),
        });
    }

    fn read_stop_reason(&mut self, message: &Value) {
        if let Some(reason) = message["stop_reason"].as_str() {
            self.stop_reason = Some(reason.to_owned());
        }
        let details = &message["stop_details"];
        match (
            details["explanation"].as_str(),
            details["category"].as_str(),
        ) {
            (Some(explanation), Some(category)) => {
                self.refusal = Some(format!("{explanation} [{category}]"))
            }
            (Some(only), None) | (None, Some(only)) => self.refusal = Some(only.to_owned()),
            (None, None) => {}
        }
    }

    /// The counts are cumulative, so those in each event replace the ones before.
    fn read_usage(&mut self, usage: &Value) {
        let Value::Object(counts) = usage else {
            return;
        };
        for (name, count) in counts {
            if !count.is_null() {
                self.counts.insert(name.clone(), count.clone());
            }
        }
    }
}

/// Anthropic leaves the cached tokens out of `input_tokens`, while [`Usage`] includes them.
fn usage(counts: &Value) -> Usage {
    let input_tokens = count(&counts["input_tokens"])
        .saturating_add(count(&counts["cache_read_input_tokens"]))
        .saturating_add(count(&counts["cache_creation_input_tokens"]));
    Usage {
        input_tokens,
        output_tokens: count(&counts["output_tokens"]),
        cached_tokens: counts["cache_read_input_tokens"].as_u64(),
        cache_write_tokens: counts["cache_creation_input_tokens"].as_u64(),
        reasoning_tokens: counts["output_tokens_details"]["thinking_tokens"].as_u64(),
    }
}

/// A content block, as far as it has arrived.
struct Block {
    /// The number by which a stream's events name the block.
    index: Option<u64>,
    /// The block's JSON, which is always an object.
    content: Value,
    /// A tool's input, which is streamed as pieces of JSON text.
    streamed_input: String,
}

impl Block {
    fn add(&mut self, delta: &Value, sink: ReplySink<'_>) {
        sink.text(string(&delta["text"]));
        self.streamed_input.push_str(string(&delta["partial_json"]));
        for name in ["text", "thinking"] {
            if let Some(piece) = delta[name].as_str() {
                append(&mut self.content, name, piece);
            }
        }
        // A signature comes whole, and replaces any that the block began with.
        if delta["signature"].is_string() {
            self.content["signature"] = delta["signature"].clone();
        }
        if delta["citation"].is_object() {
            let citation = delta["citation"].clone();
            match &mut self.content["citations"] {
                Value::Array(citations) => citations.push(citation),
                none => *none = Value::Array(vec![citation]),
            }
        }
    }

    fn to_call(&self) -> ToolCall {
        let id = string(&self.content["id"]);
        let tool = string(&self.content["name"]);
        if self.streamed_input.is_empty() {
            ToolCall::new(id, tool, &arguments(&self.content["input"]))
        } else {
            ToolCall::new(id, tool, &self.streamed_input)
        }
    }
}
