//! One piece of the host's work, before it is started.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde::Serialize;
use tokio_util::sync::{CancellationToken, DropGuard};
use toolcell::{Error, ErrorKind, Result};

use crate::convert::to_json;
use crate::outbox::{Payload, payload};

/// Stands for the Python code that started an operation.
#[derive(Clone)]
pub struct Caller {
    pub number: u64,
    pub gave_up: CancellationToken,
    _dropped: Arc<DropGuard>,
}

impl Caller {
    /// `dropped` is cancelled once no task holds the caller.
    pub fn new(number: u64, gave_up: CancellationToken, dropped: CancellationToken) -> Self {
        Self {
            number,
            gave_up,
            _dropped: Arc::new(dropped.drop_guard()),
        }
    }
}

pub type Begin = Box<dyn FnOnce(Caller) -> BoxFuture<'static, Result<Payload>> + Send>;

/// Work that has yet to start.
#[pyclass(frozen)]
pub struct Operation(Mutex<Option<Begin>>);

impl Operation {
    /// Work that sees to its own cancellation.
    pub fn with_caller<F>(begin: impl FnOnce(Caller) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Payload>> + Send + 'static,
    {
        Self(Mutex::new(Some(Box::new(|caller| begin(caller).boxed()))))
    }

    /// Work that is dropped if its caller gives up.
    pub fn new<T>(work: impl Future<Output = Result<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Self::with_caller(|caller| async move {
            match caller.gave_up.run_until_cancelled(work).await {
                Some(outcome) => outcome.map(payload),
                None => Err(Error::new(ErrorKind::Interrupted, "the caller gave up")),
            }
        })
    }

    /// As [`Operation::new`], with the result as JSON text.
    pub fn json<T: Serialize>(work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self::new(async { to_json(&work.await?) })
    }

    pub fn take(&self) -> PyResult<Begin> {
        let begin = self.0.lock().take();
        begin.ok_or_else(|| PyRuntimeError::new_err("the operation was started twice"))
    }
}
