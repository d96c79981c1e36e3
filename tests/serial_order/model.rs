//! The model, which runs one call at a time.

use std::collections::{BTreeMap, HashSet};

use super::plan::Step::{Delete, Fail, Get, Pause, Post, Set, Sleep};
use super::plan::{Observed, Plan};
use crate::support::*;

/// The values of all keys. Every host has the same user.
pub type Stored = BTreeMap<&'static str, usize>;

/// Whether running the calls one at a time, each host's in order, can give every outcome and end in `last`.
pub fn has_serial_order(histories: &[Vec<Observed>], last: &Stored) -> bool {
    let all_calls: Vec<usize> = histories.iter().map(Vec::len).collect();
    let mut unexplored = vec![(vec![0; histories.len()], Stored::new())];
    let mut visited = HashSet::new();
    while let Some((calls_made, stored)) = unexplored.pop() {
        if calls_made == all_calls && stored == *last {
            return true;
        }
        for (host, history) in histories.iter().enumerate() {
            let Some(observed) = history.get(calls_made[host]) else {
                continue;
            };
            let (seen, after) = observed.plan.run_alone(&stored);
            let mut next = (calls_made.clone(), after);
            next.0[host] += 1;
            if seen == observed.seen && visited.insert(next.clone()) {
                unexplored.push(next);
            }
        }
    }
    false
}

impl Plan {
    /// The outcome of each step if the call ran alone on `before`, and what would then be stored.
    fn run_alone(&self, before: &Stored) -> (Vec<Value>, Stored) {
        let mut seen = Vec::new();
        let mut stored = before.clone();
        for step in &self.steps {
            let mut outcome = Value::Null;
            match *step {
                Get(key) => outcome = read(&stored, key),
                Set(key) => _ = stored.insert(key, self.number),
                Delete(key) => _ = stored.remove(key),
                Sleep(_) | Pause | Post => {}
                Fail => return (seen, before.clone()),
            }
            seen.push(outcome);
        }
        (seen, stored)
    }
}

/// What the probe answers to `get`.
fn read(stored: &Stored, key: &str) -> Value {
    if let Some(prefix) = key.strip_suffix('*') {
        let listed: Vec<&str> = stored
            .keys()
            .filter(|key| key.starts_with(prefix))
            .map(|key| key.strip_prefix("app:").unwrap())
            .collect();
        return json!({"value": listed});
    }
    match stored.get(key) {
        Some(value) => json!({"value": value}),
        None => json!({"unset": true}),
    }
}
