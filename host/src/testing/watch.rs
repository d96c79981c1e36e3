//! Waits for a change to any file that some tests depend on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::find::{read_settings, source_folder, test_files_under};
use super::suite_file::SuiteFile;
use crate::document::FileStamp;
use crate::scaffold::source_files;
use crate::source::plugin::is_source_file;
use crate::sync::blocking;

/// How often the files are looked at. As for an agent, looking works where notifications do not.
const INTERVAL: Duration = Duration::from_millis(250);

/// How long to wait after a change, since an editor may save in several steps.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// Only these count in a plugin's folder, so a log or report that is written there does not start
/// the tests again.
const SOURCE_EXTENSIONS: [&str; 17] = [
    "py", "ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx", "rs", "go", "mod", "c", "h", "wit",
    "toml", "json",
];

/// Follows test files, and the agent files, plugins and sources that they name, as `test --watch` does.
///
/// It never fails. A file that is broken or missing is followed until it is mended.
#[derive(Debug)]
pub struct TestWatch {
    inputs: Inputs,
    stamps: Vec<FileStamp>,
}

impl TestWatch {
    /// Notes the files as they are now, so make it before the tests first run. `paths` are those
    /// of [`TestSuite::find`](super::TestSuite::find). `builds` says whether the caller builds the
    /// plugins, in which case their sources are followed in place of their `plugin.wasm`.
    pub async fn start(paths: &[impl AsRef<Path>], builds: bool) -> Self {
        let inputs = Inputs {
            test_paths: paths.iter().map(|path| path.as_ref().to_owned()).collect(),
            builds,
            ..Inputs::default()
        };
        Self::of(inputs).await
    }

    /// Returns once a file has changed since the watch started, or since this last returned.
    pub async fn changed(&mut self) {
        let mut latest = self.look().await;
        while latest == self.stamps {
            tokio::time::sleep(INTERVAL).await;
            latest = self.look().await;
        }
        tokio::time::sleep(SETTLING_TIME).await;
        *self = Self::of(self.inputs.clone()).await;
    }

    async fn of(mut inputs: Inputs) -> Self {
        blocking(move || {
            inputs.add_named_files();
            let stamps = inputs.stamps();
            Self { inputs, stamps }
        })
        .await
    }

    async fn look(&self) -> Vec<FileStamp> {
        let inputs = self.inputs.clone();
        blocking(move || inputs.stamps()).await
    }
}

/// What is followed. Nothing is ever taken out, because a broken file no longer says what it needs.
#[derive(Debug, Clone, Default)]
struct Inputs {
    /// Test files, and folders to search for them.
    test_paths: Vec<PathBuf>,
    builds: bool,
    files: BTreeSet<PathBuf>,
    /// The real paths of the folders of source plugins.
    source_plugin_folders: BTreeSet<PathBuf>,
    /// The real paths of the folders that the tests build.
    built_folders: BTreeSet<PathBuf>,
}

impl Inputs {
    fn test_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for path in &self.test_paths {
            if path.is_dir() {
                files.extend(test_files_under(path).unwrap_or_default());
            } else {
                files.push(path.clone());
            }
        }
        files
    }

    /// Adds what the test files name. Any error is left for the run of the tests to report.
    fn add_named_files(&mut self) {
        for path in self.test_files() {
            let Ok(test_file) = SuiteFile::read(&path) else {
                continue;
            };
            if let Some(agent_file) = test_file.agent_file() {
                self.add_agent(&agent_file);
            }
            for plugin in test_file.plugins_to_build().unwrap_or_default() {
                if self.builds {
                    self.built_folders.extend(real_source_folder(&plugin));
                }
                self.add_file(&plugin);
            }
        }
    }

    fn add_agent(&mut self, agent_file: &Path) {
        self.add_file(agent_file);
        // The command line gives an agent the variables in this file.
        self.files.insert(agent_file.with_file_name(".env"));
        if let Ok(settings) = read_settings(agent_file) {
            for file in settings.files() {
                self.add_file(file);
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        if path.is_dir() {
            self.files.insert(path.join("plugin.wasm"));
            return;
        }
        self.files.insert(path.to_owned());
        // The entry may be a link, and its modules are beside the file that it leads to.
        if is_source_file(path)
            && let Ok(entry) = path.canonicalize()
        {
            self.source_plugin_folders.insert(entry.with_file_name(""));
        }
    }

    fn stamps(&self) -> Vec<FileStamp> {
        let mut paths = BTreeSet::from_iter(self.test_files());
        for file in &self.files {
            if !self.is_built(file) {
                paths.insert(file.clone());
            }
        }
        for folder in self.built_folders.union(&self.source_plugin_folders) {
            for file in source_files(folder).unwrap_or_default() {
                // A build may write this file, but a source plugin only reads it.
                let is_output =
                    file.ends_with("package-lock.json") && self.built_folders.contains(folder);
                if is_source(&file) && !is_output {
                    paths.insert(folder.join(file));
                }
            }
        }
        paths.iter().map(|path| FileStamp::of(path)).collect()
    }

    /// Whether a file is a `plugin.wasm` that the tests themselves write.
    fn is_built(&self, file: &Path) -> bool {
        real_source_folder(file).is_some_and(|folder| self.built_folders.contains(&folder))
    }
}

fn real_source_folder(plugin: &Path) -> Option<PathBuf> {
    source_folder(plugin)?.canonicalize().ok()
}

fn is_source(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let extension = file.extension().unwrap_or_default();
    if extension == "txt" {
        return name.starts_with("requirements");
    }
    SOURCE_EXTENSIONS.iter().any(|known| extension == *known)
}
