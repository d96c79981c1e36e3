//! What the caller gives to a cell: its state, its permissions, its limits and any stand-ins.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;

use super::{Limits, Network, Origin, Readings, RunSecrets, Sender};
use crate::journal::Seed;
use crate::types::{CallError, Json, Refusal, Scope};

/// Everything that one cell is made from, apart from its component.
pub(crate) struct CellInputs<'a> {
    pub host: Arc<dyn Host>,
    pub permissions: &'a Arc<Permissions>,
    pub limits: &'a Limits,
    pub stand_ins: &'a StandIns,
}

/// The call that a cell runs in, as the guest sees it.
///
/// A [`Refusal`] is the guest's own fault. The guest is told, and may carry on.
///
/// A fault of the host, such as a dead database, never reaches the guest. The method that meets one
/// does not return. The caller drops the future of [`Component::call`](super::Component::call)
/// instead, which stops the cell.
///
/// The future of any method may be dropped before it is done. Each `wasi:http` request has a task
/// of its own, so `begin_effect` may also run while the guest does, or twice at once.
#[async_trait]
pub(crate) trait Host: Send + Sync {
    /// Reads a key, or lists keys if `key` ends in `*`.
    async fn get(&self, scope: Scope, key: &str) -> Result<Option<Json>, Refusal>;

    /// Writes a key through its reducer, or deletes it if `value` is `None`.
    async fn set(&self, scope: Scope, key: &str, value: Option<String>) -> Result<(), Refusal>;

    /// Writes a key without going through its reducer.
    async fn replace(&self, scope: Scope, key: &str, value: String) -> Result<(), Refusal>;

    /// Journals that the call is about to change something outside. The sandbox calls this before
    /// each change, and makes the change only after it has returned `Ok`.
    async fn begin_effect(&self) -> Result<(), Refusal>;

    /// The secrets that the call's run was given.
    fn secrets(&self) -> RunSecrets {
        RunSecrets::default()
    }

    /// Says whether the guest is being kept waiting for a lock, if that can happen.
    fn lock_waits(&self) -> Option<watch::Receiver<bool>> {
        None
    }

    /// Is told whether the call can get no cell until some guest gets the lock that it waits for.
    async fn set_starved(&self, _is_starved: bool) -> Result<(), Refusal> {
        Ok(())
    }
}

/// The host of a cell that has no state and may have no effect. It refuses with this message.
pub(super) struct NoState(pub &'static str);

#[async_trait]
impl Host for NoState {
    async fn get(&self, _: Scope, _: &str) -> Result<Option<Json>, Refusal> {
        Err(Refusal::denied(self.0))
    }

    async fn set(&self, _: Scope, _: &str, _: Option<String>) -> Result<(), Refusal> {
        Err(Refusal::denied(self.0))
    }

    async fn replace(&self, _: Scope, _: &str, _: String) -> Result<(), Refusal> {
        Err(Refusal::denied(self.0))
    }

    async fn begin_effect(&self) -> Result<(), Refusal> {
        Err(Refusal::denied(self.0))
    }
}

/// What one tool may use, apart from state.
pub(crate) struct Permissions {
    /// The origins that the tool asks for. A request needs one of these as well as a grant.
    pub asked: Vec<Origin>,
    /// The plugin's granted origins, its secrets and its connections.
    pub network: Arc<Network>,
    pub folders: Vec<Folder>,
    /// The names and values of the guest's environment variables.
    pub env: Vec<(String, String)>,
}

impl Permissions {
    /// Permits no origin, folder or variable.
    pub fn nothing() -> Self {
        Self {
            asked: Vec::new(),
            network: Arc::default(),
            folders: Vec::new(),
            env: Vec::new(),
        }
    }
}

/// A folder of the host, and where the guest finds it.
#[derive(Debug, Clone)]
pub(crate) struct Folder {
    pub host: PathBuf,
    pub guest: String,
    pub write: bool,
}

/// What a test or a replay puts in place of real clocks, random numbers and servers.
#[derive(Clone, Default)]
pub(crate) struct StandIns {
    pub clock: Option<Readings>,
    pub seed: Option<Seed>,
    /// Answers HTTP requests in place of the network. A cell with stubs gets no folders either.
    pub stubs: Option<Arc<dyn Sender>>,
    /// Whether the origins that the tool asks for count as granted. This applies only with stubs,
    /// so it never opens the real network.
    pub grant_asked: bool,
    /// Answers the calls of MCP servers' tools. No cell sees it.
    pub mcp_stubs: Option<Arc<dyn McpAnswers>>,
}

/// Stands in for an agent's MCP servers.
pub(crate) trait McpAnswers: Send + Sync {
    fn answer(&self, tool: &str, args: &Json) -> Result<Json, CallError>;
}
