//! JSON Schema checks, with errors that a model can act on.

use std::sync::Arc;

use serde_json::Value;

use crate::error::{Error, Result, excerpt};
use crate::record::Json;

/// How many of a value's faults are reported.
const MAX_FAULTS: usize = 3;

/// A compiled schema. It resolves only internal `$ref`s.
#[derive(Debug, Clone)]
pub(crate) struct Schema(Arc<jsonschema::Validator>);

impl Schema {
    pub fn new(schema: &Json) -> Result<Self> {
        let validator = jsonschema::options().offline().build(&schema.to()?);
        validator
            .map(|validator| Self(validator.into()))
            .map_err(|error| Error::config(format!("not a usable JSON Schema: {}", describe(&error))))
    }

    /// Says what is wrong with `value`, if anything.
    pub fn check(&self, value: &Json) -> Result<(), String> {
        let value: Value = value.to().map_err(|error| error.to_string())?;
        if self.0.is_valid(&value) {
            return Ok(());
        }
        Err(self.0.iter_errors(&value).take(MAX_FAULTS).map(|error| describe(&error)).collect::<Vec<_>>().join("; "))
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let fault = excerpt(&error.masked_with(excerpt(&error.instance().to_string(), 60)).to_string(), 300);
    match error.instance_path().as_str() {
        "" => fault,
        path => format!("at {}: {fault}", excerpt(path, 100)),
    }
}
