//! What can go wrong with a server, in words that a user can act on.

use std::time::Duration;

use bytesize::ByteSize;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};
use serde_json::Value;

use super::address::Address;
use super::lines::UNREADABLE;
use super::process::Process;
use crate::error::{excerpt, root_cause};
use crate::types::CallErrorKind;

/// How much of an error that the server wrote is kept.
pub(super) const MAX_ERROR_BYTES: usize = 16 << 10;

/// How much of an HTTP error's body is kept. It is often a whole page.
const MAX_PAGE_BYTES: usize = 500;

pub(super) enum Fault {
    /// The process ended, or the stream of the answer did.
    Closed,
    SlowStart(Duration),
    TimedOut(Duration),
    /// A message was over this many bytes.
    TooLarge(usize),
    /// The server answered the handshake with an error.
    Refused(String),
    /// The server answered a later request with an error.
    Error(String),
    /// The server's answer was an HTTP error.
    Status(String),
    Unreachable(String),
    Malformed(String),
    /// The server works, but the host cannot use it. `why` is a clause whose subject is the server.
    Unsuitable {
        why: String,
        help: &'static str,
    },
}

impl Fault {
    pub fn kind(&self) -> CallErrorKind {
        match self {
            Self::Closed | Self::Unreachable(_) => CallErrorKind::Trap,
            Self::SlowStart(_) | Self::TimedOut(_) => CallErrorKind::Timeout,
            Self::TooLarge(_) => CallErrorKind::Limit,
            Self::Refused(_) | Self::Error(_) | Self::Status(_) => CallErrorKind::Tool,
            Self::Malformed(_) | Self::Unsuitable { .. } => CallErrorKind::InvalidOutput,
        }
    }

    fn of_transport(error: &DynamicTransportError) -> Self {
        // Writing to a process fails only if it has closed its input.
        let Some(error) = error
            .error
            .downcast_ref::<StreamableHttpError<reqwest::Error>>()
        else {
            return Self::Closed;
        };
        match error {
            StreamableHttpError::Client(error) => {
                // The outer errors quote the URL, which may hold a key.
                Self::Unreachable(root_cause(error))
            }
            StreamableHttpError::ResponseBodyTooLarge { max_size } => Self::TooLarge(*max_size),
            StreamableHttpError::AuthRequired(_) => Self::Status("HTTP 401 Unauthorized".into()),
            StreamableHttpError::InsufficientScope(_) => Self::Status("HTTP 403 Forbidden".into()),
            StreamableHttpError::SessionExpired => {
                Self::Status("HTTP 404, so it has forgotten the session".into())
            }
            StreamableHttpError::HttpStatus(status) => Self::Status(status.to_string()),
            StreamableHttpError::UnexpectedServerResponse(text) => Self::Status(text.to_string()),
            StreamableHttpError::TransportChannelClosed => Self::Closed,
            other => Self::Malformed(other.to_string()),
        }
    }

    fn help(&self, is_command: bool) -> &'static str {
        match self {
            Self::SlowStart(_) => "if it is only slow, raise `start_timeout`",
            Self::TooLarge(_) => "raise `http_body` in its `limits`",
            Self::Unsuitable { help, .. } => help,
            _ if is_command => {
                "check its `command`; it gets no variable but `PATH`, `HOME` and those in `env`"
            }
            _ => {
                "check its `url` and `headers`; it must speak Streamable HTTP there, and no \
                 redirect is followed"
            }
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if error.code == UNREADABLE => {
                Self::Malformed(error.message.into_owned())
            }
            ServiceError::McpError(error) => Self::Error(text_of(&error)),
            ServiceError::TransportSend(error) => Self::of_transport(&error),
            ServiceError::TransportClosed => Self::Closed,
            ServiceError::ResponseTooLarge { max_line_length } => Self::TooLarge(max_line_length),
            ServiceError::UnexpectedResponse => {
                Self::Malformed("it is not in a form that MCP defines".into())
            }
            ServiceError::Cancelled { .. } => Self::Error(error.to_string()),
            other => Self::Malformed(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::Refused(text_of(&error)),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(&error),
            ClientInitializeError::ConnectionClosed(_) => Self::Closed,
            ClientInitializeError::ResponseTooLarge { max_line_length } => {
                Self::TooLarge(max_line_length)
            }
            ClientInitializeError::NoCompatibleProtocolVersion {
                server_supported, ..
            } => {
                let revisions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
                Self::Unsuitable {
                    why: format!("it speaks only revision {} of MCP", revisions.join(", ")),
                    help: "upgrade Toolcell, or use another version of the server",
                }
            }
            other => Self::Refused(other.to_string()),
        }
    }
}

