//! What an agent offers and grants, for a front end to show.

use serde::Serialize;

use super::Agent;
use crate::error::{Error, ErrorKind, Result};
use crate::sandbox::SecretTemplate;
use crate::source::McpSettings;
use crate::source::plugin::PluginSettings;
use crate::tool::{AgentTool, Toolbox};
use crate::types::{Scope, ToolSpec, is_default};

/// An agent's tools and grants. It names secrets and variables, and holds neither their values nor the host's paths.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The agent's name.
    pub agent: String,
    /// The context keys that it declares.
    pub context: Vec<ContextInfo>,
    /// The tools that the model is offered.
    pub tools: Vec<ToolInfo>,
    /// Its plugins.
    pub plugins: Vec<PluginInfo>,
    /// Its MCP servers.
    pub mcp: Vec<McpInfo>,
    /// Whether its files have changed and could not be loaded, so that it is still as it was before.
    #[serde(skip_serializing_if = "is_default")]
    pub reload_failed: bool,
}

/// A declared context key.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ContextInfo {
    /// The key, without its scope.
    pub key: String,
    /// Whether a run is refused without it.
    pub required: bool,
}

/// One of an agent's tools.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ToolInfo {
    /// What it is called, takes, gives and asks for.
    #[serde(flatten)]
    pub spec: ToolSpec,
    /// The name of its plugin, if it has one.
    pub plugin: Option<String>,
    /// The name of its MCP server, if it has one.
    pub mcp: Option<String>,
    /// Whether its calls wait for approval.
    pub approve: bool,
    /// Whether a call may wait for approval. A script's does at each of its own calls that needs one.
    #[doc(hidden)]
    #[serde(skip)]
    pub may_wait: bool,
    /// Whether it or its hooks ask for `session` or `runtime` keys, so that it matters which session a call is on.
    #[doc(hidden)]
    #[serde(skip)]
    pub uses_session: bool,
}

/// One of an agent's plugins, and what it is granted.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PluginInfo {
    /// Its name in the agent file.
    pub name: String,
    /// The SHA-256 of its component.
    pub digest: String,
    /// The patterns that it may read.
    pub read: Vec<String>,
    /// The patterns that it may read and write.
    pub write: Vec<String>,
    /// The origins that it may reach.
    pub http: Vec<String>,
    /// Its folders.
    pub dirs: Vec<FolderInfo>,
    /// The headers that the host adds to its requests.
    pub secrets: Vec<SecretInfo>,
    /// The names of its environment variables.
    pub env: Vec<String>,
}

/// One of an agent's MCP servers. Its command or URL is left out, since either may hold a key.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct McpInfo {
    /// Its name in the agent file.
    pub name: String,
    /// The SHA-256 of its tools' names, descriptions and schemas.
    pub digest: String,
    /// `stdio` for a command, and `http` for a URL.
    pub transport: &'static str,
    /// The names of the variables that its command is given.
    pub env: Vec<String>,
    /// The names of the headers that its URL is sent.
    pub headers: Vec<String>,
}

/// A folder that is granted to a plugin.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FolderInfo {
    /// Where the plugin finds it.
    pub guest: String,
    /// Whether the plugin may write it.
    pub write: bool,
}

/// A plugin's secret, without its value.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SecretInfo {
    /// The origin that it is sent to.
    pub origin: String,
    /// The header that it is sent in.
    pub header: String,
    /// The name in each `{secret:NAME}` of its value, which a run's caller gives.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub run_secrets: Vec<String>,
}

impl Agent {
    /// The agent's tools and grants as they are now.
    pub fn describe(&self) -> AgentInfo {
        let setup = self.setup();
        let toolbox = &setup.catalog.toolbox;
        let mut info = AgentInfo {
            agent: self.name().to_owned(),
            context: Vec::new(),
            tools: Vec::new(),
            plugins: Vec::new(),
            mcp: Vec::new(),
            reload_failed: self.reload_failed(),
        };
        for (key, rule) in &setup.settings.context {
            info.context.push(ContextInfo {
                key: key.clone(),
                required: rule.required,
            });
        }
        for spec in toolbox.offered.iter() {
            if let Ok(tool) = toolbox.find(&spec.name) {
                info.tools.push(tool_info(toolbox, tool));
            }
        }
        for (name, settings) in &setup.settings.plugins {
            if let Some(mounted) = setup.catalog.plugins.get(name) {
                info.plugins
                    .push(plugin_info(name, &mounted.plugin.digest, settings));
            }
        }
        for (name, settings) in &setup.settings.mcp {
            if let Some(server) = setup.catalog.sources.mcp.get(name) {
                info.mcp.push(mcp_info(name, &server.digest, settings));
            }
        }
        info
    }

    /// A sentence about each hook, for `toolcell check` to print.
    #[doc(hidden)]
    pub fn describe_hooks(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for hook in self.setup().catalog.toolbox.hooks() {
            let mut sentence = format!("`{}` runs at {}", hook.tool.spec.name, hook.point);
            if !hook.only.is_empty() {
                sentence += &format!(", only for `{}`", hook.only.join("`, `"));
            }
            sentences.push(sentence);
        }
        sentences
    }

    /// The tool that the model is offered under this name.
    pub fn tool(&self, name: &str) -> Result<ToolInfo> {
        let toolbox = &self.setup().catalog.toolbox;
        match toolbox.find(name) {
            Ok(_) if toolbox.is_hidden(name) => {
                let message = format!("only a script can call `{name}`; use `run_python`");
                Err(Error::new(ErrorKind::NotFound, message))
            }
            Ok(tool) => Ok(tool_info(toolbox, tool)),
            Err(error) => Err(Error::new(ErrorKind::NotFound, error.message)),
        }
    }
}

fn tool_info(toolbox: &Toolbox, tool: &AgentTool) -> ToolInfo {
    let uses_session = |tool: &AgentTool| {
        let mut patterns = tool.asks.patterns();
        patterns.any(|(pattern, _)| matches!(pattern.scope, Scope::Session | Scope::Runtime))
    };
    let name = tool.spec.name.as_str();
    let mut used = toolbox.callable_by(name).chain([name]);
    ToolInfo {
        spec: tool.spec.clone(),
        plugin: tool.plugin().map(str::to_owned),
        mcp: tool.body.server().map(str::to_owned),
        approve: tool.terms.needs_approval,
        may_wait: toolbox.may_wait(name),
        uses_session: used.any(|name| toolbox.with_hooks(name).any(uses_session)),
    }
}

fn mcp_info(name: &str, digest: &str, settings: &McpSettings) -> McpInfo {
    McpInfo {
        name: name.to_owned(),
        digest: digest.to_owned(),
        transport: if settings.url.is_some() {
            "http"
        } else {
            "stdio"
        },
        env: settings.env.keys().cloned().collect(),
        headers: settings.headers.keys().cloned().collect(),
    }
}

fn plugin_info(name: &str, digest: &str, settings: &PluginSettings) -> PluginInfo {
    let dirs = settings.dirs.iter().map(|dir| FolderInfo {
        guest: dir.guest.clone(),
        write: dir.write,
    });
    let secrets = settings.secrets.iter().map(|secret| SecretInfo {
        origin: secret.origin.clone(),
        header: secret.header.clone(),
        run_secrets: SecretTemplate::names_in(&secret.value),
    });
    PluginInfo {
        name: name.to_owned(),
        digest: digest.to_owned(),
        read: settings.read.clone(),
        write: settings.write.clone(),
        http: settings.http.clone(),
        dirs: dirs.collect(),
        secrets: secrets.collect(),
        env: settings.env.keys().cloned().collect(),
    }
}
