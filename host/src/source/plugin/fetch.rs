//! Gets a component's bytes from its address, and checks them against their pin.
//!
//! A pin is the SHA-256 that the agent file says a component must have.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::Address;
use super::cached_facts::SettledFile;
use super::download::download;
use super::interpreted::{Bundle, SourceFiles, check_ending};
use crate::document::read_bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::Progress;
use crate::sandbox::{Cache, Component, Sandbox};
use crate::store::{Head, Store};
use crate::sync::blocking;
use crate::types::{is_sha256, sha256};

/// The contents of a component's file, or a source plugin's [`Bundle`]. A clone shares the bytes.
#[derive(Clone)]
pub(crate) struct ComponentFile {
    pub bytes: Bytes,
    /// The SHA-256 of the bytes, in hexadecimal.
    pub digest: String,
}

impl ComponentFile {
    /// Hashes the bytes, which blocks.
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self {
            digest: sha256(&bytes),
            bytes: bytes.into(),
        }
    }

    /// A component that was compiled before, if the compile cache still has it.
    pub async fn from_cache(sandbox: &Arc<Sandbox>, digest: &str) -> Option<Self> {
        let sandbox = sandbox.clone();
        let digest = digest.to_owned();
        blocking(move || {
            let bytes = sandbox.kept(&digest)?.into();
            Some(Self { bytes, digest })
        })
        .await
    }

    /// A component that the database keeps for a session's waiting run.
    pub async fn from_store(store: &Store, head: &Head, digest: &str) -> Result<Option<Self>> {
        let Some(bytes) = store.build(head, digest).await? else {
            return Ok(None);
        };
        let file = blocking(move || Self::new(bytes)).await;
        if file.digest != digest {
            let message = format!(
                "the database is damaged: its copy of the build {digest} has the SHA-256 {}",
                file.digest
            );
            return Err(Error::new(ErrorKind::Store, message)
                .help("resume the session on a host that has that build, or cancel its run"));
        }
        Ok(Some(file))
    }

    /// Compiles the component, and leaves both it and its native code in the compile cache.
    pub async fn compile(&self, sandbox: &Arc<Sandbox>) -> Result<Component> {
        if Bundle::is_in(self) {
            let bundle = Bundle::parse(self)?;
            return bundle.load(self, sandbox, &Progress::default()).await;
        }
        let sandbox = sandbox.clone();
        let file = self.clone();
        let component = blocking(move || sandbox.compile(&file.bytes, &file.digest)).await?;
        if component.is_interpreter() {
            return Err(Error::plugin("it is an interpreter, not a plugin"));
        }
        Ok(component)
    }
}

impl Address {
    /// The SHA-256 that [`Address::fetch`] would give, if that is known without reading the
    /// component.
    pub(super) fn cached_digest(&self, pin: Option<&str>, max_bytes: usize) -> Option<String> {
        // A malformed pin is left for `fetch` to report.
        let pin = pin.map(parse_pin).transpose().ok()?;
        match self {
            Self::Path(path) => {
                let file = SettledFile::at(path)?;
                if file.size() > max_bytes as u64 {
                    return None;
                }
                let digest = file.cached_digest()?;
                let fits_pin = pin.is_none_or(|pin| pin == digest);
                fits_pin.then_some(digest)
            }
            _ => {
                let pin = pin?;
                let size = Cache::downloads().size(&pin)?;
                (size <= max_bytes).then_some(pin)
            }
        }
    }

    /// Reads or downloads the component. A download is cached under its SHA-256, so a pinned
    /// component is downloaded only once.
    pub(crate) async fn fetch(
        &self,
        pin: Option<&str>,
        max_bytes: usize,
        progress: &Progress,
    ) -> Result<ComponentFile> {
        if let Self::Source(entry) = self {
            let entry = entry.clone();
            let progress = progress.clone();
            let files = blocking(move || SourceFiles::gather(&entry, &progress)).await;
            return files.bundle(pin, max_bytes);
        }
        let file = self.fetch_component(pin, max_bytes, progress).await?;
        // Loading a bundle installs the packages that it names, so only the host may make one.
        if Bundle::is_in(&file) {
            let error = Error::plugin("it is not a WebAssembly component");
            return Err(self.cannot_load(error));
        }
        Ok(file)
    }

