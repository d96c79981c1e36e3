//! The loop. A pure machine makes every decision, and a driver carries them out.
//!
//! | File | Job |
//! |---|---|
//! | `progress` | Where the latest run stands, worked out from its records |
//! | `machine` | What to do next, from that progress and the agent's settings |
//! | `schedule` | Which calls of one message may start now |
//! | `driver`, `request`, `compact`, `calls` | Doing it: running hooks, asking the model, compacting, running calls |
//! | `attachments` | Loading a request's attachments, and trying again without those that are refused |
//! | `builds` | Keeping in the database the builds that a waiting run needs |
//! | `open_session` | The session's records and keys, and the one way to add to them |

mod attachments;
mod builds;
mod calls;
mod compact;
mod driver;
mod events;
mod machine;
mod open_session;
mod progress;
mod request;
mod schedule;
mod script_events;
mod spans;

pub(crate) use driver::Driver;
pub use events::{Canceller, Event, RunStream};
pub(crate) use events::{Events, Stop};
pub(crate) use machine::closing_records;
pub(crate) use open_session::OpenSession;
pub(crate) use progress::{RunProgress, WaitingCall};

use crate::config::Settings;
use crate::prompt::{Template, TypedOutput};
use crate::source::Catalog;

/// An agent as a run sees it. A reload makes a new one, which a run takes up at its next model request.
pub(crate) struct Setup {
    pub settings: Settings,
    pub instructions: Template,
    pub reminder: Option<Template>,
    pub typed_output: Option<TypedOutput>,
    pub catalog: Catalog,
}
