//! The granted folder. The host keeps a tool inside it; the checks here give the model better errors.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Context, Error, Result, bail, ensure, state};

/// A file is read whole, and must fit a cell's default memory with room to spare.
const MAX_FILE_MIB: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub path: String,
    pub kind: Kind,
    /// A file's size.
    pub bytes: Option<u64>,
}

/// Its methods take paths that `relative` has given.
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn open() -> Result<Self> {
        let root: PathBuf = state::config().get("root")?.unwrap_or("/data".into());
        ensure!(
            root.is_dir(),
            "no folder is granted: the agent file needs `dirs = [{{ host = \"…\", guest = {root:?} }}]`"
        );
        Ok(Self { root })
    }

    /// The plainest spelling of a path from the model. The top folder's is empty.
    pub fn relative(&self, path: &str) -> Result<String> {
        let given = Path::new(path);
        let mut plain = PathBuf::new();
        for part in given.strip_prefix(&self.root).unwrap_or(given).components() {
            match part {
                Component::Normal(name) => plain.push(name),
                Component::CurDir => {}
                Component::ParentDir if plain.pop() => {}
                _ => bail!("`{path}` is outside the folder; give a path such as `notes/today.md`"),
            }
        }
        Ok(plain.to_string_lossy().into())
    }

    pub fn locate(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// What a folder holds, sorted by name. Links are not followed.
    pub fn entries(&self, path: &str) -> Result<Vec<Entry>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let kind = match metadata.file_type() {
                kind if kind.is_file() => Kind::File,
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_symlink() => Kind::Link,
                _ => Kind::Other,
            };
            let path = Path::new(path).join(entry.file_name());
            Ok(Entry {
                path: path.to_string_lossy().into(),
                kind,
                bytes: (kind == Kind::File).then_some(metadata.len()),
            })
        };
        let mut entries: Vec<Entry> = fs::read_dir(self.locate(path))
            .and_then(|entries| entries.map(describe).collect())
            .map_err(explain)
            .with_context(|| format!("cannot list `{path}`"))?;
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        read_text(&self.locate(path)).with_context(|| format!("cannot read `{path}`"))
    }
}

fn read_text(file: &Path) -> Result<String> {
    let metadata = fs::metadata(file).map_err(explain)?;
    ensure!(!metadata.is_dir(), "it is a folder; use `list_files`");
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(
        metadata.len() <= MAX_FILE_MIB << 20,
        "it is over {MAX_FILE_MIB} MiB"
    );
    match String::from_utf8(fs::read(file).map_err(explain)?) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => bail!("it is not UTF-8 text"),
    }
}

/// Words the common failures for a model, which has no use for an error's number.
pub fn explain(error: io::Error) -> Error {
    Error::msg(match error.kind() {
        ErrorKind::NotFound => "it does not exist",
        ErrorKind::IsADirectory => "it is a folder",
        ErrorKind::NotADirectory | ErrorKind::AlreadyExists => "a file is where a folder should be",
        ErrorKind::PermissionDenied => {
            "permission is denied, as for a write to a read-only folder or a link that leads outside"
        }
        _ => return error.into(),
    })
}
