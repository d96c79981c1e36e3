//! MCP servers whose tools an agent takes. A server is not sandboxed, and gets no state.
//!
//! 1. `settings` holds a server's table of the agent file.
//! 2. `client` starts the server, lists its tools and sends it calls. It needs the feature `mcp`.
//! 3. `stand_in` takes the place of `client` for tests and replays, which start no server.
//!
//! Either way, the settings give each tool its name and its terms.

#[cfg(feature = "mcp")]
mod client;
mod settings;
mod stand_in;

use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg(feature = "mcp")]
pub use client::wait_for_mcp_sessions_to_end;
pub use settings::McpSettings;

use crate::journal::Trace;
use crate::sandbox::Observed;
use crate::tool::AgentTool;

/// An agent's servers, by name.
pub(crate) type McpServers = BTreeMap<String, McpServer>;

/// A server as one agent has it. It runs for as long as this or any of its tools exists.
pub(crate) struct McpServer {
    /// The SHA-256 of all the tools that it listed. It is empty for a stand-in.
    pub digest: String,
    pub tools: Vec<Arc<AgentTool>>,
    /// `None` for a stand-in.
    #[cfg(feature = "mcp")]
    client: Option<Arc<client::Client>>,
}

#[cfg(not(feature = "mcp"))]
impl McpServer {
    pub async fn start(
        name: &str,
        _: &McpSettings,
        _: &crate::document::Variables,
        _: Option<&Self>,
        _: &crate::progress::Progress,
    ) -> crate::error::Result<Self> {
        let message = format!("this build of Toolcell cannot use the MCP server `{name}`");
        Err(crate::error::Error::config(message).help("build it with the cargo feature `mcp`"))
    }

    pub async fn has_new_tools(&self) -> bool {
        false
    }
}

/// What is kept of a call besides its result.
fn observed(ms: f64) -> Observed {
    Observed {
        trace: Trace {
            unreplayable: Some("it is an MCP server's tool".into()),
            ..Trace::default()
        },
        ms,
        ..Observed::default()
    }
}
