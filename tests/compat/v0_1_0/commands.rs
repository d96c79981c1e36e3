//! The command line: what `--help` lists, and what each command prints under `--json`.

use super::{Fixture, RELEASE, lasting_part};
use crate::compat::shared::commands::{Recorder, describe, text};
use crate::compat::shared::{Surface, mcp as messages};
use crate::support::*;

#[test]
fn commands_flags_and_arguments() {
    let mut surface = Surface::default();
    describe(&Project::empty(), &[], &mut surface);
    surface.assert_keeps("v0_1_0/surface/flags.txt");
}

#[test]
fn runs_sessions_and_state() {
    let mut cli = Recorder::new(Fixture::of(RELEASE));
    let caller = "--session s --user ada --context tenant=acme --state run:step:=2 --state old=x";
    let first = cli.record("run", &format!("run {caller} everything"), 0);
    cli.record("run, failed", "run --model script/model.toml forever", 1);

    for (decision, outcome) in [("approve", true), ("reject", false)] {
        let label = format!("run, waiting for {decision}");
        let waiting = cli.record(&label, "run --session s --user ada guarded", 3);
        let line = format!(
            "resume --session s --{decision} {}",
            text(&waiting["pending"][0]["id"])
        );
        let resumed = cli.record(&format!("resume --{decision}"), &line, 0);
        assert_eq!(resumed["calls"][0]["ok"], outcome);
    }

    // A value this large is journalled as the reducer's operand.
    let line = format!("state set --session long log:=[\"{}\"]", "x".repeat(300));
    cli.record("state set", &line, 0);
    cli.record("run, reduced", "run --session long log", 0);
    cli.record("session show, reduced", "session show long", 0);

    assert_eq!(
        cli.record("state get KEY", "state get --session s count", 0),
        2
    );
    cli.record("state get", "state get --session s", 0);
    cli.record("state get --user", "state get --user ada", 0);
    cli.record("state get PATTERN", "state get app:facts/*", 0);
    cli.record("state set --user", "state set --user ada user:name=Ada", 0);
    cli.record(
        "state delete --user",
        "state delete --user ada user:name",
        0,
    );
    cli.record("state delete", "state delete --session long log", 0);

    cli.record("session list", "session list", 0);
    cli.record("session list --user", "session list --user ada", 0);
    cli.record("session list --db", "session list --db other.db", 0);
    cli.record("session show", "session show s", 0);
    let export = cli.fixture.run("session export s --json").succeeded();
    cli.fixture.project.write("export.json", &export.stdout);
    cli.surface
        .shape("session export", &lasting_part(export.json()));
    cli.record("session import", "session import export.json --as copy", 0);
    let line = format!("session fork s --at {} --as fork", text(&first["run"]));
    cli.record("session fork", &line, 0);

    cli.record("replay", "replay --session s", 0);
    cli.record(
        "replay --save-test",
        "replay --session s --save-test saved.toml",
        0,
    );
    cli.record("session delete", "session delete fork", 0);
    cli.record("user delete", "user delete ada", 0);
    cli.record("session prune", "session prune --older-than 0s", 0);

    cli.record("error, not-found", "session show s", 2);
    cli.record("error, config", "check --agent missing.toml", 2);
    cli.record("error, invalid", "state set --session s count=text", 2);
    cli.surface.assert_keeps("v0_1_0/surface/sessions.txt");
}

