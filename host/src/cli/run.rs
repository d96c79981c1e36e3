//! `run` and `resume`.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::StreamExt;
use toolcell::{Agent, AgentBuilder, Event, Input, Run, Session, Status};

use super::args::{Assignment, text_or_stdin};
use super::terminal::{DIM, safe};
use super::{Context, Exit, show};

#[derive(clap::Args)]
pub struct Caller {
    /// The session to continue [default: a new one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The user that the session belongs to
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// A context value: KEY=TEXT or KEY:=JSON
    #[arg(long, value_name = "K=V")]
    context: Vec<Assignment>,
}

#[derive(clap::Args)]
pub struct Conversation {
    #[command(flatten)]
    caller: Caller,
    /// A `run:` key, or a session key for this run only: KEY=TEXT or KEY:=JSON
    #[arg(long, value_name = "K=V")]
    state: Vec<Assignment>,
    /// A model in place of the agent's
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    conversation: Conversation,
    /// What to say; `-` reads standard input
    message: String,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The session whose run is open
    #[arg(long, value_name = "ID")]
    session: String,
    /// Let the waiting call with this id run
    #[arg(long, value_name = "CALL", conflicts_with = "reject")]
    approve: Option<String>,
    /// Refuse the waiting call with this id
    #[arg(long, value_name = "CALL")]
    reject: Option<String>,
}

impl Caller {
    pub(super) fn session(&self, agent: &Agent) -> Session {
        let session = self.session.as_ref().map_or_else(|| agent.new_session(), |id| agent.session(id));
        let context: BTreeMap<_, _> = self
            .context
            .iter()
            .map(|given| (given.key.strip_prefix("context:").unwrap_or(&given.key), &given.value))
            .collect();
        self.user.iter().fold(session, Session::user).context(&context)
    }
}

impl Conversation {
    pub(super) async fn open(&self, builder: AgentBuilder) -> Result<(Agent, Session)> {
        let agent = self.model.iter().fold(builder, AgentBuilder::choose_model).build().await?;
        let session = self.caller.session(&agent);
        Ok((agent, self.state.iter().fold(session, |session, given| session.state(&given.key, &given.value))))
    }
}

pub(super) async fn run(context: &Context, args: RunArgs) -> Result<Exit> {
    let message = text_or_stdin(args.message)?;
    let (_, session) = args.conversation.open(context.builder()).await?;
    let run = follow(context, &session, message.into()).await?;
    // A run whose model never answered leaves no session.
    if args.conversation.caller.session.is_none() && (run.error.is_none() || !run.steps.is_empty()) {
        context.terminal.say(format_args!("{DIM}session {}{DIM:#}", safe(session.id())));
    }
    conclude(context, &run)
}

pub(super) async fn resume(context: &Context, args: ResumeArgs) -> Result<Exit> {
    let input = args.approve.map(Input::approve).or(args.reject.map(Input::reject)).unwrap_or(Input::Resume);
    let session = context.builder().build().await?.session(args.session);
    conclude(context, &follow(context, &session, input).await?)
}

/// Runs, showing text and calls as they come. Ctrl-C cancels the run.
pub(super) async fn follow(context: &Context, session: &Session, input: Input) -> Result<Run> {
    let terminal = &context.terminal;
    let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let mut events = session.stream(input);
    let (mut mid_line, mut is_new_step, mut streamed, mut written) = (false, false, false, Ok(()));
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            _ = interrupts.recv() => {
                events.canceller().cancel();
                continue;
            }
        };
        // The run goes on even if nobody is reading.
        let mut write =
            |text: &str| written = std::mem::replace(&mut written, Ok(())).and_then(|()| terminal.text(text));
        match event {
            Some(_) if context.globals.json => {}
            Some(Event::Text(text)) => {
                if std::mem::take(&mut is_new_step) && mid_line {
                    write("\n");
                }
                (mid_line, streamed) = (!text.ends_with('\n'), true);
                write(&text);
            }
            // The answer's line ends only once the run is stored, since a reader takes that for "done".
            Some(Event::Step(_)) => is_new_step = true,
            Some(Event::CallFinished(call)) => terminal.say(show::call(&call)),
            _ if std::mem::take(&mut mid_line) => write("\n"),
            Some(_) => {}
            None => break,
        }
    }
    let run = events.finish().await?;
    written?;
    if run.output.is_some() && !streamed && !context.globals.json {
        terminal.text(&(run.text() + "\n"))?;
    }
    run.error.iter().for_each(|error| terminal.error(error));
    Ok(run)
}

fn conclude(context: &Context, run: &Run) -> Result<Exit> {
    if context.globals.json {
        context.terminal.json(run)?;
    }
    for call in &run.pending {
        let agent = context
            .globals
            .agent
            .as_ref()
            .map(|file| format!(" -a {}", show::quoted(&file.to_string_lossy())))
            .unwrap_or_default();
        let db = if context.globals.db.is_some() { " --db …" } else { "" };
        let resume = format!("toolcell{agent}{db} resume --session {}", show::quoted(&run.session));
        context.terminal.say(format_args!(
            "{}\n  to allow it: {resume} --approve {id}\n  to refuse it: {resume} --reject {id}",
            show::pending(call),
            id = show::quoted(&call.id)
        ));
    }
    Ok(if run.status == Status::Waiting { Exit::Waiting } else { Exit::unless(run.status != Status::Completed) })
}
