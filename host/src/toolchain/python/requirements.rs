//! Reads a plugin's `requirements.txt`, well enough to tell whether pip has anything new to do.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::GUEST_PYTHON_VERSION;
use crate::document::read_bytes;
use crate::error::Result;
use crate::types::sha256;

pub(crate) const REQUIREMENTS: &str = "requirements.txt";

/// The most that a list of requirements may have, and a file that one names, such as a wheel.
const MAX_LIST_BYTES: u64 = 16 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// A `requirements.txt` that lists something.
pub(crate) struct Requirements {
    pub text: String,
    /// A digest of it and of the files that it names, such as wheels and other lists.
    pub digest: String,
}

impl Requirements {
    /// Reads the file in `folder`, and gives `None` if that is missing or has only comments.
    ///
    /// `note` is given each file on which the outcome depends, before that file is read.
    pub fn read(folder: &Path, mut note: impl FnMut(&Path)) -> Result<Option<Self>> {
        let first = folder.join(REQUIREMENTS);
        note(&first);
        if !first.is_file() {
            return Ok(None);
        }
        let text = read_list(&first)?;
        if words_in(&text).next().is_none() {
            return Ok(None);
        }

        let mut hasher = Sha256::new();
        hasher.update(GUEST_PYTHON_VERSION);
        let mut files = vec![first];
        let mut done = 0;
        while let Some(file) = files.get(done).cloned() {
            done += 1;
            note(&file);
            hasher.update(sha256(&read_bytes(&file, MAX_FILE_BYTES)?));
            for named in files_named_by(&file)? {
                if !files.contains(&named) {
                    files.push(named);
                }
            }
        }
        let digest = format!("{:x}", hasher.finalize());
        Ok(Some(Self { text, digest }))
    }
}

/// The real paths of the files that this one names, if it is a list of requirements.
fn files_named_by(file: &Path) -> Result<Vec<PathBuf>> {
    let is_list = file
        .extension()
        .is_none_or(|ending| ending == "txt" || ending == "in");
    if !is_list {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for word in words_in(&read_list(file)?) {
        if let Ok(named) = file.with_file_name(without_option(word)).canonicalize()
            && named.is_file()
        {
            files.push(named);
        }
    }
    Ok(files)
}

/// Gives `base.txt` for `--requirement=base.txt` and for `-rbase.txt`.
fn without_option(word: &str) -> &str {
    if word.starts_with("--") {
        return word.split_once('=').map_or(word, |(_, value)| value);
    }
    let value = word.strip_prefix("-r").or(word.strip_prefix("-c"));
    value.unwrap_or(word)
}

/// The words of a list, without its comments.
fn words_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(['\r', '\n']).flat_map(|line| {
        let words = line.split_whitespace();
        words.take_while(|word| !word.starts_with('#'))
    })
}

/// A list may be in any encoding that pip takes, so bytes that are not UTF-8 are no error.
fn read_list(file: &Path) -> Result<String> {
    let bytes = read_bytes(file, MAX_LIST_BYTES)?;
    let (text, _encoding, _is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}
