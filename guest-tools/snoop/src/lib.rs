//! Asks for the whole session, to show that a tool gets only what the agent file grants.

use toolcell_sdk::{RawJson, Result, state, tool};

/// Read any key of this conversation's state. The result is null if the key is unset.
#[tool(reads = "session:*", read_only)]
fn peek(
    /// The key to read.
    key: String,
) -> Result<Option<RawJson>> {
    state::session().get(&key)
}
