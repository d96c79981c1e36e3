//! A call as a list of steps: making it on a real host, and noting what it saw.

use toolcell::{Call, CallErrorKind, RunStream, Session};

use crate::support::shared_ops::*;
use crate::support::*;
use Step::{Delete, Fail, Get, Pause, Post, Set, Sleep};

/// A plan with this tool is a script that makes one call for each step. Its `Post` is a commit point.
pub const SCRIPT: &str = "run_python";

pub const KEYS: [&str; 5] = ["app:a", "app:d/a", "app:d/b", "app:d/c", "user:a"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    /// Reads a key, or lists a prefix.
    Get(&'static str),
    /// Writes the call's number, which no other call writes.
    Set(&'static str),
    Delete(&'static str),
    Sleep(u64),
    /// Sends a GET, which the site holds until the test releases it.
    Pause,
    /// Sends what the call has seen so far.
    Post,
    Fail,
}

#[derive(Debug)]
pub struct Plan {
    pub number: usize,
    pub tool: &'static str,
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn pause_name(&self) -> String {
        format!("pause-{}", self.number)
    }

    fn post_name(&self) -> String {
        format!("post-{}", self.number)
    }

    pub fn start(&self, session: &Session, site: &Site) -> RunStream {
        let ops = self.steps.iter().map(|step| match step {
            Get(key) => json!({"get": key}),
            Set(key) => json!({"set": key, "value": self.number}),
            Delete(key) => json!({"delete": key}),
            Sleep(ms) => json!({"sleep_ms": ms}),
            Pause => site.fetch(&self.pause_name()),
            Post => site.post(&self.post_name()),
            Fail => json!({"give_up": true}),
        });
        if self.tool != SCRIPT {
            return start(session, self.tool, ops.collect());
        }
        let lines = self.steps.iter().zip(ops).map(|(step, op)| match step {
            Fail => "raise ValueError\n".to_owned(),
            Post => format!("{TOUCHED}([{op}])\n"),
            _ => format!("{SEALED}([{op}])\n"),
        });
        let code: String = lines.collect();
        session.stream(json!([[SCRIPT, {"code": code}]]).to_string())
    }

    /// Waits for the call, and checks that its POST was sent once, with what the call finally saw.
    pub async fn observe(mut self, run: RunStream, site: &Site) -> Vec<Observed> {
        let call = finish(run).await;
        let post_at = self.steps.iter().position(|step| *step == Post);
        let posted = site.posted(&self.post_name());
        assert_eq!(posted.len(), usize::from(post_at.is_some()), "{self:?}");
        assert_eq!(call.effect, post_at.is_some(), "{self:?}");

        if self.tool == SCRIPT {
            return self.stretches(&call);
        }

        let mut was_conflict = false;
        let seen = match call.result() {
            Ok(seen) => seen,
            Err(error) if error.kind == CallErrorKind::Conflict => {
                assert_eq!(self.tool, TOUCHED, "{self:?}");
                // What it saw before its POST must have been true, and it must keep nothing.
                self.steps.truncate(post_at.unwrap());
                self.steps.push(Fail);
                was_conflict = true;
                posted[0].clone()
            }
            Err(error) => {
                assert_eq!(error.kind, CallErrorKind::Tool, "{error}");
                error.message.parse().unwrap()
            }
        };
        let seen: Vec<Value> = serde_json::from_value(seen).unwrap();
        if let Some(post_at) = post_at {
            assert_eq!(posted[0], json!(seen[..post_at]), "{self:?}");
        }
        vec![Observed {
            plan: self,
            seen,
            was_conflict,
        }]
    }

    /// The parts of a script up to its commit point and after it, each of which must act as one call.
    fn stretches(&self, script: &Call) -> Vec<Observed> {
        assert_eq!(script.ok, !self.steps.contains(&Fail), "{script:?}");
        let mut outcomes = script
            .calls
            .iter()
            .map(|call| call.result().unwrap()[0].take());
        let mut stretches = Vec::new();
        for steps in self.steps.split_inclusive(|step| *step == Post) {
            stretches.push(Observed {
                plan: Self {
                    number: self.number,
                    tool: SCRIPT,
                    steps: steps.to_vec(),
                },
                seen: outcomes.by_ref().take(steps.len()).collect(),
                was_conflict: false,
            });
        }
        stretches
    }
}

/// A call that has ended, with the outcome of each of its steps.
#[derive(Debug)]
pub struct Observed {
    pub plan: Plan,
    pub seen: Vec<Value>,
    pub was_conflict: bool,
}
