//! A script in its cell: what it asks for, what it is told, and the limits on both.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Scripts;
use super::budget::Budget;
use crate::error::{Result, excerpt};
use crate::journal::Seed;
use crate::sandbox::{
    EarlierRun, Limits, Readings, ScriptCell, ScriptInputs, ScriptPlace, ScriptStep,
};
use crate::tool::ToolResult;
use crate::tool::attachments::take_attachments;
use crate::types::{Attachment, Call, CallError, CallErrorKind, Json, ToolCall};

/// What a script draws its random numbers and its time from.
pub(super) struct SeedAndClock {
    pub seed: Seed,
    /// What a test puts in place of the real clocks.
    pub clock: Option<Readings>,
    pub earlier: Option<EarlierRun>,
}

pub(super) struct Running<'a> {
    pub cell: ScriptCell<'a>,
    /// The attachments of the script's calls, and in the end those of its own result.
    pub attachments: Vec<Attachment>,
    /// The id of the script's own call.
    id: String,
    max_calls: u32,
    calls_asked: u32,
    pub budget: Budget,
    /// Why the script must not go on. It is not told, so it cannot catch this.
    stopped: Option<CallError>,
}

pub(super) enum Step {
    Asks(ToolCall),
    /// It ended, with the value of its last expression or an error.
    Ended(ToolResult),
}

#[derive(Deserialize)]
struct ScriptArgs {
    code: String,
}

#[derive(Serialize)]
struct ScriptResult {
    /// The content blocks of a value that has attachments. They stand here, as they do in any other
    /// tool's result, so that hooks, the model and MCP clients find them.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Json>,
    /// The value of the last expression, apart from those blocks.
    value: Json,
    printed: String,
}

impl ScriptResult {
    /// Fills `content` from a value that is a list of blocks, or an object whose `content` is one.
    fn move_blocks_out(&mut self) -> Result<()> {
        let mut other_members: BTreeMap<String, Json> = BTreeMap::new();
        if self.value.is_object() {
            other_members = self.value.to()?;
            self.content = other_members.remove("content");
        } else {
            self.content = Some(self.value.clone());
        }
        self.value = Json::new(&Some(other_members).filter(|members| !members.is_empty()))?;
        Ok(())
    }
}

impl<'a> Running<'a> {
    /// Makes a cell for the script that `call` has.
    pub async fn start(
        place: &'a ScriptPlace<'a>,
        scripts: &Scripts,
        call: &ToolCall,
        limits: Limits,
        given: SeedAndClock,
    ) -> Result<Self, CallError> {
        let ScriptArgs { code } = call.args.to()?;
        let inputs = ScriptInputs {
            code,
            functions: scripts.functions.clone(),
            limits,
            seed: given.seed,
            clock: given.clock,
            earlier: given.earlier,
        };
        Ok(Self {
            cell: place.start(inputs).await?,
            attachments: Vec::new(),
            id: call.id.clone(),
            max_calls: scripts.max_calls,
            calls_asked: 0,
            budget: Budget::default(),
            stopped: None,
        })
    }

    /// Runs the script until it asks for a call or ends. It must not have ended.
    pub async fn next(&mut self) -> Step {
        if let Some(error) = self.stopped.take() {
            return Step::Ended(Err(error));
        }
        let (tool, args) = match self.cell.next().await {
            ScriptStep::Asks { tool, args } => (tool, args),
            ScriptStep::Ended(result) => return Step::Ended(result),
        };
        if self.calls_asked >= self.max_calls {
            let most = self.max_calls;
            let message = format!("the script needs more than its `max_calls` of {most} calls");
            return Step::Ended(Err(CallError::new(CallErrorKind::Limit, message)));
        }
        if let Err(error) = self.budget.check_room_for(args.len()) {
            return Step::Ended(Err(error));
        }
        self.calls_asked += 1;
        let id = format!("{}/{}", self.id, self.calls_asked);
        Step::Asks(ToolCall::new(id, excerpt(&tool, 80), &args))
    }

    /// Tells the script the outcome of the call that it asked for, unless that has to end it.
    pub fn answer(&mut self, call: &Call) {
        if let Err(error) = self.budget.add_call(call) {
            self.stop(error);
        }
        self.attachments.extend_from_slice(&call.attachments);
        let mut outcome = call.outcome().map_err(CallError::clone);
        if let Err(error) = &mut outcome {
            // A script that tried again might pay twice.
            if error.kind == CallErrorKind::Interrupted {
                self.stop(error.clone());
            } else if call.effect {
                let warning =
                    "\nIt may already have changed something outside, which was not undone.";
                error.message.push_str(warning);
            }
        }
        self.cell.answer(outcome, call.ms);
    }

    /// Makes the script's next step its end.
    pub fn stop(&mut self, error: CallError) {
        self.stopped = Some(error);
    }

    /// Refuses a commit point that the script could not get back to in the same state.
    pub fn check_repeatable(&self, commit_point: &ToolCall) -> Result<(), CallError> {
        self.cell.readings.check_complete().map_err(|why| {
            let tool = &commit_point.tool;
            let message = format!(
                "the script cannot call `{tool}`, which is a commit point, because {why}. \
                 Wait with `time.sleep`, and not in a loop"
            );
            CallError::new(CallErrorKind::Limit, message)
        })
    }

    /// Gives the script the outcomes of calls that it made before, and fails unless it asks for those.
    pub async fn catch_up(&mut self, calls: &[Call]) -> Result<(), CallError> {
        for call in calls {
            let asked = call.asked.as_ref().unwrap_or(&call.args);
            self.expect(&call.tool, asked).await?;
            self.answer(call);
        }
        Ok(())
    }

    /// Runs the script to its next step, which must be to ask for this call.
    pub async fn expect(&mut self, tool: &str, args: &Json) -> Result<(), CallError> {
        let number = self.calls_asked + 1;
        let instead = match self.next().await {
            Step::Asks(call) if call.tool == tool && call.args.means_the_same(args) => {
                return Ok(());
            }
            Step::Asks(call) => format!("asked for {}", describe(&call.tool, &call.args)),
            Step::Ended(Ok(_)) => "ended".to_owned(),
            Step::Ended(Err(error)) if error.kind == CallErrorKind::Tool => {
                format!("failed:\n{}", error.message)
            }
            Step::Ended(Err(error)) => return Err(error),
        };
        self.cell.trace = None;
        Err(CallError::tool(format!(
            "the script was run again, and did not repeat what was recorded. Its call {number} \
             was {}, and this time it {instead}",
            describe(tool, args)
        )))
    }

    /// The result of `run_python`, for a script that ended with this value. If that is a list of
    /// content blocks, the attachments that it names go to the model.
    pub fn result(&mut self, value: Json) -> ToolResult {
        let value = take_attachments(Ok(value), &mut self.attachments)?;
        let mut result = ScriptResult {
            content: None,
            value,
            printed: self.cell.printed(),
        };
        if !self.attachments.is_empty() {
            result.move_blocks_out()?;
        }
        Json::new(&result).map_err(|error| {
            let message = format!("the script's value is unusable: {error}");
            CallError::new(CallErrorKind::InvalidOutput, message)
        })
    }
}

pub(super) fn describe(tool: &str, args: &Json) -> String {
    format!("`{tool}` with {}", excerpt(args.as_str(), 400))
}
