//! One failed attempt at a request, and the error that the user sees if it was the last.

use std::time::Duration;

use super::credentials::Credentials;
use crate::error::{Error, excerpt};
use crate::model::Provider;

const MAX_MESSAGE_BYTES: usize = 1000;

/// An error that holds one of these may be about an attachment.
const ATTACHMENT_WORDS: [&str; 5] = [
    "image",
    "pdf",
    "multimodal",
    "content type",
    "content[].type",
];

pub(super) struct Fault {
    pub message: String,
    /// The HTTP status, which chooses the help that the user is given.
    pub status: Option<u16>,
    /// Whether the same request may succeed later.
    pub is_transient: bool,
    /// Whether the request does not fit the model.
    pub is_too_long: bool,
    /// Whether the error's code says that an image in the request is at fault.
    pub blames_image: bool,
    /// How long the server asked the client to wait.
    pub retry_after: Option<Duration>,
    /// Whether the client is sending too much too fast, or the account is out of money.
    pub is_rate_limit: bool,
    /// The id by which the provider knows the request.
    pub request_id: Option<String>,
}

impl Fault {
    /// A fault that trying again would not mend.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            is_transient: false,
            is_too_long: false,
            blames_image: false,
            retry_after: None,
            is_rate_limit: false,
            request_id: None,
        }
    }

    /// A fault that may pass.
    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            is_transient: true,
            ..Self::permanent(message)
        }
    }

    /// An answer that is not JSON most likely came from the wrong URL, so it is treated as a 404.
    pub fn not_json(text: &str) -> Self {
        Self {
            status: Some(404),
            ..Self::permanent(format!("the model's answer is not JSON: {text}"))
        }
    }

    /// Whether the server may have refused the request for an attachment in it. For a model that
    /// takes none, llama.cpp answers 500 and OpenRouter 404, so there only the words tell.
    pub fn is_refusal(&self) -> bool {
        match self.status {
            Some(400 | 413 | 415 | 422) => true,
            Some(401 | 402 | 403 | 429) => false,
            _ => {
                let message = self.message.to_lowercase();
                self.blames_image || ATTACHMENT_WORDS.iter().any(|word| message.contains(word))
            }
        }
    }

    /// The error to show, without the key and with help where there is any.
    pub fn into_error(self, credentials: &Credentials, provider: Provider) -> Error {
        let mut message = excerpt(&credentials.redact(&self.message), MAX_MESSAGE_BYTES);
        if let Some(id) = &self.request_id {
            message += &format!(" (request {id})");
        }
        if provider == Provider::OpenAi && message.contains("v1/responses") {
            return Error::model(message)
                .help("set `provider = \"openai-responses\"` under [model]");
        }
        if self.is_too_long {
            return Error::too_long(message);
        }
        let error = Error::model(message);
        match self.status {
            _ if self.is_rate_limit && self.is_transient => {
                error.help("wait and try again, or raise `retries` under [model]")
            }
            Some(401 | 403) => error.help(format!("check the key in {}", credentials.key_origin)),
            Some(300..=399 | 404) => error.help("check `base_url` and `name` under [model]"),
            None if self.is_transient => {
                error.help("check that the server is up, and `base_url` under [model]")
            }
            _ => error,
        }
    }
}
