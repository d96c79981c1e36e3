//! Long conversations: what keeps a provider's cache, what keeps them within its window, and how they are shown.

mod compaction;
mod failed_summaries;
mod hosted;
mod instructions;
mod overflows;
mod reminders;
mod steps;
