//! All of an agent's tools, and finding the builds that earlier calls were made for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::plugin::{ComponentFile, MountOptions, Mounted, Plugin, PluginSettings};
use super::{Hook, McpServers, ScriptSource};
use crate::error::{Error, Result};
use crate::journal::{Builds, PluginBuild};
use crate::progress::Progress;
use crate::sandbox::Sandbox;
use crate::store::{Head, Store};
use crate::tool::{AgentTool, Toolbox};

/// An agent's plugins, by name.
type Plugins = BTreeMap<String, Arc<Mounted>>;

/// All that is needed to make an agent's tools, apart from the builds of its plugins.
pub(crate) struct Sources {
    pub plugins: BTreeMap<String, PluginSettings>,
    pub mcp: McpServers,
    /// The embedding program's tools, and the built-in ones.
    pub natives: Vec<Arc<AgentTool>>,
    pub scripts: Option<ScriptSource>,
    pub hooks: Vec<Hook>,
    pub options: MountOptions,
    /// `None` if the agent has no plugin and no scripts, so that it need not start an engine.
    pub sandbox: Option<Arc<Sandbox>>,
    pub progress: Progress,
}

/// An agent's tools, as they are now.
pub(crate) struct Catalog {
    pub sources: Sources,
    pub plugins: Plugins,
    pub toolbox: Arc<Toolbox>,
}

/// The tools as they were when some calls were made.
pub(crate) struct PinnedTools {
    pub toolbox: Arc<Toolbox>,
    /// Why some of them could not be had.
    pub missing: Option<Error>,
}

impl Sources {
    pub fn sandbox(&self) -> Result<&Arc<Sandbox>> {
        self.sandbox.as_ref().ok_or_else(|| {
            Error::config("the agent has no plugins").help("add one with `toolcell add`")
        })
    }

    /// Puts a build under the settings of the plugin `name`.
    pub fn mount(&self, name: &str, plugin: Plugin) -> Result<Arc<Mounted>> {
        Ok(Arc::new(plugin.mount(
            name,
            self.settings_of(name)?,
            &self.options,
        )?))
    }

    fn settings_of(&self, name: &str) -> Result<&PluginSettings> {
        self.plugins
            .get(name)
            .ok_or_else(|| Error::config(format!("the agent has no plugin `{name}`")))
    }

    fn toolbox(&self, plugins: &Plugins) -> Result<Arc<Toolbox>> {
        let of_plugins = plugins.values().flat_map(|mounted| &mounted.tools);
        let of_servers = self.mcp.values().flat_map(|server| &server.tools);
        let mut tools: Vec<_> = of_plugins
            .chain(of_servers)
            .chain(&self.natives)
            .cloned()
            .collect();
        if let Some(scripts) = &self.scripts {
            tools.push(scripts.tool()?);
        }
        let rules = &self.options.rules;
        let mut hooks = Vec::new();
        for (index, hook) in self.hooks.iter().enumerate() {
            let bound = hook.bind(&tools, rules);
            hooks.push(bound.map_err(|error| error.under(&["hooks", &index.to_string()]))?);
        }
        let mut toolbox = Toolbox::new(rules.clone(), &tools, hooks)?;
        if let Some(scripts) = &self.scripts {
            let added = scripts.add_to(&mut toolbox, self.options.offline);
            added.map_err(|error| error.under(&["code"]))?;
        }
        Ok(Arc::new(toolbox))
    }
}

impl Catalog {
    pub fn new(sources: Sources, plugins: Plugins) -> Result<Self> {
        let toolbox = sources.toolbox(&plugins)?;
        Ok(Self {
            sources,
            plugins,
            toolbox,
        })
    }

    /// The tools with these builds in place of today's. They differ only when a run is resumed.
    ///
    /// An old build comes from the cache, or else from what the database keeps for the session.
    /// An `Err` means that the store failed, so it is not known whether a build is missing.
    pub async fn pinned(&self, builds: &Builds, store: &Store, head: &Head) -> Result<PinnedTools> {
        let mut pinned = PinnedTools {
            toolbox: self.toolbox.clone(),
            missing: None,
        };
        for (name, digest) in builds {
            let build = PluginBuild {
                plugin: name.clone(),
                digest: digest.clone(),
            };
            if self.current(&build).is_some() {
                continue;
            }
            let mut found = self.old_build(&build).await;
            if found.is_err()
                && let Some(file) = ComponentFile::from_store(store, head, digest).await?
            {
                found = self.old_build_from(name, &file).await;
            }
            let tools = match found {
                Ok(mounted) => mounted.tools,
                Err(error) => {
                    pinned.missing = Some(error);
                    Vec::new()
                }
            };
            let mut toolbox = pinned.toolbox.with_old_build(name, tools.clone());
            if let Some(scripts) = &self.sources.scripts {
                scripts.use_old_functions(&mut toolbox, &tools);
            }
            pinned.toolbox = Arc::new(toolbox);
        }
        Ok(pinned)
    }

