//! Radkit's cart: native tools share `run` state, and the answer comes back as a Rust type.
//!
//!     cargo run --example radkit
//!     cargo run --example radkit -- --model anthropic/claude-sonnet-5-6

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell::{Agent, FnTool, ModelSettings, Provider, State};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Item {
    name: String,
    /// The price in whole dollars.
    price: u32,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
struct Cart {
    items: Vec<Item>,
    total: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

async fn shop(model: Option<&str>) -> toolcell::Result<Cart> {
    let add_to_cart = FnTool::new(
        "add_to_cart",
        "Add one item to the cart.",
        |item: Item, state: State| async move {
            let add = |cart: &mut Cart| {
                cart.total += u64::from(item.price);
                cart.items.push(item);
            };
            Ok(state.edit("run:cart", add).await?)
        },
    );
    let get_cart = FnTool::new(
        "get_cart",
        "Get the cart and its total.",
        |_: Nothing, state: State| async move {
            Ok(state.get::<Cart>("run:cart").await?.unwrap_or_default())
        },
    );
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/radkit/model.toml");
    let mut builder = Agent::builder("radkit")
        .instructions("You keep a shopping cart. Add what is asked for, then answer with the cart.")
        .db(":memory:")
        .model(ModelSettings::new(Provider::Script, script))
        .tool(add_to_cart.writes("run:cart"))
        .tool(get_cart.reads("run:cart"));
    if let Some(model) = model {
        builder = builder.choose_model(model);
    }
    let agent = builder.build().await?;
    agent
        .new_session()
        .run_typed("Add a laptop for $999 and a mouse for $25.")
        .await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let cart = match args.as_slice() {
        [] => shop(None).await?,
        [flag, model] if flag == "--model" => shop(Some(model)).await?,
        _ => return Err("usage: radkit [--model PROVIDER/NAME]".into()),
    };
    println!(
        "{} items, total {}: {:?}",
        cart.items.len(),
        cart.total,
        cart.items
    );
    Ok(())
}

#[tokio::test]
async fn gives_a_typed_cart() {
    let cart = shop(None).await.unwrap();
    assert_eq!(
        cart.items,
        [
            Item {
                name: "laptop".into(),
                price: 999
            },
            Item {
                name: "mouse".into(),
                price: 25
            }
        ]
    );
    assert_eq!(cart.total, 1024);
}
