//! Checks that an imported journal is one that the loop could have written, so that the session stays usable.

use std::collections::{HashMap, HashSet};

use super::check_values::ValueCheck;
use crate::journal::{Blobs, KeyFold, Record, Standalone, StandaloneId, Start};
use crate::types::{ToolCall, calls_have_results, check_name};

pub(super) fn check_journal(
    records: &[Record],
    blobs: &Blobs,
    user: Option<&str>,
) -> Result<(), String> {
    let mut order = OrderCheck { user, run: None };
    let mut calls = HashMap::new();
    let mut keys = KeyFold::runs_only();
    let mut values = ValueCheck::new(blobs);
    for (index, record) in records.iter().enumerate() {
        let (is_in_place, own_records) = match record {
            Record::Standalone(part) => {
                let call = calls
                    .entry(&part.id.run)
                    .or_insert_with(|| CallCheck::new(&part.id, user));
                (call.accepts(part), part.records.as_slice())
            }
            _ => (order.accepts(record), std::slice::from_ref(record)),
        };
        if !is_in_place || keys.apply_lazily(record).is_err() {
            return Err(format!(
                "record {} of the journal is out of place",
                index + 1
            ));
        }
        for record in own_records {
            values.check(record)?;
        }
    }
    Ok(())
}

/// Checks that the parts of a standalone call make one run of one direct call.
struct CallCheck<'a> {
    id: &'a StandaloneId,
    order: OrderCheck<'a>,
    has_begun: bool,
}

impl<'a> CallCheck<'a> {
    fn new(id: &'a StandaloneId, user: Option<&'a str>) -> Self {
        Self {
            id,
            order: OrderCheck { user, run: None },
            has_begun: false,
        }
    }

    fn accepts(&mut self, part: &'a Standalone) -> bool {
        if part.id != *self.id {
            return false;
        }
        let mut rest = part.records.as_slice();
        if !self.has_begun {
            let [Record::Start(start), Record::Direct(_), after @ ..] = rest else {
                return false;
            };
            let mut names = std::iter::once(&self.id.run).chain(&self.id.shared_run);
            if start.run != self.id.run || names.any(|name| check_name("a run", name).is_err()) {
                return false;
            }
            self.has_begun = true;
            rest = after;
        }
        let is_foreign = |record: &Record| {
            matches!(
                record,
                Record::Start(_) | Record::Direct(_) | Record::Edit(_)
            )
        };
        !rest.iter().any(is_foreign) && part.records.iter().all(|record| self.order.accepts(record))
    }
}

struct OrderCheck<'a> {
    /// The session's user.
    user: Option<&'a str>,
    /// The run that has begun and not ended.
    run: Option<OpenRun<'a>>,
}

struct OpenRun<'a> {
    start: &'a Start,
    call_ids: HashSet<&'a str>,
    unanswered: HashSet<&'a str>,
}

impl<'a> OrderCheck<'a> {
    /// Takes in the next record, and says whether it may come here.
    fn accepts(&mut self, record: &'a Record) -> bool {
        if matches!(record, Record::Edit(_) | Record::Unknown { .. }) {
            return true;
        }
        let Some(run) = &mut self.run else {
            let Record::Start(start) = record else {
                return false;
            };
            self.run = Some(OpenRun {
                start,
                call_ids: HashSet::new(),
                unanswered: HashSet::new(),
            });
            return start.user.as_deref() == self.user;
        };
        let has_model = run.start.opening.is_some();
        match record {
            Record::Start(_) => false,
            Record::Reply(replied) => has_model && run.accepts_calls(&replied.reply.calls),
            Record::Direct(direct) => {
                !has_model && run.accepts_calls(std::slice::from_ref(&direct.call))
            }
            Record::Compaction(compacted) => {
                has_model && run.unanswered.is_empty() && calls_have_results(&compacted.messages)
            }
            Record::Call(traced) => run.unanswered.remove(traced.call.id.as_str()),
            Record::Checkpoint(checkpoint) => run.unanswered.contains(checkpoint.script.as_str()),
            Record::InnerCall(traced) => {
                let script = traced.call.script.as_deref();
                script.is_some_and(|script| run.unanswered.contains(script))
            }
            Record::End(_) => {
                let all_answered = run.unanswered.is_empty();
                self.run = None;
                all_answered
            }
            _ => true,
        }
    }
}

impl<'a> OpenRun<'a> {
    fn accepts_calls(&mut self, calls: &'a [ToolCall]) -> bool {
        if !self.unanswered.is_empty() {
            return false;
        }
        for call in calls {
            if !call.args.is_object() || !self.call_ids.insert(&call.id) {
                return false;
            }
            self.unanswered.insert(&call.id);
        }
        true
    }
}
