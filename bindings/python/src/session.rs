//! One conversation: its runs, its direct calls and its history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Deserialize;
use tokio::task::block_in_place;
use toolcell::{Attachment, CallRequest, Input, Json, Replay};

use crate::convert::{parse, to_json};
use crate::events::follow;
use crate::operation::Operation;
use crate::outbox::payload;
use crate::runtime::InProcess;

#[pyclass(frozen)]
pub struct Session(pub InProcess<toolcell::Session>);

/// What a session's runs are given.
#[derive(Deserialize)]
pub struct Options {
    user: Option<String>,
    context: BTreeMap<String, Json>,
    state: BTreeMap<String, Json>,
    secrets: BTreeMap<String, String>,
}

impl Session {
    pub fn configure(mut session: toolcell::Session, options: Options) -> toolcell::Session {
        if let Some(user) = options.user {
            session = session.user(user);
        }
        for (key, value) in &options.state {
            session = session.state(key, value);
        }
        for (name, value) in options.secrets {
            session = session.secret(name, value);
        }
        session.context(&options.context)
    }

    fn handle(&self) -> PyResult<toolcell::Session> {
        self.0.get().cloned()
    }
}

/// The classes of `inputs.py`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PythonInput {
    Message(String),
    Resume,
    Approve { id: String, args: Option<Json> },
    Reject { id: String, reason: String },
}

impl From<PythonInput> for Input {
    fn from(input: PythonInput) -> Self {
        match input {
            PythonInput::Message(text) => Self::Message(text),
            PythonInput::Resume => Self::Resume,
            PythonInput::Approve { id, args: None } => Self::approve(id),
            PythonInput::Approve {
                id,
                args: Some(args),
            } => Self::approve_with(id, args),
            PythonInput::Reject { id, reason } => Self::reject_with(id, reason),
        }
    }
}

/// An item of `attachments`.
#[derive(FromPyObject)]
enum Attached {
    Bytes(PyBackedBytes),
    Named(String, PyBackedBytes),
    File(PathBuf),
}

impl Attached {
    fn read(&self) -> toolcell::Result<Attachment> {
        match self {
            Self::Bytes(bytes) => Attachment::from_bytes(bytes),
            Self::Named(name, bytes) => Ok(Attachment::from_bytes(bytes)?.named(name)),
            Self::File(path) => Attachment::from_file(path),
        }
    }
}

/// The arguments of Python's `Session.call`.
#[derive(Deserialize)]
struct PythonCall {
    tool: String,
    args: Json,
    id: Option<String>,
    run: Option<String>,
    approve: bool,
    approved_args: Option<Json>,
    reject: Option<String>,
    answering: Option<String>,
}

impl From<PythonCall> for CallRequest {
    fn from(call: PythonCall) -> Self {
        let mut request = Self::new(call.tool, call.args);
        if let Some(id) = call.id {
            request = request.id(id);
        }
        if let Some(run) = call.run {
            request = request.run(run);
        }
        if let Some(reason) = call.reject {
            request = request.reject(reason);
        } else if let Some(args) = call.approved_args {
            request = request.approve_with(args);
        } else if call.approve {
            request = request.approve();
        }
        if let Some(pending) = call.answering {
            request = request.answering(pending);
        }
        request
    }
}

#[pymethods]
impl Session {
    fn run(
        &self,
        input: &str,
        output_schema: Option<&str>,
        idempotency_key: Option<String>,
        attachments: Vec<Attached>,
        wants_events: bool,
    ) -> PyResult<Operation> {
        let input = Input::from(parse::<PythonInput>(input)?);
        let mut session = self.handle()?;
        if let Some(schema) = output_schema {
            session = session.output_schema(parse(schema)?);
        }
        if let Some(key) = idempotency_key {
            session = session.idempotency_key(key);
        }
        Ok(Operation::with_caller(move |caller| async move {
            // Reading and checking a large file takes a while.
            let read = |attached: Attached| block_in_place(|| attached.read());
            for attachment in Attachment::collect(attachments.into_iter().map(read))? {
                session = session.attach(attachment);
            }
            let run = follow(session.stream(input), caller, wants_events).await?;
            Ok(payload(to_json(&run)?))
        }))
    }

    /// The result is the outcome as JSON, and its text.
    fn call(&self, call: &str) -> PyResult<Operation> {
        let request = CallRequest::from(parse::<PythonCall>(call)?);
        let session = self.handle()?;
        Ok(Operation::new(async move {
            let outcome = session.call(request).await?;
            Ok((to_json(&outcome)?, outcome.text().to_owned()))
        }))
    }

    fn attachment(&self, id: String) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::new(async move {
            Ok(session.attachment(&id).await?.bytes())
        }))
    }

    fn cancel(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move { session.cancel().await }))
    }

    fn exists(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move { session.exists().await }))
    }

    fn transcript(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move { session.transcript().await }))
    }

    fn export(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::new(async move { session.export().await }))
    }

    fn fork(&self, at: String, id: String) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move {
            session.fork(&at, &id).await.map(drop)
        }))
    }

    fn replay(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move {
            Ok(Replay::of(&session).await?.run().await)
        }))
    }

    fn delete(&self) -> PyResult<Operation> {
        let session = self.handle()?;
        Ok(Operation::json(async move { session.delete().await }))
    }
}
