//! What the model is sent: its instructions, the history, its compaction, and the request for typed output.

mod attachments;
mod compaction;
mod history;
mod output;
mod size;
mod template;

pub(crate) use attachments::{Refusals, choose_attachments, leave_out_attachments, suspects};
pub(crate) use compaction::{
    Plan, Room, plan, substitute_summary, summary_request, with_summary, without_oldest,
};
pub(crate) use history::{fills_window, restore_reasoning, result_text, runtime_messages, window};
pub(crate) use output::TypedOutput;
pub(crate) use size::{Scale, fixed_bytes, total_bytes};
pub(crate) use template::Template;

/// The whole system prompt: the agent's instructions, once filled, and then any request for typed output.
pub(crate) fn system_prompt(instructions: String, typed_output: Option<&TypedOutput>) -> String {
    match typed_output {
        None => instructions,
        Some(output) if instructions.is_empty() => output.instruction(),
        Some(output) => format!("{instructions}\n\n{}", output.instruction()),
    }
}
