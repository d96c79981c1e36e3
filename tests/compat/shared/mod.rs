//! What the checks of every release use.

pub mod commands;
mod fixture;
pub mod http;
pub mod library;
pub mod mcp;
pub mod spans;
mod surface;

pub use fixture::{Fixture, plugin};
pub use surface::Surface;
