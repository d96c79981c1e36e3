//! A journal as a list of runs, and what a caller is told about each.

use std::collections::{BTreeMap, HashMap};

use super::{Record, Standalone, Start};
use crate::types::{Call, Json, Reminder, Run, SessionInfo, Status, ToolCall, Transcript, Usage};

/// One run's records, from its start up to the next run's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RunRecords<'a> {
    pub start: &'a Start,
    pub records: &'a [Record],
}

/// The runs in `records`, oldest first. Edits that were made before the first run belong to none.
pub(crate) fn split_runs(records: &[Record]) -> impl DoubleEndedIterator<Item = RunRecords<'_>> {
    records
        .chunk_by(|_, next| !matches!(next, Record::Start(_)))
        .filter_map(|records| match records.first() {
            Some(Record::Start(start)) => Some(RunRecords { start, records }),
            _ => None,
        })
}

pub(crate) fn transcript(info: SessionInfo, records: &[Record]) -> Transcript {
    // The runs of both kinds are put in order by the index of their first record.
    let mut runs = BTreeMap::new();
    let starts = (0..records.len()).filter(|index| matches!(records[*index], Record::Start(_)));
    for (index, run) in starts.zip(split_runs(records)) {
        runs.insert(index, run.report(&info.session));
    }
    for (index, call) in Standalone::gather(records) {
        if let Some(run) = call.run() {
            let mut report = run.report(&info.session);
            call.id.mark(&mut report);
            runs.insert(index, report);
        }
    }
    let runs: Vec<Run> = runs.into_values().collect();
    Transcript {
        usage: runs.iter().map(|run| run.usage).sum(),
        ms: runs.iter().filter_map(|run| run.ms).sum(),
        info,
        runs,
    }
}

impl RunRecords<'_> {
    pub fn has_ended(&self) -> bool {
        self.records
            .iter()
            .rev()
            .any(|record| matches!(record, Record::End(_)))
    }

    /// Each call as the model or the caller asked for it.
    pub fn requested_calls(&self) -> Vec<&ToolCall> {
        let mut calls = Vec::new();
        for record in self.records {
            match record {
                Record::Reply(replied) => calls.extend(&replied.reply.calls),
                Record::Direct(direct) => calls.push(&direct.call),
                _ => {}
            }
        }
        calls
    }

    pub fn report(&self, session: &str) -> Run {
        let mut run = Run {
            session: session.to_owned(),
            run: self.start.run.clone(),
            status: Status::Open,
            message: self
                .start
                .opening
                .as_ref()
                .map(|opening| opening.message.clone()),
            standalone: false,
            shared_run: None,
            attachments: self.start.attachments().to_vec(),
            output: None,
            calls: Vec::new(),
            script_calls: Vec::new(),
            usage: Usage::default(),
            steps: Vec::new(),
            reminders: Vec::new(),
            compactions: Vec::new(),
            pending: Vec::new(),
            error: None,
            started: self.start.at,
            ms: None,
        };
        let mut last_text = "";
        let mut script_calls = Vec::new();
        // Calls are journalled as they finish, and reported in the order that the model made them.
        let mut order = HashMap::new();
        for record in self.records {
            match record {
                Record::Reply(replied) => {
                    last_text = &replied.reply.text;
                    for call in &replied.reply.calls {
                        order.insert(&call.id, order.len());
                    }
                    run.steps.push(replied.step());
                }
                Record::Reminder(text) => run.reminders.push(Reminder {
                    before_step: run.steps.len(),
                    text: text.clone(),
                }),
                Record::Summary(summary) => run.steps.push(summary.step()),
                Record::Compaction(compacted) => run.compactions.push(compacted.report.clone()),
                Record::Call(traced) => {
                    script_calls
                        .retain(|call: &&Call| call.script.as_ref() != Some(&traced.call.id));
                    run.calls.push(traced.call.clone());
                }
                Record::Checkpoint(_) | Record::InnerCall(_) => {
                    script_calls.extend(record.traced_calls().into_iter().map(|(call, _)| call));
                }
                Record::Waiting(waiting) => {
                    run.status = Status::Waiting;
                    run.pending = vec![waiting.pending.clone()];
                }
                Record::Decision(_) => {
                    run.status = Status::Open;
                    run.pending.clear();
                }
                Record::End(end) => {
                    run.pending.clear();
                    run.ms = Some(end.at.as_millisecond() - self.start.at.as_millisecond());
                    if let Some(error) = &end.error {
                        run.status = Status::Failed;
                        run.error = Some(error.clone());
                    } else {
                        run.status = Status::Completed;
                        run.output = end.output.clone().or_else(|| Some(Json::string(last_text)));
                    }
                }
                _ => {}
            }
        }
        run.script_calls = script_calls.into_iter().cloned().collect();
        run.calls.sort_by_key(|call| order.get(&call.id).copied());
        run.usage = run.steps.iter().map(|step| step.usage).sum();
        run
    }
}
