//! A trip that can be booked once all of its details are known.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Result, ensure, state, tool};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Trip {
    /// Where the trip starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    /// Where the trip ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    /// The day of travel.
    #[serde(skip_serializing_if = "Option::is_none")]
    date: Option<String>,
}

/// Note details of the trip. Those left out stay as they are.
#[tool(writes = "session:trip")]
fn set_trip(args: Trip) -> Result<Trip> {
    state::session().edit("trip", |trip: &mut Trip| {
        trip.origin = args.origin.or(trip.origin.take());
        trip.destination = args.destination.or(trip.destination.take());
        trip.date = args.date.or(trip.date.take());
    })
}

/// Book a ticket for the trip. It needs an origin, a destination and a date.
#[tool(reads = "session:trip", writes = "session:booking")]
fn book_ticket() -> Result<Trip> {
    let trip: Trip = state::session().get("trip")?.unwrap_or_default();
    let details = [
        ("origin", &trip.origin),
        ("destination", &trip.destination),
        ("date", &trip.date),
    ];
    let missing: Vec<_> = details
        .into_iter()
        .filter_map(|(name, value)| value.is_none().then_some(name))
        .collect();
    ensure!(
        missing.is_empty(),
        "cannot book yet: missing {}",
        missing.join(", ")
    );
    state::session().set("booking", &trip)?;
    Ok(trip)
}
