//! `add`, `remove`, `check` and `push`: the commands that manage and publish an agent's plugins.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;
use toolcell::{Agent, AgentFile, McpSettings, Plugin, PluginInfo, ToolSpec};

use super::show::{self, Detail};
use super::terminal::{NOTE, Terminal, is_yes, safe};
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct AddArgs {
    /// A component or a source file, a plugin's folder, an https:// URL or an oci:// reference
    #[arg(value_name = "PATH|URL", required_unless_present_any = ["mcp", "command"])]
    source: Option<String>,
    /// Its name in the agent file [default: from its address]
    #[arg(long)]
    name: Option<String>,
    /// Grant what it asks for without asking
    #[arg(long, short)]
    yes: bool,
    /// Add an MCP server of this name, from a URL or a command; with neither, pin the one in the agent file
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    mcp: Option<String>,
    /// The MCP server's program and its arguments, which run in the agent file's folder
    #[arg(last = true, conflicts_with = "source")]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    name: String,
}

#[cfg(feature = "oci")]
#[derive(clap::Args)]
pub struct PushArgs {
    /// A component's file, or a plugin's folder
    plugin: String,
    /// Such as oci://ghcr.io/team/cart:1.0
    url: String,
}

/// What `add --json` prints.
#[derive(Serialize)]
struct AddReport<'a> {
    name: &'a str,
    plugin: &'a Plugin,
}

pub(super) async fn add(context: &Context, args: AddArgs) -> Result<Exit> {
    if let Some(name) = &args.mcp {
        return add_mcp(context, name, &args).await;
    }
    // With no `--mcp`, `--` only ends the options, as it does before a path that starts with `-`.
    let source = match (args.source, args.command.as_slice()) {
        (Some(source), _) => source,
        (None, [source]) => source.clone(),
        (None, _) => {
            bail!("give one plugin, or name an MCP server with `--mcp NAME` before its command")
        }
    };
    let terminal = &context.terminal;
    let mut file = AgentFile::open(context.agent_file())?;
    let plugin = Plugin::open(&source, &terminal.progress()).await?;
    let is_source = !plugin.files().is_empty();
    let name = args
        .name
        .unwrap_or_else(|| default_name(&source, is_source));
    let table = file.add(&name, &source, &plugin)?;
    file.check().await?;

    let summary = summarise_addition(&plugin, context.agent_file(), &table);
    if !is_accepted(context, &summary, args.yes)? {
        return Ok(Exit::Failed);
    }

    file.save()?;
    let report = AddReport {
        name: &name,
        plugin: &plugin,
    };
    context.print(&report, || format!("added {name}"))?;
    Ok(Exit::Success)
}

async fn add_mcp(context: &Context, name: &str, args: &AddArgs) -> Result<Exit> {
    let address = match &args.source {
        Some(url) => Some(McpSettings::url(url)),
        None if args.command.is_empty() => None,
        None => Some(McpSettings::command(&args.command)),
    };
    let mut file = AgentFile::open(context.agent_file())?;
    let agent = context.builder();
    let added = file.add_mcp(name, address.as_ref(), agent).await?;

    let mut summary = String::new();
    for tool in &added.tools {
        summary += &format!("{}\n\n", show::tool(tool, Detail::Summary));
    }
    let note = "An MCP server is not sandboxed. `tools`, `read_only` and `approve` say what the model may do with it.";
    summary += &format!(
        "{} would have:\n\n{}\n\n{NOTE}{note}{NOTE:#}\n",
        safe(context.agent_file().display()),
        show::indent(&added.table, "  ")
    );
    if !is_accepted(context, &summary, args.yes)? {
        return Ok(Exit::Failed);
    }

    file.save()?;
    let report = json!({"name": name, "mcp": added});
    context.print(&report, || format!("added {name}"))?;
    Ok(Exit::Success)
}

/// Shows what would be added and, without `--yes`, asks the user. It reports a refusal.
fn is_accepted(context: &Context, summary: &str, yes: bool) -> Result<bool> {
    let terminal = &context.terminal;
    if yes {
        terminal.say(summary);
    } else if !ask_to_grant(terminal, summary)? {
        terminal.say("nothing was added");
        context.print_if_json(&json!(null))?;
        return Ok(false);
    }
    Ok(true)
}

/// Shows what a plugin asks for, and the table that the agent file would have for it.
fn summarise_addition(plugin: &Plugin, agent_file: &Path, table: &str) -> String {
    let mut summary = format!(
        "{}\n\n{} would have:\n\n{}\n",
        show::plugin(plugin, Detail::Summary),
        safe(agent_file.display()),
        show::indent(table, "  ")
    );
    let mut origins = plugin.tools.iter().flat_map(|tool| &tool.origins);
    if origins.any(|origin| origin == "*") {
        let note = "`*` is not granted: it reaches only the origins that you list in `http`.";
        summary += &format!("\n{NOTE}{note}{NOTE:#}\n");
    }
    summary
}

