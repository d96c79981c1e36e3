//! Points out settings that work, but that the user may want to change.

use std::collections::BTreeSet;

use super::Agent;
use crate::run::Setup;
use crate::tool::Toolbox;
use crate::types::Scope;

/// The most tools that OpenAI takes in one request.
const MAX_TOOLS: usize = 128;

impl Agent {
    /// The advice that `toolcell check` prints, such as that a tool's calls all take turns. Each
    /// note is a sentence for a person, and its wording may change.
    pub fn notes(&self) -> Vec<String> {
        let setup = self.setup();
        let toolbox = &setup.catalog.toolbox;
        let mut notes = Vec::new();
        for tool in toolbox.offered.iter() {
            notes.extend(lock_note(toolbox, &tool.name));
        }
        notes.extend(cache_note(&setup));
        notes.extend(tool_count_note(toolbox.offered.len()));
        for tool in toolbox.offered.iter() {
            notes.extend(commit_point_notes(toolbox, &tool.name));
        }
        notes
    }
}

/// Points out a tool whose calls take turns in all sessions, even when they touch different keys.
fn lock_note(toolbox: &Toolbox, name: &str) -> Option<String> {
    let mut with_hooks = toolbox.with_hooks(name);
    if !with_hooks.any(|tool| tool.terms.must_run_once()) {
        return None;
    }
    let mut prefixes = BTreeSet::new();
    for tool in toolbox.with_hooks(name) {
        for pattern in &tool.access_of_any_tenant().writes {
            if pattern.is_prefix && pattern.scope == Scope::App {
                prefixes.insert(pattern.to_string());
            }
        }
    }
    if prefixes.is_empty() {
        return None;
    }
    Some(format!(
        "`{name}` or one of its hooks can reach outside, so each call locks all of {} until it ends; \
         set `lock = \"touched\"` on each such plugin to lock only the keys that a call uses",
        quoted_list(prefixes)
    ))
}

/// Points out instructions that change as the conversation goes on.
fn cache_note(setup: &Setup) -> Option<String> {
    let mut changing = BTreeSet::new();
    for tool in setup.catalog.toolbox.tools_and_hooks() {
        let writes = &tool.access_of_any_tenant().writes;
        for shown in setup.instructions.patterns() {
            if writes.iter().any(|write| write.overlap(shown).is_some()) {
                changing.insert(shown.to_string());
            }
        }
    }
    if changing.is_empty() {
        return None;
    }
    Some(format!(
        "the instructions show {}, which a tool writes, so each write loses the provider's cache of \
         the whole conversation; move that text to `reminder`",
        quoted_list(changing)
    ))
}

/// Points out that there are more tools than some providers take in one request.
fn tool_count_note(count: usize) -> Option<String> {
    if count <= MAX_TOOLS {
        return None;
    }
    Some(format!(
        "the model is offered {count} tools, and OpenAI and some other providers refuse a request \
         with more than {MAX_TOOLS}; leave some out with `tools = [...]`"
    ))
}

/// If the tool runs scripts, points out each tool whose call a script's failure does not roll back.
fn commit_point_notes(toolbox: &Toolbox, name: &str) -> Vec<String> {
    let mut notes = Vec::new();
    for tool in toolbox.callable_by(name) {
        if let Some(reason) = toolbox.commit_reason(tool) {
            notes.push(format!(
                "`{tool}` is a commit point of scripts, because {reason}"
            ));
        }
    }
    notes
}

fn quoted_list(names: BTreeSet<String>) -> String {
    let names: Vec<String> = names.into_iter().collect();
    format!("`{}`", names.join("` and `"))
}
