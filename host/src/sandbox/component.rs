//! A component that is ready to run: listing its tools, and calling one.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use wasmtime::Store;
use wasmtime::component::{Component as NativeCode, Instance, InstancePre};

use super::cache::USE_INTERVAL;
use super::cell::{Cell, OpenCell};
use super::inputs::NoState;
use super::interpreter::Interpreted;
use super::link::{Exports, check_version, resolve_imports};
use super::pool::PoolMember;
use super::{CellInputs, Limits, Observed, Permissions, Sandbox, StandIns, bindings};
use crate::error::{Error, Result, excerpt};
use crate::types::{CallError, CallErrorKind, Json, Scope};

/// How much of a tool's own error message is kept.
const MAX_ERROR_BYTES: usize = 16 << 10;

/// A compiled and linked component.
pub(crate) struct Component {
    /// The names of the interfaces that it imports.
    pub imports: Vec<String>,
    /// The names of the interfaces and functions that it exports.
    pub export_names: Vec<String>,
    /// The plugin whose share of the cells its calls use.
    pub pool_member: Arc<PoolMember>,
    sandbox: Arc<Sandbox>,
    pub(super) linked: InstancePre<Cell>,
    exports: Exports,
    digest: String,
    /// The code that it runs, if it is a source plugin.
    pub(super) interpreted: Option<Interpreted>,
    /// When a call should next tell the cache that this build is still in use.
    pub(super) next_cache_refresh: Mutex<Instant>,
}

/// A tool as its component describes it. Nothing in it has been checked yet.
#[derive(Debug, Clone, Default)]
pub(crate) struct Declared {
    pub name: String,
    pub description: String,
    pub input_schema: String,
    pub output_schema: Option<String>,
    pub reads: Vec<(Scope, String)>,
    pub writes: Vec<(Scope, String)>,
    pub origins: Vec<String>,
    pub annotations: Option<String>,
}

/// What a tool returned. Nothing in it has been checked yet.
pub(super) enum Returned {
    /// The tool's result, which should be JSON.
    Value(String),
    /// The message of the tool's own error.
    Error(String),
}

impl Component {
    /// Checks that the sandbox can run this code, and prepares it for that.
    pub(super) fn link(sandbox: &Arc<Sandbox>, code: &NativeCode, digest: &str) -> Result<Self> {
        let types = code.component_type();
        let imports: Vec<String> = types
            .imports(&sandbox.engine)
            .map(|(name, _)| name.to_owned())
            .collect();
        let export_names: Vec<String> = types
            .exports(&sandbox.engine)
            .map(|(name, _)| name.to_owned())
            .collect();
        for name in export_names.iter().chain(&imports) {
            check_version(name)?;
        }
        let exports = Exports::find(&sandbox.engine, code)?;
        let linked = resolve_imports(&sandbox.linker, code)?;
        Ok(Self {
            imports,
            export_names,
            pool_member: sandbox.join_pool(),
            sandbox: sandbox.clone(),
            linked,
            exports,
            digest: digest.to_owned(),
            interpreted: None,
            next_cache_refresh: Mutex::new(Instant::now() + USE_INTERVAL),
        })
    }

    /// Lists the tools. A plugin's `list-tools` is run with no state, network or files. A plain
    /// component's descriptions are read from its `bytes`.
    pub async fn tools(&self, bytes: &[u8], limits: &Limits) -> Result<Vec<Declared>> {
        let list_tools = match &self.exports {
            Exports::Plugin { list_tools, .. } => list_tools,
            Exports::Plain(functions) => return Ok(functions.declared(bytes)),
        };
        let listing = self.run_sealed(limits, async |store, instance| {
            if let Some(message) = self.load_program(store, instance, true).await? {
                return Ok(Err(Error::plugin(excerpt(&message, MAX_ERROR_BYTES))));
            }
            let function =
                instance.get_typed_func::<(), (Vec<bindings::Tool>,)>(&mut *store, list_tools)?;
            let (tools,) = function.call_async(store, ()).await?;
            Ok(Ok(tools.into_iter().map(Declared::from).collect()))
        });
        listing.await.map_err(listing_failed)?
    }

