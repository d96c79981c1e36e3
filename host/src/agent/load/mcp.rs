//! The part of a load that gives an agent its MCP servers.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::LoadOptions;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::source::{Hook, McpServer, McpServers};

pub(super) struct McpLoader<'a> {
    pub settings: &'a Settings,
    pub options: &'a LoadOptions,
    /// The servers of the agent before a reload.
    pub previous: Option<&'a McpServers>,
    pub progress: &'a Progress,
}

impl McpLoader<'_> {
    /// Starts the servers, all at once. One that is not to be started gets a stand-in.
    /// `other_tools` names the agent's tools that are not a server's.
    pub async fn load(&self, other_tools: BTreeSet<String>) -> Result<McpServers> {
        for (name, server) in &self.settings.mcp {
            let checked = server.check(name).and_then(|()| self.check_unique(name));
            checked.map_err(|error| error.under(&["mcp", name]))?;
        }
        let mut loads = Vec::new();
        for (name, settings) in &self.settings.mcp {
            loads.push(async move {
                let loaded = if self.starts(name) {
                    let previous = self.previous.and_then(|servers| servers.get(name));
                    let variables = &self.settings.variables;
                    McpServer::start(name, settings, variables, previous, self.progress).await
                } else {
                    McpServer::stand_in(name, settings)
                };
                match loaded {
                    Ok(server) => Ok((name.clone(), server)),
                    Err(error) => Err(error.under(&["mcp", name])),
                }
            });
        }
        let mut servers: McpServers = try_join_all(loads).await?.into_iter().collect();

        // Only a running server can say which tools it has, so a stand-in has whichever are expected of it.
        for tool in self.settings.hooks.iter().flat_map(Hook::named_tools) {
            if !other_tools.contains(tool) {
                self.find_or_assume(tool, &mut servers);
            }
        }
        for tool in &self.options.stubbed_tools {
            if other_tools.contains(tool) || !self.find_or_assume(tool, &mut servers) {
                let message = format!(
                    "a test has an `mcp` stub for `{tool}`, which is not the tool of an MCP server"
                );
                let help = "name it as the model does, with its server's `prefix`";
                return Err(Error::config(message).help(help));
            }
        }
        Ok(servers)
    }

    fn starts(&self, name: &str) -> bool {
        self.options.outside || self.options.started_server.as_deref() == Some(name)
    }

    fn check_unique(&self, name: &str) -> Result<()> {
        if self.settings.plugins.contains_key(name) {
            let message = format!("a plugin and an MCP server are both named `{name}`");
            return Err(Error::config(message).help("rename one of them"));
        }
        Ok(())
    }

    /// Whether a server has this tool, once the first stand-in that could have it has been given it.
    fn find_or_assume(&self, tool: &str, servers: &mut McpServers) -> bool {
        let mut known = servers.values().flat_map(|server| &server.tools);
        if known.any(|known| known.spec.name == tool) {
            return true;
        }
        for (name, settings) in &self.settings.mcp {
            if !self.starts(name)
                && let Some(server) = servers.get_mut(name)
                && server.assume_tool(name, settings, tool)
            {
                return true;
            }
        }
        false
    }
}
