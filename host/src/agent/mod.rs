//! [`Agent`] and [`Session`]: loading and reloading, starting runs, stored state, export and erasure.

mod agent_file;
mod answer;
mod archive;
mod attachments;
mod builder;
mod call_state;
mod describe;
mod erase;
mod for_tests;
mod input;
mod listing;
mod load;
mod models;
mod notes;
mod reload;
mod run_pages;
mod session;
mod standalone;
mod start;
mod stored;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use agent_file::{AddedMcp, AgentFile};
pub use builder::AgentBuilder;
pub use call_state::{Held, KeyChange};
pub use describe::{AgentInfo, ContextInfo, FolderInfo, McpInfo, PluginInfo, SecretInfo, ToolInfo};
pub use input::Input;
pub use listing::{SessionPage, SessionQuery};
pub(crate) use load::{LoadOptions, Loaded};
pub use reload::Watch;
pub use run_pages::{ListedRun, RunPage};
pub use session::Session;
pub use standalone::{CallOutcome, CallRequest};
pub use stored::StoredState;

use crate::error::{Error, ErrorKind, Result};
use crate::run::Setup;
use crate::sandbox::StandIns;
use crate::store::{ForkGuard, Lock, Owner, Store};
use crate::types::{ToolSpec, new_id};

/// A model, its tools, and the store that holds their state. Clones are cheap, and are the same agent.
#[derive(Clone)]
pub struct Agent {
    shared: Arc<Shared>,
    /// How long work that begins from this handle waits for a session's turn. `None` means for ever.
    max_wait: Option<Duration>,
}

struct Shared {
    store: Arc<Store>,
    /// Replaced whole by a reload. Work in flight keeps the one that it began with.
    loaded: Mutex<Arc<Loaded>>,
    reloads: reload::Reloads,
    /// What a test file puts in place of the clock and the network. Other agents have none.
    stand_ins: StandIns,
}

impl Agent {
    /// Opens an agent file and loads its plugins. The database is opened on first use.
    pub async fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        AgentBuilder::from_file(path).build().await
    }

    /// Starts describing an agent in code. Everything that it stores is filed under `name`.
    pub fn builder(name: impl Into<String>) -> AgentBuilder {
        AgentBuilder::named(name.into())
    }

    /// The agent's name.
    pub fn name(&self) -> &str {
        self.store().agent()
    }

    /// The tools that the model is offered now.
    pub fn tools(&self) -> Vec<ToolSpec> {
        self.setup().catalog.toolbox.offered.to_vec()
    }

    /// Checks that a run could start: that any model has its key, that the database can be read, and
    /// that a SQLite file and its folder can be written. It does not migrate the database.
    pub async fn check(&self) -> Result<()> {
        if let Some(model) = &self.loaded().model {
            model.ready()?;
        }
        self.store().check_writable().await?;
        if self.needs_migration().await? {
            return Ok(());
        }
        self.ping().await
    }

    /// Whether the database has an earlier release's format. Any use of it but this and
    /// [`check`](Self::check) migrates it, after which that release cannot use it.
    pub async fn needs_migration(&self) -> Result<bool> {
        self.store().needs_migration().await
    }

    /// Checks that the database can be read.
    pub async fn ping(&self) -> Result<()> {
        self.store().ping().await
    }

    /// Waits for the database to be idle, and holds it so while the process forks.
    ///
    /// Runs in the parent go on once the guard is dropped. The child calls [`ForkGuard::in_child`],
    /// never uses or drops this agent, and may build another on a new runtime.
    #[doc(hidden)]
    pub async fn prepare_to_fork(&self) -> ForkGuard {
        self.store().prepare_to_fork().await
    }

    /// A handle on the session with this id, which begins with its first run.
    pub fn session(&self, id: impl Into<String>) -> Session {
        Session::new(self.clone(), id.into())
    }

    /// A handle on a session with a new id.
    pub fn new_session(&self) -> Session {
        self.session(new_id())
    }

    /// A handle on stored state outside any session: `app` keys and, given a user, theirs.
    pub fn stored(&self) -> StoredState {
        StoredState::new(self.clone(), Owner::default())
    }

    /// The same agent, with a limit on the wait for a session's turn. There is none by default.
    ///
    /// A run, edit or deletion that begins from the result and waits for longer does nothing, and
    /// fails as [`ErrorKind::Busy`]. Other clones of the agent are not affected.
    #[must_use]
    pub fn max_wait(mut self, limit: Duration) -> Self {
        self.max_wait = Some(limit);
        self
    }

    /// Waits for a session's turn, for as long as this handle allows.
    async fn lock_session(&self, session: &str) -> Result<Lock> {
        let locking = self.store().lock_session(session);
        let Some(limit) = self.max_wait else {
            return locking.await;
        };
        let Ok(outcome) = tokio::time::timeout(limit, locking).await else {
            let message = format!(
                "session `{session}` was still in use after {limit:?}, so nothing was done"
            );
            return Err(Error::new(ErrorKind::Busy, message).help("try again, or cancel its run"));
        };
        outcome
    }

    pub(crate) fn new(loaded: Loaded) -> Result<Self> {
        Self::with_stand_ins(loaded, StandIns::default())
    }

    fn with_stand_ins(loaded: Loaded, stand_ins: StandIns) -> Result<Self> {
        let store = Store::new(&loaded.setup.settings.name, loaded.location.clone())
            .map_err(|error| loaded.locate(error.under(&["db"])))?;
        let shared = Arc::new(Shared {
            store: Arc::new(store),
            loaded: Mutex::new(Arc::new(loaded)),
            reloads: reload::Reloads::default(),
            stand_ins,
        });
        Ok(Self {
            shared,
            max_wait: None,
        })
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        self.shared.loaded.lock().clone()
    }

    pub(crate) fn setup(&self) -> Arc<Setup> {
        self.shared.loaded.lock().setup.clone()
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.shared.store
    }
}
