//! componentize-py and pip, which have a virtual environment of their own in the cache.

pub(crate) mod pydantic;
mod requirements;

use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use requirements::{REQUIREMENTS, Requirements};

use super::{command, exec, install_once};
use crate::error::Result;
use crate::progress::Progress;

pub(crate) const COMPONENTIZE_PY_VERSION: &str = "0.25.1";
/// The version of the Python inside a component that this componentize-py makes.
pub(crate) const GUEST_PYTHON_VERSION: &str = "3.14";
/// The version of the time zone database that the SDK keeps in a component.
pub(crate) const TZDATA_VERSION: &str = "2026.6";
pub(crate) const GET_PYTHON: &str = "install Python 3.11 or later, as with \
    `apt-get install python3 python3-venv` or `brew install python`";

/// The virtual environment.
pub(crate) struct Venv {
    folder: PathBuf,
}

impl Venv {
    /// Makes the virtual environment, unless that has been done.
    pub fn install(progress: &Progress) -> Result<Self> {
        let name = format!("componentize-py-{COMPONENTIZE_PY_VERSION}");
        let folder = install_once(&name, |folder| install_componentize_py(folder, progress))?;
        Ok(Self { folder })
    }

    /// Starts a command of componentize-py, for a world of the WIT in the file `wit`.
    pub fn componentize_py(&self, folder: &Path, wit: &Path, world: &str) -> Command {
        let mut componentize = command(self.folder.join("bin/componentize-py"), folder);
        // Setting this keeps componentize-py from searching the user's own virtual environment.
        componentize.env("VIRTUAL_ENV", &self.folder);
        componentize.args(["--quiet", "-w", world]);
        componentize.arg("-d").arg(wit);
        componentize
    }

    /// Installs the package that `ZoneInfo` reads, and returns the folder that holds it.
    pub fn install_tzdata(&self, progress: &Progress) -> Result<PathBuf> {
        install_once(&format!("tzdata-{TZDATA_VERSION}"), |folder| {
            let mut pip = self.python(folder);
            pip.args(["-m", "pip"]);
            install_for_guest(&mut pip, GUEST_PYTHON_VERSION, folder);
            // `--upgrade` replaces what an interrupted installation left.
            pip.arg("--upgrade");
            pip.arg(format!("tzdata=={TZDATA_VERSION}"));
            exec(progress, "installing the time zones", pip, GET_PYTHON)?;
            Ok(())
        })
    }

    /// Starts a command of its Python, which imports nothing from `folder`.
    pub fn python(&self, folder: &Path) -> Command {
        let mut python = command(self.folder.join("bin/python"), folder);
        python.arg("-I");
        python
    }
}

/// Gives pip the arguments that install pure-Python wheels in `target`, for a guest's Python.
pub(crate) fn install_for_guest(pip: &mut Command, python_version: &str, target: &Path) {
    pip.args(["install", "--quiet", "--disable-pip-version-check"])
        .arg("--no-compile")
        .args(["--only-binary", ":all:"])
        .args(["--platform", "any"])
        .args(["--python-version", python_version])
        .arg("--target")
        .arg(target);
}

fn install_componentize_py(folder: &Path, progress: &Progress) -> Result<()> {
    let doing = format!("installing componentize-py {COMPONENTIZE_PY_VERSION}");

    let mut python = command("python3", folder);
    python.args(["-m", "venv"]).arg(folder);
    // Debian's Python fails here if `python3-venv` is missing, so any failure gets the help.
    exec(progress, &doing, python, GET_PYTHON).map_err(|error| error.help(GET_PYTHON))?;

    let mut pip = command(folder.join("bin/python"), folder);
    pip.args(["-m", "pip", "install"]);
    pip.args(["--quiet", "--disable-pip-version-check"]);
    pip.arg(format!("componentize-py=={COMPONENTIZE_PY_VERSION}"));
    exec(progress, &doing, pip, GET_PYTHON)?;
    Ok(())
}
