//! The steps of one load.

use std::sync::Arc;

use parking_lot::Mutex;

use super::mcp::McpLoader;
use super::plugins::{PluginLoader, Plugins};
use super::protected::{check_no_folder_holds_source, protected_files};
use super::{LoadOptions, Loaded, Previous, locate};
use crate::agent::AgentBuilder;
use crate::agent::models::open_request_log;
use crate::config::Settings;
use crate::document::{Document, FileStamp};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::prompt::{Template, TypedOutput};
use crate::run::Setup;
use crate::sandbox::Sandbox;
use crate::source::plugin::MountOptions;
use crate::source::{Catalog, McpServers, ScriptSource, Sources};
use crate::state::Rules;
use crate::store::Location;
use crate::tool::AgentTool;

/// One load, from the agent file's text onwards.
pub(super) struct Loader<'a> {
    builder: AgentBuilder,
    options: LoadOptions,
    document: Option<Document>,
    stamps: Vec<FileStamp>,
    previous: Option<Previous<'a>>,
}

impl<'a> Loader<'a> {
    pub fn new(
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
            previous: None,
        }
    }

    /// A loader that first reads the agent file, if there is one.
    pub fn reading(builder: AgentBuilder, options: LoadOptions) -> Result<Self> {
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

    /// Makes this a reload.
    pub fn replacing(mut self, previous: Previous<'a>) -> Self {
        self.previous = Some(previous);
        self
    }

    pub async fn load(self) -> Result<Loaded> {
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
        let protected = protected_files(&self.builder.config, &settings, &location);
        if let Some(filter) = &self.options.filter {
            filter(&mut settings);
        }
        self.add_stamps(settings.files().into_iter().map(FileStamp::of));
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

    /// Adds the stamps of the files that have none yet. An earlier stamp shows any change since.
    fn add_stamps(&mut self, stamps: impl IntoIterator<Item = FileStamp>) {
        for stamp in stamps {
            if !self.stamps.iter().any(|known| known.path == stamp.path) {
                self.stamps.push(stamp);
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

    async fn load_plugins(&mut self, sources: &Sources) -> Result<Plugins> {
        let source_stamps = Mutex::default();
        let loader = PluginLoader {
            sources,
            previous: self.previous,
            source_stamps: &source_stamps,
        };
        let plugins = loader.load().await?;
        self.add_stamps(source_stamps.into_inner());
        Ok(plugins)
    }

    async fn load_servers(
        &self,
        settings: &Settings,
        sources: &Sources,
        plugins: &Plugins,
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
