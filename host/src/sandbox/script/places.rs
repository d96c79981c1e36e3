//! Decides how many scripts run at once, and loads the interpreter that they share.

use std::sync::Arc;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::runner::Runner;
use super::{ScriptCell, ScriptInputs};
use crate::error::Result;
use crate::progress::Progress;
use crate::sandbox::{DEFAULT_MAX_CELLS, Interpreter, Sandbox};
use crate::sync::blocking;
use crate::types::CallError;

/// Finds or makes the interpreter that runs scripts. It blocks.
pub(crate) type FindInterpreter = fn(&Arc<Sandbox>, &Progress) -> Result<Interpreter>;

/// Where the scripts of one engine run.
pub(crate) struct ScriptCells {
    sandbox: Arc<Sandbox>,
    /// It has a permit for each of that sandbox's cells.
    places: Semaphore,
    find_interpreter: FindInterpreter,
    runner: OnceCell<Runner>,
}

/// The right to run one script at a time. A script keeps its place when it has to run again, so it
/// never waits for a cell of its own while it holds a lock.
pub(crate) struct ScriptPlace<'a> {
    sandbox: &'a Sandbox,
    runner: &'a Runner,
    _permit: SemaphorePermit<'a>,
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
            places: Semaphore::new(count as usize),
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
            sandbox: &self.sandbox,
            runner,
            _permit: self.places.acquire().await.map_err(CallError::tool)?,
        })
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
        ScriptCell::open(self.sandbox, self.runner, inputs).await
    }
}
