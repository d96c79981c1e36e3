//! Lays out calls, runs, sessions and tools as text for a person.
//!
//! The text may hold our own styles. Everything else in it has been made [`safe`].

use std::fmt::Display;

use bytesize::ByteSize;
use toolcell::{
    Attachment, Call, Compaction, LeftOut, Pending, Plugin, Reminder, Run, SessionInfo, Status,
    ToolSpec, Transcript, Usage,
};

use super::terminal::{BAD, BOLD, DIM, GOOD, NOTE, safe};

/// The most characters of one value that are shown; `--json` gives all of it.
const MAX_VALUE_CHARS: usize = 300;

/// How much is shown of a plugin or a tool.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// What each tool does and asks for.
    Summary,
    /// The summary, each tool's schemas, and the plugin's imports.
    Full,
}

fn shortened(value: impl Display) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => safe(&text[..end]) + "…",
        None => safe(text),
    }
}

/// Puts `prefix` before each line of `text`.
pub fn indent(text: impl Display, prefix: &str) -> String {
    let lines: Vec<String> = safe(text)
        .trim_end()
        .lines()
        .map(|line| format!("{prefix}{line}"))
        .collect();
    lines.join("\n")
}

/// A word as it must be typed in a shell.
pub fn quoted(word: &str) -> String {
    // Quoting can fail only on a NUL, which is allowed here because `safe` escapes it.
    let quoter = shlex::Quoter::new().allow_nul(true);
    safe(quoter.quote(word).unwrap_or_default())
}

/// A call, its outcome, and what it changed. A script's calls are left out.
pub fn call(call: &Call) -> String {
    let outcome = if let Some(error) = &call.error {
        let message = indent(&error.message, "    ");
        format!("{BAD}✗ {}:{BAD:#} {}", error.kind, message.trim_start())
    } else if let Some(result) = &call.result {
        format!("→ {}", shortened(result))
    } else {
        String::new()
    };
    let tool = safe(&call.tool);
    let args = shortened(&call.args);
    let mut lines = vec![format!("{BOLD}{tool}{BOLD:#} {args} {outcome}")];
    lines.extend(call.attachments.iter().map(attachment));
    lines.extend(changes_and_logs(call));
    if call.rolled_back {
        lines.push(format!("    {NOTE}rolled back{NOTE:#}"));
    }
    let text = lines.join("\n");
    match call.script {
        Some(_) => format!("  ↳ {}", text.replace('\n', "\n  ")),
        None => format!("  {text}"),
    }
}

/// An attachment, with the id by which it can be read back.
pub fn attachment(attachment: &Attachment) -> String {
    let name = safe(attachment.name().unwrap_or(attachment.media_type()));
    let size = ByteSize(attachment.size());
    let line = format!(
        "    attached {name}, {size} {DIM}{}{DIM:#}",
        safe(attachment.id())
    );
    match attachment.unusable() {
        Some(why) => format!(
            "{line}\n    {NOTE}no model is sent it: {}{NOTE:#}",
            safe(why)
        ),
        None => line,
    }
}

/// The attachments that a model's server refused, and why.
pub fn left_out(left_out: &LeftOut) -> String {
    let count = left_out.attachments.len();
    let reason = safe(&left_out.reason);
    format!("  {NOTE}left out {count} of the attachments:{NOTE:#} {reason}")
}

/// The lines that say what a call changed and printed.
pub fn changes_and_logs(call: &Call) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in &call.writes {
        let value = shortened(value);
        lines.push(format!("    {GOOD}{} = {value}{GOOD:#}", safe(key)));
    }
    for (key, operand) in call.operands() {
        let operand = shortened(operand);
        lines.push(format!("    {GOOD}{} += {operand}{GOOD:#}", safe(key)));
    }
    for key in &call.deletes {
        lines.push(format!("    {GOOD}{} deleted{GOOD:#}", safe(key)));
    }
    if call.effect && !call.ok {
        lines.push(format!(
            "    {NOTE}it may have changed something outside{NOTE:#}"
        ));
    }
    if !call.logs.is_empty() {
        lines.push(format!("{DIM}{}{DIM:#}", indent(&call.logs, "    | ")));
    }
    lines
}

