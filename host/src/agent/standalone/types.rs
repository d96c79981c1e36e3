//! What a caller asks for with [`Session::call`](crate::Session::call), and what it is told.

use serde::Serialize;

use crate::agent::answer::Answer;
use crate::error::{Error, Result};
use crate::prompt::result_text;
use crate::run::OpenSession;
use crate::tool::add_account;
use crate::types::{Call, Json, Pending, Status, check_name};

/// One call of a tool, with no model.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct CallRequest {
    pub(super) tool: String,
    pub(super) args: Json,
    pub(super) id: Option<String>,
    pub(super) run: Option<String>,
    pub(super) answer: Option<Answer>,
    pub(super) answering: Option<String>,
}

impl CallRequest {
    /// A call of this tool. Without an [`id`](Self::id), it is a new call each time that it is sent.
    pub fn new(tool: impl Into<String>, args: Json) -> Self {
        Self {
            tool: tool.into(),
            args,
            id: None,
            run: None,
            answer: None,
            answering: None,
        }
    }

    /// Makes the call happen once: the same id, tool and arguments in that session give the recorded outcome.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Shares the `run` scope with the session's other calls that give this name.
    pub fn run(mut self, run: impl Into<String>) -> Self {
        self.run = Some(run.into());
        self
    }

    /// Approves the call that an earlier request left waiting. If that call has finished, the
    /// request gets its outcome. If it has never waited, the request is refused as
    /// [`NotFound`](crate::ErrorKind::NotFound), and does nothing.
    pub fn approve(mut self) -> Self {
        self.answer = Some(Answer::Approve(None));
        self
    }

    /// As [`approve`](Self::approve), but the tool gets these arguments. The request's own
    /// arguments must stay as they were, since they say which call is meant.
    pub fn approve_with(mut self, args: Json) -> Self {
        self.answer = Some(Answer::Approve(Some(args)));
        self
    }

    /// Fails the call as `rejected`, unless its tool has run. The reason may be empty.
    pub fn reject(mut self, reason: impl Into<String>) -> Self {
        self.answer = Some(Answer::Reject(reason.into()));
        self
    }

    /// Gives the [`Pending::id`] that the person was shown, so that the answer counts for no other
    /// question. Without it, an approval is for the call's first question, and a rejection for any.
    ///
    /// If a hook changes the arguments after an approval, the call waits again under another id,
    /// and only an approval that names that id lets it run. The same holds for each of a script's
    /// questions after its first.
    pub fn answering(mut self, pending: impl Into<String>) -> Self {
        self.answering = Some(pending.into());
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        check_name("a tool's name", &self.tool)?;
        match &self.id {
            Some(id) => check_name("a call's id", id)?,
            None if self.answer.is_some() => {
                return Err(Error::invalid(
                    "to approve or reject a call, repeat it with its `id`",
                ));
            }
            None => {}
        }
        match &self.run {
            Some(run) => check_name("a call's `run`", run),
            None => Ok(()),
        }
    }
}

/// Where a call stands. In JSON, the fields of `call` are beside the others.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use = "the call may have failed"]
pub struct CallOutcome {
    /// The session's id.
    pub session: String,
    /// `Completed`, `Failed` or `Waiting`.
    pub status: Status,
    /// Whether an earlier request made the call, and this one did not approve or reject it.
    pub repeated: bool,
    /// What a person must approve, while the call waits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Pending>,
    /// The call, once it has finished.
    #[serde(flatten)]
    pub call: Option<Call>,
    #[serde(skip)]
    text: String,
}

impl CallOutcome {
    /// The outcome of the call that the session is open for, which has ended or waits.
    pub(super) fn of(session: &OpenSession, repeated: bool, result_bytes: usize) -> Result<Self> {
        let mut run = session.report()?;
        let call = run.calls.pop().filter(|_| run.pending.is_empty());
        let status = match &call {
            Some(call) if call.ok => Status::Completed,
            Some(_) => Status::Failed,
            None => Status::Waiting,
        };
        let text = match &call {
            Some(call) => session.records(|records| result_text(call, records, result_bytes)),
            None => waiting_text(&run.script_calls),
        };
        Ok(Self {
            session: run.session,
            status,
            repeated,
            pending: run.pending,
            call,
            text,
        })
    }

    /// What Toolcell's own loop would tell a model about the call, whether it succeeded or failed.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A model that took a waiting script for one that has done nothing might send it again.
fn waiting_text(script_calls: &[Call]) -> String {
    if script_calls.is_empty() {
        return "The call has not run. It waits for a person's approval.".to_owned();
    }
    let mut text =
        "The script has run in part. Its next call waits for a person's approval.".to_owned();
    // The script's `after_call` hooks have yet to say what the model may see.
    add_account(&mut text, script_calls, false);
    text
}
