//! Adding and removing plugins and MCP servers in an agent file, keeping its comments and layout.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{AgentBuilder, LoadOptions, Loaded};
use crate::config::{Settings, read_agent_file};
use crate::document::{Document, relative_to};
use crate::error::{Error, ErrorKind, Result};
use crate::source::McpSettings;
use crate::source::plugin::{Address, Plugin};
use crate::types::{ToolSpec, is_tool_name};

/// An agent file being edited. Nothing is written until [`AgentFile::save`].
pub struct AgentFile {
    path: PathBuf,
    toml: DocumentMut,
}

/// What [`AgentFile::add_mcp`] found and pinned.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AddedMcp {
    /// The SHA-256 of all the server's tools.
    pub digest: String,
    /// The tools that the agent takes, under the names that the model is offered.
    pub tools: Vec<ToolSpec>,
    /// The server's table, as it will be written.
    #[serde(skip)]
    pub table: String,
}

impl AgentFile {
    /// Reads an agent file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let document = read_agent_file(path.as_ref())?;
        document.parse::<Settings>()?;
        let toml = document
            .text
            .parse()
            .map_err(|error| Error::file("edit", &document.path, error))?;
        Ok(Self {
            path: document.path,
            toml,
        })
    }

    /// Pins `plugin`, which was opened from `source`, under `name`, and returns its table as it will be written.
    ///
    /// Each request that is not granted yet is granted as asked, except the origin `*`, which is left to a person.
    /// A plugin of the same name is replaced, and keeps its other settings.
    /// A source file is not pinned, since a pin would refuse its next save.
    pub fn add(&mut self, name: &str, source: &str, plugin: &Plugin) -> Result<String> {
        if !is_tool_name(name) {
            return Err(
                Error::invalid(format!("{name:?} cannot be a plugin's name"))
                    .local_help("give one of letters, digits, `_` and `-` with `--name`"),
            );
        }
        let current: Settings = self.document().parse()?;
        let plugin_settings = current.plugins.get(name).cloned().unwrap_or_default();
        let missing_grants = plugin.missing_grants(&plugin_settings, &current.rules()?)?;
        let address = Address::parse(source)?;
        let relative_path = match &address {
            Address::Path(path) | Address::Source(path) => Some(relative_to(&self.path, path)?),
            _ => None,
        };

        let table = self.table_of("plugins", name);
        if let Some(path) = relative_path {
            remove(table, "url");
            set(table, "path", &path);
        } else {
            remove(table, "path");
            set(table, "url", source);
        }
        if matches!(address, Address::Source(_)) {
            remove(table, "sha256");
        } else {
            set(table, "sha256", &plugin.digest);
        }
        for (key, patterns) in missing_grants {
            if let Some(granted) = table[key].or_insert(value(Array::new())).as_array_mut() {
                granted.extend(&patterns);
            }
        }
        Ok(format!("[plugins.{name}]\n{table}"))
    }

    /// Starts the MCP server `name`, pins the tools that it lists, and stops it again.
    ///
    /// The command or URL of `address` is written first, if it is given. The table keeps its other
    /// settings, and none is taken from `address`. `agent` supplies variables and shows progress.
    pub async fn add_mcp(
        &mut self,
        name: &str,
        address: Option<&McpSettings>,
        mut agent: AgentBuilder,
    ) -> Result<AddedMcp> {
        if !is_tool_name(name) {
            let error = Error::invalid(format!("{name:?} cannot be an MCP server's name"));
            return Err(error.help("use letters, digits, `_` and `-`"));
        }
        let current: Settings = self.document().parse()?;
        if address.is_none() && !current.mcp.contains_key(name) {
            let message = format!("the agent has no MCP server `{name}` to pin");
            return Err(Error::new(ErrorKind::NotFound, message)
                .local_help("to add one, give its URL, or its command after `--`"));
        }
        // The file is edited only once the server has answered.
        let mut edited = Self {
            path: self.path.clone(),
            toml: self.toml.clone(),
        };
        let table = edited.table_of("mcp", name);
        if let Some(address) = address {
            set_address(table, address);
        }

        let options = LoadOptions {
            started_server: Some(name.to_owned()),
            ..LoadOptions::tools_offline()
        };
        let unpinned = name.to_owned();
        let options = options.with_filter(move |settings| {
            if let Some(server) = settings.mcp.get_mut(&unpinned) {
                server.sha256 = None;
            }
        });
        agent.config.file = Some(self.path.clone());
        let loaded = Loaded::from_document(agent, options, edited.document()).await?;
        let Some(server) = loaded.setup.catalog.sources.mcp.get(name) else {
            return Err(Error::config(format!(
                "the MCP server `{name}` was not loaded"
            )));
        };

        *self = edited;
        let table = self.table_of("mcp", name);
        set(table, "sha256", &server.digest);
        Ok(AddedMcp {
            digest: server.digest.clone(),
            tools: server.tools.iter().map(|tool| tool.spec.clone()).collect(),
            table: format!("[mcp.{name}]\n{table}"),
        })
    }

    /// The table `[KIND.NAME]`, which is added if the file lacks it.
    fn table_of(&mut self, kind: &str, name: &str) -> &mut Item {
        let tables = self.toml.entry(kind).or_insert_with(|| {
            let mut tables = Table::new();
            tables.set_implicit(true);
            tables.into()
        });
        tables[name].or_insert(Item::Table(Table::new()))
    }

    /// Removes the table of a plugin or an MCP server. The state that a plugin wrote stays.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let mut known = Vec::new();
        for kind in ["plugins", "mcp"] {
            let Some(tables) = self.toml.get_mut(kind).and_then(Item::as_table_like_mut) else {
                continue;
            };
            if tables.remove(name).is_some() {
                return Ok(());
            }
            known.extend(tables.iter().map(|(name, _)| name.to_owned()));
        }
        let kinds = if self.toml.contains_key("mcp") {
            "plugin or MCP server"
        } else {
            "plugin"
        };
        let message = format!("the agent has no {kinds} `{name}`");
        Err(Error::new(ErrorKind::NotFound, message)
            .suggest(name, known.iter().map(String::as_str)))
    }

    /// Checks that the edited file's tools would load. It needs no model, secret or database, and
    /// starts no MCP server.
    pub async fn check(&self) -> Result<()> {
        let builder = AgentBuilder::from_file(&self.path);
        Loaded::from_document(builder, LoadOptions::tools_offline(), self.document()).await?;
        Ok(())
    }

    /// Replaces the file in one step, as UTF-8 and with the line ends that it had.
    pub fn save(&self) -> Result<()> {
        self.replace_file()
            .map_err(|error| Error::file("write", &self.path, error))
    }

    fn replace_file(&self) -> std::io::Result<()> {
        // If the path is a link, the file that it leads to is replaced.
        let real = self.path.canonicalize()?;
        let line_end = if std::fs::read(&real)?.contains(&b'\r') {
            "\r\n"
        } else {
            "\n"
        };
        let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        file.write_all(self.toml.to_string().replace('\n', line_end).as_bytes())?;
        file.as_file()
            .set_permissions(real.metadata()?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(real)?;
        Ok(())
    }

    fn document(&self) -> Document {
        Document {
            path: self.path.clone(),
            text: self.toml.to_string(),
        }
    }
}

/// Sets an MCP server's command or URL, and removes the other.
fn set_address(table: &mut Item, address: &McpSettings) {
    if let Some(words) = &address.command {
        remove(table, "url");
        table["command"] = value(words.iter().collect::<Array>());
    } else if let Some(url) = &address.url {
        remove(table, "command");
        set(table, "url", url);
    }
}

/// Sets a string, keeping any comment on its line.
fn set(table: &mut Item, key: &str, text: &str) {
    let mut new = toml_edit::Value::from(text);
    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *new.decor_mut() = old.decor().clone();
    }
    table[key] = Item::Value(new);
}

fn remove(table: &mut Item, key: &str) {
    if let Some(table) = table.as_table_like_mut() {
        table.remove(key);
    }
}
