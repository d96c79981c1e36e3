//! Run tools natively, under `cargo test` or a debugger.
//!
//! Call a tool as the function that it is. While it runs, the host's rules apply: it is refused
//! the keys and origins that it did not declare, and keeps no write if it fails. Outside a tool,
//! every key can be read and written, which is how a test presets and checks state.
//!
//! State belongs to the thread, so each test starts with none.
//!
//! ```
//! use toolcell_sdk::{Result, state, tool};
//!
//! /// Name the tenant.
//! #[tool(reads = "context:tenant_id")]
//! fn tenant() -> Result<Option<String>> {
//!     state::context().get("tenant_id")
//! }
//!
//! state::context().set("tenant_id", "t1")?;
//! assert_eq!(tenant()?.as_deref(), Some("t1"));
//! # Ok::<(), toolcell_sdk::Error>(())
//! ```
//!
//! No agent file is read, so its grants, initial values, schemas and reducers do not apply, and
//! arguments are not checked against their schema. `toolcell test` covers those.

use std::rc::Rc;

use crate::http::{Request, Response};
use crate::{Result, host};

/// Forgets this thread's state and HTTP stub.
pub fn reset() {
    host::reset();
}

/// Answers this thread's HTTP requests with `stub`. With none, every request fails.
pub fn stub_http(stub: impl Fn(Request) -> Result<Response> + 'static) {
    host::stub_http(Rc::new(stub));
}
