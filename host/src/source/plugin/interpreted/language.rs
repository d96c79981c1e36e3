//! What the host needs to know of a language, to run plugins from its source files.

use std::collections::BTreeMap;
use std::path::Path;

use super::Inputs;
use super::javascript::JavaScript;
use super::python::{Packages, Python};
use crate::error::Result;
use crate::progress::Progress;
use crate::toolchain::embedded;

const LANGUAGES: [&dyn Language; 2] = [&Python, &JavaScript];

/// A language that has an interpreter. The methods that take a [`Progress`] block.
pub(super) trait Language: Sync {
    /// What bundles and messages call it.
    fn name(&self) -> &'static str;

    /// How the names of its files end, without the dot.
    fn extensions(&self) -> &'static [&'static str];

    /// Everything that its interpreter is made from, apart from the WIT. The interpreter's version
    /// is a hash of this.
    fn interpreter_inputs(&self) -> Vec<&'static [u8]>;

    /// Makes the interpreter. `scratch` is a new folder, which has only `interpreter.wit` in it.
    fn make_interpreter(&self, scratch: &Path, progress: &Progress) -> Result<Vec<u8>>;

    /// Whether its interpreter turns files into bytecode.
    fn compiles(&self) -> bool;

    /// Gathers a plugin's code. `entry` is a real path, and its parent is the plugin's folder.
    ///
    /// Every file that the outcome depends on is noted in `inputs`, even if the outcome is an error.
    fn collect(&self, entry: &Path, inputs: &mut Inputs, progress: &Progress) -> Result<Collected>;
}

/// A plugin's code. It must be the same wherever the plugin's folder is.
pub(super) struct Collected {
    /// Which of `files` has the tools.
    pub entry: String,
    /// The text of each file, by its path.
    pub files: BTreeMap<String, String>,
    pub packages: Option<Packages>,
}

/// The language that a file's name says it is in.
pub(super) fn language_of(file: &Path) -> Option<&'static dyn Language> {
    let extension = file.extension()?.to_str()?;
    LANGUAGES
        .into_iter()
        .find(|language| language.extensions().contains(&extension))
}

/// The ending of a language that a file's name has, but for its upper-case letters.
pub(super) fn ending_in_other_case(file: &Path) -> Option<&'static str> {
    let extension = file.extension()?;
    let mut endings = LANGUAGES.iter().flat_map(|language| language.extensions());
    let found = endings.find(|ending| extension.eq_ignore_ascii_case(ending));
    found.copied().filter(|ending| extension != *ending)
}

pub(super) fn language_named(name: &str) -> Option<&'static dyn Language> {
    LANGUAGES
        .into_iter()
        .find(|language| language.name() == name)
}

/// The path and the text of each file in an embedded folder.
pub(super) fn contents_of(folder: &str) -> Vec<&'static [u8]> {
    let mut contents = Vec::new();
    for file in embedded(folder) {
        contents.push(file.path.as_bytes());
        contents.push(file.text.as_bytes());
    }
    contents
}
