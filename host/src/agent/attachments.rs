//! Attaching files to a session's next message, and reading stored attachments back.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Session;
use crate::error::{Error, ErrorKind, Result, excerpt};
use crate::model::Model;
use crate::sync::blocking;
use crate::types::{Attachment, Call, Run, is_sha256};

/// The attachments of a session's next message. A run works on a clone of its `Session`, and
/// empties this list for the caller's too.
pub(super) type NextAttachments = Arc<Mutex<Vec<Attachment>>>;

impl Session {
    /// Attaches an image or a PDF to the next message, which may then have no text. A message may
    /// have 100, of 20 MiB in all.
    ///
    /// Later messages go without it, once the model has answered one. So a message that failed can
    /// simply be sent again. Under an [idempotency key](Session::idempotency_key) it always stays.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        // Earlier clones keep the list that they had.
        let mut attachments = self.attachments.lock().clone();
        attachments.push(attachment);
        self.attachments = Arc::new(Mutex::new(attachments));
        self
    }

    /// The attachment of a message or a call in this session, with its bytes. It has no name.
    pub async fn attachment(&self, id: &str) -> Result<Attachment> {
        let head = self.existing().await?;
        let mut base64 = None;
        if is_sha256(id) {
            let blobs = self.agent.store().blobs_named(&head, [id].into()).await?;
            base64 = blobs.get(id).and_then(|data| data.as_string());
        }
        let Some(base64) = base64 else {
            let id = excerpt(id, 80);
            let message = format!("session `{}` has no attachment `{id}`", self.id);
            return Err(Error::new(ErrorKind::NotFound, message)
                .local_help("`toolcell session show` gives each attachment's id"));
        };
        Ok(blocking(move || Attachment::from_base64(&base64)).await)
    }

    /// The attachments of a new message, unless the model cannot be sent one of them.
    pub(super) fn attachments_for(&self, model: &dyn Model) -> Result<Vec<Attachment>> {
        let attachments = Attachment::collect(self.attachments.lock().iter().cloned().map(Ok))?;
        for attachment in &attachments {
            check_sendable(attachment, model).map_err(|error| {
                error
                    .with_kind(ErrorKind::Invalid)
                    .within(format_args!("cannot send {}", attachment.label()))
            })?;
        }
        Ok(attachments)
    }

    /// Finishes a run that has ended or begun to wait. A direct call's result gets its attachments
    /// back, and those of a message that the model answered are not sent with the next.
    pub(super) async fn settle_attachments(&self, mut run: Run) -> Result<Run> {
        if run.message.is_none() {
            for call in &mut run.calls {
                self.restore_result(call).await?;
            }
        } else if !run.steps.is_empty() && self.idempotency_key.is_none() {
            let mut next = self.attachments.lock();
            next.retain(|attachment| !run.attachments.contains(attachment));
        }
        Ok(run)
    }

    /// Gives a direct call's caller the result as the tool returned it, base64 and all.
    pub(super) async fn restore_result(&self, call: &mut Call) -> Result<()> {
        if call.attachments.iter().any(|each| each.data.is_none()) {
            let head = self.existing().await?;
            let attachments = call.attachments.iter_mut().collect();
            let store = self.agent.store();
            store.load_attachments(&head, attachments).await?;
        }
        call.restore_attachments()
    }
}

fn check_sendable(attachment: &Attachment, model: &dyn Model) -> Result<()> {
    if let Some(why) = attachment.unusable() {
        return Err(Error::invalid(why));
    }
    if attachment.data.is_none() {
        return Err(Error::invalid("its bytes are not at hand")
            .local_help("get them with `Session::attachment`"));
    }
    model.check_attachment(attachment)
}
