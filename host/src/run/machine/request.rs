//! The decisions that lead up to a model request: its reminder, any compaction, and its hooks.

use super::{Action, Ask, Hooks, Inputs, Summarise, hooks_at};
use crate::journal::{Compacted, Overflow, Summary};
use crate::prompt::{
    Plan, Room, Scale, fixed_bytes, plan, substitute_summary, total_bytes, with_summary,
    without_oldest,
};
use crate::run::RunProgress;
use crate::types::{
    Compaction, Finish, HookPoint, Json, Message, Reminder, RunError, RunErrorKind,
};

/// How many requests in a row may be refused as too long. Each is at most three quarters of the one
/// before, so this reaches a window a hundredth the size of the first.
const MAX_OVERFLOWS: u32 = 17;

/// What the next request would hold as things stand.
#[derive(Default)]
pub(in crate::run) struct Draft {
    pub messages: Vec<Message>,
    /// The agent's reminder with its placeholders filled, if it has one.
    pub reminder: Option<String>,
    pub scale: Scale,
}

pub(super) fn next(run: &RunProgress, inputs: &Inputs<'_>) -> Action {
    let compact_at = inputs.settings.history.compact_at;
    if let Some(overflow) = &run.overflow
        && (compact_at.is_none() || run.overflows >= MAX_OVERFLOWS)
    {
        return too_long(overflow, compact_at);
    }
    let Some(draft) = inputs.draft else {
        return Action::Draft;
    };
    if let Some(text) = reminder_to_add(run, draft) {
        return Action::Remind(Reminder {
            before_step: run.steps(),
            text: text.to_owned(),
        });
    }

    let mut request_bytes = None;
    let mut shortened = None;
    if let Some(compact_at) = compact_at {
        let room = room(run, inputs, draft.scale.bytes(compact_at));
        let goes_on_compacting = run.is_compacting && !run.has_failed_summary;
        match plan(&draft.messages, room, goes_on_compacting) {
            // The fault may pass, so no compaction is stored, and the next request asks again.
            Some(Plan::Summarise(_)) if run.has_failed_summary => {
                shortened = Some(without_oldest(&draft.messages, room));
            }
            Some(plan) => return compact(run, inputs, draft, room, plan),
            None => {}
        }
        let messages = shortened.as_ref().unwrap_or(&draft.messages);
        request_bytes = Some((room.fixed + total_bytes(messages)) as u64);
    }
    // No compaction has followed the refusal, so only a shortened request can differ from that one.
    if let Some(overflow) = &run.overflow
        && (shortened.is_none() || request_bytes >= Some(overflow.bytes))
    {
        return too_long(overflow, compact_at);
    }

    let messages = shortened.as_ref().unwrap_or(&draft.messages);
    after_hooks(run, inputs, messages, |replacement| {
        let withholds_text = inputs.toolbox.has_hooks_at(HookPoint::AfterRun);
        Action::Ask(Ask {
            shortened: shortened.clone(),
            replacement,
            streams_text: inputs.typed_output.is_none() && !withholds_text,
            withholds_text,
            request_bytes,
        })
    })
}

/// The reminder's text, unless the latest reminder in the request already says it.
fn reminder_to_add<'a>(run: &RunProgress, draft: &'a Draft) -> Option<&'a str> {
    let text = draft.reminder.as_deref()?;
    // The model goes on with a paused turn only if that is the last message.
    if run.answer.is_some() {
        return None;
    }
    let latest = draft.messages.iter().rev().find_map(Message::reminder_text);
    (text != latest.unwrap_or_default()).then_some(text)
}

fn room(run: &RunProgress, inputs: &Inputs<'_>, mut limit: usize) -> Room {
    // A refusal shows that the model's window is smaller than `compact_at`, but not by how much.
    if let Some(refused) = run.smallest_refused_bytes {
        limit = limit.min((refused / 4 * 3) as usize);
    }
    Room {
        fixed: fixed_bytes(&inputs.settings.instructions, &inputs.toolbox.offered),
        limit,
        is_firm: run.smallest_refused_bytes.is_some(),
    }
}

fn compact(
    run: &RunProgress,
    inputs: &Inputs<'_>,
    draft: &Draft,
    room: Room,
    plan: Plan,
) -> Action {
    let covered = match plan {
        Plan::Shorten {
            messages,
            results_cut,
        } => {
            let mut compacted = record(run, draft, room, messages);
            compacted.report.results_cut = results_cut;
            return Action::Compact(compacted);
        }
        Plan::Summarise(covered) => covered,
    };

    // The summary is of other messages if the settings changed before the run was resumed.
    let is_usable = |summary: &&Summary| summary.covered == covered;
    let Some(Summary { reply, .. }) = run.summary.as_ref().filter(is_usable) else {
        return after_hooks(run, inputs, &draft.messages[..covered], |replacement| {
            Action::Summarise(Summarise {
                covered,
                replacement,
                room,
            })
        });
    };
    // Asking again would cost as much and most likely end the same way, in every later run.
    let summary = if reply.finish == Finish::Refused || reply.text.trim().is_empty() {
        substitute_summary(&draft.messages, room)
    } else {
        reply.text.clone()
    };
    let messages = with_summary(&draft.messages, covered, &summary, room);
    let mut compacted = record(run, draft, room, messages);
    compacted.report.messages_summarised = covered;
    if !inputs.toolbox.has_hooks_at(HookPoint::AfterRun) {
        compacted.report.summary = Some(summary);
    }
    Action::Compact(compacted)
}

/// The record of a compaction that leaves `messages` in place of the draft's.
fn record(run: &RunProgress, draft: &Draft, room: Room, messages: Vec<Message>) -> Box<Compacted> {
    let tokens = |messages: &[Message]| draft.scale.tokens(room.fixed + total_bytes(messages));
    Box::new(Compacted {
        report: Compaction {
            before_step: run.steps(),
            tokens_before: tokens(&draft.messages),
            tokens_after: tokens(&messages),
            results_cut: 0,
            messages_summarised: 0,
            summary: None,
        },
        measurement: draft.scale.0,
        messages,
    })
}

/// Puts messages through the `before_model` hooks, and then gives `send` any replacement for them.
fn after_hooks(
    run: &RunProgress,
    inputs: &Inputs<'_>,
    messages: &[Message],
    send: impl FnOnce(Option<Json>) -> Action,
) -> Action {
    match hooks_at(HookPoint::BeforeModel, run, inputs) {
        Hooks::Passed(replacement) => send(replacement),
        Hooks::Rejected(error) => Action::Fail(error),
        Hooks::Due(mut event) => {
            event.messages = Some(messages.to_vec());
            Action::RunHooks(event)
        }
    }
}

fn too_long(overflow: &Overflow, compact_at: Option<u64>) -> Action {
    let help = match compact_at {
        None => {
            "set `compact_at` under [history] to fewer tokens than the model's window, \
             and the conversation is compacted to fit"
        }
        Some(_) => {
            "compaction could not make it fit; shorten the message, the instructions or the list of \
             tools, or lower the model's output limit in `options`"
        }
    };
    let message = format!("{}\n  help: {help}", overflow.message);
    Action::GiveUp(RunError::new(RunErrorKind::Model, message))
}
