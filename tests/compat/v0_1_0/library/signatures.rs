//! The signature of every public function and method. The compiler checks this file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpListener;
use toolcell::{
    Agent, AgentBuilder, AgentFile, Call, CallError, Canceller, ContextRule, Error, ErrorKind,
    FnTool, Grants, Harness, History, Hook, HookEvent, HookPoint, Input, Json, Key, KeyChange,
    KeyRule, Language, Limits, Model, ModelSettings, Plugin, PluginSettings, Progress,
    ProgressUpdate, Provider, QueueModel, Reducer, Refusal, Replay, Replayed, Reply, ReplySink,
    Request, Result, Run, RunStream, Scope, Server, Session, SessionInfo, State, StoredState, Stub,
    TestClient, TestOutcome, TestSuite, Tool, ToolCall, ToolSpec, Transcript, Verdict, Watch,
};

use crate::compat::shared::library::methods;

methods! { Agent:
    async fn import(
        this: &Agent,
        export: impl AsRef<[u8]>,
        new_id: Option<&str>,
    ) -> Result<Session>;
    async fn delete_user(this: &Agent, user: &str) -> Result<Vec<String>>;
    async fn prune(this: &Agent, idle: Duration) -> Result<Vec<String>>;
    async fn load_plugin(this: &Agent, name: &str, plugin: PluginSettings) -> Result<()>;
    async fn unload_plugin(this: &Agent, name: &str) -> Result<()>;
    async fn reload(this: &Agent) -> Result<bool>;
    fn watch(this: &Agent, report: impl Fn(Result<()>) + Send + 'static) -> Watch;
    async fn from_file(path: impl AsRef<Path>) -> Result<Agent>;
    fn builder(name: impl Into<String>) -> AgentBuilder;
    fn name(this: &Agent) -> &str;
    fn tools(this: &Agent) -> Vec<ToolSpec>;
    async fn check(this: &Agent) -> Result<()>;
    fn session(this: &Agent, id: impl Into<String>) -> Session;
    fn new_session(this: &Agent) -> Session;
    async fn sessions(this: &Agent, user: Option<&str>) -> Result<Vec<SessionInfo>>;
    fn stored(this: &Agent) -> StoredState;
}

methods! { AgentBuilder:
    fn from_file(path: impl AsRef<Path>) -> AgentBuilder;
    async fn build(this: AgentBuilder) -> Result<Agent>;
    async fn build_without_tools(this: AgentBuilder) -> Result<Agent>;
    fn instructions(this: AgentBuilder, text: impl Into<String>) -> AgentBuilder;
    fn max_steps(this: AgentBuilder, steps: u32) -> AgentBuilder;
    fn max_run_tokens(this: AgentBuilder, tokens: u64) -> AgentBuilder;
    fn run_timeout(this: AgentBuilder, timeout: Duration) -> AgentBuilder;
    fn max_cells(this: AgentBuilder, cells: u32) -> AgentBuilder;
    fn output_schema(this: AgentBuilder, schema: Value) -> AgentBuilder;
    fn output_retries(this: AgentBuilder, retries: u32) -> AgentBuilder;
    fn db(this: AgentBuilder, db: impl AsRef<OsStr>) -> AgentBuilder;
    fn model(this: AgentBuilder, model: ModelSettings) -> AgentBuilder;
    fn choose_model(this: AgentBuilder, choice: impl Into<String>) -> AgentBuilder;
    fn without_model(this: AgentBuilder) -> AgentBuilder;
    fn custom_model(this: AgentBuilder, model: impl Model) -> AgentBuilder;
    fn history(this: AgentBuilder, history: History) -> AgentBuilder;
    fn get_chat_history(this: AgentBuilder, offered: bool) -> AgentBuilder;
    fn update_state(this: AgentBuilder, pattern: impl Into<String>) -> AgentBuilder;
    fn state(this: AgentBuilder, key: impl Into<String>, rule: KeyRule) -> AgentBuilder;
    fn context(this: AgentBuilder, key: impl Into<String>, rule: ContextRule) -> AgentBuilder;
    fn plugin(this: AgentBuilder, name: impl Into<String>, plugin: PluginSettings) -> AgentBuilder;
    fn tool(this: AgentBuilder, tool: impl Tool) -> AgentBuilder;
    fn tool_with_grants(this: AgentBuilder, tool: impl Tool, grants: Grants) -> AgentBuilder;
    fn hook(this: AgentBuilder, hook: Hook) -> AgentBuilder;
    fn progress(this: AgentBuilder, progress: Progress) -> AgentBuilder;
}

methods! { AgentFile:
    fn open(path: impl AsRef<Path>) -> Result<AgentFile>;
    fn add(this: &mut AgentFile, name: &str, source: &str, plugin: &Plugin) -> Result<String>;
    fn remove(this: &mut AgentFile, name: &str) -> Result<()>;
    async fn check(this: &AgentFile) -> Result<()>;
    fn save(this: &AgentFile) -> Result<()>;
}

methods! { Call:
    fn result(this: &Call) -> Result<Value, CallError>;
    fn operands(this: &Call) -> impl Iterator<Item = (&Key, &Json)>;
}

methods! { CallError:
    fn tool(message: impl ToString) -> CallError;
}

methods! { Canceller:
    fn cancel(this: &Canceller);
}

methods! { ContextRule:
    fn optional() -> ContextRule;
    fn required() -> ContextRule;
    fn schema(this: ContextRule, schema: Value) -> ContextRule;
}

methods! { Error:
    fn new(kind: ErrorKind, message: impl Into<String>) -> Error;
    fn help(this: Error, help: impl Into<String>) -> Error;
    fn kind(this: &Error) -> ErrorKind;
    fn message(this: &Error) -> &str;
}

methods! { FnTool:
    fn new[A: DeserializeOwned + JsonSchema, R: Serialize, F: Future<Output = Result<R, CallError>> + Send + 'static](
        name: impl Into<String>,
        description: impl Into<String>,
        body: impl Fn(A, State) -> F + Send + Sync + 'static,
    ) -> FnTool;
    fn reads(this: FnTool, pattern: impl Into<String>) -> FnTool;
    fn writes(this: FnTool, pattern: impl Into<String>) -> FnTool;
}

methods! { Grants:
    fn new() -> Grants;
    fn read(this: Grants, pattern: impl Into<String>) -> Grants;
    fn write(this: Grants, pattern: impl Into<String>) -> Grants;
}

methods! { Harness:
    async fn load(plugin: impl AsRef<Path>) -> Result<Harness>;
    async fn with_agent(agent: AgentBuilder, plugin: impl AsRef<Path>) -> Result<Harness>;
    async fn live(agent: AgentBuilder, plugin: impl AsRef<Path>) -> Result<Harness>;
    fn reset(this: &mut Harness) -> &mut Harness;
    fn set['a](
        this: &'a mut Harness,
        scope: Scope,
        key: &str,
        value: impl Serialize,
    ) -> &'a mut Harness;
    fn try_set(this: &mut Harness, key: Key, value: Json) -> Result<()>;
    fn get(this: &Harness, scope: Scope, key: &str) -> Option<Json>;
    fn approve(this: &mut Harness, approves: bool) -> &mut Harness;
    fn new_run(this: &mut Harness) -> &mut Harness;
    fn anonymous(this: &mut Harness) -> &mut Harness;
    fn now(this: &mut Harness, time: SystemTime) -> &mut Harness;
    fn seed(this: &mut Harness, seed: u64) -> &mut Harness;
    fn stub(this: &mut Harness, stub: Stub) -> &mut Harness;
    async fn call(this: &mut Harness, tool: &str, args: impl Serialize) -> Call;
}

methods! { History:
    fn all() -> History;
    fn runs(this: History, runs: u32) -> History;
    fn messages(this: History, messages: u32) -> History;
    fn tool_calls(this: History, calls: u32) -> History;
    fn result_bytes(this: History, result_bytes: usize) -> History;
}

methods! { Hook:
    fn new[F: Future<Output = Result<Verdict, CallError>> + Send + 'static](
        on: HookPoint,
        body: impl Fn(HookEvent, State) -> F + Send + Sync + 'static,
    ) -> Hook;
    fn tool(on: HookPoint, name: impl Into<String>) -> Hook;
    fn reads(this: Hook, pattern: impl Into<String>) -> Hook;
    fn writes(this: Hook, pattern: impl Into<String>) -> Hook;
    fn only(this: Hook, tool: impl Into<String>) -> Hook;
}

methods! { Input:
    fn call(tool: impl Into<String>, args: Json) -> Input;
    fn approve(call: impl Into<String>) -> Input;
    fn reject(call: impl Into<String>) -> Input;
}

methods! { Json:
    fn new(value: &(impl Serialize + ?Sized)) -> Result<Json>;
    fn as_str(this: &Json) -> &str;
    fn to[T: DeserializeOwned](this: &Json) -> Result<T>;
    fn to_text(this: &Json) -> Cow<'_, str>;
}

methods! { Key:
    fn scope(this: &Key) -> Scope;
    fn name(this: &Key) -> &str;
}

methods! { KeyRule:
    fn new() -> KeyRule;
    fn initial(this: KeyRule, value: Value) -> KeyRule;
    fn schema(this: KeyRule, schema: Value) -> KeyRule;
    fn reducer(this: KeyRule, reducer: Reducer) -> KeyRule;
}

methods! { ModelSettings:
    fn new(provider: Provider, name: impl Into<String>) -> ModelSettings;
    fn base_url(this: ModelSettings, url: impl Into<String>) -> ModelSettings;
    fn api_key_env(this: ModelSettings, variable: impl Into<String>) -> ModelSettings;
    fn option(this: ModelSettings, name: impl Into<String>, value: Value) -> ModelSettings;
    fn retries(this: ModelSettings, retries: u32) -> ModelSettings;
    fn idle_timeout(this: ModelSettings, timeout: Duration) -> ModelSettings;
}

methods! { Plugin:
    async fn open(source: &str, progress: &Progress) -> Result<Plugin>;
    async fn push(path: &str, url: &str, progress: &Progress) -> Result<String>;
}

methods! { PluginSettings:
    fn path(path: impl Into<PathBuf>) -> PluginSettings;
    fn url(url: impl Into<String>, sha256: impl Into<String>) -> PluginSettings;
    fn sha256(this: PluginSettings, digest: impl Into<String>) -> PluginSettings;
    fn tools(this: PluginSettings, names: impl IntoIterator<Item: Into<String>>) -> PluginSettings;
    fn prefix(this: PluginSettings, prefix: impl Into<String>) -> PluginSettings;
    fn read(this: PluginSettings, pattern: impl Into<String>) -> PluginSettings;
    fn write(this: PluginSettings, pattern: impl Into<String>) -> PluginSettings;
    fn http(this: PluginSettings, origin: impl Into<String>) -> PluginSettings;
    fn dir(
        this: PluginSettings,
        host: impl Into<PathBuf>,
        guest: impl Into<String>,
        write: bool,
    ) -> PluginSettings;
    fn secret(
        this: PluginSettings,
        origin: impl Into<String>,
        header: impl Into<String>,
        value: impl Into<String>,
    ) -> PluginSettings;
    fn config(this: PluginSettings, key: impl Into<String>, value: Value) -> PluginSettings;
    fn env(
        this: PluginSettings,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> PluginSettings;
    fn limits(this: PluginSettings, limits: Limits) -> PluginSettings;
    fn approve(this: PluginSettings, tool: impl Into<String>) -> PluginSettings;
}

methods! { Progress:
    fn new(listener: impl Fn(ProgressUpdate<'_>) + Send + Sync + 'static) -> Progress;
}

methods! { QueueModel:
    fn new() -> QueueModel;
    fn push(this: &QueueModel, reply: Reply) -> &QueueModel;
    fn requests(this: &QueueModel) -> Vec<Request>;
}

methods! { Replay:
    fn save_test(this: &Replay, path: impl AsRef<Path>) -> Result<PathBuf>;
    async fn open(agent: AgentBuilder, session: &str) -> Result<Replay>;
    async fn of(session: &Session) -> Result<Replay>;
    async fn use_build(this: &mut Replay, plugin: impl AsRef<Path>) -> Result<()>;
    async fn run(this: &Replay) -> Vec<Replayed>;
}

methods! { Reply:
    fn text(text: impl Into<String>) -> Reply;
    fn call(tool: impl Into<String>, args: Value) -> Reply;
    fn and_call(this: Reply, tool: impl Into<String>, args: Value) -> Reply;
}

methods! { ReplySink:
    fn new['a](on_text: &'a (dyn Fn(&str) + Send + Sync)) -> ReplySink<'a>;
    fn text(this: &ReplySink<'_>, text: &str);
}

methods! { Run:
    fn text(this: &Run) -> String;
}

methods! { RunStream:
    fn canceller(this: &RunStream) -> Canceller;
    async fn finish(this: RunStream) -> Result<Run>;
}

methods! { Server:
    fn new(agent: Agent) -> Server;
    fn token(this: Server, token: impl Into<String>) -> Server;
    fn allow_host(this: Server, name: impl Into<String>) -> Server;
    fn max_requests(this: Server, max_requests: u32) -> Server;
    fn check(this: &Server, address: SocketAddr) -> Result<()>;
    async fn serve(
        this: Server,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<()>;
}

methods! { Session:
    async fn export(this: &Session) -> Result<String>;
    async fn fork(this: &Session, at: &str, new_id: &str) -> Result<Session>;
    async fn call_state(this: &Session, run: &str, call: &str) -> Result<Vec<KeyChange>>;
    async fn delete(this: &Session) -> Result<()>;
    fn id(this: &Session) -> &str;
    fn user(this: Session, user: impl Into<String>) -> Session;
    fn context(this: Session, context: &impl Serialize) -> Session;
    fn state(this: Session, key: &str, value: &(impl Serialize + ?Sized)) -> Session;
    fn idempotency_key(this: Session, key: impl Into<String>) -> Session;
    async fn run(this: &Session, input: impl Into<Input>) -> Result<Run>;
    async fn run_typed[T: DeserializeOwned + JsonSchema](
        this: &Session,
        message: impl Into<String>,
    ) -> Result<T>;
    fn stream(this: &Session, input: impl Into<Input>) -> RunStream;
    async fn resume(this: &Session) -> Result<Run>;
    async fn cancel(this: &Session) -> Result<bool>;
    fn stored(this: &Session) -> StoredState;
    async fn get[T: DeserializeOwned](this: &Session, key: &str) -> Result<Option<T>>;
    async fn transcript(this: &Session) -> Result<Transcript>;
}

methods! { State:
    async fn get[T: DeserializeOwned](this: &State, key: &str) -> Result<Option<T>, Refusal>;
    async fn set(
        this: &State,
        key: &str,
        value: &(impl Serialize + Sync + ?Sized),
    ) -> Result<(), Refusal>;
    async fn delete(this: &State, key: &str) -> Result<(), Refusal>;
    async fn keys(this: &State, prefix: &str) -> Result<Vec<String>, Refusal>;
    async fn edit[T: Serialize + DeserializeOwned + Default](
        this: &State,
        key: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<T, Refusal>;
    async fn begin_effect(this: &State) -> Result<()>;
}

methods! { StoredState:
    fn user(this: StoredState, user: impl Into<String>) -> StoredState;
    async fn get[T: DeserializeOwned](this: &StoredState, key: &str) -> Result<Option<T>>;
    async fn list(this: &StoredState, pattern: &str) -> Result<BTreeMap<String, Json>>;
    async fn set(
        this: &StoredState,
        key: &str,
        value: &(impl Serialize + Sync + ?Sized),
    ) -> Result<()>;
    async fn delete(this: &StoredState, key: &str) -> Result<()>;
}

methods! { Stub:
    fn new(method: impl Into<String>, url: impl Into<String>) -> Stub;
    fn status(this: Stub, status: u16) -> Stub;
    fn header(this: Stub, name: impl Into<String>, value: impl Into<String>) -> Stub;
    fn body(this: Stub, body: impl Into<Vec<u8>>) -> Stub;
}

methods! { TestClient:
    async fn new(agent: AgentBuilder) -> Result<TestClient>;
    fn reply(this: &TestClient, reply: Reply) -> &TestClient;
    async fn run(this: &TestClient, input: impl Into<Input>) -> Result<Run>;
    fn session(this: &TestClient) -> Session;
    fn agent(this: &TestClient) -> &Agent;
    fn requests(this: &TestClient) -> Vec<Request>;
}

methods! { TestSuite:
    fn find(paths: &[impl AsRef<Path>], filter: Option<&str>) -> Result<TestSuite>;
    async fn build(this: &TestSuite, progress: &Progress) -> Result<()>;
    async fn run(
        this: &TestSuite,
        report: impl FnMut(&TestOutcome) + Send,
    ) -> Result<Vec<TestOutcome>>;
}

methods! { ToolCall:
    fn new(id: impl Into<String>, tool: impl Into<String>, args: &str) -> ToolCall;
}

methods! { ToolSpec:
    fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Json) -> ToolSpec;
}

methods! { toolcell:
    async fn build_plugin(
        folder: impl AsRef<Path>,
        force: bool,
        progress: &Progress,
    ) -> Result<bool>;
    fn new_plugin(folder: impl AsRef<Path>, language: Language) -> Result<()>;
    async fn serve_mcp_stdio(
        session: impl Future<Output = Result<Session>> + Send + 'static,
    ) -> Result<()>;
}
