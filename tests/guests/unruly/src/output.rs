//! Tools that return or print as much as a test asks for.

use serde_json::Value;

use crate::{Reply, jam, number};

pub fn huge(args: &Value) -> Reply {
    Ok(json_string(number(args, "bytes")?))
}

pub fn deep(args: &Value) -> Reply {
    let depth = number(args, "depth")?;
    Ok("[".repeat(depth) + &"]".repeat(depth))
}

pub fn print(_: &Value) -> Reply {
    println!("to stdout");
    eprintln!("to stderr");
    Ok("null".into())
}

pub fn noisy_panic(_: &Value) -> Reply {
    let noise = ("x".repeat(63) + "\n").repeat((1 << 20) / 64);
    print!("{noise}");
    eprint!("{noise}");
    jam()
}

/// A JSON string of that many bytes, counting its quotes.
pub fn json_string(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes.saturating_sub(2)))
}
