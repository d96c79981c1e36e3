//! The errors that servers report: where each puts them, and which of them may pass.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::fault::Fault;
use super::too_long::is_too_long;
use crate::error::excerpt;
use crate::model::providers::loose_json::string;

/// The codes of errors that may pass.
const TRANSIENT_CODES: [&str; 9] = [
    "overloaded_error",
    "api_error",
    "server_error",
    "rate_limit_error",
    "rate_limit_exceeded",
    "timeout_error",
    "server_is_overloaded",
    "service_unavailable_error",
    "too_many_requests",
];

/// A code that holds one of these words means that the account is out of money. Any other
/// quota is a limit on the rate, as with Cerebras's `token_quota_exceeded`.
const OUT_OF_MONEY_WORDS: [&str; 6] = [
    "insufficient_quota",
    "exceeded_current_quota",
    "spend_limit",
    "usage_limit",
    "billing",
    "credit_balance",
];

/// The headers in which providers give a request's id.
const REQUEST_ID_HEADERS: [&str; 3] = ["request-id", "x-request-id", "x-amzn-requestid"];

const MAX_REQUEST_ID_BYTES: usize = 200;

/// The id that a provider's support needs to find a request.
pub(super) fn request_id(headers: &HeaderMap) -> Option<String> {
    let id: String = REQUEST_ID_HEADERS
        .iter()
        .find_map(|name| parse_header(headers, name))?;
    Some(excerpt(&id, MAX_REQUEST_ID_BYTES))
}

/// The error in a body or event, if it holds one.
pub(super) fn find(body: &Value) -> Option<&Value> {
    let places = [
        &body["error"],
        // Gemini wraps the error in an array.
        &body[0]["error"],
        // Responses puts the error in the response.
        &body["response"]["error"],
        &body["choices"][0]["error"],
    ];
    for error in places {
        if !error.is_null() {
            return Some(error);
        }
    }
    if body["type"] == "error" || body["object"] == "error" {
        return Some(body);
    }
    None
}

/// The fault for an error that came under a successful status.
pub(super) fn from_body(error: &Value) -> Fault {
    let message = format!("the model failed: {}", describe(error));
    let is_rate_limit = has_rate_limit_code(error);
    let is_transient = (is_rate_limit || has_transient_code(error)) && !is_out_of_money(error);
    Fault {
        is_transient,
        is_rate_limit,
        is_too_long: !is_transient && !is_rate_limit && is_too_long(&codes(error), &message),
        blames_image: has_image_code(error),
        ..Fault::permanent(message)
    }
}

/// The fault for a response whose status is not a success.
pub(super) fn from_status(status: StatusCode, headers: &HeaderMap, text: &str) -> Fault {
    let body = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.trim()));
    let error = find(&body).unwrap_or(&body);
    let retry_after = retry_after(headers);
    // A server that says when to come back expects the request to succeed then.
    let may_pass = retry_after.is_some() || !is_out_of_money(error);
    let is_transient = match parse_header(headers, "x-should-retry") {
        Some(should_retry) => should_retry,
        None => is_transient_status(status.as_u16().into()) && may_pass,
    };
    let is_too_long = match status {
        StatusCode::PAYLOAD_TOO_LARGE => true,
        StatusCode::TOO_MANY_REQUESTS => false,
        _ => is_too_long(&codes(error), &describe(error)),
    };
    Fault {
        is_too_long,
        message: format!("the model answered {status}: {}", describe(error)),
        status: Some(status.as_u16()),
        is_transient: is_transient && !is_too_long,
        blames_image: has_image_code(error),
        retry_after,
        is_rate_limit: status == StatusCode::TOO_MANY_REQUESTS,
        request_id: body["request_id"]
            .as_str()
            .map(|id| excerpt(id, MAX_REQUEST_ID_BYTES)),
    }
}

fn describe(error: &Value) -> String {
    if let Some(message) = error["message"].as_str() {
        // OpenRouter's message says only that a provider failed, and passes on that one's apart.
        return match &error["metadata"]["raw"] {
            Value::Null => message.to_owned(),
            passed_on => format!("{message}: {}", describe(passed_on)),
        };
    }
    match error {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The text in each of the places where a provider puts an error's code.
fn codes(error: &Value) -> [&str; 3] {
    [
        string(&error["code"]),
        string(&error["type"]),
        string(&error["details"]["error_code"]),
    ]
}

/// Whether an error's code, which is a name or an HTTP status, says that the error may pass.
fn has_transient_code(error: &Value) -> bool {
    let has_name = codes(error)
        .iter()
        .any(|code| TRANSIENT_CODES.contains(code));
    has_name || error["code"].as_u64().is_some_and(is_transient_status)
}

/// Responses has many codes for an image, such as `invalid_image` and `image_too_small`.
fn has_image_code(error: &Value) -> bool {
    codes(error).iter().any(|code| code.contains("image"))
}

fn has_rate_limit_code(error: &Value) -> bool {
    let has_name = codes(error)
        .iter()
        .any(|code| code.contains("rate_limit") || code.contains("quota"));
    has_name || error["code"] == 429
}

fn is_transient_status(status: u64) -> bool {
    matches!(status, 408 | 409 | 429 | 500..600)
}

fn is_out_of_money(error: &Value) -> bool {
    // Some servers use one code both for an empty account and for a limit that soon passes.
    if string(&error["message"])
        .to_lowercase()
        .contains("per minute")
    {
        return false;
    }
    for code in codes(error) {
        if OUT_OF_MONEY_WORDS.iter().any(|word| code.contains(word)) {
            return true;
        }
    }
    false
}

/// The wait that a server asks for, in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(milliseconds) = parse_header::<f64>(headers, "retry-after-ms")
        && let Ok(wait) = Duration::try_from_secs_f64(milliseconds * 0.001)
    {
        return Some(wait);
    }
    if let Some(seconds) = parse_header(headers, "retry-after") {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date: httpdate::HttpDate = parse_header(headers, "retry-after")?;
    let wait = SystemTime::from(date).duration_since(SystemTime::now());
    // A date in the past asks for no wait.
    Some(wait.unwrap_or_default())
}

/// A header's value, unless it is missing or malformed.
fn parse_header<T: FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    let text = headers.get(name)?.to_str().ok()?;
    text.parse().ok()
}
