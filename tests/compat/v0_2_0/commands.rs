//! The new commands and flags, and the new fields of what commands print under `--json`.

use super::{Fixture, RELEASE, long_message, png, with_remote_model};
use crate::compat::shared::Surface;
use crate::compat::shared::commands::{Recorder, describe, text};
use crate::support::*;

#[test]
fn commands_flags_and_arguments() {
    let mut surface = Surface::default();
    describe(&Project::empty(), &[], &mut surface);
    surface.leave_out("v0_1_0/surface/flags.txt");
    surface.assert_keeps("v0_2_0/surface/flags.txt");
}

#[test]
fn conversations_and_attachments() {
    let (fixture, model) = with_remote_model();
    let mut cli = Recorder::new(fixture);

    let line = "run --session s --attach dot.png --log-requests log.jsonl hello";
    let run = cli.run(line, 0);
    let new_fields = ["attachments", "reminders", "steps", "usage"];
    cli.surface.members("run", &run, &new_fields);
    cli.surface
        .members("call", &run["calls"][0], &["waited_ms"]);

    let events = cli.fixture.server.bodies();
    cli.surface
        .members("before_run", &events[0], &["attachments"]);
    cli.surface
        .members("before_model", &events[1], &["messages"]);

    let request = &model.received()[0];
    assert_eq!(request.headers["x-shop"], "hush");
    assert_has(&request.body, "prompt_cache_key");
    let log = cli.fixture.project.read("log.jsonl");
    assert_eq!(log.lines().next().unwrap(), request.body);

    let id = text(&run["attachments"][0]["id"]);
    let mut download = cli
        .fixture
        .project
        .command(&["session", "attachment", "s", id]);
    assert_eq!(download.output().unwrap().stdout, png());

    let refused = cli.run("run --session s refuse", 0);
    cli.surface
        .members("step, refused", &refused["steps"][0], &["left_out"]);

    let line = format!("run --session s {}", long_message());
    cli.run(&line, 0);
    let compacted = cli.run(&line, 0);
    cli.surface
        .members("run, compacted", &compacted, &["compactions"]);
    cli.surface
        .members("step, summary", &compacted["steps"][0], &["summary"]);

    let mut chat = cli.fixture.project.spawn(&["chat", "--session", "t"]);
    chat.send("/attach dot.png");
    chat.send("hello");
    chat.finish().succeeded();
    let session = cli.run("session show t", 0);
    assert_eq!(session["runs"][0]["attachments"][0]["id"], id);
    cli.surface.members("session show", &session, &["status"]);

    let latest = cli.record("session list", "session list --order latest", 0);
    assert_eq!(latest[0]["session"], "t");
    cli.surface.assert_keeps("v0_2_0/surface/conversations.txt");
}

#[test]
fn scripts_and_answers_to_approvals() {
    let mut fixture = Fixture::of(RELEASE);
    fixture.project = fixture
        .project
        .with_env("TOOLCELL_CACHE", compiler_cache().display());
    let mut cli = Recorder::new(fixture);
    let script = "script count()
print(guarded_count())
try:
    guarded_count()
except ToolError as error:
    print(error.kind, error.message)
'done'";
    let waiting = cli
        .fixture
        .project
        .json(&["-a", "code.toml", "run", "--session", "s", script]);
    cli.surface
        .members("run, waiting", &waiting, &["script_calls"]);

    let resume = "-a code.toml resume --session s";
    let id = text(&waiting["pending"][0]["id"]);
    let waiting = cli.run(&format!(r#"{resume} --approve {id} --args {{"by":40}}"#), 3);
    let id = text(&waiting["pending"][0]["id"]);
    let run = cli.run(&format!("{resume} --reject {id} --reason enough"), 0);
    let call = &run["calls"][0];
    assert_eq!(call["result"]["value"], "done");
    assert_has(text(&call["result"]["printed"]), "41\nrejected ");
    assert_has(&call["result"]["printed"], "enough");
    cli.surface.members("call", call, &["calls"]);

    let run = cli
        .fixture
        .project
        .json(&["-a", "code.toml", "run", "script count(); fail()"]);
    let dropped = &run["calls"][0]["calls"][0];
    cli.surface
        .members("call, rolled back", dropped, &["rolled_back"]);
    cli.surface.assert_keeps("v0_2_0/surface/scripts.txt");
}

#[test]
fn projects_and_stored_data() {
    let mut cli = Recorder::new(Fixture::of(RELEASE));
    assert_eq!(cli.record("init", "init python", 0)["lang"], "python");
    for language in ["rust", "typescript", "go", "c"] {
        let line = format!("init {language} --lang {language}");
        assert_eq!(cli.run(&line, 0)["lang"], language);
    }

    let line = "--json -a python/agent.toml add --mcp local -y -- python3 ../server.py";
    cli.surface
        .shape("add --mcp", &cli.fixture.run(line).succeeded().json());
    assert_eq!(
        cli.run("-a python/agent.toml remove local", 0)["removed"],
        "local"
    );

    let values = json!({"app:a": 1, "user:b": 2, "session:c": 3});
    cli.fixture.project.write("values.json", values.to_string());
    cli.record(
        "state import",
        "state import --session s --user ada values.json",
        0,
    );
    assert_eq!(
        cli.run("state export --user ada user:*", 0),
        json!({"user:b": 2})
    );
    assert_eq!(
        cli.run("state export --session s session:*", 0),
        json!({"session:c": 3})
    );

    cli.run(
        "run --session t --secret shop=SHOP_KEY --log-requests log.jsonl send",
        0,
    );
    assert_eq!(
        cli.fixture.server.received()[0].headers["x-key"],
        "Bearer hush"
    );
    let log = cli.fixture.project.read("log.jsonl");
    let mut logged: Value = log.lines().next().unwrap().parse().unwrap();
    // The tools' schemas are their own.
    logged["tools"].as_array_mut().unwrap().clear();
    cli.surface.shape("--log-requests", &logged);

    let replayed = cli.run("replay --session t", 0);
    cli.surface.members(
        "replay",
        &replayed["calls"][0],
        &["run", "recorded_build", "current_build"],
    );
    let checked = cli.run("-a code.toml check", 0);
    cli.surface
        .members("check", &checked, &["needs_migration", "notes"]);
    cli.surface.assert_keeps("v0_2_0/surface/projects.txt");
}
