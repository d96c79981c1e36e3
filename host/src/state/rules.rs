//! The rules that an agent declares for its keys and its context: initial values, schemas and
//! reducers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Pattern, Schema};
use crate::error::{Error, Result};
use crate::journal::RecordedRule;
use crate::types::{Json, Key, Reducer, Scope, Values};

/// A `[state.SCOPE.KEY]` table: what a key starts as, may hold, and does with a write.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeyRule {
    initial: Option<Json>,
    schema: Option<Json>,
    reducer: Reducer,
}

impl KeyRule {
    /// A key that starts unset, takes any value and is replaced by each write.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value seen while the key is unset.
    #[must_use]
    pub fn initial(mut self, value: Value) -> Self {
        self.initial = Some(Json::from_value(&value));
        self
    }

    /// The JSON Schema checked on each write, after the reducer.
    #[must_use]
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(Json::from_value(&schema));
        self
    }

    /// How a write is combined with what the key holds.
    #[must_use]
    pub fn reducer(mut self, reducer: Reducer) -> Self {
        self.reducer = reducer;
        self
    }
}

/// A `[context.KEY]` table: a value that callers may, or must, supply with each run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextRule {
    pub(crate) required: bool,
    schema: Option<Json>,
}

impl ContextRule {
    /// A value that a run may leave out.
    pub fn optional() -> Self {
        Self::default()
    }

    /// A value without which a run is refused.
    pub fn required() -> Self {
        Self {
            required: true,
            schema: None,
        }
    }

    /// The JSON Schema that the value must fit.
    #[must_use]
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(Json::from_value(&schema));
        self
    }
}

/// The rule for the keys that match one pattern, with its schema compiled.
#[derive(Debug, Clone)]
struct CompiledRule {
    pattern: Pattern,
    initial: Option<Json>,
    schema: Option<Schema>,
    reducer: Reducer,
}

impl CompiledRule {
    /// Checks that the initial value, if there is one, suits the reducer and the schema.
    fn check_initial(&self) -> Result<()> {
        let Some(initial) = &self.initial else {
            return Ok(());
        };
        // A value that came from code has not yet been held to the limits that apply when the
        // journal is read. `Json::new` applies them.
        let initial = Json::new(initial).map_err(unfit_initial)?;
        self.reducer.apply(None, &initial).map_err(unfit_initial)?;
        if let Some(schema) = &self.schema {
            schema.check(&initial).map_err(unfit_initial)?;
        }
        Ok(())
    }
}

fn unfit_initial(why: impl std::fmt::Display) -> Error {
    Error::config(format!("the initial value does not fit: {why}"))
}

/// All of an agent's declarations, checked and compiled.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rules {
    /// The narrowest pattern comes first, so the first rule that matches a key is the best.
    keys: Vec<CompiledRule>,
    /// The declared context keys. Their compiled schemas are in `keys`.
    context: BTreeMap<Key, ContextRule>,
}

impl Rules {
    /// The rules that a recorded call used, by pattern. They have no schemas.
    pub fn recorded(recorded: &BTreeMap<String, RecordedRule>) -> Result<Self> {
        let mut rules = Self::default();
        for (pattern, rule) in recorded {
            rules.add(CompiledRule {
                pattern: pattern.parse()?,
                initial: rule.initial.clone(),
                schema: None,
                reducer: rule.reducer,
            });
        }
        Ok(rules)
    }

    /// Adds the rule for the keys that match `pattern`.
    pub fn declare(&mut self, pattern: Pattern, rule: &KeyRule) -> Result<()> {
        if !pattern.scope.is_writable() {
            let message = format!("the `{}` scope is read-only", pattern.scope);
            let help = "declare context as [context.KEY], and a plugin's settings in its `config`";
            return Err(Error::config(message).help(help));
        }
        let compiled = CompiledRule {
            pattern,
            initial: rule.initial.clone(),
            schema: rule.schema.as_ref().map(Schema::new).transpose()?,
            reducer: rule.reducer,
        };
        compiled.check_initial()?;
        self.add(compiled);
        Ok(())
    }

