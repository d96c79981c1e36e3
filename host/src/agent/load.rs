//! Turns settings into everything that a run needs, or says which line is wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::AgentBuilder;
use super::load_mcp::McpLoader;
use super::models::open_request_log;
use crate::config::Settings;
use crate::document::{Document, FileStamp};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Model;
use crate::prompt::{Template, TypedOutput};
use crate::run::Setup;
use crate::sandbox::Sandbox;
use crate::source::plugin::{
    Address, MountOptions, Mounted, Plugin, PluginSettings, ProtectedFiles, SourceFiles,
};
use crate::source::{Catalog, McpServers, ScriptSource, Sources};
use crate::state::Rules;
use crate::store::Location;
use crate::tool::AgentTool;
use crate::types::check_name;

/// How many plugins are fetched and compiled at once.
const PARALLEL_LOADS: usize = 4;

type Filter = dyn Fn(&mut Settings) + Send + Sync;

/// How much of an agent to load. A part that is left out need not be usable.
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
    /// Takes out of the settings the plugins and hooks that are not wanted.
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
            started_server: None,
            stubbed_tools: Vec::new(),
            filter: None,
        }
    }

    pub fn keeping(mut self, filter: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        self.filter = Some(Arc::new(filter));
        self
    }
}

/// An agent at one moment, with all that is needed to load it again.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub setup: Arc<Setup>,
    pub builder: AgentBuilder,
    pub model: Option<Arc<dyn Model>>,
    /// The base URL of the model's server, if it is a built-in provider's.
    pub(super) model_server: Option<String>,
    pub(super) location: Location,
    /// The files that it was made from, as they were before it read them.
    pub(super) stamps: Vec<FileStamp>,
    options: LoadOptions,
    document: Option<Document>,
}

/// What a reload takes from the agent before it.
#[derive(Clone, Copy)]
pub(super) struct Previous<'a> {
    pub loaded: &'a Loaded,
    /// The one plugin to fetch again. Without this, the file and every plugin are read again.
    pub only_plugin: Option<&'a str>,
    /// Is given the files of the source plugins. After a failure, one of them may hold the fault.
    pub source_stamps: &'a Mutex<Vec<FileStamp>>,
}

impl Loaded {
    pub async fn new(builder: AgentBuilder, options: LoadOptions) -> Result<Self> {
        Loader::reading(builder, options)?.load().await
    }

    pub(super) async fn again(builder: AgentBuilder, previous: Previous<'_>) -> Result<Self> {
        let Loaded {
            options,
            stamps,
            document,
            ..
        } = previous.loaded;
        let mut loader = match previous.only_plugin {
            Some(_) => Loader::new(builder, options.clone(), document.clone(), stamps.clone()),
            None => Loader::reading(builder, options.clone())?,
        };
        loader.previous = Some(previous);
        loader.load().await
    }

    /// Loads an agent file that has not been saved.
    pub(super) async fn from_document(
        builder: AgentBuilder,
        options: LoadOptions,
        document: Document,
    ) -> Result<Self> {
        Loader::new(builder, options, Some(document), Vec::new())
            .load()
            .await
    }

    /// Gives an error about a setting its line in the agent file.
    pub(super) fn locate(&self, error: Error) -> Error {
        locate(self.document.as_ref(), error)
    }
}

/// One load, from the agent file's text onwards.
struct Loader<'a> {
    builder: AgentBuilder,
    options: LoadOptions,
    document: Option<Document>,
    stamps: Vec<FileStamp>,
    /// The files of the source plugins, which are known only as each is read.
    source_stamps: Mutex<Vec<FileStamp>>,
    previous: Option<Previous<'a>>,
}

