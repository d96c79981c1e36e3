//! Keeps recorded calls as a test file.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Replay;
use super::recording::Recording;
use crate::document::{Document, relative_to};
use crate::error::{Error, ErrorKind, Result};
use crate::testing::{Case, TestFile, difference};
use crate::types::Json;

impl Replay {
    /// Writes each replayable call as a test that expects what was recorded, and returns the file's path. That ends
    /// in `.json`, whatever `path` does, if TOML cannot hold the values. An existing file is never replaced.
    pub fn save_test(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        let file = self.test_file(path)?;
        let toml = if Document::is_json(path) {
            None
        } else {
            to_toml(&file)
        };
        if let Some(text) = toml {
            return create(path.to_owned(), &text);
        }
        let text = serde_json::to_string_pretty(&file)
            .map_err(|error| Error::file("write", path, error))?;
        create(path.with_extension("json"), &(text + "\n"))
    }

    /// The tests, with paths that are relative to a file at `path`.
    fn test_file(&self, path: &Path) -> Result<TestFile> {
        let mut file = TestFile::default();
        if let Some(agent) = &self.loaded.builder.config.file {
            file.agent = Some(relative_to(path, agent)?.into());
        }
        if !self.loaded.setup.settings.hooks.is_empty() {
            file.hooks = Some(false);
        }
        for call in self.session.calls() {
            let Recording::Plugin(test) = &call.recording else {
                continue;
            };
            // The first test's plugin is the file's, and only a test of another names its own.
            let plugin = self.plugin_path(&test.build.plugin, path)?;
            let is_the_files = *file.plugin.get_or_insert_with(|| plugin.clone()) == plugin;
            file.test.push(Case {
                plugin: (!is_the_files).then_some(plugin),
                ..test.case()?
            });
        }
        if file.test.is_empty() {
            return Err(Error::new(
                ErrorKind::NotFound,
                "the session has no call that can be replayed",
            ));
        }
        Ok(file)
    }

    /// How a test file at `from` names a plugin: by its file, or by its name if it has none.
    fn plugin_path(&self, name: &str, from: &Path) -> Result<PathBuf> {
        let file = match self.other_builds.get(name) {
            Some(other) => Some(&other.file),
            None => self
                .loaded
                .setup
                .settings
                .plugins
                .get(name)
                .and_then(|settings| settings.path.as_ref()),
        };
        match file {
            Some(file) => Ok(relative_to(from, file)?.into()),
            None => Ok(name.into()),
        }
    }
}

fn create(path: PathBuf, text: &str) -> Result<PathBuf> {
    let written =
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    match written {
        Ok(()) => Ok(path),
        Err(error) => Err(Error::file("write", &path, error).help("give the name of a new file")),
    }
}

/// The file as TOML, unless that would not read back the same. TOML has no `null`, and no long numbers.
fn to_toml(file: &TestFile) -> Option<String> {
    let json = Json::wrap(file).ok()?;
    let text = toml::to_string(&json.to::<toml::Table>().ok()?).ok()?;
    let read_back: TestFile = toml::from_str(&text).ok()?;
    let is_same = difference("", &json, &Json::wrap(&read_back).ok()?).is_none();
    // A refusal is known again by the text of its write, so then not even the order of members may change.
    let has_refusals = file
        .test
        .iter()
        .filter_map(|case| case.recorded.as_ref())
        .any(|recorded| !recorded.refusals.is_empty());
    (is_same && (!has_refusals || read_back == *file)).then_some(text)
}
