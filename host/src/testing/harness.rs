//! One plugin's tools, with state in memory and no model.

use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use super::memory::MemoryLedger;
use super::stub::Stub;
use crate::agent::{AgentBuilder, LoadOptions, Loaded};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::{Seed, TracedCall};
use crate::progress::Progress;
use crate::sandbox::{Readings, Sandbox};
use crate::source::plugin::Plugin;
use crate::state::Playback;
use crate::tool::{Approval, CallEnd, Ledger, RequestedCall, Toolbox, Unwatched, run_call};
use crate::types::{Call, CallError, CallErrorKind, Json, Key, Scope, ToolCall};

/// Calls a plugin's tools as an agent would, with no model, database or network.
///
/// ```no_run
/// use serde_json::json;
/// use toolcell::{Harness, Scope};
///
/// # async fn test() -> Result<(), Box<dyn std::error::Error>> {
/// let mut cell = Harness::load("cart.wasm").await?;
/// cell.set(Scope::Session, "cart", json!({"apple": 1}));
/// assert_eq!(cell.call("add_item", json!({"item": "apple"})).await.result()?["apple"], 2);
/// # Ok(())
/// # }
/// ```
pub struct Harness {
    toolbox: Arc<Toolbox>,
    /// What the agent puts before the names of the plugin's tools.
    prefix: String,
    memory: Arc<MemoryLedger>,
    approves: bool,
    /// Whether the toolbox has an agent's rules, which declare the context keys.
    has_agent: bool,
    /// A mistake in setting up, which every call then reports.
    mistake: Option<Error>,
    calls_made: u64,
}

impl Harness {
    /// Loads the plugin at a path or URL. Each tool is granted the keys that it asks for, and the stubs of its origins.
    pub async fn load(plugin: impl AsRef<Path>) -> Result<Self> {
        Self::load_with_progress(plugin, &Progress::default()).await
    }

    /// As [`Harness::load`], and reports slow work, such as making the interpreter of a source file.
    #[doc(hidden)]
    pub async fn load_with_progress(plugin: impl AsRef<Path>, progress: &Progress) -> Result<Self> {
        let plugin = Plugin::load_unpinned(&Sandbox::new(1)?, plugin.as_ref(), progress).await?;
        let toolbox = Toolbox::new(Arc::default(), &plugin.unrestricted_tools()?, Vec::new())?;
        let mut harness = Self::new(Arc::new(toolbox), "");
        harness.has_agent = false;
        harness.memory.stand_ins.lock().grant_asked = true;
        Ok(harness)
    }

    /// Loads one of an agent's plugins, by name or path, with that agent's grants, rules, limits and call hooks.
    /// Another build of one of them may be given instead.
    pub async fn with_agent(agent: AgentBuilder, plugin: impl AsRef<Path>) -> Result<Self> {
        Self::offline(agent, plugin.as_ref(), true).await
    }

    /// As [`Harness::with_agent`], but with all of the agent's tools. If it has `[code]`, `run_python` is one of them.
    pub async fn of_agent(agent: AgentBuilder) -> Result<Self> {
        Self::of_all_tools(agent, true).await
    }

    pub(super) async fn of_all_tools(agent: AgentBuilder, keep_hooks: bool) -> Result<Self> {
        let options = LoadOptions::tools_offline().with_filter(move |settings| {
            if !keep_hooks {
                settings.hooks.clear();
            }
        });
        let setup = Loaded::new(agent, options).await?.setup;
        Ok(Self::new(setup.catalog.toolbox.clone(), ""))
    }

    /// As [`Harness::with_agent`], but with the network, secrets and folders that the agent grants. State is still in
    /// memory. A call that needs approval is refused until [`Harness::approve`] says otherwise.
    /// `plugin` may also be the name of one of the agent's MCP servers.
    pub async fn live(agent: AgentBuilder, plugin: impl AsRef<Path>) -> Result<Self> {
        let plugin = plugin.as_ref();
        let options = LoadOptions {
            outside: true,
            ..only_for(plugin, true)
        };
        let setup = Loaded::new(agent, options).await?.setup;
        let settings = &setup.settings;
        let prefix = if let Some(name) = settings.plugin_at(plugin) {
            setup.catalog.prefix(&name)
        } else if let Some(server) = plugin.to_str().and_then(|name| settings.mcp.get(name)) {
            &server.prefix
        } else {
            let known = settings.plugins.keys().chain(settings.mcp.keys());
            let name = plugin.to_string_lossy();
            return Err(
                Error::config(format!("`{name}` is not one of the agent's plugins"))
                    .help("add it with `toolcell add`")
                    .suggest(&name, known.map(String::as_str)),
            );
        };
        let mut harness = Self::new(setup.catalog.toolbox.clone(), prefix);
        harness.approves = false;
        harness.memory.stand_ins.lock().stubs = None;
        Ok(harness)
    }

