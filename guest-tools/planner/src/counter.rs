//! A counter that starts at 0.

use toolcell_sdk::{Context, Result, state, tool};

/// Add to the counter, and return its new value.
#[tool(writes = "session:counter")]
fn increment(
    /// How much to add.
    #[default(1)]
    by: i64,
) -> Result<i64> {
    state::session().try_edit("counter", |counter: &mut i64| {
        *counter = counter.checked_add(by).context("the counter is full")?;
        Ok(())
    })
}

/// Read the counter.
#[tool(reads = "session:counter", read_only)]
fn read_counter() -> Result<i64> {
    Ok(state::session().get("counter")?.unwrap_or(0))
}
