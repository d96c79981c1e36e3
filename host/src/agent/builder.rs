//! The agent file's settings, from code.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Agent, LoadOptions, Loaded};
use crate::config::{Config, History, Overlay, Settings, VariablesFile};
use crate::error::Result;
use crate::model::{Model, ModelSettings};
use crate::progress::Progress;
use crate::sandbox::{Engine, Limits};
use crate::source::plugin::PluginSettings;
use crate::source::{CodeSettings, Hook, McpSettings, NativeTool, Tool, ToolSettings};
use crate::state::{ContextRule, Grants, KeyRule};
use crate::types::{Json, split_scope};

/// Describes an agent, alone or on top of an agent file. Each method is the setting of the same name.
///
/// What is set here outlasts a reload of the file.
#[derive(Clone)]
#[must_use]
pub struct AgentBuilder {
    pub(crate) config: Config,
    pub(super) progress: Progress,
}

impl AgentBuilder {
    /// Starts from an agent file, which is read when the agent is built.
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        let mut builder = Self::blank();
        builder.config.file = Some(path.as_ref().to_owned());
        builder
    }

    pub(super) fn named(name: String) -> Self {
        Self::blank().set(move |settings| settings.name.clone_from(&name))
    }

    fn blank() -> Self {
        Self {
            config: Config::default(),
            progress: Progress::default(),
        }
    }

    /// Checks the settings, loads the plugins and starts the MCP servers.
    pub async fn build(self) -> Result<Agent> {
        Agent::new(Loaded::new(self, LoadOptions::everything()).await?)
    }

    /// Builds an agent with no model and no tools, which is enough to read and change what is stored.
    pub async fn build_without_tools(self) -> Result<Agent> {
        let options = LoadOptions {
            model: false,
            ..LoadOptions::everything()
        }
        .with_filter(|settings| {
            settings.plugins.clear();
            settings.mcp.clear();
            settings.code = None;
            settings.hooks.clear();
        });
        Agent::new(Loaded::new(self, options).await?)
    }

    fn try_set(
        mut self,
        change: impl Fn(&mut Settings) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.config.add_override(change);
        self
    }

    fn set(self, change: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        self.try_set(move |settings| {
            change(settings);
            Ok(())
        })
    }

    /// Takes keys of the agent file as data, such as a `serde_json::Value`, in place of any that
    /// it took before. The builder's other methods go over them.
    ///
    /// Each key replaces the file's, and `null` removes it. But `plugins`, `mcp`, `state` and
    /// `context` do the same for each name in them, and `hooks` go after the file's. Paths are relative
    /// to the agent file, or with no file to the working folder.
    pub fn settings(mut self, keys: &impl serde::Serialize) -> Self {
        self.config.overlay = Some(Overlay::new(keys));
        self
    }

    /// The system prompt. `{key}` and `{scope:key}` are filled from state before every request.
    /// Show state that changes in a [`reminder`](Self::reminder), which keeps the provider's cache.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.set(move |settings| {
            settings.instructions.clone_from(&text);
            settings.instructions_file = None;
        })
    }

    /// Takes the system prompt from a file. A change to the file is a reason to reload.
    pub fn instructions_file(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.set(move |settings| {
            settings.instructions.clear();
            settings.instructions_file = Some(path.clone());
        })
    }

    /// Text with placeholders, which is added to the conversation whenever its filled form changes.
    pub fn reminder(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.set(move |settings| settings.reminder = Some(text.clone()))
    }

    /// The most model requests in a run. 20 by default.
    pub fn max_steps(self, steps: u32) -> Self {
        self.set(move |settings| settings.max_steps = steps)
    }

    /// Makes no more requests in a run that has used this many tokens.
    pub fn max_run_tokens(self, tokens: u64) -> Self {
        self.set(move |settings| settings.max_run_tokens = Some(tokens))
    }

    /// Ends a run that has worked for this long.
    pub fn run_timeout(self, timeout: Duration) -> Self {
        self.set(move |settings| settings.run_timeout = Some(timeout))
    }

    /// The most cells that run at once. 64 by default.
    pub fn max_cells(self, cells: u32) -> Self {
        self.set(move |settings| settings.max_cells = cells)
    }

    /// Runs the agent's plugins on an engine that other agents may use too. They then share its
    /// pool of cells, whose size stands in place of `max_cells`.
    pub fn engine(self, engine: &Engine) -> Self {
        let engine = engine.clone();
        self.set(move |settings| settings.engine = Some(engine.clone()))
    }

    /// The JSON Schema that every run's output must fit.
    pub fn output_schema(self, schema: serde_json::Value) -> Self {
        self.set(move |settings| settings.output_schema = Some(Json::from_value(&schema)))
    }

    /// How many times the model is asked again for output that fits. 2 by default.
    pub fn output_retries(self, retries: u32) -> Self {
        self.set(move |settings| settings.output_retries = retries)
    }

    /// A SQLite file, a `postgres://` URL, or `:memory:`. `.toolcell/state.db` by default.
    pub fn db(self, db: impl AsRef<OsStr>) -> Self {
        let db = db.as_ref().to_string_lossy().into_owned();
        self.set(move |settings| {
            settings.db.clone_from(&db);
            settings.db_folder = PathBuf::new();
        })
    }

    /// One of the built-in providers.
    pub fn model(self, model: ModelSettings) -> Self {
        self.set(move |settings| {
            settings.model = Some(model.clone());
            settings.custom_model = None;
        })
    }

    /// Switches to `provider/name`, as `--model` does. The server, key and options carry over only within a provider.
    pub fn choose_model(self, choice: impl Into<String>) -> Self {
        let choice = choice.into();
        self.try_set(move |settings| {
            settings.model = Some(ModelSettings::choose(settings.model.as_ref(), &choice)?);
            settings.custom_model = None;
            Ok(())
        })
    }

    /// Changes the settings of the model that is chosen so far, as to give the file's model a key.
    pub fn change_model(
        self,
        change: impl Fn(ModelSettings) -> ModelSettings + Send + Sync + 'static,
    ) -> Self {
        self.set(move |settings| settings.model = settings.model.take().map(&change))
    }

    /// Leaves out the model, for an agent whose tools are only called directly.
    pub fn without_model(self) -> Self {
        self.set(|settings| {
            settings.model = None;
            settings.custom_model = None;
        })
    }

    /// A model of your own.
    pub fn custom_model(self, model: impl Model) -> Self {
        let model: Arc<dyn Model> = Arc::new(model);
        self.set(move |settings| settings.custom_model = Some(model.clone()))
    }

    /// Appends the body of each model request to a file, as a line of JSON. No key or header is written.
    ///
    /// For the script model or one of your own, the line has `model`, `instructions`, `messages` and `tools`.
    pub fn log_requests(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.set(move |settings| settings.request_log = Some(path.clone()))
    }

    /// How much of the past the model is sent. All of it by default.
    pub fn history(self, history: History) -> Self {
        self.set(move |settings| settings.history = history.clone())
    }

    /// Whether the model is offered the built-in tool that fetches earlier runs.
    pub fn get_chat_history(self, offered: bool) -> Self {
        self.set(move |settings| settings.builtins.get_chat_history = offered)
    }

    /// Lets the model edit a key or pattern by JSON Patch, with the built-in tool `update_state`.
    pub fn update_state(self, pattern: impl Into<String>) -> Self {
        let pattern = pattern.into();
        self.set(move |settings| settings.builtins.update_state.push(pattern.clone()))
    }

    /// Makes each call of this built-in tool wait for a person.
    pub fn approve_builtin(self, tool: impl Into<String>) -> Self {
        let tool = tool.into();
        self.set(move |settings| settings.builtins.approve.push(tool.clone()))
    }

    /// Sets how much each call of a built-in tool may use.
    pub fn builtin_limits(self, limits: Limits) -> Self {
        self.set(move |settings| settings.builtins.limits = limits)
    }

    /// Offers the model `run_python`, with which it can write scripts that call the other tools.
    pub fn code(self, code: CodeSettings) -> Self {
        self.set(move |settings| settings.code = Some(code.clone()))
    }

    /// Gives a key or pattern, such as `session:cart`, an initial value, a schema or a reducer.
    pub fn state(self, key: impl Into<String>, rule: KeyRule) -> Self {
        let key = key.into();
        self.try_set(move |settings| {
            let (scope, name) = split_scope(&key)?;
            settings
                .state
                .entry(scope)
                .or_default()
                .insert(name.to_owned(), rule.clone());
            Ok(())
        })
    }

    /// Declares a context key.
    pub fn context(self, key: impl Into<String>, rule: ContextRule) -> Self {
        let key = key.into();
        self.set(move |settings| {
            settings.context.insert(key.clone(), rule.clone());
        })
    }

    /// Adds a plugin, or replaces the one of this name.
    pub fn plugin(mut self, name: impl Into<String>, plugin: PluginSettings) -> Self {
        self.config.plugins.insert(name.into(), Some(plugin));
        self
    }

    /// Adds an MCP server's tools, or replaces the server of this name. It runs until the agent is dropped.
    pub fn mcp(self, name: impl Into<String>, server: McpSettings) -> Self {
        let name = name.into();
        self.set(move |settings| {
            settings.mcp.insert(name.clone(), server.clone());
        })
    }

    /// Adds a native tool, granted the keys that it asks for.
    pub fn tool(self, tool: impl Tool) -> Self {
        self.tool_with(tool, ToolSettings::new())
    }

    /// Adds a native tool, which gets the overlap of what it asks for and `grants`.
    pub fn tool_with_grants(self, tool: impl Tool, grants: Grants) -> Self {
        self.tool_with(tool, ToolSettings::new().grants(grants))
    }

    /// Adds a native tool with its own grants, limits or need for approval.
    pub fn tool_with(self, tool: impl Tool, settings: ToolSettings) -> Self {
        let native = NativeTool {
            tool: Arc::new(tool),
            settings,
        };
        self.set(move |settings| settings.native_tools.push(native.clone()))
    }

    /// Adds a hook, after those already given.
    pub fn hook(self, hook: Hook) -> Self {
        self.set(move |settings| settings.hooks.push(hook.clone()))
    }

    /// Supplies the model's key, and each `${VAR}` of the settings, where the environment lacks them.
    ///
    /// `path` is relative to the agent file. `read` is given it at each load, whether or not it
    /// exists. A change to that file is a reason to reload, and no plugin's folder may hold it.
    /// The process's environment is not changed, so nothing else sees the variables.
    ///
    /// `read` returns names with their values, and an error for any part that it cannot read. Such
    /// an error is logged as a warning, and is mentioned if a variable turns out to be missing.
    pub fn variables_from(
        mut self,
        path: impl Into<PathBuf>,
        read: impl Fn(&Path) -> Vec<Result<(String, String)>> + Send + Sync + 'static,
    ) -> Self {
        self.config.variables_file = Some(VariablesFile {
            path: path.into(),
            read: Arc::new(read),
        });
        self
    }

    /// Where to report downloads and compilation.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }
}
