//! Builds the plugins that some test files test, and runs their tests.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Harness;
use super::agent_case::TestedAgent;
use super::find::{source_folder, test_files_under};
use super::suite_file::SuiteFile;
use crate::agent::AgentBuilder;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::sandbox::Sandbox;
use crate::scaffold::build_plugin;
use crate::source::plugin::{SourceFiles, is_source_file};

/// The tests in some `*.test.toml` and `*.test.json` files.
pub struct TestSuite {
    files: Vec<SuiteFile>,
    /// The model that was chosen for tests of a whole agent, as `provider/name`.
    model: Option<String>,
    configure_agent: fn(AgentBuilder) -> AgentBuilder,
}

/// How one test went.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TestOutcome {
    /// The file that it is in.
    pub file: PathBuf,
    /// Its name.
    pub name: String,
    /// What was wrong, with a diff and the call's logs; `None` if it passed.
    pub failure: Option<String>,
    /// How long it took, in milliseconds.
    pub ms: f64,
}

impl TestSuite {
    /// Reads these files, and those under these folders, keeping the tests whose names contain
    /// `filter`. Finding no test is an error.
    pub fn find(paths: &[impl AsRef<Path>], filter: Option<&str>) -> Result<Self> {
        let mut test_paths = BTreeSet::new();
        for path in paths {
            let path = path.as_ref();
            if path.is_dir() {
                test_paths.extend(test_files_under(path)?);
            } else {
                test_paths.insert(path.to_owned());
            }
        }

        let mut files = Vec::new();
        for path in test_paths {
            let mut file = SuiteFile::read(&path)?;
            if let Some(filter) = filter {
                file.keep_tests_named(filter);
            }
            if !file.cases().is_empty() {
                files.push(file);
            }
        }
        if files.is_empty() {
            return Err(no_tests(filter));
        }
        Ok(Self {
            files,
            model: None,
            configure_agent: |builder| builder,
        })
    }

    /// Has the model `provider/name` answer each run that has no `replies`, as `test --model` does.
    /// Without this, only an agent's script model may answer.
    #[must_use]
    pub fn choose_model(mut self, choice: impl Into<String>) -> Self {
        self.model = Some(choice.into());
        self
    }

    /// Passes each agent that a test file names through `configure`, before the agent is loaded.
    #[doc(hidden)]
    #[must_use]
    pub fn configure_agents(mut self, configure: fn(AgentBuilder) -> AgentBuilder) -> Self {
        self.configure_agent = configure;
        self
    }

    /// Builds each plugin under test that is a `plugin.wasm` beside its source. For a source
    /// file, it makes the interpreter and installs the packages.
    pub async fn build(&self, progress: &Progress) -> Result<()> {
        let mut plugins = BTreeSet::new();
        for file in &self.files {
            plugins.extend(file.plugins_to_build()?);
        }
        for plugin in &plugins {
            if let Some(folder) = source_folder(plugin) {
                build_plugin(folder, false, progress).await?;
            } else if is_source_file(plugin) {
                let sandbox = Sandbox::new(1)?;
                let files = SourceFiles::read(plugin, &sandbox, progress).await;
                files.prepare(&sandbox, progress).await?;
            }
        }
        Ok(())
    }

    /// Runs every test, showing each outcome to `report` as it comes. `Err` means that a test could
    /// not be set up.
    pub async fn run(
        &self,
        mut report: impl FnMut(&TestOutcome) + Send,
    ) -> Result<Vec<TestOutcome>> {
        let mut outcomes = Vec::new();
        for file in &self.files {
            // The tests of one file share a harness for each plugin, so that it is loaded once.
            let mut harnesses: HashMap<Option<PathBuf>, Harness> = HashMap::new();
            let agent = self.load_agent(file).await?;
            for case in file.cases() {
                let outcome = if let Some(agent) = &agent
                    && case.is_of_agent()
                {
                    file.run_agent_case(case, agent).await?
                } else {
                    let harness = match harnesses.entry(file.plugin_of(case)) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => {
                            let harness = self.load_harness(file, entry.key().as_deref()).await?;
                            entry.insert(harness)
                        }
                    };
                    file.run_case(case, harness).await?
                };
                report(&outcome);
                outcomes.push(outcome);
            }
        }
        Ok(outcomes)
    }

    /// Loads one plugin, or with `None` all the tools of the file's agent.
    async fn load_harness(&self, file: &SuiteFile, plugin: Option<&Path>) -> Result<Harness> {
        let agent = file.agent_file().map(AgentBuilder::from_file);
        match (agent.map(self.configure_agent), plugin) {
            (Some(agent), Some(plugin)) => {
                Harness::offline(agent, plugin, file.keeps_hooks()).await
            }
            (Some(agent), None) => Harness::of_all_tools(agent, file.keeps_hooks()).await,
            (None, Some(plugin)) => Harness::load(plugin).await,
            (None, None) => Err(Error::config("a test of a script needs an agent")),
        }
    }

    /// Loads a file's agent, if any of its tests is of the whole agent.
    async fn load_agent(&self, file: &SuiteFile) -> Result<Option<TestedAgent>> {
        let Some(agent_file) = file.whole_agent_file() else {
            return Ok(None);
        };
        let builder = (self.configure_agent)(AgentBuilder::from_file(agent_file));
        let model = self.model.as_deref();
        let agent = TestedAgent::load(builder, model, file.keeps_hooks(), file.cases()).await?;
        Ok(Some(agent))
    }
}

fn no_tests(filter: Option<&str>) -> Error {
    match filter {
        Some(filter) => Error::config(format!("no test has {filter:?} in its name")),
        None => Error::config("no tests were found")
            .help("name a test file `*.test.toml` or `*.test.json`"),
    }
}
