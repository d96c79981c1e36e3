//! An agent's settings, from its file and from the builder. This module only parses and checks them.

mod history;
mod overlay;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use history::History;
pub(crate) use overlay::Overlay;
pub(crate) use settings::Settings;

use crate::document::{Document, Variables};
use crate::error::Result;
use crate::source::plugin::PluginSettings;

type Override = dyn Fn(&mut Settings) -> Result<()> + Send + Sync;

type ReadVariables = dyn Fn(&Path) -> Vec<Result<(String, String)>> + Send + Sync;

/// A file of variables, and the caller's function that reads it.
#[derive(Clone)]
pub(crate) struct VariablesFile {
    /// It is relative to the agent file.
    pub path: PathBuf,
    pub read: Arc<ReadVariables>,
}

/// Where an agent's settings come from: a file, if it has one, and what code has set over that.
/// The two are kept apart, so that what code has set outlasts a reload of the file.
#[derive(Clone, Default)]
pub(crate) struct Config {
    pub file: Option<PathBuf>,
    /// A mistake in it is reported when the agent is built.
    pub overlay: Option<Result<Overlay>>,
    overrides: Vec<Arc<Override>>,
    /// Plugins added, or with `None` removed, over the file's.
    pub plugins: BTreeMap<String, Option<PluginSettings>>,
    pub variables_file: Option<VariablesFile>,
}

impl Config {
    pub fn add_override(
        &mut self,
        change: impl Fn(&mut Settings) -> Result<()> + Send + Sync + 'static,
    ) {
        self.overrides.push(Arc::new(change));
    }

    /// Reads the agent file, if there is one.
    pub fn read(&self) -> Result<Option<Document>> {
        self.file.as_deref().map(read_agent_file).transpose()
    }

    /// The settings of the file that was read, with the overrides applied.
    pub fn settings(&self, document: Option<&Document>) -> Result<Settings> {
        let mut settings = match (self.overlay.clone(), document) {
            (Some(overlay), file) => overlay?.over(file)?,
            (None, Some(file)) => Settings::parse(file)?,
            (None, None) => Settings::default(),
        };
        for change in &self.overrides {
            change(&mut settings)?;
        }
        for (name, plugin) in &self.plugins {
            match plugin {
                Some(plugin) => settings.plugins.insert(name.clone(), plugin.clone()),
                None => settings.plugins.remove(name),
            };
        }
        settings.check()?;
        Ok(settings)
    }

    /// Where the file of variables is, if the caller named one. It need not exist.
    pub fn variables_path(&self) -> Option<PathBuf> {
        let path = &self.variables_file.as_ref()?.path;
        let folder = self.file.as_deref().and_then(Path::parent);
        Some(folder.unwrap_or(Path::new("")).join(path))
    }

    /// Reads the file of variables, and warns of any fault in it.
    pub fn read_variables(&self) -> Variables {
        let (Some(file), Some(path)) = (&self.variables_file, self.variables_path()) else {
            return Variables::default();
        };
        Variables::new((file.read)(&path))
    }
}

pub(crate) fn read_agent_file(path: &Path) -> Result<Document> {
    match Document::read(path) {
        Err(error) if !path.exists() => {
            Err(error.help("name the agent file with `-a FILE`, or start one with `toolcell init`"))
        }
        outcome => outcome,
    }
}
