//! Turns the `requirements.txt` beside a plugin into installed packages.
//!
//! pip chooses the versions once. The cache then remembers its choice until the file changes.

use std::fs;
use std::path::Path;

use super::Packages;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::source::plugin::interpreted::Inputs;
use crate::toolchain::python::{GUEST_PYTHON_VERSION, REQUIREMENTS, Requirements, pydantic};
use crate::toolchain::{in_cache, replace_file};
use crate::types::Json;

/// The packages of the plugin in `folder`, which are installed now if they have not been.
pub(super) fn packages_of(
    folder: &Path,
    inputs: &mut Inputs,
    progress: &Progress,
) -> Result<Option<Packages>> {
    let Some(requirements) = Requirements::read(folder, |file| inputs.watch(file))? else {
        return Ok(None);
    };

    let choice_file = in_cache("packages")?.join(format!("{}.json", requirements.digest));
    if let Some(packages) = earlier_choice(&choice_file) {
        return Ok(Some(packages));
    }
    let arguments = ["--requirement", REQUIREMENTS];
    let packages = Packages::install(&arguments, GUEST_PYTHON_VERSION, folder, progress)?;
    pydantic::warn_if_old(&packages.folder()?, &requirements.text);
    replace_file(&choice_file, Json::wrap(&packages)?.as_str().as_bytes())
        .map_err(|error| Error::file("write", &choice_file, error))?;
    Ok(Some(packages))
}

fn earlier_choice(choice_file: &Path) -> Option<Packages> {
    let packages: Packages = serde_json::from_slice(&fs::read(choice_file).ok()?).ok()?;
    packages.is_installed().then_some(packages)
}
