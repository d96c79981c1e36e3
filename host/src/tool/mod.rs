//! The one way to run a tool, wherever it comes from.
//!
//! [`run_call`] takes a call from its request to its commit. The loop, MCP, `toolcell call`, tests
//! and replays all use it, and differ only in the [`Ledger`] that they give it.

mod agent_tool;
mod attachments;
mod attempt;
mod call;
mod context;
mod hook;
mod isolation;
mod run_hooks;
mod script;
mod terms;
mod toolbox;
mod trace;

use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use agent_tool::{AgentTool, SchemaCheck, ToolBody};
pub(crate) use call::{Approval, CallEnd, FinishedHooks, RequestedCall, run_call};
pub(crate) use context::CallContext;
pub(crate) use hook::BoundHook;
pub use hook::{HookEvent, Verdict};
pub(crate) use run_hooks::run_hooks;
pub(crate) use script::{
    RUN_PYTHON, ScriptWatcher, Scripts, Unwatched, add_account, replay_script,
};
pub use terms::Locking;
pub(crate) use terms::{Outside, Terms};
pub(crate) use toolbox::{Needs, Toolbox};

use crate::error::Result;
use crate::journal::Record;
use crate::sandbox::{RunSecrets, StandIns};
use crate::state::{Access, Playback, SharedReads, StateReader};
use crate::store::Lock;
use crate::types::{CallError, Json, Values};

/// What a tool gives: a value, or the error that the model is told.
pub(crate) type ToolResult = Result<Json, CallError>;

/// What hooks decide: a replacement for their point's value, if they make one, or a rejection.
pub(crate) type HookVerdict = Result<Option<Json>, CallError>;

/// Where calls find their state and leave their outcomes: a stored session, or a test's memory.
#[async_trait]
pub(crate) trait Ledger: Send + Sync {
    /// The run's `context` keys, from which the tenants in grants are taken.
    fn context(&self) -> Values;

    /// The secrets that the run was given.
    fn secrets(&self) -> RunSecrets;

    /// What a test puts in place of the clock, random numbers and the network.
    fn stand_ins(&self) -> StandIns {
        StandIns::default()
    }

    /// What a replay puts in place of today's rules.
    fn playback(&self) -> Option<Arc<Playback>> {
        None
    }

    /// Where one attempt at a call reads from. It may read ahead, so it is replaced after each new lock.
    fn reader(self: Arc<Self>) -> Arc<dyn StateReader>;

    // The methods for locks do nothing by default, which suits a ledger that has one call at a time.

    /// Waits until no other call can touch these keys.
    async fn lock(&self, _: &Access) -> Result<Vec<Lock>> {
        Ok(Vec::new())
    }

    /// Locks these keys, unless that would mean waiting.
    async fn try_lock(&self, _: &Access) -> Result<Option<Vec<Lock>>> {
        Ok(Some(Vec::new()))
    }

    /// Locks more keys for a call that holds some and has had an effect. `None` means a deadlock.
    async fn lock_late(&self, _: &Access, _held: &[Lock]) -> Result<Option<Vec<Lock>>> {
        Ok(Some(Vec::new()))
    }

    /// Says, until the result is released, that the call which holds these locks can get no cell.
    async fn mark_starved(&self, _held: &[Lock]) -> Result<Option<Lock>> {
        Ok(None)
    }

    /// Whether all that a call read is so now, at one moment.
    async fn still_holds(&self, _: &SharedReads) -> Result<bool> {
        Ok(true)
    }

    /// Keeps records and the values that they wrote, together and durably.
    async fn commit(&self, records: Vec<Record>, locks: &[Lock]) -> Result<()>;
}
