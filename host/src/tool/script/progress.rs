//! How far a script has got, as the journal tells it.
//!
//! From a script's first checkpoint on, the rest of its [`RequestedCall`] is about the commit point that
//! it stands at: whether that has waited, is approved or has begun an effect.

use super::account::add_account;
use crate::journal::{Checkpoint, Seed};
use crate::sandbox::Readings;
use crate::tool::{Approval, RequestedCall};
use crate::types::{Call, CallError, Json, ToolCall, Values};

/// All that a script needs to get back to its last commit point.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ScriptProgress {
    pub(super) seed: Seed,
    pub(super) readings: Readings,
    /// The calls that have been committed.
    pub(super) calls: Vec<Call>,
    /// The commit point that has no result yet.
    pub(super) next: Option<ToolCall>,
    /// The arguments that a person gave that call, in place of the script's.
    edited_args: Option<Json>,
    /// What the script's `before_call` hooks left in the `call` scope.
    pub(super) call_scope: Values,
    /// What those hooks printed.
    pub(super) logs: String,
    /// Whether any of this may have changed something outside.
    pub(super) effect: bool,
}

impl RequestedCall {
    /// Takes in a checkpoint of this script.
    pub fn pass_checkpoint(&mut self, checkpoint: &Checkpoint) {
        if let Some(args) = &checkpoint.args {
            self.call.args = args.clone();
        }
        let mut progress = self.progress.take().unwrap_or_else(|| {
            Box::new(ScriptProgress {
                seed: checkpoint.seed,
                readings: Readings::default(),
                calls: Vec::new(),
                next: None,
                edited_args: None,
                call_scope: checkpoint.call_scope.clone(),
                logs: checkpoint.activity.logs.clone(),
                effect: false,
            })
        });
        progress.readings.now.extend(&checkpoint.now);
        progress.readings.ticks.extend(&checkpoint.ticks);
        for traced in &checkpoint.calls {
            progress.calls.push(traced.call.clone());
        }
        progress.next = Some(checkpoint.next.clone());
        progress.effect |= checkpoint.activity.effect;
        self.go_on_from(progress);
    }

    /// Takes in the result of the commit point that this script stands at.
    pub fn pass_commit_point(&mut self, call: &Call) {
        if let Some(mut progress) = self.progress.take() {
            let mut call = call.clone();
            let asked = progress.next.take().map(|next| next.args);
            call.asked = asked.filter(|asked| *asked != call.args);
            progress.edited_args = None;
            progress.effect |= call.effect;
            progress.calls.push(call);
            self.go_on_from(progress);
        }
    }

    /// Forgets what happened to the last call, so that its approval cannot serve the next.
    fn go_on_from(&mut self, progress: Box<ScriptProgress>) {
        let approves_anything = self.approval == Approval::OfAnything;
        *self = Self::new(self.call.clone());
        self.progress = Some(progress);
        if approves_anything {
            self.approval = Approval::OfAnything;
        }
    }

    /// The request for the commit point that this script stands at, if it stands at one.
    pub fn commit_point(&self) -> Option<Self> {
        let progress = self.progress.as_ref()?;
        let mut call = progress.next.clone()?;
        if let Some(args) = &progress.edited_args {
            call.args = args.clone();
        }
        Some(Self {
            call,
            script: Some(self.call.id.clone()),
            progress: None,
            approval: self.approval.clone(),
            times_waited: self.times_waited,
            had_effect: self.had_effect,
            finished_hooks: self.finished_hooks.clone(),
        })
    }

    /// Whether this is a script whose commit point has waited, and has not been approved.
    pub fn has_unapproved_commit_point(&self) -> bool {
        self.progress.is_some() && self.times_waited > 0 && self.approval == Approval::NotGiven
    }

    /// Gives a person's arguments to the call that waits, which may be this script's commit point.
    pub fn replace_args(&mut self, args: Json) {
        match &mut self.progress {
            Some(progress) => progress.edited_args = Some(args),
            None => self.call.args = args,
        }
    }

    /// The calls of this script that have been committed.
    pub(super) fn committed_calls(&self) -> &[Call] {
        self.progress.as_ref().map_or(&[], |done| &done.calls)
    }

    /// The id under which the journal notes this call's effects and waits.
    pub(in crate::tool) fn journal_id(&self) -> &str {
        self.script.as_deref().unwrap_or(&self.call.id)
    }

    /// If a script made this call, says so in its outcome.
    pub(in crate::tool) fn label(&self, call: &mut Call) {
        if self.script.is_some() {
            call.script.clone_from(&self.script);
            call.asked = (call.args != self.call.args).then(|| self.call.args.clone());
        }
    }

    /// The outcome of this call if it ends where it stands. A script's commit point ends with it.
    pub fn failed(&self, error: CallError) -> Call {
        let mut call = Call::new(&self.call, Err(error.clone()));
        call.effect = self.had_effect;
        self.label(&mut call);
        let Some(progress) = &self.progress else {
            return call;
        };
        call.effect |= progress.effect;
        call.calls.clone_from(&progress.calls);
        if let Some(commit_point) = self.commit_point() {
            call.calls.push(commit_point.failed(error));
        }
        if let Some(error) = &mut call.error {
            add_account(&mut error.message, &call.calls, true);
        }
        call
    }
}
