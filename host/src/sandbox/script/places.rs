//! Decides how many scripts run at once, and loads the interpreter that they share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::runner::Runner;
use super::{ScriptCell, ScriptInputs};
use crate::error::Result;
use crate::progress::Progress;
use crate::sandbox::{DEFAULT_MAX_CELLS, Interpreter, Sandbox};
use crate::sync::blocking;
use crate::types::CallError;

/// How long a script waits for a place before it asks for one to be given up, and how long a script
/// stands at a commit point before it gives its own up.
const PATIENCE: Duration = Duration::from_secs(1);

/// Finds or makes the interpreter that runs scripts. It blocks.
pub(crate) type FindInterpreter = fn(&Arc<Sandbox>, &Progress) -> Result<Interpreter>;

/// Where the scripts of one engine run.
pub(crate) struct ScriptCells {
    sandbox: Arc<Sandbox>,
    /// It has a permit for each of that sandbox's cells.
    places: Arc<Semaphore>,
    /// Tells one script that stands at a commit point that another has been waiting for a place.
    place_wanted: Notify,
    find_interpreter: FindInterpreter,
    runner: OnceCell<Runner>,
}

/// The right to run one script at a time. A script keeps its place when it has to run again, so it
/// never waits for a cell of its own while it holds a lock.
pub(crate) struct ScriptPlace<'a> {
    cells: &'a ScriptCells,
    runner: &'a Runner,
    /// `None` while the script has given its place up.
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Sandbox {
    /// The cells for scripts that go with this engine. There are as many as it has, up to 64.
    pub fn script_cells(&self, find_interpreter: FindInterpreter) -> Result<Arc<ScriptCells>> {
        let mut script_cells = self.script_cells.lock();
        if let Some(cells) = &*script_cells {
            return Ok(cells.clone());
        }
        let count = self.max_cells.min(DEFAULT_MAX_CELLS);
        let cells = ScriptCells {
            sandbox: Self::new(count)?,
            places: Arc::new(Semaphore::new(count as usize)),
            place_wanted: Notify::new(),
            find_interpreter,
            runner: OnceCell::new(),
        };
        Ok(script_cells.insert(Arc::new(cells)).clone())
    }
}

impl ScriptCells {
    /// Loads the interpreter now. Otherwise the first script does.
    pub async fn prepare(&self, progress: &Progress) -> Result<()> {
        self.runner(progress).await?;
        Ok(())
    }

    /// Waits until fewer scripts run than there are cells for.
    pub async fn take_place(&self) -> Result<ScriptPlace<'_>, CallError> {
        let runner = self.runner(&Progress::default()).await?;
        Ok(ScriptPlace {
            cells: self,
            runner,
            permit: Mutex::new(self.wait_for_permit().await),
        })
    }

    /// The semaphore is never closed, so this always gives a permit.
    async fn wait_for_permit(&self) -> Option<OwnedSemaphorePermit> {
        let mut acquiring = std::pin::pin!(self.places.clone().acquire_owned());
        loop {
            match timeout(PATIENCE, &mut acquiring).await {
                Ok(permit) => return permit.ok(),
                Err(_) => self.place_wanted.notify_one(),
            }
        }
    }

    async fn runner(&self, progress: &Progress) -> Result<&Runner> {
        let load = || {
            let sandbox = self.sandbox.clone();
            let progress = progress.clone();
            let find_interpreter = self.find_interpreter;
            blocking(move || Runner::new(&sandbox, &find_interpreter(&sandbox, &progress)?))
        };
        self.runner.get_or_try_init(load).await
    }
}

impl ScriptPlace<'_> {
    /// Makes a cell for a script, which has yet to run. The place's last cell must have been dropped.
    pub async fn start(&self, inputs: ScriptInputs) -> Result<ScriptCell<'_>, CallError> {
        ScriptCell::open(&self.cells.sandbox, self.runner, inputs).await
    }

    /// Returns when a script that stands at a commit point should give its place up.
    ///
    /// The script that waits may be one which that very call has started, so keeping the place
    /// could leave each of them waiting for the other.
    pub async fn until_wanted(&self) {
        sleep(PATIENCE).await;
        self.cells.place_wanted.notified().await;
    }

    /// Lets another script have the place. The place's last cell must have been dropped.
    pub fn give_up(&self) {
        *self.permit.lock() = None;
    }

    /// Waits for a place again, after [`give_up`](Self::give_up).
    pub async fn take_again(&self) {
        let permit = self.cells.wait_for_permit().await;
        *self.permit.lock() = permit;
    }
}
