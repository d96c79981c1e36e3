//! `cargo test` runs these natively, on in-memory state.

use super::*;

#[test]
fn adds_to_the_stored_count() -> Result<()> {
    state::session().set("count", &40)?;
    assert_eq!(count(2)?, 42);
    assert_eq!(state::session().get("count")?, Some(42));
    Ok(())
}
