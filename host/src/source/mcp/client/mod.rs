//! Keeps one MCP server ready for calls, and knows which tools it has.
//!
//! A call is sent at most once, so all recovery comes before it. A connection that has been idle
//! is first asked for its tools again, which is safe to repeat. That finds a dead process, a
//! session that has expired, and tools that have changed.

mod address;
mod connection;
mod fault;
mod handler;
mod http;
mod lines;
mod listing;
mod mount;
mod printed;
mod process;
mod secrets;
mod tool;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use self::address::Address;
use self::connection::{Connection, QUICK_ANSWER};
pub use self::http::wait_for_mcp_sessions_to_end;
use self::listing::Listing;
use crate::error::{Error, Result};
use crate::types::{CallError, CallErrorKind};

pub(super) struct Client {
    name: String,
    address: Address,
    /// It is held while a connection is checked or made, but not during a call. A connection that is
    /// replaced stays open until its own calls have ended.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// The tools that the server listed last.
    listing: Mutex<Arc<Listing>>,
    /// Whether `listing` has changed since the agent last asked.
    has_changed: AtomicBool,
}

impl Client {
    /// Starts the server. The error holds what it printed.
    async fn start(name: &str, address: Address) -> Result<Self> {
        let (connection, listing) = Connection::open(name, &address).await.map_err(|failure| {
            let message = format!("{}{}", cannot_start(name, &failure.why), failure.printed);
            Error::config(message).help(failure.help)
        })?;
        Ok(Self {
            name: name.to_owned(),
            address,
            connection: tokio::sync::Mutex::new(Some(Arc::new(connection))),
            listing: Mutex::new(Arc::new(listing)),
            has_changed: AtomicBool::new(false),
        })
    }

    fn listing(&self) -> Arc<Listing> {
        self.listing.lock().clone()
    }

    fn keep(&self, listing: Listing) {
        let mut latest = self.listing.lock();
        if latest.digest != listing.digest {
            *latest = Arc::new(listing);
            self.has_changed.store(true, Ordering::Relaxed);
        }
    }

    /// A connection that has lately answered, which may mean starting the server again.
    /// `patience` is how long a server that is busy with other calls may take to answer.
    async fn ready(&self, patience: Duration) -> Result<Arc<Connection>, CallError> {
        let longest_wait = patience.saturating_add(self.address.start_timeout);
        let Ok(mut current) = timeout(longest_wait, self.connection.lock()).await else {
            let message = cannot_start(&self.name, "it is not answering");
            return Err(CallError::new(CallErrorKind::Timeout, message));
        };
        if let Some(connection) = current.clone() {
            if connection.is_fresh() {
                return Ok(connection);
            }
            if let Some(listing) = connection.list_again(patience).await {
                self.keep(listing);
                return Ok(connection);
            }
        }

        *current = None;
        match Connection::open(&self.name, &self.address).await {
            Ok((connection, listing)) => {
                self.keep(listing);
                Ok(current.insert(Arc::new(connection)).clone())
            }
            Err(failure) => {
                let message = cannot_start(&self.name, &failure.why);
                tracing::warn!("{message}{}", failure.printed);
                Err(CallError::new(CallErrorKind::Trap, message))
            }
        }
    }

    /// Whether the server's tools have changed since this was last asked. It lists them only if
    /// the server has announced a change, and never starts the server.
    async fn has_new_tools(&self) -> bool {
        if let Ok(current) = self.connection.try_lock()
            && let Some(connection) = &*current
            && connection.has_announced_change()
            && let Some(listing) = connection.list_again(QUICK_ANSWER).await
        {
            self.keep(listing);
        }
        self.has_changed.swap(false, Ordering::Relaxed)
    }
}

fn cannot_start(name: &str, why: &str) -> String {
    format!("cannot use the MCP server `{name}`: {why}")
}
