//! How to make a request smaller. These are pure functions of its messages.
//!
//! [`plan`] gives the next step, and is asked again once that is taken. It aims for half of the
//! limit, so that the provider's cache then holds for many requests. From the cheapest up, it can:
//!
//! 1. Drop reminders that are out of date, and leave out old results and attachments.
//! 2. Have the model summarise the older messages, in stages if one request cannot hold them.
//! 3. Cut the newest results, but only as far as the limit itself demands.
//!
//! A call always stays or goes with its result, and the user's message stays while any of its run does.

mod summary;
#[cfg(test)]
mod tests;

pub(crate) use summary::{substitute_summary, summary_request, with_summary};

use super::attachments::leave_out_attachments;
use super::size::{attached_bytes, fair_share, message_bytes, total_bytes};
use crate::types::{Attachment, Message, Role};

const LEFT_OUT: &str = "[This result was left out to save room.]";
const REST_LEFT_OUT: &str = "\n[The rest was left out to save room.]";

/// A result that is no longer than this is not worth leaving out or cutting.
const SHORT_RESULT_BYTES: usize = 100;

/// How much a request may hold, in the bytes that `size` counts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Room {
    /// The weight of the instructions and tools.
    pub fixed: usize,
    /// The most that the whole request may weigh.
    pub limit: usize,
    /// Whether the limit comes from the model's refusal of a request, as against the settings.
    pub is_firm: bool,
}

impl Room {
    fn for_messages(self) -> usize {
        self.limit.saturating_sub(self.fixed)
    }

    /// What the messages should weigh after compaction.
    fn target(self) -> usize {
        (self.limit / 2).saturating_sub(self.fixed)
    }

