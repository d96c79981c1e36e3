//! The interface `raw-state`. The types that it uses are pinned by the first release's plugin.

use crate::support::*;

#[test]
fn raw_state_has_the_same_function() {
    let wit = std::fs::read_to_string(root().join("wit/plugin.wit")).unwrap();
    let words = wit.split_whitespace().collect::<Vec<_>>().join(" ");
    let (_, interface) = words.split_once("interface raw-state {").unwrap();
    let interface = interface.split(" } ").next().unwrap();
    assert_has(interface, "use state.{json, scope, refusal};");
    assert_has(
        interface,
        "set-state: func(scope: scope, key: string, value: json) -> result<_, refusal>;",
    );
}

#[test]
fn raw_state_skips_the_reducer() {
    let project = Project::new(
        "state.session.cart.reducer = 'merge'
        plugins.cart = { path = '@cart@', write = ['session:cart'] }",
    );
    let inspected = project.json(&["inspect", guest("cart").to_str().unwrap()]);
    assert_has(&inspected["imports"], "toolcell:plugin/raw-state@0.1.");

    // A merge would keep the apple.
    let call = ["call", "cart", "remove_item", r#"{"item": "apple"}"#];
    let flags = [
        "-a",
        "agent.toml",
        "--state",
        r#"cart:={"apple":1,"pear":1}"#,
    ];
    let removed = project.json(&[call, flags].concat());
    assert_eq!(removed["writes"], json!({"session:cart": {"pear": 1}}));
}
