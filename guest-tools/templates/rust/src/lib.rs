//! The tools of my-plugin.

use toolcell_sdk::{Result, state, tool};

/// Add to this conversation's count, and return the total.
#[tool(writes = "session:count")]
fn count(
    /// How much to add.
    #[default(1)]
    by: i64,
) -> Result<i64> {
    state::session().edit("count", |total| *total += by)
}

#[cfg(test)]
mod tests;