/// An error's message, and its data, which is often all that says what was wrong.
fn text_of(error: &ErrorData) -> String {
    match &error.data {
        None | Some(Value::Null) => error.message.to_string(),
        Some(Value::String(text)) if text.is_empty() => error.message.to_string(),
        Some(data) => format!("{} {data}", error.message),
    }
}

/// A fault, with what is known of its cause.
pub(super) struct Failure {
    /// A clause whose subject is the server, such as "it ended with exit status: 1".
    pub why: String,
    /// The last lines that its process printed, for the operator only. All sessions share the
    /// process, so they may hold what another user sent it.
    pub printed: String,
    pub help: &'static str,
    /// Whether another revision of the protocol might fare better.
    pub was_refused: bool,
}

impl Failure {
    pub fn plain(why: String, help: &'static str) -> Self {
        Self {
            why,
            printed: String::new(),
            help,
            was_refused: false,
        }
    }

    pub async fn new(fault: &Fault, process: Option<&Process>, address: &Address) -> Self {
        let quote = |text: &str, max_bytes: usize| {
            let text = address.secrets.hide_in(text);
            excerpt(text.trim_end_matches([' ', ':', '\n']), max_bytes)
        };
        let mut why = match fault {
            Fault::Closed => how_it_closed(process).await,
            Fault::SlowStart(limit) => format!("it did not list its tools within {limit:?}"),
            Fault::TimedOut(limit) => format!("it did not answer within the limit of {limit:?}"),
            Fault::TooLarge(bytes) => {
                let limit = ByteSize(*bytes as u64);
                format!("it sent a message of over {limit}, which is the limit `http_body`")
            }
            Fault::Refused(text) | Fault::Error(text) => {
                format!("it answered: {}", quote(text, MAX_ERROR_BYTES))
            }
            Fault::Status(text) => format!("it answered: {}", quote(text, MAX_PAGE_BYTES)),
            Fault::Unreachable(text) => {
                format!("the connection failed: {}", quote(text, MAX_PAGE_BYTES))
            }
            Fault::Unsuitable { why, .. } => quote(why, MAX_PAGE_BYTES),
            Fault::Malformed(text) => {
                format!("its answer is unusable: {}", quote(text, MAX_PAGE_BYTES))
            }
        };
        // Text with no line ending spoils the message after it, which then never arrives.
        let was_silent = matches!(fault, Fault::SlowStart(_) | Fault::TimedOut(_));
        if was_silent && process.is_some_and(Process::has_printed_noise) {
            why += ", and has printed text that is not MCP on its standard output";
        }
        Self {
            why,
            printed: process.map(Process::printed).unwrap_or_default(),
            help: fault.help(process.is_some()),
            was_refused: matches!(fault, Fault::Refused(_) | Fault::Status(_)),
        }
    }

    /// The failure of both handshakes. Either may be the one that the server meant to accept.
    pub fn followed_by(mut self, second: &Self) -> Self {
        if !second.why.contains(&self.why) {
            self.why += &format!("; and under the newest protocol, {}", second.why);
        }
        self
    }
}

async fn how_it_closed(process: Option<&Process>) -> String {
    let Some(process) = process else {
        return "its answer broke off, or was over the limit `http_body`".to_owned();
    };
    match process.exit_status().await {
        Some(status) => format!("it ended with {status}"),
        None => "it closed its standard input or output".to_owned(),
    }
}