#[test]
fn plugins() {
    let mut cli = Recorder::new(Fixture::of(RELEASE));
    cli.record("check", "check", 0);
    cli.record("inspect", "inspect plugin.wasm", 0);
    let plain = guest("plain").display().to_string();
    let inspected = cli.fixture.project.json(&["inspect", &plain]);
    cli.surface.shape("inspect, skipped", &inspected["skipped"]);
    cli.record(
        "call",
        r#"call plugin.wasm count {"by":2} --state count:=1"#,
        0,
    );
    cli.record("call, failed", "call plugin.wasm fail", 1);
    cli.record(
        "call --approve",
        "-a agent.toml call guarded guarded_count --approve",
        0,
    );

    let line = "test plugin.test.toml plugin.test.json --no-build -k clocks --junit report.xml";
    assert_eq!(cli.record("test", line, 0)["passed"], 1);
    assert_has(cli.fixture.project.read("report.xml"), "<testcase");
    let failing = "[[test]]\nname = 'wrong'\ncall = [{ tool = 'count', result = 0 }]";
    cli.fixture.project.write("wrong.test.toml", failing);
    cli.record("test, failed", "test --filter wrong", 1);

    for language in ["rust", "python", "typescript", "go", "c"] {
        let line = format!("new {language} --lang {language}");
        cli.record(&format!("new --lang {language}"), &line, 0);
    }
    cli.record("new", "new default", 0);
    cli.record("build", "build c --force", 0);

    let agent = "name = 'bare'\nmodel = { provider = 'script', script = 'model.toml' }";
    cli.fixture.project.write("agent.toml", agent);
    cli.record("add", "add plugin.wasm --name added -y", 0);
    cli.fixture.run("run --session s count-2").succeeded();
    cli.record("replay --with", "replay --session s --with c", 0);
    // The new plugin's `count` now keeps its total under another key.
    let source = cli.fixture.project.read("c/tools.c");
    let changed = source.replace(r#"TC_SESSION, "count""#, r#"TC_CALL, "count""#);
    cli.fixture.project.write("c/tools.c", changed);
    cli.fixture.run("build c").succeeded();
    cli.record("replay, different", "replay --session s --with c", 1);
    cli.record("remove", "remove added", 0);

    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let line = format!("completions {shell}");
        cli.record(&line, &line, 0);
    }
    assert_has(cli.fixture.run("-V").succeeded().stdout, "toolcell ");
    assert_has(cli.fixture.run("help run").succeeded().stdout, "--session");
    cli.surface.assert_keeps("v0_1_0/surface/plugins.txt");
}

#[test]
fn push() {
    let fixture = Fixture::of(RELEASE);
    let address = format!("127.0.0.1:{}", free_port());
    let settings =
        format!("version: 0.1\nstorage: {{inmemory: {{}}}}\nhttp: {{addr: '{address}'}}\n");
    fixture.project.write("registry.yml", settings);
    let mut registry = fixture
        .project
        .program("docker-registry", &["serve", "registry.yml"]);
    let _registry = Process::spawn(&mut registry);
    wait_until(|| std::net::TcpStream::connect(&address).is_ok());

    let url = format!("oci://{address}/team/compat:1");
    let pushed = fixture.project.json(&["push", "plugin.wasm", &url]);
    assert_eq!(pushed["url"], url);
    assert_eq!(
        text(&pushed["digest"]),
        fixture.project.json(&["inspect", &url])["digest"]
    );
}

#[test]
fn a_dash_reads_standard_input() {
    let fixture = Fixture::of(RELEASE);
    let piped = |args: &[&str], input: &str| {
        let mut process = fixture.project.spawn(&[args, &["--json"]].concat());
        process.send(input);
        process.finish().succeeded().json()
    };
    let run = piped(&["run", "--session", "s", "-"], "count-2");
    assert_eq!(run["calls"][0]["result"], 2);
    let call = piped(&["call", "plugin.wasm", "count", "-"], r#"{"by": 3}"#);
    assert_eq!(call["result"], 3);
    let export = fixture.run("session export s").stdout;
    let imported = piped(&["session", "import", "-", "--as", "copy"], &export);
    assert_eq!(imported["session"], "copy");
}

#[test]
fn chat() {
    let fixture = Fixture::of(RELEASE);
    let line = "chat --session s --user ada --context tenant=acme --state count:=5 --model script/model.toml";
    let mut chat = fixture.project.spawn(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(chat.ask("count-2"), "7. The count is 7 for acme.");
    chat.finish().succeeded();
}

#[test]
fn mcp() {
    let fixture = Fixture::of(RELEASE);
    let line = "mcp --session s --user ada --context tenant=acme";
    let mut mcp = fixture.project.spawn(&line.split(' ').collect::<Vec<_>>());
    assert_has(mcp.ask(&messages::initialize()), "serverInfo");
    mcp.send(messages::INITIALIZED);
    let answer = mcp.ask(&messages::read_user_and_tenant());
    assert_has(answer, messages::USER_AND_TENANT);
    mcp.finish().succeeded();
    assert_eq!(fixture.run("session show s --json").json()["user"], "ada");
}
