//! The transport on standard I/O, which has one message on each line.
//!
//! rmcp's own reader passes over a request that it cannot read, and its client then waits for ever.
//! This one answers such a request with an error.

use std::io;

use bytesize::ByteSize;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, BufReader, Empty, Stdin, Stdout};
use tokio::task::JoinHandle;

use super::super::body::without_mark;
use super::super::failure::shorten;
use super::nulls::without_null_params;
use super::outline::Outline;

const MAX_LINE_BYTES: usize = 16 << 20;

/// How deep `serde_json` lets a value nest.
const MAX_DEPTH: usize = 127;

const READ_BUFFER_BYTES: usize = 64 << 10;

/// rmcp may drop the future of `receive` at any `await`, so unfinished work is kept in here.
pub(super) struct StdioTransport {
    input: BufReader<Stdin>,
    /// What has been read of the current line.
    line: Line,
    output: AsyncRwTransport<RoleServer, Empty, Stdout>,
    /// The task that is sending the latest refusal.
    refusal: Option<JoinHandle<io::Result<()>>>,
}

enum Line {
    Text(Vec<u8>),
    TooLong(Outline),
}

/// A line that is not a usable message.
struct Unreadable {
    outline: Outline,
    why: String,
}

impl StdioTransport {
    pub fn new() -> Self {
        Self {
            input: BufReader::with_capacity(READ_BUFFER_BYTES, tokio::io::stdin()),
            line: Line::Text(Vec::new()),
            output: AsyncRwTransport::new(tokio::io::empty(), tokio::io::stdout()),
            refusal: None,
        }
    }

    /// Gives the next line, or `None` once the input has ended.
    async fn read_line(&mut self) -> Option<Line> {
        loop {
            let available = self.input.fill_buf().await.ok()?;
            if available.is_empty() {
                return None;
            }
            let newline = available.iter().position(|byte| *byte == b'\n');
            let length = newline.map_or(available.len(), |position| position + 1);
            self.line.push(&available[..length]);
            self.input.consume(length);
            if newline.is_some() {
                return Some(std::mem::replace(&mut self.line, Line::Text(Vec::new())));
            }
        }
    }

    /// Answers an unreadable request. An unreadable answer to one of our own requests is turned
    /// into an error for whoever waits for it, which is returned.
    fn refuse(&mut self, unreadable: Unreadable) -> Option<ClientJsonRpcMessage> {
        let message = unreadable.outline.top_level().unwrap_or_default();
        let has = |field: &str| message.get(field).is_some();
        let id = RequestId::deserialize(&message["id"]).ok();
        let error = ErrorData::invalid_request(unreadable.why, None);

        let is_notification = has("method") && !has("id");
        if is_notification {
            return None;
        }
        let is_answer = !has("method") && (has("result") || has("error"));
        if is_answer {
            return Some(ClientJsonRpcMessage::error(error, Some(id?)));
        }
        let sending = self.output.send(ServerJsonRpcMessage::error(error, id));
        self.refusal = Some(tokio::spawn(sending));
        None
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(sending) = &mut self.refusal {
                // This fails only if the client has gone, and then the input ends too.
                let _ = sending.await;
                self.refusal = None;
            }
            let message = match self.read_line().await?.parse() {
                Ok(message) => message,
                Err(unreadable) => self.refuse(unreadable),
            };
            if message.is_some() {
                return message;
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}

impl Line {
    fn push(&mut self, bytes: &[u8]) {
        match self {
            Self::Text(text) if text.len() + bytes.len() <= MAX_LINE_BYTES => {
                text.extend_from_slice(bytes);
            }
            Self::Text(text) => {
                let mut outline = Outline::default();
                outline.scan(without_mark(text));
                outline.scan(bytes);
                *self = Self::TooLong(outline);
            }
            Self::TooLong(outline) => outline.scan(bytes),
        }
    }

    /// Gives `None` for a line that is not JSON. That is not answered, because a client which
    /// echoes what it is sent would then never stop.
    fn parse(self) -> Result<Option<ClientJsonRpcMessage>, Unreadable> {
        let text = match self {
            Self::Text(text) => text,
            Self::TooLong(outline) => {
                let limit = ByteSize(MAX_LINE_BYTES as u64);
                let why = format!("the message is over the limit of {limit}");
                return Err(Unreadable { outline, why });
            }
        };
        let text = without_null_params(without_mark(&text)).unwrap_or(text);
        let error = match serde_json::from_slice(without_mark(&text)) {
            Ok(message) => return Ok(Some(message)),
            Err(error) => error,
        };

        let mut outline = Outline::default();
        outline.scan(without_mark(&text));
        if outline.top_level().is_none() {
            return Ok(None);
        }
        let why = if outline.deepest > MAX_DEPTH {
            format!("the message nests more than {MAX_DEPTH} deep")
        } else {
            format!("the message is unusable: {}", shorten(&error.to_string()))
        };
        Err(Unreadable { outline, why })
    }
}
