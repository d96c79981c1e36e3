//! What a tool runs on: the real host in WebAssembly, and a stand-in everywhere else.

#[cfg(target_family = "wasm")]
mod component;
#[cfg(not(target_family = "wasm"))]
mod native;
#[cfg(not(target_family = "wasm"))]
mod rules;

#[cfg(target_family = "wasm")]
pub use component::*;
#[cfg(not(target_family = "wasm"))]
pub use native::*;
