//! The benchmark's Rust parts. `scripts/bench` builds what they need and runs them; an argument picks one.

mod calls;
mod extism;
mod floor;
mod plugins;
mod reloads;
mod scripts;
mod served;
mod sessions;
#[expect(unused, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A line of a process's `/proc` status, such as `VmRSS`, in MiB.
fn memory(process: impl std::fmt::Display, name: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status
        .lines()
        .find(|line| line.starts_with(name))
        .ok_or("no such line")?;
    Ok(line
        .split_whitespace()
        .nth(1)
        .ok_or("no number")?
        .parse::<f64>()?
        / 1024.0)
}

/// In microseconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn verdict(holds: bool) -> &'static str {
    if holds { "met" } else { "missed" }
}

#[tokio::main]
async fn main() -> Result {
    let only = std::env::args().skip(1).find(|arg| !arg.starts_with("--"));
    let wanted = |part: &str| only.as_deref().is_none_or(|only| only == part);
    // First, while the process's memory is its own.
    if wanted("reloads") {
        reloads::run().await?;
    }
    if wanted("calls") {
        calls::run().await?;
        extism::run().await?;
    }
    if wanted("plugins") {
        plugins::run().await?;
    }
    if wanted("scripts") {
        scripts::run().await?;
    }
    if wanted("sessions") {
        sessions::run().await?;
    }
    Ok(())
}