    /// The most that is kept of a summary.
    fn for_summary(self) -> usize {
        (self.limit / 8).clamp(400, 16 << 10)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Plan {
    /// Send these messages instead.
    Shorten {
        messages: Vec<Message>,
        results_cut: usize,
    },
    /// Have the model summarise this many of the first messages.
    Summarise(usize),
}

/// The next step, or `None` if the request is small enough or cannot be made smaller.
/// `has_begun` says whether a step has already been taken for this request.
pub(crate) fn plan(messages: &[Message], room: Room, has_begun: bool) -> Option<Plan> {
    let allowed = if has_begun {
        room.target()
    } else {
        room.for_messages()
    };
    if total_bytes(messages) <= allowed {
        return None;
    }

    let mut shorter = without_old_reminders(messages);
    let mut results_cut = leave_out_old_results(&mut shorter, room.target());
    if total_bytes(&shorter) > room.target() && is_worth_summarising(&shorter, room) {
        let wanted = start_of_newest(messages, room, room.target());
        return Some(Plan::Summarise(summary::stage(messages, wanted, room)));
    }
    let allowed = allowed_with_newest_results(&shorter, room);
    results_cut += drop_newest_attachments(&mut shorter, allowed);
    results_cut += cut_newest_results(&mut shorter, allowed);

    if results_cut == 0 && shorter.len() == messages.len() {
        return None;
    }
    Some(Plan::Shorten {
        messages: shorter,
        results_cut,
    })
}

/// What to send if [`plan`] asks for a summary and none can be had: as many of the newest messages
/// as fit in the limit.
pub(crate) fn without_oldest(messages: &[Message], room: Room) -> Vec<Message> {
    let newest = start_of_newest(messages, room, room.for_messages());
    let covered = newest.max(summary::first_stage(messages));
    let mut kept = with_summary(messages, covered, &substitute_summary(messages, room), room);
    if let Some(index) = latest_reminder(messages)
        && index < covered
    {
        kept.insert(1, messages[index].clone());
    }
    match plan(&kept, room, false) {
        Some(Plan::Shorten { messages, .. }) => messages,
        _ => kept,
    }
}

/// Whether the history can be split before this message without parting a call from its result.
fn begins_step(message: &Message) -> bool {
    matches!(message.role, Role::User | Role::Assistant)
}

/// Where the messages begin that the model has yet to act on: the user's, or its own latest calls.
fn latest_step(messages: &[Message]) -> usize {
    messages.iter().rposition(begins_step).unwrap_or(0)
}

fn latest_reminder(messages: &[Message]) -> Option<usize> {
    messages.iter().rposition(Message::is_reminder)
}

/// The user's message that must be kept if the history is split at `start`, in the middle of its run.
fn opening_of_split_run(messages: &[Message], start: usize) -> Option<&Message> {
    if messages.get(start)?.role == Role::User {
        return None;
    }
    messages[..start]
        .iter()
        .rfind(|message| message.role == Role::User)
}

fn without_old_reminders(messages: &[Message]) -> Vec<Message> {
    let latest = latest_reminder(messages);
    let mut kept = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        if !message.is_reminder() || Some(index) == latest {
            kept.push(message.clone());
        }
    }
    kept
}

/// Leaves out results, oldest first, until the messages weigh no more than `target`, and counts them.
/// An error stays, since it may warn that the call changed something. The attachments of earlier
/// runs' messages go too, and each such message is counted.
fn leave_out_old_results(messages: &mut [Message], target: usize) -> usize {
    let mut bytes = total_bytes(messages);
    let mut count = 0;
    let latest = latest_step(messages);
    let opening = messages
        .iter()
        .rposition(|message| message.role == Role::User);
    for (index, message) in messages[..latest].iter_mut().enumerate() {
        if bytes <= target {
            break;
        }
        bytes -= message_bytes(message);
        let has_attachments = !message.attachments.is_empty();
        if message.role == Role::Tool {
            if has_attachments || (!message.failed && message.text.len() > SHORT_RESULT_BYTES) {
                LEFT_OUT.clone_into(&mut message.text);
                message.attachments.clear();
                count += 1;
            }
        } else if has_attachments && Some(index) != opening {
            drop_attachments(message);
            count += 1;
        }
        bytes += message_bytes(message);
    }
    count
}

fn drop_attachments(message: &mut Message) {
    let reason = |_: &Attachment| Some("it was left out to save room".to_owned());
    leave_out_attachments(std::slice::from_mut(message), reason);
}

/// What the messages may weigh once the latest step's results are cut. A long message or PDF of the
/// user's can fill the limit alone, and the model cannot work without its results. So those get a
/// quarter of the limit whatever else is there, until the model refuses a request.
fn allowed_with_newest_results(messages: &[Message], room: Room) -> usize {
    if room.is_firm {
        return room.for_messages();
    }
    let mut other_bytes = total_bytes(messages);
    for message in &messages[latest_step(messages)..] {
        if message.role == Role::Tool {
            other_bytes -= message.text.len() + attached_bytes(message);
        }
    }
    room.for_messages().max(other_bytes + room.limit / 4)
}

/// Leaves out the attachments of the latest step's results, last first, as far as cutting their
/// text could not bring the messages down to `allowed`. It counts the results that it changes.
fn drop_newest_attachments(messages: &mut [Message], allowed: usize) -> usize {
    let mut least_bytes = total_bytes(messages);
    let latest = latest_step(messages);
    let is_result = |message: &&mut Message| message.role == Role::Tool;
    let results: Vec<&mut Message> = messages[latest..].iter_mut().filter(is_result).collect();
    for result in &results {
        least_bytes -= result.text.len().saturating_sub(SHORT_RESULT_BYTES);
    }

    let mut count = 0;
    for result in results.into_iter().rev() {
        if least_bytes > allowed && !result.attachments.is_empty() {
            least_bytes -= attached_bytes(result);
            drop_attachments(result);
            count += 1;
        }
    }
    count
}

/// Whether a summary would replace much more than its own size. If not, the bulk of the request is
/// elsewhere, and each request would pay for a summary that gains nothing.
fn is_worth_summarising(messages: &[Message], room: Room) -> bool {
    let latest = latest_step(messages);
    let mut bytes = 0;
    for message in &messages[..latest] {
        if !message.is_reminder() {
            bytes += message_bytes(message);
        }
    }
    bytes -= opening_of_split_run(messages, latest).map_or(0, message_bytes);
    bytes > 2 * room.for_summary() && summary::first_stage(messages) <= latest
}

/// Where the newest messages begin: as many as fit in `allowed` beside a summary, and at least the latest step.
fn start_of_newest(messages: &[Message], room: Room, allowed: usize) -> usize {
    let reminder = latest_reminder(messages);
    let mut start = latest_step(messages);
    let mut bytes = room.for_summary() + total_bytes(&messages[start..]);
    for index in (0..start).rev() {
        bytes += message_bytes(&messages[index]);
        if !begins_step(&messages[index]) {
            continue;
        }
        let opening = opening_of_split_run(messages, index).map_or(0, message_bytes);
        // A reminder that is summarised away is sent again.
        let resent = match reminder {
            Some(at) if at < index => message_bytes(&messages[at]),
            _ => 0,
        };
        if bytes + opening + resent > allowed {
            break;
        }
        start = index;
    }
    start
}

/// Cuts the latest step's results until the messages weigh no more than `allowed`, and counts them.
fn cut_newest_results(messages: &mut [Message], allowed: usize) -> usize {
    let bytes = total_bytes(messages);
    let latest = latest_step(messages);
    let results: Vec<&mut Message> = messages[latest..]
        .iter_mut()
        .filter(|message| message.role == Role::Tool)
        .collect();
    let lengths: Vec<usize> = results.iter().map(|result| result.text.len()).collect();
    let other_bytes = bytes - lengths.iter().sum::<usize>();
    let share = fair_share(lengths, allowed.saturating_sub(other_bytes)).max(SHORT_RESULT_BYTES);

    let mut count = 0;
    for result in results {
        if result.text.len() > share {
            result.text = cut(&result.text, share);
            count += 1;
        }
    }
    count
}

/// The text, or if it is over `max_bytes`, as much of its start as fits there with a note that says so.
fn cut(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub(REST_LEFT_OUT.len()));
    format!("{}{REST_LEFT_OUT}", &text[..end])
}
