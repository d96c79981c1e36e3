//! Reading a Responses answer, which is a list of output items.
//!
//! A message may be marked as commentary. Before a final answer it counts as thinking, and
//! otherwise it is the reply's text. It is held back until that is known.

use serde_json::Value;

use crate::model::ReplySink;
use crate::model::providers::loose_json::{arguments, count, items, string};
use crate::model::providers::wire::{Finished, ReplyReader, Thinking, Unfinished, finish_reason};
use crate::types::{Finish, Reply, ToolCall, Usage};

#[derive(Default)]
pub(crate) struct Reader {
    /// The finished output items. A reasoning item is whole only in its `done` event.
    output: Vec<Value>,
    /// The response, as the stream's last event or the whole body gave it.
    response: Value,
    has_streamed_text: bool,
    has_streamed_reasoning: bool,
    thinking: Thinking,
    /// Whether the item that is being streamed is commentary.
    is_in_commentary: bool,
    held_commentary: String,
}

impl ReplyReader for Reader {
    fn read_event(&mut self, event: &Value, sink: ReplySink<'_>) {
        match string(&event["type"]) {
            "response.output_item.added" => {
                self.is_in_commentary = is_commentary(&event["item"]);
                self.thinking.start_paragraph();
            }
            "response.output_text.delta" | "response.refusal.delta" => {
                self.add_text(string(&event["delta"]), sink);
            }
            "response.reasoning_summary_part.added" => self.thinking.start_paragraph(),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                self.has_streamed_reasoning = true;
                self.thinking.add(string(&event["delta"]), sink);
            }
            "response.output_item.done" => self.output.push(event["item"].clone()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.read_body(&event["response"], sink);
            }
            _ => {}
        }
    }

    fn read_body(&mut self, body: &Value, sink: ReplySink<'_>) {
        // A stream may give its items one by one, or with the response at its end, or both.
        let output = items(&body["output"]);
        if output.len() > self.output.len() {
            self.output = output.to_vec();
        }
        if !self.has_streamed_text {
            self.show_whole_thinking(sink);
            for part in self.answer_parts() {
                sink.text(part_text(part));
            }
        }
        self.response = body.clone();
    }

    fn parts(&self) -> usize {
        self.output.len()
    }

    fn finish(self) -> Result<Finished, Unfinished> {
        let reply = Reply {
            finish: self.how_it_finished()?,
            finish_detail: self.finish_detail(),
            text: self.answer_parts().map(part_text).collect(),
            calls: self.items_of_type("function_call").map(to_call).collect(),
            usage: usage(&self.response["usage"]),
            ..Reply::default()
        };
        let native = if self.output.iter().all(is_plain) {
            None
        } else {
            Some(Value::Array(self.output))
        };
        Ok(Finished { reply, native })
    }
}

impl Reader {
    fn add_text(&mut self, piece: &str, sink: ReplySink<'_>) {
        if self.is_in_commentary {
            self.held_commentary.push_str(piece);
            return;
        }
        self.thinking
            .add(&std::mem::take(&mut self.held_commentary), sink);
        self.has_streamed_text = true;
        sink.text(piece);
    }

    /// Shows the thinking in the finished output, apart from reasoning that was streamed.
    fn show_whole_thinking(&mut self, sink: ReplySink<'_>) {
        let has_final_answer = self.has_final_answer();
        for item in &self.output {
            let is_unshown_reasoning = item["type"] == "reasoning" && !self.has_streamed_reasoning;
            if is_unshown_reasoning || (has_final_answer && is_commentary(item)) {
                for part in items(&item["summary"])
                    .iter()
                    .chain(items(&item["content"]))
                {
                    self.thinking.start_paragraph();
                    self.thinking.add(part_text(part), sink);
                }
            }
        }
    }

    fn has_final_answer(&self) -> bool {
        !self.items_of_type("message").all(is_commentary)
    }

    /// The parts of the messages that make the reply's text.
    fn answer_parts(&self) -> impl Iterator<Item = &Value> {
        let has_final_answer = self.has_final_answer();
        self.items_of_type("message")
            .filter(move |message| !(has_final_answer && is_commentary(message)))
            .flat_map(|message| items(&message["content"]))
    }

    fn items_of_type(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.output.iter().filter(move |item| item["type"] == kind)
    }

    /// The parts of all the messages in the output. Each is some text or a refusal.
    fn message_parts(&self) -> impl Iterator<Item = &Value> {
        self.items_of_type("message")
            .flat_map(|message| items(&message["content"]))
    }

    /// The model's words in refusing, or else the reason why the response is incomplete.
    fn finish_detail(&self) -> Option<String> {
        let refusal = self
            .message_parts()
            .find_map(|part| part["refusal"].as_str());
        let reason = self.response["incomplete_details"]["reason"].as_str();
        refusal.or(reason).map(str::to_owned)
    }

    fn how_it_finished(&self) -> Result<Finish, Unfinished> {
        let status = self.response["status"].as_str();
        if matches!(status, Some("in_progress" | "queued")) {
            return Err(Unfinished::Stopped);
        }
        let finish = finish_reason(status)?;

        let is_filtered = self.response["incomplete_details"]["reason"] == "content_filter";
        if is_filtered || self.message_parts().any(|part| part["type"] == "refusal") {
            return Ok(Finish::Refused);
        }
        if self
            .output
            .iter()
            .any(|item| item["status"] == "incomplete")
        {
            return Ok(Finish::Cut);
        }
        Ok(finish)
    }
}

fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

fn part_text(part: &Value) -> &str {
    match part["text"].as_str() {
        Some(text) => text,
        None => string(&part["refusal"]),
    }
}

fn to_call(item: &Value) -> ToolCall {
    let args = arguments(&item["arguments"]);
    ToolCall::new(string(&item["call_id"]), string(&item["name"]), &args)
}

/// Whether a [`Reply`] holds all of an item that the model needs to be sent again.
fn is_plain(item: &Value) -> bool {
    matches!(string(&item["type"]), "message" | "function_call") && item["phase"].is_null()
}

fn usage(counts: &Value) -> Usage {
    Usage {
        input_tokens: count(&counts["input_tokens"]),
        output_tokens: count(&counts["output_tokens"]),
        cached_tokens: counts["input_tokens_details"]["cached_tokens"].as_u64(),
        cache_write_tokens: counts["input_tokens_details"]["cache_write_tokens"].as_u64(),
        reasoning_tokens: counts["output_tokens_details"]["reasoning_tokens"].as_u64(),
    }
}
