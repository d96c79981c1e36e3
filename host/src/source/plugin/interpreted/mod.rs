//! Source plugins: files of Python or JavaScript that run with no build.
//!
//! A `language` gathers the plugin's code, and notes in `inputs` which files it read. The code
//! becomes a `bundle`, which the rest of the host treats as it does a component's file. Loading a
//! bundle pairs it with one of the shared `interpreters`. Each call is then a new instance of that
//! interpreter, which runs the plugin's top-level code and then the tool.

mod bundle;
mod inputs;
mod interpreters;
mod javascript;
mod language;
mod python;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;

pub(super) use bundle::Bundle;
use inputs::Inputs;
pub use interpreters::add_interpreter_to_package;
pub(crate) use interpreters::{has_python_interpreter, python_interpreter};
use language::{ending_in_other_case, language_of};

use super::cached_facts::{GatheredSource, changed_since};
use super::{Address, ComponentFile, Plugin, ProtectedFiles};
use crate::document::FileStamp;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::sandbox::{Limits, Sandbox};
use crate::sync::blocking;
use crate::types::now;

/// How many times a plugin is read, if its files keep changing while they are being read.
const MAX_READS: usize = 3;

/// Whether a file's name says that it is the entry of a source plugin.
pub(crate) fn is_source_file(path: &Path) -> bool {
    language_of(path).is_some()
}

/// Refuses a name such as `tools.PY`, which neither Python nor esbuild takes for source.
pub(super) fn check_ending(path: &Path) -> Result<()> {
    let Some(ending) = ending_in_other_case(path) else {
        return Ok(());
    };
    let message = format!(
        "cannot load `{}`: a source file's name must end in `.{ending}`, in lower case",
        path.display()
    );
    let help = format!("rename it to `{}`", path.with_extension(ending).display());
    Err(Error::plugin(message).help(help))
}

/// A source plugin's files, as they were at one moment.
pub(crate) struct SourceFiles {
    /// The entry, as the user named it.
    entry: PathBuf,
    inputs: Inputs,
    /// The bundle, or why there is none. Either way, `inputs` says which files to watch.
    bundle: Result<ComponentFile>,
}

impl SourceFiles {
    /// Gathers a plugin's code, unless the cache has it and none of its files has changed.
    pub async fn read(entry: &Path, sandbox: &Arc<Sandbox>, progress: &Progress) -> Self {
        let entry = entry.to_owned();
        let sandbox = sandbox.clone();
        let progress = progress.clone();
        blocking(move || {
            Self::from_cache(&entry, &sandbox).unwrap_or_else(|| Self::gather(&entry, &progress))
        })
        .await
    }

    fn from_cache(entry: &Path, sandbox: &Sandbox) -> Option<Self> {
        let gathered = GatheredSource::cached(entry)?;
        let mut inputs = Inputs::new(entry.canonicalize().ok()?.parent()?);
        for path in gathered.paths() {
            inputs.watch(path);
        }
        // The stamps were taken first, so that any later change makes them stale.
        if !gathered.is_current() {
            return None;
        }
        for path in &gathered.own_files {
            inputs.own(path).ok()?;
        }

        let file = ComponentFile {
            bytes: sandbox.kept(&gathered.digest)?.into(),
            digest: gathered.digest,
        };
        // Only the plugin's folder says where packages come from, if that is not the usual index.
        if !Bundle::parse(&file).ok()?.has_its_packages() {
            return None;
        }
        Some(Self {
            entry: entry.to_owned(),
            inputs,
            bundle: Ok(file),
        })
    }

    /// Gathers a plugin's code. This blocks.
    pub(super) fn gather(entry: &Path, progress: &Progress) -> Self {
        let mut reads = 0;
        loop {
            let started = now();
            let files = Self::gather_once(entry, progress);
            reads += 1;

            // A bundler reads a file before it is stamped, so a save in between would go unseen.
            let paths = files.paths();
            if reads < MAX_READS && paths.iter().any(|path| changed_since(path, started)) {
                continue;
            }
            if let Ok(file) = &files.bundle {
                let own_files = &files.inputs.own_files;
                GatheredSource::cache(entry, started, &paths, own_files, &file.digest);
            }
            return files;
        }
    }

