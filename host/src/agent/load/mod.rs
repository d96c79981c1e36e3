//! Turns settings into everything that a run needs, or says which line is wrong.
//!
//! `loader` has the steps of a load, in order. The other modules each do one of them.

mod loader;
mod mcp;
mod options;
mod plugins;
mod protected;

use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use options::LoadOptions;

use super::AgentBuilder;
use crate::document::{Document, FileStamp};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Model;
use crate::run::Setup;
use crate::store::Location;
use loader::Loader;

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
    /// The load adds the source plugins' files to this list, since after a failure one of them may hold the fault.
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
        let loader = match previous.only_plugin {
            Some(_) => Loader::new(builder, options.clone(), document.clone(), stamps.clone()),
            None => Loader::reading(builder, options.clone())?,
        };
        loader.replacing(previous).load().await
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
