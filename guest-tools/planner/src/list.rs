//! A shopping list with no duplicates.

use toolcell_sdk::{Context, Result, state, tool};

/// Add an item to the shopping list, unless it is already there.
#[tool(writes = "session:shopping_list")]
fn add_to_list(
    /// The name of the item.
    item: String,
) -> Result<Vec<String>> {
    state::session().edit("shopping_list", |list: &mut Vec<String>| {
        if position(list, &item).is_none() {
            list.push(item);
        }
    })
}

/// Remove an item from the shopping list.
#[tool(writes = "session:shopping_list")]
fn remove_from_list(
    /// The name of the item, in any case.
    item: String,
) -> Result<Vec<String>> {
    state::session().try_edit("shopping_list", |list: &mut Vec<String>| {
        let index = position(list, &item).with_context(|| format!("{item} is not on the list"))?;
        list.remove(index);
        Ok(())
    })
}

fn position(list: &[String], item: &str) -> Option<usize> {
    let item = item.to_lowercase();
    list.iter().position(|entry| entry.to_lowercase() == item)
}
