//! A run's events as server-sent events.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, Stream, StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc::{self, error::SendTimeoutError};
use toolcell::{Event, Run};

use super::app::App;
use super::failure::Failure;

/// How many encoded events may wait for a client to read them.
const MAX_UNREAD_EVENTS: usize = 4;

/// How long a stream waits for its client to make room for the next event.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// An event that is ready to send. An error means that its data could not be serialised, and
/// breaks the stream off.
pub(super) type Encoded = Result<sse::Event, axum::Error>;

/// Whether the client asked for a stream of events.
pub(super) fn are_wanted(headers: &HeaderMap) -> bool {
    headers.get_all(header::ACCEPT).iter().any(|accept| {
        let accept = accept.to_str().unwrap_or_default();
        accept.contains("text/event-stream")
    })
}

/// Answers with these events. A client that stops reading them is given up on, which drops the
/// rest, and its stream ends with an error.
pub(super) fn respond(
    app: Arc<App>,
    events: impl Stream<Item = Encoded> + Send + 'static,
) -> Response {
    let (sender, mut receiver) = mpsc::channel(MAX_UNREAD_EVENTS);
    // Delivery has a task of its own, because nothing polls the response of a stalled client.
    let delivery = tokio::spawn(deliver(app, events, sender));

    let delivered = stream::poll_fn(move |context| receiver.poll_recv(context));
    let failure = delivery.map(|outcome| stream::iter(outcome.unwrap_or_default()));
    let all = delivered.chain(failure.flatten_stream());
    Sse::new(all)
        .keep_alive(KeepAlive::default())
        .into_response()
}

/// Passes events on as the client reads them. If it stops, this returns the event that says so.
async fn deliver(
    app: Arc<App>,
    events: impl Stream<Item = Encoded>,
    sender: mpsc::Sender<Encoded>,
) -> Option<Encoded> {
    let limit = READ_TIMEOUT.min(app.settings.idle_timeout);
    let mut events = pin!(events);
    while let Some(event) = events.next().await {
        match sender.send_timeout(event, limit).await {
            Ok(()) => {}
            Err(SendTimeoutError::Closed(_)) => return None,
            Err(SendTimeoutError::Timeout(_)) => {
                app.metrics.count_unread_stream();
                return Some(encode_last(Err(read_too_slowly())));
            }
        }
    }
    None
}

fn read_too_slowly() -> Failure {
    let message = "the events were read too slowly, so the rest were dropped; \
                   the run was not stopped, and the session shows its outcome";
    Failure::new(StatusCode::REQUEST_TIMEOUT, "invalid", message)
}

/// Encodes one of a run's events. The first also names the session.
pub(super) fn encode(session: &str, event: &Event) -> Encoded {
    #[derive(Serialize)]
    struct InSession<'a> {
        session: &'a str,
        #[serde(flatten)]
        event: &'a Event,
    }

    match event {
        Event::Started { .. } => named(event.kind(), InSession { session, event }),
        _ => named(event.kind(), event),
    }
}

/// Encodes the event that ends a stream.
pub(super) fn encode_last(outcome: Result<Run, Failure>) -> Encoded {
    match outcome {
        Ok(run) => named("done", run),
        Err(failure) => named("error", failure.to_json()),
    }
}

fn named(name: &str, data: impl Serialize) -> Encoded {
    let text = serde_json::to_string(&data).map_err(axum::Error::new)?;
    Ok(sse::Event::default().event(name).data(text))
}
