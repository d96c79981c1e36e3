//! The SDKs for Python and TypeScript have new names. Those for Rust, Go and C have none.

use std::path::PathBuf;

use super::RELEASE;
use crate::support::*;

fn check(name: &str) -> PathBuf {
    root()
        .join("tests/compat")
        .join(RELEASE)
        .join("sdks")
        .join(name)
}

#[test]
fn python() {
    let sdk = root().join("guest-tools/sdk/python");
    let project = Project::empty().with_env("PYTHONPATH", sdk.display());
    Output::of(project.program("python3", &["-B"]).arg(check("python.py"))).succeeded();
}

#[test]
fn typescript() {
    let compiler = root().join("guest-tools/cart-typescript/node_modules/.bin/tsc");
    let mut command = Project::empty().program(compiler.to_str().unwrap(), &["--project", "."]);
    Output::of(command.current_dir(check("typescript"))).succeeded();
}
