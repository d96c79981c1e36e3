//! Hooks: tools that the host calls at fixed points, to watch, change or refuse what happens there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{AgentTool, HookVerdict, ToolResult};
use crate::error::{Error, Result};
use crate::types::{
    Attachment, CallError, CallErrorKind, HookPoint, Json, Message, ToolCall, present,
};

/// What a hook is told. Each field is present at the points that its description names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HookEvent {
    /// The point that has been reached.
    pub on: HookPoint,
    /// `before_run`: the user's message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// `before_run`: the descriptions of its attachments, if it has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// `before_model`: the messages about to be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Vec<Message>>,
    /// `before_call` and `after_call`: the call's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// `before_call` and `after_call`: the tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// `before_call` and `after_call`: the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    /// `after_call`: the result, if the call succeeded.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub result: Option<Json>,
    /// `after_call`: the error, if the call failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<CallError>,
    /// `after_run`: the output.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub output: Option<Json>,
}

impl HookEvent {
    pub(crate) fn new(on: HookPoint) -> Self {
        Self {
            on,
            message: None,
            attachments: Vec::new(),
            messages: None,
            id: None,
            tool: None,
            args: None,
            result: None,
            error: None,
            output: None,
        }
    }

    /// The event of a call, before its result is known.
    pub(super) fn of_call(on: HookPoint, call: &ToolCall) -> Self {
        Self {
            id: Some(call.id.clone()),
            tool: Some(call.tool.clone()),
            args: Some(call.args.clone()),
            ..Self::new(on)
        }
    }

    /// Puts a hook's replacement where this point's value is.
    pub(super) fn replace(&mut self, value: Json) -> Result<()> {
        match self.on {
            HookPoint::BeforeRun => self.message = Some(value.to()?),
            HookPoint::BeforeModel => self.messages = Some(value.to()?),
            HookPoint::BeforeCall => self.args = Some(value),
            HookPoint::AfterCall => match &mut self.error {
                Some(error) => error.message = value.to_text().into_owned(),
                None => self.result = Some(value),
            },
            HookPoint::AfterRun => self.output = Some(value),
        }
        Ok(())
    }
}

/// A library hook's answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Go on with this in place of the point's value.
    Replace(serde_json::Value),
    /// Refuse the call or the run, for this reason.
    Reject(String),
    /// Go on unchanged.
    #[serde(untagged)]
    Continue,
}

/// A verdict as any hook writes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenVerdict {
    #[serde(deserialize_with = "present")]
    replace: Option<Json>,
    reject: Option<String>,
}

impl WrittenVerdict {
    fn parse(returned: &Json) -> Option<Self> {
        if returned.as_str() == "null" {
            return Some(Self::default());
        }
        // serde would also fill a struct's fields from the items of an array.
        if !returned.is_object() {
            return None;
        }
        returned.to().ok()
    }
}

/// A hook, with the tool that is its code.
#[derive(Clone)]
pub(crate) struct BoundHook {
    pub point: HookPoint,
    pub tool: Arc<AgentTool>,
    /// The tools whose calls it runs with; all of them if this is empty.
    pub only: Vec<String>,
    /// The members of the event that it takes, if its schema allows no others.
    members: Option<BTreeSet<String>>,
}

impl BoundHook {
    pub fn new(point: HookPoint, tool: Arc<AgentTool>, only: Vec<String>) -> Self {
        let members = only_members_of(&tool.spec.input_schema);
        Self {
            point,
            tool,
            only,
            members,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.tool.spec.name
    }

    /// Whether it runs with calls of this tool.
    pub(super) fn watches(&self, tool: &str) -> bool {
        let is_named = self.only.is_empty() || self.only.iter().any(|name| name == tool);
        self.point.is_part_of_call() && is_named
    }

    /// If the hook's `only` names `watched`, makes it name `other` too.
    pub(super) fn watch_alike(&mut self, watched: &str, other: &str) {
        if self.only.iter().any(|name| name == watched) {
            self.only.push(other.to_owned());
        }
    }

    /// The event as this hook's arguments. A hook need declare only the members that it uses.
    pub(super) fn args(&self, event: &HookEvent) -> Result<Json> {
        let whole = Json::wrap(event)?;
        let Some(members) = &self.members else {
            return Ok(whole);
        };
        let mut parts: BTreeMap<&str, &RawValue> = serde_json::from_str(whole.as_str())
            .map_err(|error| Error::invalid(error.to_string()))?;
        parts.retain(|name, _| members.contains(*name));
        Json::wrap(&parts)
    }

    /// Reads what the hook returned. Anything but a verdict is a rejection.
    pub(super) fn verdict(&self, result: ToolResult) -> HookVerdict {
        let returned = result.map_err(|error| self.failure(&error.message))?;
        let Some(verdict) = WrittenVerdict::parse(&returned) else {
            return Err(self.failure(r#"it must return null, {"replace": …} or {"reject": "why"}"#));
        };
        match verdict.reject {
            Some(why) => Err(CallError::new(CallErrorKind::Rejected, why)),
            None => Ok(verdict.replace),
        }
    }

    /// The rejection that stands for a hook that went wrong.
    pub(super) fn failure(&self, why: &str) -> CallError {
        let message = format!("the hook `{}` failed: {why}", self.name());
        CallError::new(CallErrorKind::Rejected, message)
    }
}

/// The properties of an object's schema, if it allows no others.
fn only_members_of(schema: &Json) -> Option<BTreeSet<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ObjectSchema {
        #[serde(default)]
        properties: BTreeMap<String, IgnoredAny>,
        additional_properties: bool,
    }

    let schema: ObjectSchema = schema.to().ok()?;
    if schema.additional_properties {
        return None;
    }
    Some(schema.properties.into_keys().collect())
}