/// Shows the summary, and returns whether the user accepts it. It is an error to get no answer.
fn ask_to_grant(terminal: &Terminal, summary: &str) -> Result<bool> {
    terminal.write_stderr(format_args!("{summary}\nGrant this? [y/N] "));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if answer.is_empty() {
        terminal.write_stderr('\n');
        let help = "give `--yes` to grant it without being asked";
        bail!("nothing was added, since there was no answer\n  help: {help}");
    }
    Ok(is_yes(&answer))
}

/// Names a plugin after its address. The name is `cart` for each of `plugins/cart.wasm`,
/// `cart/plugin.wasm`, `cart.py`, `cart/tools.py` and `oci://host/team/cart:1.0`.
fn default_name(address: &str, is_source: bool) -> String {
    let path = if address.contains("://") {
        // A query, a fragment or a digest is no part of the name.
        part_before(address, &['?', '#', '@']).to_owned()
    } else {
        // The real path gives a name even to `.`.
        let real_path = std::fs::canonicalize(address).unwrap_or_else(|_| PathBuf::from(address));
        real_path.to_string_lossy().into_owned()
    };
    let mut path = path.trim_end_matches('/').trim_end_matches("/plugin.wasm");
    if is_source && let Some((stem, _extension)) = path.rsplit_once('.') {
        path = stem.trim_end_matches("/tools");
    }
    let last_segment = path.rsplit('/').next().unwrap_or(path);
    let without_tag = part_before(last_segment, &[':']);
    let stem = without_tag.trim_end_matches(".wasm");

    let is_unusable = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    stem.replace(is_unusable, "-")
}

/// The text before the first of these separators, or all of it if it has none.
fn part_before<'a>(text: &'a str, separators: &[char]) -> &'a str {
    match text.split_once(separators) {
        Some((before, _)) => before,
        None => text,
    }
}

pub(super) fn remove(context: &Context, args: &RemoveArgs) -> Result<Exit> {
    let mut file = AgentFile::open(context.agent_file())?;
    file.remove(&args.name)?;
    file.save()?;
    let report = json!({"removed": args.name});
    context.print(&report, || format!("removed {}", safe(&args.name)))?;
    Ok(Exit::Success)
}

/// What `check --json` prints.
#[derive(Serialize)]
struct CheckReport<'a> {
    name: &'a str,
    tools: Vec<ToolSpec>,
    needs_migration: bool,
    /// Things that work, but that the user may want to change.
    notes: Vec<String>,
}

impl CheckReport<'_> {
    fn to_text(&self, agent: &Agent) -> String {
        let mut paragraphs = Vec::new();
        let info = agent.describe();
        for mut tool in info.tools {
            let mut plugins = info.plugins.iter();
            if let Some(plugin) = plugins.find(|plugin| Some(&plugin.name) == tool.plugin.as_ref())
                && tool.spec.origins.iter().any(|origin| origin == "*")
            {
                tool.spec.origins = granted_origins(plugin);
            }
            let mut paragraph = show::tool(&tool.spec, Detail::Summary);
            if tool.approve {
                paragraph += &format!("\n  {NOTE}needs approval{NOTE:#}");
            }
            paragraphs.push(paragraph);
        }
        for hook in agent.describe_hooks() {
            paragraphs.push(format!("hook: {}", safe(hook)));
        }
        for note in &self.notes {
            paragraphs.push(format!("note: {}", safe(note)));
        }
        if self.needs_migration {
            let note = "note: the database has an earlier release's format, and will be migrated when \
                        it is next used; stop that release's hosts and take a backup first";
            paragraphs.push(note.to_owned());
        }
        paragraphs.push(format!("agent {} is ready", safe(self.name)));
        paragraphs.join("\n\n")
    }
}

/// What a tool may really reach if it asks for `*`, which stands for whichever origins are granted.
fn granted_origins(plugin: &PluginInfo) -> Vec<String> {
    if plugin.http.is_empty() {
        let name = &plugin.name;
        return vec![format!("nothing, since [plugins.{name}] has no `http`")];
    }
    plugin.http.clone()
}

pub(super) async fn check(context: &Context) -> Result<Exit> {
    let agent = context.builder().build().await?;
    agent.check().await?;
    let report = CheckReport {
        name: agent.name(),
        tools: agent.tools(),
        needs_migration: agent.needs_migration().await?,
        notes: agent.notes(),
    };
    context.print(&report, || report.to_text(&agent))?;
    Ok(Exit::Success)
}

#[cfg(feature = "oci")]
pub(super) async fn push(context: &Context, args: PushArgs) -> Result<Exit> {
    let digest = Plugin::push(&args.plugin, &args.url, &context.terminal.progress()).await?;
    let report = json!({"digest": digest, "url": args.url});
    let text = format!("pushed {}\nsha256 {digest}", safe(&args.url));
    context.print(&report, || text)?;
    Ok(Exit::Success)
}
