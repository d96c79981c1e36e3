//! The smallest stateful plugin: one tool saves a name, and another reads it back.

use toolcell_sdk::{Context, Result, state, tool};

/// Save the user's name.
#[tool(writes = "session:name")]
fn set_name(
    /// The name that the user gave.
    name: String,
) -> Result<String> {
    state::session().set("name", &name)?;
    Ok(name)
}

/// Read the user's saved name.
#[tool(reads = "session:name", read_only)]
fn read_name() -> Result<String> {
    state::session().get("name")?.context("no name is saved")
}