    pub(super) async fn offline(
        agent: AgentBuilder,
        plugin: &Path,
        keep_hooks: bool,
    ) -> Result<Self> {
        let setup = Loaded::new(agent, only_for(plugin, keep_hooks))
            .await?
            .setup;
        let catalog = &setup.catalog;
        if let Some(name) = setup.settings.plugin_at(plugin) {
            return Ok(Self::new(catalog.toolbox.clone(), catalog.prefix(&name)));
        }
        let (name, build) = catalog.other_build(plugin).await?;
        Ok(Self::new(
            catalog.toolbox_with(&name, build)?,
            catalog.prefix(&name),
        ))
    }

    pub(crate) fn new(toolbox: Arc<Toolbox>, prefix: &str) -> Self {
        Self {
            toolbox,
            prefix: prefix.to_owned(),
            memory: Arc::new(MemoryLedger::new()),
            approves: true,
            has_agent: true,
            mistake: None,
            calls_made: 0,
        }
    }

    /// Forgets all state, stubs, the clock and the seed. The user, session and run are each called `test`.
    pub fn reset(&mut self) -> &mut Self {
        self.memory.reset();
        self.mistake = None;
        self.calls_made = 0;
        self
    }

    /// Gives a key of any scope a value, skipping its reducer. A bad key or value fails the calls that follow.
    pub fn set(&mut self, scope: Scope, key: &str, value: impl Serialize) -> &mut Self {
        let outcome = Key::new(scope, key).and_then(|key| self.try_set(key, Json::new(&value)?));
        if self.mistake.is_none() {
            self.mistake = outcome.err();
        }
        self
    }

    /// As [`Harness::set`], but says at once if the agent's rules refuse the value.
    pub fn try_set(&mut self, key: Key, value: Json) -> Result<()> {
        if !self.memory.has_recorded_rules() {
            if self.has_agent {
                self.toolbox.rules.check_declared(&key)?;
            }
            self.toolbox.rules.check(&key, &value)?;
        }
        self.memory.set(key, value);
        Ok(())
    }

    /// Gives a [live](Harness::live) harness's calls a secret, as [`Session::secret`](crate::Session::secret)
    /// does. A bad name or value fails the calls that follow.
    pub fn secret(&mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> &mut Self {
        let outcome = self
            .memory
            .secrets
            .lock()
            .insert(name.as_ref(), value.as_ref());
        if self.mistake.is_none() {
            self.mistake = outcome.err();
        }
        self
    }

    /// What a key holds, or else its initial value.
    pub fn get(&self, scope: Scope, key: &str) -> Option<Json> {
        let key = Key::new(scope, key).ok()?;
        self.memory
            .value(&key)
            .or_else(|| self.toolbox.rules.initial(&key))
    }

    /// Whether calls that need approval get it. They do by default, except in a [live](Harness::live) harness.
    pub fn approve(&mut self, approves: bool) -> &mut Self {
        self.approves = approves;
        self
    }

    /// Clears the `run` scope.
    pub fn new_run(&mut self) -> &mut Self {
        self.memory.clear_scope(Scope::Run);
        self
    }

    /// Has no user from here on, so that the `user` scope is denied.
    pub fn anonymous(&mut self) -> &mut Self {
        self.memory.remove_user();
        self
    }

    /// Stops the wall clock at `time`, and skips sleeps.
    pub fn now(&mut self, time: SystemTime) -> &mut Self {
        let nanos = time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let readings = Readings {
            now: vec![u64::try_from(nanos).unwrap_or(u64::MAX)],
            ticks: Vec::new(),
        };
        self.memory.stand_ins.lock().clock = Some(readings);
        self
    }

    /// Makes each call draw the same random numbers.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.memory.stand_ins.lock().seed = Some(Seed(seed.into()));
        self
    }

    /// Sets the clock and the seed, or with `None` gives calls the real ones.
    pub(super) fn set_clock_and_seed(&mut self, clock: Option<Readings>, seed: Option<Seed>) {
        let mut stand_ins = self.memory.stand_ins.lock();
        stand_ins.clock = clock;
        stand_ins.seed = seed;
    }

    /// Gives calls the answers of a recording, until the next reset.
    pub(super) fn play_back(&mut self, playback: Playback) {
        self.memory.play_back(playback);
    }

    /// Adds an answer to HTTP requests. A call that makes a request with no stub fails as `rejected`.
    pub fn stub(&mut self, stub: Stub) -> &mut Self {
        self.memory.stubs.add(stub);
        self
    }

