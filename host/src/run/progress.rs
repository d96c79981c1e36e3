//! Where a run stands. It is worked out from the run's records alone, one at a time, so running
//! and resuming are the same thing.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::journal::{
    Actor, Builds, Decision, HookRun, Overflow, Record, Replied, RunRecords, Start, Summary,
    Waiting,
};
use crate::tool::{Approval, FinishedHooks, HookVerdict, RequestedCall};
use crate::types::{CallError, CallErrorKind, Finish, HookPoint, Pending, Scope, ToolCall, Usage};

#[derive(Debug)]
pub(crate) struct RunProgress {
    pub start: Start,
    pub has_ended: bool,
    /// Whether the run has done more than get its first request ready.
    pub(super) has_done_anything: bool,
    pub(super) replies: u32,
    pub(super) tokens: u64,
    pub(super) corrections: u32,
    pub(super) summaries: u32,
    /// A summary that no compaction has used yet.
    pub(super) summary: Option<Summary>,
    /// Whether a request for a summary has failed since the last reply.
    pub(super) has_failed_summary: bool,
    /// Whether there has been a compaction since the last reply.
    pub(super) is_compacting: bool,
    /// The model's refusal of a request as too long, unless a compaction or a reply has followed it.
    pub(super) overflow: Option<Overflow>,
    /// How many such refusals there have been since the last reply.
    pub(super) overflows: u32,
    /// The weight of the smallest request of this run that was refused so.
    pub(super) smallest_refused_bytes: Option<u64>,
    /// How many times a call has begun to wait for approval.
    waits: u32,
    /// The model's last reply, if it made no calls and has not been corrected.
    pub(super) answer: Option<Answer>,
    /// The calls that have no result yet, in the order that they were made.
    pub(super) open_calls: Vec<OpenCall>,
    /// The builds that those calls were made for.
    pub(super) builds: Builds,
    /// What the hooks at each point have decided since the last reply.
    verdicts: HashMap<HookPoint, HookVerdict>,
    /// The kind of a record in this run that a newer Toolcell wrote.
    unknown_kind: Option<String>,
}

#[derive(Debug)]
pub(super) struct Answer {
    pub text: String,
    pub finish: Finish,
    pub finish_detail: Option<String>,
}

#[derive(Debug)]
pub(super) struct OpenCall {
    pub request: RequestedCall,
    pub status: CallStatus,
}

#[derive(Debug, PartialEq)]
pub(super) enum CallStatus {
    /// It has changed nothing, so it can be run.
    Ready,
    /// It began to change something outside, so it must not be run again.
    BeganEffect,
    Waiting(Pending),
    /// A person rejected it, perhaps with a reason.
    Rejected(Option<String>),
}

/// A call that waits for a person.
pub(crate) struct WaitingCall<'a> {
    pub call_id: &'a str,
    pub pending: &'a Pending,
    /// Whether some of its `before_call` hooks will not run again, because one had an effect.
    pub has_finished_hooks: bool,
    /// Whether nothing in the run has waited before.
    pub is_first: bool,
}

impl RunProgress {
    pub fn new(start: Start) -> Self {
        Self {
            start,
            has_ended: false,
            has_done_anything: false,
            replies: 0,
            tokens: 0,
            corrections: 0,
            summaries: 0,
            summary: None,
            has_failed_summary: false,
            is_compacting: false,
            overflow: None,
            overflows: 0,
            smallest_refused_bytes: None,
            waits: 0,
            answer: None,
            open_calls: Vec::new(),
            builds: Builds::new(),
            verdicts: HashMap::new(),
            unknown_kind: None,
        }
    }

    pub fn of(run: RunRecords<'_>) -> Self {
        let mut progress = Self::new(run.start.clone());
        for record in run.records {
            progress.apply(record);
        }
        progress
    }

