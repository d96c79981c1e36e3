//! Carries out a compaction: asks the model for a summary, and journals what is left to send.

use std::time::Instant;

use super::driver::Halt;
use super::machine::{Draft, Summarise};
use super::{Driver, Event};
use crate::error::Result;
use crate::journal::{Compacted, Record, Summary};
use crate::model::ReplySink;
use crate::prompt::{summary_request, total_bytes};
use crate::types::{Message, Reply, ms_since};

impl Driver {
    pub(super) async fn summarise(&self, order: Summarise, draft: &Draft) -> Result<(), Halt> {
        let replaced: Option<Vec<Message>> = order.replacement.map(|json| json.to()).transpose()?;
        let messages = replaced
            .as_deref()
            .unwrap_or(&draft.messages[..order.covered]);
        let request = summary_request(self.session.id(), messages, order.room);
        let bytes = request.instructions.len() + total_bytes(&request.messages);

        let started = Instant::now();
        let unheard = ReplySink::new(&|_| {});
        let reply = match self.send(&request, bytes as u64, unheard).await {
            Ok(Some(answered)) => answered.reply,
            Ok(None) => return Ok(()),
            Err(Halt::Run(error)) => {
                tracing::warn!(
                    "the request for a summary failed, so the next request goes without its oldest messages: {}",
                    error.message
                );
                self.session.stage(Record::FailedSummary(error.message))?;
                return Ok(());
            }
            Err(halt) => return Err(halt),
        };
        let summary = Summary {
            reply: Reply {
                calls: Vec::new(),
                native: None,
                ..reply
            },
            ms: ms_since(started),
            covered: order.covered,
        };
        let step = summary.step();
        // It shares a commit with the compaction that comes of it.
        self.session.stage(Record::Summary(summary))?;
        self.events.send(|| Event::Step(step));
        Ok(())
    }

    pub(super) async fn compact(
        &self,
        mut compacted: Box<Compacted>,
        draft: &mut Draft,
    ) -> Result<()> {
        self.keep_refusals(&mut compacted.messages);
        let report = compacted.report.clone();
        let record = Record::Compaction(compacted);
        self.session.append(vec![record]).await?;
        draft.messages = self.window();
        self.events.send(|| Event::Compaction(report));
        Ok(())
    }
}
