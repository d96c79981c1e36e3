//! The library's warnings, on standard error. `TOOLCELL_LOG=debug` shows more.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Terminal;

pub struct Logging;

pub fn start(_: &Terminal) -> Logging {
    let level = std::env::var("TOOLCELL_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines.with_filter(Targets::new().with_target("toolcell", level))).init();
    Logging
}
