//! Reading an HTTP response, streamed or whole, into a reply of bounded size.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::fault::Fault;
use super::keep_alive::StallTimer;
use super::limits::{MAX_REPLY_BYTES, Meter, check_bytes, check_parts, check_reply};
use super::server_error;
use super::span::ResponseNames;
use crate::model::ReplySink;
use crate::model::providers::wire::{Finished, ReplyReader, Unfinished};
use crate::types::Reply;

/// The most that is read of a body that comes with an error status.
const MAX_ERROR_BYTES: usize = 1 << 20;

/// How long to wait, after a stream's last event, for the server to end the response.
const END_OF_STREAM_WAIT: Duration = Duration::from_millis(50);

/// Reads the response of `model` to its end, and sends the reply's text to `sink` as it comes.
pub(super) async fn read<R: ReplyReader>(
    response: reqwest::Response,
    model: &str,
    idle_timeout: Duration,
    sink: ReplySink<'_>,
) -> Result<Reply, Fault> {
    let status = response.status();
    let headers = response.headers().clone();
    let meter = Meter::default();
    let timer = StallTimer::start(idle_timeout);
    let mut chunks = response.bytes_stream().map(|chunk| meter.count(chunk));

    let first = timer.wait_for(first_with_content(&mut chunks)).await?;
    let first = first.map_err(|error| meter.fault(&error))?;
    let is_stream = starts_stream(&first);
    let body = futures::stream::iter([Ok(first)]).chain(chunks);

    if !status.is_success() {
        let text = read_text(body, &meter, MAX_ERROR_BYTES);
        let text = timer.wait_for(text).await??;
        return Err(server_error::from_status(status, &headers, &text));
    }
    let mut reader = R::default();
    let mut names = ResponseNames::default();
    if is_stream {
        read_events(body, &meter, timer, &mut reader, &mut names, sink).await?;
    } else {
        let text = read_text(body, &meter, MAX_REPLY_BYTES);
        let value = parse(&timer.wait_for(text).await??)?;
        names.read(&value);
        reader.read_body(&value, sink);
        check_parts(reader.parts())?;
    }
    let reply = finish(reader)?.into_reply(model);
    check_reply(&reply)?;
    names.record();
    Ok(reply)
}

/// The first chunk that is not blank. Servers send blank lines while a request waits, before
/// either kind of body.
async fn first_with_content(
    chunks: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
) -> io::Result<Bytes> {
    while let Some(chunk) = chunks.try_next().await? {
        if !chunk.trim_ascii_start().is_empty() {
            return Ok(chunk);
        }
    }
    Ok(Bytes::new())
}

/// Servers give both kinds of body the wrong content type, so the first byte decides whether a
/// body is a stream of events, or else JSON or HTML.
fn starts_stream(first_chunk: &[u8]) -> bool {
    let first_byte = first_chunk.trim_ascii_start().first();
    !matches!(first_byte, Some(b'{' | b'[' | b'<'))
}

/// The text of a body, or of its start if it is longer than `max_bytes`. Such a start is longer too.
async fn read_text(
    body: impl Stream<Item = io::Result<Bytes>>,
    meter: &Meter,
    max_bytes: usize,
) -> Result<String, Fault> {
    let mut body = pin!(body);
    let mut bytes = Vec::new();
    while bytes.len() <= max_bytes
        && let Some(chunk) = body.next().await
    {
        bytes.extend_from_slice(&chunk.map_err(|error| meter.fault(&error))?);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn read_events(
    body: impl Stream<Item = io::Result<Bytes>>,
    meter: &Meter,
    mut timer: StallTimer,
    reader: &mut impl ReplyReader,
    names: &mut ResponseNames,
    sink: ReplySink<'_>,
) -> Result<(), Fault> {
    // Counting what is shown ends an answer that runs on as soon as it is too large.
    let shown_bytes = AtomicUsize::new(0);
    let show_text = |text: &str| {
        shown_bytes.fetch_add(text.len(), Ordering::Relaxed);
        sink.text(text);
    };
    let show_thinking = |text: &str| {
        shown_bytes.fetch_add(text.len(), Ordering::Relaxed);
        sink.thinking(text);
    };
    let counting_sink = ReplySink::new(&show_text).with_thinking(&show_thinking);

    let mut events = pin!(SseByteStream::new(body));
    while let Some(event) = timer.wait_for(events.next()).await? {
        let event = event.map_err(|error| meter.fault(&error))?;
        let data = event.data.as_deref().unwrap_or_default().trim();
        if data == "[DONE]" {
            break;
        }
        if data.is_empty() {
            continue;
        }
        match event.event.as_deref() {
            Some("ping") => {}
            Some("error") => return Err(error_event(data)),
            name => {
                let value = parse(data)?;
                timer.note_event(name, &value);
                names.read(&value);
                reader.read_event(&value, counting_sink);
                check_parts(reader.parts())?;
                check_bytes(shown_bytes.load(Ordering::Relaxed))?;
            }
        }
    }
    // Reading to the end lets the connection be used again, but a server may never end it.
    let _ = tokio::time::timeout(END_OF_STREAM_WAIT, events.next()).await;
    Ok(())
}

/// Parses an event or body that came under a successful status, and may still hold an error.
fn parse(text: &str) -> Result<Value, Fault> {
    check_bytes(text.len())?;
    let Ok(value) = serde_json::from_str(text) else {
        return Err(Fault::not_json(text));
    };
    if let Some(error) = server_error::find(&value) {
        return Err(server_error::from_body(error));
    }
    Ok(value)
}

/// The fault for an event named `error`, whose data may be any text.
fn error_event(data: &str) -> Fault {
    if let Err(too_large) = check_bytes(data.len()) {
        return too_large;
    }
    let value = serde_json::from_str(data).unwrap_or_else(|_| Value::from(data));
    let error = server_error::find(&value).unwrap_or(&value);
    server_error::from_body(error)
}

fn finish(reader: impl ReplyReader) -> Result<Finished, Fault> {
    reader.finish().map_err(|unfinished| match unfinished {
        Unfinished::Stopped => Fault::transient("the model's answer stopped before its end"),
        Unfinished::Failed(reason) => {
            Fault::transient(format!("the model's answer ended with `{reason}`"))
        }
    })
}
