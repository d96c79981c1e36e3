//! Tools that take time, memory, stack, handles or state until the host stops them.

use std::hint::{black_box, spin_loop};
use std::mem::forget;

use serde_json::{Value, json};
use wasip2::clocks::monotonic_clock;

use crate::output::json_string;
use crate::toolcell::plugin::state::{Refusal, Scope, get_state, set_state};
use crate::{Reply, refusal_kind};

pub fn spin(_: &Value) -> Reply {
    loop {
        spin_loop();
    }
}

pub fn hog(_: &Value) -> Reply {
    loop {
        forget(black_box(vec![1_u8; 1 << 20]));
    }
}

pub fn recurse(_: &Value) -> Reply {
    #[expect(unconditional_recursion)]
    fn descend(depth: u64) -> u64 {
        // Using the result keeps the optimiser from turning this into a loop.
        black_box(descend(depth + 1)) + depth
    }
    Ok(descend(0).to_string())
}

pub fn handles(_: &Value) -> Reply {
    loop {
        forget(monotonic_clock::subscribe_duration(0));
    }
}

pub fn flood(_: &Value) -> Reply {
    let value = json_string(512 << 10);
    until_refused("writes", |key| set_state(Scope::Call, key, Some(&value)))
}

pub fn many_keys(_: &Value) -> Reply {
    until_refused("reads", |key| get_state(Scope::Call, key))
}

/// Tries the keys k0, k1 and so on, and reports under `label` how many the host allowed.
fn until_refused<T>(label: &str, attempt: impl Fn(&str) -> Result<T, Refusal>) -> Reply {
    let mut allowed = 0_u64;
    loop {
        if let Some(kind) = refusal_kind(attempt(&format!("k{allowed}"))) {
            return Ok(json!({label: allowed, "refused": kind}).to_string());
        }
        allowed += 1;
    }
}
