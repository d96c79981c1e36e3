//! Lists, reads, searches and writes the text files in one folder.
//!
//! ```toml
//! [plugins.files]
//! path = "files/plugin.wasm"
//! dirs = [{ host = "notes", guest = "/data", write = true }]
//! # config = { root = "/data" }    # for another guest folder
//! ```

mod folder;
mod search;

use std::fs;

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Context, Result, ensure, tool};

use crate::folder::{Entry, Folder};

const MAX_ENTRIES: usize = 500;

#[derive(Debug, Serialize, JsonSchema)]
struct Listing {
    entries: Vec<Entry>,
    /// The `start` of the entries left out, or null if there are none.
    next: Option<usize>,
}

/// List a folder's files and folders, by name.
#[tool(read_only)]
fn list_files(
    /// The folder; the top one by default.
    #[default(String::new())]
    path: String,
    /// How many entries to skip.
    #[default(0)]
    start: usize,
) -> Result<Listing> {
    let folder = Folder::open()?;
    let entries = folder.entries(&folder.relative(&path)?)?;
    let end = start.saturating_add(MAX_ENTRIES);
    Ok(Listing {
        next: (end < entries.len()).then_some(end),
        entries: entries.into_iter().skip(start).take(MAX_ENTRIES).collect(),
    })
}

#[derive(Debug, Serialize, JsonSchema)]
struct Piece {
    text: String,
    /// How many characters come before this piece.
    start: usize,
    /// The `start` of the next piece, or null after the last.
    next: Option<usize>,
    /// How many characters the file has.
    total: usize,
}

/// Read a text file. To read on, call again with `next` as `start`.
#[tool(read_only)]
fn read_file(
    /// The file, such as "notes/today.md".
    path: String,
    /// How many characters to skip.
    #[default(0)]
    start: usize,
    /// The most characters to return.
    #[default(20_000)]
    #[schemars(range(min = 1, max = 100_000))]
    length: usize,
) -> Result<Piece> {
    let folder = Folder::open()?;
    let text = folder.text(&folder.relative(&path)?)?;
    let total = text.chars().count();
    ensure!(
        start <= total,
        "`start` is {start}, but `{path}` has {total} characters"
    );
    let end = start.saturating_add(length);
    Ok(Piece {
        text: text.chars().skip(start).take(length).collect(),
        start,
        next: (end < total).then_some(end),
        total,
    })
}

#[derive(Debug, Serialize, JsonSchema)]
struct Written {
    path: String,
    bytes: usize,
}

/// Write a text file, replacing all that it held. Missing folders are made.
#[tool(annotations(destructiveHint = true, idempotentHint = true))]
fn write_file(
    /// The file, such as "notes/today.md".
    path: String,
    /// Its whole content.
    text: String,
) -> Result<Written> {
    let folder = Folder::open()?;
    let path = folder.relative(&path)?;
    ensure!(!path.is_empty(), "`path` must name a file");
    let file = folder.locate(&path);
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&file, &text))
        .map_err(folder::explain)
        .with_context(|| format!("cannot write `{path}`"))?;
    let bytes = text.len();
    Ok(Written { path, bytes })
}

#[cfg(test)]
mod tests;
