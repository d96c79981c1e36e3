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
    if let Some(result) = of_blocks(tool, call, &value, dialect) {
        return Ok(result);
    }
    let mut result = CallToolResult::success(vec![ContentBlock::text(value.to_text())]);
    result.structured_content = structured_content(spec, &value, dialect);
    Ok(result)
}

/// Hands a result on as the blocks that it has, if they hold attachments or are an MCP server's own.
fn of_blocks(
    tool: &ToolInfo,
    call: &Call,
    value: &Json,
    dialect: Dialect,
) -> Option<CallToolResult> {
    if call.attachments.is_empty() && tool.mcp.is_none() {
        return None;
    }
    let (blocks, mut other_members) = match value.to().ok()? {
        Value::Object(mut members) => (members.shift_remove("content")?, members),
        list => (list, Map::new()),
    };
    let given = other_members.shift_remove("structuredContent");
    if call.attachments.is_empty() && given.is_none() {
        return None;
    }

    let mut blocks: Vec<ContentBlock> = Vec::deserialize(blocks).ok()?;
    if !other_members.is_empty() {
        blocks.push(ContentBlock::text(Value::Object(other_members).to_string()));
    }
    let mut result = CallToolResult::success(blocks);
    // A client checks the structured content against the output schema. An MCP server's schema
    // describes the `structuredContent` that it gave, and any other tool's describes its whole result.
    result.structured_content = if tool.spec.output_schema.is_some() && tool.mcp.is_none() {
        structured_content(&tool.spec, value, dialect)
    } else {
        given.map(|given| wrapped_if_need_be(&tool.spec, given, dialect))
    };
    Some(result)
}

pub(super) fn failure(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

/// A result is also given as structured content if it is an object, or if its tool has an output schema.
fn structured_content(spec: &ToolSpec, value: &Json, dialect: Dialect) -> Option<Value> {
    let value: Value = value.to().ok()?;
    if !value.is_object() && spec.output_schema.is_none() {
        return None;
    }
    Some(wrapped_if_need_be(spec, value, dialect))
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
