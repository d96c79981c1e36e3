//! Every decision of a run. Nothing here does I/O or reads a clock.
//!
//! The driver asks [`next`] what to do, does it, adds what came of it to the run's progress, and
//! asks again, until the answer is [`Action::Stop`]. A turn with one call goes like this:
//!
//! | The run's progress | `next` says | The driver journals |
//! |---|---|---|
//! | It has only begun. | `Draft` | Nothing; it gathers the messages and fills the reminder |
//! | The draft's reminder is new. | `Remind` | The reminder |
//! | The draft is ready. | `Ask` | The model's reply, which has a call |
//! | One call is open. | `FindBuilds` | Nothing; it gets the tools that the model saw |
//! | One call is open, and its tool is at hand. | `RunCalls` | The call, with its writes |
//! | No call is open. | `Draft`, then `Ask` | The model's reply, which is an answer |
//! | The model has answered. | `End` | The end |
//! | It has ended. | `Stop` | |
//!
//! A draft that is too large gets `Compact` before `Ask`, and `Summarise` before that if need be.
//! If that request fails, `Ask` goes ahead without the oldest messages.
//!
//! If the driver cannot go on, because the model failed or the run was cancelled, [`give_up`] says
//! how the run ends.
//!
//! | File | Decides |
//! |---|---|
//! | This one | Whether the run goes on, what becomes of an answer, and how the run ends |
//! | `request` | What comes before a request: its reminder, any compaction, and its hooks |
//! | `reply` | Which calls of a reply count and under which ids, and whether a refused request is tried again |
//! | `calls` | Which open calls run next, and which fail without running |

mod calls;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use self::calls::closing_records;
pub(super) use self::reply::{drop_unfinished_calls, give_unique_ids, may_pass_with_fewer};
pub(super) use self::request::Draft;
use super::RunProgress;
use super::progress::Answer;
use crate::config::Settings;
use crate::journal::{Builds, Compacted};
use crate::prompt::{Room, TypedOutput};
use crate::source::PinnedTools;
use crate::tool::{HookEvent, RequestedCall, Toolbox};
use crate::types::{Call, Finish, HookPoint, Json, Message, Reminder, RunError, RunErrorKind};

/// All that the machine is told, apart from the run's progress.
pub(super) struct Inputs<'a> {
    pub settings: &'a Settings,
    pub typed_output: Option<&'a TypedOutput>,
    /// The agent's tools and hooks.
    pub toolbox: &'a Toolbox,
    /// The tools that the open calls were made for, once [`Action::FindBuilds`] has been done.
    pub pinned: Option<&'a PinnedTools>,
    /// The next request as it stands, once [`Action::Draft`] has been done.
    pub draft: Option<&'a Draft>,
}

pub(super) enum Action {
    /// Run the hooks at the event's point.
    RunHooks(Box<HookEvent>),
    /// Gather what the next request would hold.
    Draft,
    /// Add this reminder to the conversation.
    Remind(Reminder),
    /// Ask the model for a summary.
    Summarise(Summarise),
    /// Journal this compaction, and take the draft's messages from it.
    Compact(Box<Compacted>),
    /// Send the draft to the model.
    Ask(Ask),
    /// Get the tools of these builds.
    FindBuilds(Builds),
    /// Run these calls with these tools, so that they give the result of this order.
    RunCalls(Vec<RequestedCall>, Arc<Toolbox>),
    /// Give a call this failure without running it.
    FailCall(Box<Call>),
    /// Tell the model that its answer does not fit the output schema.
    Correct(String),
    /// End the run with this output. `None` stands for the text of the last reply.
    End(Option<Json>),
    /// End the run with this error.
    Fail(RunError),
    /// End the run as [`give_up`] says.
    GiveUp(RunError),
    /// Do nothing more: the run has ended, or waits for approval.
    Stop,
}

/// A request to the model.
pub(super) struct Ask {
    /// What to send in place of the draft's messages, if those needed a summary that could not be had.
    pub shortened: Option<Vec<Message>>,
    /// What a hook put in place of the messages.
    pub replacement: Option<Json>,
    /// Whether the reply may be shown as it is written, since nothing can refuse or replace it.
    pub streams_text: bool,
    /// Whether callers are never shown the reply's own text.
    pub withholds_text: bool,
    /// The request's weight, if the agent compacts.
    pub request_bytes: Option<u64>,
}

/// A request for a summary.
pub(super) struct Summarise {
    /// How many of the draft's first messages to summarise.
    pub covered: usize,
    /// What a hook put in their place.
    pub replacement: Option<Json>,
    pub room: Room,
}

/// How a run ends when the driver cannot go on.
#[derive(Debug, PartialEq)]
pub(super) enum GiveUp {
    /// Take the run out of the journal, so that its message can simply be sent again.
    Withdraw,
    /// Journal the [`closing_records`].
    Close,
}

pub(super) fn next(run: &RunProgress, inputs: &Inputs<'_>) -> Action {
    if run.has_ended || run.waiting_call().is_some() {
        return Action::Stop;
    }
    if !run.open_calls.is_empty() {
        return calls::next(run, inputs);
    }
    let Some(opening) = &run.start.opening else {
        // The run was one direct call, which has its result.
        return Action::End(None);
    };
    let Some(answer) = &run.answer else {
        return ask(run, inputs, &opening.message);
    };
    match answer.finish {
        Finish::Complete => conclude(run, inputs, &answer.text),
        Finish::Paused => ask(run, inputs, &opening.message),
        Finish::Cut => {
            let what = with_detail("the model ran out of tokens before it finished", answer);
            let help = "raise its output limit in `options`, or send less with `compact_at` under [history]";
            fail(RunErrorKind::Model, format!("{what}\n  help: {help}"))
        }
        Finish::Refused => {
            let what = with_detail("the model refused to answer", answer);
            fail(RunErrorKind::Model, what)
        }
    }
}

