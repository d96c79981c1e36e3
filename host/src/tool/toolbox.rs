//! An agent's tools, hooks and rules at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{AgentTool, BoundHook, Ledger, Outside, RUN_PYTHON, Scripts};
use crate::error::{Error, Result, excerpt};
use crate::journal::Builds;
use crate::state::{Access, Rules};
use crate::types::{CallError, CallErrorKind, HookPoint, ToolCall, ToolSpec, Values};

#[derive(Clone)]
pub(crate) struct Toolbox {
    pub rules: Arc<Rules>,
    /// What the model is offered.
    pub offered: Arc<[ToolSpec]>,
    /// The tools that can be called. A tool that serves as a hook is not one of them.
    tools: BTreeMap<String, Arc<AgentTool>>,
    hooks: Vec<BoundHook>,
    /// Set if the agent has `run_python`.
    pub(super) scripts: Option<Arc<Scripts>>,
}

/// All that some tools may touch, which is known before they start.
pub(crate) struct Needs {
    pub access: Arc<Access>,
    /// Whether any of the tools may never be run again.
    pub must_run_once: bool,
    outside: Vec<Outside>,
}

impl Needs {
    pub fn of<'a>(tools: impl Iterator<Item = &'a AgentTool>, ledger: &dyn Ledger) -> Result<Self> {
        let mut access: Option<Arc<Access>> = None;
        let mut must_run_once = false;
        let mut outside = Vec::new();
        for tool in tools {
            let own = tool.access(ledger)?;
            match &mut access {
                Some(access) => Arc::make_mut(access).extend(&own),
                None => access = Some(own),
            }
            must_run_once |= tool.terms.must_run_once();
            if tool.terms.outside != Outside::Nothing {
                outside.push(tool.terms.outside.clone());
            }
        }
        Ok(Self {
            access: access.unwrap_or_default(),
            must_run_once,
            outside,
        })
    }

    /// Whether any of the tools can reach outside.
    pub fn reaches_outside(&self) -> bool {
        !self.outside.is_empty()
    }

    /// Whether two calls must run in the model's order.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let conflicts_outside = |ours: &Outside| {
            other
                .outside
                .iter()
                .any(|theirs| ours.conflicts_with(theirs))
        };
        self.access.conflicts_with(&other.access) || self.outside.iter().any(conflicts_outside)
    }
}

impl Toolbox {
    /// The model is offered `tools` in the order given.
    pub fn new(rules: Arc<Rules>, tools: &[Arc<AgentTool>], hooks: Vec<BoundHook>) -> Result<Self> {
        let mut by_name = BTreeMap::new();
        let mut offered = Vec::new();
        for tool in tools {
            if let Some(first) = by_name.insert(tool.spec.name.clone(), tool.clone()) {
                return Err(same_name(&first, tool));
            }
        }
        for tool in tools {
            if hooks.iter().any(|hook| Arc::ptr_eq(&hook.tool, tool)) {
                by_name.remove(&tool.spec.name);
            } else {
                offered.push(tool.spec.clone());
            }
        }
        Ok(Self {
            rules,
            offered: offered.into(),
            tools: by_name,
            hooks,
            scripts: None,
        })
    }

    /// Makes `run_python`, which must be one of the tools, run scripts and have this description.
    pub fn allow_scripts(&mut self, scripts: Scripts, description: String) {
        self.scripts = Some(Arc::new(scripts));
        if let Some(tool) = self.tools.get_mut(RUN_PYTHON) {
            Arc::make_mut(tool).spec.description = description;
        }
        let names = self.offered.iter().map(|spec| spec.name.as_str());
        let shown = names.filter(|name| !self.is_hidden(name));
        let tools = shown.filter_map(|name| self.tools.get(name));
        self.offered = tools.map(|tool| tool.spec.clone()).collect();
    }

