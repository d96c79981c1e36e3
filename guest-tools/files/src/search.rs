//! Finds lines, with a bound on how much is returned.

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Result, tool};

use crate::folder::{Folder, Kind};

const MAX_MATCHES: usize = 100;
/// The most characters shown of one line.
const MAX_LINE: usize = 200;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Found {
    pub matches: Vec<Match>,
    /// Whether there are more matches than these. A narrower query or path finds them.
    pub truncated: bool,
    /// How many entries were passed over: links, and what is not text, too large or unreadable.
    pub skipped: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Match {
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    /// The line. A long one is cut around the match, with "…" at each cut.
    pub text: String,
}

/// Find the lines that contain some text, ignoring case, in a file or all the files under a folder.
#[tool(read_only)]
pub fn search_files(
    /// The text to find. It is not a pattern.
    #[schemars(length(min = 1))]
    query: String,
    /// Where to look; everywhere by default.
    #[default(String::new())]
    path: String,
) -> Result<Found> {
    let folder = Folder::open()?;
    let path = folder.relative(&path)?;
    let query = fold(&query);
    let mut found = Found::default();
    if !folder.locate(&path).is_dir() {
        found.search(&path, &folder.text(&path)?, &query);
        return Ok(found);
    }

    // A stack, so each folder's entries go on it last first.
    let mut waiting = folder.entries(&path)?;
    waiting.reverse();
    while !found.truncated
        && let Some(entry) = waiting.pop()
    {
        if entry.kind == Kind::Folder
            && let Ok(entries) = folder.entries(&entry.path)
        {
            waiting.extend(entries.into_iter().rev());
        } else if entry.kind == Kind::File
            && let Ok(text) = folder.text(&entry.path)
        {
            found.search(&entry.path, &text, &query);
        } else {
            found.skipped += 1;
        }
    }
    Ok(found)
}

impl Found {
    fn search(&mut self, path: &str, text: &str, query: &str) {
        for (index, line) in text.lines().enumerate() {
            let folded = fold(line);
            let Some(offset) = folded.find(query) else {
                continue;
            };
            if self.matches.len() == MAX_MATCHES {
                self.truncated = true;
                return;
            }
            self.matches.push(Match {
                path: path.into(),
                line: index + 1,
                text: excerpt(line, folded[..offset].chars().count()),
            });
        }
    }
}

/// Lower case, one character for one, so that a place in the result is a place in the text.
fn fold(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().unwrap_or(c);
    text.chars().map(lower).collect()
}

/// The part of a line around its character number `at`.
fn excerpt(line: &str, at: usize) -> String {
    let spare = line.chars().count().saturating_sub(MAX_LINE);
    let start = at.saturating_sub(MAX_LINE / 4).min(spare);
    let text: String = line.chars().skip(start).take(MAX_LINE).collect();
    let mark = |cut| if cut { "…" } else { "" };
    format!("{}{text}{}", mark(start > 0), mark(start < spare))
}
