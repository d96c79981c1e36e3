//! A script: one call of `run_python`, whose code makes calls of its own.
//!
//! A call that needs approval, or that can reach outside, is a *commit point*. The commit points cut
//! a script into *stretches*.
//!
//! 1. A stretch is isolated as one call is. Its calls read through one guard, see each other's writes
//!    in an `overlay`, and are committed together.
//! 2. A stretch that ends at a commit point is committed as a checkpoint. That call then runs and
//!    commits as any other does, while the script stands still in its cell and holds no lock.
//! 3. After a conflict, an approval or a crash, that cell is gone. So it is if the script gave it up
//!    to another during a slow commit point. The script starts again, and its `progress` gives it
//!    the seed, the clock and the results that the journal has.
//!
//! The script's own `before_call` hooks are part of its first stretch, and its `after_call` hooks of its last.

mod account;
mod budget;
mod overlay;
mod progress;
mod replay;
mod run;
mod running;
mod stretch;

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::Span;

pub(crate) use account::add_account;
pub(crate) use progress::ScriptProgress;
pub(crate) use replay::replay_script;
pub(super) use run::run_script;

use super::{Outside, Toolbox};
use crate::journal::ScriptFunction;
use crate::sandbox::ScriptCells;
use crate::types::{Call, ToolCall};

/// The name of the tool that runs a script.
pub(crate) const RUN_PYTHON: &str = "run_python";

/// What an agent allows its scripts, beyond the terms of `run_python`.
#[derive(Clone)]
pub(crate) struct Scripts {
    pub cells: Arc<ScriptCells>,
    /// The names of the tools that they may call.
    pub tools: BTreeSet<String>,
    /// Those tools as functions.
    pub functions: Arc<[ScriptFunction]>,
    /// Whether those tools are offered only through scripts.
    pub hide: bool,
    pub max_calls: u32,
}

impl Scripts {
    /// The functions through which a script made these calls.
    fn functions_of(&self, calls: &[Call]) -> Vec<ScriptFunction> {
        let called: BTreeSet<&str> = calls.iter().map(|call| call.tool.as_str()).collect();
        let functions = self.functions.iter();
        let used = functions.filter(|function| called.contains(function.tool.as_str()));
        used.cloned().collect()
    }
}

/// Is told of the calls that a script makes.
pub(crate) trait ScriptWatcher: Send + Sync {
    /// The span for one attempt at a call.
    fn span(&self, _call: &ToolCall) -> Span {
        Span::none()
    }

    /// The attempt with this span has ended.
    fn attempted(&self, _span: &Span, _call: &Call) {}

    /// Is told of a commit point as it starts, and of any other call just before `committed`.
    fn started(&self, _call: &ToolCall) {}

    fn committed(&self, _call: &Call) {}
}

/// The watcher of a caller that does not care.
pub(crate) struct Unwatched;

impl ScriptWatcher for Unwatched {}

impl Toolbox {
    /// The agent's terms for scripts, if this is the tool that runs them.
    pub fn scripts_of(&self, tool: &str) -> Option<&Scripts> {
        self.scripts.as_deref().filter(|_| tool == RUN_PYTHON)
    }

    /// Lets scripts call a tool with these parameters. If it has a function already, that keeps its
    /// name, which may have been chosen to differ from another tool's.
    pub fn set_function(&mut self, function: ScriptFunction) {
        let Some(scripts) = self.scripts.as_mut().map(Arc::make_mut) else {
            return;
        };
        scripts.tools.insert(function.tool.clone());
        let mut functions = scripts.functions.to_vec();
        match functions.iter_mut().find(|each| each.tool == function.tool) {
            Some(existing) => existing.parameters = function.parameters,
            None => functions.push(function),
        }
        scripts.functions = functions.into();
    }

    /// Whether a tool is offered only through scripts.
    pub fn is_hidden(&self, tool: &str) -> bool {
        let scripts = self.scripts.as_deref();
        scripts.is_some_and(|scripts| scripts.hide && scripts.tools.contains(tool))
    }

    /// Whether a call of this tool, or a call that it makes, may wait for approval.
    pub fn may_wait(&self, tool: &str) -> bool {
        let mut inner = self.callable_by(tool);
        self.needs_approval(tool) || inner.any(|name| self.needs_approval(name))
    }

    /// The tools that this one may call, which are none unless it runs scripts.
    pub fn callable_by(&self, tool: &str) -> impl Iterator<Item = &str> + use<'_> {
        let scripts = self.scripts_of(tool).into_iter();
        scripts.flat_map(|scripts| scripts.tools.iter().map(String::as_str))
    }

    /// Why a script's call of this tool is a commit point, if it is one.
    pub fn commit_reason(&self, tool: &str) -> Option<&'static str> {
        if self.needs_approval(tool) {
            return Some("it needs approval");
        }
        let mut with_hooks = self.with_hooks(tool);
        let outside = with_hooks.find(|part| part.terms.outside != Outside::Nothing)?;
        let is_hook = outside.spec.name != tool;
        let is_sandboxed = outside.plugin().is_some();
        Some(match (is_hook, is_sandboxed) {
            (false, true) => "it can reach outside",
            (false, false) => "it is not sandboxed",
            (true, true) => "one of its hooks can reach outside",
            (true, false) => "one of its hooks is not sandboxed",
        })
    }
}
