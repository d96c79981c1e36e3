//! From a call's record to a test case.

use std::collections::HashMap;

use super::spool::Spool;
use crate::error::Result;
use crate::journal::{Blobs, Body, PluginBuild, Record, Start, Stored, Trace};
use crate::prompt::runtime_messages;
use crate::testing::{Case, CaseOutcome, Harness, Recorded, Stub, TestCall, Times};
use crate::types::{Call, CallErrorKind, Json, Key, Scope, Values};

/// What a session's calls are replayed from.
pub(super) struct RecordedSession {
    pub records: Vec<Record>,
    pub values: Spool,
    /// The most of one result that `runtime:messages` shows.
    pub result_bytes: usize,
}

pub(super) struct RecordedCall<'a> {
    /// The id of its run.
    pub run: String,
    pub id: String,
    pub tool: String,
    pub recording: Recording<'a>,
}

/// What a call can be run again from.
pub(super) enum Recording<'a> {
    Plugin(Test<'a>),
    /// A script has no test, but each of its calls may.
    Script {
        call: &'a Call,
        trace: &'a Trace,
    },
    /// The reason that the call cannot be run again.
    Unreplayable(String),
}

/// All that a test case is made from. A case can be as large as its session, so it is made only
/// when it is needed.
pub(super) struct Test<'a> {
    /// The build that made the call.
    pub build: &'a PluginBuild,
    call: &'a Call,
    trace: &'a Trace,
    start: &'a Start,
    /// The index of its record in the journal.
    index: usize,
    session: &'a RecordedSession,
}

impl RecordedSession {
    /// Every call in the journal.
    pub fn calls(&self) -> Vec<RecordedCall<'_>> {
        // The start of each standalone call, and under `None` that of the conversation's latest run.
        let mut starts = HashMap::new();
        let mut calls = Vec::new();
        for (index, outer) in self.records.iter().enumerate() {
            let (standalone, records) = match outer {
                Record::Standalone(part) => (Some(&part.id.run), part.records.as_slice()),
                _ => (None, std::slice::from_ref(outer)),
            };
            for record in records {
                if let Record::Start(start) = record {
                    starts.insert(standalone, start);
                }
                let Some(&start) = starts.get(&standalone) else {
                    continue;
                };
                for (call, trace) in record.traced_calls() {
                    calls.push(RecordedCall {
                        run: start.run.clone(),
                        id: call.id.clone(),
                        tool: call.tool.clone(),
                        recording: self.recording(call, trace, start, index),
                    });
                }
            }
        }
        calls
    }

    fn recording<'a>(
        &'a self,
        call: &'a Call,
        trace: &'a Trace,
        start: &'a Start,
        index: usize,
    ) -> Recording<'a> {
        if let Some(why) = &trace.unreplayable {
            return Recording::Unreplayable(why.clone());
        }
        if trace.inner.is_some() {
            return Recording::Script { call, trace };
        }
        let Some(build) = &trace.build else {
            let error = call.error.as_ref();
            let kind = error.map_or(CallErrorKind::Interrupted, |error| error.kind);
            return Recording::Unreplayable(format!("it ended as {kind}, with no trace"));
        };
        Recording::Plugin(Test {
            build,
            // A replay runs the tool without its hooks.
            call: trace.without_hooks.as_deref().unwrap_or(call),
            trace,
            start,
            index,
            session: self,
        })
    }
}

