//! What a `[[test.run]]` holds: a message for the whole agent, and what should come of it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::types::{CallErrorKind, Json, Key, Reply, RunErrorKind, ToolCall, Values, present};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestRun {
    pub message: String,
    pub replies: Option<Vec<TestReply>>,
    pub session: Option<String>,
    pub user: Option<String>,
    #[serde(default)]
    pub context: BTreeMap<String, Json>,
    /// The tools whose waiting calls are approved.
    #[serde(default)]
    pub approve: Vec<String>,
    /// The tools whose waiting calls are rejected.
    #[serde(default)]
    pub reject: Vec<String>,

    pub calls: Option<Vec<ExpectedCall>>,
    #[serde(default)]
    pub state: Values,
    #[serde(default)]
    pub unset: Vec<Key>,
    #[serde(default, deserialize_with = "present")]
    pub output: Option<Json>,
    #[serde(default)]
    pub output_contains: Texts,
    /// Each request that its tools send, as `METHOD URL`.
    pub requests: Option<Vec<String>>,
    /// The tool whose call it stops at.
    pub waiting: Option<String>,
    pub error: Option<RunErrorKind>,
    pub error_contains: Option<String>,
}

impl TestRun {
    /// Refuses a run that could not pass.
    pub fn check(&self) -> Result<()> {
        let endings = [
            self.expects_output(),
            self.expects_error(),
            self.waiting.is_some(),
        ];
        if endings.into_iter().filter(|is_given| *is_given).count() > 1 {
            return Err(Error::config(
                "a run can expect only one of an output, an error and `waiting`",
            ));
        }
        if let Some(tool) = self.approve.iter().find(|tool| self.reject.contains(tool)) {
            let error = Error::config(format!("a run cannot both approve and reject `{tool}`"));
            return Err(error.under(&["reject"]));
        }
        for key in self.state.keys() {
            check_stored(key).map_err(|error| error.under(&["state"]))?;
        }
        for key in &self.unset {
            if self.state.contains_key(key) {
                let message =
                    format!("a run cannot expect `{key}` both to be unset and to have a value");
                return Err(Error::config(message).under(&["unset"]));
            }
            check_stored(key).map_err(|error| error.under(&["unset"]))?;
        }
        Ok(())
    }

    fn expects_output(&self) -> bool {
        self.output.is_some() || !self.output_contains.0.is_empty()
    }

    pub fn expects_error(&self) -> bool {
        self.error.is_some() || self.error_contains.is_some()
    }

    pub fn expects_something(&self) -> bool {
        self.expects_output()
            || self.expects_error()
            || self.waiting.is_some()
            || self.calls.is_some()
            || self.requests.is_some()
            || !self.state.is_empty()
            || !self.unset.is_empty()
            || !self.approve.is_empty()
            || !self.reject.is_empty()
    }
}

fn check_stored(key: &Key) -> Result<()> {
    if key.scope().is_stored() {
        return Ok(());
    }
    let error = Error::config(format!("`{key}` is not kept after a run"));
    Err(error.help("expect a `session`, `user` or `app` key"))
}

/// One of `replies`: a text, or a list of calls.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct TestReply(pub Reply);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepliedCall {
    tool: String,
    args: Option<Json>,
}

impl TryFrom<Json> for TestReply {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        const EXPECTED: &str =
            r#"a reply is a text, or a list of calls such as [{ tool = "add", args = { n = 1 } }]"#;
        if let Some(text) = json.as_string() {
            return Ok(Self(Reply::text(text)));
        }
        let calls: Vec<RepliedCall> = json.to().map_err(|_| EXPECTED)?;
        if calls.is_empty() {
            return Err(EXPECTED);
        }
        let mut reply = Reply::default();
        for call in calls {
            let args = call.args.unwrap_or_else(Json::empty_object);
            let call = ToolCall::new("", call.tool, args.as_str());
            reply.calls.push(call);
        }
        Ok(Self(reply))
    }
}

/// One of `calls`: a tool's name, or a table that says more.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct ExpectedCall(pub CallDetails);

/// What is expected of a call. A field that is left out is not compared.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallDetails {
    pub tool: String,
    pub args: Option<Json>,
    #[serde(default, deserialize_with = "present")]
    pub result: Option<Json>,
    pub error: Option<CallErrorKind>,
}

impl TryFrom<Json> for ExpectedCall {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "each of `calls` is a tool's name, or a table with `tool` and any of \
            `args`, `result` and `error`, which is a kind such as \"rejected\"";
        if let Some(tool) = json.as_string() {
            return Ok(Self(CallDetails {
                tool,
                ..CallDetails::default()
            }));
        }
        let details: CallDetails = json.to().map_err(|_| EXPECTED)?;
        if details.result.is_some() && details.error.is_some() {
            return Err("a call cannot expect both a `result` and an error");
        }
        Ok(Self(details))
    }
}

/// One text or a list of them. An empty text is left out, since every output contains it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct Texts(pub Vec<String>);

impl TryFrom<Json> for Texts {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "`output_contains` is a text, or a list of them";
        let mut texts: Vec<String> = match json.as_string() {
            Some(text) => vec![text],
            None => json.to().map_err(|_| EXPECTED)?,
        };
        texts.retain(|text| !text.is_empty());
        Ok(Self(texts))
    }
}
