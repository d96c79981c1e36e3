//! The native half of the Python package. `python/toolcell/_library` is the other half.
//!
//! No thread of the host ever takes the GIL, so busy Python code cannot hold up a commit or a lease.
//! Python starts an [`Operation`](operation::Operation), and one Python thread reads what comes
//! of it from the [`outbox`]: its events, its calls of Python functions, and its outcome. A caller
//! that blocks and wants no events takes the outcome itself. Data crosses as JSON text.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod builder;
mod callbacks;
mod convert;
mod events;
mod invocation;
mod logs;
mod operation;
mod outbox;
mod runtime;
mod session;
mod stored;
mod work;

#[pyo3::pymodule]
mod native {
    use std::ffi::OsString;
    use std::io::Write;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        agent::{Agent, ForkGuard},
        builder::Builder,
        invocation::Invocation,
        operation::Operation,
        runtime::Runtime,
        session::Session,
        stored::Stored,
        work::Work,
    };

    #[pyfunction]
    fn set_library_file(path: PathBuf) {
        toolcell::set_library_file(path);
    }

    #[pyfunction]
    fn add_interpreter_to_package(py: Python<'_>) -> PyResult<()> {
        py.detach(toolcell::add_interpreter_to_package)
            .map_err(crate::convert::exception)
    }

    #[pyfunction]
    fn run_command_line(py: Python<'_>, args: Vec<OsString>) -> u8 {
        let status = py.detach(|| toolcell::run_command_line(args));
        // Python's exit does not flush Rust's buffer. A closed pipe has been dealt with already.
        let _ = std::io::stdout().flush();
        status
    }
}
