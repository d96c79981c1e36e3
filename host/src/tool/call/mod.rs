//! One call, from its request to its commit.
//!
//! 1. Find the tool, and check the arguments.
//! 2. Lock the `user` and `app` keys that must be held from the start (see `isolation`). Other keys
//!    belong to the session, whose lock the run already holds.
//! 3. Run the `before_call` hooks, which may change the arguments or reject the call.
//! 4. If the call needs an approval that it does not have, journal that it waits, and stop.
//! 5. Run the tool, and then the `after_call` hooks.
//! 6. Confirm that nothing which the call read has changed, or else go back to step 3.
//! 7. Commit the call's record and its writes together, and release the locks.
//!
//! A call of `run_python` may commit more than once. `script` takes it through the same steps.

mod hooks;
mod request;
mod steps;
mod uncommitted;

use std::sync::Arc;

pub(crate) use request::{Approval, FinishedHooks, RequestedCall};
pub(super) use steps::CallSteps;
pub(super) use uncommitted::UncommittedCall;

use super::attempt::Attempt;
use super::isolation::Isolation;
use super::script::run_script;
use super::{AgentTool, Ledger, Needs, ScriptWatcher, Toolbox};
use crate::error::Result;
use crate::journal::TracedCall;
use crate::types::{CallError, CallErrorKind, ToolCall};

pub(crate) enum CallEnd {
    /// The call has been committed.
    Finished(Arc<TracedCall>),
    /// The call needs approval, and the journal says so.
    Waiting,
}

/// Runs one call and commits its outcome. An `Err` means that the store failed, not the tool.
pub(crate) async fn run_call(
    toolbox: &Toolbox,
    ledger: &Arc<dyn Ledger>,
    request: RequestedCall,
    watcher: &dyn ScriptWatcher,
) -> Result<CallEnd> {
    if let Some(scripts) = toolbox.scripts_of(&request.call.tool)
        && let Ok(tool) = find_and_check(toolbox, &request.call)
    {
        // The future is boxed so that other calls need not make room for it.
        return Box::pin(run_script(toolbox, tool, scripts, ledger, request, watcher)).await;
    }
    run_tool_call(toolbox, ledger, &request).await
}

/// Runs a call that is not a script.
pub(super) async fn run_tool_call(
    toolbox: &Toolbox,
    ledger: &Arc<dyn Ledger>,
    request: &RequestedCall,
) -> Result<CallEnd> {
    let tool = match find_and_check(toolbox, &request.call) {
        Ok(tool) => tool,
        Err(error) => return commit_failure(ledger, request, error).await,
    };
    let needs = Needs::of(toolbox.with_hooks(&request.call.tool), &**ledger)?;
    let mut isolation = Isolation::begin(ledger, &needs, Some(&tool.hot_keys)).await?;
    let attempt = |guard| {
        let attempt = Attempt::of_call(toolbox, guard, request);
        CallSteps::new(toolbox, tool, attempt, request).run()
    };
    let uncommitted = match isolation.run(attempt).await? {
        Ok(uncommitted) => uncommitted,
        Err(deadlock) => UncommittedCall::deadlocked(request, deadlock),
    };
    let (records, outcome) = uncommitted.seal(request, isolation.waited_ms());
    isolation.commit(records).await?;
    Ok(outcome)
}

/// Ends a call that cannot be run.
pub(super) async fn commit_failure(
    ledger: &Arc<dyn Ledger>,
    request: &RequestedCall,
    error: CallError,
) -> Result<CallEnd> {
    let (records, outcome) = UncommittedCall::failed(request, error).seal(request, 0.0);
    ledger.commit(records, &[]).await?;
    Ok(outcome)
}

pub(super) fn find_and_check<'a>(
    toolbox: &'a Toolbox,
    call: &ToolCall,
) -> Result<&'a AgentTool, CallError> {
    let tool = toolbox.find(&call.tool)?;
    if let Some(why) = &call.broken {
        return Err(CallError::new(CallErrorKind::InvalidArgs, why));
    }
    tool.check_args(&call.args)?;
    Ok(tool)
}
