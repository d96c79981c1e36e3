//! The files that a source plugin is made from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::document::FileStamp;
use crate::error::{Error, Result};

/// The most that a plugin's own files may have together. Each call runs them from the start, and a
/// cell with the default memory has room for no more than this.
pub(super) const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// The files that were read, or looked for, while a plugin's code was gathered.
pub(super) struct Inputs {
    /// The real path of the plugin's folder.
    folder: PathBuf,
    /// Each file as it was when it was first noted.
    pub stamps: Vec<FileStamp>,
    /// The real paths of the plugin's own files, whose contents reach the cell.
    pub own_files: Vec<PathBuf>,
    /// The paths in `stamps` and in `own_files`, so that neither list has to be searched.
    watched: HashSet<PathBuf>,
    owned: HashSet<PathBuf>,
    /// The size of all of `own_files`.
    own_bytes: u64,
}

impl Inputs {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            stamps: Vec::new(),
            own_files: Vec::new(),
            watched: HashSet::new(),
            owned: HashSet::new(),
            own_bytes: 0,
        }
    }

    /// Notes a file that need not exist, so that the plugin is loaded again when it changes.
    pub fn watch(&mut self, path: &Path) {
        if self.watched.insert(path.to_owned()) {
            self.stamps.push(FileStamp::of(path));
        }
    }

    /// Notes and watches one of the plugin's own files. It is an error if the plugin may not have it.
    pub fn own(&mut self, path: &Path) -> Result<()> {
        self.watch(path);
        let real_path = path
            .canonicalize()
            .map_err(|error| Error::file("read", path, error))?;
        if !real_path.starts_with(&self.folder) {
            let message = format!(
                "it imports `{}`, which is outside its folder",
                real_path.display()
            );
            return Err(Error::plugin(message).help("move or copy that file into the folder"));
        }
        if is_env_file(&real_path) {
            let message = format!("it imports `{}`, which holds secrets", real_path.display());
            return Err(Error::plugin(message).help("give it settings with `config` or `env`"));
        }
        if self.owned.insert(real_path.clone()) {
            self.own_bytes += real_path.metadata().map_or(0, |file| file.len());
            self.own_files.push(real_path);
        }
        if self.own_bytes > MAX_SOURCE_BYTES {
            let limit = ByteSize(MAX_SOURCE_BYTES);
            let message = format!(
                "with `{}`, its source is over the limit of {limit}",
                path.display()
            );
            return Err(Error::plugin(message)
                .help("move its data to a folder in `dirs`, or use `toolcell build`"));
        }
        Ok(())
    }
}

fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == ".env" || name.starts_with(".env.")
}
