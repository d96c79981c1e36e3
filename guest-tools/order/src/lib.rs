//! An order that lasts for one run, and a hook that records each call with the note that it left.
//!
//! The agent file must give `session:captured` the `append` reducer.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{RawJson, Result, ensure, state, tool};

/// How many there are of each item.
type Cart = BTreeMap<String, u64>;

#[derive(Serialize, JsonSchema)]
struct Added {
    added: String,
    quantity: u64,
    cart: Cart,
}

#[derive(Serialize)]
struct Captured {
    tool: String,
    result: Option<RawJson>,
    note: Option<String>,
}

/// Add an item to this order.
#[tool(writes = "run:cart")]
fn add_to_cart(
    /// The name of the item.
    item: String,
    /// How many to add.
    #[schemars(range(min = 1))]
    quantity: u64,
) -> Result<Added> {
    // Each call starts with an empty `call` scope, so no earlier call's note is here.
    let note: Option<RawJson> = state::call().get("note")?;
    ensure!(note.is_none(), "call:note is already set");
    state::call().set("note", &item)?;

    let cart = state::run().edit("cart", |cart: &mut Cart| {
        let count = cart.entry(item.clone()).or_default();
        *count = count.saturating_add(quantity);
    })?;
    Ok(Added {
        added: item,
        quantity,
        cart,
    })
}

/// Show what is in this order.
#[tool(reads = "run:cart", read_only)]
fn view_order() -> Result<Cart> {
    Ok(state::run().get("cart")?.unwrap_or_default())
}

/// An `after_call` hook: record the call's result and note in the session.
#[tool(writes = "session:captured")]
fn capture(
    /// The tool that was called.
    tool: String,
    /// What it returned, unless it failed.
    result: Option<RawJson>,
) -> Result<()> {
    let note = state::call().get("note")?;
    state::session().set("captured", &[Captured { tool, result, note }])
}

#[cfg(test)]
mod tests;
