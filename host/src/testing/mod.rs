//! A tool alone, test files, and a whole agent with a model that a test controls.

mod case;
mod client;
mod compare;
mod harness;
mod stub;
mod suite;

pub(crate) use case::{Case, Step, TestFile, Times};
pub use client::TestClient;
pub(crate) use compare::difference;
pub use harness::Harness;
pub use stub::Stub;
pub use suite::{TestOutcome, TestSuite};
