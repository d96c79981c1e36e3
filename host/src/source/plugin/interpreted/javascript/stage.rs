//! A temporary folder of links, in which esbuild sees a plugin the same way wherever it really is.
//!
//! ```text
//! main.js               imports the entry, and offers its exports to the interpreter
//! node_modules/zod      the supplied zod, which is found if the plugin has no other
//! plugin/…              the plugin's modules and sub-folders
//! plugin/node_modules   the plugin's packages, in the cache
//! plugin/toolcell       the supplied SDK
//! ```

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::document::{decode, read_bytes};
use crate::error::{Error, Result};
use crate::source::plugin::interpreted::inputs::{Inputs, MAX_SOURCE_BYTES};
use crate::toolchain::node::real_path;
use crate::toolchain::write_file;

const MODULE_EXTENSIONS: [&str; 9] = ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx", "json"];

pub(super) struct Stage {
    root: TempDir,
    /// The real path of the plugin's folder.
    pub folder: PathBuf,
    /// The folder that has esbuild and the supplied modules.
    pub tools: PathBuf,
    /// The real path of the plugin's `node_modules`, if it has packages.
    packages: Option<PathBuf>,
}

impl Stage {
    pub fn new(entry: &Path, tools: PathBuf, packages: Option<PathBuf>) -> Result<Self> {
        let Some(entry_name) = entry.file_name().and_then(OsStr::to_str) else {
            return Err(Error::plugin("its name is not UTF-8").help("rename it"));
        };
        let stage = Self {
            root: tempfile::tempdir()
                .map_err(|error| Error::file("write in", &env::temp_dir(), error))?,
            folder: entry.parent().unwrap_or(entry).to_owned(),
            tools,
            packages,
        };
        stage.write_main(entry_name)?;
        stage.link_packages()?;
        stage.link_own_files(entry_name)?;
        Ok(stage)
    }

    /// Where esbuild runs. The paths that it reports are relative to this.
    pub fn working_folder(&self) -> PathBuf {
        self.root.path().join("plugin")
    }

    fn write_main(&self, entry_name: &str) -> Result<()> {
        let root = self.root.path();
        let specifier = Value::from(format!("./plugin/{entry_name}"));
        let main = format!("import * as plugin from {specifier};\n__toolcell.offer(plugin);\n");
        write_file(&root.join("main.js"), main)?;
        // These keep esbuild from using the settings of a folder above.
        write_file(&root.join("package.json"), "{}")?;
        write_file(&root.join("tsconfig.json"), "{}")
    }

    fn link_packages(&self) -> Result<()> {
        let supplied = self.tools.join("supplied");
        let plugin = self.working_folder();
        let zod = self.root.path().join("node_modules/zod");
        link(&supplied.join("zod"), &zod)?;
        link(&supplied.join("toolcell"), &plugin.join("toolcell"))?;
        if let Some(packages) = &self.packages {
            link(packages, &plugin.join("node_modules"))?;
        }
        Ok(())
    }

    fn link_own_files(&self, entry_name: &str) -> Result<()> {
        let cannot_read = |error| Error::file("read", &self.folder, error);
        for item in fs::read_dir(&self.folder).map_err(cannot_read)? {
            let name = item.map_err(cannot_read)?.file_name();
            let path = self.folder.join(&name);
            let may_be_imported = !is_left_out(&name) && (is_module(&path) || path.is_dir());
            if may_be_imported || name == entry_name {
                link(&path, &self.working_folder().join(&name))?;
            }
        }
        Ok(())
    }

    /// Checks a file that esbuild has read, by the path that it reported. This is what keeps other
    /// files out of a script, since an import can still climb out of the stage or follow a link.
    pub fn admit(&self, reported: &str, inputs: &mut Inputs) -> Result<()> {
        if reported == "../main.js" {
            return Ok(());
        }
        let real = real_path(&self.working_folder().join(reported))?;
        let is_supplied = real.starts_with(self.tools.join("supplied"));
        let is_in_package = self
            .packages
            .iter()
            .any(|packages| real.starts_with(packages));
        if is_supplied || is_in_package {
            return Ok(());
        }
        if !reported.starts_with("../") {
            // The file may be a link, which could come to lead elsewhere.
            inputs.watch(&self.folder.join(reported));
        }
        inputs.own(&real)?;
        if !is_module(&real) {
            let message = format!("it imports `{}`, which is not a module", real.display());
            let help = "import only JavaScript, TypeScript and JSON; grant other files with `dirs`";
            return Err(Error::plugin(message).help(help));
        }
        require_utf8(&real).map_err(|error| error.within(format_args!("`{reported}`")))
    }
}

/// esbuild would put U+FFFD in a string for each letter of another encoding, and say nothing.
fn require_utf8(file: &Path) -> Result<()> {
    let bytes = read_bytes(file, MAX_SOURCE_BYTES)?;
    // This names the line of a malformed letter, but it accepts UTF-16.
    decode(&bytes)?;
    if str::from_utf8(&bytes).is_err() {
        return Err(Error::plugin("it is UTF-16").help("save the file as UTF-8"));
    }
    Ok(())
}

/// Whether a file or folder is hidden, or is one that the host supplies.
pub(super) fn is_left_out(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || name == "toolcell"
}

pub(super) fn is_module(path: &Path) -> bool {
    let extension = path.extension().and_then(OsStr::to_str);
    extension.is_some_and(|extension| MODULE_EXTENSIONS.contains(&extension))
}

/// Makes a link at `path`, and the folders that lead to it.
pub(super) fn link(target: &Path, path: &Path) -> Result<()> {
    let cannot_write = |error| Error::file("write", path, error);
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(cannot_write)?;
    symlink(target, path).map_err(cannot_write)
}
