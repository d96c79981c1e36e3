//! Anthropic's Messages.

mod attachments;
mod cache;
mod defaults;
mod reply;
mod request;
mod thinking;

use serde_json::{Value, json};

use super::tool_schema;
use super::turn::Turn;
use super::vendor::Vendor;
use super::wire::{Header, WireFormat, WireRequest};
use crate::error::Result;
use crate::types::{Attachment, Json, ToolSpec};

/// The later version, `2026-10-21`, adds nothing to Messages. It refuses `temperature`, `top_p` and
/// `top_k`, which agents have in their options.
const API_VERSION: &str = "2023-06-01";

pub(super) struct Anthropic;

impl WireFormat for Anthropic {
    const VENDOR: Vendor = Vendor::ANTHROPIC;

    type Reader = reply::Reader;

    fn path(base_path: &str) -> String {
        format!("{}/v1/messages", base_path.trim_end_matches("/v1"))
    }

    fn headers() -> Vec<Header> {
        vec![Header::new("anthropic-version", API_VERSION)]
    }

    fn check_attachment(attachment: &Attachment) -> Result<()> {
        attachments::check(attachment)
    }

    fn tool(tool: &ToolSpec) -> Value {
        json!({
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool_schema::portable(tool),
        })
    }

    fn add_conversation(
        request: &mut WireRequest,
        instructions: &str,
        turns: &[Turn<'_>],
    ) -> Result<()> {
        defaults::apply(request);
        if !instructions.trim().is_empty() {
            request.set("system", Json::wrap(instructions)?);
        }
        let mut messages = if thinking::server_drops_stale_blocks(request) {
            request::messages(turns)
        } else {
            request::messages(&thinking::without_stale_blocks(request, turns))
        };
        thinking::set_block_binding(request, &messages)?;
        if request.cache_key.is_some() {
            cache::add_marks(request, &mut messages)?;
        }
        request.set("messages", Json::wrap(&messages)?);
        Ok(())
    }
}
