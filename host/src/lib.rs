//! LLM agents whose tools are WebAssembly components, with sealed, transactional state.
//!
//! The host owns the loop and all state. A tool runs in a new instance for each call, reaches only the
//! keys that it is granted, and commits its writes with its result or not at all.
//!
//! ```
//! use serde_json::json;
//! use toolcell::{Agent, FnTool, QueueModel, Reply, State};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Name {
//!     name: String,
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> toolcell::Result<()> {
//! let set_name = FnTool::new("set_name", "Save the user's name.", |args: Name, state: State| async move {
//!     Ok(state.set("name", &args.name).await?)
//! });
//! let model = QueueModel::new();
//! model.push(Reply::call("set_name", json!({"name": "Ada"}))).push(Reply::text("Saved."));
//!
//! // `Agent::from_file("agent.toml")` gives one with a real model and plugins.
//! let builder = Agent::builder("greeter").db(":memory:").custom_model(model);
//! let agent = builder.tool(set_name.writes("session:name")).build().await?;
//! let session = agent.session("s1");
//! assert_eq!(session.run("I am Ada.").await?.text(), "Saved.");
//! assert_eq!(session.get::<String>("name").await?.as_deref(), Some("Ada"));
//! # Ok(())
//! # }
//! ```
//!
//! # Where to start
//!
//! | To | Use |
//! |---|---|
//! | Make an agent, from a file or in code | [`Agent::from_file`], [`AgentBuilder`] |
//! | Send it a message, or answer a call that waits | [`Session::run`], [`Session::stream`], [`Input`] |
//! | Call one tool from a loop of your own | [`Session::call`] |
//! | Read and change stored state | [`StoredState`] |
//! | Add a tool, a hook or a model from your own code | [`FnTool`], [`Hook`], [`Model`] |
//! | Test an agent or a plugin | [`TestClient`], [`Harness`], [`Replay`] |
//!
//! # Features
//!
//! All are on by default, and each can be left out.
//!
//! | Feature | Adds |
//! |---|---|
//! | `postgres` | Databases at a `postgres://` URL |
//! | `oci` | Plugins at an `oci://` reference |
//! | `mcp` | Tools from MCP servers |
//! | `otel` | Joining a trace that began in another process |
//! | `serve` | `Server` and `serve_mcp_stdio` |
//! | `cli` | The `toolcell` command |

#![deny(missing_docs, missing_debug_implementations, unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::print_stdout,
        clippy::print_stderr
    )
)]

// `serve` and `cli` name this crate as a user's program would, so that they can be compiled as one.
#[cfg(any(feature = "cli", feature = "serve"))]
extern crate self as toolcell;

// docs/architecture.md gives the order of these layers, and tests/layers.rs holds them to it.
mod agent;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod document;
mod error;
#[cfg(test)]
mod fuzz;
mod journal;
mod model;
mod progress;
mod prompt;
mod replay;
mod run;
mod sandbox;
mod scaffold;
#[cfg(feature = "serve")]
mod serve;
mod source;
mod state;
mod store;
mod sync;
mod testing;
mod tool;
mod toolchain;
mod trace_context;
mod types;

/// The manual's Rust is run with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/testing.md")]
struct Manual;

pub use agent::{
    AddedMcp, Agent, AgentBuilder, AgentFile, AgentInfo, CallOutcome, CallRequest, ContextInfo,
    FolderInfo, Held, Input, KeyChange, ListedRun, McpInfo, PluginInfo, RunPage, SecretInfo,
    Session, SessionPage, SessionQuery, StoredState, ToolInfo, Watch,
};
pub use async_trait::async_trait;
pub use config::History;
pub use error::{Error, ErrorKind, Result};
pub use model::{
    AttachmentKind, Model, ModelSettings, Provider, QueueModel, Quirks, ReplySink, Request,
};
pub use progress::{Progress, ProgressUpdate};
pub use replay::{Replay, Replayed};
pub use run::{Canceller, Event, RunStream};
pub use sandbox::{Engine, Limits};
pub use scaffold::{Language, build_plugin, new_agent, new_plugin, update_sdk};
#[cfg(feature = "serve")]
pub use serve::{Server, serve_mcp_stdio};
pub use source::plugin::{Plugin, PluginSettings, SkippedFunction};
pub use source::{CodeSettings, FnTool, Hook, McpSettings, State, Tool, ToolSettings};
pub use state::{ContextRule, Grants, KeyRule};
pub use sync::RunLocal;
pub use testing::{Harness, Stub, TestClient, TestOutcome, TestSuite};
pub use tool::{HookEvent, Locking, Verdict};
pub use types::{
    Attachment, Call, CallError, CallErrorKind, Compaction, Finish, HookPoint, Json, Key, LeftOut,
    Message, Pending, Reducer, Refusal, RefusalKind, Reminder, Reply, Role, Run, RunError,
    RunErrorKind, Scope, SessionInfo, SessionStatus, Status, Step, ToolCall, ToolSpec, Transcript,
    Usage,
};

// Items that are hidden from the docs, here and on the types above, are for the command, the server
// and the Python package. Those are released with this crate, so any release may change such an item.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{run_command_line, with_dotenv};
#[doc(hidden)]
pub use source::plugin::add_interpreter_to_package;
#[cfg(feature = "mcp")]
#[doc(hidden)]
pub use source::wait_for_mcp_sessions_to_end;
#[doc(hidden)]
pub use store::ForkGuard;
#[doc(hidden)]
pub use testing::TestWatch;
#[doc(hidden)]
pub use toolchain::set_library_file;

/// Gives handles a `Debug` that shows only their type, since they may hold secrets.
/// It does not compile for one that threads cannot share.
macro_rules! handles {
    ($($name:ty),* $(,)?) => {$(
        impl std::fmt::Debug for $name where Self: Send + Sync {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

handles!(
    Agent,
    AgentBuilder,
    AgentFile,
    Session,
    StoredState,
    RunStream,
    RunStream<CallOutcome>,
    Watch,
    State,
    FnTool,
    Hook,
    Plugin,
    Engine,
    ForkGuard,
    McpSettings,
    Progress,
    ReplySink<'_>,
    Harness,
    TestClient,
    TestSuite,
    Replay
);
