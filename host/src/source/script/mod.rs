//! The tool `run_python`, which lets the model write a script that calls the agent's other tools.
//!
//! This module says what scripts may call, and what the model is told. `tool::script` runs them.

mod names;
mod settings;
mod signature;
#[cfg(test)]
mod tests;
mod type_hints;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

pub use settings::CodeSettings;

use super::plugin::{has_python_interpreter, python_interpreter};
use crate::error::{Error, Result};
use crate::journal::ScriptFunction;
use crate::progress::Progress;
use crate::sandbox::{Observed, Sandbox, ScriptCells};
use crate::tool::{
    AgentTool, CallContext, RUN_PYTHON, SchemaCheck, Scripts, Terms, ToolBody, ToolResult, Toolbox,
};
use crate::types::{CallError, Json, ToolSpec};
use signature::Signature;

const HOW_TO_WRITE: &str = "\
Run a Python script that calls tools. Use it when a task takes many calls, or to filter and combine their results. \
You see only the value of the script's last expression, and what it prints.

The script has the standard library and the functions below, which are already defined and are not async. \
It has no files or network, and keeps no variable for the next script. \
A function returns plain dicts and lists, and raises ToolError, which has .kind and .message, if its call fails.

The script is one transaction: if it raises, its calls are rolled back.";

const ABOUT_COMMIT_POINTS: &str = " \
The exception is a function marked as a commit point. Its call, and all calls before it, are kept whatever happens later. \
The script may be run again up to such a call, so sort a set before you loop over it.";

/// An agent's `[code]`, with the cells that its scripts run in.
pub(crate) struct ScriptSource {
    settings: CodeSettings,
    cells: Arc<ScriptCells>,
}

impl ScriptSource {
    /// Makes the interpreter if this user has none, so that no script has to wait for that.
    pub async fn open(
        settings: &CodeSettings,
        sandbox: &Sandbox,
        progress: &Progress,
    ) -> Result<Self> {
        settings.check()?;
        let cells = sandbox.script_cells(python_interpreter)?;
        if !has_python_interpreter(sandbox) {
            cells.prepare(progress).await?;
        }
        Ok(Self {
            settings: settings.clone(),
            cells,
        })
    }

    /// The tool. It has no description yet, since that depends on the hooks, which may name it.
    pub(super) fn tool(&self) -> Result<Arc<AgentTool>> {
        let input_schema = Json::from_value(&json!({
            "type": "object",
            "properties": {"code": {"type": "string", "description": "The script."}},
            "required": ["code"],
            "additionalProperties": false,
        }));
        let terms = Terms {
            limits: self.settings.limits,
            needs_approval: self.settings.approve,
            ..Terms::default()
        };
        let spec = ToolSpec::new(RUN_PYTHON, "", input_schema);
        let tool = AgentTool::new(spec, Arc::new(NotAHook), terms, SchemaCheck::OnFirstCall)?;
        Ok(Arc::new(tool))
    }

    /// Lets scripts call the tools of a toolbox that has [`ScriptSource::tool`].
    ///
    /// `is_partial` says that the agent was loaded without some tools, which `tools` may then name.
    pub(super) fn add_to(&self, toolbox: &mut Toolbox, is_partial: bool) -> Result<()> {
        if !toolbox.has(RUN_PYTHON) {
            return Err(Error::config("`run_python` cannot serve as a hook"));
        }
        let specs = self.chosen(&toolbox.offered, is_partial)?;
        let tools: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();

        let mut functions = Vec::new();
        let mut signatures = Vec::new();
        let mut has_commit_points = false;
        for (spec, name) in specs.iter().zip(names::of_functions(&tools)) {
            let signature = Signature::of(spec);
            let commit_reason = toolbox.commit_reason(&spec.name);
            has_commit_points |= commit_reason.is_some();
            signatures.push(signature.to_python(&name, commit_reason));
            functions.push(ScriptFunction {
                name,
                tool: spec.name.clone(),
                parameters: signature.parameter_names(),
            });
        }

        let scripts = Scripts {
            cells: self.cells.clone(),
            tools: tools.into_iter().map(str::to_owned).collect(),
            functions: functions.into(),
            hide: self.settings.hide,
            max_calls: self.settings.max_calls,
        };
        toolbox.allow_scripts(scripts, self.description(&signatures, has_commit_points));
        Ok(())
    }

    /// Gives scripts the functions of an old build, which has taken a plugin's place in the toolbox.
    /// A script was written for those, and today's may have other names or parameters.
    pub(super) fn use_old_functions(&self, toolbox: &mut Toolbox, old_tools: &[Arc<AgentTool>]) {
        for tool in old_tools {
            let name = &tool.spec.name;
            let wanted = self.settings.tools.as_ref();
            // A tool that serves as a hook is not in the toolbox.
            if toolbox.has(name) && wanted.is_none_or(|wanted| wanted.contains(name)) {
                toolbox.set_function(ScriptFunction {
                    name: names::of_functions(&[name]).remove(0),
                    tool: name.clone(),
                    parameters: Signature::of(&tool.spec).parameter_names(),
                });
            }
        }
    }

    /// The tools that scripts may call, in the order that they are offered.
    fn chosen<'a>(&self, offered: &'a [ToolSpec], is_partial: bool) -> Result<Vec<&'a ToolSpec>> {
        let mut specs: Vec<_> = offered.iter().collect();
        specs.retain(|spec| spec.name != RUN_PYTHON);
        let Some(wanted) = &self.settings.tools else {
            return Ok(specs);
        };
        let known: BTreeSet<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
        for name in wanted {
            if !is_partial && !known.contains(name.as_str()) {
                let message = format!("the agent has no tool `{name}` that a script can call");
                return Err(Error::config(message)
                    .suggest(name, known)
                    .under(&["tools"]));
            }
        }
        let wanted: BTreeSet<&String> = wanted.iter().collect();
        specs.retain(|spec| wanted.contains(&spec.name));
        Ok(specs)
    }

    fn description(&self, signatures: &[String], has_commit_points: bool) -> String {
        let mut text = HOW_TO_WRITE.to_owned();
        if has_commit_points {
            text.push_str(ABOUT_COMMIT_POINTS);
        }
        let calls = self.settings.max_calls;
        let timeout = self.settings.limits.timeout;
        text.push_str(&format!(
            "\n\nIt may make {calls} calls, and run for {timeout:?}."
        ));
        for signature in signatures {
            text.push_str("\n\n");
            text.push_str(signature);
        }
        text
    }
}

/// A script is run by `tool::script`, and not as a body. Only a hook would get here.
struct NotAHook;

#[async_trait]
impl ToolBody for NotAHook {
    async fn run(&self, _: Json, _: &Arc<CallContext>) -> (ToolResult, Observed) {
        let error = CallError::tool("`run_python` cannot serve as a hook");
        (Err(error), Observed::default())
    }
}
