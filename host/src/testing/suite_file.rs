//! One test file of a suite: what it names, and the outcome of each of its tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::agent_case::TestedAgent;
use super::find::read_settings;
use super::{Case, Harness, TestFile, TestOutcome};
use crate::document::Document;
use crate::error::{Error, Result};
use crate::tool::RUN_PYTHON;
use crate::types::{Call, ms_since};

/// A test file that has been read and checked.
pub(super) struct SuiteFile {
    document: Document,
    contents: TestFile,
}

impl SuiteFile {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::read(path)?;
        let contents: TestFile = document.parse()?;
        if contents.test.is_empty() {
            let error = Error::config(format!("`{}` has no test", path.display()));
            return Err(error.help("add a [[test]], or delete the file"));
        }
        for (index, case) in contents.test.iter().enumerate() {
            if let Err(error) = check_case(&contents, case) {
                let error = error.under(&["test", &index.to_string()]);
                return Err(document.locate(error));
            }
        }
        Ok(Self { document, contents })
    }

    pub fn cases(&self) -> &[Case] {
        &self.contents.test
    }

    /// Drops the tests whose names do not contain `filter`, in upper or lower case.
    pub fn keep_tests_named(&mut self, filter: &str) {
        let filter = filter.to_lowercase();
        let tests = &mut self.contents.test;
        tests.retain(|case| case.name.to_lowercase().contains(&filter));
    }

    /// Whether a test calls `run_python` of an agent that has scripts, and so needs all of its tools.
    fn runs_script(&self, case: &Case) -> bool {
        let has_scripts =
            |file: PathBuf| read_settings(&file).is_ok_and(|agent| agent.code.is_some());
        case.call.iter().any(|call| call.tool == RUN_PYTHON)
            && self.agent_file().is_some_and(has_scripts)
    }

    /// The path of a test's plugin, or the plugin's name in the agent file. A test of a script has none.
    pub fn plugin_of(&self, case: &Case) -> Option<PathBuf> {
        if self.runs_script(case) {
            return None;
        }
        let given = case
            .plugin
            .as_deref()
            .or(self.contents.plugin.as_deref())
            .unwrap_or(Path::new("plugin.wasm"));
        let path = self.document.folder().join(given);
        let is_name =
            self.contents.agent.is_some() && given.extension().is_none() && !path.exists();
        Some(if is_name { given.to_owned() } else { path })
    }

    pub fn agent_file(&self) -> Option<PathBuf> {
        let given = self.contents.agent.as_ref()?;
        Some(self.document.folder().join(given))
    }

    /// The agent file, if any test is of the whole agent.
    pub fn whole_agent_file(&self) -> Option<PathBuf> {
        let is_tested = self.contents.test.iter().any(Case::is_of_agent);
        self.agent_file().filter(|_| is_tested)
    }

    pub fn keeps_hooks(&self) -> bool {
        self.contents.hooks.unwrap_or(true)
    }

    /// The plugins that tests call, and those of an agent that is tested whole.
    pub fn plugins_to_build(&self) -> Result<BTreeSet<PathBuf>> {
        let mut plugins = BTreeSet::new();
        for case in &self.contents.test {
            if !case.is_of_agent() {
                plugins.extend(self.plugin_of(case));
            }
        }
        let needs_all = |case: &Case| case.is_of_agent() || self.runs_script(case);
        if let Some(agent_file) = self.agent_file()
            && self.contents.test.iter().any(needs_all)
        {
            for plugin in read_settings(&agent_file)?.plugins.into_values() {
                // A new build would replace the only one that a pin accepts.
                if plugin.sha256.is_none() {
                    plugins.extend(plugin.path);
                }
            }
        }
        Ok(plugins)
    }

    /// Adds to an error this file's path, and what it concerns in the case.
    fn blame(&self, error: Error, what: &str, case: &Case) -> Error {
        error
            .within(format_args!("{what} {:?}", case.name))
            .at(Some(self.document.path.display().to_string()))
    }

    pub async fn run_agent_case(&self, case: &Case, agent: &TestedAgent) -> Result<TestOutcome> {
        let started = Instant::now();
        let failure = agent
            .run(case)
            .await
            .map_err(|error| self.blame(error, "test", case))?;
        Ok(self.outcome(case, failure, started))
    }

    pub async fn run_case(&self, case: &Case, harness: &mut Harness) -> Result<TestOutcome> {
        let started = Instant::now();
        let outcome = case
            .run(harness)
            .await
            .map_err(|error| self.blame(error, "the state of test", case))?;
        let failure = match &outcome.last_call {
            Some(call) if !outcome.faults.is_empty() => {
                Some(describe_failure(call, &outcome.faults))
            }
            _ => None,
        };
        Ok(self.outcome(case, failure, started))
    }

    fn outcome(&self, case: &Case, failure: Option<String>, started: Instant) -> TestOutcome {
        TestOutcome {
            file: self.document.path.clone(),
            name: case.name.clone(),
            failure,
            ms: ms_since(started),
        }
    }
}

fn check_case(file: &TestFile, case: &Case) -> Result<()> {
    if case.is_of_agent() && file.agent.is_none() {
        let error = Error::config("a [[test.run]] needs an agent");
        return Err(error.help("add `agent = \"agent.toml\"` above the first [[test]]"));
    }
    case.check()
}

/// Says which call went wrong and how, followed by what it logged.
fn describe_failure(call: &Call, faults: &[String]) -> String {
    // A harness gives its calls the ids `call-1`, `call-2` and so on.
    let which_call = call.id.replace('-', " ");
    let mut text = format!("{which_call} of `{}`: {}", call.tool, faults.join("\n"));
    if !call.logs.is_empty() {
        text += "\nlogs:\n";
        text += call.logs.trim_end();
    }
    text
}
