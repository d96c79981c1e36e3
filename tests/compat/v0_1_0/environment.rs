//! Each environment variable still has its effect. `http.rs` tries `TOOLCELL_TOKEN`.

use super::{Fixture, RELEASE};
use crate::compat::shared::{Surface, spans};
use crate::support::*;

#[test]
fn the_providers_keys_and_servers() {
    struct Case {
        provider: &'static str,
        key_variable: &'static str,
        url_variable: &'static str,
        path: &'static str,
        header: &'static str,
    }
    let openai = Case {
        provider: "openai",
        key_variable: "OPENAI_API_KEY",
        url_variable: "OPENAI_BASE_URL",
        path: "/chat/completions",
        header: "authorization",
    };
    let responses = Case {
        provider: "openai-responses",
        path: "/responses",
        ..openai
    };
    let anthropic = Case {
        provider: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: "ANTHROPIC_BASE_URL",
        path: "/v1/messages",
        header: "x-api-key",
    };
    for case in [openai, responses, anthropic] {
        let server = Server::answering([Answer::new(400, "")]);
        let project = Project::empty()
            .with_env(case.key_variable, "the-key")
            .with_env(case.url_variable, &server.url);
        let model = format!("model = {{ provider = '{}', name = 'm' }}", case.provider);
        project.write("agent.toml", format!("name = 'compat'\n{model}"));
        assert_eq!(project.say("hello")["error"]["kind"], "model");
        let request = &server.received()[0];
        assert_eq!(request.path, case.path);
        assert_has(&request.headers[case.header], "the-key");
    }
}

#[test]
fn the_cache() {
    let project = Fixture::of(RELEASE).project;
    let variables = ["TOOLCELL_CACHE", "XDG_CACHE_HOME", "HOME"];
    let caches = [
        "TOOLCELL_CACHE",
        "XDG_CACHE_HOME/toolcell",
        "HOME/.cache/toolcell",
    ];
    for (position, cache) in caches.into_iter().enumerate() {
        let mut command = project.command(&["inspect", "plugin.wasm"]);
        for name in &variables[..position] {
            command.env_remove(name);
        }
        for name in &variables[position..] {
            command.env(name, project.path(name));
        }
        assert!(!project.path(cache).exists());
        Output::of(&mut command).succeeded();
        assert!(project.path(cache).is_dir(), "{cache}");
    }
}

#[test]
fn the_log_level() {
    // A request that is tried again is logged.
    let server = Server::answering([Answer::new(500, "")]);
    let model = "[model]\nprovider = 'openai'\nname = 'm'\nretries = 1";
    let project = Project::new(model).with_env("OPENAI_BASE_URL", &server.url);
    let logs = |level: &str| {
        let mut command = project.command(&["run", "hello"]);
        Output::of(command.env("TOOLCELL_LOG", level)).stderr
    };
    assert_has(logs("debug"), "DEBUG");
    assert!(!logs("off").contains("DEBUG"));
}

#[test]
fn no_color() {
    let project = Project::empty()
        .with_env("TERM", "xterm")
        .with_env("TOOLCELL", env!("CARGO_BIN_EXE_toolcell"));
    let at_a_terminal = |no_color: &str| {
        let mut command = project.program("script", &["-qefc", r#""$TOOLCELL" check"#, "screen"]);
        command.env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        Output::of(command.env("NO_COLOR", no_color))
            .exited(2)
            .stdout
    };
    assert_has(at_a_terminal(""), "\u{1b}[");
    assert!(!at_a_terminal("1").contains("\u{1b}["));
}

#[test]
fn the_password_of_postgres() {
    let mut server = Postgres::start(&[]);
    server.sql("ALTER ROLE test PASSWORD 'sesame'");
    let rules = server.folder.path().join("data/pg_hba.conf");
    std::fs::write(rules, "host all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    server.restart(&[]);

    let project = Project::new("");
    let list = |password: &str| {
        let mut command = project.command(&["session", "list", "--db", &server.url("")]);
        Output::of(command.env("PGPASSWORD", password))
    };
    list("sesame").succeeded();
    assert_has(list("wrong").stderr, "password");
}

#[test]
fn the_compilers_folders() {
    need_wasm_target();
    let project = Project::empty()
        .with_env("CARGO_TARGET_DIR", "elsewhere")
        .with_env("WASI_SDK_PATH", "no-such-sdk");
    project.run(&["new", "c", "--lang", "c"]).succeeded();
    assert_has(project.run(&["build", "c"]).stderr, "no-such-sdk/bin/clang");

    // This crate compiles at once. It is no plugin, but only the place of cargo's work matters here.
    let manifest = "package = { name = 'empty', edition = '2024' }\nlib.crate-type = ['cdylib']";
    project.write("rust/Cargo.toml", manifest);
    project.write("rust/src/lib.rs", "");
    let built = project.run(&["build", "rust"]);
    assert!(
        project.path("rust/elsewhere/wasm32-wasip2").is_dir(),
        "{built:?}"
    );
}

#[test]
fn tracing() {
    let project = Fixture::of(RELEASE).project;
    let export = |endpoint_variable: &str, others: &[(&str, &str)]| {
        let collector = Server::answering([Answer::new(200, "{}")]);
        let mut command = project.command(&["run", "--user", "ada", "everything"]);
        command.env(endpoint_variable, &collector.url);
        Output::of(command.envs(others.iter().copied())).succeeded();
        collector.received()
    };
    let general = "OTEL_EXPORTER_OTLP_ENDPOINT";

    let sent = export(general, &[("OTEL_SERVICE_NAME", "shop-one")]);
    assert_eq!(sent[0].path, "/v1/traces");
    assert_eq!(sent[0].headers["content-type"], "application/x-protobuf");
    assert_has(&sent[0].body, "shop-one");

    let others = [
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=shop-two"),
    ];
    let sent = export("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &others);
    assert_eq!(sent[0].path, "/");
    assert_has(&sent[0].body, r#""shop-two""#);

    assert!(export(general, &[("OTEL_SDK_DISABLED", "true")]).is_empty());
    assert!(export(general, &[("OTEL_TRACES_EXPORTER", "none")]).is_empty());

    let sent = export(general, &[("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")]);
    let bodies: Vec<Value> = sent
        .iter()
        .map(|request| request.body.parse().unwrap())
        .collect();
    let mut surface = Surface::default();
    surface.exact("attributes", spans::attributes(&spans::all_in(&bodies)));
    surface.assert_keeps("v0_1_0/surface/spans.txt");
}
