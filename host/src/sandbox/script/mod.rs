//! The cells in which a model's scripts run. `toolchain/scripts.wit` describes their interfaces.
//!
//! 1. A script takes one of the `places`. Scripts have an engine and a pool of their own, so they
//!    can never use up the cells that their calls need.
//! 2. The `runner` hands its code to the interpreter.
//! 3. It then runs as a `coroutine`. [`ScriptCell::next`] runs it until it asks for a call over its
//!    `link`, and it stands still until it has its answer. The caller makes the call meanwhile, in
//!    another cell.

mod coroutine;
mod link;
mod places;
mod runner;

pub(crate) use coroutine::{EarlierRun, ScriptCell, ScriptInputs, ScriptStep};
pub(super) use link::{ScriptLink, add_script_host};
pub(crate) use places::{ScriptCells, ScriptPlace};

pub(super) const SCRIPT_HOST: &str = "toolcell:plugin/script-host@0.1.0";
pub(super) const SCRIPT_RUNNER: &str = "toolcell:plugin/script-runner@0.1.0";
