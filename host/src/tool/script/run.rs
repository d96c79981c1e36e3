//! Takes a script from stretch to stretch, and runs the commit points between them.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::Instrument;

use super::running::Running;
use super::stretch::{Script, StretchEnd};
use super::{ScriptWatcher, Scripts};
use crate::error::Result;
use crate::journal::{Record, Seed};
use crate::tool::call::{UncommittedCall, commit_failure, run_tool_call};
use crate::tool::isolation::Isolation;
use crate::tool::{AgentTool, CallEnd, Ledger, Needs, RequestedCall, Toolbox};
use crate::types::{Call, ms_since};

/// Runs a call of `run_python` until it ends or waits. An `Err` means that the store failed.
pub(in crate::tool) async fn run_script(
    toolbox: &Toolbox,
    tool: &AgentTool,
    scripts: &Scripts,
    ledger: &Arc<dyn Ledger>,
    mut request: RequestedCall,
    watcher: &dyn ScriptWatcher,
) -> Result<CallEnd> {
    let started = Instant::now();
    let place = match scripts.cells.take_place().await {
        Ok(place) => place,
        Err(error) => return commit_failure(ledger, &request, error).await,
    };
    let mut waited_ms = ms_since(started);

    let stand_ins = ledger.stand_ins();
    let recorded_seed = request.progress.as_ref().map(|progress| progress.seed);
    let script = Script {
        toolbox,
        tool,
        scripts,
        place: &place,
        watcher,
        seed: recorded_seed
            .or(stand_ins.seed)
            .unwrap_or_else(|| Seed(rand::random())),
        clock: stand_ins.clock,
    };
    let needs = needs_of_stretches(toolbox, &tool.spec.name, &**ledger)?;
    // Only a stretch's first attempt finds the script here. A later one starts it again.
    let paused: Mutex<Option<Running<'_>>> = Mutex::new(None);
    loop {
        let mut isolation = Isolation::begin(ledger, &needs, Some(&tool.hot_keys)).await?;
        let attempt = |guard| script.run_stretch(&request, guard, paused.lock().take());
        let end = match isolation.run(attempt).await? {
            Ok(end) => end,
            Err(deadlock) => {
                StretchEnd::Over(Box::new(UncommittedCall::deadlocked(&request, deadlock)))
            }
        };
        waited_ms += isolation.waited_ms();

        let running = match end {
            StretchEnd::Over(uncommitted) => {
                let (records, outcome) = uncommitted.seal(&request, waited_ms);
                isolation.commit(records).await?;
                if let CallEnd::Finished(traced) = &outcome {
                    for call in &traced.call.calls[request.committed_calls().len()..] {
                        announce(watcher, call);
                    }
                }
                return Ok(outcome);
            }
            StretchEnd::Reached(running, checkpoint) => {
                let record = Record::Checkpoint(checkpoint.clone());
                isolation.commit(vec![record]).await?;
                request.pass_checkpoint(&checkpoint);
                for traced in &checkpoint.calls {
                    announce(watcher, &traced.call);
                }
                running
            }
            StretchEnd::CaughtUp(running) => {
                isolation.commit(Vec::new()).await?;
                running
            }
        };

        *paused.lock() = Some(*running);
        let Some(commit_point) = request.commit_point() else {
            continue;
        };

        let mut calling = pin!(run_commit_point(toolbox, ledger, commit_point, watcher));
        let outcome = tokio::select! {
            biased;
            outcome = &mut calling => outcome?,
            () = place.until_wanted() => {
                // The next stretch starts the script again, as it would after an approval.
                *paused.lock() = None;
                place.give_up();
                calling.await?
            }
        };
        let CallEnd::Finished(traced) = outcome else {
            return Ok(outcome);
        };
        request.pass_commit_point(&traced.call);
        if let Some(running) = paused.lock().as_mut() {
            running.answer(&traced.call);
            continue;
        }
        let waiting_since = Instant::now();
        place.take_again().await;
        waited_ms += ms_since(waiting_since);
    }
}

/// All that a stretch may touch: the keys of the script's hooks, and of every call that is not a commit point.
fn needs_of_stretches(toolbox: &Toolbox, name: &str, ledger: &dyn Ledger) -> Result<Needs> {
    let mut names: Vec<&str> = toolbox.callable_by(name).collect();
    names.retain(|name| toolbox.commit_reason(name).is_none());
    names.push(name);
    // A hook that runs with many of these tools counts once.
    let mut tools = BTreeMap::new();
    for name in names {
        for tool in toolbox.with_hooks(name) {
            tools.insert(std::ptr::from_ref(tool), tool);
        }
    }
    let mut needs = Needs::of(tools.into_values(), ledger)?;
    let access = Arc::make_mut(&mut needs.access);
    for patterns in [&mut access.reads, &mut access.writes] {
        patterns.sort();
        patterns.dedup();
    }
    Ok(needs)
}

async fn run_commit_point(
    toolbox: &Toolbox,
    ledger: &Arc<dyn Ledger>,
    request: RequestedCall,
    watcher: &dyn ScriptWatcher,
) -> Result<CallEnd> {
    watcher.started(&request.call);
    let span = watcher.span(&request.call);
    let running = run_tool_call(toolbox, ledger, &request);
    let outcome = running.instrument(span.clone()).await?;
    if let CallEnd::Finished(traced) = &outcome {
        watcher.attempted(&span, &traced.call);
        watcher.committed(&traced.call);
    }
    Ok(outcome)
}

/// Tells of a call of a stretch. Nobody hears of it sooner, since the stretch might have run again.
fn announce(watcher: &dyn ScriptWatcher, call: &Call) {
    watcher.started(&call.request());
    watcher.committed(call);
}
