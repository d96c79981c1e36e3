//! Reads files, turns their bytes into text, and works out how one file names another.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::line_number;
use crate::error::{Error, Result};

/// Reads a whole file. A file of more than `max` bytes is refused before it is read.
pub(crate) fn read_bytes(path: &Path, max: u64) -> Result<Vec<u8>> {
    let failed = |error| Error::file("read", path, error);
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    if size > max {
        return Err(too_large(path, max));
    }

    // A pipe, or a file that is growing, can hold more than its metadata says.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max.saturating_add(1))
        .read_to_end(&mut bytes)
        .map_err(failed)?;
    if bytes.len() as u64 > max {
        return Err(too_large(path, max));
    }
    Ok(bytes)
}

fn too_large(path: &Path, max: u64) -> Error {
    let cause = format!("it is over the limit of {}", ByteSize(max));
    Error::file("read", path, cause)
}

/// Decodes UTF-8, or the UTF-16 that a byte-order mark announces.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let message = format!("line {} is not UTF-8 text", line_number(&text, offset));
        return Err(Error::config(message).help("save the file as UTF-8"));
    }
    Ok(text)
}

/// The path by which the file at `from` would name the file at `target`.
pub(crate) fn relative_to(from: &Path, target: &Path) -> Result<String> {
    let from_folder = real_folder(from)?;
    let mut folder = real_folder(target)?;

    // Folders that share only the root are unlikely to move together, so that path stays absolute.
    if share_more_than_the_root(&from_folder, &folder)
        && let Some(relative) = pathdiff::diff_paths(&folder, &from_folder)
    {
        folder = relative;
    }

    let path = folder.join(target.file_name().unwrap_or_default());
    match path.to_str() {
        Some(text) => Ok(text.to_owned()),
        None => Err(Error::file("name", target, "its path is not UTF-8")),
    }
}

/// The absolute path of a file's folder, with links resolved. The file itself need not exist.
fn real_folder(file: &Path) -> Result<PathBuf> {
    let failed = |error| Error::file("find the folder of", file, error);
    let absolute = std::path::absolute(file).map_err(failed)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    folder.canonicalize().map_err(failed)
}

/// Whether two absolute paths are in the same top-level folder.
fn share_more_than_the_root(first: &Path, second: &Path) -> bool {
    let top_folder = first.components().nth(1);
    top_folder.is_some() && top_folder == second.components().nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_text_is_refused_with_its_line() {
        assert_eq!(decode("\u{feff}café".as_bytes()).unwrap(), "café");
        let error = decode(b"one\ntwo\ncaf\xe9").unwrap_err();
        assert_eq!(error.message(), "line 3 is not UTF-8 text");
    }

    #[test]
    fn a_path_is_relative_unless_only_the_root_is_shared() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("agent")).unwrap();
        std::fs::create_dir(root.join("plugins")).unwrap();
        let agent = root.join("agent/agent.toml");
        let beside = root.join("agent/cart.wasm");
        let apart = root.join("plugins/cart.wasm");

        assert_eq!(relative_to(&agent, &beside).unwrap(), "cart.wasm");
        assert_eq!(relative_to(&agent, &apart).unwrap(), "../plugins/cart.wasm");
        let from_root = relative_to(Path::new("/agent.toml"), &apart).unwrap();
        assert_eq!(from_root, apart.to_str().unwrap());
    }
}
