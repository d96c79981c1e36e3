//! Finds test files, and the agents and sources that they lead to.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::config::{Settings, read_agent_file};
use crate::error::Result;
use crate::scaffold::{Language, is_generated, walk_error};

/// Searches a folder and those in it. Links to folders are not followed.
pub(super) fn test_files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| !is_generated(&lower_case_name(entry)));
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry.map_err(|error| walk_error(folder, &error))?;
        let name = lower_case_name(&entry);
        let has_test_name = name.ends_with(".test.toml") || name.ends_with(".test.json");
        if has_test_name && !entry.file_type().is_dir() {
            paths.push(entry.into_path());
        }
    }
    Ok(paths)
}

fn lower_case_name(entry: &DirEntry) -> String {
    entry.file_name().to_string_lossy().to_lowercase()
}

/// Reads an agent file, and loads none of its plugins.
pub(super) fn read_settings(agent_file: &Path) -> Result<Settings> {
    let document = read_agent_file(agent_file)?;
    Settings::parse(&document).map_err(|error| document.locate(error))
}

/// The folder that `plugin` is built from, if it is a `plugin.wasm` beside its source.
pub(super) fn source_folder(plugin: &Path) -> Option<&Path> {
    if !plugin.ends_with("plugin.wasm") {
        return None;
    }
    let folder = match plugin.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    Language::of(folder).is_some().then_some(folder)
}
