//! Hands a script's code to the interpreter, and checks what comes back.

use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, ComponentType, Instance, Lower};

use super::{SCRIPT_RUNNER, ScriptInputs};
use crate::error::{Error, Result};
use crate::journal::Trace;
use crate::sandbox::cell::{Cell, OpenCell};
use crate::sandbox::{Component, Interpreter, Limits, Sandbox};
use crate::types::{CallError, CallErrorKind, Json};

/// How much of a traceback is kept.
const MAX_TRACEBACK_BYTES: usize = 8 << 10;

/// A tool, as the interpreter is told of it.
#[derive(ComponentType, Lower)]
#[component(record)]
struct Function {
    name: String,
    tool: String,
    parameters: Vec<(String, String)>,
}

/// The interpreter, and its function that runs a script.
pub(super) struct Runner {
    pub component: Component,
    run: ComponentExportIndex,
}

impl Runner {
    pub fn new(sandbox: &Arc<Sandbox>, interpreter: &Interpreter) -> Result<Self> {
        let component = interpreter.without_program(sandbox)?;
        let code = component.linked.component();
        let interface = code.get_export_index(None, SCRIPT_RUNNER);
        let Some(run) = code.get_export_index(interface.as_ref(), "run") else {
            return Err(Error::plugin("the interpreter cannot run scripts"));
        };
        Ok(Self { component, run })
    }

    /// Runs a script to its end, and closes its cell.
    pub async fn run(
        &self,
        mut cell: OpenCell<'_>,
        inputs: ScriptInputs,
    ) -> (Result<Json, CallError>, Trace) {
        let running = cell.run(&self.component.linked, async |store, instance| {
            self.call_export(store, instance, &inputs).await
        });
        let result = match running.await {
            Ok(Ok(value)) => check_value(value, &inputs.limits),
            Ok(Err(traceback)) => Err(CallError::tool(shorten_traceback(traceback))),
            Err(error) => Err(error),
        };
        (result, cell.close().trace)
    }

    async fn call_export(
        &self,
        store: &mut Store<Cell>,
        instance: Instance,
        inputs: &ScriptInputs,
    ) -> wasmtime::Result<Result<String, String>> {
        let function = instance
            .get_typed_func::<(&str, Vec<Function>), (Result<String, String>,)>(
                &mut *store,
                &self.run,
            )?;
        let mut functions = Vec::new();
        for known in inputs.functions.iter() {
            functions.push(Function {
                name: known.name.clone(),
                tool: known.tool.clone(),
                parameters: known.parameters.clone(),
            });
        }
        let arguments = (inputs.code.as_str(), functions);
        let (outcome,) = function.call_async(store, arguments).await?;
        Ok(outcome)
    }
}

/// Leaves out the middle of a long traceback, since its end names the exception.
fn shorten_traceback(mut traceback: String) -> String {
    if traceback.len() > MAX_TRACEBACK_BYTES {
        let half = MAX_TRACEBACK_BYTES / 2;
        let from = traceback.floor_char_boundary(half);
        let to = traceback.ceil_char_boundary(traceback.len() - half);
        traceback.replace_range(from..to, "\n…\n");
    }
    traceback
}

fn check_value(text: String, limits: &Limits) -> Result<Json, CallError> {
    limits.check_result(text.len())?;
    Json::from_text(text).map_err(|error| {
        let message = format!("the script's value is unusable: {error}");
        CallError::new(CallErrorKind::InvalidOutput, message)
    })
}
