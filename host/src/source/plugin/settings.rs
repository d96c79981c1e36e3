//! The settings of one plugin, as a `[plugins.NAME]` table or a Rust program gives them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Address;
use crate::error::{Error, Result};
use crate::sandbox::Limits;
use crate::source::setters::tool_setters;
use crate::tool::Locking;
use crate::types::Json;

/// Where a plugin is, and what it is granted: a `[plugins.NAME]` table of the agent file.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginSettings {
    pub(crate) path: Option<PathBuf>,
    pub(crate) url: Option<String>,
    pub(crate) sha256: Option<String>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) prefix: String,
    pub(crate) read: Vec<String>,
    pub(crate) write: Vec<String>,
    pub(crate) http: Vec<String>,
    pub(crate) dirs: Vec<Dir>,
    pub(crate) secrets: Vec<SecretSetting>,
    pub(crate) config: BTreeMap<String, Json>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) limits: Limits,
    pub(crate) approve: Vec<String>,
    pub(crate) lock: Locking,
}

/// An item of `dirs`: a folder of the host, and the path at which the plugin finds it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dir {
    pub host: PathBuf,
    pub guest: String,
    #[serde(default)]
    pub write: bool,
}

/// An item of `secrets`: a header that the host adds to the plugin's requests for one origin.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretSetting {
    pub origin: String,
    pub header: String,
    pub value: String,
}

/// Leaves the value out, so that it cannot reach a log.
impl std::fmt::Debug for SecretSetting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} for {}", self.header, self.origin)
    }
}

impl PluginSettings {
    /// The component or the source in a file, granted nothing.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self {
            path: Some(path.into()),
            ..Self::default()
        }
    }

    /// The component at an `https://` URL or `oci://` reference, which must have this SHA-256.
    pub fn url(url: impl Into<String>, sha256: impl Into<String>) -> Self {
        Self {
            url: Some(url.into()),
            sha256: Some(sha256.into()),
            ..Self::default()
        }
    }

    /// Refuses any component but the one with this SHA-256.
    #[must_use]
    pub fn sha256(mut self, digest: impl Into<String>) -> Self {
        self.sha256 = Some(digest.into());
        self
    }

    tool_setters!();

    /// Grants reading of a key or pattern.
    #[must_use]
    pub fn read(mut self, pattern: impl Into<String>) -> Self {
        self.read.push(pattern.into());
        self
    }

    /// Grants reading and writing of a key or pattern.
    #[must_use]
    pub fn write(mut self, pattern: impl Into<String>) -> Self {
        self.write.push(pattern.into());
        self
    }

    /// Grants requests to an origin, such as `https://api.example.com` or
    /// `https://*.example.org/v2/`.
    #[must_use]
    pub fn http(mut self, origin: impl Into<String>) -> Self {
        self.http.push(origin.into());
        self
    }

    /// Grants a folder, which the plugin finds at `guest`.
    #[must_use]
    pub fn dir(mut self, host: impl Into<PathBuf>, guest: impl Into<String>, write: bool) -> Self {
        self.dirs.push(Dir {
            host: host.into(),
            guest: guest.into(),
            write,
        });
        self
    }

    /// Has the host add a header, unseen by the plugin, to requests for one exact origin.
    /// `${VAR}` works in `value`, and so does `{secret:NAME}`, for what
    /// [`Session::secret`](crate::Session::secret) gives.
    #[must_use]
    pub fn secret(
        mut self,
        origin: impl Into<String>,
        header: impl Into<String>,
        value: impl Into<String>,
    ) -> Self {
        self.secrets.push(SecretSetting {
            origin: origin.into(),
            header: header.into(),
            value: value.into(),
        });
        self
    }

    /// Sets a key of its `config` scope.
    #[must_use]
    pub fn config(mut self, key: impl Into<String>, value: serde_json::Value) -> Self {
        self.config.insert(key.into(), Json::from_value(&value));
        self
    }

    /// Sets an environment variable, which the plugin sees. `${VAR}` works in `value`.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets how much each of its calls may use.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets which keys its calls lock, if they can reach outside.
    #[must_use]
    pub fn lock(mut self, locking: Locking) -> Self {
        self.lock = locking;
        self
    }

    /// Resolves the plugin's relative paths against `folder`.
    pub(crate) fn rebase(&mut self, folder: &Path) {
        if let Some(path) = &self.path {
            self.path = Some(folder.join(path));
        }
        for dir in &mut self.dirs {
            dir.host = folder.join(&dir.host);
        }
    }

    /// Where the component is. Exactly one of `path` and `url` must be set.
    pub(crate) fn address(&self) -> Result<Address> {
        match (&self.path, &self.url) {
            (Some(path), None) => Ok(Address::of_file(path.clone())),
            (None, Some(url)) => self
                .remote_address(url)
                .map_err(|error| error.under(&["url"])),
            _ => Err(Error::config("a plugin needs either a `path` or a `url`")),
        }
    }

    fn remote_address(&self, url: &str) -> Result<Address> {
        if self.sha256.is_none() {
            let error = Error::config("a plugin's `url` needs a `sha256`");
            return Err(error.help("`toolcell add URL` finds it and writes both"));
        }
        let address = Address::parse(url)?;
        if matches!(address, Address::Path(_) | Address::Source(_)) {
            let error = Error::config(format!("`{url}` is not a URL"));
            return Err(error.help("for a file, use `path`"));
        }
        Ok(address)
    }
}
