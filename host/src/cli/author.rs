//! `init`, `new` and `build`: the commands for writing an agent and its plugins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use toolcell::{Language, build_plugin, new_agent, new_plugin, update_sdk};

use super::terminal::safe;
use super::{Context, Exit, show};

#[derive(clap::Args)]
pub struct InitArgs {
    /// The agent's folder, which is made if need be
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// python, typescript, rust, go or c
    #[arg(long, default_value = "python")]
    lang: Language,
}

#[derive(clap::Args)]
pub struct NewArgs {
    /// A new or empty folder
    dir: PathBuf,
    /// rust, python, typescript, go or c
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(clap::Args)]
pub struct BuildArgs {
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Build even if no file in the folder has changed
    #[arg(long)]
    force: bool,
    /// First replace the folder's copy of the SDK with this Toolcell's
    #[arg(long)]
    update_sdk: bool,
}

/// What `init --json` and `new --json` print.
#[derive(Serialize)]
struct NewReport<'a> {
    dir: &'a Path,
    lang: Language,
}

pub(super) fn init(context: &Context, args: &InitArgs) -> Result<Exit> {
    let terminal = &context.terminal;
    let had_gitignore = args.dir.join(".gitignore").exists();
    new_agent(&args.dir, args.lang)?;
    if had_gitignore {
        terminal.say("`.gitignore` is left as it was; add `.env` and `.toolcell/` to it");
    }

    terminal.say(format_args!("started a {} agent; next:", args.lang));
    if args.dir != Path::new(".") {
        let dir = show::quoted(&args.dir.to_string_lossy());
        terminal.say(format_args!("  cd {dir}"));
    }
    terminal.say("  toolcell test\n  toolcell chat");
    context.print_if_json(&NewReport {
        dir: &args.dir,
        lang: args.lang,
    })?;
    Ok(Exit::Success)
}

pub(super) fn new(context: &Context, args: &NewArgs) -> Result<Exit> {
    new_plugin(&args.dir, args.lang)?;
    let dir = show::quoted(&args.dir.to_string_lossy());
    context.terminal.say(format_args!(
        "started a {} plugin; next:\n  toolcell build {dir}\n  toolcell test {dir}",
        args.lang
    ));
    context.print_if_json(&NewReport {
        dir: &args.dir,
        lang: args.lang,
    })?;
    Ok(Exit::Success)
}

/// What `build --json` prints.
#[derive(Serialize)]
struct BuildReport<'a> {
    changed: bool,
    plugin: &'a Path,
}

pub(super) async fn build(context: &Context, args: BuildArgs) -> Result<Exit> {
    if args.update_sdk && update_sdk(&args.dir)? {
        let remark = "updated the SDK; any earlier copy is in .toolcell/old-sdk";
        context.terminal.say(remark);
    }
    let changed = build_plugin(&args.dir, args.force, &context.terminal.progress()).await?;
    let plugin = args.dir.join("plugin.wasm");
    let report = BuildReport {
        changed,
        plugin: &plugin,
    };
    let verdict = if changed { "is built" } else { "is up to date" };
    context.print(&report, || format!("{} {verdict}", safe(plugin.display())))?;
    Ok(Exit::Success)
}
