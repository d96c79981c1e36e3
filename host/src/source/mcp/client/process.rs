//! A server's process, which does not outlive the host.
//!
//! The server leads a process group of its own, which holds whatever it starts, as `npx` does. A
//! small shell script, the watchdog, waits on a pipe from the host and then ends that group. The
//! kernel closes the pipe however the host ends, so this works after `kill -9` too. It needs no
//! signal handler and no second copy of the host, which may be a library in another program.

use std::io::{self, PipeWriter, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::sync::SetOnce;
use tokio::time::timeout;
use tokio_util::io::InspectReader;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::address::{Address, CommandLine};
use super::fault::Failure;
use super::lines::mended;
use super::printed::Printed;
use super::secrets::Secrets;

const WATCHDOG: &str = include_str!("watchdog.sh");

/// The only variables that a server gets from the host's environment.
const INHERITED: [&str; 2] = ["PATH", "HOME"];

/// How long to wait for the exit status and last words of a server that has closed its output.
const LAST_WORDS_WAIT: Duration = Duration::from_secs(2);

type Pipes = AsyncRwTransport<RoleClient, Box<dyn AsyncRead + Send + Unpin>, ChildStdin>;

/// Dropping it stops the server.
pub(super) struct Process {
    seen: Arc<Seen>,
    _stop: DropGuard,
}

/// What the tasks that follow a process have seen of it.
#[derive(Default)]
struct Seen {
    /// What is blanked in all that is shown of its output.
    secrets: Secrets,
    printed: Mutex<Printed>,
    status: SetOnce<ExitStatus>,
    errors_ended: SetOnce<()>,
}

impl Process {
    /// It never awaits, so a server cannot be left running that the watchdog has not been told of.
    pub fn start(
        name: &str,
        command: &CommandLine,
        address: &Address,
    ) -> Result<(Self, Pipes), Failure> {
        let cannot_watch = |error: io::Error| {
            let why = format!("`/bin/sh` is needed to stop it, and cannot be run: {error}");
            Failure::plain(why, "run the server yourself, and give its `url`")
        };
        let cannot_run = |error: io::Error| cannot_run(command, &address.secrets, &error);
        let (watchdog, mut leash) = spawn_watchdog().map_err(cannot_watch)?;
        let mut server = spawn_server(command).map_err(cannot_run)?;
        if let Some(group) = server.id()
            && let Err(error) = leash.write_all(format!("{group}\n").as_bytes())
        {
            // If even this fails, the server still finds its input closed.
            let _ = server.start_kill();
            return Err(cannot_watch(error));
        }
        let (Some(input), Some(output), Some(errors)) = (
            server.stdin.take(),
            server.stdout.take(),
            server.stderr.take(),
        ) else {
            return Err(cannot_run(io::ErrorKind::BrokenPipe.into()));
        };

        let seen = Arc::new(Seen {
            secrets: address.secrets.clone(),
            ..Seen::default()
        });
        let stop = CancellationToken::new();
        tokio::spawn(read_errors(name.to_owned(), errors, seen.clone()));
        let watched = Watched {
            server,
            watchdog,
            leash,
        };
        tokio::spawn(watched.follow(stop.clone(), seen.clone()));

        let tap = seen.clone();
        let output = InspectReader::new(output, move |bytes: &[u8]| {
            tap.printed.lock().add_output(bytes);
        });
        let max_bytes = address.max_message_bytes;
        let output = Box::new(mended(output, max_bytes));
        let pipes = Pipes::new(output, input).with_max_line_length(max_bytes);
        let process = Self {
            seen,
            _stop: stop.drop_guard(),
        };
        Ok((process, pipes))
    }

    /// Waits briefly for the server to end, and for the rest of its standard error.
    pub async fn exit_status(&self) -> Option<ExitStatus> {
        let ended = async {
            self.seen.status.wait().await;
            self.seen.errors_ended.wait().await;
        };
        // A server that goes on without its output has no status to give.
        let _ = timeout(LAST_WORDS_WAIT, ended).await;
        self.seen.status.get().copied()
    }

    pub fn has_printed_noise(&self) -> bool {
        self.seen.printed.lock().has_noise()
    }

    pub fn printed(&self) -> String {
        self.seen.printed.lock().report(&self.seen.secrets)
    }
}

/// A command with no variable but those that are inherited, and with a process group of its own.
/// The group also keeps a terminal's Ctrl-C from it.
fn apart(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().process_group(0);
    for name in INHERITED {
        if let Some(value) = std::env::var_os(name) {
            command.env(name, value);
        }
    }
    command
}

/// Returns the watchdog, and the pipe that it reads.
fn spawn_watchdog() -> io::Result<(Child, PipeWriter)> {
    let (input, leash) = io::pipe()?;
    // The script is given in a variable, so that `ps` shows one short line.
    let watchdog = apart("/bin/sh".into())
        .args(["-c", r#"eval "$SCRIPT""#, "toolcell-mcp-watchdog"])
        .env("SCRIPT", WATCHDOG)
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((watchdog, leash))
}

fn spawn_server(command: &CommandLine) -> io::Result<Child> {
    // Systems differ over whether a relative path is found before or after the change of folder.
    let program = if command.program.contains('/') {
        command.folder.join(&command.program)
    } else {
        PathBuf::from(&command.program)
    };
    apart(program)
        .args(&command.args)
        .envs(&command.env)
        .current_dir(&command.folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

fn cannot_run(command: &CommandLine, secrets: &Secrets, error: &io::Error) -> Failure {
    let program = secrets.hide_in(&command.program);
    let help = if command.program.contains(' ') {
        "give the program and each of its arguments as a string of its own"
    } else {
        "install it, or give its path in `command`"
    };
    Failure::plain(format!("`{program}` cannot be run: {error}"), help)
}

/// Reads standard error to its end, so that the server is never held up by a full pipe.
async fn read_errors(name: String, mut errors: ChildStderr, seen: Arc<Seen>) {
    let mut buffer = vec![0; 8192];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        let bytes = &buffer[..length];
        seen.printed.lock().add_errors(bytes);
        tracing::debug!(
            "the MCP server `{name}` printed {:?}",
            seen.secrets.hide_in(&String::from_utf8_lossy(bytes))
        );
    }
    // Nothing else sets it.
    let _ = seen.errors_ended.set(());
}

struct Watched {
    server: Child,
    watchdog: Child,
    /// The pipe that the watchdog waits on.
    leash: PipeWriter,
}

impl Watched {
    /// Waits until the server ends or is no longer wanted, has the watchdog end what is left of its
    /// group, and reaps them both.
    async fn follow(mut self, stop: CancellationToken, seen: Arc<Seen>) {
        if let Some(Ok(status)) = stop.run_until_cancelled(self.server.wait()).await {
            // Nothing else sets it.
            let _ = seen.status.set(status);
        }
        // Closing the pipe is not enough while a fork of the host has a copy of it.
        // There is nothing more to do about an error in any of these steps.
        let _ = self.leash.write_all(b"\n");
        let _ = self.server.wait().await;
        let _ = self.watchdog.wait().await;
    }
}
