//! Everything from outside that a tool saw, so that its call can be run again.
//!
//! The parts of a trace that derive `Serialize` are stored as they are. Add to them, and never change them.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, excerpt};
use crate::types::{Call, Json, Key, Reducer, RefusalKind, is_default, present, sha256};

/// A value longer than this is stored once, under its hash.
const INLINE_BYTES: usize = 256;

/// The values that a session's traces name by hash.
pub(crate) type Blobs = BTreeMap<String, Json>;

/// One build of one of an agent's plugins.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct PluginBuild {
    /// The plugin's name in the agent file.
    pub plugin: String,
    /// The SHA-256 of its component.
    pub digest: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Trace {
    /// The build that ran the tool, if it was a plugin's.
    pub build: Option<PluginBuild>,
    /// What each key that the tool read held before the tool wrote it. Unset keys are left out, and
    /// so is `runtime:messages`, which the call's place in the journal gives.
    pub values: BTreeMap<Key, Stored>,
    /// Keys that had a value which the tool never saw. It listed them, or added to a large value.
    pub unread: BTreeSet<Key>,
    /// The `user` and `app` keys that the tool found to be unset. Format 1 did not record them.
    pub unset: BTreeSet<Key>,
    /// What the tool had written when it failed. None of it was committed.
    pub dropped: BTreeMap<Key, DroppedWrite>,
    /// The agent's rules for the keys that the tool used, by pattern. Format 1 did not record them.
    pub rules: Option<BTreeMap<String, RecordedRule<Stored>>>,
    pub refusals: Vec<RecordedRefusal>,
    pub seed: Option<Seed>,
    /// Readings of the wall clock, in nanoseconds since 1970.
    pub now: Vec<u64>,
    /// Readings of the monotonic clock, in nanoseconds.
    pub ticks: Vec<u64>,
    pub http: Vec<Exchange<Stored>>,
    /// The tool's own outcome, if hooks made the call's differ from it.
    pub without_hooks: Option<Box<Call>>,
    /// Why the call cannot be replayed.
    pub unreplayable: Option<String>,
    /// For a script, the traces of its calls after its last commit point.
    pub inner: Option<Vec<Trace>>,
    /// For a script, the functions that it called. A replay may lack their tools.
    pub functions: Vec<ScriptFunction>,
}

/// What a tool that failed had done to a key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DroppedWrite {
    Set(Json),
    Delete,
    /// It had set a value that there was no room to keep.
    TooLarge,
}

/// A tool as a script sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScriptFunction {
    /// Its name in Python.
    pub name: String,
    pub tool: String,
    /// Each parameter's name in Python and in the tool's schema, in the signature's order.
    pub parameters: Vec<(String, String)>,
}

impl Trace {
    /// The recorded rules, with their initial values at hand.
    pub fn load_rules(&self, blobs: &Blobs) -> Result<Option<BTreeMap<String, RecordedRule>>> {
        let Some(rules) = &self.rules else {
            return Ok(None);
        };
        let mut loaded = BTreeMap::new();
        for (pattern, rule) in rules {
            let initial = match &rule.initial {
                Some(initial) => Some(initial.load(blobs)?.clone()),
                None => None,
            };
            loaded.insert(
                pattern.clone(),
                RecordedRule {
                    initial,
                    reducer: rule.reducer,
                },
            );
        }
        Ok(Some(loaded))
    }

    /// The hashes of the values that the trace names and does not hold.
    pub fn hashes(&self) -> Vec<String> {
        let mut hashes = Vec::new();
        for value in self.clone().stored_values() {
            if let Stored::Sha256(hash) = value {
                hashes.push(hash.clone());
            }
        }
        hashes
    }

    /// Every value in the trace that may be stored by hash.
    pub fn stored_values(&mut self) -> Vec<&mut Stored> {
        let mut all: Vec<_> = self.values.values_mut().collect();
        if let Some(rules) = &mut self.rules {
            all.extend(rules.values_mut().filter_map(|rule| rule.initial.as_mut()));
        }
        for exchange in &mut self.http {
            all.push(&mut exchange.request.body);
            if let Ok(response) = &mut exchange.response {
                all.push(&mut response.body);
            }
        }
        for inner in self.inner.iter_mut().flatten() {
            all.extend(inner.stored_values());
        }
        all
    }
}

