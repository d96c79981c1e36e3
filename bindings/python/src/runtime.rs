//! The Tokio runtime of one process, and the values that belong to it.

use std::sync::mpsc::{self, Receiver};

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::runtime::Handle;

use crate::work::Work;
use crate::{logs, outbox};

#[pyclass(frozen)]
pub struct Runtime {
    handle: Handle,
    messages: &'static Mutex<Receiver<outbox::Message>>,
}

#[pymethods]
impl Runtime {
    #[new]
    fn new() -> PyResult<Self> {
        logs::forward_to_python();
        let (sender, messages) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("toolcell")
            .on_thread_start(move || outbox::connect(&sender))
            .enable_all()
            .build()?;
        // Both last as long as the process. A forked child lacks their threads, so it must not
        // drop them.
        Ok(Self {
            handle: Box::leak(Box::new(runtime)).handle().clone(),
            messages: Box::leak(Box::new(Mutex::new(messages))),
        })
    }

    /// Makes the handle for one operation, whose messages will carry `number`.
    fn work(&self, number: u64) -> Work {
        Work::new(self.handle.clone(), number)
    }

    /// Waits for the next message.
    fn receive(&self, py: Python<'_>) -> PyResult<(&'static str, u64, Py<PyAny>)> {
        let message = py
            .detach(|| self.messages.lock().recv())
            .map_err(|_| PyRuntimeError::new_err("the host's threads have stopped"))?;
        Ok((message.subject, message.number, (message.payload)(py)?))
    }
}

/// A value that needs its runtime. A forked child can neither use nor drop it.
pub struct InProcess<T> {
    value: Option<T>,
    runtime: Handle,
    process_id: u32,
}

impl<T> InProcess<T> {
    pub fn new(value: T, runtime: Handle) -> Self {
        Self {
            value: Some(value),
            runtime,
            process_id: std::process::id(),
        }
    }

    pub fn get(&self) -> PyResult<&T> {
        match &self.value {
            Some(value) if self.process_id == std::process::id() => Ok(value),
            _ => Err(PyRuntimeError::new_err(
                "this began before the process forked, so only the parent can go on with it",
            )),
        }
    }

    /// Puts another value on the same runtime.
    pub fn beside<U>(&self, value: U) -> InProcess<U> {
        InProcess::new(value, self.runtime.clone())
    }

    /// Starts a task on the same runtime.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Waits for a short piece of work, and lets other Python threads run meanwhile.
    pub fn wait<F>(&self, py: Python<'_>, work: F) -> F::Output
    where
        F: Future + Send,
        F::Output: Send,
    {
        let runtime = &self.runtime;
        py.detach(|| runtime.block_on(work))
    }
}

impl<T> Drop for InProcess<T> {
    fn drop(&mut self) {
        let value = self.value.take();
        if self.process_id != std::process::id() {
            std::mem::forget(value);
            return;
        }
        // Dropping may spawn a task, as it does to release a lock.
        let _context = self.runtime.enter();
        drop(value);
    }
}
