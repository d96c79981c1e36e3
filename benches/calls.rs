//! One stateful call through the library, beside the same guest on bare wasmtime.

use std::time::{Duration, Instant};

use toolcell::{Harness, Json};

use crate::floor::Floor;
use crate::{Result, plugin};

/// The two sides take turns, so that a noisy moment falls on both.
const ROUNDS: usize = 30;
const CALLS_PER_ROUND: usize = 100;

const CARTS: [(&str, &str, f64); 5] = [
    ("Rust", "cart", 2.0),
    ("C", "cart-c", 2.0),
    ("Go", "cart-go", 1.3),
    ("TypeScript", "cart-typescript", 1.3),
    ("Python", "cart-python", 1.3),
];

pub async fn run() -> Result {
    println!("\n| Guest | Size | Bare wasmtime | Toolcell | Ratio | Target |\n|---|---|---|---|---|---|");
    let args: Json = r#"{"item":"apple"}"#.parse()?;
    for (language, folder, target) in CARTS {
        let path = plugin(&format!("guest-tools/{folder}"));
        let (mut floor, mut harness) = (Floor::new(&path)?, Harness::load(&path).await?);
        let (mut bare, mut ours) = (Vec::new(), Vec::new());
        for round in 1..=ROUNDS {
            let (mut theirs, mut call) = (String::new(), None);
            for _ in 0..CALLS_PER_ROUND {
                let started = Instant::now();
                theirs = floor.call("add_item", args.as_str()).await?;
                bare.push(started.elapsed());
            }
            for _ in 0..CALLS_PER_ROUND {
                let started = Instant::now();
                call = Some(harness.call("add_item", &args).await);
                ours.push(started.elapsed());
            }
            // Both sides must really have read and written the cart each time.
            let cart = serde_json::json!({"apple": round * CALLS_PER_ROUND});
            assert_eq!(
                (theirs.parse::<serde_json::Value>()?, call.map(|call| call.result())),
                (cart.clone(), Some(Ok(cart)))
            );
        }
        let (bare, ours, size) = (median(bare), median(ours), bytesize::ByteSize(path.metadata()?.len()));
        let verdict = if ours / bare <= target { "met" } else { "missed" };
        println!("| {language} | {size} | {bare:.1} µs | {ours:.1} µs | {:.2} | {target}, {verdict} |", ours / bare);
    }
    Ok(())
}

/// In microseconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}
