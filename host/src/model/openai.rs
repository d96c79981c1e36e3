//! Chat Completions, as OpenAI and the compatible servers speak it.

use serde_json::{Value, json};

use super::wire::{Fields, Turn, Unfinished, Wire, append, arguments, finish_reason, items, legal_name, string};
use super::{OnText, tool_schema};
use crate::call::ToolSpec;
use crate::record::{Finish, Json, Reply, Role, ToolCall, Usage};

#[derive(Default)]
pub(super) struct OpenAi {
    text: String,
    refused: bool,
    calls: Vec<Fragment>,
    /// DeepSeek's reasoning.
    reasoning: Option<String>,
    /// OpenRouter's reasoning.
    details: Vec<Value>,
    reason: Option<String>,
    usage: Usage,
}

#[derive(Default)]
struct Fragment {
    index: Option<u64>,
    id: String,
    name: String,
    args: String,
    /// Gemini's thought signature.
    extra: Value,
}

impl Wire for OpenAi {
    const VARIABLES: &str = "OPENAI";
    const BASE_URL: &str = "https://api.openai.com/v1";

    fn endpoint(base_url: &str) -> String {
        format!("{base_url}/chat/completions")
    }

    fn tool(tool: &ToolSpec) -> Value {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool_schema::portable(tool)}})
    }

    fn request(fields: &mut Fields, instructions: &str, turns: &[Turn<'_>]) -> Option<(&'static str, &'static str)> {
        let system = (!instructions.trim().is_empty()).then(|| json!({"role": "system", "content": instructions}));
        fields.insert(
            "messages".into(),
            Json::of(&system.into_iter().chain(turns.iter().map(message)).collect::<Vec<_>>()),
        );
        if fields.get("stream").is_some_and(|stream| stream.as_str() == "true") {
            fields.entry("stream_options".into()).or_insert_with(|| Json::of(&json!({"include_usage": true})));
        }
        None
    }

    fn event(&mut self, event: &Value, on_text: OnText<'_>) {
        self.take(event, "delta", on_text);
    }

    fn whole(&mut self, body: &Value, on_text: OnText<'_>) {
        self.take(body, "message", on_text);
    }

    fn finish(self) -> Result<(Reply, Option<Value>), Unfinished> {
        let finish = finish_reason(self.reason.as_deref())?;
        let mut native = serde_json::Map::new();
        native.extend(self.reasoning.map(|text| ("reasoning_content".into(), text.into())));
        native.extend((!self.details.is_empty()).then(|| ("reasoning_details".into(), self.details.into())));
        if self.calls.iter().any(|call| !call.extra.is_null()) {
            native.insert("extra_content".into(), self.calls.iter().map(|call| call.extra.clone()).collect());
        }
        let calls = self.calls.into_iter().map(|call| ToolCall::new(call.id, call.name, &call.args)).collect();
        let reply = Reply {
            text: self.text,
            calls,
            finish: if self.refused { Finish::Refused } else { finish },
            usage: self.usage,
            native: None,
        };
        Ok((reply, (!native.is_empty()).then(|| native.into())))
    }
}

impl OpenAi {
    /// Takes a chunk or a whole completion, which differ only in the name of their `part`.
    fn take(&mut self, body: &Value, part: &str, on_text: OnText<'_>) {
        let usage = &body["usage"];
        if usage.is_object() {
            self.usage = Usage {
                input_tokens: usage["prompt_tokens"].as_u64().unwrap_or(0),
                output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
                cached_tokens: usage["prompt_tokens_details"]["cached_tokens"]
                    .as_u64()
                    .or(usage["prompt_cache_hit_tokens"].as_u64()),
                reasoning_tokens: usage["completion_tokens_details"]["reasoning_tokens"].as_u64(),
            };
        }
        let Some(choice) = items(&body["choices"]).iter().find(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        else {
            return;
        };
        let delta = &choice[part];
        self.refused |= !string(&delta["refusal"]).is_empty();
        // Mistral gives content as a list of parts.
        for text in [&delta["content"], &delta["refusal"]]
            .into_iter()
            .chain(items(&delta["content"]).iter().map(|part| &part["text"]))
            .map(string)
        {
            self.text.push_str(text);
            on_text(text);
        }
        if let Some(text) = delta["reasoning_content"].as_str() {
            self.reasoning.get_or_insert_default().push_str(text);
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.add_detail(detail));
        items(&delta["tool_calls"]).iter().for_each(|piece| self.add_fragment(piece, part == "message"));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.reason = Some(reason.to_owned());
        }
    }

    /// A new id opens a call; otherwise the index says which; otherwise it is the last.
    fn add_fragment(&mut self, piece: &Value, is_whole: bool) {
        let (index, id, name) = (piece["index"].as_u64(), string(&piece["id"]), string(&piece["function"]["name"]));
        let args = arguments(&piece["function"]["arguments"]);
        let same = |call: &Fragment| {
            (id.is_empty() || call.id == id) && (index.is_none() || call.index.is_none() || call.index == index)
        };
        // With ids that are empty or repeated, only a name after finished arguments shows that another call begins.
        let is_over = |call: &Fragment| !name.is_empty() && args.starts_with('{') && call.args.parse::<Json>().is_ok();
        let found = self.calls.iter().rposition(same).filter(|at| !is_whole && !is_over(&self.calls[*at]));
        let at = found.unwrap_or(self.calls.len());
        self.calls.extend(found.is_none().then(|| Fragment { index, id: id.to_owned(), ..Fragment::default() }));
        let call = &mut self.calls[at];
        if call.name != name {
            call.name.push_str(name);
        }
        call.args.push_str(&args);
        if !piece["extra_content"].is_null() {
            call.extra = piece["extra_content"].clone();
        }
    }

    /// Pieces of one text or summary are sent back as one.
    fn add_detail(&mut self, piece: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == piece["type"] && last["index"] == piece["index"] && piece["type"] != "reasoning.encrypted"
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.extend(piece.is_object().then(|| piece.clone()));
        };
        for (name, value) in piece.as_object().into_iter().flatten() {
            match name.as_str() {
                "text" | "summary" => append(last, name, string(value)),
                _ if value.is_null() || value == "" => {}
                _ => last[name] = value.clone(),
            }
        }
    }
}

fn message(turn: &Turn<'_>) -> Value {
    let message = turn.message;
    match message.role {
        Role::Tool => return json!({"role": "tool", "tool_call_id": message.call_id, "content": message.text}),
        Role::User | Role::System => return json!({"role": "user", "content": message.text}),
        Role::Assistant => {}
    }
    let mut native = turn.native.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
    let extras = native.remove("extra_content").unwrap_or_default();
    let call = |(at, call): (usize, &ToolCall)| {
        let mut call = json!({"id": call.id, "type": "function", "function": {"name": legal_name(call), "arguments": call.args.as_str()}});
        if !extras[at].is_null() {
            call["extra_content"] = extras[at].clone();
        }
        call
    };
    native.extend([("role".into(), "assistant".into()), ("content".into(), turn.text().into())]);
    if !message.calls.is_empty() {
        native.insert("tool_calls".into(), message.calls.iter().enumerate().map(call).collect());
    }
    native.into()
}
