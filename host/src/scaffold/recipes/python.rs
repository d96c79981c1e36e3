//! Builds a Python plugin with componentize-py, which has its own virtual environment in the cache.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{OUTPUT, require_sdk, write_wit};
use crate::error::{Error, Result};
use crate::scaffold::build::Build;
use crate::toolchain::python::{
    GET_PYTHON, GUEST_PYTHON_VERSION, REQUIREMENTS, Requirements, Venv, install_for_guest, pydantic,
};
use crate::toolchain::write_embedded;

pub(super) fn compile(build: &Build) -> Result<Vec<u8>> {
    let venv = Venv::install(&build.progress)?;
    let requirements = Requirements::read(&build.folder, |_| ())?;
    let packages = install_requirements(build, &venv, requirements.as_ref())?;
    if let Some(requirements) = &requirements {
        pydantic::warn_if_old(&packages, &requirements.text);
    }
    let time_zones = venv.install_tzdata(&build.progress)?;
    let sdk = find_or_write_sdk(build)?;
    let wit = write_wit(build)?;

    let mut componentize = venv.componentize_py(&build.folder, &wit, "plugin");
    componentize.args(["componentize", "toolcell._component", "-o", OUTPUT]);
    // componentize-py follows no link out of a search path, so the folder that really holds the
    // SDK goes first.
    let sdk_parent = sdk.parent().unwrap_or(&sdk);
    for search_path in [sdk_parent, &build.folder, &packages, &time_zones] {
        componentize.arg("-p").arg(search_path);
    }
    build.exec("making a component of the Python", componentize, GET_PYTHON)?;
    build.read(OUTPUT)
}

/// The real path of the SDK. A plugin with no copy of its own gets the host's, as it does from source.
fn find_or_write_sdk(build: &Build) -> Result<PathBuf> {
    if build.folder.join("toolcell").exists() {
        return require_sdk(build);
    }
    let sdk = build.scratch.join("sdk/toolcell");
    write_embedded("python/sdk", &sdk)?;
    Ok(sdk)
}

/// Installs what `requirements.txt` lists, unless that has been done, and returns the folder that
/// holds the packages.
fn install_requirements(
    build: &Build,
    venv: &Venv,
    requirements: Option<&Requirements>,
) -> Result<PathBuf> {
    let packages = build.scratch.join("packages");
    let digest = requirements.map_or("none", |requirements| &requirements.digest);
    if packages.is_dir() && build.is_done("packages", digest) {
        return Ok(packages);
    }

    // The record is cleared first, so that an installation that fails halfway is done again.
    build.mark_done("packages", "")?;
    make_empty_folder(&packages).map_err(|error| Error::file("empty", &packages, error))?;
    if requirements.is_some() {
        let mut pip = venv.python(&build.folder);
        pip.args(["-m", "pip"]);
        install_for_guest(&mut pip, GUEST_PYTHON_VERSION, &packages);
        pip.args(["--requirement", REQUIREMENTS]);
        build
            .exec("installing requirements.txt", pip, GET_PYTHON)
            .map_err(|error| error.help("only pure-Python packages work in a component"))?;
    }
    build.mark_done("packages", digest)?;
    Ok(packages)
}

fn make_empty_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)
}
