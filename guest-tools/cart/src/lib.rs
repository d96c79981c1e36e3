//! A shopping cart that lasts for the conversation.

use std::collections::BTreeMap;

use toolcell_sdk::{Result, bail, state, tool};

/// How many there are of each item.
type Cart = BTreeMap<String, u64>;

/// Add an item to the cart.
#[tool(writes = "session:cart")]
fn add_item(
    /// The name of the item.
    item: String,
    /// How many to add.
    #[default(1)]
    #[schemars(range(min = 1))]
    quantity: u64,
) -> Result<Cart> {
    state::session().edit("cart", |cart: &mut Cart| {
        let count = cart.entry(item).or_default();
        *count = count.saturating_add(quantity);
    })
}

/// Remove an item from the cart.
#[tool(writes = "session:cart")]
fn remove_item(
    /// The name of the item.
    item: String,
    /// How many to remove; all of them by default.
    #[schemars(range(min = 1))]
    quantity: Option<u64>,
) -> Result<Cart> {
    state::session().try_edit("cart", |cart: &mut Cart| {
        let Some(count) = cart.remove(&item) else {
            bail!("{item} is not in the cart");
        };
        if let Some(quantity) = quantity
            && quantity < count
        {
            cart.insert(item, count - quantity);
        }
        Ok(())
    })
}

/// Show what is in the cart.
#[tool(reads = "session:cart", read_only)]
fn view_cart() -> Result<Cart> {
    Ok(state::session().get("cart")?.unwrap_or_default())
}

/// Empty the cart.
#[tool(writes = "session:cart")]
fn clear_cart() -> Result<Cart> {
    state::session().delete("cart")?;
    Ok(Cart::new())
}

#[cfg(test)]
mod tests;
