//! `chat`: one run for each line of input, with an agent that reloads when its files change.

use anyhow::{Context as _, Result, bail};
use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};
use toolcell::{Attachment, ErrorKind, Input, Progress, Session, Status};

use super::follow::follow;
use super::reload::Reloader;
use super::run::Conversation;
use super::terminal::{DIM, Terminal, is_yes, safe};
use super::{Context, Exit, show};

/// A piped line is read no further than this, which is far over the limit of a message.
const MAX_LINE_BYTES: usize = 2 << 20;

pub(super) async fn chat(context: &Context, args: Conversation) -> Result<Exit> {
    if context.globals.json {
        bail!("`chat` has no JSON form; use `run --json` for each message");
    }
    let terminal = &context.terminal;
    // A reload's spinner would draw over the line being typed.
    let builder = context.builder().progress(Progress::default());
    let agent = args.build_agent(builder).await?;
    let session = args.session(context, &agent)?;
    agent.check().await?;

    let mut reloader = Reloader::start(agent);
    let mut reader = Reader::open(terminal)?;
    terminal.say(format_args!("{DIM}session {}{DIM:#}", safe(session.id())));

    let mut any_failed = false;
    // The session with what has been attached to the next message.
    let mut with_files: Option<Session> = None;
    while let Some(message) = reader.next_message().await? {
        reloader.catch_up(terminal).await;
        if message.trim().is_empty() {
            continue;
        }
        if let Some(file) = message.strip_prefix("/attach ") {
            match read_attachment(file) {
                Ok(attachment) => {
                    terminal.say(show::attachment(&attachment));
                    let so_far = with_files.unwrap_or_else(|| session.clone());
                    with_files = Some(so_far.attach(attachment));
                }
                // A script must not go on to send its message without the file.
                Err(error) if matches!(reader, Reader::Pipe(_)) => return Err(error.into()),
                Err(error) => terminal.error(error),
            }
            continue;
        }
        let has_files = with_files.is_some();
        let sender = with_files.take().unwrap_or_else(|| session.clone());
        match take_turn(context, &sender, &mut reader, message).await {
            Ok(Status::Completed) => {}
            Ok(_) => any_failed = true,
            Err(error) if is_temporary(&error, has_files) => {
                any_failed = true;
                terminal.error(error);
            }
            Err(error) => return Err(error),
        }
    }
    // A person has seen each failure already. A script learns of them from the exit status.
    let is_piped = matches!(reader, Reader::Pipe(_));
    Ok(Exit::failed_if(any_failed && is_piped))
}

/// Reads the file that follows `/attach`. A terminal quotes the path of a file that is dropped on it.
fn read_attachment(typed: &str) -> toolcell::Result<Attachment> {
    let words = shlex::split(typed).unwrap_or_default();
    match words.as_slice() {
        [path] => Attachment::from_file(path),
        _ => Attachment::from_file(typed.trim()),
    }
}

/// Whether the next message might succeed after this error. After any other, it could not.
fn is_temporary(error: &anyhow::Error, had_files: bool) -> bool {
    match error.downcast_ref::<toolcell::Error>() {
        Some(error) if had_files && error.kind() == ErrorKind::Invalid => true,
        Some(error) => matches!(error.kind(), ErrorKind::Store | ErrorKind::Run),
        None => false,
    }
}

/// Runs one message to its end, asking about each call that needs approval.
async fn take_turn(
    context: &Context,
    session: &Session,
    reader: &mut Reader,
    message: String,
) -> Result<Status> {
    let mut input = Input::Message(message);
    loop {
        let run = follow(context, session, input).await?;
        let Some(call) = run.pending.first() else {
            return Ok(run.status);
        };
        context.terminal.say(show::pending(call));
        input = decision(&call.id, &reader.ask_approval());
    }
}

/// What a person's answer means for a waiting call. Anything but yes or no is a reason to reject it.
fn decision(call: &str, answer: &str) -> Input {
    if is_yes(answer) {
        Input::approve(call)
    } else if matches!(answer.trim().to_lowercase().as_str(), "" | "n" | "no") {
        Input::reject(call)
    } else {
        Input::reject_with(call, answer)
    }
}

/// Where the messages come from.
enum Reader {
    Person(Box<DefaultEditor>),
    Pipe(BufReader<Stdin>),
}

impl Reader {
    fn open(terminal: &Terminal) -> Result<Self> {
        if !terminal.is_interactive() {
            return Ok(Self::Pipe(BufReader::new(tokio::io::stdin())));
        }
        terminal.say(format_args!(
            "{DIM}Ctrl-C ends a run, and Ctrl-D the chat. `/attach FILE` adds an image or a PDF.{DIM:#}"
        ));
        let config = Config::builder().behavior(Behavior::PreferTerm).build();
        let editor = DefaultEditor::with_config(config)?;
        Ok(Self::Person(Box::new(editor)))
    }

    /// The next message, or `None` at the end of the input.
    async fn next_message(&mut self) -> Result<Option<String>> {
        match self {
            Self::Person(editor) => read_typed_line(editor),
            Self::Pipe(input) => tokio::select! {
                line = read_piped_line(input) => line,
                _ = tokio::signal::ctrl_c() => Ok(None),
            },
        }
    }

    /// Asks whether a call may run. A pipe cannot be asked, so its answer is blank.
    fn ask_approval(&mut self) -> String {
        let Self::Person(editor) = self else {
            return String::new();
        };
        let answer = editor.readline("  Allow it? [y/N] (or say why not) ");
        answer.unwrap_or_default()
    }
}

fn read_typed_line(editor: &mut DefaultEditor) -> Result<Option<String>> {
    match editor.readline("> ") {
        Ok(line) => {
            editor.add_history_entry(&line)?;
            Ok(Some(line))
        }
        // Ctrl-C at the prompt only throws the line away.
        Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
        Err(ReadlineError::Eof) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

async fn read_piped_line(input: &mut BufReader<Stdin>) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let length = input
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut bytes)
        .await
        .context("cannot read standard input")?;
    if length == 0 {
        return Ok(None);
    }
    if length == MAX_LINE_BYTES {
        bail!("the message is over the limit of 1 MiB");
    }
    let (line, is_malformed) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
    if is_malformed {
        bail!("standard input is not UTF-8 text\n  help: save it as UTF-8");
    }
    Ok(Some(line.trim_end_matches(['\r', '\n']).to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_yes_approves_and_a_sentence_is_a_reason() {
        assert_eq!(decision("c", "y"), Input::approve("c"));
        assert_eq!(decision("c", ""), Input::reject("c"));
        assert_eq!(decision("c", " No "), Input::reject("c"));
        let reason = "yes, but tomorrow";
        assert_eq!(decision("c", reason), Input::reject_with("c", reason));
    }
}
