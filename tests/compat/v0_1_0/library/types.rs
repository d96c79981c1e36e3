//! The traits and public fields of every public type. The compiler checks this file.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::fmt::Display;
use std::hash::Hash;
use std::iter::Sum;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcell::{
    Agent, AgentBuilder, AgentFile, Call, CallError, CallErrorKind, Canceller, ContextRule, Error,
    ErrorKind, Event, Finish, FnTool, Grants, Harness, Held, History, Hook, HookEvent, HookPoint,
    Input, Json, Key, KeyChange, KeyRule, Language, Limits, Message, Model, ModelSettings, Pending,
    Plugin, PluginSettings, Progress, ProgressUpdate, Provider, QueueModel, Reducer, Refusal,
    RefusalKind, Replay, Replayed, Reply, ReplySink, Request, Role, Run, RunError, RunErrorKind,
    RunStream, Scope, Server, Session, SessionInfo, SkippedFunction, State, Status, Step,
    StoredState, Stub, TestClient, TestOutcome, TestSuite, Tool, ToolCall, ToolSpec, Transcript,
    Usage, Verdict, Watch,
};

use crate::compat::shared::library::{fields, traits};

traits! {
    Agent: [Clone];
    AgentBuilder: [Clone];
    AgentFile: [];
    Call: [Clone + PartialEq + Serialize + DeserializeOwned];
    CallError: [Clone + Eq + Serialize + DeserializeOwned + StdError + Display + From<Error> + From<Refusal>];
    CallErrorKind: [Copy + Eq + Serialize + DeserializeOwned + Display];
    Canceller: [Clone];
    ContextRule: [Clone + Default + DeserializeOwned];
    Error: [Clone + StdError + Display];
    ErrorKind: [Copy + Eq + Serialize];
    Event: [Clone + PartialEq];
    Finish: [Copy + Default + Eq + Serialize + DeserializeOwned];
    FnTool: [Tool];
    Grants: [Clone + Default];
    Harness: [];
    Held: [Clone + PartialEq + Serialize];
    History: [Clone + PartialEq + DeserializeOwned + Default];
    Hook: [Clone + DeserializeOwned];
    HookEvent: [Clone + PartialEq + Serialize + DeserializeOwned];
    HookPoint: [Copy + Eq + Serialize + DeserializeOwned + Display];
    Input: [Clone + PartialEq + From<String> + From<&'static str>];
    Json: [Clone + FromStr<Err = Error> + Eq + PartialEq<Value> + Display + Serialize + DeserializeOwned];
    Key: [Clone + Ord + Serialize + DeserializeOwned + FromStr<Err = Error> + TryFrom<String, Error = Error> + Into<String> + Borrow<str> + Display];
    KeyChange: [Clone + PartialEq + Serialize];
    KeyRule: [Clone + Default + DeserializeOwned];
    Language: [Copy + Eq + Serialize + Display + FromStr<Err = Error>];
    Limits: [Copy + Eq + DeserializeOwned + Default];
    Message: [Clone + PartialEq + Serialize + DeserializeOwned];
    ModelSettings: [Clone + PartialEq + DeserializeOwned];
    Pending: [Clone + PartialEq + Serialize + DeserializeOwned];
    Plugin: [Clone + Serialize];
    PluginSettings: [Clone + Default + PartialEq + DeserializeOwned];
    Progress: [Clone + Default];
    ProgressUpdate<'static>: [Copy];
    Provider: [Copy + Eq + Serialize + DeserializeOwned + Display];
    QueueModel: [Clone + Default + Model];
    Reducer: [Copy + Default + Eq + DeserializeOwned];
    Refusal: [Clone + Eq + StdError + Display + From<Error>];
    RefusalKind: [Copy + Eq];
    Replay: [];
    Replayed: [Clone + Serialize];
    Reply: [Clone + Default + PartialEq + Serialize + DeserializeOwned];
    ReplySink<'static>: [Copy];
    Request: [Clone + PartialEq];
    Role: [Copy + Eq + Serialize + DeserializeOwned + Display];
    Run: [Clone + PartialEq + Serialize];
    RunError: [Clone + Eq + Serialize + DeserializeOwned + StdError + Display];
    RunErrorKind: [Copy + Eq + Serialize + DeserializeOwned + Display];
    RunStream: [Stream<Item = Event>];
    Scope: [Copy + Ord + Hash + Serialize + DeserializeOwned + Display];
    Server: [];
    Session: [Clone];
    SessionInfo: [Clone + Eq + Serialize];
    SkippedFunction: [Clone + Serialize + DeserializeOwned];
    State: [Clone];
    Status: [Copy + Eq + Serialize + Display];
    Step: [Clone + PartialEq + Serialize];
    StoredState: [Clone];
    Stub: [Clone + PartialEq + Serialize + DeserializeOwned];
    TestClient: [];
    TestOutcome: [Clone + Serialize];
    TestSuite: [];
    ToolCall: [Clone + PartialEq + Serialize + DeserializeOwned];
    ToolSpec: [Clone + PartialEq + Serialize + DeserializeOwned];
    Transcript: [Clone + PartialEq + Serialize];
    Usage: [Copy + Default + PartialEq + Serialize + DeserializeOwned + Sum];
    Verdict: [Clone + PartialEq + Serialize];
    Watch: [];
}

fields! {
    Call {
        id: String,
        tool: String,
        args: Json,
        ok: bool,
        result: Option<Json>,
        error: Option<CallError>,
        reads: Vec<String>,
        writes: BTreeMap<Key, Json>,
        deletes: Vec<Key>,
        logs: String,
        effect: bool,
        ms: f64,
    }
    CallError {
        kind: CallErrorKind,
        message: String,
    }
    Held {
        value: Option<Json>,
    }
    HookEvent {
        on: HookPoint,
        message: Option<String>,
        messages: Option<Vec<Message>>,
        id: Option<String>,
        tool: Option<String>,
        args: Option<Json>,
        result: Option<Json>,
        error: Option<CallError>,
        output: Option<Json>,
    }
    KeyChange {
        key: Key,
        before: Option<Held>,
        after: Option<Held>,
        written: bool,
    }
    Limits {
        memory: usize,
        timeout: Duration,
        args: usize,
        result: usize,
        value: usize,
        written: usize,
        logs: usize,
        http_body: usize,
        component: usize,
    }
    Message {
        role: Role,
        text: String,
        calls: Vec<ToolCall>,
        call_id: Option<String>,
        failed: bool,
    }
    Pending {
        id: String,
        tool: String,
        args: Json,
        digest: Option<String>,
    }
    Plugin {
        digest: String,
        tools: Vec<ToolSpec>,
        imports: Vec<String>,
        skipped: Vec<SkippedFunction>,
    }
    ProgressUpdate<'static> {
        doing: &str,
        bytes: Option<(u64, u64)>,
    }
    Refusal {
        kind: RefusalKind,
        message: String,
    }
    Replayed {
        id: String,
        tool: String,
        skipped: Option<String>,
        differences: Vec<String>,
    }
    Reply {
        text: String,
        calls: Vec<ToolCall>,
        finish: Finish,
        usage: Usage,
    }
    Request {
        instructions: String,
        messages: Vec<Message>,
        tools: Arc<[ToolSpec]>,
    }
    Run {
        session: String,
        run: String,
        status: Status,
        message: Option<String>,
        output: Option<Json>,
        calls: Vec<Call>,
        usage: Usage,
        steps: Vec<Step>,
        pending: Vec<Pending>,
        error: Option<RunError>,
        started: Timestamp,
        ms: Option<i64>,
    }
    RunError {
        kind: RunErrorKind,
        message: String,
    }
    SessionInfo {
        session: String,
        user: Option<String>,
        run_count: u64,
        created: Timestamp,
        updated: Timestamp,
    }
    SkippedFunction {
        name: String,
        reason: String,
    }
    Step {
        usage: Usage,
        ms: f64,
    }
    TestOutcome {
        file: PathBuf,
        name: String,
        failure: Option<String>,
        ms: f64,
    }
    ToolCall {
        id: String,
        tool: String,
        args: Json,
    }
    ToolSpec {
        name: String,
        description: String,
        input_schema: Json,
        output_schema: Option<Json>,
        reads: Vec<String>,
        writes: Vec<String>,
        origins: Vec<String>,
        annotations: Option<Json>,
    }
    Transcript {
        info: SessionInfo,
        usage: Usage,
        ms: i64,
        runs: Vec<Run>,
    }
    Usage {
        input_tokens: u64,
        output_tokens: u64,
        cached_tokens: Option<u64>,
        reasoning_tokens: Option<u64>,
    }
}
