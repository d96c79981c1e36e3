//! The signature of every new function and method. The compiler checks this file.

use std::any::Any;
use std::error::Error as StdError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::stream::BoxStream;
use serde::Serialize;
use toolcell::{
    AddedMcp, Agent, AgentBuilder, AgentFile, AgentInfo, Attachment, AttachmentKind, CallOutcome,
    CallRequest, Canceller, CodeSettings, Engine, Error, Event, Grants, Harness, History, Input,
    Json, Language, Limits, Locking, McpSettings, Message, Model, ModelSettings, PluginSettings,
    Quirks, Refusal, Replay, ReplySink, Result, Role, RunLocal, RunPage, RunStream, Server,
    Session, SessionPage, SessionQuery, SessionStatus, State, StoredState, TestSuite, Tool,
    ToolInfo, ToolSettings,
};

use crate::compat::shared::library::methods;

methods! { Agent:
    fn describe(this: &Agent) -> AgentInfo;
    fn tool(this: &Agent, name: &str) -> Result<ToolInfo>;
    fn notes(this: &Agent) -> Vec<String>;
    fn max_wait(this: Agent, limit: Duration) -> Agent;
    fn reloads(this: &Agent) -> BoxStream<'static, ()>;
    async fn session_page(this: &Agent, query: SessionQuery) -> Result<SessionPage>;
    async fn needs_migration(this: &Agent) -> Result<bool>;
    async fn ping(this: &Agent) -> Result<()>;
}

methods! { AgentBuilder:
    fn settings(this: AgentBuilder, keys: &impl Serialize) -> AgentBuilder;
    fn instructions_file(this: AgentBuilder, path: impl Into<PathBuf>) -> AgentBuilder;
    fn reminder(this: AgentBuilder, text: impl Into<String>) -> AgentBuilder;
    fn engine(this: AgentBuilder, engine: &Engine) -> AgentBuilder;
    fn change_model(
        this: AgentBuilder,
        change: impl Fn(ModelSettings) -> ModelSettings + Send + Sync + 'static,
    ) -> AgentBuilder;
    fn log_requests(this: AgentBuilder, path: impl Into<PathBuf>) -> AgentBuilder;
    fn approve_builtin(this: AgentBuilder, tool: impl Into<String>) -> AgentBuilder;
    fn builtin_limits(this: AgentBuilder, limits: Limits) -> AgentBuilder;
    fn code(this: AgentBuilder, code: CodeSettings) -> AgentBuilder;
    fn mcp(this: AgentBuilder, name: impl Into<String>, server: McpSettings) -> AgentBuilder;
    fn tool_with(this: AgentBuilder, tool: impl Tool, settings: ToolSettings) -> AgentBuilder;
    fn variables_from(
        this: AgentBuilder,
        path: impl Into<PathBuf>,
        read: impl Fn(&Path) -> Vec<Result<(String, String)>> + Send + Sync + 'static,
    ) -> AgentBuilder;
}

methods! { AgentFile:
    async fn add_mcp(
        this: &mut AgentFile,
        name: &str,
        address: Option<&McpSettings>,
        agent: AgentBuilder,
    ) -> Result<AddedMcp>;
}

methods! { Attachment:
    fn from_file(path: impl AsRef<Path>) -> Result<Attachment>;
    fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Attachment>;
    fn collect(all: impl IntoIterator<Item = Result<Attachment>>) -> Result<Vec<Attachment>>;
    fn named(this: Attachment, name: impl AsRef<str>) -> Attachment;
    fn id(this: &Attachment) -> &str;
    fn media_type(this: &Attachment) -> &str;
    fn size(this: &Attachment) -> u64;
    fn name(this: &Attachment) -> Option<&str>;
    fn unusable(this: &Attachment) -> Option<&str>;
    fn bytes(this: &Attachment) -> Option<Vec<u8>>;
    fn base64(this: &Attachment) -> Option<&str>;
}

methods! { CallOutcome:
    fn text(this: &CallOutcome) -> &str;
}