/// A call that waits for approval. Its arguments are shown in full, since a person approves them.
pub fn pending(call: &Pending) -> String {
    let tool = safe(&call.tool);
    let args = safe(&call.args);
    format!("  {BOLD}{tool}{BOLD:#} {args} {NOTE}needs approval{NOTE:#}")
}

pub fn reminder(reminder: &Reminder) -> String {
    let text = indent(shortened(&reminder.text), "    ");
    format!("  {DIM}reminder: {}{DIM:#}", text.trim_start())
}

pub fn compaction(compaction: &Compaction) -> String {
    let mut line = format!(
        "compacted from about {} tokens to {}",
        compaction.tokens_before, compaction.tokens_after
    );
    if compaction.results_cut > 0 {
        line += &format!("; results cut: {}", compaction.results_cut);
    }
    if compaction.messages_summarised > 0 {
        line += &format!("; messages summarised: {}", compaction.messages_summarised);
    }
    format!("  {DIM}{line}{DIM:#}")
}

/// The reminders, compactions, text and calls of a run, in the order that they came.
fn steps(run: &Run) -> Vec<String> {
    let mut lines = Vec::new();
    let mut compactions = run.compactions.iter().peekable();
    let mut reminders = run.reminders.iter().peekable();
    let mut calls = run.calls.iter().peekable();
    // The last pass is for what came before a request that was never answered.
    for index in 0..=run.steps.len() {
        while let Some(next) = reminders.next_if(|next| next.before_step <= index) {
            lines.push(reminder(next));
        }
        while let Some(next) = compactions.next_if(|next| next.before_step <= index) {
            lines.push(compaction(next));
            if let Some(summary) = &next.summary {
                lines.push(format!("{DIM}{}{DIM:#}", indent(summary, "    | ")));
            }
        }
        let Some(step) = run.steps.get(index) else {
            break;
        };
        lines.extend(step.left_out.as_ref().map(left_out));
        if !step.thinking.is_empty() {
            lines.push(format!("{DIM}{}{DIM:#}", indent(&step.thinking, "  ~ ")));
        }
        if let Some(text) = &step.text {
            lines.push(safe(text.trim_end()));
        }
        while let Some(next) = calls.next_if(|next| step.calls.contains(&next.id)) {
            lines.extend(with_inner_calls(next));
        }
    }
    // A direct call belongs to no step.
    lines.extend(calls.flat_map(with_inner_calls));
    lines
}

/// A call, after any that it made as a script.
fn with_inner_calls(outer: &Call) -> Vec<String> {
    outer.calls.iter().chain([outer]).map(call).collect()
}

fn usage(usage: &Usage) -> String {
    let mut cache = Vec::new();
    if let Some(read @ 1..) = usage.cached_tokens {
        cache.push(format!("{read} read from the cache"));
    }
    if let Some(written @ 1..) = usage.cache_write_tokens {
        cache.push(format!("{written} written to the cache"));
    }
    let mut text = format!("{} tokens in", usage.input_tokens);
    if !cache.is_empty() {
        text += &format!(" ({})", cache.join(", "));
    }
    format!("{text}, {} out", usage.output_tokens)
}

/// A run's status, as a person would give it. A run of one direct call has the status `completed`
/// once the call has any result, but to a person it failed if the call did.
fn outcome_of(run: &Run) -> Status {
    let is_failed_call = run.message.is_none() && run.calls.iter().any(|call| !call.ok);
    if is_failed_call {
        Status::Failed
    } else {
        run.status
    }
}

fn run(run: &Run) -> String {
    let id = safe(&run.run);
    let usage = usage(&run.usage);
    let status = outcome_of(run);
    let mut lines = vec![format!("{DIM}run {id}: {status}, {usage}{DIM:#}")];
    if run.standalone {
        let shared = run
            .shared_run
            .as_ref()
            .map(|name| format!(" in the run {}", safe(name)));
        let shared = shared.unwrap_or_default();
        lines.push(format!("{DIM}a standalone call{shared}{DIM:#}"));
    }
    if let Some(message) = &run.message {
        lines.push(format!("{BOLD}{}{BOLD:#}", indent(message, "> ")));
    }
    lines.extend(run.attachments.iter().map(attachment));
    lines.extend(steps(run));
    lines.extend(run.script_calls.iter().map(call));
    for waiting in &run.pending {
        lines.push(format!("{} as {}", pending(waiting), safe(&waiting.id)));
    }
    if let Some(error) = &run.error {
        lines.push(format!("{BAD}{}:{BAD:#} {}", error.kind, safe(error)));
    }
    if run.status == Status::Completed && run.message.is_some() {
        lines.push(safe(run.text()));
    }
    lines.join("\n")
}

