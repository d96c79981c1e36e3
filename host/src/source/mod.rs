//! Where tools come from: plugins, MCP servers, the embedding program, and the host itself.
//!
//! Each source turns its tools into [`AgentTool`](crate::tool::AgentTool)s, with the terms that the
//! agent sets. A [`Catalog`] holds them all.

mod builtin;
mod catalog;
mod hook;
mod mcp;
mod native;
pub(crate) mod plugin;
mod script;
mod setters;

pub(crate) use builtin::Builtins;
pub(crate) use catalog::{Catalog, PinnedTools, Sources};
pub use hook::Hook;
pub use mcp::McpSettings;
#[cfg(feature = "mcp")]
pub use mcp::wait_for_mcp_sessions_to_end;
pub(crate) use mcp::{McpServer, McpServers};
pub(crate) use native::NativeTool;
pub use native::{FnTool, State, Tool, ToolSettings};
pub use script::CodeSettings;
pub(crate) use script::ScriptSource;