methods! { CallRequest:
    fn new(tool: impl Into<String>, args: Json) -> CallRequest;
    fn id(this: CallRequest, id: impl Into<String>) -> CallRequest;
    fn run(this: CallRequest, run: impl Into<String>) -> CallRequest;
    fn approve(this: CallRequest) -> CallRequest;
    fn approve_with(this: CallRequest, args: Json) -> CallRequest;
    fn reject(this: CallRequest, reason: impl Into<String>) -> CallRequest;
    fn answering(this: CallRequest, pending: impl Into<String>) -> CallRequest;
}

methods! { Canceller:
    fn interrupt(this: &Canceller);
}

methods! { CodeSettings:
    fn new() -> CodeSettings;
    fn tools(this: CodeSettings, names: impl IntoIterator<Item: Into<String>>) -> CodeSettings;
    fn hide(this: CodeSettings) -> CodeSettings;
    fn approve(this: CodeSettings) -> CodeSettings;
    fn max_calls(this: CodeSettings, calls: u32) -> CodeSettings;
    fn limits(this: CodeSettings, limits: Limits) -> CodeSettings;
}

methods! { Engine:
    fn new(max_cells: u32) -> Result<Engine>;
}

methods! { Error:
    fn too_long(message: impl Into<String>) -> Error;
    fn is_too_long(this: &Error) -> bool;
    fn help_text(this: &Error) -> Option<&str>;
}

methods! { Event:
    fn kind(this: &Event) -> &'static str;
}

methods! { Harness:
    async fn of_agent(agent: AgentBuilder) -> Result<Harness>;
    fn secret(this: &mut Harness, name: impl AsRef<str>, value: impl AsRef<str>) -> &mut Harness;
}

methods! { History:
    fn compact_at(this: History, tokens: u64) -> History;
}

methods! { Input:
    fn approve_with(call: impl Into<String>, args: Json) -> Input;
    fn reject_with(call: impl Into<String>, reason: impl Into<String>) -> Input;
}

methods! { McpSettings:
    fn command(words: impl IntoIterator<Item: Into<String>>) -> McpSettings;
    fn url(url: impl Into<String>) -> McpSettings;
    fn env(this: McpSettings, name: impl Into<String>, value: impl Into<String>) -> McpSettings;
    fn header(this: McpSettings, name: impl Into<String>, value: impl Into<String>) -> McpSettings;
    fn sha256(this: McpSettings, digest: impl Into<String>) -> McpSettings;
    fn tools(this: McpSettings, names: impl IntoIterator<Item: Into<String>>) -> McpSettings;
    fn prefix(this: McpSettings, prefix: impl Into<String>) -> McpSettings;
    fn read_only(this: McpSettings, tool: impl Into<String>) -> McpSettings;
    fn approve(this: McpSettings, tool: impl Into<String>) -> McpSettings;
    fn limits(this: McpSettings, limits: Limits) -> McpSettings;
    fn start_timeout(this: McpSettings, timeout: Duration) -> McpSettings;
}

methods! { Message:
    fn new(role: Role, text: impl Into<String>) -> Message;
}

