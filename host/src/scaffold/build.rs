//! Builds a folder's `plugin.wasm`, unless nothing has changed since its last build.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use super::outdated::{Digests, record_build, warn_of_other_sdk};
use super::sources::source_files;
use super::{Language, recipes};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::sync::blocking;
use crate::toolchain::{self, lock_folder, replace_file};
use crate::types::sha256;

/// Builds the plugin in `folder` as its `plugin.wasm`, and says whether that file changed.
///
/// The pinned tools that make a component are installed in the user's cache when first needed.
/// Unless `force` is set, a folder whose files are as they were at its last build is not built.
pub async fn build_plugin(
    folder: impl AsRef<Path>,
    force: bool,
    progress: &Progress,
) -> Result<bool> {
    let folder = folder.as_ref().to_owned();
    let progress = progress.clone();
    blocking(move || Build::new(&folder, progress)?.run(force)).await
}

/// One build of one folder.
pub(super) struct Build {
    /// The real path of the plugin's folder.
    pub folder: PathBuf,
    /// The folder `.toolcell` inside it, which holds the build's own files.
    pub scratch: PathBuf,
    pub language: Language,
    pub progress: Progress,
}

impl Build {
    fn new(given_folder: &Path, progress: Progress) -> Result<Self> {
        let folder = given_folder
            .canonicalize()
            .map_err(|error| Error::file("open", given_folder, error))?;
        let language = Language::require(given_folder)?;
        Ok(Self {
            scratch: folder.join(".toolcell"),
            folder,
            language,
            progress,
        })
    }

    /// Returns whether `plugin.wasm` changed.
    fn run(&self, force: bool) -> Result<bool> {
        let _lock = lock_folder(&self.scratch)?;
        let output = self.folder.join("plugin.wasm");
        let old_component = fs::read(&output).unwrap_or_default();

        warn_of_other_sdk(&self.folder, self.language);
        recipes::prepare(self)?;
        let (sources, files) = self.sources_digest()?;
        // A crate may have sources outside its folder, so only Cargo can tell that it is unchanged.
        let may_skip = !force && self.language != Language::Rust;
        if may_skip && self.is_done("build", &stamp(&sources, &old_component)) {
            record_build(self, &files, &old_component)?;
            return Ok(false);
        }

        let component = recipes::compile(self)?;
        let changed = component != old_component;
        if changed {
            self.save_if_foreign(&old_component)?;
            replace_file(&output, &component)
                .map_err(|error| Error::file("write", &output, error))?;
        }
        self.mark_done("build", &stamp(&sources, &component))?;
        record_build(self, &files, &component)?;
        Ok(changed)
    }

    /// Keeps a copy of a component that was not built here, since it may exist nowhere else.
    fn save_if_foreign(&self, old_component: &[u8]) -> Result<()> {
        let last_stamp = fs::read_to_string(self.scratch.join("build.done")).unwrap_or_default();
        if old_component.is_empty() || last_stamp.ends_with(&sha256(old_component)) {
            return Ok(());
        }
        let copy = self.write_scratch("old-plugin.wasm", old_component)?;
        tracing::warn!(
            "the `plugin.wasm` that this build replaces came from elsewhere, so it is kept as `{}`",
            copy.display()
        );
        Ok(())
    }

    /// A digest of the names and contents of the source files, and the digest of each of them.
    fn sources_digest(&self) -> Result<(String, Digests)> {
        let mut hasher = Sha256::new();
        let mut files = Digests::new();
        for path in source_files(&self.folder)? {
            let digest = sha256(&self.read(&path)?);
            hasher.update(format!("{path:?} {digest}\n"));
            if let Some(path) = path.to_str() {
                files.insert(path.to_owned(), digest);
            }
        }
        Ok((format!("{:x}", hasher.finalize()), files))
    }

    /// A command that runs in the plugin's folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        toolchain::command(program, &self.folder)
    }

    /// Runs one step of the build, as [`toolchain::exec`] does.
    pub fn exec(&self, doing: &str, command: Command, install_help: &str) -> Result<Vec<String>> {
        toolchain::exec(&self.progress, doing, command, install_help)
    }

    /// Reads a file whose path is relative to the plugin's folder.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.folder.join(path);
        fs::read(&path).map_err(|error| Error::file("read", &path, error))
    }

    /// Writes a file in the scratch folder, and returns its path.
    pub fn write_scratch(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        fs::write(&path, contents).map_err(|error| Error::file("write", &path, error))?;
        Ok(path)
    }

    /// Whether a step was last finished with these inputs, and so need not be done again.
    pub fn is_done(&self, step: &str, inputs: &str) -> bool {
        let path = self.scratch.join(format!("{step}.done"));
        fs::read_to_string(path).is_ok_and(|recorded| recorded == inputs)
    }

    /// Records that a step has been finished with these inputs.
    pub fn mark_done(&self, step: &str, inputs: &str) -> Result<()> {
        self.write_scratch(&format!("{step}.done"), inputs)?;
        Ok(())
    }
}

/// Identifies a finished build by the host that made it, its sources and its output.
fn stamp(sources_digest: &str, component: &[u8]) -> String {
    let version = env!("CARGO_PKG_VERSION");
    format!("{version} {sources_digest} {}", sha256(component))
}
