//! The answers that a tool got from state: noting them in a call, and giving them again in a replay.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Pattern, Rules};
use crate::error::Result;
use crate::journal::{RecordedRefusal, RecordedRule, Stored, Trace};
use crate::types::{Json, Key, Refusal, Values};

/// The most different refusals that one call's trace keeps.
const MAX_REFUSALS: usize = 10_000;

/// Tells a tool's requests apart. The same request gets the same answer until a write is accepted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RequestId {
    pub after_writes: u64,
    pub request: String,
}

/// All that a replay needs to give a tool the answers that it got.
#[derive(Debug, Default)]
pub(crate) struct Recording {
    /// What keys held before the tool's own writes.
    pub(super) values: Values,
    /// Keys that are known to have had a value, whether or not `values` has it.
    pub(super) existing: BTreeSet<Key>,
    /// The `user` and `app` keys that were looked up, and had no value.
    pub(super) unset: BTreeSet<Key>,
    rules: BTreeMap<Pattern, RecordedRule<Stored>>,
    refusals: BTreeMap<RequestId, Refusal>,
}

impl Recording {
    /// Notes the rule that governs `key`, with its initial value if the tool was given that.
    pub(super) fn note_rule(&mut self, rules: &Rules, key: &Key, initial: Option<&Json>) {
        // A context key's rule is only a schema.
        if !key.scope().is_writable() {
            return;
        }
        let Some(pattern) = rules.pattern_of(key) else {
            return;
        };
        let rule = self
            .rules
            .entry(pattern.clone())
            .or_insert_with(|| RecordedRule {
                initial: None,
                reducer: rules.reducer(key),
            });
        if let Some(initial) = initial {
            rule.initial = Some(Stored::Value(initial.clone()));
        }
    }

    pub(super) fn note_refusal(&mut self, id: RequestId, refusal: &Refusal) {
        if self.refusals.len() <= MAX_REFUSALS {
            self.refusals.insert(id, refusal.clone());
        }
    }

    /// Adds what was noted to a call's trace.
    pub fn write_to(self, trace: &mut Trace) {
        if self.refusals.len() > MAX_REFUSALS {
            trace.unreplayable = Some(format!("it was refused more than {MAX_REFUSALS} times"));
            return;
        }
        trace.unset = self.unset;
        for key in self.existing {
            if !self.values.contains_key(&key) {
                trace.unread.insert(key);
            }
        }
        for (key, value) in self.values {
            if !key.is_messages() {
                trace.values.insert(key, Stored::Value(value));
            }
        }
        let rules = self
            .rules
            .into_iter()
            .map(|(pattern, rule)| (pattern.to_string(), rule));
        trace.rules = Some(rules.collect());
        for (id, refusal) in self.refusals {
            trace.refusals.push(RecordedRefusal {
                request: id.request,
                after_writes: id.after_writes,
                kind: refusal.kind,
                message: refusal.message,
            });
        }
    }
}

/// What a replay uses in place of the store's unrecorded values and of today's rules.
#[derive(Debug, Default)]
pub(crate) struct Playback {
    /// Keys that are listed and can be appended or merged to, but whose values are unknown.
    pub unread: BTreeSet<Key>,
    /// The rules as they were. With these, only the recorded refusals enforce grants and schemas.
    pub rules: Option<Arc<Rules>>,
    refusals: BTreeMap<RequestId, Refusal>,
}

impl Playback {
    pub fn new(
        unread: &[Key],
        rules: Option<&BTreeMap<String, RecordedRule>>,
        refusals: &[RecordedRefusal],
    ) -> Result<Self> {
        let mut playback = Self {
            unread: unread.iter().cloned().collect(),
            ..Self::default()
        };
        if let Some(rules) = rules {
            playback.rules = Some(Arc::new(Rules::recorded(rules)?));
        }
        for recorded in refusals {
            let id = RequestId {
                after_writes: recorded.after_writes,
                request: recorded.request.clone(),
            };
            let refusal = Refusal {
                kind: recorded.kind,
                message: recorded.message.clone(),
            };
            playback.refusals.insert(id, refusal);
        }
        Ok(playback)
    }

    pub(super) fn refusal(&self, id: &RequestId) -> Option<&Refusal> {
        self.refusals.get(id)
    }
}
