//! Finds a plugin's own modules: those in its folder that its entry imports, directly or not.

use std::collections::BTreeMap;
use std::path::Path;

use super::imports::{Import, imports_in};
use crate::document::{decode, read_bytes};
use crate::error::Result;
use crate::source::plugin::interpreted::inputs::{Inputs, MAX_SOURCE_BYTES};

/// The text of the entry and of each module that it reaches, by their paths within `folder`.
pub(super) fn reached_from(
    folder: &Path,
    entry: &str,
    inputs: &mut Inputs,
) -> Result<BTreeMap<String, String>> {
    let mut modules = BTreeMap::new();
    let mut to_read = vec![entry.to_owned()];
    while let Some(path) = to_read.pop() {
        if modules.contains_key(&path) {
            continue;
        }
        let file = folder.join(&path);
        inputs.own(&file)?;
        let text = read_source(&file).map_err(|error| error.within(format_args!("`{path}`")))?;
        for import in imports_in(&text, path.ends_with("/__init__.py")) {
            to_read.extend(files_loaded_by(&import, &path, folder, inputs));
        }
        modules.insert(path, text);
    }
    Ok(modules)
}

/// Python reads every kind of line end as `\n`, so a checkout's line ends do not change the digest.
fn read_source(file: &Path) -> Result<String> {
    let bytes = read_bytes(file, MAX_SOURCE_BYTES)?;
    Ok(decode(&bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The files of `folder` that Python would run for an import in the file `importer`.
fn files_loaded_by(
    import: &Import,
    importer: &str,
    folder: &Path,
    inputs: &mut Inputs,
) -> Vec<String> {
    let Some(parts) = full_name(import, importer) else {
        return Vec::new();
    };
    // The interpreter has the SDK. A copy in the folder is there for `toolcell build`.
    if parts.first() == Some(&"toolcell") {
        return Vec::new();
    }

    let mut exists = |path: &str| {
        let file = folder.join(path);
        // A file that is missing is watched too, since making it changes what is imported.
        inputs.watch(&file);
        file.is_file()
    };
    let mut files = Vec::new();
    for length in 1..=parts.len() {
        let stem = parts[..length].join("/");
        let package = format!("{stem}/__init__.py");
        let module = format!("{stem}.py");
        if exists(&package) {
            files.push(package);
        } else if exists(&module) {
            files.push(module);
            break;
        }
    }
    files
}

/// The parts of an import's absolute name. There is none if its dots lead out of every package.
fn full_name<'a>(import: &Import<'a>, importer: &'a str) -> Option<Vec<&'a str>> {
    if import.dots == 0 {
        return Some(import.parts.clone());
    }
    let mut parts: Vec<&str> = importer.split('/').collect();
    if import.dots >= parts.len() {
        return None;
    }
    parts.truncate(parts.len() - import.dots);
    parts.extend(&import.parts);
    Some(parts)
}