    /// Runs a tool in a new cell, and keeps its writes if it succeeds.
    pub async fn call(&mut self, tool: &str, args: impl Serialize) -> Call {
        self.traced_call(tool, Json::new(&args)).await.call
    }

    pub(super) async fn traced_call(&mut self, tool: &str, args: Result<Json>) -> TracedCall {
        self.calls_made += 1;
        self.memory.stubs.forget_requests();
        let broken = args.as_ref().err().map(Error::to_string);
        let call = ToolCall {
            id: format!("call-{}", self.calls_made),
            tool: self.full_name(tool),
            args: args.unwrap_or_else(|_| Json::empty_object()),
            broken,
        };
        if let Some(error) = self.refusal_of_hook(tool) {
            return TracedCall::without_trace(Call::new(&call, Err(error)));
        }
        match self.run(call.clone()).await {
            Ok(traced) => traced,
            Err(why) => TracedCall::without_trace(Call::new(
                &call,
                Err(CallError::new(CallErrorKind::Rejected, why)),
            )),
        }
    }

    /// The error for calling a tool that the agent uses as a hook. A model is told only that there is no such tool.
    fn refusal_of_hook(&self, tool: &str) -> Option<CallError> {
        if self.toolbox.has(&self.full_name(tool)) {
            return None;
        }
        let prefixed = format!("{}{tool}", self.prefix);
        let mut hooks = self.toolbox.hooks().iter();
        let hook = hooks.find(|hook| [tool, &prefixed].contains(&hook.tool.spec.name.as_str()))?;
        let message = format!(
            "`{tool}` is the agent's `{}` hook, so only the host calls it; to try it alone, \
             give its plugin's file and no agent",
            hook.point
        );
        Some(CallError::new(CallErrorKind::UnknownTool, message))
    }

    /// Runs a call, or says what in the harness's set-up stopped it.
    async fn run(&self, call: ToolCall) -> Result<TracedCall, String> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.to_string());
        }
        let mut request = RequestedCall::new(call);
        if self.approves {
            request.approval = Approval::OfAnything;
        }
        let ledger: Arc<dyn Ledger> = self.memory.clone();
        let outcome = run_call(&self.toolbox, &ledger, request, &Unwatched)
            .await
            .map_err(|error| error.to_string())?;
        let CallEnd::Finished(traced) = outcome else {
            return Err("the call needs approval".to_owned());
        };
        let missed = self.missed_requests();
        if !missed.is_empty() {
            return Err(missed.join("; "));
        }
        let mut traced = Arc::unwrap_or_clone(traced);
        traced
            .call
            .restore_attachments()
            .map_err(|error| error.to_string())?;
        Ok(traced)
    }

    /// A tool's name in the agent. It may be given with the agent's prefix or without.
    fn full_name(&self, tool: &str) -> String {
        let prefixed = format!("{}{tool}", self.prefix);
        if self.toolbox.has(&prefixed) {
            prefixed
        } else {
            tool.to_owned()
        }
    }

    /// Each request of the latest call, as `METHOD URL`.
    pub(super) fn requests(&self) -> Vec<String> {
        self.memory.stubs.requests()
    }

    /// Makes the `writes` and `deletes` of a script that has just run cover all of its commits.
    pub(super) fn add_earlier_commits(&self, script: &mut Call) {
        for inner in &script.calls {
            let written = inner.writes.keys().chain(inner.reduced.keys());
            for key in written.chain(&inner.deletes) {
                match self.memory.value(key) {
                    Some(value) => {
                        script.writes.insert(key.clone(), value);
                    }
                    None => script.deletes.push(key.clone()),
                }
            }
        }
    }

    /// The requests of the latest call that had no stub.
    pub(super) fn missed_requests(&self) -> Vec<String> {
        self.memory.stubs.missed()
    }
}

/// Loads only what a test of one plugin needs. Other plugins and MCP servers are left out, unless hooks may use them.
fn only_for(plugin: &Path, keep_hooks: bool) -> LoadOptions {
    let plugin = plugin.to_owned();
    LoadOptions::tools_offline().with_filter(move |settings: &mut Settings| {
        settings
            .hooks
            .retain(|hook| keep_hooks && hook.on.is_part_of_call());
        if !settings.hooks.is_empty() {
            return;
        }
        settings.code = None;
        settings.mcp.retain(|name, _| Path::new(name) == plugin);
        if let Some(name) = settings.plugin_at(&plugin) {
            settings.plugins.retain(|other, _| *other == name);
        } else if !settings.mcp.is_empty() {
            settings.plugins.clear();
        }
    })
}