    fn add(&mut self, rule: CompiledRule) {
        self.keys.push(rule);
        // Single keys go before prefixes, and longer prefixes before shorter ones.
        self.keys
            .sort_by_key(|rule| (rule.pattern.is_prefix, Reverse(rule.pattern.stem.len())));
    }

    /// Adds a context key that callers may supply.
    pub fn declare_context(&mut self, key: Key, rule: &ContextRule) -> Result<()> {
        let compiled = CompiledRule {
            pattern: Pattern::from(&key),
            initial: None,
            schema: rule.schema.as_ref().map(Schema::new).transpose()?,
            reducer: Reducer::Replace,
        };
        self.keys.insert(0, compiled);
        self.context.insert(key, rule.clone());
        Ok(())
    }

    fn rule_for(&self, key: &Key) -> Option<&CompiledRule> {
        self.keys.iter().find(|rule| rule.pattern.matches(key))
    }

    /// The pattern of the rule that governs `key`, if one does.
    pub fn pattern_of(&self, key: &Key) -> Option<&Pattern> {
        Some(&self.rule_for(key)?.pattern)
    }

    /// The value that `key` is seen to hold while it is unset.
    pub fn initial(&self, key: &Key) -> Option<Json> {
        self.rule_for(key)?.initial.clone()
    }

    /// The keys under `pattern` that are declared by name with an initial value, and those values.
    pub fn initials<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = (Key, Json)> + 'a {
        self.keys
            .iter()
            .filter_map(|rule| {
                let initial = rule.initial.clone()?;
                let key = rule.pattern.key()?;
                Some((key, initial))
            })
            .filter(|(key, _)| pattern.matches(key))
    }

    pub fn reducer(&self, key: &Key) -> Reducer {
        match self.rule_for(key) {
            Some(rule) => rule.reducer,
            None => Reducer::Replace,
        }
    }

    /// Checks that `key` may hold `value`.
    pub fn check(&self, key: &Key, value: &Json) -> Result<()> {
        if let Some(rule) = self.rule_for(key)
            && let Some(schema) = &rule.schema
            && let Err(why) = schema.check(value)
        {
            let message = format!("the value does not fit the schema of `{key}`: {why}");
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    /// Checks that a context key is declared. Keys of other scopes need no declaration.
    pub fn check_declared(&self, key: &Key) -> Result<()> {
        if key.scope() != Scope::Context || self.context.contains_key(key) {
            return Ok(());
        }
        let name = key.name();
        let error = Error::invalid(format!("the agent declares no context key `{name}`"))
            .help(format!("add a [context.{name}] table to the agent file"))
            .suggest(name, self.context.keys().map(Key::name));
        Err(error)
    }

    /// Checks the context and state that a caller gave a run.
    pub fn check_given(&self, given: &Values) -> Result<()> {
        for (key, value) in given {
            self.check_declared(key)?;
            self.check(key, value)?;
        }
        for (key, rule) in &self.context {
            if rule.required && !given.contains_key(key) {
                let name = key.name();
                let message = format!("the context value `{name}` is required");
                let help = format!("give it with the run, as in `--context {name}=VALUE`");
                return Err(Error::invalid(message).local_help(help));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        text.parse().unwrap()
    }

    #[test]
    fn recorded_rules_keep_the_narrowest_first() {
        let rule = |initial: Option<&str>, reducer| RecordedRule {
            initial: initial.map(Json::string),
            reducer,
        };
        let recorded = BTreeMap::from([
            ("session:a*".to_owned(), rule(Some("wide"), Reducer::Append)),
            ("session:ab".to_owned(), rule(None, Reducer::Replace)),
        ]);
        let rules = Rules::recorded(&recorded).unwrap();

        assert_eq!(rules.reducer(&key("ac")), Reducer::Append);
        assert_eq!(rules.initial(&key("ac")), Some(Json::string("wide")));
        assert_eq!(rules.reducer(&key("ab")), Reducer::Replace);
        assert_eq!(rules.initial(&key("ab")), None);
    }
}
