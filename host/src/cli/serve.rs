//! `serve` and `mcp`: the commands that keep an agent running for clients.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use toolcell::{Agent, Progress, Server, Watch, serve_mcp_stdio};

use super::args::age;
use super::reload::report_reload;
use super::run::{Caller, RequestLog};
use super::terminal::Terminal;
use super::{Context, Exit};

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// How long a call on standard I/O waits for a session that another process is using.
const MCP_MAX_WAIT: Duration = Duration::from_mins(5);

#[derive(clap::Args)]
#[command(
    after_help = "TOOLCELL_TOKEN sets the bearer token, which any address but loopback needs."
)]
pub struct ServeArgs {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8700")]
    listen: String,
    /// A name by which clients reach the server, besides localhost and its addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Answer 429 while this many requests and runs are in progress
    #[arg(
        long,
        value_name = "N",
        default_value_t = 2048,
        value_parser = clap::value_parser!(u32).range(1..=1 << 20)
    )]
    max_requests: u32,
    /// When stopping, let runs go on for this long, and then leave them open
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = age)]
    grace: Duration,
    /// Answer 429 to a request that has waited this long for its session
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = age)]
    max_wait: Duration,
    /// Close a connection whose client has neither sent a request nor read for this long
    #[arg(long, value_name = "TIME", default_value = "75s", value_parser = age)]
    idle_timeout: Duration,
    /// Past this many MCP protocol sessions, end the one that has gone unused for longest
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    max_mcp_sessions: u32,
    /// Keep idle MCP protocol sessions, and the sessions of calls that name none, for this long
    #[arg(long, value_name = "TIME", default_value = "1d", value_parser = age)]
    mcp_expiry: Duration,
    /// A model in place of the agent's
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    #[command(flatten)]
    request_log: RequestLog,
}

pub(super) async fn serve(context: &Context, args: ServeArgs) -> Result<Exit> {
    let terminal = &context.terminal;
    let cannot_listen = || format!("cannot listen on `{}`", args.listen);
    let mut addresses = tokio::net::lookup_host(&args.listen)
        .await
        .with_context(cannot_listen)?;
    let address = addresses.next().with_context(cannot_listen)?;

    let mut builder = args.request_log.add_to(context.builder());
    if let Some(model) = &args.model {
        builder = builder.choose_model(model);
    }
    let agent = builder.build().await?;
    let server = new_server(&agent, &args);
    server.check(address)?;
    agent.check().await?;
    // This migrates the database if that is needed, so that no request has to wait for it.
    agent.ping().await?;

    // Each run holds a connection to its client and one to the model. The usual limit of 1,024 open
    // files would not allow for that. If the hard limit is too low, the server takes fewer requests.
    let open_files = u64::from(args.max_requests) * 4 + 1024;
    if let Err(error) = raise_open_file_limit(open_files) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let listener = listen(address).with_context(cannot_listen)?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let _watch = watch(&agent, terminal);
    let bound_address = listener.local_addr()?;
    terminal.write_stderr(format_args!("listening on http://{bound_address}\n"));

    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        terminal.say("stopping, once the runs in progress have ended");
    };
    server.serve(listener, stop).await?;
    Ok(Exit::Success)
}

fn new_server(agent: &Agent, args: &ServeArgs) -> Server {
    let token = std::env::var("TOOLCELL_TOKEN").unwrap_or_default();
    let mut server = Server::new(agent.clone())
        .token(token)
        .max_requests(args.max_requests)
        .grace(args.grace)
        .max_wait(args.max_wait)
        .idle_timeout(args.idle_timeout)
        .max_mcp_sessions(args.max_mcp_sessions)
        .mcp_expiry(args.mcp_expiry);
    for name in &args.allow_host {
        server = server.allow_host(name);
    }
    server
}

/// Raises this process's limit to `wanted`, or as near to that as the hard limit allows.
fn raise_open_file_limit(wanted: u64) -> io::Result<()> {
    // In both the soft and the hard limit, `None` means that there is no limit.
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < allowed) {
        limit.current = Some(allowed);
        setrlimit(Resource::Nofile, limit)?;
    }
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn mcp(context: &Context, caller: Caller) -> Result<Exit> {
    let builder = context
        .builder()
        .progress(Progress::default())
        .without_model();
    let terminal = context.terminal.clone();
    let secrets = caller.secrets.read(context)?;
    // The agent loads while the server is already running. Its watch is sent into this channel,
    // which keeps the watch alive until the server has stopped.
    let (watch_sender, _watch_holder) = oneshot::channel();
    let load_session = async move {
        let agent = builder.build().await?;
        // Sending fails only once the server has stopped.
        let _ = watch_sender.send(watch(&agent, &terminal));
        Ok(secrets.give_to(caller.session(&agent.max_wait(MCP_MAX_WAIT))))
    };
    serve_mcp_stdio(load_session).await?;
    Ok(Exit::Success)
}

/// Reloads the agent whenever its files change, and says so, until the result is dropped.
fn watch(agent: &Agent, terminal: &Terminal) -> Watch {
    let watched = agent.clone();
    let terminal = terminal.clone();
    agent.watch(move |outcome| report_reload(&terminal, &watched, outcome))
}