    /// This toolbox with an old build's tools in place of one plugin's. The hooks stay as they are,
    /// since no call may run without them, and the old build may lack them.
    pub fn with_old_build(&self, plugin: &str, old_tools: Vec<Arc<AgentTool>>) -> Self {
        let is_new = |tool: &&Arc<AgentTool>| {
            tool.plugin() == Some(plugin)
                && old_tools.iter().all(|old| old.spec.name != tool.spec.name)
        };
        let new_tools: Vec<_> = self.tools.values().filter(is_new).collect();

        let mut toolbox = self.clone();
        toolbox
            .tools
            .retain(|_, tool| tool.plugin() != Some(plugin));
        for mut tool in old_tools {
            let name = tool.spec.name.clone();
            if self
                .hooks
                .iter()
                .any(|hook| hook.tool.plugin() == Some(plugin) && hook.name() == name)
            {
                continue;
            }
            // A tool that has gone may have been renamed as any of the new ones, so it gets their safeguards.
            if !self.has(&name) {
                for new in &new_tools {
                    Arc::make_mut(&mut tool).terms.needs_approval |= new.terms.needs_approval;
                    for hook in &mut toolbox.hooks {
                        hook.watch_alike(&new.spec.name, &name);
                    }
                }
            }
            toolbox.tools.insert(name, tool);
        }
        toolbox
    }

    pub fn find(&self, name: &str) -> Result<&Arc<AgentTool>, CallError> {
        if let Some(tool) = self.tools.get(name) {
            return Ok(tool);
        }
        let mut known: Vec<_> = self.tools.keys().map(String::as_str).collect();
        known.retain(|name| !self.is_hidden(name));
        let message = format!(
            "there is no tool `{}`; the tools are: {}",
            excerpt(name, 80),
            excerpt(&known.join(", "), 2000)
        );
        Err(CallError::new(CallErrorKind::UnknownTool, message))
    }

    pub fn has(&self, name: &str) -> bool {
        self.tools.contains_key(name)
    }

    pub fn needs_approval(&self, name: &str) -> bool {
        self.tools
            .get(name)
            .is_some_and(|tool| tool.terms.needs_approval)
    }

    /// Every hook, in the order that they were given.
    pub fn hooks(&self) -> &[BoundHook] {
        &self.hooks
    }

    pub fn hooks_at(&self, point: HookPoint) -> impl Iterator<Item = &BoundHook> {
        self.hooks.iter().filter(move |hook| hook.point == point)
    }

    pub fn tools_and_hooks(&self) -> impl Iterator<Item = &Arc<AgentTool>> {
        let hooks = self.hooks.iter().map(|hook| &hook.tool);
        self.tools.values().chain(hooks)
    }

    pub fn has_hooks_at(&self, point: HookPoint) -> bool {
        self.hooks_at(point).next().is_some()
    }

    /// The tool with this name, and the hooks that run with it.
    pub fn with_hooks<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a AgentTool> {
        let hooks = self.hooks.iter().filter(|hook| hook.watches(name));
        let tool = self.tools.get(name).into_iter();
        tool.chain(hooks.map(|hook| &hook.tool)).map(Arc::as_ref)
    }

    /// The builds of the plugins that these calls name, or that they may call if they are scripts.
    pub fn builds_for(&self, calls: &[ToolCall]) -> Builds {
        let mut builds = Builds::new();
        let named: BTreeSet<&str> = calls.iter().map(|call| call.tool.as_str()).collect();
        let inner = named.iter().flat_map(|name| self.callable_by(name));
        for name in inner.chain(named.iter().copied()) {
            if let Some(build) = self.tools.get(name).and_then(|tool| tool.body.build()) {
                builds.insert(build.plugin.clone(), build.digest.clone());
            }
        }
        builds
    }

    /// Checks the context and state that a caller gave a run, and that each tenant in it can be named in a grant.
    pub fn check_given(&self, given: &Values) -> Result<()> {
        self.rules.check_given(given)?;
        for tool in self.tools_and_hooks() {
            for grant in tool.terms.grants.as_deref().unwrap_or_default() {
                if grant.tenants().next().is_some() {
                    grant.bind(given)?;
                }
            }
        }
        Ok(())
    }
}

fn same_name(first: &AgentTool, second: &AgentTool) -> Error {
    let source = |tool: &AgentTool| match (tool.plugin(), tool.body.server()) {
        (Some(plugin), _) => format!("plugin `{plugin}`"),
        (None, Some(server)) => format!("MCP server `{server}`"),
        (None, None) => "the host".to_owned(),
    };
    let error = Error::config(format!(
        "{} and {} both have a tool named `{}`",
        source(first),
        source(second),
        first.spec.name
    ))
    .help("give one plugin a `prefix`, or leave the tool out with `tools = [...]`");
    if let Some(server) = second.body.server().or(first.body.server()) {
        let help = "give the server a `prefix`, or leave the tool out with `tools = [...]`";
        return error.help(help).under(&["mcp", server]);
    }
    match second.plugin().or(first.plugin()) {
        Some(plugin) => error.under(&["plugins", plugin]),
        None => error,
    }
}
