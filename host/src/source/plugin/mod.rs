//! Plugins: WebAssembly components whose functions are tools.
//!
//! A plugin becomes an agent's tools in these steps:
//!
//! 1. `settings` holds its table of the agent file, which gives its `address`.
//! 2. `fetch` gets its bytes, and checks them against the pinned SHA-256.
//! 3. `load` compiles it, and `declared` checks the tools that it lists. When `cached_facts`
//!    already knows those tools, `code` puts off loading the native code until the first call.
//! 4. `mount` gives each tool the agent's grants and limits, which `requests` and `folders` check.
//!
//! A source file has no component of its own. `interpreted` does steps 2 and 3 for it.

mod address;
mod cached_facts;
mod code;
mod declared;
mod download;
mod fetch;
mod folders;
mod interpreted;
mod load;
mod mount;
#[cfg(feature = "oci")]
mod oci;
mod requests;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use address::Address;
use code::Code;
pub(crate) use fetch::ComponentFile;
pub(crate) use folders::ProtectedFiles;
pub use interpreted::add_interpreter_to_package;
pub(crate) use interpreted::{
    SourceFiles, has_python_interpreter, is_source_file, python_interpreter,
};
pub(crate) use mount::{MountOptions, Mounted};
pub use settings::PluginSettings;
#[cfg(feature = "mcp")]
pub(super) use {
    address::is_local,
    declared::{MAX_TOOLS, check_tools},
    fetch::parse_pin,
};

use crate::error::Result;
use crate::progress::Progress;
use crate::sandbox::Sandbox;
use crate::types::ToolSpec;

/// A checked component or source file, and what it offers and asks for.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Plugin {
    /// The SHA-256 of its file, in hexadecimal. That of a source plugin covers its modules, its
    /// packages and the version of its interpreter.
    pub digest: String,
    /// Its tools.
    pub tools: Vec<ToolSpec>,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The exported functions that could not become tools.
    pub skipped: Vec<SkippedFunction>,
    /// The names of the interfaces and functions that it exports.
    #[serde(skip)]
    exports: Vec<String>,
    #[serde(skip)]
    code: Arc<Code>,
    /// Whether every tool's schemas are known to compile.
    #[serde(skip)]
    schemas_checked: bool,
    #[serde(skip)]
    files: Vec<PathBuf>,
}

/// A function of a plain component that has no JSON form.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedFunction {
    /// The function's name.
    pub name: String,
    /// Why it is not a tool.
    pub reason: String,
}

impl Plugin {
    /// Fetches, compiles and checks the plugin at a path, an `https://` URL or an `oci://`
    /// reference.
    pub async fn open(source: &str, progress: &Progress) -> Result<Self> {
        let sandbox = Sandbox::new(1)?;
        let plugin = Self::load_unpinned(&sandbox, Path::new(source), progress).await?;
        // Loading allows a faulty tool, which an agent could leave out. Here every tool counts.
        if let Err(error) = plugin.unrestricted_tools() {
            return Err(error.within(format_args!("cannot load `{source}`")));
        }
        Ok(plugin)
    }

    /// The files on which a source plugin depends, including those that it looked for and did not
    /// find. A component has none.
    #[doc(hidden)]
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Publishes the plugin at `path` to an `oci://` reference, and returns its SHA-256.
    #[cfg(feature = "oci")]
    pub async fn push(path: &str, url: &str, progress: &Progress) -> Result<String> {
        use crate::error::Error;
        use crate::sandbox::Limits;

        let Address::Oci(reference) = Address::parse(url)? else {
            let error = Error::invalid(format!("`{url}` is not an `oci://` reference"));
            return Err(error.help("write it as `oci://registry.example.com/team/cart:1.0`"));
        };
        let address = Address::parse(path)?;
        if matches!(address, Address::Source(_)) {
            let message = format!("`{path}` is a source file, and only a component can be pushed");
            return Err(Error::invalid(message)
                .help("run `toolcell build` on its folder, and push that folder"));
        }
        let limits = Limits::default();
        let file = address.fetch(None, limits.component, progress).await?;
        let sandbox = Sandbox::new(1)?;
        let plugin = Self::compile(&sandbox, &file, &limits)
            .await
            .map_err(|error| address.cannot_load(error))?;

        progress.report(&format!("pushing to {url}"), None);
        oci::push(&reference, file.bytes, &plugin).await?;
        Ok(plugin.digest)
    }
}
