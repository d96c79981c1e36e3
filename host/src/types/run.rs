//! What a caller is told about runs and sessions.

use serde::{Deserialize, Serialize};

use super::{Attachment, Call, Json, LeftOut, Pending, Usage, is_default};

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It gave its output. If it is one direct call, that call has finished, and may have failed.
    Completed,
    /// It ended with an error. What its calls committed is kept.
    Failed,
    /// A call needs approval.
    Waiting,
    /// It is going on, or its process died. Seen only in a [`Transcript`].
    Open,
}

/// One user message and all that came of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use = "the run may have failed"]
pub struct Run {
    /// The session's id.
    pub session: String,
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub status: Status,
    /// The user's message; `None` if the caller made the run's one call itself.
    pub message: Option<String>,
    /// Whether it is a call that was made with [`Session::call`](crate::Session::call).
    #[serde(skip_serializing_if = "is_default")]
    pub standalone: bool,
    /// The name of the `run` scope that such a call shares with others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_run: Option<String>,
    /// The images and PDFs that came with the message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The answer as a string, or the value under an output schema. `None` unless completed.
    pub output: Option<Json>,
    /// Its finished calls, in the model's order.
    pub calls: Vec<Call>,
    /// The calls that a script has committed so far, while the script has yet to finish.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub script_calls: Vec<Call>,
    /// The tokens of all its model requests.
    pub usage: Usage,
    /// Each model request.
    pub steps: Vec<Step>,
    /// Each reminder that was added to the conversation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reminders: Vec<Reminder>,
    /// Each time that the conversation was made smaller for the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compactions: Vec<Compaction>,
    /// The call that needs approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Pending>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// When it began.
    pub started: jiff::Timestamp,
    /// Milliseconds from then to its end, if it has ended.
    pub ms: Option<i64>,
}

impl Run {
    /// The output as text; empty if there is none.
    pub fn text(&self) -> String {
        match &self.output {
            Some(output) => output.to_text().into_owned(),
            None => String::new(),
        }
    }
}

/// One model request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Its tokens.
    pub usage: Usage,
    /// The attachments that the server refused, and that this model is no longer sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
    /// How long it took, in milliseconds.
    pub ms: f64,
    /// What the model showed of its thinking, if anything. As with `text`, an agent with an
    /// `after_run` hook shows none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    /// What the model wrote before its calls, or before it broke off. A finished answer is the run's
    /// output instead. An agent with an `after_run` hook shows none, since the hook has not passed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The ids of the calls that the model made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// Whether the request was for a [`Compaction`]'s summary.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: bool,
}

/// The agent's `reminder`, as it was added to the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reminder {
    /// How many of the run's steps came before it, which is the index of the next.
    pub before_step: usize,
    /// Its text, with the placeholders filled.
    pub text: String,
}

/// One time that the conversation was made smaller for the model. What is stored stays whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compaction {
    /// How many of the run's steps came before it, which is the index of the next.
    pub before_step: usize,
    /// An estimate of the request's input tokens before it.
    pub tokens_before: u64,
    /// The same estimate after it.
    pub tokens_after: u64,
    /// How many results it left out or cut short.
    pub results_cut: usize,
    /// How many messages it replaced with a summary.
    pub messages_summarised: usize,
    /// That summary. An agent with an `after_run` hook does not show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// Why a run failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunErrorKind {
    /// It needed more than `max_steps` model requests.
    MaxSteps,
    /// It passed `max_run_tokens` or `run_timeout`, or its placeholders held too much.
    Budget,
    /// A model request failed, or was cut short or refused.
    Model,
    /// The output would not fit its schema.
    Output,
    /// A hook refused it.
    Rejected,
    /// It was cancelled, or a new message closed it.
    Cancelled,
}

/// A failed run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct RunError {
    /// Why it failed.
    pub kind: RunErrorKind,
    /// What happened, and what to do.
    pub message: String,
}

impl RunError {
    pub(crate) fn new(kind: RunErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }
}

/// What a session is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SessionStatus {
    /// Its latest run is open, and some host holds the session.
    Running,
    /// Its latest run is open, and no host holds the session. It can be resumed.
    Interrupted,
    /// A call needs approval.
    Waiting,
    /// Its latest run has ended, or it has none.
    Idle,
}

/// A stored session, in brief.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub session: String,
    /// The user that it belongs to.
    pub user: Option<String>,
    /// What it is doing.
    pub status: SessionStatus,
    /// How many runs it has, not counting [standalone](Run::standalone) calls.
    pub run_count: u64,
    /// When it began.
    pub created: jiff::Timestamp,
    /// When it last changed.
    pub updated: jiff::Timestamp,
    /// The first 200 characters of its first run's message. Only a [`SessionPage`](crate::SessionPage) has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_message: Option<String>,
}

/// A stored session, with every run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transcript {
    /// Its id, user, status and dates.
    #[serde(flatten)]
    pub info: SessionInfo,
    /// The tokens of all its runs.
    pub usage: Usage,
    /// The milliseconds of all its ended runs.
    pub ms: i64,
    /// Its runs, oldest first.
    pub runs: Vec<Run>,
}
