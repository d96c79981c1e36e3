//! Parses the command line, and hands it to the command that it names.
//!
//! The doc comments on the types that derive clap's traits, here and in each command's file, are
//! the text of `--help`.

mod args;
mod author;
mod chat;
mod context;
mod dotenv;
mod follow;
mod inspect;
mod junit;
mod logging;
mod manage;
mod reload;
mod replay;
mod run;
mod secrets;
#[cfg(feature = "serve")]
mod serve;
mod session;
mod show;
mod state;
mod terminal;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;
use std::thread::available_parallelism;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

use context::{Context, Exit};
pub use dotenv::with_dotenv;

/// Runs LLM agents whose tools are WebAssembly components.
#[derive(Parser)]
#[command(name = "toolcell", version, max_term_width = 100, after_help = EXIT_STATUS)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0; 1 if a run, call or test failed; \
    2 for bad usage or configuration; 3 if a run waits for approval.";

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Globals {
    /// The agent file [default: agent.toml]
    #[arg(short, long, global = true, value_name = "FILE")]
    agent: Option<PathBuf>,
    /// A SQLite file or postgres:// URL, in place of the agent's
    #[arg(long, global = true)]
    db: Option<String>,
    /// Print one JSON value and nothing else
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Start an agent that runs at once, with one tool and its tests
    Init(author::InitArgs),
    /// Send the agent one message
    Run(run::RunArgs),
    /// Talk with the agent, seeing each call and what it changed
    Chat(run::Conversation),
    /// Continue an interrupted or waiting run
    Resume(run::ResumeArgs),
    /// Read and change stored state
    #[command(subcommand)]
    State(state::Command),
    /// List, show, copy and delete sessions
    #[command(subcommand)]
    Session(session::Command),
    /// Delete a user's data
    #[command(subcommand)]
    User(session::UserCommand),
    /// Run one tool alone, with state in memory
    Call(inspect::CallArgs),
    /// Show a plugin's tools and what they ask for
    Inspect(inspect::InspectArgs),
    /// Start a plugin
    New(author::NewArgs),
    /// Build a plugin's folder as its plugin.wasm
    Build(author::BuildArgs),
    /// Build plugins and run their test files
    Test(test::TestArgs),
    /// Add a plugin or an MCP server to the agent file, pinned and with the grants that you accept
    Add(manage::AddArgs),
    /// Take a plugin or an MCP server out of the agent file
    Remove(manage::RemoveArgs),
    /// Check the agent file, its plugins and MCP servers, its model's key and its database
    Check,
    /// Publish a plugin to an OCI registry
    #[cfg(feature = "oci")]
    Push(manage::PushArgs),
    /// Run a session's recorded calls again, and show what differs
    Replay(replay::ReplayArgs),
    /// Offer the agent's tools to an MCP client, on standard input and output
    #[cfg(feature = "serve")]
    Mcp(run::Caller),
    /// Serve the HTTP API, MCP and the inspector page
    #[cfg(feature = "serve")]
    Serve(serve::ServeArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in `args`, whose first item is the program's name, and returns its exit status.
pub fn run_command_line(args: Vec<OsString>) -> u8 {
    let Cli { globals, command } = Cli::parse_from(args);
    let context = Context::new(globals);
    let _logging = logging::start(&context.terminal);

    let outcome = run_to_end(&context, command);
    context.terminal.clear_spinner();
    let exit = match outcome {
        Ok(exit) => exit,
        Err(error) => context.report_failure(&error),
    };
    exit as u8
}

fn run_to_end(context: &Context, command: Command) -> Result<Exit> {
    let runtime = runtime_for(&command)?;
    let outcome = runtime.block_on(dispatch(context, command));
    #[cfg(feature = "mcp")]
    runtime.block_on(toolcell::wait_for_mcp_sessions_to_end());
    // A thread may still be waiting for standard input, so the wait for threads is kept short.
    runtime.shutdown_timeout(Duration::from_millis(100));
    outcome
}

/// How many of one message's calls can compute at the same moment, outside a server.
const MAX_WORKERS_FOR_ONE_RUN: usize = 4;

/// Chooses the runtime that a command runs on.
///
/// Only a server has work for a thread on every core. The main thread, which prints, is never a
/// worker, so a slow reader of the output holds up neither a run nor the renewal of a lease.
fn runtime_for(command: &Command) -> std::io::Result<Runtime> {
    match command {
        #[cfg(feature = "serve")]
        Command::Mcp(_) | Command::Serve(_) => Runtime::new(),
        _ => Builder::new_multi_thread()
            .worker_threads(available_parallelism()?.get().min(MAX_WORKERS_FOR_ONE_RUN))
            .enable_all()
            .build(),
    }
}

async fn dispatch(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::Init(args) => author::init(context, &args),
        Command::Run(args) => run::run(context, args).await,
        Command::Chat(args) => chat::chat(context, args).await,
        Command::Resume(args) => run::resume(context, args).await,
        Command::State(command) => state::run(context, command).await,
        Command::Session(command) => session::run(context, command).await,
        Command::User(command) => session::user(context, command).await,
        Command::Call(args) => inspect::call(context, args).await,
        Command::Inspect(args) => inspect::inspect(context, args).await,
        Command::New(args) => author::new(context, &args),
        Command::Build(args) => author::build(context, args).await,
        Command::Test(args) => test::test(context, args).await,
        Command::Add(args) => manage::add(context, args).await,
        Command::Remove(args) => manage::remove(context, &args),
        Command::Check => manage::check(context).await,
        #[cfg(feature = "oci")]
        Command::Push(args) => manage::push(context, args).await,
        Command::Replay(args) => replay::replay(context, args).await,
        #[cfg(feature = "serve")]
        Command::Mcp(args) => serve::mcp(context, args).await,
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::serve(context, args).await,
        Command::Completions { shell } => completions(context, shell),
    }
}

fn completions(context: &Context, shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolcell", &mut script);
    let script = String::from_utf8(script)?;
    context.print(&script, || script.clone())?;
    Ok(Exit::Success)
}
