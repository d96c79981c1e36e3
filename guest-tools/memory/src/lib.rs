//! Facts about a user that outlast the conversation, one key for each topic.

use std::collections::BTreeMap;

use toolcell_sdk::{Context, Result, state, tool};

const PREFIX: &str = "facts/";

/// Remember a fact about the user for later conversations. It replaces any on the same topic.
#[tool(writes = "user:facts/*")]
fn remember(
    /// A short name for what the fact is about, such as "diet".
    topic: String,
    /// What to remember.
    fact: String,
) -> Result<String> {
    state::user().set(&format!("{PREFIX}{topic}"), &fact)?;
    Ok(fact)
}

/// Recall facts about the user, by topic.
#[tool(reads = "user:facts/*", read_only)]
fn recall(
    /// Text to find in a topic or a fact, ignoring case; every fact by default.
    query: Option<String>,
) -> Result<BTreeMap<String, String>> {
    let query = query.unwrap_or_default().to_lowercase();
    let matches = |text: &str| text.to_lowercase().contains(&query);
    let mut facts = BTreeMap::new();
    for key in state::user().keys(PREFIX)? {
        let topic = &key[PREFIX.len()..];
        let fact: String = state::user().get(&key)?.unwrap_or_default();
        if matches(topic) || matches(&fact) {
            facts.insert(topic.into(), fact);
        }
    }
    Ok(facts)
}

/// Forget the fact on a topic, and return what it was.
#[tool(writes = "user:facts/*")]
fn forget(
    /// The topic, exactly as `recall` gives it.
    topic: String,
) -> Result<String> {
    let key = format!("{PREFIX}{topic}");
    let fact = state::user().get(&key)?;
    let fact = fact.with_context(|| format!("nothing is remembered about {topic}"))?;
    state::user().delete(&key)?;
    Ok(fact)
}
