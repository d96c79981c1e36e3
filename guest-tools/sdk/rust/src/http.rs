//! HTTP, to the origins that a tool declares and the agent file grants.
//!
//! Bodies travel whole. The host adds secrets, and neither follows redirects nor retries.
//!
//! ```
//! use toolcell_sdk::http::{Request, Response};
//! use toolcell_sdk::{Result, testing, tool};
//!
//! /// Look up today's price.
//! #[tool(origins = "https://api.example.com")]
//! fn price() -> Result<f64> {
//!     Request::get("https://api.example.com/price").send()?.error_for_status()?.json()
//! }
//!
//! testing::stub_http(|_request| Ok(Response::new(200, "2.5")));
//! assert_eq!(price()?, 2.5);
//! # Ok::<(), toolcell_sdk::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Result, ensure, host};

/// A request, which does nothing until it is [sent](Self::send).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a request does nothing until `send` is called"]
#[non_exhaustive]
pub struct Request {
    /// The method, such as `GET`.
    pub method: String,
    /// The absolute URL.
    pub url: String,
    /// Header names and values, in order.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no header and an empty body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// A `GET` request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A `POST` request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn with_body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets a JSON body, and `content-type` unless the request already has one.
    pub fn with_json<T: Serialize + ?Sized>(mut self, body: &T) -> Result<Self> {
        self.body = serde_json::to_vec(body).context("the body cannot be written as JSON")?;
        Ok(match self.header("content-type") {
            Some(_) => self,
            None => self.with_header("content-type", "application/json"),
        })
    }

    /// The first value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// Sends the request. It fails if the URL is not granted or no response arrives, but not for
    /// the response's status: see [`Response::error_for_status`].
    pub fn send(self) -> Result<Response> {
        host::send(self)
    }
}

/// A response, with its whole body.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Header names and values, in order.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Response {
    /// A response with no header, for a test's stub.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// Adds a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The first value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// Fails if the status is 400 or above.
    pub fn error_for_status(self) -> Result<Self> {
        let status = self.status;
        ensure!(status < 400, "the server answered with status {status}");
        Ok(self)
    }

    /// The body, as UTF-8 text.
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.body).context("the response's body is not UTF-8")
    }

    /// The body, parsed as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).context("the response's body is not the JSON expected")
    }
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(candidate, _)| candidate.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}