methods! { ModelSettings:
    fn api_key(this: ModelSettings, key: impl Into<String>) -> ModelSettings;
    fn api_key_with[F: Future<Output = Result<String, Box<dyn StdError + Send + Sync>>> + Send + 'static](
        this: ModelSettings,
        token: impl Fn() -> F + Send + Sync + 'static,
    ) -> ModelSettings;
    fn header(
        this: ModelSettings,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> ModelSettings;
    fn cache(this: ModelSettings, cache: bool) -> ModelSettings;
    fn quirks(this: ModelSettings, quirks: Quirks) -> ModelSettings;
    fn accepts(
        this: ModelSettings,
        kinds: impl IntoIterator<Item = AttachmentKind>,
    ) -> ModelSettings;
    fn connect(this: &ModelSettings) -> Result<Arc<dyn Model>>;
}

methods! { PluginSettings:
    fn lock(this: PluginSettings, locking: Locking) -> PluginSettings;
}

methods! { Replay:
    fn use_current_builds(this: &mut Replay);
}

methods! { ReplySink:
    fn with_thinking['a](
        this: ReplySink<'a>,
        on_thinking: &'a (dyn Fn(&str) + Send + Sync),
    ) -> ReplySink<'a>;
    fn thinking(this: &ReplySink<'_>, text: &str);
}

methods! { RunLocal:
    fn scope[F: Future + Send](
        value: impl Any + Send + Sync,
        work: F,
    ) -> impl Future<Output = F::Output> + Send;
    fn get[T: Any + Send + Sync]() -> Option<Arc<T>>;
}

methods! { RunStream:
    fn canceller(this: &RunStream<CallOutcome>) -> Canceller;
    async fn finish(this: RunStream<CallOutcome>) -> Result<CallOutcome>;
}

methods! { Server:
    fn grace(this: Server, grace: Duration) -> Server;
    fn max_wait(this: Server, max_wait: Duration) -> Server;
    fn idle_timeout(this: Server, idle_timeout: Duration) -> Server;
    fn max_mcp_sessions(this: Server, max_mcp_sessions: u32) -> Server;
    fn mcp_expiry(this: Server, mcp_expiry: Duration) -> Server;
    fn router(this: Server) -> Router;
}

methods! { Session:
    fn agent(this: &Session) -> &Agent;
    fn attach(this: Session, attachment: Attachment) -> Session;
    fn secret(this: Session, name: impl AsRef<str>, value: impl AsRef<str>) -> Session;
    fn output_schema(this: Session, schema: Json) -> Session;
    fn trace_parent(this: Session, traceparent: &str, tracestate: Option<&str>) -> Session;
    fn stream_call(this: &Session, request: CallRequest) -> RunStream<CallOutcome>;
    async fn call(this: &Session, request: CallRequest) -> Result<CallOutcome>;
    async fn attachment(this: &Session, id: &str) -> Result<Attachment>;
    async fn run_page(this: &Session, before: Option<&str>, limit: u32) -> Result<RunPage>;
    async fn create(this: &Session) -> Result<()>;
    async fn exists(this: &Session) -> Result<bool>;
}

methods! { SessionQuery:
    fn new() -> SessionQuery;
    fn user(this: SessionQuery, user: impl Into<String>) -> SessionQuery;
    fn search(this: SessionQuery, text: impl AsRef<str>) -> SessionQuery;
    fn status(this: SessionQuery, status: SessionStatus) -> SessionQuery;
    fn latest_first(this: SessionQuery) -> SessionQuery;
    fn after(this: SessionQuery, next: impl Into<String>) -> SessionQuery;
    fn limit(this: SessionQuery, limit: u32) -> SessionQuery;
}

methods! { State:
    async fn replace(
        this: &State,
        key: &str,
        value: &(impl Serialize + Sync + ?Sized),
    ) -> Result<(), Refusal>;
}

methods! { StoredState:
    async fn export(this: &StoredState, pattern: &str) -> Result<String>;
    async fn import(this: &StoredState, object: impl Into<Vec<u8>>) -> Result<usize>;
}

methods! { TestSuite:
    fn choose_model(this: TestSuite, choice: impl Into<String>) -> TestSuite;
}

methods! { ToolSettings:
    fn new() -> ToolSettings;
    fn grants(this: ToolSettings, grants: Grants) -> ToolSettings;
    fn limits(this: ToolSettings, limits: Limits) -> ToolSettings;
    fn approve(this: ToolSettings) -> ToolSettings;
}

methods! { toolcell:
    fn new_agent(folder: impl AsRef<Path>, language: Language) -> Result<()>;
    fn update_sdk(folder: impl AsRef<Path>) -> Result<bool>;
}

/// A program may await each new future in a task, so each must stay `Send`.
#[allow(dead_code)]
fn futures_are_send(session: &Session, file: &mut AgentFile, state: &State, call: CallRequest) {
    fn is_send(_: impl Send) {}

    let agent = session.agent();
    is_send(agent.session_page(SessionQuery::new()));
    is_send(agent.needs_migration());
    is_send(agent.ping());
    is_send(file.add_mcp("name", None, Agent::builder("name")));
    is_send(Harness::of_agent(Agent::builder("name")));
    is_send(session.stream_call(call.clone()).finish());
    is_send(session.call(call));
    is_send(session.attachment("id"));
    is_send(session.run_page(None, 1));
    is_send(session.create());
    is_send(session.exists());
    is_send(session.stored().export("app:*"));
    is_send(session.stored().import("{}"));
    is_send(state.replace("key", "value"));
}
