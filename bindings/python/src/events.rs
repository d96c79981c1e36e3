//! Follows a run, and tells Python of each event.

use futures::StreamExt;
use serde::Serialize;
use toolcell::{Event, Result, Run, RunStream};

use crate::convert::to_json;
use crate::operation::Caller;
use crate::outbox::{self, payload};

/// Waits for a run to end. If its caller gives up, the run is cancelled, and still waited for.
pub async fn follow(mut run: RunStream, caller: Caller, wants_events: bool) -> Result<Run> {
    let canceller = run.canceller();
    let following = async {
        while wants_events && let Some(event) = run.next().await {
            let fields = fields_of(&event)?;
            outbox::post("event", caller.number, payload((event.kind(), fields)));
        }
        run.finish().await
    };
    tokio::pin!(following);
    tokio::select! {
        outcome = &mut following => return outcome,
        () = caller.gave_up.cancelled() => canceller.cancel(),
    }
    following.await
}

/// An event's fields, as `toolcell/events.py` has them. There a finished call is one field.
fn fields_of(event: &Event) -> Result<String> {
    #[derive(Serialize)]
    struct Finished<'a> {
        call: &'a Event,
    }

    match event {
        Event::CallFinished(_) => to_json(&Finished { call: event }),
        _ => to_json(event),
    }
}
