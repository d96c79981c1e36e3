//! A tool alone, test files, and a whole agent with a model that a test controls.

mod agent_case;
mod case;
mod client;
mod compare;
mod file;
mod find;
mod harness;
mod mcp_stub;
mod memory;
mod run_checks;
mod stub;
mod suite;
mod suite_file;
mod test_run;
mod watch;

pub(crate) use case::CaseOutcome;
pub use client::TestClient;
pub(crate) use compare::difference;
pub(crate) use file::{Case, Recorded, TestCall, TestFile, Times};
pub use harness::Harness;
pub use stub::Stub;
pub use suite::{TestOutcome, TestSuite};
pub use watch::TestWatch;