    /// Takes in the run's next record.
    pub fn apply(&mut self, record: &Record) {
        if self.has_ended {
            return;
        }
        match record {
            Record::Start(_) | Record::Standalone(_) => return,
            // These only get a request ready, so they do not count as having done anything.
            Record::Reminder(_) => return,
            Record::Overflow(overflow) => return self.apply_overflow(overflow),
            Record::Summary(summary) => return self.apply_summary(summary),
            Record::FailedSummary(_) => return self.apply_failed_summary(),
            Record::Compaction(_) => return self.apply_compaction(),
            Record::Reply(replied) => self.apply_reply(replied),
            Record::Direct(direct) => self.open(std::slice::from_ref(&direct.call), &direct.builds),
            Record::Correction(_) => {
                self.corrections += 1;
                self.answer = None;
            }
            Record::Hooks(hooks) => self.apply_hooks(hooks),
            Record::Effect(Actor::Hooks(point)) => {
                // This stands unless the hooks' own record follows.
                let message =
                    format!("a `{point}` hook was interrupted after it began an outside effect");
                self.note_verdict(
                    *point,
                    Err(CallError::new(CallErrorKind::Rejected, message)),
                );
            }
            Record::Effect(Actor::Call(id)) => {
                if let Some(call) = self.open_call(id) {
                    call.status = CallStatus::BeganEffect;
                    call.request.had_effect = true;
                }
            }
            Record::Waiting(waiting) => self.apply_waiting(waiting),
            Record::Decision(decision) => self.apply_decision(decision),
            Record::Call(traced) => self
                .open_calls
                .retain(|open| open.request.call.id != traced.call.id),
            Record::Checkpoint(checkpoint) => {
                if let Some(script) = self.open_call(&checkpoint.script) {
                    script.request.pass_checkpoint(checkpoint);
                    script.status = CallStatus::Ready;
                }
            }
            Record::InnerCall(traced) => {
                if let Some(id) = &traced.call.script
                    && let Some(script) = self.open_call(id)
                {
                    script.request.pass_commit_point(&traced.call);
                    script.status = CallStatus::Ready;
                }
            }
            Record::Edit(_) => {}
            Record::End(_) => self.has_ended = true,
            Record::Unknown { kind } => self.unknown_kind = Some(kind.clone()),
        }
        self.has_done_anything = true;
    }

    /// How many model requests have been answered.
    pub(super) fn steps(&self) -> usize {
        self.replies as usize + self.summaries as usize
    }

    /// Notes what hooks decided. The driver does this itself for hooks that left no record.
    pub(super) fn note_verdict(&mut self, point: HookPoint, verdict: HookVerdict) {
        self.verdicts.insert(point, verdict);
    }

    pub(super) fn verdict(&self, point: HookPoint) -> Option<&HookVerdict> {
        self.verdicts.get(&point)
    }

