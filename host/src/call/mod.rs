//! The one way to run a tool: locks, approval, hooks, argument and result checks, commit.

mod attempt;
mod hook;
mod native;
mod run;
mod state;
mod tool;
mod toolbox;

use async_trait::async_trait;

pub(crate) use hook::{BoundHook, HookBody};
pub use hook::{Hook, HookEvent, HookPoint, Verdict};
pub use native::FnTool;
pub(crate) use run::{Ran, run, run_hooks};
pub use state::State;
pub(crate) use tool::{Entry, Terms, is_tool_name};
pub use tool::{Tool, ToolSpec};
pub(crate) use toolbox::{Extent, Toolbox};

use crate::error::Result;
use crate::record::Record;
use crate::sandbox::World;
use crate::state::{Access, Source, Values};
use crate::store::Lock;

/// Where calls find their state and leave their outcomes: a stored session, or a test's memory.
#[async_trait]
pub(crate) trait Ledger: Source {
    /// At least the run's `context` keys.
    fn context(&self) -> Values;

    fn world(&self) -> World {
        World::default()
    }

    /// Waits until no other call can touch these keys.
    async fn lock(&self, access: &Access) -> Result<Vec<Lock>>;

    /// Keeps a record and the values that it wrote, together and durably.
    async fn commit(&self, record: &Record, locks: &[Lock]) -> Result<()>;
}
