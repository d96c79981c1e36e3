//! Keeping Anthropic from refusing a request because of an earlier thinking block.
//!
//! A thinking block is bound to the instructions, tools and history before it. Placeholders,
//! reloads, history windows and compaction change all three, which makes the block stale.
//!
//! Where it can, a request asks the server to drop stale blocks, since only the server knows which
//! models mind them. Otherwise the host leaves them out. It keeps a digest of each prompt with the
//! reply, and sends that reply's thinking only after the very same prompt.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::defaults::thinks_only_if_asked;
use super::request::blocks;
use crate::error::Result;
use crate::model::providers::loose_json::{items, string};
use crate::model::providers::turn::Turn;
use crate::model::providers::wire::{Header, WireRequest};
use crate::types::{Json, Role};

const BETA_FEATURE: &str = "thinking-binding-controls-2026-08-01";

/// Adds `thinking.block_binding` to a request, if its messages need it and the options allow it.
pub(super) fn set_block_binding(request: &mut WireRequest, messages: &[Value]) -> Result<()> {
    let is_wanted = server_drops_stale_blocks(request) && messages.iter().any(has_thinking_block);
    let mut thinking = match request.field("thinking") {
        Value::Object(from_options) => from_options,
        _ => Map::new(),
    };

    // Some gateways refuse the field. Their users set it to `false`, and it is then left out.
    if thinking.get("block_binding") == Some(&Value::Bool(false)) {
        thinking.shift_remove("block_binding");
        if thinking.is_empty() {
            request.fields.remove("thinking");
        } else {
            request.set("thinking", Json::wrap(&thinking)?);
        }
        return Ok(());
    }
    if !is_wanted {
        return Ok(());
    }

    thinking.entry("type").or_insert(json!("adaptive"));
    let drop_stale_blocks = json!({"prefix_mismatch_behavior": "drop_block"});
    thinking.entry("block_binding").or_insert(drop_stale_blocks);
    request.set("thinking", Json::wrap(&thinking)?);
    request
        .headers
        .push(Header::new("anthropic-beta", BETA_FEATURE));
    Ok(())
}

/// Whether the request may have `thinking.block_binding`. Only two modes of thinking take it.
pub(super) fn server_drops_stale_blocks(request: &WireRequest) -> bool {
    let thinking = request.field("thinking");
    // The field would turn thinking on, and in a mode that the older models refuse.
    if thinking.is_null() && thinks_only_if_asked(request) {
        return false;
    }
    matches!(
        thinking["type"].as_str(),
        None | Some("adaptive" | "enabled")
    ) && thinking["block_binding"] != false
}

/// The turns without their stale thinking. The digest of the result is left in `request`.
///
/// The digest covers the thinking that is kept, so no block is sent after one that it followed
/// has been left out. Anthropic refuses such a gap too.
pub(super) fn without_stale_blocks<'a>(
    request: &mut WireRequest,
    turns: &[Turn<'a>],
) -> Vec<Turn<'a>> {
    let mut prompt = Sha256::new();
    for name in ["tools", "system"] {
        if let Some(field) = request.fields.get(name) {
            prompt.update(field.as_str());
        }
    }

    let mut kept = Vec::new();
    for turn in turns {
        let mut turn = turn.clone();
        if let Some(Value::Array(native_blocks)) = &mut turn.native {
            let written_after = turn
                .message
                .native
                .as_ref()
                .and_then(|native| native.prefix.as_ref());
            if written_after != Some(&digest(&prompt)) {
                native_blocks.retain(|block| !is_thinking(block));
            }
        }
        let sent = blocks(&turn);
        if !sent.is_empty() {
            let is_assistant = turn.message.role == Role::Assistant;
            prompt.update([u8::from(is_assistant)]);
            prompt.update(Value::Array(sent).to_string());
            kept.push(turn);
        }
    }
    request.digest = Some(digest(&prompt));
    kept
}

fn digest(prompt: &Sha256) -> String {
    format!("{:x}", prompt.clone().finalize())
}

fn has_thinking_block(message: &Value) -> bool {
    items(&message["content"]).iter().any(is_thinking)
}

fn is_thinking(block: &Value) -> bool {
    matches!(string(&block["type"]), "thinking" | "redacted_thinking")
}
