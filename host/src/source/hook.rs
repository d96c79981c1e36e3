//! A `[[hooks]]` table, or a hook that is library code, and finding the tool that it stands for.

use std::sync::Arc;

use serde::Deserialize;

use super::native::{FnTool, State, Tool, ToolSettings, native_tool};
use crate::error::{Error, Result};
use crate::state::Rules;
use crate::tool::{AgentTool, BoundHook, HookEvent, Verdict};
use crate::types::{CallError, HookPoint, Json, ToolSpec};

/// Code to run at a [`HookPoint`]. A hook that fails rejects.
///
/// ```
/// use toolcell::{Hook, HookPoint, Verdict};
///
/// let budget = Hook::new(HookPoint::BeforeCall, |_event, state| async move {
///     let spent = state.edit("checkouts", |count: &mut u32| *count += 1).await?;
///     Ok(if spent > 3 { Verdict::Reject("three checkouts are enough".into()) } else { Verdict::Continue })
/// })
/// .writes("session:checkouts")
/// .only("checkout");
/// ```
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub(crate) on: HookPoint,
    #[serde(rename = "tool")]
    body: HookBody,
    #[serde(default)]
    only: Vec<String>,
    #[serde(skip)]
    reads: Vec<String>,
    #[serde(skip)]
    writes: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(from = "String")]
enum HookBody {
    /// The agent's tool of this name.
    Named(String),
    Native(Arc<dyn Tool>),
}

impl From<String> for HookBody {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

impl Hook {
    /// A hook that is library code. It is granted the keys that it asks for.
    pub fn new<F>(
        on: HookPoint,
        body: impl Fn(HookEvent, State) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Verdict, CallError>> + Send + 'static,
    {
        let spec = ToolSpec::new(on.to_string(), "", Json::empty_object());
        Self::with_body(
            on,
            HookBody::Native(Arc::new(FnTool::with_spec(spec, body))),
        )
    }

    /// A hook that is one of the agent's tools, which the model is then not offered. It has that tool's keys.
    pub fn tool(on: HookPoint, name: impl Into<String>) -> Self {
        Self::with_body(on, HookBody::Named(name.into()))
    }

    fn with_body(on: HookPoint, body: HookBody) -> Self {
        Self {
            on,
            body,
            only: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// Asks, for a hook that is library code, to read a key or pattern.
    #[must_use]
    pub fn reads(mut self, pattern: impl Into<String>) -> Self {
        self.reads.push(pattern.into());
        self
    }

    /// Asks, for a hook that is library code, to read and write a key or pattern.
    #[must_use]
    pub fn writes(mut self, pattern: impl Into<String>) -> Self {
        self.writes.push(pattern.into());
        self
    }

    /// Runs a call hook only for this tool, and for any others named the same way.
    #[must_use]
    pub fn only(mut self, tool: impl Into<String>) -> Self {
        self.only.push(tool.into());
        self
    }

    /// The tools that it watches, and the one that is its code.
    pub(crate) fn named_tools(&self) -> impl Iterator<Item = &String> {
        let code = match &self.body {
            HookBody::Named(name) => Some(name),
            HookBody::Native(_) => None,
        };
        self.only.iter().chain(code)
    }

    /// Checks the hook against the agent's tools, and finds the one that is its code.
    pub(super) fn bind(&self, tools: &[Arc<AgentTool>], rules: &Rules) -> Result<BoundHook> {
        if !self.only.is_empty() && !self.on.is_part_of_call() {
            let message = format!(
                "`only` names tools, so it has no meaning for a `{}` hook",
                self.on
            );
            return Err(Error::config(message).under(&["only"]));
        }
        for name in &self.only {
            find_tool(tools, name).map_err(|error| error.under(&["only"]))?;
        }
        let tool = self.code(tools, rules)?;
        if tool.terms.needs_approval {
            let message = format!(
                "`{}` is a hook, so it cannot wait for approval",
                tool.spec.name
            );
            return Err(Error::config(message).help("take it out of `approve`"));
        }
        Ok(BoundHook::new(self.on, tool, self.only.clone()))
    }

    fn code(&self, tools: &[Arc<AgentTool>], rules: &Rules) -> Result<Arc<AgentTool>> {
        match &self.body {
            HookBody::Named(name) => {
                if !self.reads.is_empty() || !self.writes.is_empty() {
                    let message =
                        format!("the hook `{name}` is a tool, so it has that tool's keys");
                    return Err(Error::config(message).help("leave out `reads` and `writes`"));
                }
                find_tool(tools, name).map_err(|error| error.under(&["tool"]))
            }
            HookBody::Native(tool) => {
                let spec = ToolSpec {
                    reads: self.reads.clone(),
                    writes: self.writes.clone(),
                    ..tool.spec()
                };
                native_tool(spec, tool.clone(), ToolSettings::new().terms(rules)?)
            }
        }
    }
}

fn find_tool(tools: &[Arc<AgentTool>], name: &str) -> Result<Arc<AgentTool>> {
    if let Some(tool) = tools.iter().find(|tool| tool.spec.name == name) {
        return Ok(tool.clone());
    }
    let mut known: Vec<_> = tools.iter().map(|tool| tool.spec.name.as_str()).collect();
    known.sort_unstable();
    let message = format!("a hook names the tool `{name}`, which the agent does not have");
    Err(Error::config(message).suggest(name, known))
}
