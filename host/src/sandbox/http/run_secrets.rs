//! The secrets that a caller gives for one run. They stay in memory, and only their names are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderValue;

use crate::error::{Error, Result};

const MAX_SECRETS: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 16 << 10;

/// Values by name. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub(crate) struct RunSecrets(Arc<BTreeMap<String, String>>);

impl RunSecrets {
    /// Adds or replaces a secret. No error quotes a value, or a bad name, which may be a misplaced value.
    pub fn insert(&mut self, name: &str, value: &str) -> Result<()> {
        check_secret_name(name)?;
        let value = value.trim();
        if value.len() > MAX_VALUE_BYTES {
            let message = format!("the secret `{name}` is over the limit of 16 KiB");
            return Err(Error::invalid(message));
        }
        if value.is_empty() || HeaderValue::from_str(value).is_err() {
            let message =
                format!("the secret `{name}` is empty, or holds a character that a header cannot");
            return Err(Error::invalid(message));
        }
        if self.0.len() == MAX_SECRETS && !self.0.contains_key(name) {
            let message = format!("a run may be given at most {MAX_SECRETS} secrets");
            return Err(Error::invalid(message));
        }
        Arc::make_mut(&mut self.0).insert(name.to_owned(), value.to_owned());
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Checks that the secrets with which a run began have all been given again.
    pub fn check_given_again(&self, names: &[String]) -> Result<()> {
        let Some(name) = names.iter().find(|name| !self.0.contains_key(*name)) else {
            return Ok(());
        };
        let message = format!(
            "the run began with the secret `{name}`, which is never stored, so it must be given again"
        );
        Err(Error::invalid(message).local_help(format!("add `--secret {name}=VARIABLE`")))
    }
}

pub(super) fn check_secret_name(name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(is_allowed) {
        return Err(Error::invalid(format!(
            "a secret's name must be 1 to {MAX_NAME_BYTES} letters, digits, `_` or `-`"
        )));
    }
    Ok(())
}
