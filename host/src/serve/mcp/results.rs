//! A call's outcome, in the form that each revision of MCP wants.

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolcell::{Call, Json, Result, ToolInfo, ToolSpec};

use super::handler::Dialect;

pub(super) fn of_call(tool: &ToolInfo, call: &Call, dialect: Dialect) -> Result<CallToolResult> {
    let spec = &tool.spec;
    if let Some(error) = &call.error {
        let mut message = error.to_string();
        if call.effect {
            message.push_str("\nIt may already have changed something outside.");
        }
        return Ok(failure(message));
    }

    let value = match &call.result {
        Some(value) => value.clone(),
        None => Json::new(&Value::Null)?,
    };
    if is_content(spec) {
        return Ok(match value.to() {
            Ok(blocks) => CallToolResult::success(blocks),
            Err(error) => failure(format!("the result is not MCP content: {error}")),
        });
    }
    let as_text = || CallToolResult::success(vec![ContentBlock::text(value.to_text())]);
    // JSON may hold a number that no float can, and then only its text can be given.
    let Ok(parsed) = value.to::<Value>() else {
        return Ok(as_text());
    };

    // A result is handed on as the blocks that it has, if they hold attachments or are an MCP server's own.
    let given = parsed.get("structuredContent");
    let is_a_servers_own = tool.mcp.is_some() && given.is_some();
    if (!call.attachments.is_empty() || is_a_servers_own)
        && let Some(blocks) = blocks_in(&parsed)
    {
        // A client checks the structured content against the output schema. An MCP server's schema
        // describes the `structuredContent` that it gave, and any other tool's describes its whole result.
        let structured = if spec.output_schema.is_some() && tool.mcp.is_none() {
            Some(parsed)
        } else {
            given.cloned()
        };
        let mut result = CallToolResult::success(blocks);
        result.structured_content = structured.map(|all| wrapped_if_need_be(spec, all, dialect));
        return Ok(result);
    }

    let mut result = as_text();
    if parsed.is_object() || spec.output_schema.is_some() {
        result.structured_content = Some(wrapped_if_need_be(spec, parsed, dialect));
    }
    Ok(result)
}

/// The blocks of a result that is a list of them, or that has one as its `content`.
/// Members that MCP has no place for follow as a block of text.
fn blocks_in(result: &Value) -> Option<Vec<ContentBlock>> {
    let Value::Object(members) = result else {
        return Vec::deserialize(result).ok();
    };
    let mut blocks: Vec<ContentBlock> = Vec::deserialize(members.get("content")?).ok()?;

    let mut other_members = Map::new();
    for (name, member) in members {
        if name != "content" && name != "structuredContent" {
            other_members.insert(name.clone(), member.clone());
        }
    }
    if !other_members.is_empty() {
        blocks.push(ContentBlock::text(Value::Object(other_members).to_string()));
    }
    Some(blocks)
}

pub(super) fn failure(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

fn wrapped_if_need_be(spec: &ToolSpec, value: Value, dialect: Dialect) -> Value {
    if is_wrapped(spec, dialect) {
        return json!({"result": value});
    }
    value
}

/// Whether the tool's result is given as `{"result": …}`.
/// Older revisions take only an object as structured content.
pub(super) fn is_wrapped(spec: &ToolSpec, dialect: Dialect) -> bool {
    if dialect != Dialect::Legacy {
        return false;
    }
    let Some(schema) = &spec.output_schema else {
        return false;
    };
    let schema: Value = schema.to().unwrap_or_default();
    schema["type"] != "object"
}

/// Whether the tool's result is a list of MCP content blocks, such as images.
pub(super) fn is_content(spec: &ToolSpec) -> bool {
    let Some(annotations) = &spec.annotations else {
        return false;
    };
    let annotations: Value = annotations.to().unwrap_or_default();
    annotations["mcpContent"] == true
}
