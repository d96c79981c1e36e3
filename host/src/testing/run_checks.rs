//! Compares a run of the whole agent with what its test expects.

use super::compare::Faults;
use super::test_run::{CallDetails, TestRun};
use crate::error::{Result, excerpt};
use crate::types::{Call, Run, RunError, Status, Values};

/// How much of an answer, a result or a call's arguments a failure shows.
const SHOWN_BYTES: usize = 400;

/// All that a test can see of a run.
pub(super) struct RunOutcome {
    pub run: Run,
    /// The tool of each waiting call that the test approved or rejected.
    pub answered_tools: Vec<String>,
    /// How many times the run asked for one of the test's `replies`.
    pub replies_wanted: usize,
    /// Each request of its tools, as `METHOD URL`.
    pub requests: Vec<String>,
    /// A message for each request that had no stub.
    pub missed_requests: Vec<String>,
    /// The values of the keys that the test names.
    pub state: Values,
}

impl RunOutcome {
    /// Says how the run differs from what was expected, and then what it did. `None` means it passed.
    pub fn failure(&self, expected: &TestRun) -> Result<Option<String>> {
        let mut lines = self.faults(expected)?;
        if lines.is_empty() {
            return Ok(None);
        }
        if !self.run.calls.is_empty() {
            lines.push("its calls:".to_owned());
        }
        for call in &self.run.calls {
            lines.push(format!("  {}", describe_call(call)));
            for line in call.logs.lines() {
                lines.push(format!("    {line}"));
            }
        }
        Ok(Some(lines.join("\n")))
    }

    fn faults(&self, expected: &TestRun) -> Result<Vec<String>> {
        // After either of these, any other difference is likely to be only a consequence.
        if !self.missed_requests.is_empty() {
            return Ok(self.missed_requests.clone());
        }
        if let Some(fault) = self.wrong_ending(expected) {
            return Ok(vec![fault]);
        }

        let mut faults = Faults::default();
        self.compare_calls(expected, &mut faults)?;
        for tool in expected.approve.iter().chain(&expected.reject) {
            if !self.answered_tools.contains(tool) {
                let fault = format!("no call of `{tool}` waited for approval");
                faults.add(fault);
            }
        }
        // A key under `unset` that has a value shows here as one too many.
        faults.compare("the state differs", Some(&expected.state), &self.state)?;
        let requests = expected.requests.as_ref();
        faults.compare("the requests differ", requests, &self.requests)?;
        self.compare_output(expected, &mut faults)?;

        let replies = expected.replies.as_ref().map_or(0, Vec::len);
        let used = self.replies_wanted;
        if self.run.status == Status::Completed && used < replies {
            let fault = format!("it used only {used} of its {replies} `replies`");
            faults.add(fault);
        }
        Ok(faults.into_lines())
    }

    /// The fault of a run that did not complete, fail or wait as it should have.
    fn wrong_ending(&self, expected: &TestRun) -> Option<String> {
        if let Some(error) = &self.run.error {
            return self.wrong_error(expected, error);
        }
        if let Some(call) = self.run.pending.first() {
            if expected.waiting.as_ref() == Some(&call.tool) {
                return None;
            }
            return Some(format!(
                "a call of `{}` waits for approval; name the tool in `approve`, `reject` or `waiting`",
                call.tool
            ));
        }

        let answer = excerpt(&self.run.text(), SHOWN_BYTES);
        if expected.expects_error() {
            return Some(format!("it was expected to fail, and answered {answer:?}"));
        }
        let tool = expected.waiting.as_ref()?;
        Some(format!(
            "it was expected to wait at `{tool}`, and answered {answer:?}"
        ))
    }

    fn wrong_error(&self, expected: &TestRun, error: &RunError) -> Option<String> {
        let failure = format!("{}: {}", error.kind, error.message);
        if !expected.expects_error() {
            if let Some(replies) = &expected.replies
                && self.replies_wanted > replies.len()
            {
                let wanted = self.replies_wanted;
                return Some(format!("it needs reply {wanted}, which `replies` lacks"));
            }
            return Some(format!("it failed with {failure}"));
        }
        if let Some(kind) = expected.error
            && kind != error.kind
        {
            return Some(format!(
                "it was expected to fail with {kind}, and failed with {failure}"
            ));
        }
        if let Some(text) = &expected.error_contains
            && !error.message.contains(text)
        {
            return Some(format!("its error does not contain {text:?}: {failure}"));
        }
        None
    }

    fn compare_calls(&self, expected: &TestRun, faults: &mut Faults) -> Result<()> {
        let Some(expected_calls) = &expected.calls else {
            return Ok(());
        };
        let expected_tools: Vec<_> = expected_calls.iter().map(|call| &call.0.tool).collect();
        let tools: Vec<_> = self.run.calls.iter().map(|call| &call.tool).collect();
        if expected_tools != tools {
            return faults.compare("the calls differ", Some(&expected_tools), &tools);
        }
        for (index, call) in self.run.calls.iter().enumerate() {
            compare_call(index + 1, &expected_calls[index].0, call, faults)?;
        }
        Ok(())
    }

    fn compare_output(&self, expected: &TestRun, faults: &mut Faults) -> Result<()> {
        if let Some(output) = &self.run.output {
            faults.compare("the output differs", expected.output.as_ref(), output)?;
        }
        let answer = self.run.text();
        for text in &expected.output_contains.0 {
            if !answer.contains(text) {
                let shown = excerpt(&answer, SHOWN_BYTES);
                let fault = format!("the output does not contain {text:?}: {shown}");
                faults.add(fault);
            }
        }
        Ok(())
    }
}

/// Compares the call that has this `number`, counted from 1.
fn compare_call(
    number: usize,
    expected: &CallDetails,
    call: &Call,
    faults: &mut Faults,
) -> Result<()> {
    let heading = format!("the arguments of call {number} differ");
    faults.compare(&heading, expected.args.as_ref(), &call.args)?;

    let error_kind = call.error.as_ref().map(|error| error.kind);
    if let Some(kind) = expected.error
        && error_kind != Some(kind)
    {
        let fault = format!("call {number} was expected to fail with {kind}");
        faults.add(fault);
    }
    if let Some(expected_result) = &expected.result {
        match call.outcome() {
            Ok(result) => {
                let heading = format!("the result of call {number} differs");
                faults.compare(&heading, Some(expected_result), &result)?;
            }
            Err(error) => faults.add(format!("call {number} failed with {error}")),
        }
    }
    Ok(())
}

fn describe_call(call: &Call) -> String {
    let args = excerpt(call.args.as_str(), SHOWN_BYTES);
    let outcome = match call.outcome() {
        Ok(result) => format!("→ {}", excerpt(result.as_str(), SHOWN_BYTES)),
        Err(error) => format!("✗ {error}"),
    };
    format!("{} {args} {outcome}", call.tool)
}