impl Loader<'_> {
    fn new(
        builder: AgentBuilder,
        options: LoadOptions,
        document: Option<Document>,
        stamps: Vec<FileStamp>,
    ) -> Self {
        Self {
            builder,
            options,
            document,
            stamps,
            source_stamps: Mutex::default(),
            previous: None,
        }
    }

    fn reading(builder: AgentBuilder, options: LoadOptions) -> Result<Self> {
        // The stamp comes first, so that a change made during the read is noticed later.
        let mut stamps = Vec::new();
        if let Some(path) = &builder.config.file {
            stamps.push(FileStamp::of(path));
        }
        if let Some(path) = builder.config.variables_path() {
            stamps.push(FileStamp::of(&path));
        }
        let document = builder.config.read()?;
        Ok(Self::new(builder, options, document, stamps))
    }

    async fn load(self) -> Result<Loaded> {
        let document = self.document.clone();
        let overlay = self.builder.config.overlay.clone();
        self.assemble().await.map_err(|mut error| {
            if let Some(Ok(overlay)) = overlay {
                error = overlay.locate(error);
            }
            locate(document.as_ref(), error)
        })
    }

    async fn assemble(mut self) -> Result<Loaded> {
        let mut settings = self.builder.config.settings(self.document.as_ref())?;
        settings.use_variables(self.builder.config.read_variables());
        let location = match settings.location() {
            Err(_) if !self.options.database => Location::Memory,
            location => location?,
        };
        // This is worked out before the filter, since the files of plugins that are left out need protecting too.
        let protected = self.protected_files(&settings, &location);
        if let Some(filter) = &self.options.filter {
            filter(&mut settings);
        }
        self.stamp_files(&settings);
        self.check_unchanged(&settings, &location)?;
        if self.options.model || settings.custom_model.is_some() {
            settings.read_instructions()?;
        }

        let rules = Arc::new(settings.rules()?);
        let typed_output = typed_output(&settings)?;
        let model = self.model(&settings)?;
        let model_server = match (&settings.custom_model, &settings.model) {
            (None, Some(model)) => model.server(),
            _ => None,
        };
        let instructions = instructions(&settings, &rules)?;
        let reminder = reminder(&settings, &rules)?;
        let mut sources = Sources {
            plugins: settings.plugins.clone(),
            mcp: McpServers::new(),
            natives: native_and_builtin_tools(&settings, &rules)?,
            scripts: None,
            hooks: settings.hooks.clone(),
            options: MountOptions {
                rules,
                protected,
                offline: !self.options.outside,
                variables: settings.variables.clone(),
            },
            sandbox: self.sandbox(&settings)?,
            progress: self.builder.progress.clone(),
        };
        if let Some(code) = &settings.code {
            let opened = ScriptSource::open(code, sources.sandbox()?, &sources.progress).await;
            sources.scripts = Some(opened.map_err(|error| error.under(&["code"]))?);
        }
        let plugins = self.load_plugins(&sources).await?;
        check_no_folder_holds_source(&sources, &plugins)?;
        for stamp in self.source_stamps.get_mut().drain(..) {
            if !self.stamps.iter().any(|known| known.path == stamp.path) {
                self.stamps.push(stamp);
            }
        }
        sources.mcp = Box::pin(self.load_servers(&settings, &sources, &plugins)).await?;
        let catalog = Catalog::new(sources, plugins)?;
        Ok(Loaded {
            setup: Arc::new(Setup {
                settings,
                instructions,
                reminder,
                typed_output,
                catalog,
            }),
            builder: self.builder,
            model,
            model_server,
            location,
            stamps: self.stamps,
            options: self.options,
            document: self.document,
        })
    }

    /// The files that no plugin's folder may hold.
    fn protected_files(&self, settings: &Settings, location: &Location) -> ProtectedFiles {
        let mut protected = ProtectedFiles::default();
        if let Some(path) = &self.builder.config.file {
            protected.add("the agent file", path);
        }
        if let Some(path) = self.builder.config.variables_path() {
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

    fn stamp_files(&mut self, settings: &Settings) {
        for path in settings.files() {
            if !self.stamps.iter().any(|stamp| stamp.path == path) {
                self.stamps.push(FileStamp::of(path));
            }
        }
    }

    /// Refuses a reload that changes what the store and the engine were made from.
    fn check_unchanged(&self, settings: &Settings, location: &Location) -> Result<()> {
        let Some(Previous { loaded, .. }) = self.previous else {
            return Ok(());
        };
        let before = &loaded.setup.settings;
        if settings.name != before.name
            || *location != loaded.location
            || settings.max_cells != before.max_cells
        {
            return Err(Error::config(
                "`name`, `db` and `max_cells` cannot change while the agent runs",
            )
            .help("restart it"));
        }
        Ok(())
    }

    fn model(&self, settings: &Settings) -> Result<Option<Arc<dyn Model>>> {
        if !self.options.model {
            return Ok(settings.custom_model.clone());
        }
        let log = open_request_log(settings)?;
        if let Some(custom) = settings.custom_model.clone() {
            return Ok(Some(match log {
                Some(log) => log.around(custom),
                None => custom,
            }));
        }
        let Some(model) = &settings.model else {
            return Ok(None);
        };
        let connected = model.connect_with_log(log);
        Ok(Some(connected.map_err(|error| error.under(&["model"]))?))
    }

    /// The engine that the agent was given or already has, or else a new one if plugins or scripts need it.
    fn sandbox(&self, settings: &Settings) -> Result<Option<Arc<Sandbox>>> {
        if let Some(engine) = &settings.engine {
            return Ok(Some(engine.0.clone()));
        }
        if let Some(previous) = self.previous
            && let Some(sandbox) = &previous.loaded.setup.catalog.sources.sandbox
        {
            return Ok(Some(sandbox.clone()));
        }
        if settings.plugins.is_empty() && settings.code.is_none() {
            return Ok(None);
        }
        Ok(Some(Sandbox::new(settings.max_cells)?))
    }

    async fn load_servers(
        &self,
        settings: &Settings,
        sources: &Sources,
        plugins: &BTreeMap<String, Arc<Mounted>>,
    ) -> Result<McpServers> {
        let previous = self.previous.map(|previous| &previous.loaded.setup.catalog);
        let loader = McpLoader {
            settings,
            options: &self.options,
            previous: previous.map(|catalog| &catalog.sources.mcp),
            progress: &sources.progress,
        };
        let other_tools = plugins
            .values()
            .flat_map(|mounted| &mounted.tools)
            .chain(&sources.natives)
            .map(|tool| tool.spec.name.clone())
            .collect();
        loader.load(other_tools).await
    }

    async fn load_plugins(&self, sources: &Sources) -> Result<BTreeMap<String, Arc<Mounted>>> {
        let mut loads = Vec::new();
        for (name, settings) in &sources.plugins {
            loads.push(async move {
                match self.load_plugin(sources, name, settings).await {
                    Ok(mounted) => Ok((name.clone(), mounted)),
                    Err(error) => Err(error.under(&["plugins", name])),
                }
            });
        }
        futures::stream::iter(loads)
            .buffered(PARALLEL_LOADS)
            .try_collect()
            .await
    }

    async fn load_plugin(
        &self,
        sources: &Sources,
        name: &str,
        settings: &PluginSettings,
    ) -> Result<Arc<Mounted>> {
        check_name("a plugin's name", name)?;
        let mut known = None;
        if let Some(previous) = self.previous {
            known = previous
                .loaded
                .setup
                .catalog
                .plugins
                .get(name)
                .map(|mounted| &mounted.plugin);
            let is_another_changing = previous.only_plugin.is_some_and(|only| only != name);
            if let (Some(unchanged), true) = (known, is_another_changing) {
                return sources.mount(name, unchanged.clone());
            }
        }
        let plugin = self.open_plugin(sources, settings, known).await?;
        // In a reload, a new build is taken only if its code loads.
        if self.previous.is_some() && known.is_none_or(|known| known.digest != plugin.digest) {
            plugin.load_code().await?;
        }
        sources.mount(name, plugin)
    }

    async fn open_plugin(
        &self,
        sources: &Sources,
        settings: &PluginSettings,
        known: Option<&Plugin>,
    ) -> Result<Plugin> {
        let address = settings.address()?;
        let sandbox = sources.sandbox()?;
        let pin = settings.sha256.as_deref();
        let limits = &settings.limits;
        let progress = &sources.progress;
        let Address::Source(entry) = &address else {
            let plugin = Plugin::load(sandbox, &address, pin, limits, known, progress).await?;
            plugin.warn_if_outdated(&address);
            return Ok(plugin);
        };

        let files = SourceFiles::read(entry, sandbox, progress).await;
        self.source_stamps.lock().extend_from_slice(files.stamps());
        if let Some(previous) = self.previous {
            previous
                .source_stamps
                .lock()
                .extend_from_slice(files.stamps());
        }
        files.check_imports(&sources.options.protected)?;
        files.load(sandbox, pin, limits, known, progress).await
    }
}

/// Checks the granted folders against the modules of source plugins, which only loading them finds.
fn check_no_folder_holds_source(
    sources: &Sources,
    plugins: &BTreeMap<String, Arc<Mounted>>,
) -> Result<()> {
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

fn instructions(settings: &Settings, rules: &Rules) -> Result<Template> {
    let setting = match settings.instructions_file {
        Some(_) => "instructions_file",
        None => "instructions",
    };
    Template::parse(&settings.instructions, rules).map_err(|error| error.under(&[setting]))
}

fn reminder(settings: &Settings, rules: &Rules) -> Result<Option<Template>> {
    let Some(text) = &settings.reminder else {
        return Ok(None);
    };
    let reminder = Template::parse(text, rules).map_err(|error| error.under(&["reminder"]))?;
    Ok(Some(reminder))
}

fn typed_output(settings: &Settings) -> Result<Option<TypedOutput>> {
    let typed_output = settings
        .output_schema
        .as_ref()
        .map(TypedOutput::new)
        .transpose();
    typed_output.map_err(|error| error.within("`output_schema`").under(&["output_schema"]))
}

fn native_and_builtin_tools(settings: &Settings, rules: &Rules) -> Result<Vec<Arc<AgentTool>>> {
    let mut tools = Vec::new();
    for native in &settings.native_tools {
        tools.push(native.check(rules)?);
    }
    let builtins = settings
        .builtins
        .tools(rules, settings.history.result_bytes);
    tools.extend(builtins.map_err(|error| error.under(&["builtins"]))?);
    Ok(tools)
}

/// Makes an error one of configuration, at the line of its setting.
fn locate(document: Option<&Document>, mut error: Error) -> Error {
    if error.kind() == ErrorKind::Invalid {
        error = error.with_kind(ErrorKind::Config);
    }
    match document {
        Some(document) => document.locate(error),
        None => error,
    }
}
