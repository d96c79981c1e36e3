//! `inspect` and `call`: the commands that use a plugin with no agent around it.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use toolcell::{CallError, CallErrorKind, Harness, Json, Plugin};

use super::args::{Assignment, text_or_stdin};
use super::secrets::SecretArgs;
use super::show::{self, Detail};
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A component or a source file, a plugin's folder, an https:// URL or an oci:// reference
    plugin: String,
}

#[derive(clap::Args)]
#[command(
    after_help = "The tool is granted the state that it asks for, and no network. \
                  With -a, the agent's grants and rules apply instead."
)]
pub struct CallArgs {
    /// A component, a source file or a plugin's folder; with -a, also the name of a plugin or an MCP server
    plugin: PathBuf,
    tool: String,
    /// A JSON object; `-` reads standard input
    #[arg(default_value = "{}")]
    args: String,
    /// A value to start with, in any scope: KEY=TEXT or KEY:=JSON
    #[arg(long, value_name = "K=V")]
    state: Vec<Assignment>,
    /// Run the tool even if the agent says that it needs approval
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    secrets: SecretArgs,
}

pub(super) async fn inspect(context: &Context, args: InspectArgs) -> Result<Exit> {
    let plugin = Plugin::open(&args.plugin, &context.terminal.progress()).await?;
    context.print(&plugin, || show::plugin(&plugin, Detail::Full))?;
    Ok(Exit::Success)
}

pub(super) async fn call(context: &Context, args: CallArgs) -> Result<Exit> {
    let arguments: Json = text_or_stdin(args.args)?
        .parse()
        .context("the arguments are unusable")?;
    let mut harness = if context.globals.agent.is_some() {
        Harness::live(context.builder(), &args.plugin).await?
    } else {
        Harness::load_with_progress(&args.plugin, &context.terminal.progress()).await?
    };
    harness.approve(args.approve);
    args.secrets.read(context)?.give_to_harness(&mut harness);
    for Assignment { key, value } in args.state {
        harness.try_set(key.parse()?, value)?;
    }

    let call = harness.call(&args.tool, arguments).await;
    if context.globals.json {
        context.terminal.print_json(&call)?;
    } else if let Some(error) = &call.error {
        report_call_error(context, error);
    } else {
        context.terminal.print_json(&call.result)?;
    }
    for line in show::changes_and_logs(&call) {
        context.terminal.say(line);
    }
    Ok(Exit::failed_if(!call.ok))
}

fn report_call_error(context: &Context, error: &CallError) {
    // With no agent there are no hooks, so the only thing that can be rejected is an HTTP request.
    let lacks_network = error.kind == CallErrorKind::Rejected && context.globals.agent.is_none();
    if lacks_network {
        let help = "a tool alone has no network; give `-a FILE` to use an agent's grants";
        context.terminal.error(format!("{error}\n  help: {help}"));
    } else {
        context.terminal.error(error);
    }
}
