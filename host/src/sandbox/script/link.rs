//! The interface through which a script asks the host for a call, and waits for the answer.

use tokio::sync::{mpsc, oneshot};
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Linker, Lower};

use super::SCRIPT_HOST;
use crate::sandbox::Readings;
use crate::sandbox::cell::Cell;

/// A failed call, as a script is told of it.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Failure {
    pub kind: String,
    pub message: String,
}

/// A call that a script asks for.
pub(super) struct Request {
    pub tool: String,
    pub args: String,
    /// What the clocks have told the script since its last request.
    pub readings: Readings,
    pub answer: oneshot::Sender<Result<String, Failure>>,
}

/// The guest's end of a [`ScriptCell`](super::ScriptCell).
pub(in crate::sandbox) struct ScriptLink {
    requests: mpsc::UnboundedSender<Request>,
    /// How many readings of the wall clock, and of the monotonic clock, have been sent.
    sent_now: usize,
    sent_ticks: usize,
    /// How many more calls the script asks for on the clocks of its earlier run.
    earlier_calls: usize,
    /// The clocks that it has after those.
    later_clock: Option<Readings>,
}

impl ScriptLink {
    pub(super) fn new(
        requests: mpsc::UnboundedSender<Request>,
        earlier_calls: usize,
        later_clock: Option<Readings>,
    ) -> Self {
        Self {
            requests,
            sent_now: 0,
            sent_ticks: 0,
            earlier_calls,
            later_clock,
        }
    }
}

/// Links the interface through which a script asks for calls.
pub(in crate::sandbox) fn add_script_host(linker: &mut Linker<Cell>) -> wasmtime::Result<()> {
    let mut interface = linker.instance(SCRIPT_HOST)?;
    interface.func_wrap_async("call", |store, (tool, args): (String, String)| {
        Box::new(ask_for_call(store, tool, args))
    })
}

async fn ask_for_call(
    mut store: StoreContextMut<'_, Cell>,
    tool: String,
    args: String,
) -> wasmtime::Result<(Result<String, Failure>,)> {
    let Cell { script, clock, .. } = store.data_mut();
    let Some(link) = script else {
        return Err(wasmtime::Error::msg("only a script can call a tool"));
    };
    let readings = clock.readings_from(link.sent_now, link.sent_ticks);
    link.sent_now += readings.now.len();
    link.sent_ticks += readings.ticks.len();
    if link.earlier_calls == 1 {
        clock.give(link.later_clock.take());
    }
    link.earlier_calls = link.earlier_calls.saturating_sub(1);

    let (answer, answered) = oneshot::channel();
    let request = Request {
        tool,
        args,
        readings,
        answer,
    };
    // If nobody listens, the request is dropped, and the wait for its answer fails.
    let _ = link.requests.send(request);
    match answered.await {
        Ok(outcome) => Ok((outcome,)),
        Err(_) => Err(wasmtime::Error::msg("the script's call was not answered")),
    }
}
