//! The part of a load that gives an agent its plugins.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::Previous;
use crate::document::FileStamp;
use crate::error::Result;
use crate::source::Sources;
use crate::source::plugin::{Address, Mounted, Plugin, PluginSettings, SourceFiles};
use crate::types::check_name;

/// How many plugins are fetched and compiled at once.
const PARALLEL_LOADS: usize = 4;

/// An agent's plugins, by name.
pub(super) type Plugins = BTreeMap<String, Arc<Mounted>>;

pub(super) struct PluginLoader<'a> {
    pub sources: &'a Sources,
    pub previous: Option<Previous<'a>>,
    /// The files of the source plugins are added to this list, as each plugin is read.
    pub source_stamps: &'a Mutex<Vec<FileStamp>>,
}

impl PluginLoader<'_> {
    pub async fn load(&self) -> Result<Plugins> {
        let mut loads = Vec::new();
        for (name, settings) in &self.sources.plugins {
            loads.push(async move {
                match self.mount(name, settings).await {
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

    async fn mount(&self, name: &str, settings: &PluginSettings) -> Result<Arc<Mounted>> {
        check_name("a plugin's name", name)?;
        let Some(previous) = self.previous else {
            return self.sources.mount(name, self.open(settings, None).await?);
        };

        let plugins_before = &previous.loaded.setup.catalog.plugins;
        let known = plugins_before.get(name).map(|mounted| &mounted.plugin);
        if let Some(unchanged) = known
            && previous.only_plugin.is_some_and(|only| only != name)
        {
            return self.sources.mount(name, unchanged.clone());
        }
        let plugin = self.open(settings, known).await?;
        // In a reload, a new build is taken only if its code loads.
        if known.is_none_or(|known| known.digest != plugin.digest) {
            plugin.load_code().await?;
        }
        self.sources.mount(name, plugin)
    }

    /// Fetches or reads a plugin. `known` is the build that the agent had of it before a reload.
    async fn open(&self, settings: &PluginSettings, known: Option<&Plugin>) -> Result<Plugin> {
        let sources = self.sources;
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
