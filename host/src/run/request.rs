//! One request to the model, and putting its reply in the journal.

use std::time::Instant;

use rand::distr::{Alphanumeric, SampleString};
use tracing::Instrument;

use super::attachments::Answered;
use super::driver::Halt;
use super::machine::{self, Ask, Draft};
use super::{Driver, Event, spans};
use crate::error::{ErrorKind, Result};
use crate::journal::{Overflow, Record, Replied};
use crate::model::{Model, ReplySink, Request};
use crate::prompt::{Scale, Template, TypedOutput, restore_reasoning, system_prompt, window};
use crate::types::{Json, Message, Reminder, Reply, RunErrorKind, ms_since};

impl Driver {
    pub(super) async fn draft(&self) -> Result<Draft, Halt> {
        // The last reply is still staged if the model broke off a long turn. It is saved before the wait.
        self.session.flush().await?;
        let mut draft = Draft {
            messages: self.window(),
            ..Draft::default()
        };
        if let Some(reminder) = &self.setup.reminder {
            draft.reminder = Some(self.fill(reminder).await?);
        }
        if self.setup.settings.history.compact_at.is_some() {
            draft.scale = self.session.records(Scale::from_records);
        }
        Ok(draft)
    }

    pub(super) fn remind(&self, reminder: Reminder, draft: &mut Draft) -> Result<()> {
        draft.messages.push(Message::reminder(&reminder.text));
        // It shares the reply's commit. If a crash loses both, it is filled again.
        self.session
            .stage(Record::Reminder(reminder.text.clone()))?;
        self.events.send(|| Event::Reminder(reminder));
        Ok(())
    }

    pub(super) async fn ask_model(
        &self,
        ask: Ask,
        messages: Vec<Message>,
        typed_output: Option<&TypedOutput>,
    ) -> Result<(), Halt> {
        let toolbox = &self.setup.catalog.toolbox;
        let request = Request {
            session: self.session.id().to_owned(),
            messages: unless_replaced(ask.shortened.unwrap_or(messages), ask.replacement)?,
            instructions: system_prompt(self.fill(&self.setup.instructions).await?, typed_output),
            tools: toolbox.offered.clone(),
            is_summary: false,
        };

        let on_text = |text: &str| {
            if ask.streams_text && !text.is_empty() {
                self.events.send(|| Event::Text(text.to_owned()));
            }
        };
        // Thinking may hold the very words that an `after_run` hook would take out of the answer.
        let on_thinking = |text: &str| {
            if !ask.withholds_text && !text.is_empty() {
                self.events.send(|| Event::Thinking(text.to_owned()));
            }
        };
        let sink = ReplySink::new(&on_text).with_thinking(&on_thinking);
        let started = Instant::now();
        let bytes = ask.request_bytes.unwrap_or(0);
        let Some(Answered {
            mut reply,
            left_out,
        }) = self.send(&request, bytes, sink).await?
        else {
            return Ok(());
        };
        let ms = ms_since(started);

        machine::drop_unfinished_calls(&mut reply);
        let has_every_run = self.session.has_every_run();
        self.session.records(|records| {
            machine::give_unique_ids(&mut reply.calls, records, has_every_run, toolbox, random_id);
        });
        reply.forget_unchanged_ids();
        let replied = Replied {
            builds: toolbox.builds_for(&reply.calls),
            reply,
            left_out,
            ms,
            request_bytes: ask.request_bytes,
            withheld: ask.withholds_text,
        };
        let step = replied.step();
        // A reply shares a commit with what comes of it: the run's end, or its first call if that is quick.
        self.session.stage(Record::Reply(replied))?;
        self.events.send(|| Event::Step(step));
        Ok(())
    }

    /// Sends a request that weighs `bytes`. If the model says that it is too long, there is no
    /// reply, and the refusal is noted for the machine to act on.
    pub(super) async fn send(
        &self,
        request: &Request,
        bytes: u64,
        sink: ReplySink<'_>,
    ) -> Result<Option<Answered>, Halt> {
        let Some(model) = &self.model else {
            return Err(Halt::run(RunErrorKind::Model, "the run has no model"));
        };
        match self.send_with_attachments(&**model, request, sink).await? {
            Ok(answered) => Ok(Some(answered)),
            Err(error) if error.is_too_long() => {
                let message = error.message().to_owned();
                self.session
                    .stage(Record::Overflow(Overflow { bytes, message }))?;
                Ok(None)
            }
            Err(error) => Err(Halt::run(RunErrorKind::Model, error)),
        }
    }

    pub(super) fn window(&self) -> Vec<Message> {
        let history = &self.setup.settings.history;
        let mut messages = self.session.records(|records| window(history, records));
        // Once an agent has no reminder, nothing would correct the last one that it sent.
        if self.setup.reminder.is_none() {
            messages.retain(|message| !message.is_reminder());
        }
        messages
    }

    async fn fill(&self, text: &Template) -> Result<String, Halt> {
        let rules = &self.setup.catalog.toolbox.rules;
        let reader = self.session.ledger().reader();
        match text.fill(&*reader, rules).await {
            Ok(filled) => Ok(filled),
            // The placeholders hold too much.
            Err(error) if error.kind() == ErrorKind::Invalid => {
                Err(Halt::run(RunErrorKind::Budget, error))
            }
            Err(error) => Err(Halt::Store(error)),
        }
    }
}

/// The messages, or what a hook put in their place.
fn unless_replaced(messages: Vec<Message>, replacement: Option<Json>) -> Result<Vec<Message>> {
    let Some(replacement) = replacement else {
        return Ok(messages);
    };
    let mut replaced: Vec<Message> = replacement.to()?;
    restore_reasoning(&mut replaced, &messages);
    Ok(replaced)
}

pub(super) async fn reply_in_span(
    model: &dyn Model,
    request: &Request,
    sink: ReplySink<'_>,
) -> Result<Reply> {
    let span = spans::request(&model.name(), &request.session);
    let outcome = model.reply(request, sink).instrument(span.clone()).await;
    match &outcome {
        Ok(reply) => spans::record_reply(&span, reply),
        Err(_) => spans::record_error(&span, RunErrorKind::Model),
    }
    outcome
}

/// Nine letters and digits are the one form that every provider takes.
fn random_id() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 9)
}
