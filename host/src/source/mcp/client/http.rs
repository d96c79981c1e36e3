//! Streamable HTTP, with everything turned off that could send a call twice.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::sync::watch;

use super::address::Remote;
use super::fault::Failure;
use crate::error::root_cause;
use crate::source::plugin::is_local;

/// The most calls that wait for the start of their answers at once. Every session's calls count.
const MAX_REQUESTS: usize = 1024;

/// How long a process that is about to end waits for servers to hear that its sessions are over.
const GOODBYE_WAIT: Duration = Duration::from_secs(2);

/// It has a receiver for each open session, and is never sent anything.
static SESSIONS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Counts one session as open until it is dropped.
pub(super) struct OpenSession {
    _receiver: watch::Receiver<()>,
}

impl OpenSession {
    pub fn count() -> Self {
        Self {
            _receiver: SESSIONS.subscribe(),
        }
    }
}

/// Waits briefly until every session with an MCP server has been ended.
///
/// Dropping an agent ends its sessions in the background. A process that exits at once cuts that
/// short, and the servers then keep those sessions until they expire.
pub async fn wait_for_mcp_sessions_to_end() {
    // There is nothing more to do about a server that does not answer.
    let _ = tokio::time::timeout(GOODBYE_WAIT, SESSIONS.closed()).await;
}

pub(super) fn transport(
    remote: &Remote,
    max_message_bytes: usize,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Failure> {
    // An answer that breaks off is resumed with a GET, which does not repeat the call.
    let mut resumption = ExponentialBackoff::default();
    resumption.max_times = Some(3);
    resumption.base_duration = Duration::from_millis(250);

    let mut config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str())
        .custom_headers(remote.headers.clone())
        .max_concurrent_requests(MAX_REQUESTS)
        .max_json_response_size(max_message_bytes)
        .max_sse_event_size(max_message_bytes)
        // Otherwise rmcp answers a 404 by making a new session and sending the call again.
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(resumption);
    let client = client(remote)?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn client(remote: &Remote) -> Result<reqwest::Client, Failure> {
    let mut builder = reqwest::Client::builder()
        // A redirect would send the call again, and could carry the headers to another host.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("toolcell/", env!("CARGO_PKG_VERSION")));
    if is_local(&remote.url) {
        builder = builder.no_proxy();
    }
    if remote.url.scheme() == "http" {
        // Plain HTTP need not wait for the system's certificates to be loaded.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        let why = format!("HTTPS cannot be set up: {}", root_cause(&error));
        Failure::plain(why, "install the system's certificates")
    })
}
