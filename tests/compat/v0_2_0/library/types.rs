//! The new traits and public fields of every public type. The compiler checks this file.

use std::collections::BTreeMap;
use std::hash::Hash;

use futures::Stream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolcell::{
    AddedMcp, AgentInfo, Attachment, AttachmentKind, Call, CallOutcome, CallRequest, CodeSettings,
    Compaction, ContextInfo, Engine, Event, FolderInfo, Held, HookEvent, HookPoint, Json,
    KeyChange, LeftOut, ListedRun, Locking, McpInfo, McpSettings, Message, Pending, PluginInfo,
    Quirks, Reducer, RefusalKind, Reminder, Replayed, Reply, Request, Run, RunLocal, RunPage,
    RunStream, SecretInfo, SessionInfo, SessionPage, SessionQuery, SessionStatus, Status, Step,
    ToolCall, ToolInfo, ToolSettings, ToolSpec, Usage,
};

use crate::compat::shared::library::{fields, traits};

traits! {
    AddedMcp: [Clone + Serialize];
    AgentInfo: [Clone + Serialize];
    Attachment: [Clone + Eq + Serialize + DeserializeOwned];
    AttachmentKind: [Copy + Eq + DeserializeOwned];
    CallOutcome: [Clone + PartialEq + Serialize];
    CallRequest: [Clone + PartialEq];
    CodeSettings: [Clone + Default + PartialEq + DeserializeOwned];
    Compaction: [Clone + Eq + Serialize];
    ContextInfo: [Clone + Serialize];
    Engine: [Clone];
    Event: [Serialize];
    FolderInfo: [Clone + Serialize];
    HookPoint: [Hash];
    LeftOut: [Clone + Eq + Serialize];
    ListedRun: [Clone + Serialize];
    Locking: [Copy + Default + Eq + DeserializeOwned];
    McpInfo: [Clone + Serialize];
    McpSettings: [Clone + Default + PartialEq + DeserializeOwned];
    PluginInfo: [Clone + Serialize];
    Quirks: [Copy + Eq + DeserializeOwned];
    Reducer: [Serialize];
    RefusalKind: [Serialize + DeserializeOwned];
    Reminder: [Clone + Eq + Serialize];
    RunLocal: [];
    RunPage: [Clone + Serialize];
    RunStream<CallOutcome>: [Stream<Item = Event>];
    SecretInfo: [Clone + Serialize];
    SessionPage: [Clone + Serialize];
    SessionQuery: [Clone + Default];
    SessionStatus: [Copy + Eq + Serialize + DeserializeOwned];
    ToolInfo: [Clone + Serialize];
    ToolSettings: [Clone + Default];
}

const _: fn(Reminder) -> Event = Event::Reminder;
const _: fn(Compaction) -> Event = Event::Compaction;

fields! {
    AddedMcp {
        digest: String,
        tools: Vec<ToolSpec>,
        table: String,
    }
    AgentInfo {
        agent: String,
        context: Vec<ContextInfo>,
        tools: Vec<ToolInfo>,
        plugins: Vec<PluginInfo>,
        mcp: Vec<McpInfo>,
        reload_failed: bool,
    }
    Call {
        attachments: Vec<Attachment>,
        waited_ms: f64,
        calls: Vec<Call>,
        script: Option<String>,
        rolled_back: bool,
    }
    CallOutcome {
        session: String,
        status: Status,
        repeated: bool,
        pending: Vec<Pending>,
        call: Option<Call>,
    }
    Compaction {
        before_step: usize,
        tokens_before: u64,
        tokens_after: u64,
        results_cut: usize,
        messages_summarised: usize,
        summary: Option<String>,
    }
    ContextInfo {
        key: String,
        required: bool,
    }
    FolderInfo {
        guest: String,
        write: bool,
    }
    HookEvent {
        attachments: Vec<Attachment>,
    }
    KeyChange {
        dropped: bool,
        attempted: Option<Held>,
    }
    LeftOut {
        attachments: Vec<String>,
        reason: String,
    }
    ListedRun {
        number: Option<u64>,
        context: BTreeMap<String, Json>,
        run: Run,
        requested: Vec<ToolCall>,
    }
    McpInfo {
        name: String,
        digest: String,
        transport: &'static str,
        env: Vec<String>,
        headers: Vec<String>,
    }
    Message {
        attachments: Vec<Attachment>,
    }
    PluginInfo {
        name: String,
        digest: String,
        read: Vec<String>,
        write: Vec<String>,
        http: Vec<String>,
        dirs: Vec<FolderInfo>,
        secrets: Vec<SecretInfo>,
        env: Vec<String>,
    }
    Reminder {
        before_step: usize,
        text: String,
    }
    Replayed {
        run: String,
        recorded_build: Option<String>,
        current_build: Option<String>,
    }
    Reply {
        thinking: String,
        finish_detail: Option<String>,
    }
    Request {
        session: String,
        is_summary: bool,
    }
    Run {
        standalone: bool,
        shared_run: Option<String>,
        attachments: Vec<Attachment>,
        script_calls: Vec<Call>,
        reminders: Vec<Reminder>,
        compactions: Vec<Compaction>,
    }
    RunPage {
        info: SessionInfo,
        runs: Vec<ListedRun>,
        earlier: Option<String>,
    }
    SecretInfo {
        origin: String,
        header: String,
        run_secrets: Vec<String>,
    }
    SessionInfo {
        status: SessionStatus,
        first_message: Option<String>,
    }
    SessionPage {
        next: Option<String>,
        sessions: Vec<SessionInfo>,
    }
    Step {
        left_out: Option<LeftOut>,
        thinking: String,
        text: Option<String>,
        calls: Vec<String>,
        summary: bool,
    }
    ToolInfo {
        spec: ToolSpec,
        plugin: Option<String>,
        mcp: Option<String>,
        approve: bool,
    }
    Usage {
        cache_write_tokens: Option<u64>,
    }
}
