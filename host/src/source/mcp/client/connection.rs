//! One process of a server, or one HTTP session with it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use rmcp::service::{
    ClientCacheConfig, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use tokio::time::timeout;

use super::address::{Address, Place};
use super::fault::{Failure, Fault};
use super::handler::Handler;
use super::http::{self, OpenSession};
use super::listing::Listing;
use super::process::Process;

/// How long after it has listed its tools a server is taken to be there still, with the same ones.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// How long a server has to list its tools, when there is little reason to think that it is only busy.
pub(super) const QUICK_ANSWER: Duration = Duration::from_secs(5);

type Service = RunningService<RoleClient, Handler>;

/// The handshake, and the first listing of the tools.
type Greeting = BoxFuture<'static, Result<(Service, Listing), Fault>>;

pub(super) struct Connection {
    service: Service,
    /// The most that its list of tools may have.
    max_bytes: usize,
    pub process: Option<Process>,
    /// When it last listed its tools. A request that fails clears this.
    listed_at: Mutex<Option<Instant>>,
    /// Whether a call has timed out since then.
    may_be_stuck: AtomicBool,
}

impl Connection {
    /// Starts or reaches the server, and lists its tools.
    ///
    /// `initialize` is tried first, and the revisions that lack it only if that is refused. In the
    /// other order, some older servers would crash, and a slow start would look like an old server.
    pub async fn open(name: &str, address: &Address) -> Result<(Self, Listing), Failure> {
        let first = match Self::open_by(ClientLifecycleMode::Initialize, name, address).await {
            Err(failure) if failure.was_refused => failure,
            outcome => return outcome,
        };
        let second = Self::open_by(without_initialize(), name, address).await;
        second.map_err(|second| first.followed_by(&second))
    }

    async fn open_by(
        lifecycle: ClientLifecycleMode,
        name: &str,
        address: &Address,
    ) -> Result<(Self, Listing), Failure> {
        let limit = address.start_timeout;
        let (greeting, process) = reach(lifecycle, name, address)?;
        let fault = match timeout(limit, greeting).await {
            Ok(Ok((service, listing))) => {
                let connection = Self {
                    service,
                    max_bytes: address.max_message_bytes,
                    process,
                    listed_at: Mutex::new(Some(Instant::now())),
                    may_be_stuck: AtomicBool::new(false),
                };
                return Ok((connection, listing));
            }
            Ok(Err(fault)) => fault,
            Err(_) => Fault::SlowStart(limit),
        };
        Err(Failure::new(&fault, process.as_ref(), address).await)
    }

    pub fn has_announced_change(&self) -> bool {
        let handler = self.service.service();
        handler.announced_change.load(Ordering::Relaxed)
    }

    /// Whether a call may be sent without first listing the tools again.
    pub fn is_fresh(&self) -> bool {
        let listed_at = *self.listed_at.lock();
        listed_at.is_some_and(|time| time.elapsed() < FRESH_FOR)
            && !self.has_announced_change()
            && !self.service.is_transport_closed()
    }

    /// Lists the tools again. `None` means that the connection is of no more use.
    pub async fn list_again(&self, mut patience: Duration) -> Option<Listing> {
        // Replacing a busy process would lose what it holds in memory, so it is given longer. An HTTP
        // server that has forgotten the session may refuse in a way that rmcp takes for silence.
        if self.process.is_none() || self.may_be_stuck.load(Ordering::Relaxed) {
            patience = patience.min(QUICK_ANSWER);
        }
        *self.listed_at.lock() = None;
        let listing = list(&self.service, self.max_bytes);
        let listing = timeout(patience, listing).await.ok()?.ok()?;
        *self.listed_at.lock() = Some(Instant::now());
        self.may_be_stuck.store(false, Ordering::Relaxed);
        Some(listing)
    }

    /// Sends a call, once. If it times out or the future is dropped, the server is told to cancel it.
    pub async fn call(
        &self,
        request: CallToolRequestParams,
        limit: Duration,
    ) -> Result<CallToolResponse, Fault> {
        // rmcp's `call_tool` would send it again whenever the server asked for more input.
        let fault = match timeout(limit, self.service.peer().call_tool_once(request)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => Fault::from(error),
            Err(_) => {
                self.may_be_stuck.store(true, Ordering::Relaxed);
                Fault::TimedOut(limit)
            }
        };
        *self.listed_at.lock() = None;
        Err(fault)
    }
}

/// The revisions that have no `initialize`, newest first.
fn without_initialize() -> ClientLifecycleMode {
    let known = ProtocolVersion::KNOWN_VERSIONS.iter().rev();
    let newer = known.filter(|version| !version.has_initialize());
    ClientLifecycleMode::Discover {
        preferred_versions: newer.cloned().collect(),
    }
}

/// Starts the server's process, or makes a client for its URL.
fn reach(
    lifecycle: ClientLifecycleMode,
    name: &str,
    address: &Address,
) -> Result<(Greeting, Option<Process>), Failure> {
    let max_bytes = address.max_message_bytes;
    match &address.place {
        Place::Command(command) => {
            let (process, transport) = Process::start(name, command, address)?;
            let greeting = greet(Handler::new(None), transport, lifecycle, max_bytes);
            Ok((greeting, Some(process)))
        }
        Place::Remote(remote) => {
            let transport = http::transport(remote, max_bytes)?;
            let handler = Handler::new(Some(OpenSession::count()));
            Ok((greet(handler, transport, lifecycle, max_bytes), None))
        }
    }
}

fn greet(
    handler: Handler,
    transport: impl Transport<RoleClient> + 'static,
    lifecycle: ClientLifecycleMode,
    max_bytes: usize,
) -> Greeting {
    Box::pin(async move {
        let service = serve_client_with_lifecycle(handler, transport, lifecycle).await?;
        // A list from rmcp's cache would prove nothing about the server.
        let no_cache = ClientCacheConfig::disabled();
        service.set_response_cache_config(no_cache).await;
        let listening = service.service().listen_for_changes(service.peer());
        // A server that is slow to agree can be used all the same.
        let _ = timeout(QUICK_ANSWER, listening).await;
        match list(&service, max_bytes).await {
            Ok(listing) => Ok((service, listing)),
            // Some servers have tools and do not say so, which is why each one is asked.
            Err(Fault::Error(_)) if !says_it_has_tools(&service) => Err(Fault::Unsuitable {
                why: "it offers no tools".into(),
                help: "an agent takes only a server's tools, and not its resources or prompts",
            }),
            Err(fault) => Err(fault),
        }
    })
}

fn says_it_has_tools(service: &Service) -> bool {
    let server = service.peer_info();
    server.is_some_and(|server| server.capabilities.tools.is_some())
}

async fn list(service: &Service, max_bytes: usize) -> Result<Listing, Fault> {
    // This comes first, so that a change during the listing is noticed later.
    let handler = service.service();
    handler.announced_change.store(false, Ordering::Relaxed);
    Listing::ask(service.peer(), max_bytes).await
}