impl Test<'_> {
    pub fn case(&self) -> Result<Case> {
        let blobs = self.load_values()?;
        let state = self.state(&blobs)?;
        Ok(Case {
            name: format!("{} {}", self.call.tool, self.call.id),
            anonymous: self.start.user.is_none(),
            recorded: Some(self.recorded(&state, &blobs)?),
            http: self.stubs(&blobs)?,
            call: vec![self.expected_call(&state, &blobs)?],
            state,
            ..Case::default()
        })
    }

    /// The large values that the call's trace and result name.
    fn load_values(&self) -> Result<Blobs> {
        let mut hashes = self.trace.hashes();
        for attachment in &self.call.attachments {
            hashes.push(attachment.id().to_owned());
        }
        self.session.values.load(hashes)
    }

    /// The values that the tool saw.
    fn state(&self, blobs: &Blobs) -> Result<Values> {
        let mut state = Values::new();
        if self.trace.rules.is_none() {
            state = self.given_state_of_format_1();
        }
        for (key, value) in &self.trace.values {
            state.insert(key.clone(), value.load(blobs)?.clone());
        }
        let messages = Key::runtime("messages");
        if self.call.reads.contains(&messages.to_string()) {
            let earlier_records = &self.session.records[..self.index];
            let value = runtime_messages(earlier_records, self.session.result_bytes)?;
            state.insert(messages, value);
        }
        Ok(state)
    }

    /// A trace of format 1 is replayed under today's rules and grants. Tenants' grants need the
    /// run's context, and a reducer needs any value that lay over its key.
    fn given_state_of_format_1(&self) -> Values {
        let was_only_written = |key: &Key| {
            self.call.writes.contains_key(key) && !self.call.reads.contains(&key.to_string())
        };
        let mut given = self.start.given.clone();
        given.retain(|key, _| key.scope() == Scope::Context || was_only_written(key));
        given
    }

    fn recorded(&self, state: &Values, blobs: &Blobs) -> Result<Recorded> {
        let mut unread: Vec<_> = self
            .trace
            .unread
            .iter()
            .chain(self.call.reduced.keys())
            .cloned()
            .collect();
        unread.retain(|key| !state.contains_key(key));
        unread.sort();
        unread.dedup();
        Ok(Recorded {
            unread,
            refusals: self.trace.refusals.clone(),
            rules: self.trace.load_rules(blobs)?,
        })
    }

    fn stubs(&self, blobs: &Blobs) -> Result<Vec<Stub>> {
        let load = |body: Stored| body.load(blobs)?.to::<Body>();
        let mut stubs = Vec::new();
        for exchange in &self.trace.http {
            stubs.push(exchange.clone().try_map(load)?.into());
        }
        Ok(stubs)
    }

    fn expected_call(&self, state: &Values, blobs: &Blobs) -> Result<TestCall> {
        let Self { call, trace, .. } = self;
        let mut writes = call.writes.clone();
        let mut operands = Values::new();
        for (key, reduction) in &call.reduced {
            match state.get(key) {
                Some(held) => writes.insert(key.clone(), reduction.apply(Some(held))?),
                None => operands.insert(key.clone(), reduction.operand().clone()),
            };
        }
        // Only a tool's own words are expected again, since those of a trap hold line numbers.
        let own_error = call
            .error
            .as_ref()
            .filter(|error| error.kind == CallErrorKind::Tool);
        Ok(TestCall {
            tool: call.tool.clone(),
            args: Some(call.args.clone()),
            now: (!trace.now.is_empty()).then(|| Times(trace.now.clone())),
            ticks: Some(trace.ticks.clone()),
            seed: trace.seed,
            result: self.whole_result(blobs)?,
            error: call.error.as_ref().map(|error| error.kind),
            error_contains: own_error.map(|error| error.message.clone()),
            writes: Some(writes),
            operands,
            deletes: Some(call.deletes.clone()),
            requests: Some(
                trace
                    .http
                    .iter()
                    .map(|exchange| exchange.request.line())
                    .collect(),
            ),
            ..TestCall::default()
        })
    }

    /// The result with the base64 of its attachments, as a harness gives it.
    fn whole_result(&self, blobs: &Blobs) -> Result<Option<Json>> {
        let mut call = self.call.clone();
        for attachment in &mut call.attachments {
            attachment.load(blobs);
        }
        call.restore_attachments()?;
        Ok(call.result)
    }

    /// Runs the call again, and gives each way in which it differs from the recording.
    pub async fn differences(&self, harness: &mut Harness) -> Vec<String> {
        let case = match self.case() {
            Ok(case) => case,
            Err(error) => return vec![format!("its recording cannot be read: {error}")],
        };
        let CaseOutcome {
            last_call,
            mut faults,
        } = match case.run(harness).await {
            Ok(outcome) => outcome,
            Err(error) => return vec![format!("the recorded state is refused now: {error}")],
        };
        for read in last_call.map(|call| call.reads).unwrap_or_default() {
            if !self.call.reads.contains(&read) {
                faults.push(format!("it read `{read}`, which was not recorded"));
            }
        }
        faults
    }
}
