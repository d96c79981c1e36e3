use super::*;

fn apples(count: u64) -> Cart {
    Cart::from([("apple".into(), count)])
}

#[test]
fn adds_to_what_is_there() -> Result<()> {
    state::session().set("cart", &apples(1))?;
    assert_eq!(add_item("apple".into(), 2)?, apples(3));
    assert_eq!(view_cart()?, apples(3));
    Ok(())
}

#[test]
fn removes_some_of_an_item_or_all_of_it() -> Result<()> {
    for (quantity, left) in [
        (Some(1), apples(2)),
        (Some(3), Cart::new()),
        (Some(4), Cart::new()),
        (None, Cart::new()),
    ] {
        state::session().set("cart", &apples(3))?;
        assert_eq!(remove_item("apple".into(), quantity)?, left);
    }
    Ok(())
}

#[test]
fn cannot_remove_what_is_not_there() {
    let error = remove_item("pear".into(), None).unwrap_err();
    assert_eq!(error.to_string(), "pear is not in the cart");
}

#[test]
fn clearing_deletes_the_key() -> Result<()> {
    add_item("apple".into(), 1)?;
    assert_eq!(clear_cart()?, Cart::new());
    assert_eq!(state::session().get::<Cart>("cart")?, None);
    Ok(())
}
