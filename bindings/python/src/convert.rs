//! JSON text and errors, on their way between Python and the host.

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolcell::{Error, ErrorKind, Json, Refusal};

mod python {
    pyo3::import_exception!(toolcell, Refusal);
}

pub fn parse<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| match text.parse::<Json>() {
        // `Json` names a lone surrogate, which serde_json reports as a broken escape.
        Err(clearer) => exception(clearer),
        Ok(_) => exception(invalid(&error)),
    })
}

pub fn to_json(value: &impl Serialize) -> toolcell::Result<String> {
    serde_json::to_string(value).map_err(|error| invalid(&error))
}

/// The message leaves out the position, which is in text that the user never saw.
fn invalid(error: &serde_json::Error) -> Error {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    Error::new(ErrorKind::Invalid, message.trim_end_matches(&position))
}

/// The exception of `errors.py` that stands for an error.
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| match exception_value(py, &error) {
        Ok(value) => PyErr::from_value(value),
        Err(failure) => failure,
    })
}

pub fn exception_value<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let arguments = (name_of(&error.kind()), error.to_string());
    py.import("toolcell._library.errors")?
        .call_method1("of_kind", arguments)
}

pub fn refusal(refusal: Refusal) -> PyErr {
    python::Refusal::new_err((name_of(&refusal.kind), refusal.message))
}

/// What JSON calls a variant that has no fields.
fn name_of(variant: &impl Serialize) -> Option<String> {
    Some(Json::new(variant).ok()?.to_text().into_owned())
}
