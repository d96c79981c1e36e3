//! Release 0.1.0, which is commit f9ec9c3.

// What is deprecated must still work.
#![allow(deprecated)]

mod commands;
mod environment;
mod files;
mod http;
mod library;
mod sdks;
mod wit;

use std::path::PathBuf;

use super::shared::{Fixture, plugin};
use crate::support::*;

const RELEASE: &str = "v0_1_0";

fn folder() -> PathBuf {
    root().join("tests/compat").join(RELEASE)
}

/// An export, without the two parts that a later release may change.
fn lasting_part(mut export: Value) -> Value {
    assert!(export["version"].is_u64());
    export["journal"].as_array_mut().unwrap().clear();
    export
}
