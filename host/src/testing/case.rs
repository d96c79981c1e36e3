//! Running one test of a test file, and comparing each call with what the test expects.

use std::collections::BTreeSet;

use super::compare::Faults;
use super::{Case, Harness, TestCall};
use crate::error::{Error, Result, excerpt};
use crate::journal::{Seed, Trace};
use crate::sandbox::Readings;
use crate::state::Playback;
use crate::types::{Call, CallError, Json, Key, Scope, Values};

/// How a test went.
pub(crate) struct CaseOutcome {
    /// The call that went wrong, or else the last one.
    pub last_call: Option<Call>,
    /// What was wrong with it. The test passed if this is empty.
    pub faults: Vec<String>,
}

impl Case {
    /// Refuses a test that could not fail, or could not pass.
    pub(super) fn check(&self) -> Result<()> {
        if self.anonymous && self.user.is_some() {
            let error = Error::config("a test cannot both be `anonymous` and have a `user`");
            return Err(error.under(&["user"]));
        }
        if self.is_of_agent() {
            return self.check_runs();
        }
        if !self.mcp.is_empty() {
            let error = Error::config("only a test with a [[test.run]] can have `mcp`");
            return Err(error.under(&["mcp"]));
        }
        for (index, call) in self.call.iter().enumerate() {
            if call.result.is_some() && call.expects_error() {
                let error = Error::config("a call cannot expect both a `result` and an error");
                return Err(error.under(&["call", &index.to_string(), "result"]));
            }
        }
        if !self.call.iter().any(TestCall::expects_something) {
            return Err(Error::config(format!("the test {:?} checks nothing", self.name)).help(
                "give a [[test.call]] a `result`, `error`, `error_contains`, `writes`, `deletes`, \
                 `requests` or `logs_contain`",
            ));
        }
        Ok(())
    }

    /// Runs the calls up to the first that goes wrong. An `Err` means that the test's state was refused.
    pub async fn run(&self, harness: &mut Harness) -> Result<CaseOutcome> {
        self.set_up(harness)?;
        let unread = self
            .recorded
            .as_ref()
            .map_or(&[][..], |recorded| &recorded.unread);
        let mut outcome = CaseOutcome {
            last_call: None,
            faults: Vec::new(),
        };
        for (index, call) in self.call.iter().enumerate() {
            if call.new_run {
                harness.new_run();
            }
            harness.set_clock_and_seed(self.clock_of(call), self.seed_of(call, index));
            let args = call.args.clone().unwrap_or_else(Json::empty_object);
            let mut traced = harness.traced_call(&call.tool, Ok(args)).await;
            harness.add_earlier_commits(&mut traced.call);
            let requests = match traced.trace.inner {
                Some(_) => harness.requests(),
                None => requests_in(&traced.trace),
            };
            outcome.faults = harness.missed_requests();
            if outcome.faults.is_empty() {
                outcome.faults = call.faults(&traced.call, &requests, unread)?;
            }
            outcome.last_call = Some(traced.call);
            if !outcome.faults.is_empty() {
                break;
            }
        }
        Ok(outcome)
    }

    fn set_up(&self, harness: &mut Harness) -> Result<()> {
        harness.reset();
        if self.anonymous {
            harness.anonymous();
        }
        if let Some(recorded) = &self.recorded {
            harness.play_back(Playback::new(
                &recorded.unread,
                recorded.rules.as_ref(),
                &recorded.refusals,
            )?);
        }
        if let Some(user) = &self.user {
            harness.try_set(Key::runtime("user_id"), Json::string(user))?;
        }
        for (name, value) in &self.context {
            harness.try_set(Key::new(Scope::Context, name)?, value.clone())?;
        }
        for (key, value) in &self.state {
            harness.try_set(key.clone(), value.clone())?;
        }
        for stub in &self.http {
            harness.stub(stub.clone());
        }
        Ok(())
    }

    /// The readings that a call's clocks give, unless it has the real clocks.
    fn clock_of(&self, call: &TestCall) -> Option<Readings> {
        let now = call.now.as_ref().or(self.now.as_ref());
        if now.is_none() && call.ticks.is_none() {
            return None;
        }
        Some(Readings {
            now: now.map(|times| times.0.clone()).unwrap_or_default(),
            ticks: call.ticks.clone().unwrap_or_default(),
        })
    }

    /// Each call of a test draws other numbers than the one before, but the same each time that the test is run.
    fn seed_of(&self, call: &TestCall, index: usize) -> Option<Seed> {
        let of_test = self
            .seed
            .map(|Seed(seed)| Seed(seed.wrapping_add((index as u128) << 64)));
        call.seed.or(of_test)
    }
}

fn requests_in(trace: &Trace) -> Vec<String> {
    let exchanges = trace.http.iter();
    exchanges.map(|exchange| exchange.request.line()).collect()
}

impl TestCall {
    fn expects_error(&self) -> bool {
        self.error.is_some() || self.error_contains.is_some()
    }

    fn expects_something(&self) -> bool {
        self.expects_error()
            || self.result.is_some()
            || self.writes.is_some()
            || !self.operands.is_empty()
            || self.deletes.is_some()
            || self.requests.is_some()
            || self.expected_logs().iter().any(|text| !text.is_empty())
    }

    /// `logs_contain` is one text or a list of them.
    fn expected_logs(&self) -> Vec<String> {
        match &self.logs_contain {
            Some(expected) => expected
                .to()
                .unwrap_or_else(|_| vec![expected.to_text().into_owned()]),
            None => Vec::new(),
        }
    }

    /// Each way in which a call differs from what was expected of it.
    fn faults(&self, call: &Call, requests: &[String], unread: &[Key]) -> Result<Vec<String>> {
        let mut faults = Faults::default();
        match call.outcome() {
            Ok(result) if self.expects_error() => {
                return Ok(vec![format!(
                    "it was expected to fail, and returned {}",
                    excerpt(result.as_str(), 400)
                )]);
            }
            Err(error) if !self.expects_error() => {
                return Ok(vec![format!("it failed with {error}")]);
            }
            Ok(result) => faults.compare("the result differs", self.result.as_ref(), &result)?,
            Err(error) => self.compare_error(error, &mut faults),
        }

        // The new value of an unread key is unknown, so it is the step that is compared.
        let mut writes = call.writes.clone();
        let mut operands = Values::new();
        for (key, reduction) in call.reduced.iter().filter(|(key, _)| unread.contains(key)) {
            writes.remove(key);
            operands.insert(key.clone(), reduction.operand().clone());
        }
        faults.compare("the writes differ", self.writes.as_ref(), &writes)?;
        faults.compare("the operands differ", Some(&self.operands), &operands)?;

        let expected_deletes = self.deletes.as_ref().map(BTreeSet::from_iter);
        faults.compare(
            "the deletes differ",
            expected_deletes.as_ref(),
            &BTreeSet::from_iter(&call.deletes),
        )?;

        faults.compare(
            "the requests differ",
            self.requests.as_ref(),
            &requests.to_vec(),
        )?;

        for text in self.expected_logs() {
            if !call.logs.contains(&text) {
                faults.add(format!("its logs do not contain {text:?}"));
            }
        }
        Ok(faults.into_lines())
    }

    fn compare_error(&self, error: &CallError, faults: &mut Faults) {
        if let Some(kind) = self.error
            && kind != error.kind
        {
            faults.add(format!(
                "it was expected to fail with {kind}, and failed with {error}"
            ));
        }
        if let Some(text) = &self.error_contains
            && !error.message.contains(text)
        {
            faults.add(format!(
                "its error does not contain {text:?}: {}",
                error.message
            ));
        }
    }
}
