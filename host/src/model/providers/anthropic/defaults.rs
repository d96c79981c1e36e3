//! The defaults that suit each generation of Claude. The user's options override them.

use serde_json::{Value, json};

use crate::model::providers::loose_json::count;
use crate::model::providers::wire::WireRequest;
use crate::types::Json;

/// The room for an answer. Other vendors' models, which speak this format too, may allow no more.
const ANSWER_TOKENS: u64 = 8192;

/// The first generation of Claude that thinks unless it is told otherwise.
const FIRST_TO_THINK_UNASKED: u32 = 5;

/// Sets `max_tokens`, which the API requires and thinking shares, and asks to be shown the thinking.
pub(super) fn apply(request: &mut WireRequest) {
    let generation = claude_generation(&request.field("model")).unwrap_or(0);
    let room = match generation {
        5.. => 64_000,
        4 => 32_000,
        _ => ANSWER_TOKENS,
    };
    let budget = count(&request.field("thinking")["budget_tokens"]);
    request.set_default(
        "max_tokens",
        &json!(room.max(budget.saturating_add(ANSWER_TOKENS))),
    );

    // These hide their thinking by default, and some write their remarks between calls as thinking.
    if generation >= FIRST_TO_THINK_UNASKED {
        request.set_default("thinking", &json!({}));
        // The options may give only a detail, such as `block_binding`.
        if let Value::Object(mut thinking) = request.field("thinking")
            && !thinking.contains_key("type")
        {
            thinking.insert("type".into(), json!("adaptive"));
            thinking.entry("display").or_insert(json!("summarized"));
            request.set("thinking", Json::from_value(&Value::Object(thinking)));
        }
    }
}

/// Whether the model is a Claude that thinks only if the request says so.
pub(super) fn thinks_only_if_asked(request: &WireRequest) -> bool {
    claude_generation(&request.field("model"))
        .is_some_and(|generation| generation < FIRST_TO_THINK_UNASKED)
}

/// The 5 of `claude-sonnet-5-6`, whatever a cloud or a gateway has put around the name.
fn claude_generation(model: &Value) -> Option<u32> {
    let (_, rest) = model.as_str()?.split_once("claude-")?;
    let mut words = rest.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.find_map(|word| word.parse().ok())
}
