//! The settings of one MCP server, as an `[mcp.NAME]` table or a Rust program gives them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::document::optional_duration;
use crate::error::{Error, Result};
use crate::sandbox::Limits;
use crate::source::setters::tool_setters;
use crate::tool::{Outside, Terms};
use crate::types::check_name;

/// Where an MCP server is, and which of its tools an agent takes: an `[mcp.NAME]` table of the
/// agent file. Tools are named here as the server names them, without any prefix.
///
/// ```
/// use toolcell::{Agent, McpSettings};
///
/// let files = McpSettings::command(["npx", "@modelcontextprotocol/server-filesystem", "notes"])
///     .tools(["read_text_file", "write_file"])
///     .read_only("read_text_file")
///     .approve("write_file");
/// let builder = Agent::builder("writer").mcp("files", files);
/// ```
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    pub(crate) command: Option<Vec<String>>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) sha256: Option<String>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) prefix: String,
    pub(crate) read_only: Vec<String>,
    pub(crate) approve: Vec<String>,
    pub(crate) limits: Limits,
    #[serde(deserialize_with = "optional_duration")]
    pub(crate) start_timeout: Option<Duration>,
    /// The folder that `command` runs in. If it is empty, that is the current one.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

impl McpSettings {
    /// A program and its arguments, which speaks MCP on its standard input and output. It runs
    /// with the host's rights, in the current folder. `${VAR}` works in each word.
    pub fn command(words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            command: Some(words.into_iter().map(Into::into).collect()),
            ..Self::default()
        }
    }

    /// A server that speaks Streamable HTTP at this URL. `${VAR}` works in it.
    pub fn url(url: impl Into<String>) -> Self {
        Self {
            url: Some(url.into()),
            ..Self::default()
        }
    }

    /// Gives a command a variable. It otherwise has only `PATH` and `HOME`. `${VAR}` works in `value`.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sends a header with each request to a URL. `${VAR}` works in `value`.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Refuses the server unless its tools' names, descriptions and schemas have this SHA-256.
    #[must_use]
    pub fn sha256(mut self, digest: impl Into<String>) -> Self {
        self.sha256 = Some(digest.into());
        self
    }

    tool_setters!();

    /// Says that this tool changes nothing, so that its call may be sent again after a crash.
    #[must_use]
    pub fn read_only(mut self, tool: impl Into<String>) -> Self {
        self.read_only.push(tool.into());
        self
    }

    /// Sets how much each call may use. `timeout`, `args` and `result` apply, and `http_body`
    /// bounds each message from the server.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets how long the server may take to start and list its tools. A minute by default.
    #[must_use]
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.start_timeout = Some(timeout);
        self
    }

    /// Checks all that can be checked with neither the server nor any variable.
    pub(crate) fn check(&self, name: &str) -> Result<()> {
        check_name("an MCP server's name", name)?;
        match (&self.command, &self.url) {
            (Some(words), None) if words.is_empty() => Err(Error::config("`command` is empty")
                .help("give the program, and then each of its arguments")
                .under(&["command"])),
            (Some(_), None) if !self.headers.is_empty() => Err(Error::config(
                "only a server with a `url` is sent `headers`",
            )
            .help("give a command its settings with `env`")
            .under(&["headers"])),
            (None, Some(_)) if !self.env.is_empty() => {
                Err(Error::config("only a server with a `command` has an `env`")
                    .help("give a URL its key with `headers`")
                    .under(&["env"]))
            }
            (Some(_), None) | (None, Some(_)) => Ok(()),
            _ => Err(Error::config(
                "an MCP server needs either a `command` or a `url`",
            )),
        }
    }

    /// The first word of `command` that names a file, which is the server's program or script.
    pub(crate) fn program_file(&self) -> Option<PathBuf> {
        let words = self.command.iter().flatten();
        let mut paths = words.map(|word| self.folder.join(word));
        paths.find(|path| path.is_file())
    }

    /// Each tool that a setting names, after the name of that setting.
    pub(super) fn named_tools(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let tools = self.tools.iter().flatten().map(|tool| ("tools", tool));
        let read_only = self.read_only.iter().map(|tool| ("read_only", tool));
        let approve = self.approve.iter().map(|tool| ("approve", tool));
        tools.chain(read_only).chain(approve)
    }

    pub(super) fn takes(&self, tool: &str) -> bool {
        match &self.tools {
            Some(names) => names.iter().any(|name| name == tool),
            None => true,
        }
    }

    pub(super) fn is_read_only(&self, tool: &str) -> bool {
        self.read_only.iter().any(|name| name == tool)
    }

    /// The name under which the model is offered a tool. MCP allows characters that providers
    /// refuse, such as `.`, and each of those becomes `_`.
    pub(super) fn offered_name(&self, tool: &str) -> String {
        let is_refused = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
        format!("{}{}", self.prefix, tool.replace(is_refused, "_"))
    }

    pub(super) fn terms(&self, server: &str, tool: &str) -> Terms {
        // The calls of one message that share this place keep their order, unless they only read.
        let place = format!("mcp.{server}");
        Terms {
            limits: self.limits,
            needs_approval: self.approve.iter().any(|name| name == tool),
            outside: if self.is_read_only(tool) {
                Outside::Reads(place)
            } else {
                Outside::Changes(place)
            },
            ..Terms::default()
        }
    }
}