    async fn fetch_component(
        &self,
        pin: Option<&str>,
        max_bytes: usize,
        progress: &Progress,
    ) -> Result<ComponentFile> {
        let pin = pin.map(parse_pin).transpose()?;
        let pin = pin.as_deref();
        if let Some(file) = self.fetch_from_disk(pin, max_bytes).await? {
            self.check_pin(&file, pin)?;
            return Ok(file);
        }

        let bytes = download(self, max_bytes, progress).await.map_err(|why| {
            Error::plugin(format!("cannot download `{self}`: {why}")).under(&["url"])
        })?;
        let file = blocking(move || ComponentFile::new(bytes)).await;
        self.check_pin(&file, pin)?;

        let copy = file.clone();
        blocking(move || Cache::downloads().put(&copy.digest, &copy.bytes)).await;
        Ok(file)
    }

    /// Reads the component's file, or an earlier download. `None` means that it must be downloaded.
    async fn fetch_from_disk(
        &self,
        pin: Option<&str>,
        max_bytes: usize,
    ) -> Result<Option<ComponentFile>> {
        if let Self::Path(path) = self {
            let path = path.clone();
            let file = blocking(move || read_file(&path, max_bytes))
                .await
                .map_err(|error| error.with_kind(ErrorKind::Plugin).under(&["path"]))?;
            return Ok(Some(file));
        }
        let Some(pin) = pin else {
            return Ok(None);
        };
        let pin = pin.to_owned();
        Ok(blocking(move || read_earlier_download(&pin, max_bytes)).await)
    }

    pub(super) fn check_pin(&self, file: &ComponentFile, pin: Option<&str>) -> Result<()> {
        let digest = &file.digest;
        match pin.map(parse_pin).transpose()? {
            Some(pin) if pin != *digest => {
                let message = format!("`{self}` has the SHA-256 {digest}, not the pinned {pin}");
                Err(Error::plugin(message)
                    .help(
                        "if you trust the new build, `toolcell add` it again; \
                         while you work on the plugin, you can delete its `sha256` instead",
                    )
                    .under(&["sha256"]))
            }
            _ => Ok(()),
        }
    }
}

/// Reads a component, and caches its SHA-256 so that the next process need not read it.
fn read_file(path: &Path, max_bytes: usize) -> Result<ComponentFile> {
    check_ending(path)?;
    if path.ends_with("plugin.wasm") && !path.exists() {
        let error = Error::file("read", path, "it does not exist");
        return Err(error.help(format!("make it with `{}`", build_command(path))));
    }
    // The file is looked at before it is read, so that a change during the read is noticed.
    let settled = SettledFile::at(path);
    let file = ComponentFile::new(read_bytes(path, max_bytes as u64)?);
    if let Some(settled) = settled {
        settled.cache_digest(&file.digest)?;
    }
    Ok(file)
}

/// The command that builds the `plugin.wasm` at `path`.
fn build_command(path: &Path) -> String {
    let folder = path.parent().unwrap_or(path).to_string_lossy();
    if folder.is_empty() {
        return "toolcell build".to_owned();
    }
    let quoted = shlex::try_quote(&folder).unwrap_or_default();
    format!("toolcell build {quoted}")
}

fn read_earlier_download(digest: &str, max_bytes: usize) -> Option<ComponentFile> {
    let bytes = Cache::downloads().get(digest)?;
    if bytes.len() > max_bytes {
        return None;
    }
    Some(ComponentFile::new(bytes))
}

/// Returns a pin as 64 lower-case hexadecimal digits.
pub(crate) fn parse_pin(pin: &str) -> Result<String> {
    let digest = pin.trim().trim_start_matches("sha256:").to_lowercase();
    if !is_sha256(&digest) {
        return Err(Error::config(format!("`{pin}` is not a SHA-256"))
            .help("give the 64 hexadecimal digits that `toolcell inspect` shows")
            .under(&["sha256"]));
    }
    Ok(digest)
}
