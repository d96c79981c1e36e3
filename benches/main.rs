//! The benchmark. `scripts/bench` builds what it needs and runs it; an argument picks one part.

mod calls;
mod floor;
mod reloads;
mod sessions;

use std::path::{Path, PathBuf};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn plugin(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join("plugin.wasm")
}

/// A line of a process's `/proc` status, such as `VmRSS`, in MiB.
fn memory(process: impl std::fmt::Display, name: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find(|line| line.starts_with(name)).ok_or("no such line")?;
    Ok(line.split_whitespace().nth(1).ok_or("no number")?.parse::<f64>()? / 1024.0)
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
    }
    if wanted("sessions") {
        sessions::run().await?;
    }
    Ok(())
}
