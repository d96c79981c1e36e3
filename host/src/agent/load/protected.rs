//! Finds the agent's own files, which no folder that is granted to a plugin may hold.

use super::plugins::Plugins;
use crate::config::{Config, Settings};
use crate::error::Result;
use crate::source::Sources;
use crate::source::plugin::ProtectedFiles;
use crate::store::Location;

/// The files that the settings name.
pub(super) fn protected_files(
    config: &Config,
    settings: &Settings,
    location: &Location,
) -> ProtectedFiles {
    let mut protected = ProtectedFiles::default();
    if let Some(path) = &config.file {
        protected.add("the agent file", path);
    }
    if let Some(path) = config.variables_path() {
        protected.add("the file of variables", &path);
    }
    if let Some(path) = &settings.instructions_file {
        protected.add("the file of instructions", path);
    }
    for path in settings.files() {
        protected.add("a plugin, script or schema", path);
    }
    for plugin in settings.plugins.values() {
        if let Some(path) = &plugin.path {
            protected.add_plugin(path);
        }
    }
    for server in settings.mcp.values() {
        if let Some(path) = server.program_file() {
            protected.add("an MCP server's program", &path);
        }
    }
    if let Some(path) = &settings.request_log {
        protected.add("the log of requests", path);
    }
    if let Location::File(path) = location {
        protected.add("the database", path);
    }
    protected
}

/// Checks the granted folders against the modules of source plugins, which only loading them finds.
pub(super) fn check_no_folder_holds_source(sources: &Sources, plugins: &Plugins) -> Result<()> {
    let mut protected = ProtectedFiles::default();
    let mut paths = plugins
        .values()
        .flat_map(|mounted| mounted.plugin.files())
        .peekable();
    if sources.options.offline || paths.peek().is_none() {
        return Ok(());
    }
    for path in paths {
        protected.add("a plugin's source", path);
    }
    for (name, settings) in &sources.plugins {
        let checked = protected.check_dirs(settings);
        checked.map_err(|error| error.under(&["plugins", name]))?;
    }
    Ok(())
}