    /// A build's component, from the cache, or else from the plugin's address if that still has it.
    pub async fn component(&self, build: &PluginBuild) -> Result<ComponentFile> {
        let sandbox = self.sources.sandbox()?;
        if let Some(file) = ComponentFile::from_cache(sandbox, &build.digest).await {
            return Ok(file);
        }
        let settings = self.sources.settings_of(&build.plugin)?;
        let address = settings.address()?;
        let pin = Some(build.digest.as_str());
        let progress = Progress::default();
        address
            .fetch(pin, settings.limits.component, &progress)
            .await
    }

    /// The tools of a build that made recorded calls, with those that the agent no longer takes.
    pub async fn recorded_build(&self, build: &PluginBuild) -> Result<Mounted> {
        let mut settings = self.sources.settings_of(&build.plugin)?.clone();
        let plugin = self.find_build(build, &settings).await?;
        // A tool whose description is faulty loads only while it is left out.
        if plugin.unrestricted_tools().is_ok() {
            settings.tools = None;
        }
        plugin.mount_old_build(&build.plugin, &settings, &self.sources.options)
    }

    async fn old_build(&self, build: &PluginBuild) -> Result<Mounted> {
        let settings = self.sources.settings_of(&build.plugin)?;
        let plugin = self.find_build(build, settings).await?;
        plugin.mount_old_build(&build.plugin, settings, &self.sources.options)
    }

    async fn old_build_from(&self, name: &str, file: &ComponentFile) -> Result<Mounted> {
        let settings = self.sources.settings_of(name)?;
        let plugin = Plugin::compile(self.sources.sandbox()?, file, &settings.limits).await?;
        plugin.mount_old_build(name, settings, &self.sources.options)
    }

    /// The plugin that is loaded, if it is this build, or else the build from the cache.
    async fn find_build(&self, build: &PluginBuild, settings: &PluginSettings) -> Result<Plugin> {
        if let Some(mounted) = self.current(build) {
            return Ok(mounted.plugin.clone());
        }
        let PluginBuild {
            plugin: name,
            digest,
        } = build;
        let cached = Plugin::from_cache(self.sources.sandbox()?, digest, &settings.limits).await;
        cached.ok_or_else(|| {
            Error::plugin(format!(
                "the build {digest} of plugin `{name}` is no longer in the cache"
            ))
        })
    }

    fn current(&self, build: &PluginBuild) -> Option<&Arc<Mounted>> {
        self.plugins
            .get(&build.plugin)
            .filter(|mounted| mounted.plugin.digest == build.digest)
    }

    /// Loads a file as another build of the plugin that it shares most tools with, and gives that plugin's name.
    pub async fn other_build(&self, place: &Path) -> Result<(String, Arc<Mounted>)> {
        let plugin =
            Plugin::load_unpinned(self.sources.sandbox()?, place, &self.sources.progress).await?;
        let shared_tools = |mounted: &Mounted| {
            let is_shared = |name: &String| plugin.tools.iter().any(|tool| tool.name == *name);
            mounted
                .plugin
                .tools
                .iter()
                .filter(|tool| is_shared(&tool.name))
                .count()
        };
        let best = self
            .plugins
            .iter()
            .filter(|(_, mounted)| shared_tools(mounted) > 0)
            .max_by_key(|(_, mounted)| {
                (
                    mounted.plugin.digest == plugin.digest,
                    shared_tools(mounted),
                )
            });
        let Some((name, _)) = best else {
            let message = format!(
                "`{}` has none of the tools of the agent's plugins",
                place.display()
            );
            return Err(Error::config(message).help("add it with `toolcell add`"));
        };
        Ok((name.clone(), self.sources.mount(name, plugin)?))
    }

    /// The tools and hooks, with another build in place of the plugin `name`.
    pub fn toolbox_with(&self, name: &str, build: Arc<Mounted>) -> Result<Arc<Toolbox>> {
        let mut plugins = self.plugins.clone();
        plugins.insert(name.to_owned(), build);
        self.sources.toolbox(&plugins)
    }

    /// What goes before the names of a plugin's tools.
    pub fn prefix(&self, plugin: &str) -> &str {
        self.sources
            .plugins
            .get(plugin)
            .map_or("", |settings| &settings.prefix)
    }
}
