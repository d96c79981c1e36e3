//! Runs a session's recorded calls again, offline. Each becomes a test case, so replaying and saving are one thing.

mod recording;
mod save;
mod script;
mod spool;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::agent::{Agent, AgentBuilder, LoadOptions, Loaded, Session};
use crate::error::Result;
use crate::journal::PluginBuild;
use crate::source::plugin::Mounted;
use crate::store::Pages;
use crate::testing::Harness;
use crate::tool::Toolbox;
use recording::{RecordedSession, Recording};
use spool::Spool;

/// A session's recorded calls. Running them changes nothing, and needs no model, secret or network.
pub struct Replay {
    loaded: Arc<Loaded>,
    session: RecordedSession,
    /// The builds to use in place of the recorded ones, by plugin.
    other_builds: BTreeMap<String, OtherBuild>,
    /// Whether the agent's present builds stand in for the other recorded ones.
    uses_current_builds: bool,
}

struct OtherBuild {
    mounted: Arc<Mounted>,
    file: PathBuf,
}

/// How one recorded call went when it was run again.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The id of the call's run.
    pub run: String,
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// The SHA-256 of the plugin that made the call, if the call is a plugin's and can be run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_build: Option<String>,
    /// The SHA-256 of the build that the agent has of that plugin now, if it still has the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_build: Option<String>,
    /// Why it could not be run again, if so.
    pub skipped: Option<String>,
    /// Each way in which it differed from the recording.
    pub differences: Vec<String>,
}

impl Replay {
    /// Reads the calls of one of an agent's sessions.
    pub async fn open(agent: AgentBuilder, session: &str) -> Result<Self> {
        let options = LoadOptions {
            database: true,
            ..LoadOptions::tools_offline()
        };
        let agent = Agent::new(Loaded::new(agent, options).await?)?;
        Self::of(&agent.session(session)).await
    }

    /// Reads the calls of a session of an agent that is already built.
    pub async fn of(session: &Session) -> Result<Self> {
        let head = session.existing().await?;
        let loaded = session.agent().loaded();
        let store = session.agent().store();
        let recorded = RecordedSession {
            records: store.records(&head, None).await?,
            values: Spool::read(Pages::new(store, &head)).await?,
            result_bytes: loaded.setup.settings.history.result_bytes,
        };
        Ok(Self {
            loaded,
            session: recorded,
            other_builds: BTreeMap::new(),
            uses_current_builds: false,
        })
    }

    /// Uses this file in place of the recorded builds of the plugin whose tools it has.
    pub async fn use_build(&mut self, plugin: impl AsRef<Path>) -> Result<()> {
        let file = plugin.as_ref().to_owned();
        let (name, mounted) = self.loaded.setup.catalog.other_build(&file).await?;
        self.other_builds.insert(name, OtherBuild { mounted, file });
        Ok(())
    }

    /// Uses the build that the agent has now of each plugin, unless [`Replay::use_build`] names another.
    pub fn use_current_builds(&mut self) {
        self.uses_current_builds = true;
    }

    /// Runs each call on what it saw then. A read or request that was not recorded is a difference.
    pub async fn run(&self) -> Vec<Replayed> {
        let mut harnesses = HashMap::new();
        let mut all = Vec::new();
        for call in self.session.calls() {
            let mut replayed = Replayed {
                run: call.run,
                id: call.id,
                tool: call.tool,
                recorded_build: None,
                current_build: None,
                skipped: None,
                differences: Vec::new(),
            };
            match call.recording {
                Recording::Plugin(test) => {
                    let current = self.current_build(&test.build.plugin);
                    replayed.recorded_build = Some(test.build.digest.clone());
                    replayed.current_build = current.map(|build| build.digest);
                    let harness = match harnesses.entry(test.build) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => entry.insert(self.harness(test.build).await),
                    };
                    replayed.differences = match harness {
                        Ok(harness) => test.differences(harness).await,
                        Err(error) => vec![error.message().to_owned()],
                    };
                }
                Recording::Script { call, trace } => {
                    match self.script_differences(call, trace).await {
                        Ok(differences) => replayed.differences = differences,
                        Err(why) => replayed.skipped = Some(why),
                    }
                }
                Recording::Unreplayable(why) => replayed.skipped = Some(why),
            }
            all.push(replayed);
        }
        all
    }

    fn current_build(&self, plugin: &str) -> Option<PluginBuild> {
        let mounted = self.loaded.setup.catalog.plugins.get(plugin)?;
        Some(PluginBuild {
            plugin: plugin.to_owned(),
            digest: mounted.plugin.digest.clone(),
        })
    }

    /// A harness with the plugin alone. What hooks did is part of what its tools were recorded as seeing.
    async fn harness(&self, build: &PluginBuild) -> Result<Harness> {
        let catalog = &self.loaded.setup.catalog;
        let current = self.current_build(&build.plugin);
        let build = match &current {
            Some(current) if self.uses_current_builds => current,
            _ => build,
        };
        let tools = match self.other_builds.get(&build.plugin) {
            Some(other) => other.mounted.tools.clone(),
            None => catalog.recorded_build(build).await?.tools,
        };
        let toolbox = Toolbox::new(catalog.toolbox.rules.clone(), &tools, Vec::new())?;
        Ok(Harness::new(Arc::new(toolbox), ""))
    }
}
