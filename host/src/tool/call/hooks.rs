//! The hooks that run before and after a call, within its transaction.

use super::CallSteps;
use crate::error::Result;
use crate::journal::{BeforeWait, HookNames, HookRun};
use crate::tool::attachments::take_attachments;
use crate::tool::attempt::Work;
use crate::tool::{BoundHook, HookEvent, ToolResult};
use crate::types::{CallError, CallErrorKind, HookPoint, Json};

impl<'a> CallSteps<'a> {
    /// Runs the `before_call` hooks that have yet to finish, and gives their rejection, if any.
    pub(super) async fn run_before_hooks(&mut self) -> Result<Option<CallError>> {
        let mut hooks = self.hooks_at(HookPoint::BeforeCall);
        let mut finished_names = match self.skip_finished(&mut hooks) {
            Ok(names) => names,
            Err(rejection) => return Ok(Some(rejection)),
        };
        for (index, hook) in hooks.iter().enumerate() {
            let mut event = HookEvent::of_call(HookPoint::BeforeCall, &self.request.call);
            // The future is boxed so that calls with no hooks need not make room for it.
            let outcome = Box::pin(self.attempt.run_hook(hook, &mut event)).await?;
            match outcome.verdict {
                Err(rejection) => return Ok(Some(rejection)),
                Ok(Some(args)) => match self.tool.check_args(&args) {
                    Ok(()) => self.request.to_mut().call.args = args,
                    Err(error) => return Ok(Some(error)),
                },
                Ok(None) => {}
            }
            finished_names.push(hook.name().to_owned());
            if outcome.began_effect && self.request.needs_approval(self.toolbox) {
                let later = hooks[index + 1..].iter().map(|hook| hook.name().to_owned());
                let names = HookNames {
                    finished: finished_names.clone(),
                    later: later.collect(),
                };
                self.hooks_to_keep = Some(self.hooks_so_far(names));
            }
        }
        Ok(None)
    }

    /// Takes out of `hooks` those that were committed before the call waited, carries on from what
    /// they left, and gives their names.
    fn skip_finished(&mut self, hooks: &mut Vec<&BoundHook>) -> Result<Vec<String>, CallError> {
        let Some(finished) = self.request.finished_hooks.clone() else {
            return Ok(Vec::new());
        };
        self.tool.check_args(&finished.args)?;
        self.request.to_mut().call.args = finished.args;
        self.attempt.work = Work::carried_over(&finished.call_scope, &finished.logs);
        let Some(names) = finished.names else {
            hooks.clear();
            return Ok(Vec::new());
        };
        remove_finished(hooks, &names)?;
        Ok(names.finished)
    }

    fn hooks_so_far(&self, names: HookNames) -> Box<HookRun> {
        let work = &self.attempt.work;
        let mut activity = work.clone().into_activity();
        activity.effect = true;
        // The `call` scope usually ends with the transaction, but the tool has yet to read it.
        activity.writes.extend(work.call_scope());
        Box::new(HookRun {
            point: HookPoint::BeforeCall,
            verdict: Ok(Some(self.request.call.args.clone())),
            activity,
            before_wait: Some(BeforeWait {
                call: self.request.journal_id().to_owned(),
                hooks: names,
            }),
        })
    }

    /// Runs the `after_call` hooks, and gives the call's result as they leave it.
    pub async fn run_after_hooks(&mut self, result: ToolResult) -> Result<ToolResult> {
        let hooks = self.hooks_at(HookPoint::AfterCall);
        if hooks.is_empty() {
            return Ok(result);
        }
        let mut event = HookEvent::of_call(HookPoint::AfterCall, &self.request.call);
        match result {
            Ok(value) => event.result = Some(value),
            Err(error) => event.error = Some(error),
        }
        for hook in hooks {
            let outcome = Box::pin(self.attempt.run_hook(hook, &mut event)).await?;
            let checked = match (outcome.verdict, &event.result) {
                (Err(rejection), _) => Err(rejection),
                (Ok(Some(_)), Some(replaced)) => self.accept_replacement(replaced.clone()),
                (Ok(_), _) => continue,
            };
            match checked {
                Ok(replaced) => event.result = Some(replaced),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(match event.error {
            Some(error) => Err(error),
            None => Ok(event.result.unwrap_or_else(Json::null)),
        })
    }

    /// Checks the result that a hook gave, and takes out its attachments.
    fn accept_replacement(&mut self, replaced: Json) -> ToolResult {
        self.tool.check_result(&replaced)?;
        take_attachments(Ok(replaced), &mut self.attempt.attachments)
    }

    fn hooks_at(&self, point: HookPoint) -> Vec<&'a BoundHook> {
        let tool = &self.request.call.tool;
        self.toolbox
            .hooks_at(point)
            .filter(|hook| hook.watches(tool))
            .collect()
    }
}

/// Removes one hook for each finished name.
///
/// The agent's hooks may have changed while the call waited. Hooks that are library code all have
/// one name, so if their number has changed, nobody can tell which of them have run.
fn remove_finished(hooks: &mut Vec<&BoundHook>, names: &HookNames) -> Result<(), CallError> {
    for name in &names.finished {
        let count_then = names
            .finished
            .iter()
            .chain(&names.later)
            .filter(|other| *other == name)
            .count();
        let count_now = hooks.iter().filter(|hook| hook.name() == name).count();
        if count_now != count_then && count_now > 0 {
            let message = "the call's hooks changed while it waited, after one of them had an effect; make the call again";
            return Err(CallError::new(CallErrorKind::Rejected, message));
        }
    }
    for name in &names.finished {
        if let Some(index) = hooks.iter().position(|hook| hook.name() == name) {
            hooks.remove(index);
        }
    }
    Ok(())
}
