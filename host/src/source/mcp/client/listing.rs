//! The tools that a server lists, and the digests that pin them.

use bytesize::ByteSize;
use rmcp::model::{JsonObject, PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fault::Fault;
use crate::error::Result;
use crate::sandbox::Declared;
use crate::source::plugin::{MAX_TOOLS, check_tools};
use crate::types::ToolSpec;

/// This stops a list of tools whose pages never end.
const MAX_PAGES: usize = 200;

pub(super) struct Listing {
    /// They are in the server's order.
    pub tools: Vec<ListedTool>,
    /// What `sha256` pins. The order of the tools does not affect it.
    pub digest: String,
}

pub(super) struct ListedTool {
    /// It has the server's own name for the tool, and none of the server's hints.
    pub spec: ToolSpec,
    /// The SHA-256 of its name, description and schemas.
    pub digest: String,
}

impl Listing {
    /// Asks a server for its tools, whose definitions may have `max_bytes` in all.
    pub async fn ask(server: &Peer<RoleClient>, max_bytes: usize) -> Result<Self, Fault> {
        let tools = read_pages(server, max_bytes).await?;
        Self::new(tools).map_err(|error| Fault::Malformed(error.message().to_owned()))
    }

    /// Holds the tools to the same limits as a plugin's.
    fn new(listed: Vec<Declared>) -> Result<Self> {
        let mut tools = Vec::new();
        for spec in check_tools(listed)? {
            let definition = json!({
                "name": spec.name,
                "description": spec.description,
                "inputSchema": spec.input_schema,
                "outputSchema": spec.output_schema,
            });
            let digest = digest_of(definition);
            tools.push(ListedTool { spec, digest });
        }
        let mut digests: Vec<_> = tools.iter().map(|tool| tool.digest.as_str()).collect();
        digests.sort_unstable();
        let digest = digest_of(json!(digests));
        Ok(Self { tools, digest })
    }

    pub fn find(&self, name: &str) -> Option<&ListedTool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }
}

/// Reads every page of the list, and stops as soon as it has passed a limit.
async fn read_pages(server: &Peer<RoleClient>, max_bytes: usize) -> Result<Vec<Declared>, Fault> {
    let too_long = |why: String| Fault::Unsuitable {
        why,
        help: "have the server list fewer tools",
    };
    let mut tools: Vec<Declared> = Vec::new();
    let mut bytes = 0;
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let follows_empty_cursor = cursor.as_deref() == Some("");
        let request = PaginatedRequestParams::default().with_cursor(cursor);
        let page = server.list_tools(Some(request)).await?;

        // MCP says that an empty cursor is one like any other. Some servers mean the end by it,
        // and start again if they are sent it.
        let first_of_page = page.tools.first().map(|tool| &*tool.name);
        let first_of_list = tools.first().map(|tool| tool.name.as_str());
        if follows_empty_cursor && first_of_page == first_of_list {
            return Ok(tools);
        }

        if tools.len() + page.tools.len() > MAX_TOOLS {
            return Err(too_long(format!("it has more than {MAX_TOOLS} tools")));
        }
        for tool in page.tools.into_iter().map(declared) {
            bytes += tool.name.len() + tool.description.len() + tool.input_schema.len();
            bytes += tool.output_schema.as_ref().map_or(0, String::len);
            tools.push(tool);
        }
        if bytes > max_bytes {
            let limit = ByteSize(max_bytes as u64);
            return Err(Fault::Unsuitable {
                why: format!("its list of tools is over {limit}, which is the limit `http_body`"),
                help: "raise `http_body` in its `limits`",
            });
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(too_long(format!(
        "its list of tools has more than {MAX_PAGES} pages"
    )))
}

fn declared(tool: Tool) -> Declared {
    let text = |schema: &JsonObject| Value::Object(schema.clone()).to_string();
    Declared {
        name: tool.name.into_owned(),
        description: tool.description.unwrap_or_default().into_owned(),
        input_schema: text(&tool.input_schema),
        output_schema: tool.output_schema.as_deref().map(text),
        reads: Vec::new(),
        writes: Vec::new(),
        origins: Vec::new(),
        annotations: None,
    }
}

/// The SHA-256 of a value's compact text, with the members of each object sorted. Agent files hold
/// these digests, so the form must not change.
pub(super) fn digest_of(mut value: Value) -> String {
    value.sort_all_objects();
    format!("{:x}", Sha256::digest(value.to_string()))
}
