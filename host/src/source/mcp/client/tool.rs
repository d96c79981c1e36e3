//! One call of a server's tool, and the value that its result becomes.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
};
use serde::Serialize;

use super::Client;
use super::fault::{Failure, Fault, MAX_ERROR_BYTES};
use crate::error::{Error, excerpt};
use crate::sandbox::{Host, Observed};
use crate::source::mcp::observed;
use crate::state::Schema;
use crate::tool::{CallContext, ToolBody, ToolResult};
use crate::types::{CallError, CallErrorKind, Json, ms_since};

pub(super) struct McpBody {
    pub client: Arc<Client>,
    /// The server's name for the tool.
    pub own_name: String,
    pub is_effect: bool,
    /// For a tool that needs approval, its digest as the agent offers it.
    pub shown_digest: Option<String>,
    /// It covers the tool's definition, and which server has it.
    pub approval_digest: String,
    pub output: Option<Schema>,
}

/// The value of a result that has more than text.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blocks<'a> {
    content: &'a [ContentBlock],
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<&'a Json>,
}

#[async_trait]
impl ToolBody for McpBody {
    async fn run(&self, args: Json, context: &Arc<CallContext>) -> (ToolResult, Observed) {
        let started = Instant::now();
        let result = self.call(&args, context).await;
        (result, observed(ms_since(started)))
    }

    fn server(&self) -> Option<&str> {
        Some(&self.client.name)
    }

    fn digest(&self) -> Option<&str> {
        Some(&self.approval_digest)
    }
}

impl McpBody {
    async fn call(&self, args: &Json, context: &CallContext) -> ToolResult {
        let arguments = args
            .to()
            .map_err(|error| CallError::new(CallErrorKind::InvalidArgs, error))?;
        let request = CallToolRequestParams::new(self.own_name.clone()).with_arguments(arguments);
        let limit = context.limits.timeout;
        let connection = self.client.ready(limit).await?;
        self.check_unchanged()?;

        // Up to here, a failure leaves nothing in doubt.
        if self.is_effect {
            context.begin_effect().await.map_err(CallError::tool)?;
        }
        let fault = match connection.call(request, limit).await {
            Ok(CallToolResponse::Complete(result)) => return self.value_of(&result),
            Ok(_) => Fault::Malformed(
                "it asks for more input or starts a task, and Toolcell supports neither".into(),
            ),
            Err(fault) => fault,
        };
        let process = connection.process.as_ref();
        let failure = Failure::new(&fault, process, &self.client.address).await;
        let name = &self.client.name;
        let message = format!("the MCP server `{name}` failed: {}", failure.why);
        if matches!(fault, Fault::Closed | Fault::TimedOut(_)) && !failure.printed.is_empty() {
            tracing::warn!("{message}{}", failure.printed);
        }
        Err(CallError::new(fault.kind(), message))
    }

    /// Refuses the call if the server no longer has what was pinned, or what a person approved.
    fn check_unchanged(&self) -> Result<(), CallError> {
        let listing = self.client.listing();
        let tool = &self.own_name;
        let pin = self.client.address.pin.as_ref();
        let digest = listing.find(tool).map(|listed| &listed.digest);
        let change = if pin.is_some_and(|pin| *pin != listing.digest) {
            "has changed its tools, which are pinned".to_owned()
        } else if digest.is_none() {
            format!("no longer has the tool `{tool}`")
        } else if self.shown_digest.is_some() && self.shown_digest.as_ref() != digest {
            format!("has changed the tool `{tool}` from the one that was approved")
        } else {
            return Ok(());
        };
        let name = &self.client.name;
        let message = format!("the MCP server `{name}` {change}, so the call was not sent");
        Err(CallError::new(CallErrorKind::Rejected, message))
    }

    fn value_of(&self, result: &CallToolResult) -> ToolResult {
        if result.is_error == Some(true) {
            let message = self.client.address.secrets.hide_in(&error_message(result));
            return Err(CallError::tool(excerpt(&message, MAX_ERROR_BYTES)));
        }

        let content = &result.content;
        let structured = self.structured_content(result)?;
        let is_text = |block: &ContentBlock| matches!(block, ContentBlock::Text(_));
        if !content.iter().all(is_text) {
            let blocks = Blocks {
                content,
                structured_content: structured.as_ref(),
            };
            return Json::new(&blocks).map_err(unusable);
        }
        match structured {
            Some(value) => Ok(value),
            None if self.output.is_some() => Err(self.misfit("it has no `structuredContent`")),
            None => Ok(Json::string(&text_of(content))),
        }
    }

    /// The result's `structuredContent`, if it has any. It must fit the tool's output schema.
    fn structured_content(&self, result: &CallToolResult) -> Result<Option<Json>, CallError> {
        let Some(value) = &result.structured_content else {
            return Ok(None);
        };
        // Some servers write `null` for every field that they do not use.
        if value.is_null() && self.output.is_none() && !result.content.is_empty() {
            return Ok(None);
        }
        let value = Json::new(value).map_err(unusable)?;
        if let Some(schema) = &self.output {
            schema.check(&value).map_err(|why| self.misfit(why))?;
        }
        Ok(Some(value))
    }

    fn misfit(&self, why: impl Display) -> CallError {
        let tool = &self.own_name;
        let message = format!("the result does not fit the output schema of `{tool}`: {why}");
        CallError::new(CallErrorKind::InvalidOutput, message)
    }
}

fn unusable(error: Error) -> CallError {
    CallError::new(CallErrorKind::InvalidOutput, error)
}

fn error_message(result: &CallToolResult) -> String {
    let text = text_of(&result.content);
    match &result.structured_content {
        _ if !text.is_empty() => text,
        Some(value) if !value.is_null() => value.to_string(),
        _ => "the tool failed, and gave no reason".to_owned(),
    }
}

/// The text of the blocks and of their embedded resources, with a line ending between them.
fn text_of(blocks: &[ContentBlock]) -> String {
    let mut texts = Vec::new();
    for block in blocks {
        if let ContentBlock::Text(block) = block {
            texts.push(block.text.as_str());
        } else if let ContentBlock::Resource(block) = block
            && let ResourceContents::TextResourceContents { text, .. } = &block.resource
        {
            texts.push(text.as_str());
        }
    }
    texts.join("\n")
}
