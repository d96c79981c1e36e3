//! Gives a running server's tools the names and terms that the agent sets.

use std::sync::Arc;

use serde_json::json;

use super::Client;
use super::address::Address;
use super::listing::{ListedTool, Listing, digest_of};
use super::tool::McpBody;
use crate::document::Variables;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::source::{McpServer, McpSettings};
use crate::state::Schema;
use crate::tool::{AgentTool, SchemaCheck};
use crate::types::{Json, ToolSpec};

impl McpServer {
    /// Starts a server, unless the agent's `previous` one of this name runs in the same way.
    pub async fn start(
        name: &str,
        settings: &McpSettings,
        variables: &Variables,
        previous: Option<&Self>,
        progress: &Progress,
    ) -> Result<Self> {
        let address = Address::new(settings, variables)?;
        let client = match previous.and_then(|server| server.client.as_ref()) {
            Some(client) if client.address == address => client.clone(),
            _ => {
                progress.report(&format!("starting the MCP server {name}"), None);
                Arc::new(Client::start(name, address).await?)
            }
        };

        let listing = client.listing();
        check_pin(&client, &listing)?;
        check_names(name, settings, &listing)?;
        let mut tools = Vec::new();
        for listed in &listing.tools {
            if settings.takes(&listed.spec.name) {
                let tool = agent_tool(&client, settings, listed).map_err(|error| {
                    let help = "leave the tool out with `tools = [...]`";
                    error.or_help(Some(help.to_owned()))
                })?;
                tools.push(Arc::new(tool));
            }
        }
        Ok(Self {
            digest: listing.digest.clone(),
            tools,
            client: Some(client),
        })
    }

    /// Whether its tools have changed since this was last asked.
    pub async fn has_new_tools(&self) -> bool {
        match &self.client {
            Some(client) => client.has_new_tools().await,
            None => false,
        }
    }
}

fn check_pin(client: &Client, listing: &Listing) -> Result<()> {
    let name = &client.name;
    let digest = &listing.digest;
    match &client.address.pin {
        Some(pin) if pin != digest => {
            let message = format!(
                "the MCP server `{name}` has changed its tools: their SHA-256 is {digest}, \
                 not the pinned {pin}"
            );
            let help = format!("`toolcell add --mcp {name}` shows them, and can pin them again");
            Err(Error::config(message).help(help).under(&["sha256"]))
        }
        _ => Ok(()),
    }
}

fn check_names(name: &str, settings: &McpSettings, listing: &Listing) -> Result<()> {
    for (setting, tool) in settings.named_tools() {
        if listing.find(tool).is_none() {
            let message = format!("the MCP server `{name}` has no tool `{tool}`");
            let known = listing.tools.iter().map(|listed| listed.spec.name.as_str());
            return Err(Error::config(message)
                .suggest(tool, known)
                .under(&[setting]));
        }
    }
    Ok(())
}

fn agent_tool(
    client: &Arc<Client>,
    settings: &McpSettings,
    listed: &ListedTool,
) -> Result<AgentTool> {
    let own_name = &listed.spec.name;
    let terms = settings.terms(&client.name, own_name);
    let is_read_only = settings.is_read_only(own_name);
    let output_schema = listed.spec.output_schema.as_ref();
    let output = output_schema
        .map(Schema::new)
        .transpose()
        .map_err(|error| error.within(format_args!("the output schema of tool `{own_name}`")))?;

    let body = McpBody {
        client: client.clone(),
        own_name: own_name.clone(),
        is_effect: !is_read_only,
        shown_digest: terms.needs_approval.then(|| listed.digest.clone()),
        // Variables are left as written, so that a new key does not undo an approval.
        approval_digest: digest_of(json!({
            "command": settings.command,
            "env": settings.env,
            "url": settings.url,
            "headers": settings.headers,
            "tool": listed.digest,
        })),
        output,
    };
    let spec = ToolSpec {
        name: settings.offered_name(own_name),
        annotations: Some(Json::from_value(&json!({"readOnlyHint": is_read_only}))),
        output_schema: None,
        ..listed.spec.clone()
    };
    let mut tool = AgentTool::new(spec, Arc::new(body), terms, SchemaCheck::Now)?;
    // The body checks this schema itself, since beside a picture it applies to only a part of the result.
    tool.spec.output_schema = output_schema.cloned();
    Ok(tool)
}