    pub fn waiting_call(&self) -> Option<WaitingCall<'_>> {
        self.open_calls.iter().find_map(|open| match &open.status {
            CallStatus::Waiting(pending) => Some(WaitingCall {
                call_id: &open.request.call.id,
                pending,
                has_finished_hooks: open.request.finished_hooks.is_some(),
                is_first: self.waits == 1,
            }),
            _ => None,
        })
    }

    /// Whether these records give every open call its result.
    pub(super) fn is_answered_by(&self, records: &[Record]) -> bool {
        self.open_calls.iter().all(|open| {
            let id = &open.request.call.id;
            records
                .iter()
                .any(|record| matches!(record, Record::Call(traced) if traced.call.id == *id))
        })
    }

    /// Refuses to go on with, or to close, an open run that this version cannot follow. The record
    /// that it lacks might be all that keeps an effect from happening twice.
    pub fn check_understood(&self) -> Result<()> {
        match &self.unknown_kind {
            Some(kind) if !self.has_ended => {
                let message = format!(
                    "the open run has a record of the kind {kind:?}, which a newer Toolcell wrote"
                );
                Err(Error::config(message).help("upgrade Toolcell; the session was not changed"))
            }
            _ => Ok(()),
        }
    }

    fn apply_reply(&mut self, replied: &Replied) {
        let reply = &replied.reply;
        self.replies += 1;
        self.count_tokens(&reply.usage);
        self.summary = None;
        self.has_failed_summary = false;
        self.is_compacting = false;
        self.overflow = None;
        self.overflows = 0;
        self.verdicts.clear();
        self.answer = reply.calls.is_empty().then(|| Answer {
            text: reply.text.clone(),
            finish: reply.finish,
            finish_detail: reply.finish_detail.clone(),
        });
        self.open(&reply.calls, &replied.builds);
    }

    fn count_tokens(&mut self, usage: &Usage) {
        self.tokens = self
            .tokens
            .saturating_add(usage.input_tokens)
            .saturating_add(usage.output_tokens);
    }

    fn apply_failed_summary(&mut self) {
        self.has_failed_summary = true;
        self.forget_passed_request();
    }

    fn apply_overflow(&mut self, overflow: &Overflow) {
        let smallest = self.smallest_refused_bytes.unwrap_or(u64::MAX);
        if overflow.bytes > 0 {
            self.smallest_refused_bytes = Some(smallest.min(overflow.bytes));
        }
        self.overflows += 1;
        self.overflow = Some(overflow.clone());
        self.summary = None;
        self.forget_passed_request();
    }

    fn apply_summary(&mut self, summary: &Summary) {
        self.summaries += 1;
        self.count_tokens(&summary.reply.usage);
        self.summary = Some(summary.clone());
        self.forget_passed_request();
    }

    fn apply_compaction(&mut self) {
        self.is_compacting = true;
        self.summary = None;
        self.overflow = None;
        self.forget_passed_request();
    }

    /// The next request has other messages than those that the hooks passed, so they must see it too.
    fn forget_passed_request(&mut self) {
        if matches!(self.verdict(HookPoint::BeforeModel), Some(Ok(_))) {
            self.verdicts.remove(&HookPoint::BeforeModel);
        }
    }

    fn open(&mut self, calls: &[ToolCall], builds: &Builds) {
        let open = |call: &ToolCall| OpenCall {
            request: RequestedCall::new(call.clone()),
            status: CallStatus::Ready,
        };
        self.open_calls = calls.iter().map(open).collect();
        self.builds.clone_from(builds);
    }

    fn apply_hooks(&mut self, hooks: &HookRun) {
        let Some(before_wait) = &hooks.before_wait else {
            // The messages that such hooks made are not kept, so they run again for a new request.
            let runs_again = hooks.point == HookPoint::BeforeModel
                && hooks.verdict.is_ok()
                && !hooks.activity.effect;
            if !runs_again {
                self.note_verdict(hooks.point, hooks.verdict.clone());
            }
            return;
        };
        if let Some(call) = self.open_call(&before_wait.call)
            && let Ok(Some(args)) = &hooks.verdict
        {
            let mut call_scope = hooks.activity.writes.clone();
            call_scope.retain(|key, _| key.scope() == Scope::Call);
            call.request.finished_hooks = Some(FinishedHooks {
                names: Some(before_wait.hooks.clone()),
                args: args.clone(),
                call_scope,
                logs: hooks.activity.logs.clone(),
            });
        }
    }

    fn apply_waiting(&mut self, waiting: &Waiting) {
        self.waits += 1;
        let Some(call) = self.open_call(&waiting.call) else {
            return;
        };
        call.status = CallStatus::Waiting(waiting.pending.clone());
        let request = &mut call.request;
        request.times_waited += 1;
        request.approval = Approval::NotGiven;
        // Format 1 kept nothing of a hook that had an effect, except the arguments that were shown.
        if request.had_effect && request.finished_hooks.is_none() {
            request.finished_hooks = Some(FinishedHooks {
                names: None,
                args: waiting.pending.args.clone(),
                call_scope: Default::default(),
                logs: String::new(),
            });
        }
    }

    fn apply_decision(&mut self, decision: &Decision) {
        let Some(call) = self.open_call(&decision.call) else {
            return;
        };
        match &call.status {
            CallStatus::Waiting(shown) if decision.approved => {
                let mut approved = shown.clone();
                if let Some(args) = &decision.args {
                    approved.args = args.clone();
                    call.request.replace_args(args.clone());
                }
                call.request.approval = Approval::Of(approved);
                call.status = CallStatus::Ready;
            }
            // The caller of a standalone call can reject it before it has waited.
            CallStatus::Waiting(_) | CallStatus::Ready if !decision.approved => {
                call.status = CallStatus::Rejected(decision.reason.clone());
            }
            _ => {}
        }
    }

    fn open_call(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.open_calls
            .iter_mut()
            .find(|open| open.request.call.id == id)
    }
}
