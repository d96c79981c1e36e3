//! Support tickets: drafted in a session, stamped with the caller's context, and kept for the user.
//!
//! The agent file must give `user:tickets` the `append` reducer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Context, Result, state, tool};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ticket {
    tenant: String,
    /// The user's time zone, if the caller gave one.
    timezone: Option<String>,
    text: String,
    escalated: bool,
}

/// Save the draft of a support ticket, in place of any earlier draft.
#[tool(writes = "session:draft")]
fn save_draft(
    /// The user's problem.
    text: String,
) -> Result<String> {
    state::session().set("draft", &text)?;
    Ok(text)
}

/// Mark the ticket being drafted as needing a person's urgent attention.
#[tool(writes = "session:escalated")]
fn escalate(
    /// Why it is urgent.
    reason: String,
) -> Result<String> {
    state::session().set("escalated", &true)?;
    Ok(format!("escalated: {reason}"))
}

/// Submit the draft as a ticket.
#[tool(
    reads = ["context:tenant_id", "context:timezone"],
    writes = ["session:draft", "session:escalated", "user:tickets"],
)]
fn submit_ticket() -> Result<Ticket> {
    let (session, context) = (state::session(), state::context());
    let (draft, tenant) = (session.get("draft")?, context.get("tenant_id")?);
    let ticket = Ticket {
        text: draft.context("there is no draft; save one first")?,
        tenant: tenant.context("the caller gave no tenant_id")?,
        timezone: context.get("timezone")?,
        escalated: session.get("escalated")?.unwrap_or(false),
    };
    state::user().set("tickets", &[&ticket])?;
    session.delete("draft")?;
    session.delete("escalated")?;
    Ok(ticket)
}

/// List the tickets that the user has submitted, oldest first.
#[tool(reads = "user:tickets", read_only)]
fn list_tickets() -> Result<Vec<Ticket>> {
    Ok(state::user().get("tickets")?.unwrap_or_default())
}