    /// Does `work` in a cell that has no state, no network and no granted folder.
    pub(super) async fn run_sealed<T>(
        &self,
        limits: &Limits,
        work: impl AsyncFnOnce(&mut Store<Cell>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, CallError> {
        let permissions = Arc::new(Permissions::nothing());
        let stand_ins = StandIns::default();
        let inputs = CellInputs {
            host: Arc::new(NoState("`list-tools` runs with no state")),
            permissions: &permissions,
            limits,
            stand_ins: &stand_ins,
        };
        let opening = self
            .sandbox
            .open_cell(&self.pool_member, self.program(), inputs);
        let mut cell = opening.await?;
        cell.run(&self.linked, work).await
    }

    /// Returns the name of each exported function that could not become a tool, with the reason.
    pub fn skipped(&self) -> Vec<(String, String)> {
        let Exports::Plain(functions) = &self.exports else {
            return Vec::new();
        };
        functions
            .skipped
            .iter()
            .map(|function| (function.name.clone(), function.reason.to_owned()))
            .collect()
    }

    /// Runs one tool in a new cell.
    ///
    /// Dropping the future stops the guest, frees the cell and aborts its requests. No request is
    /// started after that. A file operation that the system has already begun may still finish.
    pub async fn call(
        &self,
        tool: &str,
        args: &Json,
        inputs: CellInputs<'_>,
    ) -> (Result<Json, CallError>, Observed) {
        self.refresh_cache_if_due();
        let limits = inputs.limits;
        let opening = self
            .sandbox
            .open_cell(&self.pool_member, self.program(), inputs);
        let mut cell = match opening.await {
            Ok(cell) => cell,
            Err(error) => return (Err(error), Observed::default()),
        };
        let running = cell.run(&self.linked, async |store, instance| {
            self.call_export(store, instance, tool, args).await
        });
        let result = match running.await {
            Ok(returned) => check_returned(returned, &cell, limits),
            Err(error) => Err(error),
        };
        (result, cell.close())
    }

    /// A host that has the code loaded never reads the cache again. Without this, the entries of a
    /// build that is called all day would look unused, and be the first to be dropped.
    fn refresh_cache_if_due(&self) {
        let now = Instant::now();
        let mut next_refresh = self.next_cache_refresh.lock();
        if now < *next_refresh {
            return;
        }
        *next_refresh = now + USE_INTERVAL;
        // Other calls should not wait for the disk.
        drop(next_refresh);
        self.sandbox.note_use(&self.digest);
        if let Some(interpreted) = &self.interpreted {
            self.sandbox.note_use(&interpreted.interpreter.version);
        }
    }

    async fn call_export(
        &self,
        store: &mut Store<Cell>,
        instance: Instance,
        tool: &str,
        args: &Json,
    ) -> wasmtime::Result<Returned> {
        let call_tool = match &self.exports {
            Exports::Plugin { call_tool, .. } => call_tool,
            // This future is boxed so that it adds nothing to the size of a plugin's.
            Exports::Plain(functions) => {
                return Box::pin(functions.call(store, instance, tool, args)).await;
            }
        };
        if let Some(message) = self.load_program(store, instance, false).await? {
            return Ok(Returned::Error(message));
        }
        let function = instance
            .get_typed_func::<(&str, &str), (Result<String, String>,)>(&mut *store, call_tool)?;
        let (outcome,) = function.call_async(store, (tool, args.as_str())).await?;
        Ok(match outcome {
            Ok(text) => Returned::Value(text),
            Err(message) => Returned::Error(message),
        })
    }
}

/// Turns what a tool returned into the call's result or error.
fn check_returned(
    returned: Returned,
    cell: &OpenCell<'_>,
    limits: &Limits,
) -> Result<Json, CallError> {
    match returned {
        Returned::Value(text) => {
            limits.check_result(text.len())?;
            Json::from_text(text).map_err(|error| {
                let message = format!("the result is unusable: {error}");
                CallError::new(CallErrorKind::InvalidOutput, message)
            })
        }
        Returned::Error(message) => {
            let message = excerpt(&message, MAX_ERROR_BYTES);
            Err(CallError::tool(cell.egress().explain(message)))
        }
    }
}

fn listing_failed(error: CallError) -> Error {
    Error::plugin(format!("it failed to list its tools: {}", error.message))
}

impl From<bindings::Tool> for Declared {
    fn from(tool: bindings::Tool) -> Self {
        Self {
            name: tool.name,
            description: tool.description,
            input_schema: tool.input_schema,
            output_schema: tool.output_schema,
            reads: key_patterns(tool.reads),
            writes: key_patterns(tool.writes),
            origins: tool.origins,
            annotations: tool.annotations,
        }
    }
}

fn key_patterns(patterns: Vec<bindings::KeyPattern>) -> Vec<(Scope, String)> {
    patterns
        .into_iter()
        .map(|pattern| (pattern.scope.into(), pattern.key))
        .collect()
}
