//! `run` and `resume`, and the options that `chat` and `mcp` share with them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use toolcell::{Agent, AgentBuilder, Attachment, Input, Json, Run, Session, Status};

use super::args::{Assignment, text_or_stdin};
use super::follow::follow;
use super::secrets::SecretArgs;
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
    #[command(flatten)]
    pub(super) secrets: SecretArgs,
}

#[derive(clap::Args)]
pub struct RequestLog {
    /// Append the body of each model request to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    log_requests: Option<PathBuf>,
}

impl RequestLog {
    pub(super) fn add_to(&self, builder: AgentBuilder) -> AgentBuilder {
        match &self.log_requests {
            Some(path) => builder.log_requests(path),
            None => builder,
        }
    }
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
    #[command(flatten)]
    request_log: RequestLog,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    conversation: Conversation,
    /// An image or a PDF to send with the message
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// What to say; `-` reads standard input
    message: String,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The session whose run is open
    #[arg(long, value_name = "ID")]
    session: String,
    #[command(flatten)]
    request_log: RequestLog,
    /// Let the waiting call with this id run
    #[arg(long, value_name = "CALL", conflicts_with = "reject")]
    approve: Option<String>,
    /// With --approve, run the call with these arguments instead
    #[arg(
        long,
        value_name = "JSON",
        requires = "approve",
        conflicts_with = "reject"
    )]
    args: Option<Json>,
    /// Refuse the waiting call with this id
    #[arg(long, value_name = "CALL")]
    reject: Option<String>,
    /// With --reject, tell the model why
    #[arg(
        long,
        value_name = "TEXT",
        requires = "reject",
        conflicts_with = "approve"
    )]
    reason: Option<String>,
    #[command(flatten)]
    secrets: SecretArgs,
}

impl Caller {
    /// The session that these options name, with their user and context.
    pub(super) fn session(&self, agent: &Agent) -> Session {
        let mut session = match &self.session {
            Some(id) => agent.session(id),
            None => agent.new_session(),
        };
        if let Some(user) = &self.user {
            session = session.user(user);
        }
        let mut context = BTreeMap::new();
        for Assignment { key, value } in &self.context {
            let name = key.strip_prefix("context:").unwrap_or(key);
            context.insert(name, value);
        }
        session.context(&context)
    }
}

impl Conversation {
    /// Builds the agent, with the model that these options choose.
    pub(super) async fn build_agent(&self, mut builder: AgentBuilder) -> Result<Agent> {
        if let Some(model) = &self.model {
            builder = builder.choose_model(model);
        }
        Ok(self.request_log.add_to(builder).build().await?)
    }

    /// The caller's session, with the secrets and state that these options give.
    pub(super) fn session(&self, context: &Context, agent: &Agent) -> Result<Session> {
        let secrets = self.caller.secrets.read(context)?;
        let mut session = secrets.give_to(self.caller.session(agent));
        for Assignment { key, value } in &self.state {
            session = session.state(key, value);
        }
        Ok(session)
    }
}

pub(super) async fn run(context: &Context, args: RunArgs) -> Result<Exit> {
    let message = text_or_stdin(args.message)?;
    let conversation = args.conversation;
    let agent = conversation.build_agent(context.builder()).await?;
    let mut session = conversation.session(context, &agent)?;
    for attachment in Attachment::collect(args.attach.iter().map(Attachment::from_file))? {
        session = session.attach(attachment);
    }
    let run = follow(context, &session, message.into()).await?;

    let is_new_session = conversation.caller.session.is_none();
    // A run whose model never answered leaves no session.
    let is_stored = run.error.is_none() || !run.steps.is_empty();
    if is_new_session && is_stored {
        let id = safe(session.id());
        context.terminal.say(format!("{DIM}session {id}{DIM:#}"));
    }
    report_run(context, &run, &conversation.caller.secrets)
}

pub(super) async fn resume(context: &Context, args: ResumeArgs) -> Result<Exit> {
    let input = if let Some(call) = args.approve {
        match args.args {
            Some(arguments) => Input::approve_with(call, arguments),
            None => Input::approve(call),
        }
    } else if let Some(call) = args.reject {
        Input::reject_with(call, args.reason.unwrap_or_default())
    } else {
        Input::Resume
    };
    let agent = args.request_log.add_to(context.builder()).build().await?;
    let secrets = args.secrets.read(context)?;
    let session = secrets.give_to(agent.session(args.session));
    let run = follow(context, &session, input).await?;
    report_run(context, &run, &args.secrets)
}

/// Prints a run under `--json`, says how to decide each waiting call, and chooses the exit status.
fn report_run(context: &Context, run: &Run, secrets: &SecretArgs) -> Result<Exit> {
    context.print_if_json(run)?;
    for call in &run.pending {
        if run.standalone {
            let pending = show::pending(call);
            context
                .terminal
                .say(format_args!("{pending}\n  its caller answers it"));
            continue;
        }
        let resume = resume_command(context, &run.session) + &secrets.as_typed();
        let id = show::quoted(&call.id);
        context.terminal.say(format_args!(
            "{}\n  to allow it: {resume} --approve {id}\n  to refuse it: {resume} --reject {id}",
            show::pending(call)
        ));
    }
    match run.status {
        Status::Completed => Ok(Exit::Success),
        Status::Waiting => Ok(Exit::Waiting),
        _ => Ok(Exit::Failed),
    }
}

/// The command that resumes a session, with the common options that this command was given.
fn resume_command(context: &Context, session: &str) -> String {
    let mut command = String::from("toolcell");
    if let Some(file) = &context.globals.agent {
        command += &format!(" -a {}", show::quoted(&file.to_string_lossy()));
    }
    if context.globals.db.is_some() {
        // The value is left out, since a database's URL may hold a password.
        command += " --db …";
    }
    format!("{command} resume --session {}", show::quoted(session))
}
