//! A thousand sessions at once through `toolcell serve`, all adding to one `app` key.

use std::time::{Duration, Instant};

use futures::future::try_join_all;

use crate::served::{Served, agent};
use crate::support::{Value, json};
use crate::{Result, memory};

const SESSIONS: usize = 1000;

async fn flood(server: &Served, name: &str) -> Result<Vec<(u16, Value, Duration)>> {
    try_join_all((0..SESSIONS).map(async |at| server.turn(&format!("{name}{at}")).await)).await
}

pub async fn run() -> Result {
    rlimit::increase_nofile_limit(4 * SESSIONS as u64)?;
    let agent = agent(Duration::from_millis(200))?;
    // So that compiling the plugin is no part of the server's peak.
    agent.run(&["check"]).succeeded();

    let server = Served::start(&agent, 2048)?;
    let started = Instant::now();
    let runs = flood(&server, "a").await?;
    let (time, peak) = (started.elapsed(), memory(server.process.id(), "VmHWM")?);
    let errors = runs
        .iter()
        .filter(|(_, run, _)| run["status"] != "completed" || run["calls"][0]["ok"] != true)
        .count();
    let total = agent.get("app:n");
    println!("\n| Sessions | Errors | Final count | Time | Peak memory |\n|---|---|---|---|---|");
    println!("| {SESSIONS} | {errors} | {total} | {time:.1?} | {peak:.0} MiB |");
    assert_eq!((errors, total), (0, json!(SESSIONS)));
    drop(server);

    let runs = flood(&Served::start(&agent, 100)?, "b").await?;
    let times = |status| {
        runs.iter()
            .filter(move |run| run.0 == status)
            .map(|run| run.2)
    };
    let (refused, served) = (times(429).count(), times(200).count());
    let (slowest, fastest) = (
        times(429).max().unwrap_or_default(),
        times(200).min().unwrap_or_default(),
    );
    print!("\nWith a limit of 100, {served} were served, the first in {fastest:.0?}, ");
    println!("and {refused} got 429, the last in {slowest:.0?}.");
    assert!(refused > 0 && refused + served == SESSIONS);
    Ok(())
}