/// The parts of a key's rule that a call made use of. Its schema shows only in the call's refusals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "V: Deserialize<'de>"))]
pub(crate) struct RecordedRule<V = Json> {
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub initial: Option<V>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reducer: Reducer,
}

/// A read or write that the host refused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedRefusal {
    /// Such as `get session:cart`. A write ends with the start of its value's SHA-256.
    pub request: String,
    /// How many of the tool's writes had been accepted by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_writes: u64,
    pub kind: RefusalKind,
    pub message: String,
}

/// A value, or the hash that it is stored under.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stored {
    Value(Json),
    Sha256(String),
}

impl Stored {
    /// The bytes of the value, if it is at hand.
    pub fn len(&self) -> usize {
        match self {
            Self::Value(value) => value.len(),
            Self::Sha256(_) => 0,
        }
    }

    /// Moves a large value into `blobs`.
    pub fn store(&mut self, blobs: &mut Blobs) {
        if let Self::Value(value) = self
            && value.len() > INLINE_BYTES
        {
            let hash = sha256(value.as_str().as_bytes());
            blobs.insert(hash.clone(), value.clone());
            *self = Self::Sha256(hash);
        }
    }

    pub fn load<'a>(&'a self, blobs: &'a Blobs) -> Result<&'a Json> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Sha256(hash) => blobs.get(hash).ok_or_else(|| {
                Error::invalid(format!(
                    "the value with hash `{}` is missing",
                    excerpt(hash, 80)
                ))
            }),
        }
    }
}

/// What a cell's random numbers are drawn from. A test may give a small number instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "String")]
pub(crate) struct Seed(pub u128);

impl TryFrom<Json> for Seed {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        let number = match json.as_string() {
            Some(hex) => u128::from_str_radix(&hex, 16),
            None => json.as_str().parse(),
        };
        number
            .map(Self)
            .map_err(|_| "a seed is a whole number, or up to 32 hexadecimal digits in quotes")
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        format!("{:032x}", seed.0)
    }
}

/// One HTTP request, and its response or the reason that it had none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exchange<B = Body> {
    pub request: HttpRequest<B>,
    pub response: Result<HttpResponse<B>, String>,
}

impl<B> Exchange<B> {
    /// The same exchange, with both bodies converted.
    pub fn try_map<C, E>(
        self,
        mut convert: impl FnMut(B) -> Result<C, E>,
    ) -> Result<Exchange<C>, E> {
        let HttpRequest {
            method,
            url,
            headers,
            body,
        } = self.request;
        let request = HttpRequest {
            method,
            url,
            headers,
            body: convert(body)?,
        };
        let response = match self.response {
            Ok(HttpResponse {
                status,
                headers,
                body,
            }) => Ok(HttpResponse {
                status,
                headers,
                body: convert(body)?,
            }),
            Err(reason) => Err(reason),
        };
        Ok(Exchange { request, response })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HttpRequest<B = Body> {
    pub method: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    pub body: B,
}

impl<B> HttpRequest<B> {
    /// The request as `METHOD URL`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.url)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HttpResponse<B = Body> {
    pub status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    pub body: B,
}

/// Bytes, written as a string if they are UTF-8 and as `{"base64": …}` if not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BodyText", into = "BodyText")]
pub(crate) struct Body(pub bytes::Bytes);

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a body is a string, or a table with the key `base64`"
)]
enum BodyText {
    Text(String),
    Binary { base64: String },
}

impl From<Body> for BodyText {
    fn from(Body(bytes): Body) -> Self {
        match std::str::from_utf8(&bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Binary {
                base64: BASE64.encode(&bytes),
            },
        }
    }
}

impl TryFrom<BodyText> for Body {
    type Error = base64::DecodeError;

    fn try_from(text: BodyText) -> Result<Self, Self::Error> {
        Ok(Self(match text {
            BodyText::Text(text) => text.into(),
            BodyText::Binary { base64 } => BASE64.decode(base64)?.into(),
        }))
    }
}