    fn gather_once(entry: &Path, progress: &Progress) -> Self {
        let real_entry = entry.canonicalize().unwrap_or_else(|_| entry.to_owned());
        let mut inputs = Inputs::new(real_entry.parent().unwrap_or(&real_entry));
        // The entry may be a link, which could come to lead elsewhere.
        inputs.watch(&std::path::absolute(entry).unwrap_or_else(|_| entry.to_owned()));
        let bundle = bundle_of(entry, &real_entry, &mut inputs, progress);
        Self {
            entry: entry.to_owned(),
            inputs,
            bundle,
        }
    }

    /// The files on which the plugin depends. Some may not exist.
    pub fn stamps(&self) -> &[FileStamp] {
        &self.inputs.stamps
    }

    fn paths(&self) -> Vec<PathBuf> {
        let stamps = self.stamps().iter();
        stamps.map(|stamp| stamp.path.clone()).collect()
    }

    /// Refuses a plugin that has imported a file of the host, or of another plugin.
    pub fn check_imports(&self, protected: &ProtectedFiles) -> Result<()> {
        protected
            .check_imports(&self.entry, &self.inputs.own_files)
            .map_err(|error| self.cannot_load(error))
    }

    /// The bundle, provided that it fits the pin and the limit on a plugin's size.
    pub(super) fn bundle(&self, pin: Option<&str>, max_bytes: usize) -> Result<ComponentFile> {
        let file = self.bundle.clone();
        let file = file.map_err(|error| self.cannot_load(error))?;
        if file.bytes.len() > max_bytes {
            let limit = ByteSize(max_bytes as u64);
            let error = Error::plugin(format!("its code is over the limit of {limit}"));
            return Err(self.cannot_load(error));
        }
        self.address().check_pin(&file, pin)?;
        Ok(file)
    }

    /// Loads the plugin, doing as little as [`Plugin::load`] does for a component.
    pub async fn load(
        &self,
        sandbox: &Arc<Sandbox>,
        pin: Option<&str>,
        limits: &Limits,
        known: Option<&Plugin>,
        progress: &Progress,
    ) -> Result<Plugin> {
        let file = self.bundle(pin, limits.component)?;
        let bundle = Bundle::parse(&file)?;

        let mut reused = None;
        if bundle.is_ready(sandbox) {
            sandbox.keep_component(&file.digest, &file.bytes);
            reused = Plugin::without_loading(sandbox, &self.address(), &file.digest, limits, known);
        }
        let mut plugin = match reused {
            Some(plugin) => plugin,
            None => {
                let loading = async {
                    let component = bundle.load(&file, sandbox, progress).await?;
                    Plugin::describe(component, &file, limits).await
                };
                loading.await.map_err(|error| self.cannot_load(error))?
            }
        };
        plugin.files = self.paths();
        Ok(plugin)
    }

    /// Makes the plugin's interpreter and installs its packages, if that is still to be done.
    pub async fn prepare(&self, sandbox: &Arc<Sandbox>, progress: &Progress) -> Result<()> {
        let file = self.bundle(None, usize::MAX)?;
        let bundle = Bundle::parse(&file)?;
        if !bundle.is_ready(sandbox) {
            let loading = bundle.load(&file, sandbox, progress);
            loading.await.map_err(|error| self.cannot_load(error))?;
        }
        Ok(())
    }

    fn address(&self) -> Address {
        Address::Source(self.entry.clone())
    }

    fn cannot_load(&self, error: Error) -> Error {
        self.address().cannot_load(error).under(&["path"])
    }
}

fn bundle_of(
    entry: &Path,
    real_entry: &Path,
    inputs: &mut Inputs,
    progress: &Progress,
) -> Result<ComponentFile> {
    let Some(language) = language_of(entry) else {
        return Err(Error::plugin("it is not a source file"));
    };
    if !real_entry.is_file() {
        return Err(Error::plugin("there is no such file"));
    }
    inputs.own(real_entry)?;
    let code = language.collect(real_entry, inputs, progress)?;
    Bundle::new(language, code).to_file()
}
