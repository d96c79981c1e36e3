//! The cart's `add_item`, as an Extism plug-in whose state the host keeps.

use std::collections::BTreeMap;

use extism_pdk::{FnResult, Json, host_fn, plugin_fn};

type Cart = BTreeMap<String, u64>;

#[derive(serde::Deserialize)]
struct AddItem {
    item: String,
    quantity: Option<u64>,
}

#[host_fn]
extern "ExtismHost" {
    fn get_state(key: &str) -> Json<Option<Cart>>;
    fn set_state(key: &str, value: Json<&Cart>);
}

#[plugin_fn]
pub fn add_item(Json(args): Json<AddItem>) -> FnResult<Json<Cart>> {
    // SAFETY: the host defines both functions with these types.
    let mut cart = unsafe { get_state("cart") }?.0.unwrap_or_default();
    *cart.entry(args.item).or_default() += args.quantity.unwrap_or(1);
    // SAFETY: as above.
    unsafe { set_state("cart", Json(&cart)) }?;
    Ok(Json(cart))
}