fn with_detail(message: &str, answer: &Answer) -> String {
    match &answer.finish_detail {
        // A detail in brackets, such as the request's id, is an aside.
        Some(aside) if aside.starts_with('(') => format!("{message} {aside}"),
        Some(detail) => format!("{message}: {detail}"),
        None => message.to_owned(),
    }
}

/// Whether the next action prepares a model request, which is when a run takes up a reloaded agent.
pub(super) fn is_between_requests(run: &RunProgress) -> bool {
    let has_final_answer = run
        .answer
        .as_ref()
        .is_some_and(|answer| answer.finish != Finish::Paused);
    // A request is made by the same agent as the hooks that passed it.
    let hooks_have_run = [HookPoint::BeforeRun, HookPoint::BeforeModel]
        .iter()
        .any(|point| run.verdict(*point).is_some());
    run.open_calls.is_empty() && !has_final_answer && !hooks_have_run
}

/// `is_new` says whether this driver began the run, as against resuming it.
pub(super) fn give_up(run: &RunProgress, error: &RunError, is_new: bool) -> GiveUp {
    // A summary has been paid for, so it is kept, unless the message did not fit even then.
    let has_useful_summary = run.summaries > 0 && run.overflow.is_none();
    let is_worth_keeping = run.has_done_anything || has_useful_summary;
    if is_new && error.kind == RunErrorKind::Model && !is_worth_keeping {
        GiveUp::Withdraw
    } else {
        GiveUp::Close
    }
}

fn ask(run: &RunProgress, inputs: &Inputs<'_>, message: &str) -> Action {
    let Settings {
        max_steps,
        max_run_tokens,
        ..
    } = *inputs.settings;
    if run.replies >= max_steps {
        let message =
            format!("the run needs more than its `max_steps` of {max_steps} model requests");
        return fail(RunErrorKind::MaxSteps, message);
    }
    // A summary that used up the budget is put to use first, or every run would pay for it again.
    if let Some(limit) = max_run_tokens
        && run.tokens >= limit
        && run.summary.is_none()
    {
        let message = format!(
            "the run used {} tokens, and `max_run_tokens` is {limit}",
            run.tokens
        );
        return fail(RunErrorKind::Budget, message);
    }
    if run.replies == 0 {
        match hooks_at(HookPoint::BeforeRun, run, inputs) {
            // A replaced message is in the journal, and history takes it from there.
            Hooks::Passed(_) => {}
            Hooks::Rejected(error) => return Action::Fail(error),
            Hooks::Due(mut event) => {
                event.message = Some(message.to_owned());
                event.attachments = run.start.attachments().to_vec();
                return Action::RunHooks(event);
            }
        }
    }
    request::next(run, inputs)
}

/// Checks the model's answer, and puts it through the `after_run` hooks.
fn conclude(run: &RunProgress, inputs: &Inputs<'_>, answer: &str) -> Action {
    let mut typed_value = None;
    if let Some(typed_output) = inputs.typed_output {
        match typed_output.extract(answer) {
            Ok(value) => typed_value = Some(value),
            Err(why) if run.corrections < inputs.settings.output_retries => {
                return Action::Correct(TypedOutput::correction(&why));
            }
            Err(why) => {
                return fail(
                    RunErrorKind::Output,
                    format!("the model's answer does not fit the output schema: {why}"),
                );
            }
        }
    }
    match hooks_at(HookPoint::AfterRun, run, inputs) {
        Hooks::Passed(None) => Action::End(typed_value),
        Hooks::Passed(Some(replaced)) => {
            if let Some(typed_output) = inputs.typed_output
                && let Err(why) = typed_output.check(&replaced)
            {
                return fail(
                    RunErrorKind::Output,
                    format!("a hook's output does not fit the output schema: {why}"),
                );
            }
            Action::End(Some(replaced))
        }
        Hooks::Rejected(error) => Action::Fail(error),
        Hooks::Due(mut event) => {
            event.output = Some(typed_value.unwrap_or_else(|| Json::string(answer)));
            Action::RunHooks(event)
        }
    }
}

/// Where the hooks at one point stand.
enum Hooks {
    /// They have yet to run. The event names their point.
    Due(Box<HookEvent>),
    /// They have run, or there are none. This is their replacement, if they made one.
    Passed(Option<Json>),
    Rejected(RunError),
}

fn hooks_at(point: HookPoint, run: &RunProgress, inputs: &Inputs<'_>) -> Hooks {
    match run.verdict(point) {
        Some(Ok(replacement)) => Hooks::Passed(replacement.clone()),
        Some(Err(rejection)) => {
            Hooks::Rejected(RunError::new(RunErrorKind::Rejected, &rejection.message))
        }
        None if inputs.toolbox.has_hooks_at(point) => Hooks::Due(Box::new(HookEvent::new(point))),
        None => Hooks::Passed(None),
    }
}

fn fail(kind: RunErrorKind, message: impl ToString) -> Action {
    Action::Fail(RunError::new(kind, message))
}
