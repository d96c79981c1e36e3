//! `test`: builds plugins and runs their test files, once or after each save.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use toolcell::{TestOutcome, TestSuite, TestWatch};

use super::terminal::{BAD, DIM, GOOD, safe};
use super::{Context, Exit, dotenv, junit, show};

#[derive(clap::Args)]
pub struct TestArgs {
    /// Test files, or folders to search for *.test.toml and *.test.json
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names contain this
    #[arg(long, short = 'k', value_name = "TEXT")]
    filter: Option<String>,
    /// Also write the outcomes as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Test each plugin.wasm as it is
    #[arg(long)]
    no_build: bool,
    /// A real model, to answer each run of a test that has no replies
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Run the tests again each time that a file is saved, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

/// What `test --json` prints.
#[derive(Serialize)]
struct TestReport<'a> {
    failed: usize,
    passed: usize,
    tests: &'a [TestOutcome],
}

pub(super) async fn test(context: &Context, args: TestArgs) -> Result<Exit> {
    if !args.watch {
        return test_once(context, &args).await;
    }
    if context.globals.json {
        bail!("`test --watch` has no JSON form; `--junit FILE` writes a report after each run");
    }
    let mut interrupts = signal(SignalKind::interrupt())?;
    tokio::select! {
        // Ctrl-C also ends a compiler, and that is no failure to report.
        biased;
        _ = interrupts.recv() => {}
        () = keep_testing(context, &args) => {}
    }
    Ok(Exit::Success)
}

/// Runs the tests now and after each change. It returns only if nobody reads the output any more.
async fn keep_testing(context: &Context, args: &TestArgs) {
    let mut watch = TestWatch::start(&args.paths, !args.no_build).await;
    loop {
        // A closed pipe is the one error that is reported as a success.
        if let Err(error) = test_once(context, args).await
            && context.report_failure(&error) == Exit::Success
        {
            return;
        }
        let waiting = "waiting for a change; Ctrl-C ends this";
        context
            .terminal
            .say(format_args!("{DIM}{waiting}{DIM:#}\n"));
        watch.changed().await;
    }
}

async fn test_once(context: &Context, args: &TestArgs) -> Result<Exit> {
    let mut suite = TestSuite::find(&args.paths, args.filter.as_deref())?;
    suite = suite.configure_agents(dotenv::with_dotenv);
    if let Some(model) = &args.model {
        suite = suite.choose_model(model);
    }
    if !args.no_build {
        suite.build(&context.terminal.progress()).await?;
    }
    let outcomes = suite.run(|outcome| print_outcome(context, outcome)).await?;
    if let Some(path) = &args.junit {
        let xml = junit::report(&outcomes)?;
        std::fs::write(path, xml).with_context(|| format!("cannot write `{}`", path.display()))?;
    }

    let failed = outcomes
        .iter()
        .filter(|outcome| outcome.failure.is_some())
        .count();
    let passed = outcomes.len() - failed;
    let report = TestReport {
        failed,
        passed,
        tests: &outcomes,
    };
    context.print(&report, || format!("\n{passed} passed, {failed} failed"))?;
    Ok(Exit::failed_if(failed > 0))
}

/// Prints one test's outcome as soon as it is known, except under `--json`.
fn print_outcome(context: &Context, outcome: &TestOutcome) {
    if context.globals.json {
        return;
    }
    let file = outcome.file.strip_prefix(".").unwrap_or(&outcome.file);
    let file = safe(file.display());
    let name = format!("{DIM}{file}{DIM:#} {}", safe(&outcome.name));
    let lines = match &outcome.failure {
        None => format!("{GOOD}ok{GOOD:#}    {name}"),
        Some(failure) => {
            let failure = show::indent(failure, "      ");
            format!("{BAD}FAIL{BAD:#}  {name}\n{failure}")
        }
    };
    // If the pipe has closed, that shows again when the totals are printed.
    let _ = context.terminal.print_styled(&lines);
}
