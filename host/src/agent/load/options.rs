//! How much of an agent to load.

use std::sync::Arc;

use crate::config::Settings;

type Filter = dyn Fn(&mut Settings) + Send + Sync;

/// The parts of an agent to load. A part that is left out need not be usable.
#[derive(Clone)]
pub(crate) struct LoadOptions {
    pub model: bool,
    pub database: bool,
    /// Whether plugins get their secrets, folders and variables, and MCP servers are started.
    pub outside: bool,
    /// An MCP server to start even without `outside`.
    pub started_server: Option<String>,
    /// The tools that a test expects the MCP servers to have, which are not started.
    pub stubbed_tools: Vec<String>,
    /// Changes the settings before they are used, as to take out plugins and hooks that are not wanted.
    pub filter: Option<Arc<Filter>>,
}

impl LoadOptions {
    pub fn everything() -> Self {
        Self {
            model: true,
            database: true,
            outside: true,
            started_server: None,
            stubbed_tools: Vec::new(),
            filter: None,
        }
    }

    /// Only the tools, and nothing that they would need to reach outside.
    pub fn tools_offline() -> Self {
        Self {
            model: false,
            database: false,
            outside: false,
            ..Self::everything()
        }
    }

    pub fn with_filter(mut self, filter: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        self.filter = Some(Arc::new(filter));
        self
    }
}
