//! Asks the model when the history has attachments, so that none of them can spoil the session.
//!
//! A server that refuses an attachment would refuse every later request too. So a refused request
//! is tried again with fewer. Only a try that is answered is journalled, so a refusal that had
//! another cause leaves out nothing.

use super::Driver;
use super::driver::Halt;
use super::machine::may_pass_with_fewer;
use super::request::reply_in_span;
use crate::error::{Result, excerpt};
use crate::model::{Model, ReplySink, Request};
use crate::prompt::{Refusals, choose_attachments, leave_out_attachments, suspects};
use crate::types::{LeftOut, Message, Reply};

/// The most that is kept of a server's reason for a refusal.
const MAX_REASON_BYTES: usize = 300;

/// A reply, and the attachments that had to be left out to get it.
pub(super) struct Answered {
    pub reply: Reply,
    pub left_out: Option<LeftOut>,
}

impl Driver {
    /// Sends a request whose attachments have yet to be chosen and loaded. The inner error is the model's.
    pub(super) async fn send_with_attachments(
        &self,
        model: &dyn Model,
        request: &Request,
        sink: ReplySink<'_>,
    ) -> Result<Result<Answered>, Halt> {
        if has_attachments(&request.messages) {
            // The future is boxed so that other requests need not make room for it.
            return Box::pin(self.send_until_answered(model, request, sink)).await;
        }
        Ok(ask(model, request, sink, None).await)
    }

    async fn send_until_answered(
        &self,
        model: &dyn Model,
        request: &Request,
        sink: ReplySink<'_>,
    ) -> Result<Result<Answered>, Halt> {
        let history = &self.setup.settings.history;
        let refusals = self.session.records(Refusals::in_journal);
        let first_try = self.prepare(model, request, &refusals).await?;
        let refusal = match ask(model, &first_try, sink, None).await {
            Err(error) if may_pass_with_fewer(&error, history) => error,
            outcome => return Ok(outcome),
        };

        for attachments in suspects(&first_try.messages) {
            let left_out = LeftOut {
                attachments,
                reason: excerpt(refusal.message(), MAX_REASON_BYTES),
            };
            let mut more_refusals = refusals.clone();
            more_refusals.add(&left_out);
            let next_try = self.prepare(model, request, &more_refusals).await?;
            match ask(model, &next_try, sink, Some(left_out)).await {
                Err(error) if may_pass_with_fewer(&error, history) => {}
                outcome => return Ok(outcome),
            }
        }

        let has_unseen_of_user = self
            .session
            .progress(|run| run.replies == 0 && !run.start.attachments().is_empty())?;
        let help = has_unseen_of_user.then(|| {
            "if an attachment is the cause, send the message with another, or to another model"
                .to_owned()
        });
        Ok(Err(refusal.or_help(help)))
    }

    /// Turns into notes those attachments of a compaction's messages that the model is not sent.
    /// Later runs load no record from before a compaction, and so could not tell which were refused.
    pub(super) fn keep_refusals(&self, messages: &mut [Message]) {
        if let Some(model) = &self.model {
            let refusals = self.session.records(Refusals::in_journal);
            choose_attachments(messages, &**model, &refusals);
        }
    }

    /// The request as the model gets it: each attachment has its bytes, or has become a note.
    async fn prepare(
        &self,
        model: &dyn Model,
        request: &Request,
        refusals: &Refusals,
    ) -> Result<Request> {
        let mut request = request.clone();
        choose_attachments(&mut request.messages, model, refusals);

        let head = self.session.head().await;
        let attachments = request
            .messages
            .iter_mut()
            .flat_map(|message| &mut message.attachments)
            .collect();
        let store = self.session.store();
        store.load_attachments(&head, attachments).await?;

        // A hook may have named one that the session does not have.
        leave_out_attachments(&mut request.messages, |attachment| {
            let is_missing = attachment.base64().is_none();
            is_missing.then(|| "this session does not have it".to_owned())
        });
        Ok(request)
    }
}

async fn ask(
    model: &dyn Model,
    request: &Request,
    sink: ReplySink<'_>,
    left_out: Option<LeftOut>,
) -> Result<Answered> {
    let reply = reply_in_span(model, request, sink).await?;
    Ok(Answered { reply, left_out })
}

fn has_attachments(messages: &[Message]) -> bool {
    messages
        .iter()
        .any(|message| !message.attachments.is_empty())
}
