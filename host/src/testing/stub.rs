//! Canned answers to a tool's HTTP requests.

use std::collections::BTreeMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::excerpt;
use crate::journal::{Body, Exchange, HttpRequest, HttpResponse};
use crate::sandbox::Sender;
use crate::types::is_default;

/// How much of a request's body is shown when no stub answers it.
const SHOWN_BODY_BYTES: usize = 200;

/// How many stubs are listed when none answers a request.
const MAX_STUBS_SHOWN: usize = 10;

/// The answer to requests with one method and URL.
///
/// When several stubs match a request, they are used in order, and the last is then used again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    #[serde(default = "default_method")]
    method: String,
    url: String,
    /// If this is set, the stub matches only a request with exactly this body.
    #[serde(skip_serializing_if = "Option::is_none")]
    request_body: Option<Body>,
    #[serde(default = "default_status")]
    status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    headers: Headers,
    #[serde(default, skip_serializing_if = "is_default")]
    body: Body,
    /// If this is set, the request gets no response and fails for this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// A response's headers, in either of the forms that a test file may give them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "`headers` is a table of strings, or a list of pairs"
)]
enum Headers {
    Pairs(Vec<(String, String)>),
    Table(BTreeMap<String, String>),
}

impl Headers {
    fn to_pairs(&self) -> Vec<(String, String)> {
        match self {
            Self::Pairs(pairs) => pairs.clone(),
            Self::Table(table) => table.clone().into_iter().collect(),
        }
    }
}

impl Default for Headers {
    fn default() -> Self {
        Self::Pairs(Vec::new())
    }
}

fn default_method() -> String {
    "GET".into()
}

fn default_status() -> u16 {
    200
}

impl Stub {
    /// Answers 200, with no body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            request_body: None,
            status: default_status(),
            headers: Headers::default(),
            body: Body::default(),
            error: None,
        }
    }

    /// Answers with this status.
    #[must_use]
    pub fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// Answers with this header too.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let mut pairs = self.headers.to_pairs();
        pairs.push((name.into(), value.into()));
        self.headers = Headers::Pairs(pairs);
        self
    }

    /// Answers with this body.
    #[must_use]
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        let bytes: Vec<u8> = body.into();
        self.body = Body(bytes.into());
        self
    }

    fn matches(&self, request: &HttpRequest, url: &Url) -> bool {
        if let Some(body) = &self.request_body
            && *body != request.body
        {
            return false;
        }
        self.method.eq_ignore_ascii_case(&request.method)
            && Url::parse(&self.url).is_ok_and(|own_url| own_url == *url)
    }

    fn answer(&self) -> Result<HttpResponse, String> {
        if let Some(reason) = &self.error {
            return Err(reason.clone());
        }
        let headers = self
            .headers
            .to_pairs()
            .into_iter()
            .map(|(name, value)| (name.to_lowercase(), value))
            .collect();
        Ok(HttpResponse {
            status: self.status,
            headers,
            body: self.body.clone(),
        })
    }
}

/// Makes the stub that gives a recorded request its recorded outcome.
impl From<Exchange> for Stub {
    fn from(exchange: Exchange) -> Self {
        let request = exchange.request;
        let mut stub = Self::new(request.method, request.url);
        if !request.body.0.is_empty() {
            stub.request_body = Some(request.body);
        }
        match exchange.response {
            Ok(response) => {
                stub.status = response.status;
                stub.headers = Headers::Pairs(response.headers);
                stub.body = response.body;
            }
            Err(reason) => stub.error = Some(reason),
        }
        stub
    }
}

/// The stubs of one harness, which answer its tools in place of the network.
#[derive(Default)]
pub(super) struct Stubs {
    added: Mutex<Vec<AddedStub>>,
    /// A message for each request that no stub matched.
    missed: Mutex<Vec<String>>,
    /// Each request, as `METHOD URL`.
    requests: Mutex<Vec<String>>,
}

struct AddedStub {
    stub: Stub,
    is_used: bool,
}

impl Stubs {
    pub fn add(&self, stub: Stub) {
        self.added.lock().push(AddedStub {
            stub,
            is_used: false,
        });
    }

    /// Removes every stub. The list of missed requests stays.
    pub fn clear(&self) {
        self.added.lock().clear();
    }

    /// A message for each request that no stub matched since [`Stubs::forget_requests`].
    pub fn missed(&self) -> Vec<String> {
        self.missed.lock().clone()
    }

    /// Each request since [`Stubs::forget_requests`], as `METHOD URL`.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }

    pub fn forget_requests(&self) {
        self.missed.lock().clear();
        self.requests.lock().clear();
    }

    /// The lines that follow the message about the first miss, so that a slip in a stub can be seen.
    fn describe_all(&self) -> String {
        let added = self.added.lock();
        let mut text = String::new();
        for AddedStub { stub, .. } in added.iter().take(MAX_STUBS_SHOWN) {
            text += &format!("\n  there is one for {} {}", stub.method, stub.url);
            if let Some(body) = &stub.request_body {
                text += &describe_body(body);
            }
        }
        if added.len() > MAX_STUBS_SHOWN {
            text += &format!("\n  and {} more", added.len() - MAX_STUBS_SHOWN);
        }
        text
    }

    /// Takes the first matching stub that is unused, or else the last one that matches.
    fn next_match(&self, request: &HttpRequest, url: &Url) -> Option<Stub> {
        let mut added = self.added.lock();
        let mut last_used = None;
        for candidate in added.iter_mut() {
            if !candidate.stub.matches(request, url) {
                continue;
            }
            if !candidate.is_used {
                candidate.is_used = true;
                return Some(candidate.stub.clone());
            }
            last_used = Some(&candidate.stub);
        }
        last_used.cloned()
    }
}

#[async_trait]
impl Sender for Stubs {
    async fn send(
        &self,
        request: &HttpRequest,
        url: &Url,
        _max_body: usize,
    ) -> Result<HttpResponse, String> {
        self.requests.lock().push(request.line());
        if let Some(stub) = self.next_match(request, url) {
            return stub.answer();
        }
        let message = describe_miss(request, url);
        let mut missed = self.missed.lock();
        if missed.is_empty() {
            missed.push(message.clone() + &self.describe_all());
        } else {
            missed.push(message.clone());
        }
        Err(message)
    }
}

fn describe_miss(request: &HttpRequest, url: &Url) -> String {
    let body = describe_body(&request.body);
    format!(
        "no stub or recording answers {} {url}{body}",
        request.method
    )
}

/// Words to put after a request's URL. There are none for an empty body.
fn describe_body(body: &Body) -> String {
    if body.0.is_empty() {
        return String::new();
    }
    let text = String::from_utf8_lossy(&body.0);
    format!(" with the body {:?}", excerpt(&text, SHOWN_BODY_BYTES))
}