/// A session's heading, followed by each of its runs.
pub fn transcript(transcript: &Transcript) -> String {
    let mut heading = format!("{BOLD}session {}{BOLD:#}", safe(&transcript.info.session));
    if let Some(user) = &transcript.info.user {
        heading += &format!(" of {}", safe(user));
    }
    let usage = usage(&transcript.usage);
    let status = transcript.info.status;
    heading += &format!(" {DIM}({status}, {usage}, {} ms){DIM:#}", transcript.ms);

    let mut paragraphs = vec![heading];
    paragraphs.extend(transcript.runs.iter().map(run));
    paragraphs.join("\n\n")
}

/// One line of the table of sessions.
struct SessionRow {
    session: String,
    user: String,
    runs: String,
    updated: String,
    status: String,
}

/// A table of sessions, or nothing if there are none.
pub fn sessions(sessions: &[SessionInfo]) -> String {
    if sessions.is_empty() {
        return String::new();
    }
    let mut rows = vec![SessionRow {
        session: "SESSION".into(),
        user: "USER".into(),
        runs: "RUNS".into(),
        updated: "UPDATED".into(),
        status: "STATUS".into(),
    }];
    for info in sessions {
        rows.push(SessionRow {
            session: safe(&info.session),
            user: safe(info.user.as_deref().unwrap_or("-")),
            runs: info.run_count.to_string(),
            updated: format!("{:.0}", info.updated),
            status: info.status.to_string(),
        });
    }

    let session_width = widest(rows.iter().map(|row| &row.session));
    let user_width = widest(rows.iter().map(|row| &row.user));
    let runs_width = widest(rows.iter().map(|row| &row.runs));
    let updated_width = widest(rows.iter().map(|row| &row.updated));
    let mut table = String::new();
    for row in &rows {
        table += &format!(
            "{:session_width$}  {:user_width$}  {:>runs_width$}  {:updated_width$}  {}\n",
            row.session, row.user, row.runs, row.updated, row.status
        );
    }
    table
}

fn widest<'a>(cells: impl Iterator<Item = &'a String>) -> usize {
    cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
}

pub fn tool(tool: &ToolSpec, detail: Detail) -> String {
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", safe(&tool.name))];
    let description = indent(&tool.description, "  | ");
    if !description.is_empty() {
        lines.push(description);
    }

    let requests = [
        ("reads", &tool.reads),
        ("writes", &tool.writes),
        ("reaches", &tool.origins),
    ];
    for (verb, targets) in requests {
        if !targets.is_empty() {
            let targets = safe(targets.join(", "));
            lines.push(format!("  {NOTE}{verb:<8}{NOTE:#}{targets}"));
        }
    }

    if detail == Detail::Full {
        let schemas = [
            ("input", Some(&tool.input_schema)),
            ("output", tool.output_schema.as_ref()),
            ("hints", tool.annotations.as_ref()),
        ];
        for (label, json) in schemas {
            if let Some(json) = json {
                lines.push(format!("  {DIM}{label:<8}{}{DIM:#}", safe(json)));
            }
        }
    }
    lines.join("\n")
}

pub fn plugin(plugin: &Plugin, detail: Detail) -> String {
    let mut paragraphs = vec![format!("sha256 {}", plugin.digest)];
    for spec in &plugin.tools {
        paragraphs.push(tool(spec, detail));
    }
    for function in &plugin.skipped {
        let name = safe(&function.name);
        let reason = &function.reason;
        paragraphs.push(format!("{DIM}{name} is skipped: {reason}{DIM:#}"));
    }
    if detail == Detail::Full {
        let imports = indent(plugin.imports.join("\n"), "  ");
        paragraphs.push(format!("imports\n{DIM}{imports}{DIM:#}"));
    }
    paragraphs.join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_only_if_a_shell_needs_that() {
        assert_eq!(quoted("plugins/cart_1.0"), "plugins/cart_1.0");
        assert_eq!(quoted("my plugin"), "'my plugin'");
        assert_eq!(quoted(""), "''");
        assert_eq!(quoted("a\0; b"), r"'a\u0000; b'");
    }
}
